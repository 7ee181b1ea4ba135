#include "analysis/spans/unseen.h"

void tl_unseen_free(struct tl_unseen *unseen)
{
    TL_VECTOR_FREE(&unseen->by_process);
}

void tl_unseen_take(struct tl_unseen *unseen, struct tl_analysis *analysis,
                    const struct tl_fact *fact)
{
    if (!tl_analysis_includes(analysis, fact) || analysis->span_focus)
        return;
    if (fact->kind == TL_FACT_DISPLACEMENT)
        unseen->displaced_ns = unseen->displaced_ns ? unseen->displaced_ns : fact->end_ns;
    else if (tl_analysis_check(analysis, TL_VECTOR_EXTEND_TO(&unseen->by_process, fact->process)))
        unseen->by_process.items[fact->process] = fact->earlier;
}

bool tl_unseen_finish(struct tl_unseen *unseen, struct tl_result *result)
{
    struct tl_earlier_clients *all = &unseen->earlier;
    for (size_t i = 0; i < unseen->by_process.count; i++) {
        const struct tl_earlier_clients *each = &unseen->by_process.items[i];
        all->count += each->count;
        all->longest_ns = TL_MAX(all->longest_ns, each->longest_ns);
        all->longest_first_ns = TL_MAX(all->longest_first_ns, each->longest_first_ns);
    }
    tl_row_add(&result->figures,
               TL_CELLS({"earlier_clients", NULL, tl_nonzero(TL_VALUE_COUNT, all->count)},
                        {"earlier_wait_ms", NULL, tl_nonzero(TL_VALUE_DURATION, all->longest_ns)}));
    return all->count || unseen->displaced_ns;
}

/* On a connection that has carried an answer before, the client's last words need not have been a
 * request. */
void tl_unseen_say_earlier(const struct tl_unseen *unseen, struct tl_result *result)
{
    const struct tl_earlier_clients *all = &unseen->earlier;
    if (!all->count)
        return;
    tl_result_say(
        result, "{} client{} had had no answer since before the recording, for up to {}.",
        TL_VALUES(tl_count(all->count), tl_plural(all->count), tl_duration(all->longest_ns)));
    if (all->longest_first_ns)
        tl_result_say(
            result,
            "A request had been hanging for {}{}. The trace lacks its path, but "
            "'tapline stacks' shows any thread that it holds.",
            TL_VALUES(tl_duration(all->longest_first_ns),
                      tl_words(tl_unseen_hangs(unseen) ? "" : ", unless it is a long poll")));
    else
        tl_result_say(result,
                      "Each is a hanging request that the trace lacks, or else a long poll or an "
                      "idle WebSocket or HTTP/2 connection.",
                      NULL, 0);
}

void tl_unseen_say_displaced(const struct tl_unseen *unseen, struct tl_analysis *analysis,
                             struct tl_result *result)
{
    if (unseen->displaced_ns)
        tl_result_say(result,
                      "Some routes, calls and queries may be missing, first shortly before {}: "
                      "another tool's session can take over the events that tell of them.",
                      TL_VALUES(tl_analysis_moment(analysis, unseen->displaced_ns)));
}

/* Garbage collections: their pauses by generation and by reason, and the longest one by one. */
#include "analysis/histogram.h"
#include "analysis/topics/gc_tracker.h"

static const char *const kind_names[TL_GC_KINDS] = {"blocking", "background", "foreground"};

struct gc {
    struct tl_gc_tracker tracker;
    struct tl_histogram pauses;
    struct tl_histogram by_generation[TL_GC_GENERATIONS][TL_GC_KINDS];
    struct tl_tally by_reason;
    struct tl_greatest longest;
    uint64_t peak_bytes;
};

void tl_gc_count(struct tl_gc_tracker *tracker, const struct tl_collection *done)
{
    struct gc *gc = TL_CONTAINER_OF(tracker, struct gc, tracker);
    struct tl_collection *kept = tl_greatest_admit(
        &gc->longest, done->pause_ns, gc->tracker.analysis->options.row_limit, sizeof *kept);
    if (kept)
        *kept = *done;
    gc->peak_bytes = TL_MAX(gc->peak_bytes, TL_MAX(done->before_bytes, done->after_bytes));
    gc->tracker.analysis->failed |=
        gc->longest.items.failed || !tl_histogram_add(&gc->pauses, done->pause_ns) ||
        !tl_histogram_add(&gc->by_generation[done->generation][done->kind], done->pause_ns) ||
        !tl_tally_add(&gc->by_reason, done->reason, strlen(done->reason),
                      tl_amount_of(done->pause_ns));
}

static int by_start(const void *left, const void *right)
{
    return tl_order(((const struct tl_collection *)left)->start_ns,
                    ((const struct tl_collection *)right)->start_ns);
}

static void list_generations(const struct gc *gc, struct tl_result *result)
{
    struct tl_listing *listing = tl_result_list(result, "by_generation", "By generation");
    for (size_t generation = 0; generation < TL_GC_GENERATIONS; generation++)
        for (size_t kind = 0; kind < TL_GC_KINDS; kind++) {
            const struct tl_histogram *pauses = &gc->by_generation[generation][kind];
            if (pauses->total.count)
                tl_listing_add(
                    listing,
                    TL_CELLS({"generation", "Gen", tl_number(TL_VALUE_ID, generation)},
                             {"kind", "Kind", tl_words(kind_names[kind])},
                             {"collections", "Count", tl_count(pauses->total.count)},
                             {"total_pause_ms", "Paused", tl_duration(pauses->total.weight)},
                             {"p50_pause_ms", "Median", tl_percentile(pauses, 50)},
                             {"p99_pause_ms", "p99", tl_percentile(pauses, 99)},
                             {"max_pause_ms", "Longest", tl_duration(pauses->total.most)}));
        }
}

static void list_reasons(const struct gc *gc, struct tl_result *result)
{
    struct tl_listing *listing = tl_result_list(result, "by_reason", "By reason");
    TL_EACH_SUM (sum, &gc->by_reason)
        tl_listing_add(listing,
                       TL_CELLS({"reason", "Reason", tl_words(sum->key)},
                                {"collections", "Count", tl_count(sum->amount.count)},
                                {"total_pause_ms", "Paused", tl_duration(sum->amount.weight)},
                                {"max_pause_ms", "Longest", tl_duration(sum->amount.most)}));
}

static void list_collections(const struct gc *gc, struct tl_result *result)
{
    bool has_all = gc->pauses.total.count <= result->row_limit;
    struct tl_listing *listing = tl_result_list(
        result, "longest", has_all ? "Collections" : "The collections that paused longest");
    const char *process = gc->tracker.processes.numbers.count > 1 ? "Process" : NULL;
    TL_EACH_ITEM (const struct tl_collection, each, &gc->longest.items)
        tl_listing_add(
            listing,
            TL_CELLS({"start_ms", "At", tl_analysis_moment(gc->tracker.analysis, each->start_ns)},
                     {"pid", process, tl_number(TL_VALUE_ID, each->pid)},
                     {"number", "GC", tl_number(TL_VALUE_ID, each->number)},
                     {"generation", "Gen", tl_number(TL_VALUE_ID, each->generation)},
                     {"kind", "Kind", tl_words(kind_names[each->kind])},
                     {"reason", "Reason", tl_words(each->reason)},
                     {"pause_ms", "Pause", tl_duration(each->pause_ns)},
                     {"duration_ms", NULL, tl_duration(each->end_ns - each->start_ns)},
                     {"heap_before_bytes", "Heap before",
                      tl_known_if(each->before_bytes, tl_size(each->before_bytes))},
                     {"heap_after_bytes", "After",
                      tl_known_if(each->has_heap_stats, tl_size(each->after_bytes))},
                     {"promoted_bytes", "Survived",
                      tl_known_if(each->has_heap_stats, tl_size(each->promoted_bytes))}));
    if (listing)
        listing->total = gc->pauses.total.count;
}

static void say(const struct gc *gc, struct tl_result *result, struct tl_value paused_share)
{
    const struct tl_amount *total = &gc->pauses.total;
    tl_result_say(result, "{} collection{} paused the program for {}, {} of the time.",
                  TL_VALUES(tl_count(total->count), tl_plural(total->count),
                            tl_duration(total->weight), paused_share));
    TL_EACH_ITEM (const struct tl_collection, each, &gc->longest.items)
        if (each->pause_ns == total->most) {
            tl_result_say(result, "The longest pause was {}, at {}: gen {}, {}, {}.",
                          TL_VALUES(tl_duration(each->pause_ns),
                                    tl_analysis_moment(gc->tracker.analysis, each->start_ns),
                                    tl_count(each->generation), tl_words(kind_names[each->kind]),
                                    tl_words(each->reason)));
            break;
        }
    struct tl_amount induced = {0};
    TL_EACH_SUM (sum, &gc->by_reason)
        if (strncmp(sum->key, "Induced", strlen("Induced")) == 0)
            tl_amount_add(&induced, sum->amount);
    if (induced.count)
        tl_result_say(result, "The program itself asked for {} of them, at a cost of {}.",
                      TL_VALUES(tl_count(induced.count), tl_duration(induced.weight)));
}

static void finish(void *state, struct tl_result *result)
{
    struct gc *gc = state;
    uint64_t process_ns =
        tl_gc_conclude_all(&gc->tracker) * tl_analysis_duration(gc->tracker.analysis);
    tl_tally_sort(&gc->by_reason);
    tl_items_sort(&gc->longest.items, sizeof(struct tl_collection), by_start);

    const struct tl_histogram *pauses = &gc->pauses;
    struct tl_value paused_share = tl_share(gc->tracker.paused_ns, process_ns);
    tl_result_set_facts(result,
                        TL_CELLS({"collections", NULL, tl_count(pauses->total.count)},
                                 {"total_pause_ms", NULL, tl_duration(pauses->total.weight)},
                                 {"paused_percent", NULL, paused_share},
                                 {"p50_pause_ms", "Median pause", tl_percentile(pauses, 50)},
                                 {"p90_pause_ms", "p90", tl_percentile(pauses, 90)},
                                 {"p99_pause_ms", "p99", tl_percentile(pauses, 99)},
                                 {"max_pause_ms", "Longest", tl_duration(pauses->total.most)},
                                 {"other_pause_ms",
                                  gc->tracker.other_pause_ns ? "Paused between collections" : NULL,
                                  tl_duration(gc->tracker.other_pause_ns)},
                                 {"peak_heap_bytes", "Largest heap",
                                  tl_known_if(gc->peak_bytes, tl_size(gc->peak_bytes))}));
    list_generations(gc, result);
    list_reasons(gc, result);
    list_collections(gc, result);
    result->is_present = pauses->total.count;
    if (result->is_present)
        say(gc, result, paused_share);
}

static void free_state(void *state)
{
    struct gc *gc = state;
    tl_records_free(&gc->tracker.processes);
    tl_histogram_free(&gc->pauses);
    for (size_t generation = 0; generation < TL_GC_GENERATIONS; generation++)
        for (size_t kind = 0; kind < TL_GC_KINDS; kind++)
            tl_histogram_free(&gc->by_generation[generation][kind]);
    tl_tally_free(&gc->by_reason);
    tl_greatest_free(&gc->longest);
}

const struct tl_topic tl_topic_gc = {
    .state_size = sizeof(struct gc),
    .handlers = tl_gc_handlers,
    .finish = finish,
    .free = free_state,
    .on_loss = tl_gc_on_loss,
};

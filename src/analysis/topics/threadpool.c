/* The thread pool: how many workers it had, why it changed its aim, and when work was kept waiting.
 * With several processes, the workers are those of all that were being recorded at the time. */
#include "analysis/pool_backlog.h"
#include "analysis/pool_saturation.h"
#include "analysis/thread_time.h"

#define SHORTEST_PERIOD_NS (125 * TL_MILLISECOND) /* doubles to whole seconds */

enum {
    MOST_PERIODS = 1000,

    /* One stall, or a few blocked workers, can happen to any pool. */
    MANY_STARVATIONS = 2,
    MANY_BLOCKED = 8
};

struct period {
    bool has_workers;
    bool has_queue;
    uint64_t most_queued;
    uint64_t most_workers;
    uint64_t last_workers;
    uint64_t adjustments;
    uint64_t starvations;
    uint64_t added_for_blocking;
};

/* Periods of equal length. Pairs merge whenever there would be too many. */
struct series {
    TL_VECTOR(struct period) periods;
    unsigned doublings; /* of that length */
};

struct threadpool {
    struct tl_analysis *analysis;
    TL_VECTOR(uint64_t) workers; /* by process */
    TL_VECTOR(uint32_t) staffed; /* the processes for which that is not 0 */
    uint64_t all_workers;
    struct series series;
    struct series shown; /* a copy, merged to fit a view */
    struct period whole;
    uint64_t least_workers;
    struct tl_period distress; /* from the first to the last */
    struct tl_tally reasons;   /* the weight is the count, and `most` the highest aim */
    struct tl_breakdown breakdown;
    struct tl_pool_backlog backlog;
    struct tl_pool_saturation saturation;
    struct tl_thread_time work;
};

static void merge(struct period *into, const struct period *later)
{
    into->has_queue |= later->has_queue;
    into->most_queued = TL_MAX(into->most_queued, later->most_queued);
    into->has_workers |= later->has_workers;
    into->most_workers = TL_MAX(into->most_workers, later->most_workers);
    into->last_workers = later->has_workers ? later->last_workers : into->last_workers;
    into->adjustments += later->adjustments;
    into->starvations += later->starvations;
    into->added_for_blocking += later->added_for_blocking;
}

static void double_periods(struct series *series)
{
    struct period *periods = series->periods.items;
    for (size_t i = 0; i < series->periods.count; i++)
        if (i % 2)
            merge(&periods[i / 2], &periods[i]);
        else
            periods[i / 2] = periods[i];
    series->periods.count = (series->periods.count + 1) / 2;
    series->doublings++;
}

static void note(struct threadpool *pool, uint64_t time_ns, const struct period *news)
{
    struct tl_analysis *analysis = pool->analysis;
    struct series *series = &pool->series;
    uint64_t offset_ns = tl_analysis_moment(analysis, time_ns).number - analysis->options.from_ns;
    uint64_t index = offset_ns / SHORTEST_PERIOD_NS;
    while (index >> series->doublings >= MOST_PERIODS)
        double_periods(series);
    index >>= series->doublings;
    if (tl_analysis_check(analysis, TL_VECTOR_EXTEND_TO(&series->periods, index)))
        merge(&series->periods.items[index], news);
    merge(&pool->whole, news);
}

/* Takes away the workers of the fact's process, and of those that are no longer being recorded. */
static void drop_outdated(struct threadpool *pool, const struct tl_fact *now)
{
    size_t kept = 0;
    for (size_t i = 0; i < pool->staffed.count; i++) {
        uint32_t process = pool->staffed.items[i];
        uint64_t *workers = &pool->workers.items[process];
        if (process == now->process ||
            !tl_coverage_contains(&tl_facts_process(&pool->analysis->facts, process)->covered,
                                  now->end_ns)) {
            pool->all_workers -= *workers;
            *workers = 0;
        } else {
            pool->staffed.items[kept++] = process;
        }
    }
    pool->staffed.count = kept;
}

static void set_workers(struct threadpool *pool, const struct tl_fact *fact)
{
    drop_outdated(pool, fact);
    pool->workers.items[fact->process] = fact->level;
    pool->all_workers += fact->level;
    if (fact->level)
        tl_analysis_check(pool->analysis, TL_VECTOR_PUSH(&pool->staffed, fact->process));
}

static void take_workers(struct threadpool *pool, const struct tl_fact *fact)
{
    if (!tl_analysis_check(pool->analysis, TL_VECTOR_EXTEND_TO(&pool->workers, fact->process)))
        return;
    if (fact->level != pool->workers.items[fact->process])
        set_workers(pool, fact);
    uint64_t all = pool->all_workers;
    pool->least_workers = pool->whole.has_workers ? TL_MIN(pool->least_workers, all) : all;
    note(pool, fact->end_ns,
         &(struct period){.has_workers = true, .most_workers = all, .last_workers = all});
}

static void take_adjustment(struct threadpool *pool, const struct tl_fact *fact)
{
    enum tl_pool_distress distress = fact->adjustment.distress;
    if (distress && !pool->whole.starvations && !pool->whole.added_for_blocking)
        pool->distress.from_ns = fact->end_ns;
    if (distress)
        pool->distress.to_ns = fact->end_ns;
    note(pool, fact->end_ns,
         &(struct period){.adjustments = 1,
                          .starvations = distress == TL_POOL_STARVED,
                          .added_for_blocking = distress == TL_POOL_GREW_FOR_BLOCKING});
    tl_analysis_tally(pool->analysis, &pool->reasons, (struct tl_key){.label = fact->name},
                      (struct tl_amount){1, 1, fact->adjustment.aim});
    tl_analysis_tally(pool->analysis, &pool->breakdown.threads,
                      (struct tl_key){.thread = fact->thread},
                      (struct tl_amount){distress == TL_POOL_STARVED, 1, 1});
}

static void take(void *state, const struct tl_fact *fact)
{
    struct threadpool *pool = state;
    uint64_t queued;
    if (!tl_analysis_includes(pool->analysis, fact))
        return;
    tl_pool_saturation_take(&pool->saturation, pool->analysis, fact);
    if (fact->kind == TL_FACT_SPAN_START)
        return;
    if (fact->kind == TL_FACT_POOL_WORKERS)
        take_workers(pool, fact);
    else if (fact->kind == TL_FACT_POOL_ADJUSTMENT)
        take_adjustment(pool, fact);
    else if (fact->kind != TL_FACT_COUNTER)
        tl_thread_time_add(&pool->work, pool->analysis, fact, TL_NEVER);
    else if (tl_pool_backlog_take(&pool->backlog, pool->analysis, fact, &queued))
        note(pool, fact->end_ns, &(struct period){.has_queue = true, .most_queued = queued});
}

/* No period is left out: they are merged until they fit. A period also had the workers that the one
 * before it ended with. */
static struct tl_excerpt cut_periods(const struct tl_listing *listing, size_t limit)
{
    struct threadpool *pool = listing->state;
    struct series *shown = &pool->shown;
    shown->periods.count = 0;
    shown->doublings = pool->series.doublings;
    for (size_t i = 0; i < pool->series.periods.count; i++)
        tl_analysis_check(pool->analysis,
                          TL_VECTOR_PUSH(&shown->periods, pool->series.periods.items[i]));
    while (shown->periods.count > limit)
        double_periods(shown);
    struct period before = {0};
    for (size_t i = 0; i < shown->periods.count; i++) {
        struct period *each = &shown->periods.items[i];
        each->most_workers = TL_MAX(before.last_workers, each->most_workers);
        merge(&before, each);
        each->has_workers = before.has_workers;
    }
    return (struct tl_excerpt){shown->periods.count, 0};
}

static void make_period_row(const struct tl_listing *listing, size_t index, struct tl_row *row)
{
    const struct threadpool *pool = listing->state;
    const struct period *each = &pool->shown.periods.items[index];
    uint64_t start_ns =
        pool->analysis->options.from_ns + index * (SHORTEST_PERIOD_NS << pool->shown.doublings);
    tl_row_add(row, TL_CELLS({"start_ms", "From", tl_number(TL_VALUE_MOMENT, start_ns)},
                             {"max_workers", "Workers",
                              tl_known_if(each->has_workers, tl_count(each->most_workers))},
                             {"max_queued", "Queued",
                              tl_known_if(each->has_queue, tl_count(each->most_queued))},
                             {"adjustments", "Adjustments", tl_count(each->adjustments)},
                             {"starvations", "Starved", tl_count(each->starvations)},
                             {"added_for_blocking", "Grew for blocking",
                              tl_count(each->added_for_blocking)}));
}

static void make_reason_row(const struct tl_listing *listing, size_t index, struct tl_row *row)
{
    const struct tl_sum *sum = tl_listed_sum(listing, index);
    tl_row_add(row, TL_CELLS({"adjustments", "Count", tl_count(sum->amount.count)},
                             {"max_aim", "Highest aim", tl_count(sum->amount.most)},
                             {"reason", "Reason", tl_words(sum->key.label)}));
}

static void say_distress(const struct threadpool *pool, struct tl_result *result)
{
    const struct period *whole = &pool->whole;
    const struct tl_pool_backlog *backlog = &pool->backlog;
    struct tl_period saturated = pool->saturation.period;
    struct tl_period queued = backlog->period;
    if (saturated.to_ns) /* the queue may have been read only once work was waiting */
        queued = (struct tl_period){TL_MIN(queued.from_ns, saturated.from_ns),
                                    TL_MAX(queued.to_ns, saturated.to_ns)};
    if (backlog->longest)
        tl_result_say(result,
                      "Work was kept waiting from {} to {}: up to {} items stood in the queue.",
                      TL_VALUES(tl_analysis_moment(pool->analysis, queued.from_ns),
                                tl_analysis_moment(pool->analysis, queued.to_ns),
                                tl_count(backlog->longest)));
    else if (saturated.to_ns)
        tl_result_say(result,
                      "Work was kept waiting from {} to {}: workers were blocked, and none ever "
                      "found the queue empty.",
                      TL_VALUES(tl_analysis_moment(pool->analysis, saturated.from_ns),
                                tl_analysis_moment(pool->analysis, saturated.to_ns)));
    if (whole->starvations)
        tl_result_say(result,
                      "The pool starved {} time{}: work was queued, and every worker was taken.",
                      TL_VALUES(tl_count(whole->starvations), tl_plural(whole->starvations)));
    if (whole->added_for_blocking)
        tl_result_say(
            result, "The pool grew {} time{} because workers were blocked on tasks.",
            TL_VALUES(tl_count(whole->added_for_blocking), tl_plural(whole->added_for_blocking)));
    if (!backlog->longest && !saturated.to_ns)
        tl_result_say(result,
                      pool->distress.from_ns == pool->distress.to_ns ? "That was at {}."
                                                                     : "That was from {} to {}.",
                      TL_VALUES(tl_analysis_moment(pool->analysis, pool->distress.from_ns),
                                tl_analysis_moment(pool->analysis, pool->distress.to_ns)));
}

/* The pool reports starvation only if no work at all gets done, so its silence proves little. */
static void say(const struct threadpool *pool, struct tl_result *result)
{
    const struct period *whole = &pool->whole;
    bool has_backlog = pool->backlog.longest || pool->saturation.period.to_ns;
    if (has_backlog || whole->starvations >= MANY_STARVATIONS ||
        whole->added_for_blocking >= MANY_BLOCKED)
        result->incident = TL_INCIDENT_STARVED_POOL;
    bool has_distress = has_backlog || whole->starvations || whole->added_for_blocking;
    if (has_distress)
        say_distress(pool, result);
    else
        tl_result_say(result, "The pool made {} adjustment{}, and reported no starvation.",
                      TL_VALUES(tl_count(whole->adjustments), tl_plural(whole->adjustments)));
    if (has_distress || !whole->has_queue)
        tl_stack_profile_say_several(&pool->work.profile, pool->analysis, result, 2,
                                     "{} ({}) of the workers' busy time went to {}{}{}.");
    if (!whole->has_queue)
        tl_result_say(result,
                      has_backlog ? "The trace lacks the queue's length. Reading that takes a few "
                                    "seconds, .NET 9 or later, and meters that no other tool "
                                    "reads at another interval."
                                  : "The trace lacks the queue's length, so work may have waited "
                                    "unseen.",
                      NULL, 0);
    else if (!pool->backlog.longest)
        tl_result_say(result,
                      whole->most_queued ? "Its queue was seen to hold up to {} item{}."
                                         : "Its queue was empty at each reading.",
                      TL_VALUES(tl_count(whole->most_queued), tl_plural(whole->most_queued)));
    if (whole->has_workers)
        tl_result_say(result, "It had up to {} worker{}, and {} at the end.",
                      TL_VALUES(tl_count(whole->most_workers), tl_plural(whole->most_workers),
                                tl_count(whole->last_workers)));
}

static void finish(void *state, struct tl_result *result)
{
    static const struct tl_breakdown_form form = {TL_VALUE_COUNT, "adjustments",
                                                  "Adjustments",  "starvations",
                                                  "Starved",      .is_process_wide = true};
    struct threadpool *pool = state;
    const struct period *whole = &pool->whole;
    tl_row_add(
        &result->figures,
        TL_CELLS(
            {"min_workers", NULL, tl_known_if(whole->has_workers, tl_count(pool->least_workers))},
            {"max_workers", NULL, tl_known_if(whole->has_workers, tl_count(whole->most_workers))},
            {"max_queued", NULL, tl_known_if(whole->has_queue, tl_count(whole->most_queued))},
            {"adjustments", NULL, tl_count(whole->adjustments)},
            {"starvations", NULL, tl_count(whole->starvations)},
            {"added_for_blocking", NULL, tl_count(whole->added_for_blocking)}));
    tl_analysis_sort(pool->analysis, &pool->reasons);
    tl_result_list(result, (struct tl_listing){"over_time", "Over time", "start_ms",
                                               pool->series.periods.count, make_period_row, pool,
                                               .cut = cut_periods});
    tl_result_list(result, (struct tl_listing){"by_reason", "Adjustments by reason", "reason",
                                               TL_ROWS_OF(&pool->reasons, make_reason_row, pool)});
    result->is_present = pool->series.periods.count || pool->saturation.period.to_ns;
    if (!result->is_present) /* there is no pool, so no stack need be named */
        pool->work.numbered.sums.count = 0;
    tl_thread_time_finish(&pool->work, pool->analysis, TL_ROLE_POOL_WORK, "held_by",
                          "What held the workers", result);
    tl_breakdown_list(&pool->breakdown, &form, pool->analysis, result);
    if (result->is_present)
        say(pool, result);
}

static void free_state(void *state)
{
    struct threadpool *pool = state;
    TL_VECTOR_FREE(&pool->workers);
    TL_VECTOR_FREE(&pool->staffed);
    TL_VECTOR_FREE(&pool->series.periods);
    TL_VECTOR_FREE(&pool->shown.periods);
    tl_tally_free(&pool->reasons);
    tl_breakdown_free(&pool->breakdown);
    tl_pool_backlog_free(&pool->backlog);
    tl_pool_saturation_free(&pool->saturation);
    tl_thread_time_free(&pool->work);
}

const struct tl_topic tl_topic_threadpool = {
    .name = "threadpool",
    .subject = "thread pool events",
    .listens_to = TL_THREAD_TIME_FACTS | TL_BIT(TL_FACT_COUNTER) | TL_BIT(TL_FACT_POOL_WORKERS) |
                  TL_BIT(TL_FACT_POOL_ADJUSTMENT) | TL_BIT(TL_FACT_SPAN_START),
    .timeline = TL_BIT(TL_FACT_POOL_WORKERS) | TL_BIT(TL_FACT_POOL_ADJUSTMENT),
    .state_size = sizeof(struct threadpool),
    .take = take,
    .finish = finish,
    .free = free_state,
};

/* The thread pool: how many workers it had, why it changed its aim, and when work was kept waiting.
 *
 * The pool adds a worker in distress for two reasons: queued work has not moved for half a second
 * (Starvation), or a worker has blocked on a task (CooperativeBlocking). */
#include "analysis/tally.h"
#include "analysis/topic.h"
#include "base/clock.h"

#define SHORTEST_PERIOD_NS (125 * TL_MILLISECOND) /* doubles to whole seconds */

enum {
    WORKER_START = 50,
    WORKER_STOP = 51,
    ADJUSTMENT = 55,
    WORKER_WAIT = 57,

    REASON_STARVATION = 6,
    REASON_BLOCKING = 8,

    MOST_PERIODS = 1000
};

struct period {
    bool has_workers;
    uint64_t most_workers;
    uint64_t last_workers;
    uint64_t adjustments;
    uint64_t starvations;
    uint64_t added_for_blocking;
};

struct process {
    bool has_workers;
    uint64_t workers;
    uint64_t aim; /* how many it last wanted */
};

struct threadpool {
    struct tl_analysis *analysis;
    struct tl_records processes;
    struct tl_bytes periods; /* of equal length; pairs merge whenever there would be too many */
    unsigned doublings;      /* of that length */
    struct period whole;
    uint64_t least_workers;
    uint64_t first_distress_ns;
    uint64_t last_distress_ns;
    struct tl_tally reasons; /* the weight is the count, and `most` the highest aim */
};

static void merge(struct period *into, const struct period *later)
{
    into->has_workers |= later->has_workers;
    into->most_workers = TL_MAX(into->most_workers, later->most_workers);
    into->last_workers = later->has_workers ? later->last_workers : into->last_workers;
    into->adjustments += later->adjustments;
    into->starvations += later->starvations;
    into->added_for_blocking += later->added_for_blocking;
}

static void double_periods(struct threadpool *pool)
{
    struct period *periods = TL_BYTES_ITEMS(&pool->periods, struct period);
    size_t count = TL_BYTES_COUNT(&pool->periods, struct period);
    for (size_t i = 0; i < count; i++)
        if (i % 2)
            merge(&periods[i / 2], &periods[i]);
        else
            periods[i / 2] = periods[i];
    pool->periods.size = (count + 1) / 2 * sizeof *periods;
    pool->doublings++;
}

static void note(struct threadpool *pool, uint64_t time_ns, const struct period *news)
{
    struct tl_analysis *analysis = pool->analysis;
    uint64_t offset_ns = tl_analysis_moment(analysis, time_ns).number - analysis->options.from_ns;
    uint64_t index = offset_ns / SHORTEST_PERIOD_NS;
    while (index >> pool->doublings >= TL_MIN(analysis->options.row_limit, MOST_PERIODS))
        double_periods(pool);
    struct period *period =
        tl_bytes_element(&pool->periods, index >> pool->doublings, sizeof *period);
    analysis->failed |= !period;
    if (period)
        merge(period, news);
    merge(&pool->whole, news);
}

static struct process *process_of(struct threadpool *pool, const struct tapline_event *event)
{
    return tl_analysis_record(pool->analysis, &pool->processes, event->pid, sizeof(struct process));
}

static void take_workers(void *state, const struct tl_picked *picked)
{
    struct threadpool *pool = state;
    const struct tapline_event *event = picked->event;
    uint64_t workers = tl_picked_number(picked, 0);
    struct process *process = process_of(pool, event);
    if (!process || !tl_analysis_covers(pool->analysis, event->time_ns))
        return;
    if (!process->has_workers || workers != process->workers)
        tl_analysis_tell_level(
            pool->analysis, TL_TOPIC_THREADPOOL,
            &(struct tl_level){TL_LEVEL_POOL_WORKERS, event->pid, event->time_ns, workers});
    process->has_workers = true;
    process->workers = workers;
    pool->least_workers = pool->whole.has_workers ? TL_MIN(pool->least_workers, workers) : workers;
    note(pool, event->time_ns,
         &(struct period){.has_workers = true, .most_workers = workers, .last_workers = workers});
}

static void take_adjustment(void *state, const struct tl_picked *picked)
{
    struct threadpool *pool = state;
    struct tl_analysis *analysis = pool->analysis;
    const struct tapline_event *event = picked->event;
    uint64_t aim = tl_picked_number(picked, 0);
    uint64_t reason = tl_picked_number(picked, 1);
    struct process *process = process_of(pool, event);
    if (!process)
        return;
    struct period news = {.adjustments = 1,
                          .starvations = reason == REASON_STARVATION,
                          .added_for_blocking = reason == REASON_BLOCKING && aim > process->aim};
    process->aim = aim;
    bool is_distress = news.starvations || news.added_for_blocking;
    if (is_distress) {
        struct tl_interval instant = tl_interval_at(TL_INTERVAL_STARVATION, event);
        instant.name =
            news.starvations ? "thread pool starved" : "thread pool grew for blocked workers";
        tl_analysis_tell(analysis, TL_TOPIC_THREADPOOL, &instant);
    }
    if (!tl_analysis_covers(analysis, event->time_ns))
        return;
    if (is_distress && !pool->whole.starvations && !pool->whole.added_for_blocking)
        pool->first_distress_ns = event->time_ns;
    if (is_distress)
        pool->last_distress_ns = event->time_ns;
    note(pool, event->time_ns, &news);
    const char *label = tl_analysis_label(analysis, &picked->items[1]);
    analysis->failed |=
        !tl_tally_add(&pool->reasons, label, strlen(label), (struct tl_amount){1, 1, aim});
}

static void list_periods(const struct threadpool *pool, struct tl_result *result)
{
    struct tl_listing *listing = tl_result_list(result, "over_time", "Over time");
    uint64_t start_ns = pool->analysis->options.from_ns;
    struct period before = {0};
    TL_EACH_ITEM (const struct period, each, &pool->periods) {
        uint64_t workers = TL_MAX(before.last_workers, each->most_workers);
        merge(&before, each);
        tl_listing_add(
            listing,
            TL_CELLS(
                {"start_ms", "From", tl_number(TL_VALUE_MOMENT, start_ns)},
                {"max_workers", "Workers", tl_known_if(before.has_workers, tl_count(workers))},
                {"adjustments", "Adjustments", tl_count(each->adjustments)},
                {"starvations", "Starved", tl_count(each->starvations)},
                {"added_for_blocking", "Grew for blocking", tl_count(each->added_for_blocking)}));
        start_ns += SHORTEST_PERIOD_NS << pool->doublings;
    }
}

static void say(const struct threadpool *pool, struct tl_result *result)
{
    const struct period *whole = &pool->whole;
    struct tl_value first = tl_analysis_moment(pool->analysis, pool->first_distress_ns);
    struct tl_value last = tl_analysis_moment(pool->analysis, pool->last_distress_ns);
    if (whole->starvations)
        tl_result_say(result,
                      "The pool starved {} time{}: work was queued, and every worker was taken.",
                      TL_VALUES(tl_count(whole->starvations), tl_plural(whole->starvations)));
    if (whole->added_for_blocking)
        tl_result_say(
            result, "The pool grew {} time{} because workers were blocked on tasks.",
            TL_VALUES(tl_count(whole->added_for_blocking), tl_plural(whole->added_for_blocking)));
    if (whole->starvations || whole->added_for_blocking)
        tl_result_say(result,
                      "That was from {} to {}; the topics locks and cpu show what held them.",
                      TL_VALUES(first, last));
    else
        tl_result_say(result, "The pool made {} adjustment{}, and never starved.",
                      TL_VALUES(tl_count(whole->adjustments), tl_plural(whole->adjustments)));
    if (whole->has_workers)
        tl_result_say(result, "It had up to {} worker{}, and {} at the end.",
                      TL_VALUES(tl_count(whole->most_workers), tl_plural(whole->most_workers),
                                tl_count(whole->last_workers)));
}

static void finish(void *state, struct tl_result *result)
{
    struct threadpool *pool = state;
    const struct period *whole = &pool->whole;
    tl_result_set_facts(
        result,
        TL_CELLS(
            {"min_workers", NULL, tl_known_if(whole->has_workers, tl_count(pool->least_workers))},
            {"max_workers", NULL, tl_known_if(whole->has_workers, tl_count(whole->most_workers))},
            {"adjustments", NULL, tl_count(whole->adjustments)},
            {"starvations", NULL, tl_count(whole->starvations)},
            {"added_for_blocking", NULL, tl_count(whole->added_for_blocking)}));
    list_periods(pool, result);
    tl_tally_sort(&pool->reasons);
    struct tl_listing *listing = tl_result_list(result, "by_reason", "Adjustments by reason");
    TL_EACH_SUM (sum, &pool->reasons)
        tl_listing_add(listing, TL_CELLS({"adjustments", "Count", tl_count(sum->amount.count)},
                                         {"max_aim", "Highest aim", tl_count(sum->amount.most)},
                                         {"reason", "Reason", tl_words(sum->key)}));
    result->is_present = pool->periods.size;
    if (result->is_present)
        say(pool, result);
}

static void free_state(void *state)
{
    struct threadpool *pool = state;
    tl_records_free(&pool->processes);
    tl_bytes_free(&pool->periods);
    tl_tally_free(&pool->reasons);
}

static const struct tl_handler handlers[] = {
    {TL_DOTNET_RUNTIME, WORKER_START, take_workers, {"ActiveWorkerThreadCount"}},
    {TL_DOTNET_RUNTIME, WORKER_STOP, take_workers, {"ActiveWorkerThreadCount"}},
    {TL_DOTNET_RUNTIME, WORKER_WAIT, take_workers, {"ActiveWorkerThreadCount"}},
    {TL_DOTNET_RUNTIME, ADJUSTMENT, take_adjustment, {"NewWorkerThreadCount", "Reason"}},
    {0}};

const struct tl_topic tl_topic_threadpool = {
    .state_size = sizeof(struct threadpool),
    .handlers = handlers,
    .finish = finish,
    .free = free_state,
};

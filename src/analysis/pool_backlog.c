#include "analysis/pool_backlog.h"

#include "facts/counter_events.h"
#include "model/diagnostic_source.h"

#define LONG_WAIT_SECONDS 0.25

void tl_pool_backlog_free(struct tl_pool_backlog *backlog)
{
    TL_VECTOR_FREE(&backlog->by_process);
}

static void take_length(struct tl_pool_backlog *backlog, struct tl_pool_queue *queue,
                        uint64_t length, uint64_t time_ns)
{
    if (length < TL_POOL_LEAST_QUEUED ||
        (queue->has_rate && (double)length < LONG_WAIT_SECONDS * queue->done_per_second)) {
        queue->slow_since_ns = queue->slow_length = 0;
        return;
    }
    queue->slow_length = TL_MAX(queue->slow_length, length);
    if (!queue->slow_since_ns) {
        queue->slow_since_ns = time_ns;
    } else if (queue->has_rate) {
        backlog->period.from_ns = backlog->longest ? backlog->period.from_ns : queue->slow_since_ns;
        backlog->period.to_ns = time_ns;
        backlog->longest = TL_MAX(backlog->longest, queue->slow_length);
    }
}

bool tl_pool_backlog_take(struct tl_pool_backlog *backlog, struct tl_analysis *analysis,
                          const struct tl_fact *fact, uint64_t *length)
{
    const struct tl_counter_reading *reading = fact->counter;
    bool is_length = strcmp(reading->name, TL_POOL_QUEUE_INSTRUMENT) == 0;
    if ((!is_length && strcmp(reading->name, TL_POOL_DONE_INSTRUMENT) != 0) ||
        !tl_analysis_check(analysis, TL_VECTOR_EXTEND_TO(&backlog->by_process, fact->process)))
        return false;
    struct tl_pool_queue *queue = &backlog->by_process.items[fact->process];
    if (!is_length) {
        queue->done_per_second = reading->value;
        queue->has_rate = reading->value >= 0;
        return false;
    }
    double value = reading->value;
    if (!(value >= 0 && value <= UINT32_MAX))
        return false;
    *length = (uint64_t)value;
    take_length(backlog, queue, *length, fact->end_ns);
    return true;
}

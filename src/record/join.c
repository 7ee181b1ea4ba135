#include "record/join.h"

#include "base/clock.h"
#include "model/event_assign.h"
#include "record/thread_queue.h"

#include <errno.h>
#include <stdlib.h>

enum {
    FOLLOWERS = 128, /* that are taken from a source at once */

    /* A run of followers ends after this much, so that the caller can tell when the queues are long
     * enough. */
    MOST_RUN_BYTES = 32 * 1024
};

/* A queue with events in the window that is being written. One thread has several if several inputs
 * tell of it. */
struct tl_due_queue {
    struct tl_thread_queue *queue;
    uint32_t process_index;   /* in the join's table */
    uint64_t thread_first_ns; /* the earliest of all its thread's queues */
};

static void free_queue(struct tl_thread_queue *queue)
{
    tl_table_remove(&queue->input->queues, tl_thread_key(queue->process_index, queue->tid));
    queue->input->last_queue = NULL;
    tl_bytes_free(&queue->records);
    free(queue);
}

void tl_join_drop(struct tl_join *join, struct tl_join_input *input)
{
    size_t kept = 0;
    for (size_t i = 0; i < join->queues.count; i++) {
        if (join->queues.items[i]->input == input)
            free_queue(join->queues.items[i]);
        else
            join->queues.items[kept++] = join->queues.items[i];
    }
    join->queues.count = kept;
    join->queued_bytes -= input->queued_bytes;
    tl_process_map_unlink(&input->processes, &join->all);
    tl_process_map_free(&input->processes);
    TL_VECTOR_FREE(&input->schema_indexes);
    tl_table_free(&input->queues);
}

void tl_join_free(struct tl_join *join)
{
    tl_process_union_free(&join->all);
    tl_schema_set_free(&join->schemas);
    TL_VECTOR_FREE(&join->queues);
    TL_VECTOR_FREE(&join->due);
}

static TL_NOINLINE int64_t learn_schema(struct tl_join *join, struct tl_join_input *input,
                                        const struct tapline_schema *schema, uint32_t own_index)
{
    int64_t index = tl_schema_set_add(&join->schemas, schema);
    if (index < 0 || own_index == TL_UNNUMBERED_SCHEMA)
        return index;
    if (!TL_VECTOR_EXTEND_TO(&input->schema_indexes, own_index))
        return -ENOMEM;
    input->schema_indexes.items[own_index] = (uint32_t)index + 1;
    return index;
}

static inline int64_t schema_index_of(struct tl_join *join, struct tl_join_input *input,
                                      const struct tapline_schema *schema, uint32_t own_index)
{
    bool is_known =
        own_index < input->schema_indexes.count && input->schema_indexes.items[own_index];
    return TL_LIKELY(is_known) ? input->schema_indexes.items[own_index] - 1
                               : learn_schema(join, input, schema, own_index);
}

bool tl_join_translate(struct tl_join *join, struct tl_join_input *input, enum tapline_read kind,
                       const struct tapline_event *event, struct tapline_event *out)
{
    tl_event_assign(out, event);
    out->time_ns += (uint64_t)input->shift_ns;
    if (kind == TAPLINE_READ_LOSS)
        return true;
    int64_t index = schema_index_of(join, input, event->schema, event->schema_index);
    if (index < 0)
        return false;
    out->schema_index = (uint32_t)index;
    out->schema = tl_schema_set_at(&join->schemas, (size_t)index);
    return true;
}

/* Returns NULL if memory ran out. */
static TL_NOINLINE struct tl_thread_queue *
queue_for(struct tl_join *join, struct tl_join_input *input, const struct tapline_event *event)
{
    uint64_t *slot = tl_table_put(&input->queues, tl_thread_key(event->process_index, event->tid));
    if (!slot || *slot)
        return slot ? (struct tl_thread_queue *)(uintptr_t)*slot : NULL;
    struct tl_thread_queue *queue = malloc(sizeof *queue);
    if (!queue || !TL_VECTOR_PUSH(&join->queues, queue)) {
        free(queue);
        return NULL;
    }
    *queue = (struct tl_thread_queue){
        .input = input, .process_index = event->process_index, event->pid, event->tid};
    *slot = (uintptr_t)queue;
    return queue;
}

/* Queues one batch, and returns whether more may follow. A program in a hot loop sends nearly all
 * its events this way. */
static TL_NOINLINE bool add_followers(struct tl_join *join, struct tl_thread_queue *queue)
{
    struct tl_join_input *input = queue->input;
    struct tl_follower followers[FOLLOWERS];
    size_t count = tl_source_take_followers(input->source,
                                            &(struct tl_followers){followers, .most = FOLLOWERS});
    if (!count)
        return false;
    const uint64_t shift_ns = (uint64_t)input->shift_ns;
    const struct tapline_schema *schema = NULL;
    int64_t index = 0;
    for (struct tl_follower *each = followers; each < followers + count; each++) {
        if (each->schema != schema) {
            index = schema_index_of(join, input, schema = each->schema, each->schema_index);
            queue->records.failed |= index < 0;
        }
        each->schema_index = (uint32_t)index;
        each->time_ns += shift_ns;
    }
    tl_thread_queue_add_followers(queue, followers, count);
    input->followed_ns = followers[count - 1].time_ns;
    return count == FOLLOWERS;
}

int tl_join_add(struct tl_join *join, struct tl_join_input *input, enum tapline_read kind,
                const struct tapline_event *event, bool takes_followers)
{
    struct tl_thread_queue *queue = input->last_queue;
    if (!queue || queue->tid != event->tid || queue->process_index != event->process_index)
        queue = input->last_queue = queue_for(join, input, event);
    if (!queue)
        return -ENOMEM;
    size_t size_before = queue->records.size;
    tl_thread_queue_add(queue, kind, event);
    bool may_follow =
        takes_followers && kind == TAPLINE_READ_EVENT && input->source->take_followers;
    while (may_follow && !queue->records.failed &&
           queue->records.size - size_before < MOST_RUN_BYTES)
        may_follow = add_followers(join, queue);
    input->queued_bytes += queue->records.size - size_before;
    join->queued_bytes += queue->records.size - size_before;
    return queue->records.failed ? -ENOMEM : 0;
}

uint64_t tl_join_first_ns(const struct tl_join *join)
{
    uint64_t first_ns = TL_NEVER;
    for (size_t i = 0; i < join->queues.count; i++)
        first_ns = TL_MIN(first_ns, tl_thread_queue_first_ns(join->queues.items[i]));
    return first_ns;
}

/* Returns `until_ns` if no more than that is queued by then, or else an earlier time at which the
 * queues that were looked at had reached it. */
static uint64_t time_of_excess(const struct tl_join *join, uint64_t until_ns, size_t most_bytes)
{
    size_t bytes = 0;
    uint64_t latest_ns = 0;
    for (size_t i = 0; i < join->queues.count; i++) {
        bytes += tl_thread_queue_measure(join->queues.items[i], until_ns, most_bytes - bytes,
                                         &latest_ns);
        if (bytes > most_bytes)
            return TL_MIN(latest_ns, until_ns - 1);
    }
    return until_ns;
}

uint64_t tl_join_window_end(const struct tl_join *join, uint64_t until_ns, size_t most_bytes)
{
    if (join->queued_bytes <= most_bytes)
        return until_ns;
    uint64_t first_ns = tl_join_first_ns(join);
    for (uint64_t excess_ns; until_ns > first_ns &&
                             (excess_ns = time_of_excess(join, until_ns, most_bytes)) < until_ns;)
        until_ns = first_ns + (excess_ns - TL_MIN(excess_ns, first_ns)) / 2;
    return until_ns;
}

/* Writes one thread's events from all its queues, in time order. */
static int write_thread(struct tl_join *join, const struct tl_due_queue *queues, size_t count,
                        uint64_t until_ns, struct tl_output *output)
{
    for (bool is_sorted = true;; is_sorted = false) {
        const struct tl_due_queue *first = queues;
        uint64_t others_ns = until_ns;
        for (const struct tl_due_queue *due = queues + 1; due < queues + count; due++) {
            bool is_earlier =
                tl_thread_queue_first_ns(due->queue) < tl_thread_queue_first_ns(first->queue);
            others_ns =
                TL_MIN(others_ns, tl_thread_queue_first_ns((is_earlier ? first : due)->queue));
            first = is_earlier ? due : first;
        }
        struct tl_thread_queue *queue = first->queue;
        if (!tl_thread_queue_is_due(queue, until_ns))
            return 0;
        size_t taken_before = queue->taken;
        const struct tl_queue_outlet outlet = {output, &join->schemas, queue->input->names,
                                               first->process_index};
        int result = tl_thread_queue_write_some(queue, others_ns, is_sorted, &outlet);
        queue->input->queued_bytes -= queue->taken - taken_before;
        join->queued_bytes -= queue->taken - taken_before;
        if (result < 0)
            return result;
    }
}

static int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int compare_threads(const void *a, const void *b)
{
    const struct tl_due_queue *due[] = {a, b};
    return compare_numbers(tl_thread_key(due[0]->process_index, due[0]->queue->tid),
                           tl_thread_key(due[1]->process_index, due[1]->queue->tid));
}

/* Of two queues of one thread, that of the input which began first wins a tie in time. */
static int compare_first_events(const void *a, const void *b)
{
    const struct tl_due_queue *due[] = {a, b};
    int order = compare_numbers(due[0]->thread_first_ns, due[1]->thread_first_ns);
    order = order ? order : compare_threads(a, b);
    return order ? order
                 : compare_numbers(due[0]->queue->input->source->info.start_ns,
                                   due[1]->queue->input->source->info.start_ns);
}

/* Returns how many queues, from that one on, are of one thread. */
static size_t count_of_thread(const struct tl_join *join, size_t first)
{
    size_t end = first + 1;
    while (end < join->due.count &&
           compare_threads(&join->due.items[first], &join->due.items[end]) == 0)
        end++;
    return end - first;
}

static void sort_due_queues(struct tl_join *join)
{
    TL_VECTOR_SORT(&join->due, compare_threads);
    for (size_t first = 0, count; first < join->due.count; first += count) {
        struct tl_due_queue *queues = &join->due.items[first];
        count = count_of_thread(join, first);
        uint64_t first_ns = TL_NEVER;
        for (size_t i = 0; i < count; i++)
            first_ns = TL_MIN(first_ns, tl_thread_queue_first_ns(queues[i].queue));
        for (size_t i = 0; i < count; i++)
            queues[i].thread_first_ns = first_ns;
    }
    TL_VECTOR_SORT(&join->due, compare_first_events);
}

static struct tl_process_map *map_of(struct tl_join_input *input)
{
    input->processes.from = input->source->info.processes;
    input->processes.shift_ns = input->shift_ns;
    return &input->processes;
}

/* Also frees the queues that have stayed empty since the last window. */
static bool list_due_queues(struct tl_join *join, uint64_t until_ns)
{
    size_t kept = 0;
    bool has_processes = true;
    join->due.count = 0;
    for (size_t i = 0; i < join->queues.count; i++) {
        struct tl_thread_queue *queue = join->queues.items[i];
        if (queue->records.size == 0) {
            free_queue(queue);
            continue;
        }
        join->queues.items[kept++] = queue;
        if (!tl_thread_queue_is_due(queue, until_ns))
            continue;
        uint32_t index =
            tl_process_map_index(map_of(queue->input), &join->all, queue->process_index);
        has_processes &= index != TL_NO_PROCESS;
        TL_VECTOR_PUSH(&join->due, (struct tl_due_queue){queue, index, 0});
    }
    join->queues.count = kept;
    return has_processes && !join->due.failed;
}

int tl_join_write(struct tl_join *join, uint64_t until_ns, struct tl_output *output)
{
    if (!list_due_queues(join, until_ns))
        return -ENOMEM;
    sort_due_queues(join);
    int result = 0;
    for (size_t first = 0, count; result == 0 && first < join->due.count; first += count) {
        count = count_of_thread(join, first);
        result = write_thread(join, &join->due.items[first], count, until_ns, output);
    }
    for (size_t i = 0; i < join->due.count; i++)
        tl_thread_queue_reclaim(join->due.items[i].queue);
    return result;
}

int tl_join_write_names(struct tl_join *join, struct tl_join_input *input,
                        const struct tl_code_names *names, uint64_t time_ns,
                        struct tl_output *output)
{
    const struct tapline_schema *schema = NULL;
    int64_t schema_index = 0;
    int result = 0;
    for (size_t i = 0; result == 0 && i < names->events.count; i++) {
        struct tapline_event event = names->events.items[i];
        if (event.schema != schema)
            schema_index = tl_schema_set_add(&join->schemas, schema = event.schema);
        /* A list that another session gave is of the input's one process. */
        if (names != input->names)
            event.process_index = tl_process_map_index(map_of(input), &join->all, 0);
        if (schema_index < 0 || event.process_index == TL_NO_PROCESS)
            return -ENOMEM;
        event.schema_index = (uint32_t)schema_index;
        event.schema = tl_schema_set_at(&join->schemas, event.schema_index);
        event.time_ns = time_ns;
        result = output->events(output, &event, 1, true);
    }
    return result;
}

int tl_join_update_processes(struct tl_join *join, struct tl_join_input *input)
{
    return tl_process_map_update(map_of(input), &join->all) ? 0 : -ENOMEM;
}

int tl_join_forget(struct tl_join *join, struct tl_join_input *outside, uint64_t before_ns)
{
    bool has_memory =
        (!outside || tl_process_map_forget(map_of(outside), outside->source->info.processes,
                                           &join->all, before_ns)) &&
        tl_process_union_forget(&join->all, before_ns);
    return has_memory ? 0 : -ENOMEM;
}

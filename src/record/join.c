#include "record/join.h"

#include "base/clock.h"

#include <errno.h>
#include <stdlib.h>

enum {
    BATCH = 128 /* events that are taken from a source, or given to an output, at once */
};

enum record_flag {
    HAS_ACTIVITY = 1,
    HAS_RELATED = 2,
    IS_LOSS = 4 /* the payload is the count */
};

/* A queued event. Its activity ids, its stack and its payload follow, padded to 8 bytes. */
struct record {
    uint64_t time_ns;
    uint32_t schema_index;
    uint32_t payload_size;
    uint32_t stack_depth;
    uint32_t flags;
};

struct tl_thread_queue {
    struct tl_join_input *input;
    uint32_t process_index; /* in the input's own table */
    uint32_t pid;
    uint64_t tid;
    struct tl_bytes records;
    size_t taken; /* bytes of them that have left */
};

/* A queue with events in the window that is being written. One thread has several if several inputs
 * tell of it. */
struct tl_due_queue {
    struct tl_thread_queue *queue;
    uint32_t process_index;   /* in the join's table */
    uint64_t thread_first_ns; /* the earliest of all its thread's queues */
};

static size_t payload_offset(const struct record *record)
{
    size_t ids = (size_t) !!(record->flags & HAS_ACTIVITY) + !!(record->flags & HAS_RELATED);
    return sizeof *record + ids * sizeof(struct tapline_guid) +
           record->stack_depth * sizeof(uint64_t);
}

static size_t size_of(const struct record *record)
{
    return payload_offset(record) + tl_round_up(record->payload_size, 8);
}

/* Returns the record at that offset if there is one and it is due, or else NULL. */
static const struct record *record_at(const struct tl_thread_queue *queue, size_t offset,
                                      uint64_t until_ns)
{
    if (offset >= queue->records.size)
        return NULL;
    const struct record *record = (const void *)(queue->records.data + offset);
    return record->time_ns <= until_ns ? record : NULL;
}

static uint64_t first_ns_of(const struct tl_thread_queue *queue)
{
    const struct record *record = record_at(queue, queue->taken, TL_NEVER);
    return record ? record->time_ns : TL_NEVER;
}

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
    *out = *event;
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

/* Most payloads, and many stacks, are too small to be worth a call to memcpy(). */
static inline void copy_bytes(uint8_t *to, const uint8_t *payload, size_t size)
{
    if (size >= 8 && size <= 16) {
        memcpy(to, payload, 8);
        memcpy(to + size - 8, payload + size - 8, 8);
    } else if (size) {
        memcpy(to, payload, size);
    }
}

static inline void append(struct tl_bytes *records, struct record record,
                          const struct tapline_event *context, const void *payload)
{
    size_t size = size_of(&record);
    uint8_t *at = tl_bytes_reserve(records, size);
    if (!at)
        return;
    records->size += size;
    at = tl_store(at, &record, sizeof record);
    if (record.flags & HAS_ACTIVITY)
        at = tl_store(at, context->activity, sizeof *context->activity);
    if (record.flags & HAS_RELATED)
        at = tl_store(at, context->related_activity, sizeof *context->related_activity);
    copy_bytes(at, (const uint8_t *)context->stack, record.stack_depth * sizeof *context->stack);
    copy_bytes(at + record.stack_depth * sizeof *context->stack, payload, record.payload_size);
}

/* Takes one batch, so that the caller can tell when the queues are long enough. A program in a hot
 * loop sends nearly all its events this way. */
static TL_NOINLINE void append_followers(struct tl_join *join, struct tl_thread_queue *queue,
                                         const struct record *first)
{
    struct tl_join_input *input = queue->input;
    struct tl_follower followers[BATCH];
    size_t count =
        tl_source_take_followers(input->source, &(struct tl_followers){followers, .most = BATCH});
    size_t head_size = payload_offset(first);
    size_t room = count * (head_size + 8);
    for (size_t i = 0; i < count; i++)
        room += followers[i].payload_size;
    uint8_t *at = tl_bytes_reserve(&queue->records, room);
    if (!at)
        return;

    /* They share the activity ids and the stack of the record before them. */
    const uint8_t *shared = at - size_of(first) + sizeof *first;
    const struct record common = *first;
    const uint64_t shift_ns = (uint64_t)input->shift_ns;
    const struct tapline_schema *schema = NULL;
    int64_t index = 0;
    for (const struct tl_follower *follower = followers; follower < followers + count; follower++) {
        if (follower->schema != schema) {
            index = schema_index_of(join, input, schema = follower->schema, follower->schema_index);
            queue->records.failed |= index < 0;
        }
        uint32_t size = follower->payload_size;
        *(struct record *)(void *)at = (struct record){
            follower->time_ns + shift_ns, (uint32_t)index, size, common.stack_depth, common.flags};
        if (head_size > sizeof common)
            memcpy(at + sizeof common, shared, head_size - sizeof common);
        copy_bytes(at + head_size, follower->payload, size);
        at += head_size + tl_round_up(size, 8);
    }
    queue->records.size = (size_t)(at - queue->records.data);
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
    if (kind == TAPLINE_READ_LOSS) {
        struct record record = {event->time_ns, 0, sizeof event->lost, 0, IS_LOSS};
        append(&queue->records, record, event, &event->lost);
    } else {
        struct record record = {
            event->time_ns, event->schema_index, event->payload_size, event->stack_depth,
            (event->activity ? HAS_ACTIVITY : 0U) | (event->related_activity ? HAS_RELATED : 0U)};
        append(&queue->records, record, event, event->payload);
        if (takes_followers && input->source->take_followers && !queue->records.failed)
            append_followers(join, queue, &record);
    }
    input->queued_bytes += queue->records.size - size_before;
    join->queued_bytes += queue->records.size - size_before;
    return queue->records.failed ? -ENOMEM : 0;
}

uint64_t tl_join_first_ns(const struct tl_join *join)
{
    uint64_t first_ns = TL_NEVER;
    for (size_t i = 0; i < join->queues.count; i++)
        first_ns = TL_MIN(first_ns, first_ns_of(join->queues.items[i]));
    return first_ns;
}

/* Returns `until_ns` if no more than that is queued by then, or else an earlier time at which the
 * queues that were looked at had reached it. */
static uint64_t time_of_excess(const struct tl_join *join, uint64_t until_ns, size_t most_bytes)
{
    size_t bytes = 0;
    uint64_t latest_ns = 0;
    for (size_t i = 0; i < join->queues.count; i++) {
        const struct tl_thread_queue *queue = join->queues.items[i];
        size_t offset = queue->taken;
        for (const struct record *record; (record = record_at(queue, offset, until_ns));) {
            offset += size_of(record);
            bytes += size_of(record);
            latest_ns = TL_MAX(latest_ns, record->time_ns);
            if (bytes > most_bytes)
                return TL_MIN(latest_ns, until_ns - 1);
        }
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

static inline void describe(const struct tl_join *join, const struct tl_due_queue *due,
                            const struct record *record, struct tapline_event *event)
{
    const struct tapline_guid *ids = (const void *)(record + 1);
    const uint8_t *payload = (const uint8_t *)record + payload_offset(record);
    bool is_loss = record->flags & IS_LOSS;
    *event = (struct tapline_event){
        .schema = is_loss ? NULL : tl_schema_set_at(&join->schemas, record->schema_index),
        .schema_index = record->schema_index,
        .process_index = due->process_index,
        .pid = due->queue->pid,
        .tid = due->queue->tid,
        .time_ns = record->time_ns,
        .payload = payload,
        .payload_size = record->payload_size,
        .stack_depth = record->stack_depth,
        .stack = (const uint64_t *)(const void *)payload - record->stack_depth,
        .activity = record->flags & HAS_ACTIVITY ? ids : NULL,
        .related_activity =
            record->flags & HAS_RELATED ? ids + !!(record->flags & HAS_ACTIVITY) : NULL};
    if (is_loss)
        memcpy(&event->lost, payload, sizeof event->lost);
}

/* Is it the same as `last` in all but its time and the bytes of its payload? */
static bool repeats(const struct record *record, const struct record *last)
{
    return record && !(record->flags | record->stack_depth) &&
           memcmp(&record->schema_index, &last->schema_index,
                  sizeof *record - offsetof(struct record, schema_index)) == 0;
}

/* Writes the records that repeat `last`, which has just been written as `event`. */
static int write_repeats(struct tl_thread_queue *queue, const struct record *last,
                         const struct tapline_event *event, uint64_t until_ns,
                         struct tl_output *output)
{
    uint64_t times_ns[BATCH];
    struct tl_repeats run = {.last = event, .times_ns = times_ns, .stride = size_of(last)};
    int result = 0;
    for (const struct record *record = record_at(queue, queue->taken, until_ns);
         result == 0 && repeats(record, last);) {
        run.payloads = (const uint8_t *)(record + 1);
        for (run.count = 0; run.count < BATCH && repeats(record, last); run.count++) {
            times_ns[run.count] = record->time_ns;
            queue->taken += run.stride;
            record = record_at(queue, queue->taken, until_ns);
        }
        result = tl_output_repeats(output, &run);
    }
    return result;
}

static int offer_names(struct tl_code_names *names, const struct tapline_event *events,
                       size_t count)
{
    int result = 0;
    for (size_t i = 0; names && result == 0 && i < count; i++)
        result = tl_code_names_offer(names, &events[i]);
    return result;
}

/* Writes a loss, or a batch of events. The queue's first record must be due. */
static int write_some(struct tl_join *join, const struct tl_due_queue *due, uint64_t until_ns,
                      bool is_sorted, struct tl_output *output)
{
    struct tl_thread_queue *queue = due->queue;
    struct tapline_event events[BATCH];
    size_t count = 0;
    size_t repeated = 0;
    const struct record *last;
    const struct record *record = record_at(queue, queue->taken, until_ns);
    do {
        describe(join, due, record, &events[count++]);
        queue->taken += size_of(record);
        if (record->flags & IS_LOSS)
            return output->loss(output, events);
        last = record;
        record = record_at(queue, queue->taken, until_ns);
        repeated = repeats(record, last) ? repeated + 1 : 0;
    } while (record && !(record->flags & IS_LOSS) && count < BATCH && repeated < BATCH / 8);

    struct tl_code_names *names = queue->input->names;
    int result = offer_names(names, events, count);
    if (result == 0)
        result = output->events(output, events, count, is_sorted);
    if (result == 0 && repeated && !(names && tl_code_names_include(events[count - 1].schema)))
        result = write_repeats(queue, last, &events[count - 1], until_ns, output);
    return result;
}

/* Writes one thread's events from all its queues, in time order. */
static int write_thread(struct tl_join *join, const struct tl_due_queue *queues, size_t count,
                        uint64_t until_ns, struct tl_output *output)
{
    for (bool is_sorted = true;; is_sorted = false) {
        const struct tl_due_queue *first = queues;
        uint64_t others_ns = until_ns;
        for (const struct tl_due_queue *due = queues + 1; due < queues + count; due++) {
            bool is_earlier = first_ns_of(due->queue) < first_ns_of(first->queue);
            others_ns = TL_MIN(others_ns, first_ns_of((is_earlier ? first : due)->queue));
            first = is_earlier ? due : first;
        }
        struct tl_thread_queue *queue = first->queue;
        if (!record_at(queue, queue->taken, until_ns))
            return 0;
        size_t taken_before = queue->taken;
        int result = write_some(join, first, others_ns, is_sorted, output);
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
            first_ns = TL_MIN(first_ns, first_ns_of(queues[i].queue));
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
        if (!record_at(queue, queue->taken, until_ns))
            continue;
        uint32_t index =
            tl_process_map_index(map_of(queue->input), &join->all, queue->process_index);
        has_processes &= index != TL_NO_PROCESS;
        TL_VECTOR_PUSH(&join->due, (struct tl_due_queue){queue, index, 0});
    }
    join->queues.count = kept;
    return has_processes && !join->due.failed;
}

/* Moves the rest down only once it is the smaller part, so that each byte moves once on average. */
static void reclaim(struct tl_thread_queue *queue)
{
    size_t rest = queue->records.size - queue->taken;
    if (rest > queue->taken)
        return;
    memmove(queue->records.data, queue->records.data + queue->taken, rest);
    queue->records.size = rest;
    queue->taken = 0;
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
        reclaim(join->due.items[i].queue);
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

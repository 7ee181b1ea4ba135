/* A record is an event or a loss:
 *
 *   struct record │ depth, stack │ activity │ related activity │ payload, padded to 8 bytes
 *
 * A follower has only the first and the last of these, and takes the rest from its leader: the last
 * record before it that is no follower. */
#include "record/thread_queue.h"

#include "base/clock.h"

enum {
    BATCH = 128,       /* events that are given to an output at once */
    LEAST_REPEATS = 16 /* after which the rest of a run is likely to be worth a call of its own */
};

enum record_flag {
    HAS_STACK = 1,
    HAS_ACTIVITY = 2,
    HAS_RELATED = 4,
    IS_LOSS = 8, /* the payload is the count */
    IS_FOLLOWER = 16,
    HAS_CONTEXT = HAS_STACK | HAS_ACTIVITY | HAS_RELATED,
    FLAG_BITS = 5
};

struct record {
    uint64_t time_ns;
    uint32_t type; /* the schema's index, above enum record_flag */
    uint32_t payload_size;
};

static const struct record *record_at(const struct tl_thread_queue *queue, size_t offset)
{
    return (const void *)(queue->records.data + offset);
}

/* Returns the record at that offset if there is one and it is due, or else NULL. */
static const struct record *due_at(const struct tl_thread_queue *queue, size_t offset,
                                   uint64_t until_ns)
{
    bool is_due = offset < queue->records.size && record_at(queue, offset)->time_ns <= until_ns;
    return is_due ? record_at(queue, offset) : NULL;
}

/* Sets the event's stack and ids to those that the record itself has, and returns its payload. */
static inline const uint8_t *read_context(const struct record *record, struct tapline_event *event)
{
    const uint64_t *words = (const void *)(record + 1);
    event->stack_depth = record->type & HAS_STACK ? (uint32_t)*words++ : 0;
    event->stack = words;
    const struct tapline_guid *ids = (const void *)(words + event->stack_depth);
    event->activity = record->type & HAS_ACTIVITY ? ids++ : NULL;
    event->related_activity = record->type & HAS_RELATED ? ids++ : NULL;
    return (const uint8_t *)ids;
}

static size_t size_of(const struct record *record)
{
    struct tapline_event unused;
    return (size_t)(read_context(record, &unused) - (const uint8_t *)record) +
           tl_round_up(record->payload_size, 8);
}

static inline uint8_t *store_head(uint8_t *at, const struct tl_follower *event, unsigned flags)
{
    *(struct record *)(void *)at = (struct record){
        event->time_ns, event->schema_index << FLAG_BITS | flags, event->payload_size};
    return at + sizeof(struct record);
}

static inline uint8_t *store_payload(uint8_t *at, const struct tl_follower *event)
{
    tl_store_short(at, event->payload, event->payload_size);
    return at + tl_round_up(event->payload_size, 8);
}

static void add_loss(struct tl_thread_queue *queue, const struct tapline_event *loss)
{
    const struct record record = {loss->time_ns, IS_LOSS, sizeof loss->lost};
    tl_bytes_append(&queue->records, &record, sizeof record);
    tl_bytes_u64(&queue->records, loss->lost);
}

void tl_thread_queue_add(struct tl_thread_queue *queue, enum tapline_read kind,
                         const struct tapline_event *event)
{
    if (TL_UNLIKELY(kind == TAPLINE_READ_LOSS)) {
        add_loss(queue, event);
        return;
    }
    const struct tl_follower own = tl_follower_of(event);
    size_t stack_bytes = event->stack_depth * sizeof *event->stack;
    uint8_t *start =
        tl_bytes_reserve(&queue->records, sizeof(struct record) + sizeof(uint64_t) + stack_bytes +
                                              2 * sizeof *event->activity + own.payload_size + 8);
    if (!start)
        return;
    uint8_t *at =
        store_head(start, &own,
                   (stack_bytes ? HAS_STACK : 0U) | (event->activity ? HAS_ACTIVITY : 0U) |
                       (event->related_activity ? HAS_RELATED : 0U));
    if (stack_bytes)
        at = tl_store(tl_store_u64(at, event->stack_depth), event->stack, stack_bytes);
    if (event->activity)
        at = tl_store(at, event->activity, sizeof *event->activity);
    if (event->related_activity)
        at = tl_store(at, event->related_activity, sizeof *event->related_activity);
    queue->records.size += (size_t)(store_payload(at, &own) - start);
}

void tl_thread_queue_add_followers(struct tl_thread_queue *queue,
                                   const struct tl_follower *followers, size_t count)
{
    size_t room = count * (sizeof(struct record) + 8);
    for (size_t i = 0; i < count; i++)
        room += followers[i].payload_size;
    uint8_t *at = tl_bytes_reserve(&queue->records, room);
    if (!at)
        return;
    for (const struct tl_follower *each = followers; each < followers + count; each++)
        at = store_payload(store_head(at, each, IS_FOLLOWER), each);
    queue->records.size = (size_t)(at - queue->records.data);
}

uint64_t tl_thread_queue_first_ns(const struct tl_thread_queue *queue)
{
    const struct record *record = due_at(queue, queue->taken, TL_NEVER);
    return record ? record->time_ns : TL_NEVER;
}

bool tl_thread_queue_is_due(const struct tl_thread_queue *queue, uint64_t until_ns)
{
    return due_at(queue, queue->taken, until_ns);
}

size_t tl_thread_queue_measure(const struct tl_thread_queue *queue, uint64_t until_ns,
                               size_t most_bytes, uint64_t *latest_ns)
{
    size_t bytes = 0;
    for (const struct record *record;
         bytes <= most_bytes && (record = due_at(queue, queue->taken + bytes, until_ns));) {
        bytes += size_of(record);
        *latest_ns = TL_MAX(*latest_ns, record->time_ns);
    }
    return bytes;
}

/* Takes the first record off the queue. The event points into it until the queue is changed. */
static inline void take(struct tl_thread_queue *queue, const struct tl_queue_outlet *outlet,
                        struct tapline_event *event)
{
    const struct record *record = record_at(queue, queue->taken);
    const bool is_follower = record->type & IS_FOLLOWER;
    queue->leader = is_follower ? queue->leader : queue->taken;
    const uint8_t *after_context = read_context(record_at(queue, queue->leader), event);
    const uint8_t *payload = is_follower ? (const uint8_t *)(record + 1) : after_context;
    queue->taken = (size_t)(payload - queue->records.data) + tl_round_up(record->payload_size, 8);
    event->schema_index = record->type >> FLAG_BITS;
    event->pid = queue->pid;
    event->tid = queue->tid;
    event->time_ns = record->time_ns;
    event->sequence = 0;
    event->payload = payload;
    event->payload_size = record->payload_size;
    event->process_index = outlet->process_index;
    const bool is_loss = record->type & IS_LOSS;
    event->schema = is_loss ? NULL : tl_schema_set_at(outlet->schemas, event->schema_index);
    event->lost = is_loss ? *(const uint64_t *)(const void *)payload : 0;
}

/* Is it the same as the record before it in all but its time and the bytes of its payload? */
static bool repeats(const struct record *record, const struct record *last)
{
    return record && record->type == last->type && record->payload_size == last->payload_size &&
           !(last->type & (HAS_CONTEXT | IS_LOSS));
}

/* Writes the records that repeat `last`, which has just been written as `event`. If they are no
 * followers, they have no context, and so the queue's leader stands for each of them. */
static int write_repeats(struct tl_thread_queue *queue, const struct record *last,
                         const struct tapline_event *event, uint64_t until_ns,
                         struct tl_output *output)
{
    uint64_t times_ns[BATCH];
    const struct record model = *last;
    const size_t stride = size_of(last);
    int result = 0;
    for (size_t count = BATCH; result == 0 && count == BATCH;) {
        const size_t first = queue->taken;
        const size_t most = TL_MIN((queue->records.size - first) / stride, BATCH);
        for (count = 0; count < most; count++) {
            const struct record *record = record_at(queue, first + count * stride);
            if (!repeats(record, &model) || record->time_ns > until_ns)
                break;
            times_ns[count] = record->time_ns;
        }
        queue->taken += count * stride;
        if (count)
            result = tl_output_repeats(
                output, &(struct tl_repeats){event, count, times_ns,
                                             queue->records.data + first + sizeof model, stride});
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

int tl_thread_queue_write_some(struct tl_thread_queue *queue, uint64_t until_ns, bool is_sorted,
                               const struct tl_queue_outlet *outlet)
{
    struct tl_output *output = outlet->output;
    struct tapline_event events[BATCH];
    size_t count = 0;
    size_t repeated = 0;
    const struct record *last;
    const struct record *record = record_at(queue, queue->taken);
    do {
        take(queue, outlet, &events[count++]);
        if (record->type & IS_LOSS)
            return output->loss(output, events);
        last = record;
        record = due_at(queue, queue->taken, until_ns);
        repeated = repeats(record, last) ? repeated + 1 : 0;
    } while (record && !(record->type & IS_LOSS) && count < BATCH && repeated < LEAST_REPEATS);

    int result = offer_names(outlet->names, events, count);
    if (result == 0)
        result = output->events(output, events, count, is_sorted);
    const struct tapline_event *event = &events[count - 1];
    if (result == 0 && repeated && !(outlet->names && tl_code_names_include(event->schema)))
        result = write_repeats(queue, last, event, until_ns, output);
    return result;
}

/* The rest moves down only once it is the smaller part, so that each byte moves once on average. A
 * follower's leader is kept in front of it. */
void tl_thread_queue_reclaim(struct tl_thread_queue *queue)
{
    uint8_t *data = queue->records.data;
    size_t rest = queue->records.size - queue->taken;
    if (rest > queue->taken)
        return;
    bool needs_leader = rest && record_at(queue, queue->taken)->type & IS_FOLLOWER;
    size_t leader_size = needs_leader ? size_of(record_at(queue, queue->leader)) : 0;
    memmove(data, data + queue->leader, leader_size);
    memmove(data + leader_size, data + queue->taken, rest);
    queue->records.size = leader_size + rest;
    queue->taken = leader_size;
    queue->leader = 0;
}

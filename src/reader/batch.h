/* Copies of events, on their way from one thread to another. Every byte has to cross between two
 * processors' caches, so an event that follows on from the one before has no origin of its own:
 *
 *   head │ origin │ stack │ activity │ related activity │ payload, padded to 8 bytes
 *
 * Only the head is always there. The first record of a batch must have an origin. */
#ifndef TL_READER_BATCH_H
#define TL_READER_BATCH_H

#include "base/bytes.h"
#include "base/guid.h"
#include "model/source.h"

enum {
    TL_BATCH_HAS_ORIGIN = 1,
    TL_BATCH_HAS_ACTIVITY = 2,
    TL_BATCH_HAS_RELATED = 4,
    TL_BATCH_FLAG_BITS = 3
};

struct tl_batch_head {
    const struct tapline_schema *schema;
    uint64_t time_ns;
    uint32_t payload_size;
    uint32_t index_and_flags; /* the schema's index, above TL_BATCH_FLAG_BITS */
};

struct tl_batch_origin {
    uint64_t tid;
    uint64_t sequence;
    uint64_t lost;
    uint32_t pid;
    uint32_t process_index;
    uint32_t stack_depth;
    int32_t kind; /* enum tapline_read */
};

/* The most room that a follower needs. */
static inline size_t tl_batch_follower_room(uint32_t payload_size)
{
    return sizeof(struct tl_batch_head) + sizeof(struct tl_follower_ids) + payload_size + 8;
}

/* The same for an event or a loss. */
static inline size_t tl_batch_room_for(int kind, const struct tapline_event *event)
{
    return sizeof(struct tl_batch_origin) + (kind == TAPLINE_READ_LOSS
                                                 ? tl_batch_follower_room(0)
                                                 : tl_batch_follower_room(event->payload_size) +
                                                       event->stack_depth * sizeof *event->stack);
}

/* Stores the head at `start` and the rest at `at`, and returns the record's end. */
static TL_ALWAYS_INLINE uint8_t *tl_batch_complete(uint8_t *start, uint8_t *at, unsigned flags,
                                                   struct tl_follower event,
                                                   const struct tapline_guid *activity,
                                                   const struct tapline_guid *related)
{
    if (activity) {
        flags |= TL_BATCH_HAS_ACTIVITY;
        at = tl_store(at, activity, sizeof *activity);
    }
    if (related) {
        flags |= TL_BATCH_HAS_RELATED;
        at = tl_store(at, related, sizeof *related);
    }
    *(struct tl_batch_head *)(void *)start =
        (struct tl_batch_head){event.schema, event.time_ns, event.payload_size,
                               event.schema_index << TL_BATCH_FLAG_BITS | flags};
    tl_store_short(at, event.payload, event.payload_size);
    return at + tl_round_up(event.payload_size, 8);
}

/* These two store a record at `start`, which must have the room, and return its end. */
static TL_ALWAYS_INLINE uint8_t *tl_batch_store_follower(uint8_t *start,
                                                         const struct tl_follower *follower,
                                                         const struct tl_follower_ids *ids)
{
    return tl_batch_complete(start, start + sizeof(struct tl_batch_head), 0, *follower,
                             tl_guid_or_null(&ids->activity), tl_guid_or_null(&ids->related));
}

static inline uint8_t *tl_batch_store(uint8_t *start, int kind, const struct tapline_event *event)
{
    struct tl_batch_origin *origin = (void *)(start + sizeof(struct tl_batch_head));
    uint8_t *at = (uint8_t *)(origin + 1);
    *origin = (struct tl_batch_origin){event->tid, event->sequence,      event->lost,
                                       event->pid, event->process_index, .kind = kind};
    if (TL_UNLIKELY(kind == TAPLINE_READ_LOSS))
        return tl_batch_complete(start, at, TL_BATCH_HAS_ORIGIN,
                                 (struct tl_follower){.time_ns = event->time_ns}, NULL, NULL);
    origin->stack_depth = event->stack_depth;
    if (event->stack_depth)
        at = tl_store(at, event->stack, event->stack_depth * sizeof *event->stack);
    return tl_batch_complete(start, at, TL_BATCH_HAS_ORIGIN, tl_follower_of(event), event->activity,
                             event->related_activity);
}

/* Takes the record at *cursor, and returns its enum tapline_read. `event` must be as the record
 * before left it, and afterwards points into the batch. */
static TL_ALWAYS_INLINE int tl_batch_take(const uint8_t **cursor, struct tapline_event *event)
{
    const struct tl_batch_head *head = (const void *)*cursor;
    const uint8_t *at = (const uint8_t *)(head + 1);
    const uint32_t flags = head->index_and_flags;
    int kind = TAPLINE_READ_EVENT;
    event->sequence++;
    if (flags & TL_BATCH_HAS_ORIGIN) {
        const struct tl_batch_origin *origin = (const void *)at;
        kind = origin->kind;
        event->tid = origin->tid;
        event->sequence = origin->sequence;
        event->lost = origin->lost;
        event->pid = origin->pid;
        event->process_index = origin->process_index;
        event->stack_depth = origin->stack_depth;
        event->stack = origin->stack_depth ? (const void *)(origin + 1) : NULL;
        at += sizeof *origin + origin->stack_depth * sizeof *event->stack;
    }
    event->activity = event->related_activity = NULL;
    if (flags & TL_BATCH_HAS_ACTIVITY) {
        event->activity = (const void *)at;
        at += sizeof *event->activity;
    }
    if (flags & TL_BATCH_HAS_RELATED) {
        event->related_activity = (const void *)at;
        at += sizeof *event->related_activity;
    }
    *cursor = at + tl_round_up(head->payload_size, 8);
    event->schema = head->schema;
    event->schema_index = flags >> TL_BATCH_FLAG_BITS;
    event->time_ns = head->time_ns;
    event->payload = at;
    event->payload_size = head->payload_size;
    return kind;
}

#endif

/* The steps by which a thread reserves, fills and commits a record in its open chunk. They are the
 * inline parts of fire.c, and no other file includes this. */
#ifndef TL_TRACER_RESERVATION_H
#define TL_TRACER_RESERVATION_H

#include "model/pack_flat.h"
#include "tracer/activity.h"
#include "tracer/registry.h"
#include "tracer/threads.h"

enum {
    PREFETCH_BYTES = 1024
};

/* The drain was the last to read what lies ahead, so a store there must first take the line from
 * another processor's cache. On x86, compilers prefetch for writing only if told the model, though
 * those without the instruction ignore it. */
static TL_ALWAYS_INLINE void prefetch_ahead(const void *record)
{
#ifdef __x86_64__
    __asm__("prefetchw %c1(%0)" : : "r"(record), "i"(PREFETCH_BYTES));
#else
    __builtin_prefetch((const uint8_t *)record + PREFETCH_BYTES, 1);
#endif
}

/* The compiler must not move the caller's check of the session above this store. The processor may;
 * tl_threads_barrier() makes up for that. */
static TL_ALWAYS_INLINE void enter(struct tl_thread *thread, unsigned level, uint32_t slot_plus_one)
{
    atomic_store_explicit(&thread->inside[level], slot_plus_one, memory_order_release);
    atomic_signal_fence(memory_order_seq_cst);
}

static TL_ALWAYS_INLINE void leave(struct tl_thread *thread, unsigned level)
{
    atomic_store_explicit(&thread->inside[level], 0, memory_order_release);
}

static TL_ALWAYS_INLINE uint32_t used_of(struct tl_chunk *chunk)
{
    return atomic_load_explicit(&chunk->used, memory_order_relaxed);
}

/* Read it once for a record: if a signal handler forks, the child finds zeros there. */
static TL_ALWAYS_INLINE uint32_t capacity_of(const struct tl_chunk *chunk)
{
    return *(const volatile uint32_t *)&chunk->capacity;
}

static TL_ALWAYS_INLINE struct tl_record *record_at(struct tl_chunk *chunk, uint32_t offset)
{
    return (void *)((uint8_t *)chunk + offset);
}

/* This release pairs with the drain's acquire of `used`; without it the drain could read a stale
 * record. */
static TL_ALWAYS_INLINE void commit(struct tl_chunk *chunk, uint32_t end)
{
    atomic_store_explicit(&chunk->used, end, memory_order_release);
}

/* Pairs with the release with which a probe is enabled, after its schema is set. */
static TL_ALWAYS_INLINE uint64_t listeners_of(const struct tapline_probe *probe)
{
    return __atomic_load_n(&probe->listeners, __ATOMIC_ACQUIRE);
}

static TL_ALWAYS_INLINE const struct tapline_registered_schema *
schema_of(const struct tapline_probe *probe)
{
    return __atomic_load_n(&probe->schema, __ATOMIC_ACQUIRE);
}

/* A place for one record, on the fast path. */
struct reservation {
    struct tl_thread *thread;
    const struct tapline_registered_schema *schema;
    struct tl_writer *writer;
    struct tl_chunk *chunk;
    uint32_t capacity;
    uint32_t extent; /* without the payload's size */
    struct tl_record *record;
    uint8_t *payload;
};

/* How the caller gives the payload. Always a constant, so each call has a path of its own. */
enum form {
    EMPTY,
    WORDS,
    TEXT,
    PACKED,
    VALUES
};

static TL_ALWAYS_INLINE bool suits(const struct tapline_registered_schema *schema, enum form form)
{
    return form == EMPTY    ? schema->plan.packed_size == 0
           : form == WORDS  ? schema->plan.packed_size <= TL_WORDS_BYTES
           : form == TEXT   ? schema->plan.is_text_among_words
           : form == PACKED ? schema->plan.packed_size != TL_NOT_PACKED
                            : schema->plan.flat != NULL;
}

/* The room that a call needs to begin with. That for ids is asked for whether needed or not. */
static TL_ALWAYS_INLINE size_t room_for(const struct tapline_registered_schema *schema,
                                        enum form form)
{
    const size_t front = sizeof(struct tl_record) + sizeof(struct tl_ids);
    switch (form) {
    case WORDS:
        return front + TL_WORDS_BYTES;
    case TEXT:
        return front + TL_WORDS_BYTES + TL_SHORT_TEXT_BYTES + TL_WORDS_BYTES;
    case PACKED:
        return front + schema->plan.packed_size;
    default:
        return front;
    }
}

/* For a thread that is inside the session. On success the record has its time, but no ids yet. */
static TL_ALWAYS_INLINE bool reserve_in(struct tl_thread *thread,
                                        const struct tapline_registered_schema *schema, size_t slot,
                                        enum form form, uint64_t ticks, struct reservation *place)
{
    struct tl_writer *writer = &thread->writers[0][slot];
    struct tl_chunk *chunk = atomic_load_explicit(&writer->chunk, memory_order_relaxed);
    if (TL_UNLIKELY(!chunk))
        return false;
    uint32_t used = used_of(chunk);
    uint32_t capacity = capacity_of(chunk);
    if (TL_UNLIKELY(used + room_for(schema, form) > capacity))
        return false;
    struct tl_record *record = record_at(chunk, used);
    prefetch_ahead(record);
    record->ticks = ticks;
    record->schema = schema->index;
    writer->sequence++;
    *place = (struct reservation){thread,   schema, writer, chunk,
                                  capacity, 0,      record, (uint8_t *)(record + 1)};
    return true;
}

/* On success the thread is inside, and must commit the record or give it up. */
static TL_ALWAYS_INLINE bool reserve_quickly(const struct tapline_probe *probe, enum form form,
                                             struct reservation *place)
{
    struct tl_thread *thread = atomic_load_explicit(&tl_local.quick, memory_order_relaxed);
    if (TL_UNLIKELY(listeners_of(probe) != TL_LISTENER_SESSIONS) || TL_UNLIKELY(!thread))
        return false;
    const struct tapline_registered_schema *schema = schema_of(probe);
    uint32_t only = atomic_load_explicit(&schema->only_session, memory_order_relaxed);
    if (TL_UNLIKELY(!only || !suits(schema, form) ||
                    atomic_load_explicit(&thread->inside[0], memory_order_relaxed)))
        return false;

    /* Reading the counter takes longer than all the rest, which can overlap it if it comes first.
     */
    uint64_t ticks = tl_clock_cycles();
    enter(thread, 0, only);
    if (TL_LIKELY(atomic_load_explicit(&schema->only_session, memory_order_acquire) == only &&
                  reserve_in(thread, schema, (size_t)only - 1, form, ticks, place)))
        return true;
    leave(thread, 0);
    return false;
}

/* ---- Ids ---- */

/* As a chunk's `ids_state`: its last ids are not known to be the thread's. */
#define NO_STATE UINT64_MAX

static TL_ALWAYS_INLINE uint32_t offset_in(const struct tl_chunk *chunk, const uint8_t *at)
{
    return (uint32_t)(at - (const uint8_t *)chunk);
}

/* `state` is that in which the thread has these ids, or NO_STATE. */
static TL_ALWAYS_INLINE void store_ids(struct reservation *place, struct tl_ids ids, uint64_t state)
{
    place->chunk->ids_extent = tl_record_sharing(offset_in(place->chunk, place->payload));
    place->chunk->ids_state = state;
    tl_ids_store(place->payload, ids);
    place->payload += sizeof ids;
    place->extent = TL_RECORD_HAS_IDS;
}

/* Shares the ids that the chunk got last if they are these, or else stores them. */
static TL_ALWAYS_INLINE void place_ids(struct reservation *place,
                                       const struct tapline_activity *activity)
{
    uint32_t extent = place->chunk->ids_extent;
    const uint8_t *last = (const uint8_t *)place->chunk + tl_record_shared_offset(extent);
    struct tl_ids ids = tl_ids_load(activity);
    if (TL_LIKELY(extent && tl_ids_equal(ids, tl_ids_load(last))))
        place->extent = extent;
    else
        store_ids(place, ids, NO_STATE);
}

/* Until the thread's ids change, this takes the same few steps whether it has any or not. */
static TL_ALWAYS_INLINE void place_thread_ids(struct reservation *place)
{
    uint64_t state = tl_activity_state();
    if (TL_LIKELY(state == place->chunk->ids_state)) {
        place->extent = place->chunk->ids_extent;
        return;
    }
    atomic_signal_fence(memory_order_seq_cst); /* the ids must not be older than the state */
    if (state & 1)
        place_ids(place, &tl_local.activity);
    else
        place->chunk->ids_extent = 0;
    place->chunk->ids_state = state;
}

/* ---- Payloads ---- */

static TL_ALWAYS_INLINE void end_record(const struct reservation *place, uint32_t payload_size)
{
    place->record->extent = place->extent | payload_size;
    commit(place->chunk, (offset_in(place->chunk, place->payload) + payload_size + 7) & ~7U);
    leave(place->thread, 0);
}

/* The general path will overwrite the record, and with it any ids that it has stored. */
static TL_ALWAYS_INLINE void give_up(const struct reservation *place)
{
    place->writer->sequence--;
    place->chunk->ids_extent = 0;
    place->chunk->ids_state = NO_STATE;
    leave(place->thread, 0);
}

static TL_ALWAYS_INLINE size_t room_for_payload(const struct reservation *place)
{
    return place->capacity - offset_in(place->chunk, place->payload);
}

static TL_ALWAYS_INLINE void commit_words(const struct reservation *place, uint64_t low,
                                          uint64_t high)
{
    tl_store_u64(tl_store_u64(place->payload, low), high);
    end_record(place, place->schema->plan.packed_size);
}

static TL_ALWAYS_INLINE void commit_packed(const struct reservation *place, const void *payload)
{
    tl_short_copy(place->payload, payload, place->schema->plan.packed_size);
    end_record(place, place->schema->plan.packed_size);
}

/* The next two give the record up, and return false, if the payload does not fit. */

static TL_ALWAYS_INLINE bool commit_text(const struct reservation *place, const char *text,
                                         const uint64_t before[2], const uint64_t after[2])
{
    const struct tl_pack_plan *plan = &place->schema->plan;
    /* Half the limit, so that it fits as UTF-16 too, less the words and the NUL. */
    size_t spare =
        TL_MIN(room_for_payload(place), TAPLINE_MAX_PAYLOAD / 2) - 2 * TL_WORDS_BYTES - 1;
    tl_store_u64(tl_store_u64(place->payload, before[0]), before[1]);
    uint8_t *at = tl_flat_string(place->payload + plan->before_text, &spare, text);
    if (TL_UNLIKELY(!at)) {
        give_up(place);
        return false;
    }
    tl_store_u64(tl_store_u64(at, after[0]), after[1]);
    end_record(place, (uint32_t)(at - place->payload) + plan->after_text);
    return true;
}

static TL_ALWAYS_INLINE bool commit_values(const struct reservation *place,
                                           const struct tapline_value *values)
{
    const struct tl_pack_plan *plan = &place->schema->plan;
    size_t size = tl_pack_flat(plan->flat, plan->flat_room, values, TAPLINE_MAX_PAYLOAD,
                               place->payload, room_for_payload(place));
    if (TL_UNLIKELY(size == SIZE_MAX)) {
        give_up(place);
        return false;
    }
    end_record(place, (uint32_t)size);
    return true;
}

#endif

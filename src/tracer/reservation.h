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
static TL_ALWAYS_INLINE void commit(struct tl_writer *writer, struct tl_chunk *chunk, uint32_t end)
{
    writer->sequence++;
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
    uint32_t offset;
    uint32_t capacity;
    uint32_t front;  /* the bytes before the payload */
    uint32_t extent; /* without the payload's size */
};

/* How the caller gives the payload. Always a constant, so each call has a path of its own. */
enum form {
    WORDS,
    WORDS_AFTER_NEW_IDS, /* which the caller stores */
    PACKED,
    VALUES
};

/* The room that a call needs to begin with, besides that for ids; TL_NO_RECORD_SIZE if the schema
 * does not suit its form. */
static TL_ALWAYS_INLINE uint32_t room_for(const struct tapline_registered_schema *schema,
                                          enum form form)
{
    const uint32_t with_words = sizeof(struct tl_record) + 2 * sizeof(uint64_t);
    const uint32_t for_ids = form == WORDS_AFTER_NEW_IDS ? sizeof(struct tl_ids) : 0;
    if (form == WORDS || form == WORDS_AFTER_NEW_IDS)
        return TL_LIKELY(schema->record_size <= with_words) ? with_words + for_ids
                                                            : TL_NO_RECORD_SIZE;
    if (form == VALUES)
        return TL_LIKELY(schema->plan.flat) ? sizeof(struct tl_record) : TL_NO_RECORD_SIZE;
    return schema->record_size;
}

/* If the record is then given up, the general path overwrites them, so `ids_offset` moves only when
 * it is committed. */
static TL_ALWAYS_INLINE void store_ids(struct reservation *place, struct tl_ids ids)
{
    tl_ids_store(record_at(place->chunk, place->offset) + 1, ids);
    place->front += sizeof ids;
    place->extent = TL_RECORD_HAS_IDS;
}

/* Shares the ids that the chunk got last, or stores them. */
static TL_ALWAYS_INLINE void place_ids(struct reservation *place,
                                       const struct tapline_activity *activity)
{
    uint32_t last = place->chunk->ids_offset;
    struct tl_ids ids = tl_ids_load(activity);
    if (TL_LIKELY(last && tl_ids_equal(ids, tl_ids_load((const uint8_t *)place->chunk + last))))
        place->extent = tl_record_sharing(last);
    else
        store_ids(place, ids);
}

/* For a thread that is inside the session. */
static TL_ALWAYS_INLINE bool
reserve_in(struct tl_thread *thread, const struct tapline_registered_schema *schema, uint32_t slot,
           uint32_t room, const struct tapline_activity *activity, struct reservation *place)
{
    struct tl_writer *writer = &thread->writers[0][slot];
    struct tl_chunk *chunk = atomic_load_explicit(&writer->chunk, memory_order_relaxed);
    if (TL_UNLIKELY(!chunk))
        return false;
    uint32_t used = used_of(chunk);
    uint32_t capacity = capacity_of(chunk);
    if (TL_UNLIKELY(used + room + (activity ? sizeof *activity : 0) > capacity))
        return false;
    *place = (struct reservation){
        thread, schema, writer, chunk, used, capacity, sizeof(struct tl_record), 0};
    if (activity)
        place_ids(place, activity);
    return true;
}

/* On success the thread is inside, and has that room. `activity` is set, or NULL. */
static TL_ALWAYS_INLINE bool reserve_quickly(const struct tapline_probe *probe, enum form form,
                                             const struct tapline_activity *activity,
                                             struct reservation *place)
{
    struct tl_thread *thread = atomic_load_explicit(&tl_local.quick, memory_order_relaxed);
    if (TL_UNLIKELY(listeners_of(probe) != TL_LISTENER_SESSIONS || !thread))
        return false;
    const struct tapline_registered_schema *schema = schema_of(probe);
    uint32_t only = atomic_load_explicit(&schema->only_session, memory_order_relaxed);
    uint32_t room = room_for(schema, form);
    if (TL_UNLIKELY(!only || room == TL_NO_RECORD_SIZE ||
                    atomic_load_explicit(&thread->inside[0], memory_order_relaxed)))
        return false;

    enter(thread, 0, only);
    if (TL_LIKELY(atomic_load_explicit(&schema->only_session, memory_order_acquire) == only &&
                  reserve_in(thread, schema, only - 1, room, activity, place)))
        return true;
    leave(thread, 0);
    return false;
}

static TL_ALWAYS_INLINE uint8_t *payload_of(const struct reservation *place)
{
    return (uint8_t *)place->chunk + place->offset + place->front;
}

/* Stores the record's header, apart from the payload's size. */
static TL_ALWAYS_INLINE struct tl_record *begin_record(const struct reservation *place,
                                                       uint64_t ticks)
{
    struct tl_record *record = record_at(place->chunk, place->offset);
    *record = (struct tl_record){ticks, place->schema->index, place->extent};
    return record;
}

static TL_ALWAYS_INLINE void end_record(const struct reservation *place, struct tl_record *record,
                                        uint32_t payload_size)
{
    record->extent = place->extent | payload_size;
    if (place->front > sizeof *record)
        place->chunk->ids_offset = place->offset + (uint32_t)sizeof *record;
    prefetch_ahead(record);
    commit(place->writer, place->chunk,
           place->offset + place->front + (uint32_t)tl_round_up(payload_size, 8));
    leave(place->thread, 0);
}

static TL_ALWAYS_INLINE void commit_quickly(const struct reservation *place, uint64_t ticks,
                                            uint32_t payload_size)
{
    end_record(place, begin_record(place, ticks), payload_size);
}

static TL_ALWAYS_INLINE bool commit_packed(const struct reservation *place, uint64_t ticks,
                                           const void *payload)
{
    tl_short_copy(payload_of(place), payload, place->schema->plan.packed_size);
    commit_quickly(place, ticks, place->schema->plan.packed_size);
    return true;
}

/* After a failure the thread is still inside. */
static TL_ALWAYS_INLINE bool commit_values(const struct reservation *place, uint64_t ticks,
                                           const struct tapline_value *values)
{
    struct tl_record *record = begin_record(place, ticks);
    size_t size = tl_pack_flat(place->schema->plan.flat, place->schema->plan.flat_room, values,
                               TAPLINE_MAX_PAYLOAD, payload_of(place),
                               place->capacity - place->offset - place->front);
    if (TL_UNLIKELY(size == SIZE_MAX))
        return false;
    end_record(place, record, (uint32_t)size);
    return true;
}

#endif

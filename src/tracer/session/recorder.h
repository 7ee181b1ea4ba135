/* The side of a session that firing threads see: its buffer, how they get room in it, and how they
 * and the thread that drains it wake each other. */
#ifndef TL_TRACER_SESSION_RECORDER_H
#define TL_TRACER_SESSION_RECORDER_H

#include "format/buffer/buffer.h"
#include "tracer/threads.h"

struct tl_recorder {
    struct tl_buffer buffer;
    unsigned slot;
    _Atomic uint32_t when_full; /* enum tapline_when_full */
    _Atomic bool is_closing;    /* no thread waits for room any more */
    _Atomic bool is_paused;     /* no thread waits for room until the output resumes */
    _Atomic uint32_t is_frozen; /* no thread gets a chunk; sequentially consistent */
    _Atomic uint32_t
        consumer_tid; /* the thread that fetches a listener's events, or 0; it must not wait */

    _Atomic uint32_t doorbell; /* the drain sleeps on it */
    _Atomic bool is_starved;   /* a thread has found no room since the drain last looked */

    /* Advanced by the drain. */
    _Atomic uint32_t releases;       /* counts chances of room; waiting threads sleep on it */
    _Atomic uint32_t progress;       /* counts the times that the output accepted bytes */
    _Atomic uint64_t slept_at_bytes; /* `handed_out_bytes` when it last went to sleep */

    _Atomic uint32_t waiters;
    _Atomic uint64_t full_at;    /* 1 + the value of `releases` at which no page was free */
    _Atomic uint64_t stalled_at; /* 1 + the value of `progress` at which a waiter gave up */

    _Atomic uint32_t catalog_owner; /* the tid of the thread that is adding an entry, or 0 */
    const struct tl_module *_Atomic newest_module; /* the last one added to the catalog */

    /* The drain's own. */
    uint64_t reclaimed_ns;
    uint64_t reclaimed_claims;
    uint64_t slept_ns;
    uint64_t poll_interval_ns;
};

/* Makes the recorder, whose buffer exists, known under its slot. This must come before any schema
 * names the slot. */
void tl_recorder_install(struct tl_recorder *recorder);

/* The next ones are for a firing thread that has marked itself as inside the session. They are
 * async-signal-safe, and leave errno alone. */

struct tl_recorder *tl_recorder_in(unsigned slot);

/* Replaces the writer's chunk by one with room for `record_size`, waiting for it if the session and
 * the thread allow. Otherwise counts the event as lost, and returns NULL. */
struct tl_chunk *tl_recorder_next_chunk(struct tl_thread *thread, unsigned level, unsigned slot,
                                        size_t record_size);

/* Counts an event as lost, for a thread that has no writer to use. */
void tl_recorder_lose_unattributed(unsigned slot);

/* Returns how many such events there were. */
uint64_t tl_recorder_clear_unattributed(unsigned slot);

/* Stands in for a chunk that the drain is taking back. It has no room. */
extern struct tl_chunk tl_chunk_being_revoked;

/* Seals the writer's chunk and publishes its count of events. Call it on the writer's own thread,
 * or once that thread has left the session for good. */
void tl_recorder_close_chunk(const struct tl_recorder *recorder, struct tl_writer *writer);

/* The next ones are for the drain's thread. */

/* Sleeps until there is work, or until the deadline. */
void tl_recorder_sleep(struct tl_recorder *recorder, uint64_t deadline_ns);

/* Before each pass: takes back what ended and idle threads hold. Returns whether a thread has found
 * no room since the last call. */
bool tl_recorder_reclaim(struct tl_recorder *recorder);

/* Takes back every chunk that has been open for a second, however small. */
void tl_recorder_revoke_idle_chunks(struct tl_recorder *recorder);

/* Keeps all other threads from storing to the buffer, until it is thawed. Those that fire meanwhile
 * wait, or lose the event if they must not. Returns false, and needs no thaw, if a thread stays in
 * the midst of an event for too long. */
bool tl_recorder_freeze(struct tl_recorder *recorder);
void tl_recorder_thaw(struct tl_recorder *recorder);

void tl_recorder_set_paused(struct tl_recorder *recorder, bool is_paused);
void tl_recorder_note_progress(struct tl_recorder *recorder);
void tl_recorder_note_release(struct tl_recorder *recorder, size_t chunks_freed);

/* Any thread may call the rest. */

/* As tl_buffer_catalog_add(), from any thread. Async-signal-safe; leaves errno alone. */
bool tl_recorder_catalog_add(struct tl_recorder *recorder, enum tl_catalog_kind kind, uint64_t id,
                             const void *data, size_t size, const char *text);

/* Returns false if this thread has the lock already, as where a sanitizer delivers signals late.
 * Signals must be blocked. */
bool tl_recorder_lock_catalog(struct tl_recorder *recorder);
void tl_recorder_unlock_catalog(struct tl_recorder *recorder);

void tl_recorder_wake_drain(struct tl_recorder *recorder);
void tl_recorder_end_waits(struct tl_recorder *recorder);

/* Once no schema names the slot and a barrier has followed: detaches the threads that have left
 * the buffer, and returns true if none remains. Then the buffer may be unmapped. */
bool tl_recorder_detach_threads(struct tl_recorder *recorder);

#endif

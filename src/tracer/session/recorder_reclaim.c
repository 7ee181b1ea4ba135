/* Takes back the chunks and lanes of firing threads that are idle or have ended, and enters in the
 * buffer the losses of threads that had no lane to count them in. To freeze the buffer, it takes
 * back every chunk. */
#include "tracer/session/recorder.h"

#include "base/futex.h"

#include <limits.h>

enum {
    CLAIMS_PER_RECLAIM = 64, /* new threads after which to look for ended ones early */
    REVOKE_BATCH = 256,
    MOST_FREEZE_MS = 250 /* that a freeze waits for threads to finish their events */
};

/* Call only once the thread can never fire into this session again. */
static void detach_writers(struct tl_thread *thread, unsigned slot)
{
    for (unsigned level = 0; level < TL_FIRE_LEVELS; level++) {
        struct tl_writer *writer = &thread->writers[level][slot];
        if (!writer->lane)
            continue;
        tl_recorder_close_chunk(tl_recorder_in(slot), writer);
        /* A release, so that the drain finds every chunk of a lane that it sees ended. */
        atomic_store_explicit(
            &tl_buffer_lane(&tl_recorder_in(slot)->buffer, writer->lane - 1)->state, TL_LANE_ENDED,
            memory_order_release);
        writer->sequence = writer->lane = writer->pages = 0;
    }
}

bool tl_recorder_detach_threads(struct tl_recorder *recorder)
{
    bool is_empty = true;
    struct tl_thread *thread;
    tl_threads_lock();
    for (size_t index = 0; (thread = tl_threads_next(&index));) {
        if (tl_thread_is_inside(thread, recorder->slot) && !tl_thread_has_ended(thread))
            is_empty = false;
        else
            detach_writers(thread, recorder->slot);
    }
    tl_threads_unlock();
    return is_empty;
}

static void reap_ended_threads(void)
{
    struct tl_thread *thread;
    for (size_t index = 0; (thread = tl_threads_next(&index));) {
        if (!tl_thread_has_ended(thread))
            continue;
        for (unsigned slot = 0; slot < TAPLINE_MAX_SESSIONS; slot++)
            detach_writers(thread, slot);
        tl_threads_give_back(index);
    }
}

/* A thread that awaits the thaw cannot go on before that, and then reads its writer anew. */
static bool may_store(const struct tl_recorder *recorder, struct tl_thread *thread)
{
    if (!atomic_load(&recorder->is_frozen))
        return tl_thread_is_inside(thread, recorder->slot);
    uint32_t mark = recorder->slot + 1;
    return (atomic_load(&thread->inside[0]) == mark && !atomic_load(&thread->awaits_thaw)) ||
           atomic_load(&thread->inside[1]) == mark;
}

struct revocation {
    struct tl_thread *thread;
    struct tl_writer *writer;
    struct tl_chunk *chunk;
};

/* Finishes taking back chunks that have been replaced by the stand-in. A thread that is inside a
 * fire call may still add a record to its chunk, so it gets that back, unless it has already seen
 * the stand-in and taken a new one. */
static void settle(const struct tl_recorder *recorder, const struct revocation *revocations,
                   size_t count)
{
    if (count)
        tl_threads_barrier();
    for (const struct revocation *one = revocations; count--; one++) {
        struct tl_chunk *stand_in = &tl_chunk_being_revoked;
        bool is_inside = may_store(recorder, one->thread);
        if (!atomic_compare_exchange_strong(&one->writer->chunk, &stand_in,
                                            is_inside ? one->chunk : NULL) ||
            !is_inside)
            tl_chunk_seal(one->chunk);
    }
}

/* Takes back the open chunks that are older than `before_ns` and have at least that many pages.
 * Only this thread frees chunks, so their headers can be read meanwhile. */
static void revoke_chunks(const struct tl_recorder *recorder, uint64_t before_ns,
                          unsigned least_pages)
{
    struct revocation batch[REVOKE_BATCH + TL_FIRE_LEVELS];
    size_t count = 0;
    struct tl_thread *thread;
    for (size_t index = 0; (thread = tl_threads_next(&index));) {
        for (unsigned level = 0; level < TL_FIRE_LEVELS; level++) {
            struct tl_writer *writer = &thread->writers[level][recorder->slot];
            struct tl_chunk *chunk = atomic_load_explicit(&writer->chunk, memory_order_acquire);
            if (chunk && chunk->opened_ns < before_ns &&
                chunk->capacity >= least_pages * TL_BUFFER_PAGE_BYTES &&
                atomic_compare_exchange_strong(&writer->chunk, &chunk, &tl_chunk_being_revoked))
                batch[count++] = (struct revocation){thread, writer, chunk};
        }
        if (count >= REVOKE_BATCH) {
            settle(recorder, batch, count);
            count = 0;
        }
    }
    settle(recorder, batch, count);
}

bool tl_recorder_reclaim(struct tl_recorder *recorder)
{
    uint64_t lost = tl_recorder_clear_unattributed(recorder->slot);
    if (lost)
        atomic_fetch_add_explicit(&recorder->buffer.header->unattributed_lost, lost,
                                  memory_order_relaxed);

    uint64_t now = tl_clock_now();
    bool is_starved = atomic_exchange_explicit(&recorder->is_starved, false, memory_order_relaxed);
    bool is_due = now - recorder->reclaimed_ns >= TL_SECOND ||
                  tl_threads_claimed() - recorder->reclaimed_claims >= CLAIMS_PER_RECLAIM;
    if (!is_due && !is_starved)
        return false;
    /* Whoever holds the lock may be waiting for this very pass, in a fork or signal handler. */
    if (!tl_threads_try_lock())
        return is_starved;
    if (is_due) {
        recorder->reclaimed_ns = now;
        recorder->reclaimed_claims = tl_threads_claimed();
        reap_ended_threads();
    }
    revoke_chunks(recorder, is_starved ? now : now - TL_MIN(now, TL_SECOND), is_starved ? 1 : 2);
    tl_threads_unlock();
    return is_starved;
}

void tl_recorder_revoke_idle_chunks(struct tl_recorder *recorder)
{
    if (!tl_threads_try_lock())
        return;
    uint64_t now = tl_clock_now();
    revoke_chunks(recorder, now - TL_MIN(now, TL_SECOND), 1);
    tl_threads_unlock();
}

/* A thread gets no chunk from a frozen recorder. So once this holds, it does until the thaw. */
static bool is_out_of_buffer(const struct tl_recorder *recorder, struct tl_thread *thread)
{
    bool is_out = !may_store(recorder, thread);
    for (unsigned level = 0; is_out && level < TL_FIRE_LEVELS; level++)
        is_out = !atomic_load(&thread->writers[level][recorder->slot].chunk);
    return is_out || tl_thread_has_ended(thread);
}

static bool wait_until_all_are_out(struct tl_recorder *recorder)
{
    uint64_t deadline_ns = tl_clock_now() + MOST_FREEZE_MS * TL_MILLISECOND;
    tl_threads_barrier();
    revoke_chunks(recorder, TL_NEVER, 1);
    struct tl_thread *thread;
    for (size_t index = 0; (thread = tl_threads_next(&index));) {
        while (!is_out_of_buffer(recorder, thread)) {
            if (tl_clock_now() > deadline_ns)
                return false;
            tl_futex_wait(&recorder->is_frozen, true, tl_clock_now() + TL_MILLISECOND / 10);
            revoke_chunks(recorder, TL_NEVER, 1);
        }
    }
    return true;
}

static void let_threads_in(struct tl_recorder *recorder)
{
    atomic_store(&recorder->is_frozen, false);
    tl_futex_wake(&recorder->is_frozen, INT_MAX);
    tl_threads_unlock();
}

/* The threads' lock keeps out a fork, and others who close the chunks of ended threads. The
 * catalog's comes last, since a thread may need it to finish its event. */
bool tl_recorder_freeze(struct tl_recorder *recorder)
{
    if (!tl_threads_try_lock())
        return false;
    atomic_store(&recorder->is_frozen, true);
    tl_recorder_note_release(recorder, INT_MAX); /* those that wait for room must notice */
    if (wait_until_all_are_out(recorder) && tl_recorder_lock_catalog(recorder))
        return true;
    let_threads_in(recorder);
    return false;
}

void tl_recorder_thaw(struct tl_recorder *recorder)
{
    tl_recorder_unlock_catalog(recorder);
    let_threads_in(recorder);
}

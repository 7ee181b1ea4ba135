#include "tracer/session/recorder.h"

#include "base/futex.h"
#include "base/kernel.h"
#include "tracer/local.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <unistd.h>

enum {
    /* A thread starts with one page, so that thousands of quiet ones hold little, and doubles that
     * each time it fills a chunk this quickly. */
    GROWTH_MS = 100,
    USUAL_MOST_PAGES = 16,

    WAKE_BYTES = 512 * 1024, /* handed out between two wake-ups of the drain */

    /* A wake-up costs the firing thread up to 10 us in a virtual machine. So where the buffer can
     * spare the room, the drain wakes by the clock, when POLL_BYTES should have been handed out.
     * Threads then wake it only if they have become much busier. */
    POLL_BYTES = 2 * WAKE_BYTES,
    POLL_LEAST_INTERVAL_NS = 400 * 1000,
    POLL_WAKE_BYTES = 4 * POLL_BYTES,
    POLL_LEAST_BUFFER_BYTES = 64 * 1024 * 1024,

    /* A stall is measured in slices of waiting rather than by the clock, so that a pause of the
     * whole process does not count as one. */
    WAIT_SLICE_MS = 50,
    STALL_SLICES = 5
};

enum doorbell {
    QUIET,
    RUNG,
    SLEEPING,
    POLLING /* asleep, until it expects work */
};

/* An entry is stored before any schema gets the slot's bit. Firing threads acquire that bit, and so
 * see the entry. */
static struct tl_recorder *recorders[TAPLINE_MAX_SESSIONS];

struct tl_chunk tl_chunk_being_revoked;

/* These counts are kept outside the recorders, because a thread that adds to one has not marked
 * itself as inside the session, whose memory may be freed at any time. */
static _Atomic uint64_t unattributed[TAPLINE_MAX_SESSIONS];

uint64_t tl_recorder_clear_unattributed(unsigned slot)
{
    return atomic_exchange_explicit(&unattributed[slot], 0, memory_order_relaxed);
}

void tl_recorder_lose_unattributed(unsigned slot)
{
    atomic_fetch_add_explicit(&unattributed[slot], 1, memory_order_relaxed);
}

void tl_recorder_install(struct tl_recorder *recorder)
{
    recorder->reclaimed_ns = recorder->slept_ns = tl_clock_now();
    recorder->poll_interval_ns = TL_SECOND;
    tl_threads_lock();
    recorders[recorder->slot] = recorder;
    tl_threads_unlock();
}

struct tl_recorder *tl_recorder_in(unsigned slot)
{
    return recorders[slot];
}

bool tl_recorder_lock_catalog(struct tl_recorder *recorder)
{
    uint32_t tid = (uint32_t)gettid();
    for (uint32_t owner = 0; !atomic_compare_exchange_strong(&recorder->catalog_owner, &owner, tid);
         owner = 0) {
        if (owner == tid)
            return false;
        tl_futex_wait(&recorder->catalog_owner, owner, TL_NEVER);
    }
    return true;
}

void tl_recorder_unlock_catalog(struct tl_recorder *recorder)
{
    atomic_store(&recorder->catalog_owner, 0);
    tl_futex_wake(&recorder->catalog_owner, 1);
}

/* Signals are blocked meanwhile, since a handler might need the catalog too, or suspend the thread
 * while it holds the lock. The bare system call also blocks libc's own signals. */
bool tl_recorder_catalog_add(struct tl_recorder *recorder, enum tl_catalog_kind kind, uint64_t id,
                             const void *data, size_t size, const char *text)
{
    int saved_errno = errno;
    uint64_t mask = 0;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &(uint64_t){UINT64_MAX}, &mask, sizeof mask);
    bool is_added = tl_recorder_lock_catalog(recorder);
    if (is_added) {
        is_added = tl_buffer_catalog_add(&recorder->buffer, kind, id, data, size, text);
        tl_recorder_unlock_catalog(recorder);
    }
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
    errno = saved_errno;
    return is_added;
}

void tl_recorder_wake_drain(struct tl_recorder *recorder)
{
    if (atomic_exchange(&recorder->doorbell, RUNG) >= SLEEPING)
        tl_futex_wake(&recorder->doorbell, 1);
}

/* How long POLL_BYTES take at the rate since the last call. The result at most doubles from call to
 * call, so that a pause between two bursts does not end the polling. */
static uint64_t next_poll_interval(struct tl_recorder *recorder, uint64_t now_ns)
{
    uint64_t handed_out =
        atomic_load_explicit(&recorder->buffer.header->handed_out_bytes, memory_order_relaxed);
    uint64_t bytes = handed_out - atomic_exchange(&recorder->slept_at_bytes, handed_out);
    uint64_t elapsed_ns = TL_MIN(now_ns - recorder->slept_ns, TL_SECOND);
    uint64_t interval_ns = bytes ? elapsed_ns * POLL_BYTES / bytes : TL_SECOND;
    interval_ns = TL_MIN(interval_ns, TL_MIN(2 * recorder->poll_interval_ns, TL_SECOND));
    recorder->slept_ns = now_ns;
    return recorder->poll_interval_ns = TL_MAX(interval_ns, POLL_LEAST_INTERVAL_NS);
}

void tl_recorder_sleep(struct tl_recorder *recorder, uint64_t deadline_ns)
{
    uint64_t now_ns = tl_clock_now();
    uint64_t poll_ns = now_ns + next_poll_interval(recorder, now_ns);
    bool polls = poll_ns < deadline_ns && recorder->buffer.pages.size >= POLL_LEAST_BUFFER_BYTES;
    uint32_t state = polls ? POLLING : SLEEPING;
    if (atomic_compare_exchange_strong(&recorder->doorbell, &(uint32_t){QUIET}, state))
        tl_futex_wait(&recorder->doorbell, state, polls ? poll_ns : deadline_ns);
    atomic_exchange(&recorder->doorbell, QUIET);
}

/* Is the drain's next pass due, now that this chunk has been handed out? */
static bool is_pass_due(struct tl_recorder *recorder, const struct tl_chunk *chunk)
{
    uint64_t step = TL_MIN(recorder->buffer.pages.size / 8, WAKE_BYTES);
    uint64_t handed_out = chunk->serial + chunk->capacity;
    if (chunk->serial / step == handed_out / step)
        return false;
    return atomic_load(&recorder->doorbell) != POLLING ||
           handed_out > atomic_load(&recorder->slept_at_bytes) + POLL_WAKE_BYTES;
}

void tl_recorder_note_progress(struct tl_recorder *recorder)
{
    atomic_fetch_add_explicit(&recorder->progress, 1, memory_order_relaxed);
}

/* `releases` and `waiters` are sequentially consistent, so either this sees the waiter, or the
 * waiter sees the new value of `releases`. */
static void wake_waiters(struct tl_recorder *recorder, size_t count)
{
    if (count && atomic_load(&recorder->waiters))
        tl_futex_wake(&recorder->releases, (int)TL_MIN(count, INT_MAX));
}

void tl_recorder_note_release(struct tl_recorder *recorder, size_t chunks_freed)
{
    if (chunks_freed)
        tl_recorder_note_progress(recorder);
    atomic_fetch_add(&recorder->releases, 1);
    wake_waiters(recorder, chunks_freed);
}

void tl_recorder_set_paused(struct tl_recorder *recorder, bool is_paused)
{
    if (atomic_exchange(&recorder->is_paused, is_paused) == is_paused)
        return;
    atomic_fetch_add(&recorder->releases, 1);
    wake_waiters(recorder, INT_MAX);
}

void tl_recorder_end_waits(struct tl_recorder *recorder)
{
    atomic_store(&recorder->is_closing, true);
    atomic_fetch_add(&recorder->releases, 1);
    wake_waiters(recorder, INT_MAX);
}

/* Stores the writer's count in its lane. The release pairs with the drain's acquire, after which
 * the drain must find every chunk of the events counted. */
static void publish_count(const struct tl_recorder *recorder, const struct tl_writer *writer)
{
    /* A signal handler may fork at any point, and the child then finds its writer wiped. */
    uint32_t lane = *(const volatile uint32_t *)&writer->lane;
    if (lane)
        atomic_store_explicit(&tl_buffer_lane(&recorder->buffer, lane - 1)->fired, writer->sequence,
                              memory_order_release);
}

void tl_recorder_close_chunk(const struct tl_recorder *recorder, struct tl_writer *writer)
{
    struct tl_chunk *chunk = atomic_exchange(&writer->chunk, NULL);
    if (chunk && chunk != &tl_chunk_being_revoked) {
        bool is_busy = tl_clock_now() - chunk->opened_ns < GROWTH_MS * TL_MILLISECOND;
        size_t most = TL_MIN(recorder->buffer.page_count / 16, USUAL_MOST_PAGES);
        if (is_busy && 2 * (size_t)writer->pages <= most)
            writer->pages *= 2;
        tl_chunk_seal(chunk);
    } else {
        writer->pages = TL_MAX(writer->pages / 2, 1);
    }
    publish_count(recorder, writer);
}

static struct tl_chunk *try_for_chunk(struct tl_recorder *recorder, const struct tl_writer *writer,
                                      unsigned least_pages, uint32_t releases)
{
    if (atomic_load_explicit(&recorder->full_at, memory_order_relaxed) == releases + UINT64_C(1))
        return NULL;
    for (unsigned pages = TL_MAX(writer->pages, least_pages); pages >= least_pages; pages /= 2) {
        struct tl_chunk *chunk =
            tl_buffer_take_chunk(&recorder->buffer, pages, writer->lane - 1, writer->sequence);
        if (!chunk)
            continue;
        if (is_pass_due(recorder, chunk))
            tl_recorder_wake_drain(recorder);
        return chunk;
    }
    if (least_pages == 1)
        atomic_store_explicit(&recorder->full_at, releases + UINT64_C(1), memory_order_relaxed);
    atomic_store_explicit(&recorder->is_starved, true, memory_order_relaxed);
    tl_recorder_wake_drain(recorder);
    return NULL;
}

static bool should_wait(struct tl_recorder *recorder)
{
    if (atomic_load(&recorder->is_closing) || atomic_load(&recorder->is_paused))
        return false;
    uint32_t when_full = atomic_load_explicit(&recorder->when_full, memory_order_relaxed);
    if (when_full == TAPLINE_WHEN_FULL_DROP || when_full == TAPLINE_WHEN_FULL_BLOCK)
        return when_full == TAPLINE_WHEN_FULL_BLOCK;
    return atomic_load_explicit(&recorder->stalled_at, memory_order_relaxed) !=
           atomic_load_explicit(&recorder->progress, memory_order_relaxed) + UINT64_C(1);
}

struct stall_watch {
    uint32_t progress;
    unsigned idle_slices; /* in a row, during which the output made no progress */
    uint64_t slice_end_ns;
};

static void wait_one_slice(struct tl_recorder *recorder, uint32_t releases,
                           struct stall_watch *watch)
{
    if (tl_futex_wait(&recorder->releases, releases, watch->slice_end_ns))
        return;
    uint32_t progress = atomic_load_explicit(&recorder->progress, memory_order_relaxed);
    *watch =
        (struct stall_watch){progress, progress == watch->progress ? watch->idle_slices + 1 : 0,
                             tl_clock_now() + WAIT_SLICE_MS * TL_MILLISECOND};
    if (watch->idle_slices >= STALL_SLICES)
        atomic_store_explicit(&recorder->stalled_at, progress + UINT64_C(1), memory_order_relaxed);
}

/* The mark tells the drain that the calling thread stores nothing, though it is inside. It is
 * lowered before the flag is read again, so that the next freeze cannot rely on a stale one. A
 * signal handler may fork meanwhile, and the child then finds the thread's state wiped. */
static void wait_for_thaw(struct tl_recorder *recorder)
{
    if (TL_LIKELY(!atomic_load(&recorder->is_frozen)))
        return;
    struct tl_thread *thread = atomic_load_explicit(&tl_local.thread, memory_order_relaxed);
    while (thread && atomic_load(&recorder->is_frozen) && atomic_load(&thread->tid)) {
        atomic_store(&thread->awaits_thaw, true);
        tl_futex_wait(&recorder->is_frozen, true, tl_clock_now() + WAIT_SLICE_MS * TL_MILLISECOND);
        atomic_store(&thread->awaits_thaw, false);
    }
}

static struct tl_chunk *wait_for_chunk(struct tl_recorder *recorder, const struct tl_writer *writer,
                                       unsigned least_pages)
{
    uint64_t start_ns = tl_clock_now();
    struct stall_watch watch = {atomic_load_explicit(&recorder->progress, memory_order_relaxed), 0,
                                start_ns + WAIT_SLICE_MS * TL_MILLISECOND};
    struct tl_chunk *chunk;
    atomic_fetch_add(&recorder->waiters, 1);
    for (;;) {
        uint32_t releases = atomic_load(&recorder->releases);
        chunk = try_for_chunk(recorder, writer, least_pages, releases);
        if (chunk || !should_wait(recorder))
            break;
        wait_one_slice(recorder, releases, &watch);
        wait_for_thaw(recorder);
    }
    atomic_fetch_sub(&recorder->waiters, 1);
    wake_waiters(recorder, chunk != NULL); /* there may be room for one more */
    atomic_fetch_add_explicit(&recorder->buffer.header->waited_ns, tl_clock_now() - start_ns,
                              memory_order_relaxed);
    return chunk;
}

static struct tl_chunk *next_chunk(struct tl_recorder *recorder, struct tl_writer *writer,
                                   bool may_wait, size_t record_size)
{
    tl_recorder_close_chunk(recorder, writer);
    struct tl_chunk *chunk = NULL;
    if (record_size <= (size_t)TL_CHUNK_MOST_PAGES * TL_BUFFER_PAGE_BYTES - sizeof *chunk) {
        chunk = try_for_chunk(recorder, writer, tl_chunk_pages_for(record_size),
                              atomic_load(&recorder->releases));
        if (!chunk && may_wait && should_wait(recorder))
            chunk = wait_for_chunk(recorder, writer, tl_chunk_pages_for(record_size));
    }
    if (chunk) {
        /* A release, because the drain reads the chunk's header when it finds it here. */
        atomic_store_explicit(&writer->chunk, chunk, memory_order_release);
    } else {
        writer->sequence++;
        publish_count(recorder, writer);
    }
    return chunk;
}

struct tl_chunk *tl_recorder_next_chunk(struct tl_thread *thread, unsigned level, unsigned slot,
                                        size_t record_size)
{
    uint32_t tid = atomic_load_explicit(&thread->tid, memory_order_relaxed);
    if (tid == 0) /* a fork has wiped the state, so the session is the parent's */
        return NULL;
    int saved_errno = errno;
    struct tl_recorder *recorder = recorders[slot];
    struct tl_writer *writer = &thread->writers[level][slot];
    bool may_wait = level == 0 && !tl_local.never_waits &&
                    tid != atomic_load_explicit(&recorder->consumer_tid, memory_order_relaxed);
    if (TL_UNLIKELY(atomic_load(&recorder->is_frozen))) {
        if (!may_wait || atomic_load(&recorder->when_full) == TAPLINE_WHEN_FULL_DROP) {
            tl_recorder_lose_unattributed(slot);
            return NULL;
        }
        wait_for_thaw(recorder);
    }
    if (!writer->lane)
        writer->lane = (uint32_t)(tl_buffer_take_lane(&recorder->buffer, tid, level > 0) + 1);

    struct tl_chunk *chunk = NULL;
    if (writer->lane)
        chunk = next_chunk(recorder, writer, may_wait, record_size);
    else
        atomic_fetch_add_explicit(&recorder->buffer.header->unattributed_lost, 1,
                                  memory_order_relaxed);
    errno = saved_errno;
    return chunk;
}

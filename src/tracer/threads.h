/* The state of each thread that has fired into a session, and how other threads may touch it.
 *
 * A firing thread takes no lock. It raises `inside`, then checks that the session still wants the
 * event, and lowers `inside` when it is done. To take something away from it, another thread
 * withdraws the thing, calls tl_threads_barrier(), and then finds the thread outside. The barrier
 * stands in for the fence that the firing thread leaves out. */
#ifndef TL_TRACER_THREADS_H
#define TL_TRACER_THREADS_H

#include "format/buffer/layout.h"

#include <tapline/session.h>

/* Level 1 serves a fire that interrupts another, from a signal handler. Deeper ones are lost.
 * Proxies use level 1 too, since it tells the drain that the thread may have another lane. */
#define TL_FIRE_LEVELS 2

/* One thread's place in one session's buffer. */
struct tl_writer {
    /* The open chunk, or NULL. Whoever exchanges a chunk out of here must seal it. */
    struct tl_chunk *_Atomic chunk;
    uint64_t sequence; /* events fired, lost ones too */
    uint32_t lane;     /* its index plus one, or 0 */
    uint32_t pages;    /* to ask for next */
};

enum tl_thread_role {
    TL_THREAD_OWN,           /* the thread `tid` fires through it, until that ends */
    TL_THREAD_PROXY,         /* the sampler fires through it, in that thread's name */
    TL_THREAD_RELEASED_PROXY /* and has stopped doing so */
};

/* In a child that was forked without our handlers running, this reads as zeros. */
struct tl_thread {
    _Atomic uint32_t inside[TL_FIRE_LEVELS]; /* the slot plus one of the session being written */
    _Atomic uint32_t tid;                    /* 0 while unused */
    _Atomic uint32_t role;                   /* enum tl_thread_role */
    _Atomic uint32_t awaits_thaw; /* level 0 is inside a frozen session, and stores nothing */
    struct tl_writer writers[TL_FIRE_LEVELS][TAPLINE_MAX_SESSIONS];
};

/* Gives the calling thread its state, or returns NULL. Async-signal-safe; leaves errno alone. */
struct tl_thread *tl_threads_claim(void);

/* A state through which the caller fires in another thread's name, or NULL. It counts as a thread
 * that ends when it is released. */
struct tl_thread *tl_threads_claim_proxy(uint32_t tid);
void tl_threads_release_proxy(struct tl_thread *proxy);

/* Whoever looks at other threads' states holds this lock. It comes after the registry's, and is
 * never held across a wait for an output or a call to malloc. */
void tl_threads_lock(void);
bool tl_threads_try_lock(void); /* gives up after 10 ms */
void tl_threads_unlock(void);

/* Returns the first state in use from *index on, and moves past it; NULL after the last. */
struct tl_thread *tl_threads_next(size_t *index);

/* Has the thread ended? Then its stores are visible, and its state may be given back. */
bool tl_thread_has_ended(struct tl_thread *thread);

/* Gives back the state that tl_threads_next() has just returned. Its writers are zeroed. */
void tl_threads_give_back(size_t index_after);

/* Counts claims, so that a caller can tell when to look for ended threads. */
uint64_t tl_threads_claimed(void);

void tl_threads_prepare_barrier(void);
void tl_threads_barrier(void);

/* This acquire pairs with the release with which the thread leaves. */
static inline bool tl_thread_is_inside(struct tl_thread *thread, unsigned slot)
{
    return atomic_load_explicit(&thread->inside[0], memory_order_acquire) == slot + 1 ||
           atomic_load_explicit(&thread->inside[1], memory_order_acquire) == slot + 1;
}

/* Forgets every thread. `keep_own` is for a fork from within a fire call, which will resume. */
void tl_threads_after_fork(bool keep_own);

#endif

/* What the library keeps in each thread's own storage. */
#ifndef TL_TRACER_LOCAL_H
#define TL_TRACER_LOCAL_H

#include "unwind/peek.h"

#include <limits.h> /* for __GLIBC__ */
#include <pthread.h>
#include <stdatomic.h>
#include <tapline/activity.h>

/* With glibc, initial-exec storage is the only kind that a first access cannot malloc. musl refuses
 * it to a library that is loaded late, but allocates every kind in advance. */
#ifdef __GLIBC__
#define TL_LOCAL_MODEL __attribute__((tls_model("initial-exec")))
#else
#define TL_LOCAL_MODEL
#endif

/* Libraries that are loaded late share a few hundred bytes of initial-exec storage. So this stays
 * small, and the rest is behind `thread`. Members are atomic where the thread's signal handlers
 * also write them. */
struct tl_local {
    struct tl_thread *_Atomic quick; /* `thread` while the fast path may be used, or NULL */
    struct tl_thread *_Atomic thread;
    uint64_t muted_sessions; /* a bit for each slot that this thread's events skip */
    uint64_t always_muted;   /* its value outside a rundown; a listener mutes all listeners */
    struct tl_own_stack stack;
    const void *hook_caller; /* within a hook, the return address at which stacks start */
    struct tapline_activity activity;
    _Atomic uint64_t activity_state; /* see activity.h */
    _Atomic uint64_t id_count;       /* for its next id */
    uint64_t id_suffix;              /* tells its ids from other threads'; 0 before its first */
    _Atomic uint8_t locks; /* how many tl_local_lock() holds or is taking for this thread */
    uint8_t ignored_forks; /* in progress, for which our fork handlers do nothing */
    bool never_waits;      /* for room in a buffer */
    bool is_library_thread;
    bool has_private_descriptors;
};

extern _Thread_local struct tl_local tl_local TL_LOCAL_MODEL;

/* Takes one of the library's own locks, so that no hook records the wait as the program's. */
void tl_mutex_lock(pthread_mutex_t *lock);

/* The same, but counted in `locks`, so that tl_local_is_interrupted() knows of it. */
void tl_local_lock(pthread_mutex_t *lock);
bool tl_local_try_lock(pthread_mutex_t *lock);
void tl_local_unlock(pthread_mutex_t *lock);

/* For a call that comes from the host: is it in a signal handler that has interrupted us under one
 * of those locks? Handlers do call exit() and fork(), which must then leave the library alone. */
static inline bool tl_local_is_interrupted(void)
{
    return atomic_load_explicit(&tl_local.locks, memory_order_relaxed) > 0;
}

/* Call after changing `thread` or `muted_sessions`. */
void tl_local_update_quick(void);

/* Sets `muted_sessions`, and returns what it was. */
uint64_t tl_local_mute(uint64_t sessions);

#endif

/* What the library keeps in each thread's own storage. */
#ifndef TL_TRACER_LOCAL_H
#define TL_TRACER_LOCAL_H

#include "unwind/peek.h"

#include <limits.h> /* for __GLIBC__ */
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
    uint64_t muted_sessions; /* those that this thread's events do not go to */
    struct tl_own_stack stack;
    const void *hook_caller; /* where stacks start instead, or NULL */
    struct tapline_activity activity;
    _Atomic uint32_t activity_changes;
    _Atomic bool has_activity;
    bool never_waits; /* for room in a buffer */
    bool is_library_thread;
    bool has_private_descriptors;
};

extern _Thread_local struct tl_local tl_local TL_LOCAL_MODEL;

/* Call after changing `thread`, `muted_sessions` or `has_activity`. */
void tl_local_update_quick(void);

/* Sets `muted_sessions`, and returns what it was. */
uint64_t tl_local_mute(uint64_t sessions);

#endif

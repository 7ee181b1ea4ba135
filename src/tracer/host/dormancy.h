/* A forked child takes up its parent's file sessions and server only when it first fires or asks.
 * Until then it is dormant: it has no thread, file or socket of ours, so a child that goes on to
 * exec or to unshare() meets nothing and leaves nothing behind. */
#ifndef TL_TRACER_HOST_DORMANCY_H
#define TL_TRACER_HOST_DORMANCY_H

#include "base/compiler.h"

#include <stdatomic.h>
#include <stdbool.h>

extern _Atomic uint32_t tl_dormancy; /* 0 in a process that is awake */

/* In the child, with the registry's lock. */
void tl_dormancy_after_fork(bool has_sessions, bool had_server);

/* Must every probe be enabled, so that any event wakes the child? Needs the registry's lock. */
bool tl_dormancy_wants_any_event(void);

bool tl_dormancy_wake_slowly(void);

/* Returns true once the process is awake, or false if that is taking too long. Leaves errno alone.
 *
 * This is as async-signal-safe as starting a thread can be made: all else happens on that thread,
 * and pthread_create() finds a stack of the parent's to use again, so it needs no malloc. */
static inline bool tl_dormancy_wake(void)
{
    /* Pairs with the release that ends the dormancy, after the sessions have their buffers. */
    return TL_LIKELY(!atomic_load_explicit(&tl_dormancy, memory_order_acquire)) ||
           tl_dormancy_wake_slowly();
}

/* For a caller that cannot go on before: waits however long it takes. */
void tl_dormancy_wake_fully(void);

#endif

#ifndef TL_TRACER_ACTIVITY_H
#define TL_TRACER_ACTIVITY_H

#include "tracer/local.h"

/* This thread's ids, or NULL. */
static inline const struct tapline_activity *tl_activity_current(void)
{
    return atomic_load_explicit(&tl_local.has_activity, memory_order_relaxed) ? &tl_local.activity
                                                                              : NULL;
}

/* A child must not repeat its parent's ids. */
void tl_activity_after_fork(void);

#endif

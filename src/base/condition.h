/* Waiting on a condition variable by the monotonic clock. Only the command may include this, since
 * the libraries also build with musl, which lacks the call. */
#ifndef TL_BASE_CONDITION_H
#define TL_BASE_CONDITION_H

#include "base/clock.h"

#include <pthread.h>

/* As pthread_cond_wait(), but only until that time of tl_clock_now(). */
static inline void tl_condition_wait(pthread_cond_t *condition, pthread_mutex_t *lock,
                                     uint64_t deadline_ns)
{
    struct timespec until = {(time_t)(deadline_ns / TL_SECOND), (long)(deadline_ns % TL_SECOND)};
    pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &until);
}

#endif

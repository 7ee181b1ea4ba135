/* One tick timer for each thread. A new thread may start its own; the rest get theirs when a search
 * finds them. */
#ifndef TL_TRACER_SAMPLER_THREAD_TIMERS_H
#define TL_TRACER_SAMPLER_THREAD_TIMERS_H

#include <stdint.h>

/* Allocates now, so that the searching thread needs no malloc arena of its own for a few threads.
 */
void tl_thread_timers_prepare(void);

/* These three are for one thread of the library's, while ticks are accepted. */
void tl_thread_timers_open(uint64_t period_ns);
void tl_thread_timers_close(void);

/* Gives each thread in `folder`, which is /proc/self/task, a timer, and stops the others. Returns
 * how many it started, or why one could not be. */
int tl_thread_timers_search(int folder);

/* Gives the calling thread a timer until it ends, unless they are closed. May change errno. */
void tl_thread_timers_add_own(uint64_t first_ns);

void tl_thread_timers_after_fork(void);

#endif

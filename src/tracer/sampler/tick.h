/* Has a thread's own CPU time interrupt it, without using any signal that the host could.
 *
 * libc keeps a signal to itself: glibc for setuid() and its kin, musl for pthread_cancel(). It lets
 * no program handle, block or wait for that one, so ticks also reach threads that block "all"
 * signals, and never stay pending. We take the ticks out and pass on the rest. */
#ifndef TL_TRACER_SAMPLER_TICK_H
#define TL_TRACER_SAMPLER_TICK_H

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

/* Runs as a signal handler, with all signals blocked. `periods` have passed since the last tick. */
typedef void tl_tick_handler(const ucontext_t *context, uint64_t periods);

/* For a thread of the library's own. Calls to these two must not overlap. A tick that arrives after
 * the second is ignored. */
int tl_ticks_accept(tl_tick_handler *handler);
void tl_ticks_refuse(void);

/* Returns the id of a new timer for a thread of this process, or a negative errno value. Timers end
 * with exec and do not pass to a forked child. */
int tl_tick_timer_start(uint32_t tid, uint64_t first_ns, uint64_t period_ns);
void tl_tick_timer_stop(int timer);

#endif

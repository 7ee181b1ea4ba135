/* Sleeping on a word of memory. Async-signal-safe, never a cancellation point; may change errno. */
#ifndef TL_BASE_FUTEX_H
#define TL_BASE_FUTEX_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Sleeps while *word is `expected`, until woken or until `deadline_ns` (CLOCK_MONOTONIC). May
 * return early. Returns false if the deadline has passed. */
bool tl_futex_wait(_Atomic uint32_t *word, uint32_t expected, uint64_t deadline_ns);

void tl_futex_wake(_Atomic uint32_t *word, int sleepers);

/* A flag that one thread waits for, and that publishes what its raiser did before. The waiter may
 * free it as soon as it is raised: a wake-up of memory that is gone does no harm. */
void tl_flag_raise(_Atomic uint32_t *flag);
void tl_flag_await(_Atomic uint32_t *flag);

#endif

/* Bounds the CPU time that goes to reading the kernel's lists of sockets and descriptors, whose
 * length the watched program decides. Brief sleeps have an allowance of their own, so that however
 * many there are, they never keep a lasting one from being explained. */
#ifndef TL_OBSERVE_ALLOWANCE_H
#define TL_OBSERVE_ALLOWANCE_H

#include "observe/cause.h"

struct tl_allowance {
    uint64_t paid_until_ns[2]; /* for lasting sleeps, and for brief ones */
};

/* When may a list be read for a sleep of this kind? */
uint64_t tl_allowance_ready_ns(const struct tl_allowance *allowance, bool is_brief);

/* Returns false if it is too soon to read a list for the thread. Otherwise the caller reads it, and
 * passes `started_ns` to tl_allowance_pay(). */
bool tl_allowance_start(const struct tl_allowance *allowance, const struct tl_inspected *thread,
                        uint64_t *started_ns);
void tl_allowance_pay(struct tl_allowance *allowance, const struct tl_inspected *thread,
                      uint64_t started_ns);

#endif

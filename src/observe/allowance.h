/* Bounds the CPU time that goes to reading the kernel's lists of sockets and descriptors, whose
 * length the watched program decides. Each kind of look has an allowance of its own, so that the
 * others never keep a lasting sleep from being explained. */
#ifndef TL_OBSERVE_ALLOWANCE_H
#define TL_OBSERVE_ALLOWANCE_H

#include "observe/cause.h"

struct tl_allowance {
    uint64_t paid_until_ns[TL_LOOK_KINDS];
};

/* When may a list be read for a look of this kind? */
uint64_t tl_allowance_ready_ns(const struct tl_allowance *allowance, enum tl_look look);

/* Returns false if it is too soon to read a list for the thread. Otherwise the caller reads it, and
 * passes `started_ns` to tl_allowance_pay(). */
bool tl_allowance_start(const struct tl_allowance *allowance, const struct tl_inspected *thread,
                        uint64_t *started_ns);
void tl_allowance_pay(struct tl_allowance *allowance, const struct tl_inspected *thread,
                      uint64_t started_ns);

#endif

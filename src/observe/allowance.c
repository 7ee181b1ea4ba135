#include "observe/allowance.h"

#include <time.h>

static const struct {
    uint64_t ratio;      /* lists are read for at most one part in this many of the time */
    uint64_t advance_ns; /* the allowance for so much time may be spent ahead */
} terms[TL_LOOK_KINDS] = {[TL_LOOK_LASTING] = {250, 20 * TL_SECOND},
                          [TL_LOOK_BRIEF] = {1000, 10 * TL_SECOND},
                          [TL_LOOK_REVIEW] = {500, 5 * TL_SECOND}};

uint64_t tl_allowance_ready_ns(const struct tl_allowance *allowance, enum tl_look look)
{
    return TL_MAX(allowance->paid_until_ns[look], terms[look].advance_ns) - terms[look].advance_ns;
}

/* The cost is counted in CPU time, since being preempted during one look must not rule out the
 * next. */
bool tl_allowance_start(const struct tl_allowance *allowance, const struct tl_inspected *thread,
                        uint64_t *started_ns)
{
    *started_ns = tl_clock_read(CLOCK_THREAD_CPUTIME_ID);
    return thread->may_overdraw || tl_allowance_ready_ns(allowance, thread->look) <= tl_clock_now();
}

void tl_allowance_pay(struct tl_allowance *allowance, const struct tl_inspected *thread,
                      uint64_t started_ns)
{
    uint64_t *paid_until_ns = &allowance->paid_until_ns[thread->look];
    uint64_t cost_ns = tl_clock_read(CLOCK_THREAD_CPUTIME_ID) - started_ns;
    *paid_until_ns = TL_MAX(*paid_until_ns, tl_clock_now()) +
                     cost_ns * terms[thread->look].ratio * TL_MAX(thread->slowdown, 1);
}

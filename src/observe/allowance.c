#include "observe/allowance.h"

#include <time.h>

/* Lists are read for at most one part in this many of the time. */
#define LASTING_RATIO 250
#define BRIEF_RATIO 1000

/* The allowance for so much time may be spent ahead. */
#define LASTING_ADVANCE_NS (20 * TL_SECOND)
#define BRIEF_ADVANCE_NS (2 * TL_SECOND)

uint64_t tl_allowance_ready_ns(const struct tl_allowance *allowance, bool is_brief)
{
    uint64_t advance_ns = is_brief ? BRIEF_ADVANCE_NS : LASTING_ADVANCE_NS;
    return TL_MAX(allowance->paid_until_ns[is_brief], advance_ns) - advance_ns;
}

/* The cost is counted in CPU time, since being preempted during one look must not rule out the
 * next. */
bool tl_allowance_start(const struct tl_allowance *allowance, const struct tl_inspected *thread,
                        uint64_t *started_ns)
{
    *started_ns = tl_clock_read(CLOCK_THREAD_CPUTIME_ID);
    return tl_allowance_ready_ns(allowance, thread->is_brief) <= tl_clock_now();
}

void tl_allowance_pay(struct tl_allowance *allowance, const struct tl_inspected *thread,
                      uint64_t started_ns)
{
    uint64_t *paid_until_ns = &allowance->paid_until_ns[thread->is_brief];
    uint64_t cost_ns = tl_clock_read(CLOCK_THREAD_CPUTIME_ID) - started_ns;
    *paid_until_ns =
        TL_MAX(*paid_until_ns, tl_clock_now()) +
        cost_ns * (thread->is_brief ? BRIEF_RATIO : LASTING_RATIO) * TL_MAX(thread->slowdown, 1);
}

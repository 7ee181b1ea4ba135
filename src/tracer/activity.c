#include "tracer/activity.h"

#include "base/clock.h"
#include "base/guid.h"
#include "tracer/host/copies.h"
#include "tracer/local.h"

#include <errno.h>
#include <sys/random.h>

/* An id is this process's random half and a counter. */
static _Atomic uint64_t process_half;
static _Atomic uint64_t ids_made;

static uint64_t choose_process_half(void)
{
    int saved_errno = errno;
    uint64_t half = tl_clock_utc(); /* stands if the kernel has no randomness yet */
    (void)!getrandom(&half, sizeof half, GRND_NONBLOCK);
    errno = saved_errno;
    atomic_store_explicit(&process_half, half | 1, memory_order_relaxed);
    return half | 1;
}

struct tapline_guid tapline_activity_new_id(void)
{
    TL_FOLLOW(tapline_activity_new_id, ());
    uint64_t halves[] = {
        atomic_fetch_add_explicit(&ids_made, 1, memory_order_relaxed) + 1,
        atomic_load_explicit(&process_half, memory_order_relaxed),
    };
    if (halves[1] == 0)
        halves[1] = choose_process_half();
    struct tapline_guid id;
    memcpy(&id, halves, sizeof id);
    return id;
}

void tl_activity_after_fork(void)
{
    atomic_store_explicit(&process_half, 0, memory_order_relaxed);
}

/* A signal handler that interrupts the copy sees no activity. If it sets one of its own, the count
 * of changes shows that, and the copy starts over. */
void tapline_activity_set(const struct tapline_activity *activity)
{
    TL_FOLLOW_VOID(tapline_activity_set, (activity));
    bool is_set =
        activity && !(tl_guid_is_zero(&activity->id) && tl_guid_is_zero(&activity->related));
    uint32_t changes;
    do {
        changes = atomic_load_explicit(&tl_local.activity_changes, memory_order_relaxed) + 1;
        atomic_store_explicit(&tl_local.activity_changes, changes, memory_order_relaxed);
        atomic_store_explicit(&tl_local.has_activity, false, memory_order_relaxed);
        atomic_signal_fence(memory_order_seq_cst);
        if (is_set)
            tl_local.activity = *activity;
        atomic_signal_fence(memory_order_seq_cst);
        atomic_store_explicit(&tl_local.has_activity, is_set, memory_order_relaxed);
        tl_local_update_quick();
        atomic_signal_fence(memory_order_seq_cst);
    } while (changes != atomic_load_explicit(&tl_local.activity_changes, memory_order_relaxed));
}

struct tapline_activity tapline_activity_get(void)
{
    TL_FOLLOW(tapline_activity_get, ());
    const struct tapline_activity *activity = tl_activity_current();
    return activity ? *activity : (struct tapline_activity){0};
}

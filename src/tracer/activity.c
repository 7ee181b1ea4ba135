/* Makes activity ids, and enters scopes.
 *
 * The second half of an id is the process's random number plus its thread's serial, so threads
 * share no counter. */
#include "tracer/activity.h"

#include "base/clock.h"
#include "tracer/host/copies.h"

#include <errno.h>
#include <sys/random.h>

static _Atomic uint64_t process_number; /* 0 until it is chosen */
static _Atomic uint32_t serials_given;

static TL_NOINLINE uint64_t choose_process_number(void)
{
    int saved_errno = errno;
    uint64_t number = tl_clock_utc(); /* stands if the kernel has no randomness yet */
    (void)!getrandom(&number, sizeof number, GRND_NONBLOCK);
    errno = saved_errno;
    atomic_store_explicit(&process_number, number | 1, memory_order_relaxed);
    return number | 1;
}

static void prepare_thread(void)
{
    while (TL_UNLIKELY(!tl_local.id_suffix)) {
        uint64_t number = atomic_load_explicit(&process_number, memory_order_relaxed);
        tl_local.id_suffix = (number ? number : choose_process_number()) +
                             atomic_fetch_add_explicit(&serials_given, 1, memory_order_relaxed);
    }
}

struct tapline_guid tapline_activity_new_id(void)
{
    TL_FOLLOW(tapline_activity_new_id, ());
    prepare_thread();
    tl_id_vector halves = tl_activity_next_id();
    struct tapline_guid id;
    memcpy(&id, &halves, sizeof id);
    return id;
}

struct tapline_activity tapline_activity_get(void)
{
    TL_FOLLOW(tapline_activity_get, ());
    const struct tapline_activity *activity = tl_activity_current();
    return activity ? *activity : (struct tapline_activity){0};
}

void tapline_activity_set(const struct tapline_activity *activity)
{
    TL_FOLLOW_VOID(tapline_activity_set, (activity));
    tl_activity_set(activity);
}

/* The leading copy may be of a version that shares no call for this. */
static TL_NOINLINE void enter_through_leader(struct tapline_scope *scope,
                                             const struct tapline_probe *stop)
{
    scope->stop = stop;
    scope->enclosing = tl_leader->tapline_activity_get();
    scope->own =
        (struct tapline_activity){tl_leader->tapline_activity_new_id(), scope->enclosing.id};
    tl_leader->tapline_activity_set(&scope->own);
}

void tapline_scope_enter(struct tapline_scope *scope, const struct tapline_probe *stop)
{
    if (TL_UNLIKELY(tl_leader)) {
        enter_through_leader(scope, stop);
        return;
    }
    prepare_thread();
    tl_activity_set_ids(tl_scope_begin(scope, stop));
}

void tl_activity_after_fork(void)
{
    atomic_store_explicit(&process_number, 0, memory_order_relaxed);
    tl_local.id_suffix = 0;
}

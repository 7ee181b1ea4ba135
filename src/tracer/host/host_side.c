#include "tracer/host/host_side.h"

#include "base/clock.h"
#include "base/futex.h"
#include "tracer/host/library_thread.h"
#include "tracer/host/parking.h"
#include "tracer/host/process.h"
#include "tracer/local.h"

/* On the stack of the thread that waits for it. */
struct errand {
    void (*run)(void *context);
    void *context;
    struct errand *next;
    _Atomic uint32_t is_done;
};

/* All of these are sequentially consistent; none is on a fast path. */
static struct errand *_Atomic errands;
static _Atomic uint32_t news; /* changes after `errands` has */

static _Atomic uint32_t claimed_in_pid; /* by the one thread that starts it */
static _Atomic uint32_t started_in_pid;

void tl_host_side_wake(void)
{
    atomic_fetch_add(&news, 1);
    tl_futex_wake(&news, 1);
}

void tl_host_side_run(void (*run)(void *context), void *context)
{
    if (!tl_local.has_private_descriptors || atomic_load(&started_in_pid) != tl_process.pid) {
        run(context);
        return;
    }
    struct errand errand = {run, context, atomic_load(&errands), false};
    while (!atomic_compare_exchange_weak(&errands, &errand.next, &errand))
        continue;
    tl_host_side_wake();
    tl_flag_await(&errand.is_done);
}

static void do_errand(struct errand *errand)
{
    errand->run(errand->context);
    tl_flag_raise(&errand->is_done);
}

static void *run_errand_thread(void *context)
{
    tl_library_thread_begin("tapline-notice");
    do_errand(context);
    return NULL;
}

static void *run(void *context)
{
    tl_library_thread_begin("tapline-host");
    for (;;) {
        uint32_t seen = atomic_load(&news);
        for (struct errand *errand = atomic_exchange(&errands, NULL), *next; errand;
             errand = next) {
            next = errand->next;
            /* A thread each, so that a callback that hangs holds up its own client only. */
            if (tl_library_thread_start_detached(run_errand_thread, errand) < 0)
                do_errand(errand);
        }
        if (tl_parking_stage() == TL_PARKING_ALL && tl_park(&(struct tl_parking){.resume = run}))
            break;
        tl_futex_wait(&news, seen, TL_NEVER);
    }
    return context;
}

int tl_host_side_start(void)
{
    while (atomic_exchange(&claimed_in_pid, tl_process.pid) == tl_process.pid) {
        if (atomic_load(&started_in_pid) == tl_process.pid)
            return 0;
        tl_futex_wait(&claimed_in_pid, tl_process.pid, tl_clock_now() + TL_MILLISECOND);
    }
    atomic_store(&errands, NULL); /* a forked child has its parent's */

    int result = tl_library_thread_start_detached(run, NULL);
    if (result == 0)
        atomic_store(&started_in_pid, tl_process.pid);
    else
        atomic_store(&claimed_in_pid, 0);
    return result;
}

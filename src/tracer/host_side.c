#include "tracer/host_side.h"

#include "base/clock.h"
#include "base/futex.h"
#include "tracer/library_thread.h"
#include "tracer/local.h"
#include "tracer/parking.h"
#include "tracer/process.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#define WATCH_INTERVAL_NS (250 * TL_MILLISECOND)

/* On the stack of the thread that waits for it. */
struct errand {
    void (*run)(void *context);
    void *context;
    struct errand *next;
    _Atomic uint32_t is_done;
};

/* All of these are sequentially consistent; none is on a fast path. */
static struct errand *_Atomic errands;
static _Atomic uint32_t news; /* changes after either of its neighbours has */
static _Atomic bool starter_has_ended;

static _Atomic uint32_t started_in_pid;
static pthread_key_t starter_key;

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
    while (!atomic_load(&errand.is_done))
        tl_futex_wait(&errand.is_done, false, TL_NEVER);
}

static void do_errand(struct errand *errand)
{
    errand->run(errand->context);
    atomic_store(&errand->is_done, true);
    tl_futex_wake(&errand->is_done, 1); /* harmless if the errand is gone by now */
}

static void *run_errand_thread(void *context)
{
    tl_library_thread_begin("tapline-notice");
    do_errand(context);
    return NULL;
}

uint64_t tl_host_side_thread_count(void)
{
    struct stat status; /* a folder has two links, and one for each folder in it */
    return stat("/proc/self/task", &status) == 0 ? status.st_nlink - 2 : 0;
}

/* A main thread that has left is still counted, but has no root any more. */
static bool only_library_threads_remain(void)
{
    struct stat status;
    if (stat("/proc/self/root", &status) == 0 || errno != ENOENT)
        return false;
    struct tl_library_census before = tl_library_thread_census();
    uint64_t threads = tl_host_side_thread_count();
    return tl_library_thread_census().changes == before.changes && threads == before.running + 1U;
}

/* While the thread that started this one lives, so does the host, and there is nothing to watch. */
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
        bool is_watching = atomic_load(&starter_has_ended);
        if (is_watching && only_library_threads_remain())
            exit(EXIT_SUCCESS);
        tl_futex_wait(&news, seen, is_watching ? tl_clock_now() + WATCH_INTERVAL_NS : TL_NEVER);
    }
    return context;
}

static void on_starter_end(void *value __attribute__((unused)))
{
    atomic_store(&starter_has_ended, true);
    tl_host_side_wake();
}

int tl_host_side_start(void)
{
    if (atomic_load(&started_in_pid) == tl_process.pid)
        return 0;
    atomic_store(&errands, NULL); /* a forked child has its parent's */
    atomic_store(&starter_has_ended, false);
    int result = -pthread_key_create(&starter_key, on_starter_end);
    if (result == 0)
        result = -pthread_setspecific(starter_key, &starter_key);
    if (result == 0)
        result = tl_library_thread_start_detached(run, NULL);
    if (result == 0)
        atomic_store(&started_in_pid, tl_process.pid);
    return result;
}

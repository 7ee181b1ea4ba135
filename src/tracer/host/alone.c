/* tapline_call_alone(): sends the library's threads away, makes the call and brings them back. */
#include "base/clock.h"
#include "tracer/host/copies.h"
#include "tracer/host/host_side.h"
#include "tracer/host/last_thread.h"
#include "tracer/host/library_thread.h"
#include "tracer/host/parking.h"
#include "tracer/host/process.h"
#include "tracer/registry.h"
#include "tracer/server/server.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <tapline/hooks.h>
#include <time.h>
#include <unistd.h>

#define PATIENCE_NS (2 * TL_SECOND) /* enough for a stalled client's session to end */
#define PAUSE_NS 100000

/* A change of ids that changes nothing still has libc signal every thread, which ends its poll() or
 * its timed sleep. No other signal gets through to ours, and no descriptor of ours is at hand. */
static void wake_threads(void)
{
    (void)!setresuid((uid_t)-1, (uid_t)-1, (uid_t)-1);
    tl_host_side_wake();
    tl_registry_lock();
    tl_registry_wake();
    tl_registry_unlock();
}

static bool have_threads_returned(void)
{
    return tl_library_thread_census().running == 0;
}

/* A thread is part of the process for a moment after it has returned. Leaving a thread group of one
 * does nothing, and any other fails. */
static bool have_threads_gone(void)
{
    return syscall(SYS_unshare, CLONE_THREAD) == 0 || errno != EINVAL;
}

static bool wait_until(bool (*is_done)(void), uint64_t deadline_ns)
{
    while (!is_done() && tl_clock_now() < deadline_ns) {
        wake_threads();
        nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
    }
    return is_done();
}

static void send_threads_away(void)
{
    uint64_t deadline_ns = tl_clock_now() + PATIENCE_NS;
    if (!wait_until(tl_server_is_idle, deadline_ns))
        return;
    tl_parking_widen();
    if (wait_until(have_threads_returned, deadline_ns))
        wait_until(have_threads_gone, deadline_ns);
}

static bool are_only_our_threads_in_the_way(void)
{
    uint64_t ours = tl_library_thread_census().running;
    return ours && tl_process_is_ours() && tl_thread_count() <= ours + 1;
}

static int call_without_threads(int (*call)(void *context), void *context)
{
    int saved_errno = errno;
    bool has_begun = are_only_our_threads_in_the_way() && tl_parking_begin();
    if (has_begun) {
        send_threads_away();
        tl_parking_close();
    }
    errno = saved_errno;
    int result = call(context);
    saved_errno = errno;
    if (has_begun)
        tl_parking_resume();
    errno = saved_errno;
    return result;
}

/* Signals are blocked because a handler could exit, and would then wait for the absent threads. */
int tapline_call_alone(int (*call)(void *context), void *context)
{
    TL_FOLLOW(tapline_call_alone, (call, context));
    static _Atomic pid_t busy_pid; /* a forked child finds its parent's here, if any */
    if (atomic_exchange(&busy_pid, getpid()) == getpid())
        return call(context);
    sigset_t all;
    sigset_t before;
    int cancel_state;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    int result = call_without_threads(call, context);
    atomic_store(&busy_pid, 0);
    pthread_setcancelstate(cancel_state, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return result;
}

#include "attach/stop_signals.h"

#include "base/error.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

/* Shared with the signal handler, and sequentially consistent. */
static _Atomic int signal_fd;
static _Atomic uint64_t untaken_since_ns; /* or 0 */

static void on_signal(int number)
{
    int saved_errno = errno;
    uint64_t now_ns = tl_clock_now();
    uint64_t since_ns = 0;
    if (!atomic_compare_exchange_strong(&untaken_since_ns, &since_ns, now_ns) &&
        now_ns > since_ns + TL_SIGNAL_ECHO_NS) {
        signal(number, SIG_DFL);
        raise(number);
    }
    eventfd_write(atomic_load(&signal_fd), 1);
    errno = saved_errno;
}

static void catch_one(int number)
{
    sigaction(number, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART}, NULL);
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
}

int tl_stop_signals_catch(struct tapline_error *error)
{
    int descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (descriptor < 0)
        return tl_fail_system(error, -errno, "cannot watch for signals");
    signal_fd = descriptor;
#ifdef __SANITIZE_THREAD__
    /* GCC 12's sanitizer sets up a thread's pending signals in its first blocking call, and loses
     * one that arrives meanwhile. */
    poll(NULL, 0, 0);
#endif
    catch_one(SIGINT);
    catch_one(SIGTERM);
    struct sigaction hang_up;
    if (sigaction(SIGHUP, NULL, &hang_up) == 0 && hang_up.sa_handler != SIG_IGN)
        catch_one(SIGHUP);
    signal(SIGPIPE, SIG_IGN);
    return descriptor;
}

bool tl_stop_signals_take(int descriptor)
{
    if (eventfd_read(descriptor, &(eventfd_t){0}) < 0)
        return false;
    atomic_store(&untaken_since_ns, 0);
    return true;
}

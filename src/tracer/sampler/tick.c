/* libc's wrappers refuse its own signal, so these are bare system calls. */
#include "tracer/sampler/tick.h"

#include "base/clock.h"
#include "base/kernel.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#define TICK_SIGNAL 33 /* glibc's SIGSETXID, musl's SIGCANCEL */

#ifndef sigev_notify_thread_id
#define sigev_notify_thread_id _sigev_un._tid
#endif

struct kernel_action {
    void (*handler)(int number, siginfo_t *info, void *context);
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

/* Both are set before our handler is installed, and stay as they are while it is. */
static struct kernel_action displaced;
static tl_tick_handler *on_tick;

/* ThreadSanitizer does not survive a handler that it was not told of. */
extern void __tsan_init(void) __attribute__((weak, visibility("default")));

static bool is_installed;

static void on_signal(int number, siginfo_t *info, void *context)
{
    if (info->si_code == SI_TIMER && info->si_value.sival_ptr == &displaced)
        on_tick(context, 1 + (uint64_t)info->si_overrun);
    else
        displaced.handler(number, info, context);
}

static int exchange_action(const struct kernel_action *action, struct kernel_action *old)
{
    return syscall(SYS_rt_sigaction, TICK_SIGNAL, action, old, sizeof(uint64_t)) < 0 ? -errno : 0;
}

/* musl installs its handler at the first pthread_cancel(), which would displace ours if it came
 * later. glibc has installed its own before any second thread runs. */
static void have_libc_install_its_handler(void)
{
#ifndef __GLIBC__
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    pthread_cancel(pthread_self());
#endif
}

/* The flag alone cannot tell: a fork copies the handlers and the memory at different moments, and
 * may catch us in between. */
static bool leads_to_us(const struct kernel_action *action)
{
    return action->handler == on_signal || (is_installed && action->handler != displaced.handler);
}

int tl_ticks_accept(tl_tick_handler *handler)
{
    if (__tsan_init)
        return -ENOTSUP;
    have_libc_install_its_handler();
    struct kernel_action current = {0};
    int result = exchange_action(NULL, &current);
    if (result < 0 || !(current.flags & SA_SIGINFO))
        return result < 0 ? result : -ENOTSUP;
    is_installed = leads_to_us(&current);
    if (is_installed)
        return 0;
    displaced = current;
    on_tick = handler;
    struct kernel_action ours = {on_signal, displaced.flags, displaced.restorer, UINT64_MAX};
    result = exchange_action(&ours, NULL);
    is_installed = result == 0;
    return result;
}

/* Another copy of this library may have displaced us in turn, and then still calls us. */
void tl_ticks_refuse(void)
{
    struct kernel_action current = {0};
    if (exchange_action(NULL, &current) == 0 && current.handler == on_signal)
        is_installed = exchange_action(&displaced, NULL) < 0;
}

/* What pthread_getcpuclockid() gives, for a thread of which only the id is known. */
static clockid_t cpu_clock_of(uint32_t tid)
{
    enum {
        SCHEDULER_TIME_OF_THREAD = 6
    };
    return (clockid_t)(~tid << 3 | SCHEDULER_TIME_OF_THREAD);
}

static struct timespec as_timespec(uint64_t ns)
{
    return (struct timespec){(time_t)(ns / TL_SECOND), (long)(ns % TL_SECOND)};
}

int tl_tick_timer_start(uint32_t tid, uint64_t first_ns, uint64_t period_ns)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                             .sigev_signo = TICK_SIGNAL,
                             .sigev_value.sival_ptr = &displaced};
    event.sigev_notify_thread_id = (pid_t)tid;
    int timer = 0;
    if (syscall(SYS_timer_create, cpu_clock_of(tid), &event, &timer) < 0)
        return -errno;
    struct itimerspec times = {as_timespec(period_ns), as_timespec(first_ns)};
    if (syscall(SYS_timer_settime, timer, 0, &times, NULL) == 0)
        return timer;
    int result = -errno;
    tl_tick_timer_stop(timer);
    return result;
}

void tl_tick_timer_stop(int timer)
{
    syscall(SYS_timer_delete, timer);
}

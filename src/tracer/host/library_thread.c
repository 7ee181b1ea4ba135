#include "tracer/host/library_thread.h"

#include "base/kernel.h"
#include "tracer/host/copies.h"
#include "tracer/host/last_thread.h"
#include "tracer/local.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <tapline/hooks.h>
#include <unistd.h>

/* Present if the host runs under a sanitizer, which needs one table: it tracks descriptors by
 * number, and reports through the host's. */
extern void __sanitizer_set_report_path(const char *path)
    __attribute__((weak, visibility("default")));

#define ONE_CHANGE (UINT64_C(1) << 32)

/* A busy drain wakes by the clock, and would oversleep by whatever slack it had inherited. */
#define USUAL_TIMER_SLACK_NS 50000UL

static _Atomic uint64_t census; /* `changes` above `running`, so that one load gives both */
static pthread_key_t end_key;
static bool has_end_key;

static void on_thread_end(void *value __attribute__((unused)))
{
    atomic_fetch_add(&census, ONE_CHANGE - 1);
}

static void clear_census(void)
{
    atomic_store(&census, 0);
}

static void prepare_census(void)
{
    has_end_key = pthread_key_create(&end_key, on_thread_end) == 0;
    pthread_atfork(NULL, NULL, clear_census);
}

struct tl_library_census tl_library_thread_census(void)
{
    uint64_t both = atomic_load(&census);
    return (struct tl_library_census){(uint32_t)both, (uint32_t)(both >> 32)};
}

int tl_library_thread_start(pthread_t *thread, void *(*run)(void *), void *context)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_census);
    tl_copies_stay_loaded();
    if (!tl_local.is_library_thread)
        tl_last_thread_watch();
    atomic_fetch_add(&census, ONE_CHANGE + 1);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool is_hook = tapline_hook_enter(NULL); /* so that no hook takes it for the program's */
    int result = pthread_create(thread, NULL, run, context);
    if (is_hook)
        tapline_hook_leave();
    if (result != 0)
        on_thread_end(NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return -result;
}

int tl_library_thread_start_detached(void *(*run)(void *), void *context)
{
    pthread_t thread;
    int result = tl_library_thread_start(&thread, run, context);
    if (result == 0)
        pthread_detach(thread);
    return result;
}

void tl_library_thread_begin(const char *name)
{
    if (!has_end_key || pthread_setspecific(end_key, &end_key) != 0)
        on_thread_end(NULL);
    prctl(PR_SET_NAME, name);
    prctl(PR_SET_TIMERSLACK, USUAL_TIMER_SLACK_NS);
    tl_local.never_waits = true;
    tl_local.is_library_thread = true;
}

int tl_library_thread_leave_host_descriptors(int keep)
{
    if (__sanitizer_set_report_path ||
        syscall(SYS_close_range, keep + 1, ~0U, TL_CLOSE_RANGE_UNSHARE) < 0)
        return keep < 0 ? -1 : fcntl(keep, F_DUPFD_CLOEXEC, 0);
    tl_local.has_private_descriptors = true;
    if (keep > 0)
        syscall(SYS_close_range, 0, keep - 1, 0);
    /* Whatever prints to the standard descriptors on this thread must not hit a trace. */
    int filler = -1;
    do
        filler = open("/", O_PATH | O_CLOEXEC);
    while (filler >= 0 && filler < STDERR_FILENO);
    return keep;
}

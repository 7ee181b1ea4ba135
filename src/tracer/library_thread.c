#include "tracer/library_thread.h"

#include "tracer/local.h"

#include <fcntl.h>
#include <linux/close_range.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Present if the host runs under a sanitizer, which needs one table: it tracks descriptors by
 * number, and reports through the host's. */
extern void __sanitizer_set_report_path(const char *path)
    __attribute__((weak, visibility("default")));

int tl_library_thread_start(pthread_t *thread, void *(*run)(void *), void *context)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int result = pthread_create(thread, NULL, run, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return -result;
}

void tl_library_thread_begin(const char *name)
{
    prctl(PR_SET_NAME, name);
    tl_local.never_waits = true;
    tl_local.is_library_thread = true;
}

int tl_library_thread_leave_host_descriptors(int keep)
{
    if (__sanitizer_set_report_path ||
        syscall(SYS_close_range, keep + 1, ~0U, CLOSE_RANGE_UNSHARE) < 0)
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

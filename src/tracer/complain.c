#include "tracer/complain.h"

#include "base/text.h"
#include "tracer/local.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Keeping a copy instead would hold a pipe open after the host has closed it. Containers often
 * forbid the first way, and the second cannot reach a socket. */
static int borrow_host_stderr(void)
{
    int process = (int)syscall(SYS_pidfd_open, getpid(), 0);
    int descriptor = (int)syscall(SYS_pidfd_getfd, process, STDERR_FILENO, 0);
    close(process);
    return descriptor >= 0
               ? descriptor
               : open("/proc/self/fd/2", O_WRONLY | O_APPEND | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
}

/* A stderr whose reader has gone must not kill the host. */
static void write_without_sigpipe(int descriptor, const char *line)
{
    sigset_t pipe_signal;
    sigset_t before;
    sigemptyset(&pipe_signal);
    sigaddset(&pipe_signal, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe_signal, &before);
    if (write(descriptor, line, strlen(line)) < 0 && errno == EPIPE &&
        !sigismember(&before, SIGPIPE))
        sigtimedwait(&pipe_signal, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void tl_complain(const char *format, ...)
{
    int saved_errno = errno;
    char line[1024] = "tapline: ";
    size_t length = strlen(line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + length, sizeof line - length - 1, format, arguments);
    va_end(arguments);
    tl_text_defuse(line);
    memcpy(line + strlen(line), "\n", 2);

    int descriptor = tl_local.has_private_descriptors ? borrow_host_stderr() : STDERR_FILENO;
    write_without_sigpipe(descriptor, line);
    if (tl_local.has_private_descriptors)
        close(descriptor);
    errno = saved_errno;
}

#include "tracer/host/complain.h"

#include "base/kernel.h"
#include "base/text.h"
#include "tracer/host/write_signals.h"
#include "tracer/local.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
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
    sigset_t mask = tl_write_signals_block();
    tl_write_signals_restore(&mask, write(descriptor, line, strlen(line)) < 0 ? -errno : 0);
    if (tl_local.has_private_descriptors)
        close(descriptor);
    errno = saved_errno;
}

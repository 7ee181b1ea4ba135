#include "observe/resume.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/aio_abi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/xattr.h>
#include <unistd.h>

/* The kernel's results for a call that it will restart. */
enum {
    RESTART_FIRST = 512,
    RESTART_ALWAYS = 513,
    RESTART_UNLESS_HANDLED = 514,
    RESTART_WITH_RESTART_SYSCALL = 516
};

int tl_stop_signal(int status)
{
    return status <= SIGRTMAX ? status : 0;
}

bool tl_run_to_next_call(uint32_t tid, int status)
{
    return ptrace(PTRACE_SYSCALL, tid, NULL, (long)tl_stop_signal(status)) == 0;
}

bool tl_call_was_broken_off(int64_t result)
{
    return result <= -RESTART_FIRST && result >= -RESTART_WITH_RESTART_SYSCALL;
}

bool tl_call_is_long_transfer(const struct tl_blocked_call *call)
{
    switch (call->number) {
    case SYS_write:
    case SYS_sendto:
        return call->arguments[2] > PIPE_BUF;
    case SYS_recvfrom:
        return call->arguments[3] & MSG_WAITALL;
    case SYS_recvmsg:
        return call->arguments[2] & MSG_WAITALL;
    default:
        return call->number == SYS_writev || call->number == SYS_sendmsg ||
               call->number == SYS_sendmmsg || call->number == SYS_sendfile;
    }
}

#if defined(__x86_64__)

enum {
    CALL_INSTRUCTION_BYTES = 2,
    MEMORY_DEVICES = 1 /* the major number of /dev/zero and /dev/urandom */
};

int64_t tl_tracee_call(const struct tl_tracee *tracee)
{
    return TL_MAX((int64_t)tracee->registers.orig_rax, TL_NO_CALL);
}

struct user_regs_struct tl_call_rewound(const struct user_regs_struct *in_call)
{
    struct user_regs_struct before = *in_call;
    before.rip -= CALL_INSTRUCTION_BYTES;
    before.rax = in_call->orig_rax;
    before.orig_rax = (uint64_t)TL_NO_CALL;
    return before;
}

static int set_registers(const struct tl_tracee *tracee, const struct user_regs_struct *registers)
{
    return ptrace(PTRACE_SETREGS, tracee->task.tid, NULL, registers) == 0 ? 0 : -ESRCH;
}

/* Turns a call with a vector of buffers into one for the rest of the first unfinished buffer. */
static bool rest_of_vector(const struct tl_tracee *tracee, uint64_t vector, uint64_t count,
                           uint64_t done, struct user_regs_struct *call)
{
    struct iovec buffers[IOV_MAX];
    size_t size = TL_MIN(count, TL_COUNT_OF(buffers)) * sizeof *buffers;
    size = tl_task_read_memory(tracee->task.tid, vector, buffers, size);
    for (size_t i = 0; i < size / sizeof *buffers; done -= buffers[i++].iov_len) {
        if (done < buffers[i].iov_len) {
            call->rsi = (uintptr_t)buffers[i].iov_base + done;
            call->rdx = buffers[i].iov_len - done;
            return true;
        }
    }
    return false;
}

static bool rest_of_message(const struct tl_tracee *tracee, uint64_t done,
                            struct user_regs_struct *call)
{
    struct msghdr message;
    call->rax = call->rax == SYS_sendmsg ? SYS_sendto : SYS_recvfrom;
    call->r10 = call->rdx;
    call->r8 = call->r9 = 0;
    return tl_task_read_memory(tracee->task.tid, call->rsi, &message, sizeof message) ==
               sizeof message &&
           rest_of_vector(tracee, (uintptr_t)message.msg_iov, message.msg_iovlen, done, call);
}

/* The address of the last message that sendmmsg has sent so far. */
static uint64_t last_sent_of(const struct tl_tracee *tracee)
{
    return tracee->registers.rsi + (tracee->registers.rax - 1) * sizeof(struct mmsghdr);
}

/* On a stream, sendmmsg counts a message of which it has sent only a part. */
static bool rest_of_last_sent(const struct tl_tracee *tracee, struct user_regs_struct *call)
{
    struct mmsghdr last;
    if (tl_task_read_memory(tracee->task.tid, last_sent_of(tracee), &last, sizeof last) !=
            sizeof last ||
        !rest_of_vector(tracee, (uintptr_t)last.msg_hdr.msg_iov, last.msg_hdr.msg_iovlen,
                        last.msg_len, call))
        return false;
    call->rax = SYS_sendto;
    return true;
}

static bool rest_of_batch(uint64_t done, struct user_regs_struct *call)
{
    uint64_t count = TL_MIN((uint32_t)call->rdx, IOV_MAX);
    call->rsi += done * sizeof(struct mmsghdr);
    call->rdx = count - done;
    return done < count;
}

/* Sets up the call that transfers what comes after the first `done` bytes, messages or events, if
 * anything does. */
static bool rest_of_transfer(const struct tl_tracee *tracee, uint64_t done,
                             struct user_regs_struct *call)
{
    const struct user_regs_struct *first = &tracee->registers;
    *call = tl_call_rewound(first);
    switch (first->orig_rax) {
    case SYS_read:
    case SYS_write:
    case SYS_recvfrom:
    case SYS_sendto:
        call->rsi += done;
        call->rdx -= done;
        return done < first->rdx;
    case SYS_getrandom:
        call->rdi += done;
        call->rsi -= done;
        return done < first->rsi;
    case SYS_sendfile:
        call->r10 -= done;
        return done < first->r10;
    case SYS_copy_file_range:
        call->r8 -= done;
        return done < first->r8;
    case SYS_splice: /* once it has moved anything, it waits only for its output */
        call->r8 -= done;
        call->r9 |= SPLICE_F_NONBLOCK;
        return done < first->r8;
    case SYS_recvmmsg:
        return rest_of_batch(done, call);
    case SYS_sendmmsg:
        return rest_of_last_sent(tracee, call) || rest_of_batch(done, call);
    case SYS_io_getevents:
        call->rsi -= done;
        call->rdx -= done;
        call->r10 += done * sizeof(struct io_event);
        return done < first->rsi;
    case SYS_readv:
    case SYS_writev:
        call->rax = first->orig_rax == SYS_readv ? SYS_read : SYS_write;
        return rest_of_vector(tracee, first->rsi, first->rdx, done, call);
    case SYS_recvmsg:
    case SYS_sendmsg:
        return rest_of_message(tracee, done, call);
    default:
        return false;
    }
}

static bool is_blocking(uint32_t tid, int fd)
{
    char path[64], text[256];
    snprintf(path, sizeof path, "/proc/%u/fdinfo/%d", tid, fd);
    tl_file_read_text(path, text, sizeof text);
    const char *flags = strstr(text, "flags:");
    return flags && !(strtoul(flags + strlen("flags:"), NULL, 8) & O_NONBLOCK);
}

static bool is_stream_socket(const char *path)
{
    char protocol[32] = {0};
    return getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1) > 0 &&
           (strstr(protocol, "TCP") || strstr(protocol, "STREAM"));
}

/* recvmmsg writes back what is left of its timeout. */
static bool has_time_left(uint32_t tid, uint64_t timeout)
{
    struct timespec left = {0};
    tl_task_read_memory(tid, timeout, &left, sizeof left);
    return left.tv_sec || left.tv_nsec;
}

/* Would the call have gone on, had nothing interrupted it? `rest` is its continuation. */
static bool transfers_all(uint32_t tid, const struct user_regs_struct *rest)
{
    if (rest->rax == SYS_getrandom || rest->rax == SYS_copy_file_range)
        return true;
    if (rest->rax == SYS_io_getevents) /* with a timeout, any count is to be expected */
        return !rest->r8;
    char path[64];
    int fd = (int)(rest->rax == SYS_splice ? rest->rdx : rest->rdi);
    snprintf(path, sizeof path, "/proc/%u/fd/%d", tid, fd);
    struct statx file;
    if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE, &file) < 0)
        return false;
    switch (rest->rax) {
    case SYS_read:
        return S_ISCHR(file.stx_mode) && file.stx_rdev_major == MEMORY_DEVICES;
    case SYS_recvfrom:
        return (rest->r10 & (MSG_WAITALL | MSG_PEEK | MSG_DONTWAIT)) == MSG_WAITALL &&
               is_stream_socket(path) && is_blocking(tid, fd);
    case SYS_sendto:
    case SYS_sendmmsg:
        return !(rest->r10 & MSG_DONTWAIT) && is_blocking(tid, fd);
    case SYS_recvmmsg:
        return !(rest->r10 & (MSG_WAITFORONE | MSG_DONTWAIT)) && is_blocking(tid, fd) &&
               (!rest->r8 || has_time_left(tid, rest->r8));
    case SYS_splice:
    case SYS_sendfile: /* into a pipe, these move only as much as fits */
        return !S_ISFIFO(file.stx_mode) && is_blocking(tid, fd);
    default: /* no signal cuts a write to a file short */
        return !S_ISREG(file.stx_mode) && is_blocking(tid, fd);
    }
}

/* A sandbox may kill for restart_syscall, which the program itself never causes. */
static bool has_seccomp(const struct tl_tracee *tracee)
{
    struct tl_task_status status;
    return tl_task_read_status(&tracee->task, &status) < 0 || status.seccomp_filters;
}

/* A security module may refuse an exec only because the thread is traced. */
static bool is_refused_exec(int64_t number, int64_t result)
{
    return (number == SYS_execve || number == SYS_execveat) &&
           (result == -EPERM || result == -EACCES);
}

static enum tl_resumption restart(struct tl_tracee *tracee, uint64_t how,
                                  enum tl_resumption resumption)
{
    tracee->registers.rax = -how;
    set_registers(tracee, &tracee->registers);
    return resumption;
}

/* RESTART_UNLESS_HANDLED still gives EINTR if a real signal's handler runs, as it should. */
enum tl_resumption tl_resume_call(struct tl_tracee *tracee)
{
    int64_t number = tl_tracee_call(tracee), result = (int64_t)tracee->registers.rax;
    if (number == TL_NO_CALL)
        return TL_RESUMED_NOTHING;
    if ((result == -EINTR && number != SYS_close) ||
        (result == -RESTART_WITH_RESTART_SYSCALL && has_seccomp(tracee)))
        return restart(tracee, RESTART_UNLESS_HANDLED, TL_RESUMED_WAIT);
    if (is_refused_exec(number, result))
        return restart(tracee, RESTART_ALWAYS, TL_RESUMED_NOTHING);
    if (tl_call_was_broken_off(result))
        return TL_RESUMED_WAIT;
    struct user_regs_struct rest;
    bool is_cut = result > 0 && rest_of_transfer(tracee, (uint64_t)result, &rest) &&
                  transfers_all(tracee->task.tid, &rest);
    if (!is_cut)
        return TL_RESUMED_NOTHING;
    tracee->transfer = TL_TRANSFER_CUT;
    return rest.rax == SYS_read || rest.rax == SYS_getrandom ? TL_RESUMED_TRANSFER
                                                             : TL_RESUMED_BLOCKING_TRANSFER;
}

/* An untraced thread would not have noticed a signal that it ignores. Any other signal, and a
 * stop by job control, cut a transfer short of their own right. */
static bool is_disturbed(const struct tl_tracee *tracee)
{
    int signal = tl_stop_signal(tracee->status);
    struct tl_task_status status;
    if (signal)
        return tl_task_read_status(&tracee->task, &status) < 0 ||
               !(status.ignored_signals & TL_BIT(signal - 1));
    return tracee->status != TL_CALL_STOP && tracee->status != (SIGTRAP | PTRACE_EVENT_STOP << 8);
}

static bool run_to_next_stop(struct tl_tracee *tracee, enum tl_transfer_step step)
{
    tracee->transfer = step;
    return tl_run_to_next_call(tracee->task.tid, tracee->status);
}

static uint64_t red_zone_of(const struct tl_tracee *tracee)
{
    return tracee->registers.rsp - TL_RED_ZONE_BYTES;
}

static bool write_memory(const struct tl_tracee *tracee, uint64_t address, void *data, size_t size)
{
    struct iovec ours = {data, size}, theirs = {(void *)(uintptr_t)address, size};
    return process_vm_writev((pid_t)tracee->task.tid, &ours, 1, &theirs, 1, 0) == (ssize_t)size;
}

static void restore_red_zone(struct tl_tracee *tracee)
{
    if (tracee->has_lent_red_zone)
        write_memory(tracee, red_zone_of(tracee), &tracee->red_zone, sizeof tracee->red_zone);
    tracee->has_lent_red_zone = false;
}

/* A sandbox that allows writev allows write, but many allow sendmsg and kill for sendto. This turns
 * the call for the rest back into the program's own. Its message goes in the red zone, which is the
 * thread's however small its stack is, and which no other thread uses. */
static bool wrap_in_message(struct tl_tracee *tracee, struct user_regs_struct *call)
{
    uint64_t address = red_zone_of(tracee);
    void *buffer = (void *)(uintptr_t)(address + offsetof(struct tl_rest_message, buffer));
    struct tl_rest_message message = {{.msg_hdr = {.msg_iov = buffer, .msg_iovlen = 1}},
                                      {(void *)(uintptr_t)call->rsi, call->rdx}};
    bool holds_data = call->rsi < address + sizeof message && address < call->rsi + call->rdx;
    tracee->has_lent_red_zone =
        !holds_data && tl_task_read_memory(tracee->task.tid, address, &tracee->red_zone,
                                           sizeof message) == sizeof message;
    call->rax = tracee->registers.orig_rax;
    call->rsi = address;
    call->rdx = call->rax == SYS_sendmmsg ? 1 : call->r10;
    return tracee->has_lent_red_zone && write_memory(tracee, address, &message, sizeof message);
}

static bool begin_call(struct tl_tracee *tracee)
{
    struct user_regs_struct call;
    restore_red_zone(tracee);
    if (is_disturbed(tracee) || !rest_of_transfer(tracee, tracee->registers.rax, &call))
        return false;
    if (call.rax == SYS_sendto)
        call.r10 |= MSG_NOSIGNAL; /* after some bytes, a broken connection raises none */
    int64_t number = tl_tracee_call(tracee);
    bool needs_message =
        number == SYS_sendmmsg
            ? call.rax == SYS_sendto
            : (number == SYS_sendmsg || number == SYS_recvmsg) && has_seccomp(tracee);
    if (needs_message && !wrap_in_message(tracee, &call))
        return false;
    return set_registers(tracee, &call) == 0 && run_to_next_stop(tracee, TL_TRANSFER_ENTERING);
}

/* Adds what our message has sent to the length of the program's own, which may itself lie in the
 * red zone. */
static void lengthen_last_sent(struct tl_tracee *tracee)
{
    size_t offset = offsetof(struct mmsghdr, msg_len);
    unsigned length = 0, more = 0;
    tl_task_read_memory(tracee->task.tid, red_zone_of(tracee) + offset, &more, sizeof more);
    restore_red_zone(tracee);
    tl_task_read_memory(tracee->task.tid, last_sent_of(tracee) + offset, &length, sizeof length);
    length += more;
    write_memory(tracee, last_sent_of(tracee) + offset, &length, sizeof length);
}

/* Returns false if the call has met the end of its file, or an error. */
static bool count_call(struct tl_tracee *tracee)
{
    struct user_regs_struct call;
    if (tracee->status != TL_CALL_STOP || ptrace(PTRACE_GETREGS, tracee->task.tid, NULL, &call) < 0)
        return false;
    int64_t count = (int64_t)call.rax;
    if (tl_tracee_call(tracee) == SYS_sendmmsg && tracee->has_lent_red_zone)
        lengthen_last_sent(tracee);
    else
        tracee->registers.rax += (uint64_t)TL_MAX(count, 0);
    return count > 0 || count == -EINTR || tl_call_was_broken_off(count);
}

static bool advance_transfer(struct tl_tracee *tracee)
{
    if (tracee->transfer == TL_TRANSFER_CUT)
        return begin_call(tracee);
    if (tracee->transfer == TL_TRANSFER_IN_CALL)
        return count_call(tracee) && begin_call(tracee);
    if (tracee->status == TL_CALL_STOP)
        return run_to_next_stop(tracee, TL_TRANSFER_IN_CALL);
    return !is_disturbed(tracee) && run_to_next_stop(tracee, TL_TRANSFER_ENTERING);
}

bool tl_resume_transfer(struct tl_tracee *tracee)
{
    if (tracee->transfer == TL_TRANSFER_NONE)
        return false;
    if (advance_transfer(tracee))
        return true;
    restore_red_zone(tracee);
    set_registers(tracee, &tracee->registers);
    return false;
}

#else

int64_t tl_tracee_call(const struct tl_tracee *tracee)
{
    (void)tracee;
    return TL_NO_CALL;
}

enum tl_resumption tl_resume_call(struct tl_tracee *tracee)
{
    (void)tracee;
    return TL_RESUMED_NOTHING;
}

bool tl_resume_transfer(struct tl_tracee *tracee)
{
    (void)tracee;
    return false;
}

#endif

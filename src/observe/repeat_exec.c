#include "observe/repeat_exec.h"

#if defined(__x86_64__)

#include "observe/resume.h"

#include <asm/prctl.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

static const char own_file[] = "/proc/self/exe";

enum {
    CODE_SEGMENT_OF_64_BITS = 0x33,
    PIECE_BYTES = 5 /* what always fits in an address */
};

/* The calls that the program makes for us. Those before the first named one store `own_file`. */
enum {
    STEP_READ_NAME = sizeof own_file / PIECE_BYTES,
    STEP_END_NAME,
    STEP_EXEC
};

_Static_assert(sizeof own_file % PIECE_BYTES == 0, "it is stored in whole pieces");

/* Might it have more, had it not been traced? Of an unreadable file we cannot tell. The owner of a
 * process's folder in /proc is its effective user. */
static bool may_lack_privileges(uint32_t tid)
{
    char folder[32], path[32];
    snprintf(folder, sizeof folder, "/proc/%u", tid);
    snprintf(path, sizeof path, "/proc/%u/exe", tid);
    struct tl_task task = tl_task_of(tid, tid, 0);
    struct tl_task_status status;
    struct stat process, program;
    struct statvfs mount;
    if (stat(folder, &process) < 0 || tl_task_read_status(&task, &status) < 0 ||
        status.has_no_new_privileges)
        return false;
    if (stat(path, &program) < 0)
        return errno == EACCES;
    bool lacks_any =
        (program.st_mode & S_ISUID && program.st_uid != process.st_uid) ||
        (program.st_mode & S_ISGID && program.st_gid != process.st_gid) ||
        (!status.has_capabilities && getxattr(path, "security.capability", NULL, 0) > 0);
    return lacks_any && statvfs(path, &mount) == 0 && !(mount.f_flag & ST_NOSUID);
}

/* Returns 0 if they cannot be read. */
static uint64_t count_arguments(uint32_t tid)
{
    char path[32], text[4096];
    snprintf(path, sizeof path, "/proc/%u/cmdline", tid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    uint64_t count = 0;
    ssize_t length;
    while ((length = read(fd, text, sizeof text)) > 0)
        for (ssize_t i = 0; i < length; i++)
            count += text[i] == '\0';
    close(fd);
    return length < 0 ? 0 : count;
}

/* A new program's stack starts with the count of its arguments. Their pointers follow, then a null
 * pointer, and then the environment's. */
bool tl_repeat_exec_begin(struct tl_repeated_exec *exec, uint32_t tid)
{
    struct user_regs_struct start;
    uint64_t count = may_lack_privileges(tid) ? count_arguments(tid) : 0;
    if (!count || ptrace(PTRACE_GETREGS, tid, NULL, &start) < 0 ||
        start.cs != CODE_SEGMENT_OF_64_BITS)
        return false;
    *exec = (struct tl_repeated_exec){.is_under_way = true,
                                      .is_rehearsed = exec->is_under_way,
                                      .is_in_call = true,
                                      .arguments = start.rsp + sizeof count,
                                      .environment = start.rsp + (count + 2) * sizeof count};
    return tl_run_to_next_call(tid, 0);
}

static void set_call(struct user_regs_struct *call, uint64_t number, uint64_t first,
                     uint64_t second, uint64_t third)
{
    call->orig_rax = number;
    call->rdi = first;
    call->rsi = second;
    call->rdx = third;
}

/* This is a call that stores a register, followed by zeros. */
static void set_store(struct user_regs_struct *call, uint64_t address, const char *piece)
{
    call->gs_base = 0;
    memcpy(&call->gs_base, piece, strnlen(piece, PIECE_BYTES));
    set_call(call, SYS_arch_prctl, ARCH_GET_GS, address, 0);
}

/* The link itself could be executed, but the process would then be named "exe". Both texts go into
 * the unused part of the stack. */
static struct user_regs_struct call_for_step(const struct tl_repeated_exec *exec)
{
    struct user_regs_struct call = exec->first_call;
    uint64_t name = call.rsp - TL_RED_ZONE_BYTES - PATH_MAX - sizeof call.gs_base;
    uint64_t link = name - sizeof own_file - sizeof call.gs_base;
    size_t stored = (size_t)exec->step * PIECE_BYTES;
    if (exec->step < STEP_READ_NAME)
        set_store(&call, link + stored, own_file + stored);
    else if (exec->step == STEP_READ_NAME)
        set_call(&call, SYS_readlink, link, name, PATH_MAX);
    else if (exec->step == STEP_END_NAME)
        set_store(&call, name + exec->name_length, "");
    else
        set_call(&call, SYS_execve, name, exec->arguments, exec->environment);
    return call;
}

static bool replace_call(struct tl_repeated_exec *exec, uint32_t tid,
                         const struct user_regs_struct *entering)
{
    exec->first_call = *entering;
    struct user_regs_struct call = call_for_step(exec);
    return ptrace(PTRACE_SETREGS, tid, NULL, &call) == 0 &&
           !(exec->step == STEP_EXEC && exec->is_rehearsed);
}

/* Takes the program back to before its first call. If ours has failed, it goes on from there as if
 * nothing had happened. */
static bool take_result(struct tl_repeated_exec *exec, uint32_t tid, int64_t result)
{
    if (!exec->first_call.rip) /* this is the end of the exec that started it */
        return true;
    if (exec->step == STEP_READ_NAME)
        exec->name_length = (uint64_t)result;
    exec->step += result >= 0;
    struct user_regs_struct again = tl_call_rewound(&exec->first_call);
    return ptrace(PTRACE_SETREGS, tid, NULL, &again) == 0 &&
           (result >= 0 || tl_call_was_broken_off(result));
}

/* The program has no signal handler yet, so none of its code runs between our calls. */
bool tl_repeat_exec_advance(struct tl_repeated_exec *exec, uint32_t tid, int status)
{
    struct user_regs_struct registers;
    if (status != TL_CALL_STOP)
        return tl_run_to_next_call(tid, status);
    if (ptrace(PTRACE_GETREGS, tid, NULL, &registers) < 0)
        return false;
    exec->is_in_call = !exec->is_in_call;
    bool goes_on = exec->is_in_call ? replace_call(exec, tid, &registers)
                                    : take_result(exec, tid, (int64_t)registers.rax);
    return goes_on && tl_run_to_next_call(tid, status);
}

#else

bool tl_repeat_exec_begin(struct tl_repeated_exec *exec, uint32_t tid)
{
    (void)exec, (void)tid;
    return false;
}

bool tl_repeat_exec_advance(struct tl_repeated_exec *exec, uint32_t tid, int status)
{
    (void)exec, (void)tid, (void)status;
    return false;
}

#endif

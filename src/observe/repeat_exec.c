#include "observe/repeat_exec.h"

#include "base/file.h"
#include "observe/task_files.h"

#include <elf.h>
#include <limits.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/user.h>
#include <sys/xattr.h>

#if defined(__x86_64__)

/* mov $SYS_execve, %eax; syscall; hlt. If the exec fails this time, the program ends by SIGSEGV, as
 * it does when the kernel cannot finish one. */
#define EXEC_CODE UINT64_C(0xf4050f0000003bb8)

/* Returns the address of the name that was given to the exec, or 0. */
static uint64_t find_exec_name(uint32_t tid)
{
    char path[32];
    Elf64_auxv_t entries[64] = {0};
    snprintf(path, sizeof path, "/proc/%u/auxv", tid);
    tl_file_read_text(path, (char *)entries, sizeof entries);
    for (size_t i = 0; i < TL_COUNT_OF(entries); i++)
        if (entries[i].a_type == AT_EXECFN)
            return entries[i].a_un.a_val;
    return 0;
}

/* Would it have more, had it not been traced? A sandbox or a security module may refuse a second
 * exec, so none is made in vain. The owner of a process's folder in /proc is its effective user. */
static bool lacks_privileges(uint32_t tid, struct stat *program)
{
    char folder[32], path[32];
    snprintf(folder, sizeof folder, "/proc/%u", tid);
    snprintf(path, sizeof path, "/proc/%u/exe", tid);
    struct tl_task task = tl_task_of(tid, tid, 0);
    struct tl_task_status status;
    struct stat process;
    struct statvfs mount;
    if (stat(path, program) < 0 || stat(folder, &process) < 0 ||
        tl_task_read_status(&task, &status) < 0 || status.has_no_new_privileges)
        return false;
    bool lacks_any =
        (program->st_mode & S_ISUID && program->st_uid != process.st_uid) ||
        (program->st_mode & S_ISGID && program->st_gid != process.st_gid) ||
        (!status.has_capabilities && getxattr(path, "security.capability", NULL, 0) > 0);
    return lacks_any && statvfs(path, &mount) == 0 && !(mount.f_flag & ST_NOSUID);
}

/* The name that was given to the exec may be a script's, or that of a descriptor which is closed by
 * now. */
static bool names_program(uint32_t tid, uint64_t address, const struct stat *program)
{
    char name[PATH_MAX] = {0}, path[PATH_MAX + 32];
    tl_task_read_memory(tid, address, name, sizeof name - 1);
    snprintf(path, sizeof path, "/proc/%u/%s/%s", tid, name[0] == '/' ? "root" : "cwd", name);
    struct stat named;
    return stat(path, &named) == 0 && named.st_dev == program->st_dev &&
           named.st_ino == program->st_ino;
}

/* A new program's stack starts with the count of its arguments. Their pointers follow, then a null
 * pointer, and then the environment's. The code goes into a private copy of its page, which the
 * exec discards. */
static void make_exec(uint32_t tid, uint64_t name)
{
    struct user_regs_struct registers;
    uint64_t count;
    if (ptrace(PTRACE_GETREGS, tid, NULL, &registers) < 0 ||
        tl_task_read_memory(tid, registers.rsp, &count, sizeof count) != sizeof count ||
        ptrace(PTRACE_POKETEXT, tid, registers.rip, EXEC_CODE) < 0)
        return;
    registers.rdi = name;
    registers.rsi = registers.rsp + sizeof count;
    registers.rdx = registers.rsi + (count + 1) * sizeof(char *);
    ptrace(PTRACE_SETREGS, tid, NULL, &registers);
}

void tl_repeat_exec_for_privileges(uint32_t tid)
{
    struct stat program;
    uint64_t name = lacks_privileges(tid, &program) ? find_exec_name(tid) : 0;
    if (name && names_program(tid, name, &program))
        make_exec(tid, name);
}

#else

void tl_repeat_exec_for_privileges(uint32_t tid)
{
    (void)tid;
}

#endif

#include "observe/repeat_exec.h"

#include "base/file.h"
#include "observe/task_files.h"

#include <elf.h>
#include <limits.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/user.h>
#include <sys/xattr.h>

#if defined(__x86_64__)

/* mov $SYS_execve, %eax; syscall; hlt. If the exec fails this time, the program ends by SIGSEGV, as
 * it does when the kernel cannot finish one. */
#define EXEC_CODE UINT64_C(0xf4050f0000003bb8)

/* What the kernel has told the new program, by AT_ number. */
typedef uint64_t auxiliary_values[AT_EXECFN + 1];

static void read_auxiliary_values(uint32_t tid, auxiliary_values out)
{
    char path[32];
    Elf64_auxv_t entries[64] = {0};
    snprintf(path, sizeof path, "/proc/%u/auxv", tid);
    tl_file_read_text(path, (char *)entries, sizeof entries);
    for (size_t i = 0; i < TL_COUNT_OF(entries); i++)
        if (entries[i].a_type <= AT_EXECFN)
            out[entries[i].a_type] = entries[i].a_un.a_val;
}

static bool grants_privileges(uint32_t tid, struct stat *program)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%u/exe", tid);
    return stat(path, program) == 0 && (program->st_mode & (S_ISUID | S_ISGID) ||
                                        getxattr(path, "security.capability", NULL, 0) > 0);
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

/* The ids differ if the exec has changed them after all, as it does for a privileged tracer. */
void tl_repeat_exec_for_privileges(uint32_t tid)
{
    struct stat program;
    auxiliary_values values = {0};
    if (!grants_privileges(tid, &program))
        return;
    read_auxiliary_values(tid, values);
    if (values[AT_EUID] == values[AT_UID] && values[AT_EGID] == values[AT_GID] &&
        names_program(tid, values[AT_EXECFN], &program))
        make_exec(tid, values[AT_EXECFN]);
}

#else

void tl_repeat_exec_for_privileges(uint32_t tid)
{
    (void)tid;
}

#endif

#include "observe/task_files.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    PATH_BYTES = 64,
    EXITING_FLAG = 4 /* the kernel's PF_EXITING */
};

/* Fields of the file stat, numbered as in proc(5). */
enum {
    STAT_PARENT = 4,
    STAT_FLAGS = 9,
    STAT_USER = 14,
    STAT_SYSTEM = 15,
    STAT_CHILDREN_USER = 16,
    STAT_CHILDREN_SYSTEM = 17,
    STAT_THREADS = 20,
    STAT_START = 22
};

struct tl_task tl_task_of(uint32_t pid, uint32_t tid, int descriptor_limit)
{
    struct tl_task task = {.pid = pid, .tid = tid, .descriptor_limit = descriptor_limit};
    for (size_t i = 0; i < TL_TASK_KEPT_FILES; i++)
        task.kept[i] = -1;
    return task;
}

void tl_task_close(struct tl_task *task)
{
    for (size_t i = 0; i < TL_TASK_KEPT_FILES; i++) {
        if (task->kept[i] >= 0)
            close(task->kept[i]);
        task->kept[i] = -1;
    }
}

static const char *path_of(const struct tl_task *task, const char *name, char path[PATH_BYTES])
{
    snprintf(path, PATH_BYTES, "/proc/%u/task/%u/%s", task->pid, task->tid, name);
    return path;
}

static int failure_of(int code)
{
    return code == ENOENT ? -ESRCH : code == EACCES ? -EPERM : -code;
}

static ssize_t read_at(struct tl_task *task, enum tl_task_file file, off_t offset, char *text,
                       size_t capacity)
{
    static const char *const names[TL_TASK_KEPT_FILES] = {"schedstat", "syscall", "children"};
    char path[PATH_BYTES];
    int fd = task->kept[file];
    if (fd < 0)
        fd = open(path_of(task, names[file], path), O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : pread(fd, text, capacity - 1, offset);
    text[TL_MAX(length, 0)] = '\0';
    if (length < 0)
        length = failure_of(errno);
    if (fd < task->descriptor_limit)
        task->kept[file] = fd;
    else
        close(fd);
    return length;
}

ssize_t tl_task_read(struct tl_task *task, enum tl_task_file file, char *text, size_t capacity)
{
    return read_at(task, file, 0, text, capacity);
}

static int read_once(const struct tl_task *task, const char *name, char *text, size_t capacity)
{
    char path[PATH_BYTES];
    ssize_t length = tl_file_read_text(path_of(task, name, path), text, capacity);
    return length > 0 ? 0 : length == 0 ? -ESRCH : failure_of((int)-length);
}

int tl_task_read_schedule(struct tl_task *task, struct tl_schedule *out)
{
    char text[80], *at = text;
    ssize_t length = tl_task_read(task, TL_TASK_SCHEDSTAT, text, sizeof text);
    if (length < 0)
        return (int)length;
    out->run_ns = strtoull(at, &at, 10);
    out->queued_ns = strtoull(at, &at, 10);
    out->arrivals = strtoull(at, &at, 10);
    return 0;
}

int tl_task_parse_stat(char *text, struct tl_task_stat *out)
{
    /* The name may itself hold parentheses. */
    const char *name = strchr(text, '(');
    char *at = strrchr(text, ')');
    if (!name || !at || at < name || strlen(at) < sizeof ") R")
        return -ESRCH;
    *out = (struct tl_task_stat){.state = at[2]};
    memcpy(out->name, name + 1, TL_MIN((size_t)(at - name - 1), sizeof out->name - 1));

    uint64_t fields[STAT_START + 1];
    at += strlen(") R");
    for (size_t field = STAT_PARENT; field <= STAT_START; field++)
        fields[field] = strtoull(at, &at, 10);
    out->parent = (uint32_t)fields[STAT_PARENT];
    out->start_ticks = fields[STAT_START];
    out->is_exiting = fields[STAT_FLAGS] & EXITING_FLAG;
    out->thread_count = (uint32_t)fields[STAT_THREADS];
    uint64_t unit_ns = TL_SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    out->user_ns = fields[STAT_USER] * unit_ns;
    out->system_ns = fields[STAT_SYSTEM] * unit_ns;
    out->children_cpu_ns = (fields[STAT_CHILDREN_USER] + fields[STAT_CHILDREN_SYSTEM]) * unit_ns;
    return 0;
}

int tl_task_read_stat(const struct tl_task *task, struct tl_task_stat *out)
{
    char text[1024];
    int result = read_once(task, "stat", text, sizeof text);
    return result < 0 ? result : tl_task_parse_stat(text, out);
}

/* Returns the last number on the line that starts with `label`, or 0. */
static uint64_t status_value(const char *text, const char *label, int base)
{
    const char *line = strstr(text, label);
    if (!line)
        return 0;
    const char *last = memrchr(line, '\t', (size_t)(strchrnul(line + 1, '\n') - line));
    return last ? strtoull(last, NULL, base) : 0;
}

int tl_task_parse_status(const char *text, struct tl_task_status *out)
{
    if (!tl_text_has_prefix(text, "Name:\t"))
        return -ESRCH;
    uint64_t ignored_by_default =
        TL_BIT(SIGCHLD - 1) | TL_BIT(SIGCONT - 1) | TL_BIT(SIGURG - 1) | TL_BIT(SIGWINCH - 1);
    *out = (struct tl_task_status){
        .pid = (uint32_t)status_value(text, "\nTgid:", 10),
        .inner_id = (uint32_t)status_value(text, "\nNSpid:", 10),
        .seccomp_filters = (uint32_t)TL_MAX(status_value(text, "\nSeccomp_filters:", 10),
                                            status_value(text, "\nSeccomp:", 10) != 0),
        .sleeps = status_value(text, "\nvoluntary_ctxt_switches:", 10),
        .ignored_signals = status_value(text, "\nSigIgn:", 16) |
                           (ignored_by_default & ~status_value(text, "\nSigCgt:", 16)),
        .has_capabilities = status_value(text, "\nCapPrm:", 16) != 0,
        .has_no_new_privileges = status_value(text, "\nNoNewPrivs:", 10) != 0,
    };
    const char *name = text + strlen("Name:\t");
    memcpy(out->name, name, TL_MIN(strcspn(name, "\n"), sizeof out->name - 1));
    return 0;
}

int tl_task_read_status(const struct tl_task *task, struct tl_task_status *out)
{
    char text[16384]; /* the list of groups can be long */
    int result = read_once(task, "status", text, sizeof text);
    return result < 0 ? result : tl_task_parse_status(text, out);
}

int tl_task_list_children(struct tl_task *task, tl_task_ids *out)
{
    out->count = 0;
    char text[2048]; /* below a page, so a shorter read is the last */
    uint32_t id = 0;
    ssize_t length = sizeof text - 1;
    for (off_t offset = 0; length == sizeof text - 1; offset += length) {
        length = read_at(task, TL_TASK_CHILDREN, offset, text, sizeof text);
        for (const char *at = text; *at; at++) {
            if (*at == ' ' && !TL_VECTOR_PUSH(out, id))
                return -ENOMEM;
            id = *at == ' ' ? 0 : id * 10 + (uint32_t)(*at - '0');
        }
    }
    return length < 0 ? (int)length : 0;
}

static int list_numbered(uint32_t pid, const char *name, tl_task_ids *out)
{
    out->count = 0;
    char path[PATH_BYTES];
    snprintf(path, sizeof path, "/proc/%u/%s", pid, name);
    DIR *folder = opendir(path);
    if (!folder)
        return failure_of(errno);
    bool has_memory = true;
    for (const struct dirent *entry; has_memory && (entry = readdir(folder));)
        if (entry->d_name[0] != '.')
            has_memory = TL_VECTOR_PUSH(out, (uint32_t)strtoul(entry->d_name, NULL, 10));
    closedir(folder);
    return has_memory ? 0 : -ENOMEM;
}

int tl_task_list_threads(uint32_t pid, tl_task_ids *out)
{
    return list_numbered(pid, "task", out);
}

int tl_task_list_descriptors(uint32_t tid, tl_task_ids *out)
{
    return list_numbered(tid, "fd", out);
}

size_t tl_task_read_memory(uint32_t tid, uint64_t address, void *out, size_t size)
{
    struct iovec ours = {out, size}, theirs = {(void *)(uintptr_t)address, size};
    ssize_t length = process_vm_readv((pid_t)tid, &ours, 1, &theirs, 1, 0);
    return (size_t)TL_MAX(length, 0);
}

bool tl_task_read_target(uint32_t tid, int fd, char *target, size_t capacity)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%u/fd/%d", tid, fd);
    ssize_t length = readlink(path, target, capacity - 1);
    target[TL_MAX(length, 0)] = '\0';
    return length > 0;
}

uint64_t tl_target_socket_inode(const char *target)
{
    static const char prefix[] = "socket:[";
    bool is_socket = strncmp(target, prefix, strlen(prefix)) == 0;
    return is_socket ? strtoull(target + strlen(prefix), NULL, 10) : 0;
}

/* A folder has two links, and one more for each folder in it. */
bool tl_task_is_only_thread(uint32_t tid)
{
    char path[32];
    struct stat folder;
    snprintf(path, sizeof path, "/proc/%u/task", tid);
    return stat(path, &folder) == 0 && folder.st_nlink == 3;
}

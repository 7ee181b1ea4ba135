#include "observe/inspect.h"

#include "observe/descriptors.h"
#include "observe/futexes.h"
#include "observe/latches.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* Of a larger array, the first descriptors stand for all. */
#define MOST_POLLED 4096

/* With this flag, io_uring_enter() is given an index in place of a descriptor. */
#define RING_IS_REGISTERED (1U << 4)

struct tl_inspector {
    struct tl_descriptors descriptors;
};

struct tl_inspector *tl_inspector_open(void)
{
    struct tl_inspector *inspector = calloc(1, sizeof *inspector);
    if (inspector)
        tl_descriptors_init(&inspector->descriptors);
    return inspector;
}

void tl_inspector_close(struct tl_inspector *inspector)
{
    if (inspector)
        tl_descriptors_free(&inspector->descriptors);
    free(inspector);
}

int tl_inspect_task_call(struct tl_task *task, struct tl_blocked_call *out)
{
    char text[256], *at = text;
    ssize_t length = tl_task_read(task, TL_TASK_SYSCALL, text, sizeof text);
    if (length < 0)
        return (int)length;
    if (text[0] == 'r') /* "running" */
        return 0;

    *out = (struct tl_blocked_call){.number = strtoll(at, &at, 10)};
    for (size_t i = 0; out->number >= 0 && i < TL_COUNT_OF(out->arguments); i++)
        out->arguments[i] = strtoull(at, &at, 16);
    out->sp = strtoull(at, &at, 16);
    out->pc = strtoull(at, &at, 16);
    out->number = TL_MAX(out->number, TL_NO_CALL);
    return out->pc ? 1 : -ESRCH; /* a thread that has ended has no registers */
}

int tl_inspect_call(uint32_t pid, uint32_t tid, struct tl_blocked_call *out)
{
    struct tl_task task = tl_task_of(pid, tid, 0);
    return tl_inspect_task_call(&task, out);
}

static void add_descriptor(tl_descriptor_list *set, uint64_t fd)
{
    if ((int)fd >= 0)
        TL_VECTOR_PUSH(set, (int)fd);
}

static void add_poll_array(tl_descriptor_list *set, uint32_t tid, const uint64_t *arguments)
{
    struct pollfd polled[MOST_POLLED];
    size_t size = TL_MIN((uint32_t)arguments[1], TL_COUNT_OF(polled)) * sizeof *polled;
    size = tl_task_read_memory(tid, arguments[0], polled, size);
    for (size_t i = 0; i < size / sizeof *polled; i++)
        add_descriptor(set, (uint64_t)polled[i].fd);
}

static void add_select_sets(tl_descriptor_list *set, uint32_t tid, const uint64_t *arguments)
{
    uint64_t any[FD_SETSIZE / 64] = {0}, words[FD_SETSIZE / 64];
    size_t count = TL_MIN((uint32_t)arguments[0], FD_SETSIZE);
    for (size_t argument = 1; argument <= 3; argument++) {
        size_t size = arguments[argument] ? tl_round_up(count, 64) / 8 : 0;
        size = size ? tl_task_read_memory(tid, arguments[argument], words, size) : 0;
        for (size_t i = 0; i < size / sizeof *words; i++)
            any[i] |= words[i];
    }
    for (size_t fd = 0; fd < count; fd++)
        if (any[fd / 64] & TL_BIT(fd % 64))
            add_descriptor(set, fd);
}

/* Opening a FIFO waits for its other end. */
static void describe_path(const struct tl_inspected *thread, int folder, uint64_t address,
                          struct tl_wait_cause *out)
{
    size_t length = tl_task_read_memory(thread->tid, address, out->object, sizeof out->object - 1);
    out->object[length] = '\0';

    char start[32] = "root", path[sizeof out->object + 64];
    if (out->object[0] != '/')
        snprintf(start, sizeof start, folder == AT_FDCWD ? "cwd" : "fd/%d", folder);
    snprintf(path, sizeof path, "/proc/%u/%s/%s", thread->tid, start, out->object);
    /* Any other call may be waiting for a file system on which our own look would hang too. */
    if (strncmp(out->call, "open", strlen("open")) == 0 && S_ISFIFO(tl_file_type_of(path)))
        out->kind = TL_WAIT_PIPE;
}

static void describe_subject(struct tl_inspector *inspector, const struct tl_inspected *thread,
                             const struct tl_waiting_call *call, const uint64_t *arguments,
                             struct tl_wait_cause *out)
{
    tl_descriptor_list set = {0};
    switch (call->subject) {
    case TL_SUBJECT_NONE:
        return;
    case TL_SUBJECT_FUTEX:
        tl_futex_describe(thread, arguments, out);
        return;
    case TL_SUBJECT_PATH:
        describe_path(thread, AT_FDCWD, arguments[0], out);
        return;
    case TL_SUBJECT_PATH_AT:
        describe_path(thread, (int)arguments[0], arguments[1], out);
        return;
    case TL_SUBJECT_EPOLL:
        tl_descriptors_describe_epoll(&inspector->descriptors, thread, (int)arguments[0], out);
        return;
    case TL_SUBJECT_RING:
        if (!(arguments[3] & RING_IS_REGISTERED))
            tl_descriptors_describe_ring(&inspector->descriptors, thread, (int)arguments[0], out);
        return;
    case TL_SUBJECT_POLL_ARRAY:
        add_poll_array(&set, thread->tid, arguments);
        break;
    case TL_SUBJECT_SELECT_SETS:
        add_select_sets(&set, thread->tid, arguments);
        break;
    case TL_SUBJECT_TWO_DESCRIPTORS:
    case TL_SUBJECT_SPLICED:
        add_descriptor(&set, arguments[call->subject == TL_SUBJECT_SPLICED ? 2 : 1]);
        /* fall through */
    case TL_SUBJECT_DESCRIPTOR:
    case TL_SUBJECT_LOCKED_FILE:
        add_descriptor(&set, arguments[0]);
        break;
    }
    tl_descriptors_describe(&inspector->descriptors, thread, &set, out);
    TL_VECTOR_FREE(&set);
    if (call->subject == TL_SUBJECT_LOCKED_FILE)
        out->kind = TL_WAIT_LOCK;
}

/* After a stop the kernel resumes a sleep, a poll or a futex wait under another number. The
 * arguments are still in their registers. */
static int64_t resumed_call(const struct tl_inspected *thread, const struct tl_blocked_call *call)
{
    if (tl_stack_has_function(thread, "sleep", 2) && !tl_stack_has_function(thread, "futex", 2))
        return SYS_clock_nanosleep;
    if (tl_stack_has_function(thread, "poll", 2))
        return SYS_ppoll;
    return tl_futex_is_wait(call->arguments) ? SYS_futex : call->number;
}

void tl_inspect_cause(struct tl_inspector *inspector, const struct tl_inspected *thread,
                      const struct tl_blocked_call *call, struct tl_wait_cause *out)
{
    /* Outside any call, a thread that is not stopped can only be waiting for a page. */
    *out = (struct tl_wait_cause){.kind = call->number == TL_NO_CALL ? TL_WAIT_DISK : TL_WAIT_OTHER,
                                  .call = ""};
    bool is_resumed = call->number == SYS_restart_syscall;
    const struct tl_waiting_call *known =
        tl_call_find(is_resumed ? resumed_call(thread, call) : call->number);
    if (!known)
        return;
    out->kind = known->kind;
    out->call = known->name;
    describe_subject(inspector, thread, known, call->arguments, out);
    if (known->subject == TL_SUBJECT_EPOLL)
        tl_latch_describe(thread, out);
    if (out->kind == TL_WAIT_UNKNOWN)
        out->kind = TL_WAIT_OTHER;
}

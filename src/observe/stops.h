/* The ptrace stops that a keeper (observe/keeper.h) has under way.
 *
 * Its owner fills a slot in memory that both share, and sends the slot's number as one byte. The
 * same byte comes back once the slot has the answer. Nothing here waits for the owner or for a
 * stopped thread, and nothing allocates memory, since a keeper is forked from a process with
 * threads.
 */
#ifndef TL_OBSERVE_STOPS_H
#define TL_OBSERVE_STOPS_H

#include "observe/repeat_exec.h"
#include "observe/resume.h"
#include "remote/walk.h"

#include <signal.h>

enum {
    TL_STOP_SLOTS = 64,
    TL_MOST_SNAPSHOT_STACK_BYTES = 512 << 10
};

struct tl_thread_snapshot {
    uint32_t tid;

    /* 0, or a negative errno value: -EAGAIN if the thread sleeps by now or has made an exec, -ESRCH
     * if it has ended, -EPERM if it cannot be traced, and -ENOTSUP if it cannot be stopped without
     * harm. */
    int result;

    uint64_t time_ns;
    bool was_in_call;
    bool was_waiting;     /* for something, or for a processor, in that call */
    bool was_in_transfer; /* one that can block had to be completed, so better leave it alone */
    struct tl_thread_state state; /* with a copy of the stack */
};

struct tl_stop_request {
    uint32_t tid;
    uint64_t asked_ns;
    size_t stack_bytes;
};

struct tl_stop_slot {
    struct tl_stop_request request;
    struct tl_thread_snapshot snapshot;
    uint8_t stack[TL_MOST_SNAPSHOT_STACK_BYTES];
};

struct tl_stop {
    struct tl_tracee tracee;
    struct tl_schedule schedule; /* from just before the stop */
    struct tl_stop_slot *slot;   /* NULL once it is answered, while a transfer or an exec goes on */
    struct tl_repeated_exec exec;
};

/* Zeroed, apart from the first two members, it is empty. */
struct tl_stops {
    int socket;
    struct tl_stop_slot *slots;
    size_t count;
    struct tl_stop items[4 * TL_STOP_SLOTS];
};

/* Takes over SIGALRM. */
void tl_stops_prepare(void);

void tl_stops_begin(struct tl_stops *stops, uint8_t slot);

/* Deals with what waitid() has shown with WNOWAIT, so that it is not shown again. Any child or
 * tracee that has ended is reaped. */
void tl_stops_take(struct tl_stops *stops, const siginfo_t *event);

/* Is a transfer being completed, which may block for any time? */
bool tl_stops_have_transfer(const struct tl_stops *stops);

#endif

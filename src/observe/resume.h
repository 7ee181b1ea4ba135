/* Undoes what a ptrace stop does to a system call that is under way.
 *
 * To the call, the stop looks like a signal. The kernel restarts most calls itself, but some fail
 * with EINTR, and a transfer that has begun returns the count so far. */
#ifndef TL_OBSERVE_RESUME_H
#define TL_OBSERVE_RESUME_H

#include "observe/calls.h"
#include "observe/task_files.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/user.h>

/* AArch64 hides a call's first argument from a tracer once the call has failed, so there it cannot
 * be restarted, and no thread may be stopped. */
#if defined(__x86_64__)
#define TL_CAN_RESUME_CALLS true
#define TL_RED_ZONE_BYTES 128 /* a function may use this much below its stack pointer */

/* The registers with which a thread that is stopped in a call would make that call anew. */
struct user_regs_struct tl_call_rewound(const struct user_regs_struct *in_call);
#else
#define TL_CAN_RESUME_CALLS false
#endif

/* The status at a call's start or end, with PTRACE_O_TRACESYSGOOD. */
#define TL_CALL_STOP (SIGTRAP | 0x80)

enum tl_transfer_step {
    TL_TRANSFER_NONE,
    TL_TRANSFER_CUT,      /* the tracee is at its first stop */
    TL_TRANSFER_ENTERING, /* it is on its way into a call for the rest */
    TL_TRANSFER_IN_CALL
};

/* What sendmsg, sendmmsg and recvmsg need in memory for one buffer. */
struct tl_rest_message {
    struct mmsghdr header;
    struct iovec buffer;
};

/* A thread that the calling thread traces. */
struct tl_tracee {
    struct tl_task task;
    struct user_regs_struct registers; /* at the first stop, with the count so far as the result */
    int status;                        /* of the latest stop, as waitid() gives it in si_status */
    enum tl_transfer_step transfer;

    /* While its red zone holds a message of ours, this is what was there. */
    bool has_lent_red_zone;
    struct tl_rest_message red_zone;
};

enum tl_resumption {
    TL_RESUMED_NOTHING,
    TL_RESUMED_WAIT,     /* the thread had gone to sleep */
    TL_RESUMED_TRANSFER, /* one that never blocks */
    TL_RESUMED_BLOCKING_TRANSFER
};

/* The signal that a tracee was about to get at a stop with this status, or 0. Pass it on. */
int tl_stop_signal(int status);

/* Lets a tracee go on from a stop with this status, until a call starts or ends. */
bool tl_run_to_next_call(uint32_t tid, int status);

/* Is this the result of a call that the kernel means to restart? */
bool tl_call_was_broken_off(int64_t result);

/* The system call that the tracee was leaving, or TL_NO_CALL. */
int64_t tl_tracee_call(const struct tl_tracee *tracee);

/* Makes a call that the stop broke off start again once the tracee goes on. */
enum tl_resumption tl_resume_call(struct tl_tracee *tracee);

/* Has the tracee make the rest of a transfer that was cut. Call it at each stop. Returns true if it
 * has let the tracee run to another, and false once the tracee has the whole count as its result
 * and can be detached. */
bool tl_resume_transfer(struct tl_tracee *tracee);

/* Is this a transfer that a stop could cut short? */
bool tl_call_is_long_transfer(const struct tl_blocked_call *call);

#endif

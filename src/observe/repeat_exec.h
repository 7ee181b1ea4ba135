/* Gives a program back the privileges that a ptrace stop has cost it.
 *
 * A thread may be on its way into an exec when it is seized. The kernel then ignores the new
 * program's set-user-ID bit, its set-group-ID bit and its capabilities. Until its first system call
 * the program has done nothing that matters, so it can make the exec again instead, untraced.
 *
 * Only its registers are used, since its memory is closed to us if its file is unreadable, as
 * sudo's often is. A sandbox or a security module may refuse a second exec, and an untraced program
 * could not be put right after that. So the exec is first rehearsed while it is still traced. */
#ifndef TL_OBSERVE_REPEAT_EXEC_H
#define TL_OBSERVE_REPEAT_EXEC_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/user.h>

/* Zeroed, it is not under way. */
struct tl_repeated_exec {
    bool is_under_way;
    bool is_rehearsed;
    bool is_in_call; /* so the next stop for a call is at its end */
    unsigned step;   /* how many of our calls have been made */
    uint64_t arguments, environment;
    uint64_t name_length;
    struct user_regs_struct first_call; /* the program's own, in whose place ours are made */
};

/* Both return true if they have let the tracee run to another stop, and false once it can be
 * detached. The first is for each PTRACE_EVENT_EXEC stop, and does nothing to a program that has
 * lost no privileges. The second is for the other stops. */
bool tl_repeat_exec_begin(struct tl_repeated_exec *exec, uint32_t tid);
bool tl_repeat_exec_advance(struct tl_repeated_exec *exec, uint32_t tid, int status);

#endif

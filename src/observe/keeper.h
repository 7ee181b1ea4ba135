/* A small process that makes our ptrace stops, and that outlasts us.
 *
 * A tracer that is killed leaves a broken system call behind, and one that is stopped holds its
 * tracee still. Users do both to `tapline`, by its id, its name or its process group. A keeper has
 * a name and a session of its own, so it finishes each stop that it has begun, and only then ends.
 *
 * Yama may let a process trace only its descendants. So a command that we launch descends from the
 * keeper, which also adopts the command's orphans. Job control would treat a command with a parent
 * in another session as an orphan, so a process of our own group stands between the two:
 *
 *     tapline ── command-keeper ── command-parent ── command      all but the keeper share a group
 *                       └╌╌╌╌╌╌╌╌╌ orphans */
#ifndef TL_OBSERVE_KEEPER_H
#define TL_OBSERVE_KEEPER_H

#include "observe/stops.h"

struct tl_keeper_memory;

struct tl_keeper {
    pid_t pid;
    pid_t command; /* or 0 */
    pid_t parent;  /* the command's */

    /* As observe/stops.h describes. They serve one asker in the keeper's life. */
    int socket;
    struct tl_stop_slot *slots;

    struct tl_keeper_memory *memory;
};

enum tl_command_state {
    TL_COMMAND_GOES_ON,
    TL_COMMAND_SUSPENDED, /* by SIGTSTP */
    TL_COMMAND_STOPPED,   /* by another signal */
    TL_COMMAND_ENDED      /* it stays a zombie, so that its CPU time can still be read */
};

/* Forks a keeper. Unless `become_command` is NULL, a descendant of the keeper calls it, with all
 * signals blocked, and it must not return. Returns 0 or a negative errno value. */
int tl_keeper_start(struct tl_keeper *keeper, void (*become_command)(void *context), void *context);

/* We get SIGCHLD when the command has ended or has stopped. Thread-safe. */
enum tl_command_state tl_keeper_command_state(const struct tl_keeper *keeper);

/* Ends the keeper, or leaves it to end once the calls that it has broken off are complete. Returns
 * the status of a command that had ended, as waitpid() gives it. */
int tl_keeper_end(struct tl_keeper *keeper);

#endif

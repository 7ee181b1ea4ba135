/* Running a command, and standing in for it until it ends.
 *
 * The command stays in our process group, so the terminal and job control treat it as they would
 * without us. It descends from a keeper. A thread passes on the signals that were sent to us alone.
 */
#ifndef TL_RECORD_LAUNCH_H
#define TL_RECORD_LAUNCH_H

#include "observe/keeper.h"
#include "record/witness.h"

#include <pthread.h>
#include <stdatomic.h>
#include <tapline/api.h>

/* It must not move. */
struct tl_launch {
    pid_t pid;
    int end_descriptor; /* readable once the command has ended */
    struct tl_keeper keeper;

    const char *program;
    int gate; /* the socket on which the child waits, and says why it could not run the command */
    sigset_t former_mask;
    struct tl_witness witness;
    pthread_t relay;

    /* Both are sequentially consistent. */
    _Atomic uint64_t ended_ns; /* set by the relay; or 0 */
    _Atomic bool is_over;      /* tells the relay to return */
};

/* Forks a process that waits before it runs command[0], which is looked up in PATH. If we die
 * meanwhile, it runs the command anyway. There must be no other threads yet. */
int tl_launch_prepare(struct tl_launch *launch, char *const *command, struct tapline_error *error);

/* Lets the child go on, and returns once it is the command or has failed to become it. */
int tl_launch_start(struct tl_launch *launch, struct tapline_error *error);

static inline bool tl_launch_has_ended(const struct tl_launch *launch)
{
    return atomic_load(&launch->ended_ns) != 0;
}

/* Must follow tl_launch_prepare(). Waits for the command, and returns its status as waitpid() gives
 * it. A child that was never started is killed. */
int tl_launch_finish(struct tl_launch *launch);

/* Returns the command's exit status or, if a signal ended it, ends this process the same way: a
 * shell stops a loop on Ctrl-C only if its child died of it. */
int tl_launch_exit_like(int wait_status);

#endif

/* What a function's name and module say about the part that it plays in a stack. */
#ifndef TL_FACTS_FRAME_ROLES_H
#define TL_FACTS_FRAME_ROLES_H

#include "symbols/frame.h"

enum tl_frame_role {
    /* It is known to be the program's, rather than its runtime's, the system's or the kernel's. */
    TL_ROLE_OWN = 1 << 0,

    /* It only carries out a wait. Which thread waits, and for what, shows in its callers. */
    TL_ROLE_PLUMBING = 1 << 1,

    /* A runtime builds these three on condition variables, so the kernel cannot tell them apart. */
    TL_ROLE_TAKES_LOCK = 1 << 2,
    TL_ROLE_AWAITS_TASK = 1 << 3,
    TL_ROLE_SLEEPS = 1 << 4,

    TL_ROLE_IDLES = 1 << 5,       /* it waits for work to arrive, or for the program to end */
    TL_ROLE_WORKER_LOOP = 1 << 6, /* its name suggests that, if it is the one that waits */
    TL_ROLE_POOL_WORK = 1 << 7,   /* a pool's thread has it while it works, and not in between */
    TL_ROLE_THROWS = 1 << 8,      /* it only delivers an exception */
    TL_ROLE_RETHROWS = 1 << 9,    /* it throws one that was thrown and caught elsewhere */
    TL_ROLE_UNKNOWN = 1 << 10,    /* it has no name, or stands for frames that were cut off */

    /* Nearly every stack of a Go program has one of these. */
    TL_ROLE_RUNS_GOROUTINES = 1 << 11,

    /* It waits on the sockets of a whole runtime, and other threads do the work that arrives. */
    TL_ROLE_POLLS_FOR_OTHERS = 1 << 12,

    /* A pool's thread has it only between two tasks, whichever queue it then waits in. */
    TL_ROLE_FETCHES_WORK = 1 << 13,

    /* It waits without a timeout for a queue's next item, which may be work or a resource. */
    TL_ROLE_TAKES_FROM_QUEUE = 1 << 14,

    /* It runs a script, whose own functions the stack does not show. */
    TL_ROLE_INTERPRETS = 1 << 15,

    /* It is the body of a Java thread, if no function of the program's is further out. */
    TL_ROLE_THREAD_BODY = 1 << 16,

    /* A Java program's main thread that waits for a latch has both of these. */
    TL_ROLE_AWAITS_LATCH = 1 << 17,
    TL_ROLE_STARTS_MAIN = 1 << 18
};

/* Slow: ask once for each function. */
uint32_t tl_frame_roles(const struct tl_frame *frame);

#endif

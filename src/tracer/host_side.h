/* A sleeping thread that shares the host's descriptors, for the library's threads that do not.
 *
 * A thread with a private descriptor table can start only threads with that table, and the host's
 * code must not run on those. This one starts others on their behalf.
 *
 * It also keeps the library from holding the process alive: once main has called pthread_exit()
 * and the host's last thread has ended, it calls exit(0), as the C library would have. */
#ifndef TL_TRACER_HOST_SIDE_H
#define TL_TRACER_HOST_SIDE_H

#include <stdint.h>

/* Call from a thread of the host's. Acts once in each process; calls must not overlap. */
int tl_host_side_start(void);

/* Calls `run` on a thread with the host's descriptors, and waits for it. That is the calling
 * thread if it has them, or if tl_host_side_start() has not been called. */
void tl_host_side_run(void (*run)(void *context), void *context);

void tl_host_side_wake(void);

/* How many threads the process has, or 0 without /proc. Opens no descriptor. */
uint64_t tl_host_side_thread_count(void);

#endif

/* A sleeping thread that shares the host's descriptors, for the library's threads that do not.
 *
 * A thread with a private descriptor table can start only threads with that table, and the host's
 * code must not run on those. This one starts others on their behalf. */
#ifndef TL_TRACER_HOST_HOST_SIDE_H
#define TL_TRACER_HOST_HOST_SIDE_H

/* Call from a thread with the host's descriptors. Acts once in each process. */
int tl_host_side_start(void);

/* Calls `run` on a thread with the host's descriptors, and waits for it. That is the calling
 * thread if it has them, or if tl_host_side_start() has not been called. */
void tl_host_side_run(void (*run)(void *context), void *context);

void tl_host_side_wake(void);

#endif

/* Keeps the library's threads from holding the process alive. Once main has called pthread_exit()
 * and the host's last thread has ended, this calls exit(0), as the C library would have. */
#ifndef TL_TRACER_HOST_LAST_THREAD_H
#define TL_TRACER_HOST_LAST_THREAD_H

#include <stdint.h>

/* For a thread of the host's that starts one of ours. While it lives, so does the host, and nothing
 * is watched. */
void tl_last_thread_watch(void);

void tl_last_thread_after_fork(void);

/* How many threads the process has, or 0 without /proc. Opens no descriptor. */
uint64_t tl_thread_count(void);

#endif

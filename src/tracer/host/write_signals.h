/* A write to a pipe without a reader, or past the limit on file sizes, raises a signal that kills.
 * The library's writes on the host's threads go between these two calls, and merely fail. */
#ifndef TL_TRACER_HOST_WRITE_SIGNALS_H
#define TL_TRACER_HOST_WRITE_SIGNALS_H

#include <signal.h>

/* Returns the thread's mask as it was. */
sigset_t tl_write_signals_block(void);

/* `result` is how the writing went: 0 or a negative errno. */
void tl_write_signals_restore(const sigset_t *before, int result);

#endif

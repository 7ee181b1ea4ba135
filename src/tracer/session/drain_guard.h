/* Moves a session's buffer out of the way of another process that opens its file, such as a log
 * cleaner (stream/buffer_lease.h). These are for the drain's own thread. */
#ifndef TL_TRACER_SESSION_DRAIN_GUARD_H
#define TL_TRACER_SESSION_DRAIN_GUARD_H

#include "tracer/session/drain_state.h"

/* Moves the buffer if its file has been claimed. Its addresses and contents stay the same, so this
 * may come in the midst of a pass. A move that fails is tried again by the next call. */
void tl_drain_guard_buffer(struct tl_drain *drain);

/* Lets a recorder that follows the trace see the checkpoint. One that has risen may be shown late,
 * but not one that has fallen. */
void tl_drain_show_checkpoint(struct tl_drain *drain);

/* Closes the buffer's file for good, and removes it unless it is to be kept. */
void tl_drain_close_buffer_file(struct tl_drain *drain, bool keep);

#endif

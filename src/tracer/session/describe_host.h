/* Enters in a session's buffer which process this is, and what its threads are called, so that a
 * crash leaves that too. Only the session's own thread calls these; firing threads do nothing. */
#ifndef TL_TRACER_SESSION_DESCRIBE_HOST_H
#define TL_TRACER_SESSION_DESCRIBE_HOST_H

#include "format/buffer/buffer.h"

/* Call before any other thread can reach the buffer. */
void tl_describe_process(struct tl_buffer *buffer);

/* Whose names to read. A thread can be renamed at any time. */
enum tl_naming {
    TL_NAME_NEW_THREADS,
    TL_NAME_A_FEW_AGAIN, /* as well */
    TL_NAME_ALL_THREADS
};

void tl_describe_threads(struct tl_buffer *buffer, enum tl_naming naming);

#endif

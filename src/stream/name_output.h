/* The stage that makes a trace name its own frames.
 *
 * Just before the first event whose stack touches a function, on that event's thread and at its
 * time, it adds the events that describe the function, its module and the process. Events without
 * stacks pass untouched. Each trace needs a stage of its own. */
#ifndef TL_STREAM_NAME_OUTPUT_H
#define TL_STREAM_NAME_OUTPUT_H

#include "format/buffer/buffer.h"
#include "model/output.h"

/* Puts the stage in front of `next`, for events from the buffer, which is borrowed and may be live
 * or left by a crash. With `rundown`, the trace ends with a list of all that is still named. Takes
 * over `next`, and returns NULL if that is NULL or memory ran out. */
struct tl_output *tl_name_output_open(const struct tl_buffer *buffer, bool rundown,
                                      struct tl_output *next);

#endif

/* The output that writes a nettrace stream to a sink. */
#ifndef TL_STREAM_TRACE_OUTPUT_H
#define TL_STREAM_TRACE_OUTPUT_H

#include "model/output.h"
#include "stream/sink.h"

/* The sink is borrowed, and gets nothing before the first flush or full block. Returns NULL if
 * memory ran out. */
struct tl_output *tl_trace_output_open(struct tl_sink *sink, const struct tl_trace_info *info);

#endif

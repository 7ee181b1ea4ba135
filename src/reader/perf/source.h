/* perf.data, as a file or as a pipe, read as a source of events in time order. */
#ifndef TL_READER_PERF_SOURCE_H
#define TL_READER_PERF_SOURCE_H

#include "reader/input.h"

/* The input must outlive the source. */
int tl_perf_open(struct tl_input *input, struct tl_source **out, struct tapline_error *error);

#endif

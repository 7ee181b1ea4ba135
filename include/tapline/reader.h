/* Reading traces: Tapline's and .NET's. Link with -ltapline-reader, which needs no libtapline. */
#ifndef TAPLINE_READER_H
#define TAPLINE_READER_H

#include "event.h"

/* One thread at a time may use a reader. */
struct tapline_reader;

enum tapline_reader_flags {
    TAPLINE_READER_ANY_ORDER = 1 /* faster: events are in time order only within each thread */
};

/* What a trace says about itself. It belongs to the reader, and may grow at its end. */
struct tapline_trace_info {
    uint64_t start_ns;     /* when it began, on the events' clock */
    uint64_t start_utc_ns; /* the same moment since 1970, or 0 if unknown */

    /* Final once tapline_reader_next() has returned TAPLINE_READ_END. */
    uint64_t lost;             /* events that were fired but not recorded */
    uint64_t shortened;        /* events whose strings or arrays were cut to fit */
    uint64_t waited_ns;        /* by the program's threads, for room in a full buffer */
    bool complete;             /* false if a file stops short of its end */
    bool ran_out_of_space;     /* the recording stopped itself before it filled its disk */
    uint64_t complete_from_ns; /* a flight recorder has overwritten no later event; or 0 */
};

/* Opens `count` files as one trace, merged by time. "-" is standard input, and any may be gzipped.
 * The caller owns *out until tapline_reader_close(). Fails with the system's error, -ENOTSUP for
 * another format, -ENODATA for an empty file, -EBADMSG for a damaged header or -EINVAL. */
TAPLINE_API int tapline_reader_open(const char *const *paths, size_t count, uint32_t flags,
                                    struct tapline_reader **out, struct tapline_error *error);

/* Returns enum tapline_read, with *event borrowed until the next call; from a pipe, it waits. A
 * trace that was cut gives every whole event before the cut. A damaged one gives the events before
 * the damage, and then -EBADMSG, or -EILSEQ if the damage is to its compression. */
TAPLINE_API int tapline_reader_next(struct tapline_reader *reader,
                                    const struct tapline_event **event,
                                    struct tapline_error *error);

TAPLINE_API const struct tapline_trace_info *tapline_reader_info(struct tapline_reader *reader);

/* Accepts NULL. */
TAPLINE_API void tapline_reader_close(struct tapline_reader *reader);

#endif

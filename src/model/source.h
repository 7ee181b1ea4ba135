/* A source yields events and losses: from a file, a socket, a session's buffer or other sources. */
#ifndef TL_MODEL_SOURCE_H
#define TL_MODEL_SOURCE_H

#include <tapline/event.h>

/* What a trace says about itself. */
struct tl_trace_info {
    uint64_t start_ns;     /* when it began, on the events' clock */
    uint64_t start_utc_ns; /* the same moment since 1970, or 0 if unknown */
    uint32_t pid;
    uint32_t processors;
    uint32_t pointer_size;

    /* Final once the source has ended. */
    uint64_t shortened;        /* events whose strings or arrays were cut to fit */
    uint64_t waited_ns;        /* by the program's threads, for room in a full buffer */
    uint64_t complete_from_ns; /* a flight recorder has overwritten no event after this; or 0 */
    bool ran_out_of_space;     /* the recording stopped itself before it filled its disk */
    bool complete;             /* the trace has its end */
};

/* Each kind of source embeds this. */
struct tl_source {
    /* Returns enum tapline_read, with *event valid until the next call, or a negative errno value.
     * Events come in time order unless the source was opened with leave to do otherwise. */
    int (*next)(struct tl_source *source, const struct tapline_event **event,
                struct tapline_error *error);
    void (*close)(struct tl_source *source);
    struct tl_trace_info info;
};

#endif

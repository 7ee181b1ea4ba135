/* The tracepoints that a perf.data file describes, and their raw samples as events. */
#ifndef TL_READER_PERF_TRACEPOINTS_H
#define TL_READER_PERF_TRACEPOINTS_H

#include "format/eventheader/decode.h"

/* Zeroed, it knows none. */
struct tl_tracepoints {
    struct tep_handle *formats;
    struct tl_table by_id; /* struct tracepoint *, made at first use */
    struct tl_arena arena;
    struct tl_bytes payload;
    struct tl_eh_decoder eventheader;
    uint64_t shortened; /* events so far whose writer cut them to fit */
};

void tl_tracepoints_free(struct tl_tracepoints *tracepoints);

/* Reads the formats in perf's "tracing data". Fails with -EBADMSG or -ENOMEM. */
int tl_tracepoints_describe(struct tl_tracepoints *tracepoints, struct tl_scan tracing_data,
                            struct tapline_error *error);

/* Sets the event's schema and payload, and its activities if it has any. */
int tl_tracepoints_decode(struct tl_tracepoints *tracepoints, uint64_t id, struct tl_scan raw,
                          struct tapline_event *event, struct tapline_error *error);

#endif

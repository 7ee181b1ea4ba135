/* What the feeds share whose events come as the bytes of a trace, from a socket or a file.
 *
 * A trace says how far it has come only when it has events. So one that has been silent for a while
 * is taken to have nothing left from before that while. */
#ifndef TL_RECORD_TRACE_FEED_H
#define TL_RECORD_TRACE_FEED_H

#include "record/feed.h"

#include <sys/types.h>

/* The kind of feed that embeds this sets the members up to `selection`, and zeroes the rest. */
struct tl_trace_feed {
    struct tl_feed base;

    /* Stores bytes that have arrived and returns how many, or 0 at the end, or -EAGAIN. */
    ssize_t (*read)(struct tl_trace_feed *feed, void *buffer, size_t size,
                    struct tapline_error *error);

    enum tl_tracer_kind kind;
    bool sifts;        /* it drops or changes events, so none may pass it by as a follower */
    bool drops_stacks; /* before .NET 9, the runtime cannot leave them out itself */

    const char *selection; /* which .NET's traces do not state; borrowed, or NULL */

    struct tl_bytes head; /* the first bytes, kept until there are enough to open the decoder */
    size_t head_taken;
    struct tapline_event stackless;
    uint64_t latest_ns; /* of the events so far */
    uint64_t polled_ns;
    uint64_t silent_ns; /* for how long we have been looking in vain */
};

/* Suits the member of struct tl_feed. */
int tl_trace_feed_next(struct tl_feed *base, const struct tapline_event **event,
                       struct tapline_error *error);

/* Once it has ended: did the trace have its end? */
bool tl_trace_feed_is_complete(const struct tl_trace_feed *feed);

void tl_trace_feed_free(struct tl_trace_feed *feed);

#endif

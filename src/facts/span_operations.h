/* Makes spans of .NET's requests, calls and queries, which facts/operations.h reads from events. */
#ifndef TL_FACTS_SPAN_OPERATIONS_H
#define TL_FACTS_SPAN_OPERATIONS_H

#include "facts/operations.h"
#include "facts/span_tracker.h"

/* Zeroed and given `tracker`, it has seen nothing. */
struct tl_span_operations {
    struct tl_span_tracker *tracker;
    struct tl_operation_reader reader;
    uint64_t answered_count; /* of requests whose Stop has yet to come */
    TL_VECTOR(struct tl_querying_thread) threads;
    TL_VECTOR(uint8_t) protocols; /* by process: a bit for each that a request ended with */
};

void tl_span_operations_free(struct tl_span_operations *all);

/* Returns whether the event was one of an operation. */
bool tl_span_operations_take(struct tl_span_operations *all, const struct tapline_event *event,
                             uint32_t thread);

/* Bytes that are sent on a shared connection may be any request's. So an open request is believed
 * to be a stream only if its process has shown that it speaks plain HTTP/1 alone. */
bool tl_span_operations_can_tell_streams(const struct tl_span_operations *all, uint32_t process);

#endif

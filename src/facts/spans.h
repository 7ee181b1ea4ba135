/* Makes spans of Start and Stop events, and follows which span each thread is working for.
 *
 * A span's parent is the open span of its Start's related activity, or of its own activity if that
 * is shared. Without activities, it is the span that its thread was working for. An operation
 * of .NET's libraries names its parent by a W3C span id, and that comes first.
 *
 * A thread works for a span from its Start, or from any event that carries its activity, until an
 * event shows that it has moved on. Whatever happens to the thread in between is the span's,
 * including what was seen from outside and so carries no activity. */
#ifndef TL_FACTS_SPANS_H
#define TL_FACTS_SPANS_H

#include "facts/span_operations.h"

#define TL_SPAN_FACTS                                                                 \
    (TL_BIT(TL_FACT_SPAN_START) | TL_BIT(TL_FACT_SPAN) | TL_BIT(TL_FACT_STRAY_STOP) | \
     TL_BIT(TL_FACT_WORK) | TL_BIT(TL_FACT_LEAD_IN))

struct tl_spans {
    struct tl_span_tracker tracker;
    struct tl_span_operations operations;
};

/* Returns NULL if memory ran out. The other functions set facts->failed if it does. */
struct tl_spans *tl_spans_open(struct tl_facts *facts);

/* These two accept NULL, with which the route lacks its kind. */
void tl_spans_close(struct tl_spans *spans);
struct tl_span_route tl_spans_route(struct tl_spans *spans, const struct tapline_schema *schema);

/* Takes a span's Suspend, Resume or Link. */
void tl_spans_take_step(struct tl_spans *spans, const struct tapline_event *event, uint32_t thread);

static inline void tl_spans_take_stop(struct tl_spans *spans, const struct tapline_event *event,
                                      uint32_t thread, const struct tl_span_route *route)
{
    tl_span_take_stop(&spans->tracker, event, thread, route, &spans->operations.answered_count);
}

static inline void tl_spans_take_other(struct tl_spans *spans, const struct tapline_event *event,
                                       uint32_t thread)
{
    if (spans->tracker.open.count)
        tl_span_take_other(&spans->tracker, event, thread);
}

/* Takes any event that the thread fired. */
static inline void tl_spans_take(struct tl_spans *spans, const struct tapline_event *event,
                                 uint32_t thread, const struct tl_span_route *route)
{
    if (route->is_operation && tl_span_operations_take(&spans->operations, event, thread))
        return;
    if (route->edge == TAPLINE_OPCODE_START)
        tl_span_take_start(&spans->tracker, event, thread, route);
    else if (route->edge)
        tl_spans_take_stop(spans, event, thread, route);
    else if (route->step)
        tl_spans_take_step(spans, event, thread);
    else
        tl_spans_take_other(spans, event, thread);
}

/* Some of the thread's events are missing before `time_ns`. */
void tl_spans_interrupt(struct tl_spans *spans, uint32_t thread, uint64_t time_ns);

/* Emits the spans that are still open, each before its parent. */
void tl_spans_finish(struct tl_spans *spans);

#endif

/* Begins and ends spans, finds their parents, and moves threads between them, by the rules that
 * facts/spans.h states. Spans come by the million, so the usual one allocates nothing, and each of
 * the three tl_span_take_*() is compiled as one piece. */
#ifndef TL_FACTS_SPAN_TRACKER_H
#define TL_FACTS_SPAN_TRACKER_H

#include "facts/span_kinds.h"
#include "facts/span_table.h"
#include "model/open_spans.h"

/* Zeroed, and with `facts` given to it, its table and its kinds, it is empty. Running out of memory
 * sets facts->failed. */
struct tl_span_tracker {
    struct tl_facts *facts;
    struct tl_open_spans open;
    struct tl_span_table table;
    struct tl_slot_index by_activity;
    struct tl_table by_key; /* by hash: the slot of the newest open operation that has it */
    struct tl_span_kinds kinds;

    /* Each thread has a list of the open spans that started on it and are not interleaved. These
     * nest, so the newest is the innermost. */
    TL_VECTOR(uint32_t) innermost;           /* by thread: a slot, or 0 */
    TL_VECTOR(struct tl_slot_links) nesting; /* by slot; the links of slot 0 are never read */

    uint64_t last_id;
    size_t payload_bytes;
};

/* What a span starts with, besides its event. */
struct tl_span_beginning {
    uint32_t kind;
    struct tl_span_meaning meaning;
    uint64_t key;          /* by which its end will find it, or 0 for its activity or thread */
    bool borrows_activity; /* the event has its parent's */
    bool is_request;       /* of ASP.NET Core */
};

void tl_span_tracker_free(struct tl_span_tracker *tracker);

void tl_span_take_start(struct tl_span_tracker *tracker, const struct tapline_event *event,
                        uint32_t thread, const struct tl_span_route *route);

/* A request that has been answered is over before its Stop comes. *answered_count says how many
 * such Stops are due, and falls with each. */
void tl_span_take_stop(struct tl_span_tracker *tracker, const struct tapline_event *event,
                       uint32_t thread, const struct tl_span_route *route,
                       uint64_t *answered_count);

/* Takes any other event, whose activity shows what its thread is working for. */
void tl_span_take_other(struct tl_span_tracker *tracker, const struct tapline_event *event,
                        uint32_t thread);

/* Returns NULL if memory ran out. */
struct tl_span_slot *tl_span_begin(struct tl_span_tracker *tracker,
                                   const struct tapline_event *event, uint32_t thread,
                                   const struct tl_span_beginning *beginning);

/* Ends a span at this event, whose thread then moves on. */
void tl_span_stop(struct tl_span_tracker *tracker, struct tl_span_slot *slot,
                  const struct tapline_event *event, uint32_t thread);

/* Ends a span that has no Stop. */
void tl_span_abandon(struct tl_span_tracker *tracker, struct tl_span_slot *slot, uint64_t end_ns,
                     enum tl_span_outcome outcome);

/* Returns the innermost open span that an activity of the event belongs to, or NULL. A .NET
 * activity without a span of its own belongs to the nearest one on its path. */
struct tl_span_slot *tl_span_by_activity(const struct tl_span_tracker *tracker,
                                         const struct tapline_event *event,
                                         const struct tapline_guid *activity);

/* Returns the open span of the event's process that has this key, or NULL. */
struct tl_span_slot *tl_span_by_key(const struct tl_span_tracker *tracker,
                                    const struct tapline_event *event, uint64_t key);

/* A key of 0 only takes the span's old one away. */
void tl_span_set_key(struct tl_span_tracker *tracker, struct tl_span_slot *slot, uint64_t key);

static inline void tl_span_give_name(const struct tl_span_tracker *tracker, struct tl_span *span,
                                     uint32_t kind)
{
    span->kind = kind;
    span->name = tl_span_kind_name(&tracker->kinds, kind);
}

#endif

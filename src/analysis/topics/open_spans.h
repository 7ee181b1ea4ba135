/* The Start events that wait for their Stop.
 *
 * Two events pair if they have the same type of span, process and activity or, with no activity,
 * thread. Among several, a Stop takes the latest Start of its own thread, and else the latest. */
#ifndef TL_ANALYSIS_TOPICS_OPEN_SPANS_H
#define TL_ANALYSIS_TOPICS_OPEN_SPANS_H

#include "base/table.h"

#include <sys/queue.h>
#include <tapline/event.h>

/* An event that owns what it points to, and has no stack. */
struct tl_kept_event {
    struct tapline_event event;
    uint32_t type;
    struct tapline_guid activity;

    /* While it is open. */
    uint64_t hash;
    struct tl_kept_event *older; /* with the same hash */
    struct tl_kept_event *newer;
    TAILQ_ENTRY(tl_kept_event) by_age;

    uint8_t payload[];
};

/* Returns a copy for the caller to free(), or NULL. */
struct tl_kept_event *tl_event_keep(const struct tapline_event *event, uint32_t type);

/* Zeroed, it is empty. It must not move. */
struct tl_open_spans {
    struct tl_table newest; /* by hash */
    TAILQ_HEAD(, tl_kept_event) by_age;
    size_t bytes;
};

void tl_open_spans_free(struct tl_open_spans *open);

/* Starts that never stop would fill memory, so past 64 MB the oldest is forgotten. False if memory
 * ran out. */
bool tl_open_spans_add(struct tl_open_spans *open, const struct tapline_event *start,
                       uint32_t type);

/* Returns the Stop's Start for the caller to free(), or NULL if it has none. */
struct tl_kept_event *tl_open_spans_take(struct tl_open_spans *open,
                                         const struct tapline_event *stop, uint32_t type);

#endif

/* What the feed of a library session does besides passing events on: it turns on activity ids,
 * keeps the subscriptions alive, takes values out, finds the requests that hang or stream, and
 * reads the thread pool's queue. */
#ifndef TL_RECORD_LIBRARY_EVENTS_H
#define TL_RECORD_LIBRARY_EVENTS_H

#include "record/queue_watch.h"
#include "record/redaction.h"
#include "record/streams.h"
#include "record/subscriptions.h"

/* Zeroed, it may be freed. It must not move. */
struct tl_library_events {
    const struct tl_target *target;
    bool is_launched; /* another feed has its requests, from the first */
    struct tl_side_session activity_ids;
    struct tl_subscriptions subscriptions;
    struct tl_streams streams;
    struct tl_queue_watch queue;
    struct tl_redactor redactor;
    struct tl_request_notes notes;
    uint32_t process_index; /* this and the next are as the session's events have them */
    uint32_t pid;
    struct tapline_event added;
};

/* Call it before the session starts. Fills `rest`, which the caller frees either way, with the part
 * of the selection that the session itself is to have. The target must last until the end. */
int tl_library_events_open(struct tl_library_events *library, const struct tl_target *target,
                           const struct tl_selection *selection, bool is_launched,
                           struct tl_selection *rest, struct tapline_error *error);

/* Takes each event that comes while the session runs. `shift_ns` puts it on our clock. */
void tl_library_events_watch(struct tl_library_events *library, const struct tapline_event *event,
                             int64_t shift_ns);

/* Call it while the session runs, whenever all the events that have arrived have been taken. */
void tl_library_events_catch_up(struct tl_library_events *library);

/* Call it just before the session is stopped. */
void tl_library_events_stop(struct tl_library_events *library);

/* Returns an event to add to the session's, on the process's clock, or NULL. It lasts until the
 * next call. Some are looked for only if all the events that have arrived have been taken. */
const struct tapline_event *tl_library_events_next(struct tl_library_events *library,
                                                   bool is_caught_up, int64_t shift_ns);

/* Is the event one to record, once it has been redacted? */
bool tl_library_event_is_wanted(const struct tl_library_events *library,
                                const struct tapline_event *event);

void tl_library_events_free(struct tl_library_events *library);

#endif

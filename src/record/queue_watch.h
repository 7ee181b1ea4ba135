/* Reads the length of a .NET thread pool's queue, but only while work seems to wait in it.
 *
 * The length comes from the runtime's meter. All readers of a process's meters must share one
 * interval, so reading all the time would shut out a tool that comes later with another. A reading
 * therefore starts once work has begun and no worker has found the queue empty since. It ends when
 * the queue is short, or as soon as the runtime refuses any reader. */
#ifndef TL_RECORD_QUEUE_WATCH_H
#define TL_RECORD_QUEUE_WATCH_H

#include "facts/counter_events.h"
#include "record/side_session.h"
#include "record/trace_feed.h"

#define TL_QUEUE_KEYWORDS 0x2

/* Zeroed, it watches nothing. Times are on our clock. */
struct tl_queue_watch {
    bool is_on;        /* set by the owner, whose session has the pool's events */
    uint64_t busy_ns;  /* the first sign of work since a worker last found none, or 0 */
    uint64_t until_ns; /* the end of the rest between sessions, or of a session without readings */
    bool is_wanted;    /* the event that is being read has one of the pool's readings */
    struct tl_side_session session;
    struct tl_trace_feed trace; /* decodes that */
    struct tl_counter_reader reader;
};

/* Appends the arguments with which TL_METRICS_PROVIDER reads the queue once a second. */
void tl_queue_put_arguments(struct tl_bytes *text);

/* Takes any event of the owner's session. */
void tl_queue_watch_take(struct tl_queue_watch *watch, const struct tapline_event *event,
                         uint64_t time_ns);

/* Starts or ends the session if that is due, without waiting for the process. Call it when all the
 * events that have arrived have been taken. */
void tl_queue_watch_steer(struct tl_queue_watch *watch, const struct tl_target *target);

/* Returns the next of the meter's events that has arrived, or NULL. It lasts until the next call on
 * the watch. */
const struct tapline_event *tl_queue_watch_next(struct tl_queue_watch *watch);

/* Ends any session. The watch may be used again. */
void tl_queue_watch_end(struct tl_queue_watch *watch);

#endif

/* Listeners: sessions whose events go to the program itself, in time order and each exactly once.
 * Decode them with tapline_walk_start(). An event normally arrives within 50 ms of being fired. */
#ifndef TAPLINE_LISTENER_H
#define TAPLINE_LISTENER_H

#include "event.h"
#include "session.h"

/* `event` and its schema are borrowed for the call. A loss has no schema, and `lost` set. */
typedef void tapline_listener_callback(void *context, const struct tapline_event *event);

/* Opens a session as tapline_session_open() does, but without a `path`, and not to overwrite.
 *
 * With a callback, that runs on a thread of the session's own, with all signals blocked. It may
 * fire events, which go to every session but the listeners. Closing delivers the last events and
 * waits for the callback, so from within it that fails with -EDEADLK.
 *
 * With NULL, take the events with tapline_listener_fetch(). Closing counts those that were not
 * fetched as lost, and must not overlap a fetch. A normal exit only stops such a listener. */
TAPLINE_FUNCTION int tapline_listener_open(const struct tapline_session_options *options,
                                           tapline_listener_callback *callback, void *context,
                                           struct tapline_session **out,
                                           struct tapline_error *error)
    TAPLINE_IF_DISABLED(return (*out = NULL, 0));

/* Waits up to `timeout_ms` (negative: without limit) for the next event or loss, which is borrowed,
 * schema and all, until the next call. One thread at a time may fetch, and its own events never
 * wait for room in this session.
 *
 * Returns enum tapline_read, whose END follows tapline_listener_stop(); or -ETIMEDOUT, -EINTR if it
 * was woken, or -EINVAL for another kind of session. */
TAPLINE_FUNCTION int tapline_listener_fetch(struct tapline_session *session, int timeout_ms,
                                            const struct tapline_event **event)
    TAPLINE_IF_DISABLED(return 0);

/* Makes the fetch that is waiting, or else the next one, return -EINTR. Async-signal-safe. */
TAPLINE_FUNCTION void tapline_listener_wake(struct tapline_session *session) TAPLINE_IF_DISABLED();

/* Runs rundown and selects no more events. Fetching then gives the rest, and ends. */
TAPLINE_FUNCTION void tapline_listener_stop(struct tapline_session *session) TAPLINE_IF_DISABLED();

#endif

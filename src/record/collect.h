/* Records a process that is running already: it and its descendants from outside, and its own
 * events by a session if it listens. */
#ifndef TL_RECORD_COLLECT_H
#define TL_RECORD_COLLECT_H

#include "format/ipc/collect.h"
#include "record/engine.h"
#include "record/request.h"

/* The caller sets the members up to `ends_with`, and zeroes the rest. It must not move. */
struct tl_collector {
    struct tl_request request;
    const struct tl_record_callbacks *callbacks; /* borrowed */
    struct tl_target target;
    bool has_chosen_tracer; /* of a process that has two */
    bool with_children;     /* their sessions are recorded too */
    bool is_saved;          /* otherwise the events are only for the callbacks */
    const char *ends_with;  /* or NULL: only the outside view is recorded, while this trace is */

    struct tl_engine engine;
    struct tl_selection selection; /* of the target's own session; empty if it has none */
    struct tl_ipc_collect options;
    int signal_descriptor;
    uint64_t stop_ns;

    struct tl_table members; /* by pid: the state of each process that has had a session */
    uint64_t next_search_ns;
    bool has_searched;
};

/* Checks the request against the target, chooses between its tracers, and sets `selection` and
 * `options`. Fails with -EINVAL if the request cannot be met. tl_collector_start() does this too.
 */
int tl_collector_choose(struct tl_collector *collector, struct tapline_error *error);

/* Starts recording. From now on SIGINT, SIGTERM and SIGHUP stop that. */
int tl_collector_start(struct tl_collector *collector, struct tapline_error *error);

/* Writes the trace to the sink, which may be NULL and is closed, until the recording ends: with the
 * target, at the request's duration, by a trigger or by a signal. engine.summary is then complete.
 */
int tl_collector_run(struct tl_collector *collector, struct tl_sink *sink,
                     struct tapline_error *error);

/* At any stage. */
void tl_collector_close(struct tl_collector *collector);

#endif

/* What the parts of a session's thread share: drain.c moves the events, drain_files.c looks after
 * the output, drain_guard.c after the buffer's file, and drain_triggers.c acts on triggers. None
 * knows the session; they reach it through `owner`. */
#ifndef TL_TRACER_SESSION_DRAIN_STATE_H
#define TL_TRACER_SESSION_DRAIN_STATE_H

#include "base/heap.h"
#include "stream/buffer_file.h"
#include "stream/buffer_source.h"
#include "stream/flight.h"
#include "stream/late_marks.h"
#include "stream/numbered_files.h"
#include "stream/rotation.h"
#include "stream/sink.h"
#include "stream/snapshot_limit.h"
#include "stream/stage.h"
#include "stream/watch.h"
#include "tracer/host/service.h"
#include "tracer/session/recorder.h"

/* What a session has in common with its copies in forked children, in memory that all share. */
struct tl_fork_family {
    _Atomic uint32_t missing;     /* bits of enum tl_missing, set by children */
    _Atomic uint32_t snapshots;   /* how many their triggers have begun */
    _Atomic bool has_left_buffer; /* a child could only empty its buffer's file */
};

/* Borrowed for as long as the drain runs. */
struct tl_drain_plan {
    struct tl_output *listener; /* or NULL, and then: */
    const char *path;           /* or NULL, and then: */
    int descriptor;             /* the session gets its own copy */
    bool is_held;               /* nothing is written until tl_drain_let_go() */
    bool shares_buffer;         /* with the client at that socket, for after a crash */
    bool follows_children;      /* that client wants the events of forked children too */
    uint64_t buffer_bytes;
    const char *buffer_directory;
    const char *fallback_directory; /* for when the path cannot be written; or NULL */
    bool skips_rundown;
    struct tapline_guid recording_id;

    /* NULL if children neither inherit the session nor are followed. Only the process that mapped
     * it unmaps it, so that a child can use it without a lock. */
    struct tl_fork_family *family;
    uint32_t family_head;             /* that process */
    struct tl_late_marks *late_marks; /* the session's; the drain keeps them on its present file */

    /* These need a path. Their strings must last as long as the session. */
    struct tl_retention retention;
    const char *name;     /* of a detached session, or NULL */
    uint64_t duration_ns; /* after which it stops, or 0 */
};

struct tl_drain;

/* What a drain asks of its session. */
struct tl_drain_owner {
    /* Nothing more can be written. Called on the drain's thread. */
    void (*on_failure)(struct tl_drain *drain, const char *reason);

    /* These wait for the host's callbacks, so each is called on a thread of its own. */
    void (*stop)(struct tl_drain *drain);
    void (*run_down)(struct tl_drain *drain); /* before a snapshot */
};

struct tl_trigger_job {
    struct tl_job job;
    pthread_t thread;
    bool is_started;
};

enum tl_pause {
    TL_PAUSE_NONE,
    TL_PAUSE_NO_SPACE,
    TL_PAUSE_NO_FILE, /* it was removed or truncated */
    TL_PAUSE_FAILING
};

struct tl_drain_files {
    struct tl_rotation *rotation; /* part of the drain's output; NULL unless that is a file */
    enum tl_pause pause;
    bool is_refused; /* the pause is that of a write which is being retried */
    bool has_warned;
    uint64_t repeat_until_ns; /* events up to then went to a lost file, and past the watch; or 0 */

    /* For the last pass on a disk that is nearly full. */
    bool uses_reserve;
    bool is_losing;
    struct tl_stage losing;
};

/* Zeroed, it does nothing. */
struct tl_drain_triggers {
    struct tl_watch *watch; /* or NULL; part of the drain's output, except in a flight recorder */
    uint64_t end_ns;        /* of a session with a duration, or 0 */
    bool is_stopping;       /* from then on a flight recorder is drained like any session */
    struct tl_trigger_job stopper;

    /* A flight recorder's events reach the watch through a second reader of its buffer. */
    struct tl_buffer_source *passive_source;
    uint64_t
        *read_chunks; /* the chunks that it has read, which alone may be overwritten; or NULL */

    /* A snapshot in progress. Its thread sets the first flag once it has run rundown, and the drain
     * sets the second once it has filled in the copy. Both are sequentially consistent. */
    struct tl_trigger_job snapshotter;
    _Atomic uint32_t wants_copy;
    _Atomic uint32_t has_copy;
    struct tl_hit hit;
    uint64_t hit_bytes; /* how much the buffer had handed out at the hit */
    struct tl_flight_copy copy;
    struct tl_trace_info outcome; /* has the reason, once there is a copy */
    struct tl_numbered_files snapshots;
    struct tl_snapshot_limit limit;
};

struct tl_drain {
    struct tl_service service;
    struct tl_recorder *recorder;
    const struct tl_drain_owner *owner;
    bool overwrites;
    bool is_listener;
    _Atomic uint32_t is_running; /* the release that clears it publishes `result` and `totals` */
    _Atomic uint32_t may_write;
    _Atomic uint64_t finish_asked_ns;  /* or 0 */
    _Atomic uint64_t last_progress_ns; /* when the output last accepted bytes */

    /* A request for a copy of the buffer. The thread clears the flag once it has filled that in. */
    struct tl_flight_copy *copy;
    _Atomic uint32_t wants_copy;

    /* The thread's own. */
    const struct tl_drain_plan *plan;
    struct tapline_error error;
    int result;
    bool has_started;
    bool had_buffer_file; /* when it last parked */
    struct tl_sink sink;
    struct tl_buffer_file file;
    struct tl_buffer_source *source;
    struct tl_output *output;
    struct tl_drain_files files;
    struct tl_drain_triggers triggers;
    struct tl_heap oldest; /* a flight recorder's scratch */
    uint64_t anchored_ns;
    uint64_t shown_generation; /* of the last checkpoint that was shown on the trace, or 0 */
    uint64_t renamed_ns;       /* when known threads last had their names read again */
    uint64_t shrunk_ns;        /* when the buffer was last cut down to its use, */
    size_t peak_bytes;         /* and how much of it has been in use since */
    struct tapline_session_totals totals;
};

/* These are for the drain's own thread. */

static inline struct tl_trace_info *tl_drain_info(const struct tl_drain *drain)
{
    return &tl_buffer_source_base(drain->source)->info;
}

/* Pairs the cycle counter with the clock in the buffer, and returns that time. */
uint64_t tl_drain_add_anchor(struct tl_drain *drain);

void tl_drain_fill_copy(struct tl_drain *drain, struct tl_flight_copy *copy);

#endif

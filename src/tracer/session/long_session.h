/* Rotation and triggers in a session of this process. The drain's thread calls all of this.
 *
 * That thread must never wait for the host's callbacks, nor spend long on a snapshot. So it starts
 * a short-lived thread for each stop or snapshot, and joins those before it ends. */
#ifndef TL_TRACER_SESSION_LONG_SESSION_H
#define TL_TRACER_SESSION_LONG_SESSION_H

#include "stream/buffer_source.h"
#include "stream/flight.h"
#include "stream/numbered_files.h"
#include "stream/rotation.h"
#include "stream/watch.h"

#include <pthread.h>

struct tl_drain;

struct tl_errand_thread {
    pthread_t thread;
    bool is_started;
    bool has_private_descriptors; /* as the drain's thread had */
};

/* Zeroed, it does nothing. */
struct tl_long_session {
    struct tl_rotation *rotation; /* or NULL; part of the drain's output */
    struct tl_watch *watch;       /* the same, except in a flight recorder */
    uint64_t end_ns;              /* of a session with a duration, or 0 */
    bool is_stopping;             /* from then on a flight recorder is drained like any session */
    struct tl_errand_thread stopper;

    /* A flight recorder's events reach the watch through a second reader of its buffer. */
    struct tl_buffer_source *spectator;
    uint64_t *read_chunks; /* all that may be overwritten; NULL without a spectator */

    /* A snapshot in progress. Its thread sets the first flag once it has run rundown, and the drain
     * sets the second once it has filled in the copy. Both are sequentially consistent. */
    struct tl_errand_thread snapshotter;
    _Atomic uint32_t wants_copy;
    _Atomic uint32_t has_copy;
    uint64_t hit_bytes; /* how much the buffer had handed out at the hit */
    struct tl_flight_copy copy;
    struct tl_numbered_files snapshots;
};

/* Sets drain->output. Fails into drain->error. */
int tl_long_session_open(struct tl_drain *drain);

/* After each window, once it is released. */
int tl_long_session_after_window(struct tl_drain *drain);

/* In a flight recorder, before room is made. */
int tl_long_session_watch_flight(struct tl_drain *drain);

/* May the drain's thread be replaced now? */
bool tl_long_session_is_at_rest(struct tl_drain *drain);

/* Before the last pass, which empties the buffer. */
int tl_long_session_before_last_pass(struct tl_drain *drain);

/* Before the output is closed, and after everything else is. */
void tl_long_session_close(struct tl_drain *drain);
void tl_long_session_join(struct tl_drain *drain);

#endif

/* Keeps a session's DiagnosticSource subscriptions alive, and notes when they were not.
 *
 * A .NET process has one set of them. Any session that uses the provider replaces the set when it
 * starts, and drops it when it ends. The provider's messages tell of each new set, which is ours if
 * it has the line TL_OWN_SUBSCRIPTION. Nothing tells of a drop, so there are two signs: a request
 * stops without the event that tells its route, or another session ends and events soon cease. A
 * set of ActivitySources alone brings no message either, and shows only by the first of those
 * signs.
 *
 * The set is put back by a further session that has the same arguments and no events. Another
 * tool's set is left in place while that tool's session lasts. */
#ifndef TL_RECORD_SUBSCRIPTIONS_H
#define TL_RECORD_SUBSCRIPTIONS_H

#include "observe/task_files.h"
#include "record/request_notes.h"
#include "record/side_session.h"

/* Begins a set's first line, which names no real listener. The line ends with what the set covers,
 * as bits of enum tl_profile_need in hexadecimal. */
#define TL_OWN_SUBSCRIPTION "Tapline/"

/* Zeroed, it watches nothing. Times are on our clock. */
struct tl_subscriptions {
    const struct tl_target *target;
    struct tl_request_notes *notes;
    struct tl_selection selection; /* of the further session; empty if there is nothing to keep */
    unsigned long needs;
    struct tl_side_session renewal;
    uint64_t heard_ns;   /* the last sign that a set was in place */
    uint64_t routed_ns;  /* the same without ActivitySources' events, which tell no route */
    bool lacks_routes;   /* since then, and that has been noted */
    uint64_t stopped_ns; /* the last request */
    uint64_t patience_ns;

    uint64_t set_ns;     /* the last message about a new set */
    uint64_t changed_ns; /* when that came, until that has been judged; or 0 */
    bool is_displaced;   /* the newest set lacks some of ours */
    bool is_own;         /* the newest set is one that we asked for */
    bool awaits_own;     /* the next will be */

    /* A session is known by the thread that sends its events. */
    tl_task_ids watched; /* those whose end may drop the set */
    uint64_t ended_ns;   /* when one was found to have ended, while the set is in doubt; or 0 */
    uint64_t next_check_ns;
};

/* Call it before the session starts whose `selection` that is. The target and the notes must last
 * until the end. */
int tl_subscriptions_watch(struct tl_subscriptions *subscriptions, const struct tl_target *target,
                           const struct tl_selection *selection, struct tl_request_notes *notes,
                           struct tapline_error *error);

/* Takes each of that session's events while it runs. Neither this nor the next waits for the
 * process. */
void tl_subscriptions_take(struct tl_subscriptions *subscriptions,
                           const struct tapline_event *event, uint64_t time_ns);

/* Call it whenever all the events that have arrived have been taken. */
void tl_subscriptions_check(struct tl_subscriptions *subscriptions);

void tl_subscriptions_free(struct tl_subscriptions *subscriptions);

#endif

/* Keeps a session's DiagnosticSource subscriptions alive.
 *
 * A .NET process has one set of them, and drops it when any session that uses the provider ends,
 * also another tool's. Nothing says so, but requests then stop without the event that tells their
 * route. The set is put back by a further session that has the same arguments and no events. */
#ifndef TL_RECORD_SUBSCRIPTIONS_H
#define TL_RECORD_SUBSCRIPTIONS_H

#include "record/side_session.h"

#include <tapline/event.h>

/* Zeroed, it watches nothing. */
struct tl_subscriptions {
    struct tl_selection selection; /* of the further session; empty if there is nothing to keep */
    struct tl_side_session renewal;
    uint64_t heard_ns; /* the last sign that the set was in place */
    uint64_t patience_ns;
};

/* `selection` is that of the session whose events will be watched. */
int tl_subscriptions_watch(struct tl_subscriptions *subscriptions,
                           const struct tl_selection *selection, struct tapline_error *error);

/* Takes each of that session's events while it runs. It never waits for the process. */
void tl_subscriptions_take(struct tl_subscriptions *subscriptions, const struct tl_target *target,
                           const struct tapline_event *event);

void tl_subscriptions_free(struct tl_subscriptions *subscriptions);

#endif

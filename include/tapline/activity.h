/* Activity ids tie together the events of one request, across threads. Everything here is
 * async-signal-safe. */
#ifndef TAPLINE_ACTIVITY_H
#define TAPLINE_ACTIVITY_H

#include "api.h"

struct tapline_activity {
    struct tapline_guid id;
    struct tapline_guid related; /* the activity that caused this one, or zeros */
};

/* Returns an id that is new in this process and, with near certainty, in any other. */
TAPLINE_FUNCTION struct tapline_guid tapline_activity_new_id(void)
    TAPLINE_IF_DISABLED(return TAPLINE_ZERO(tapline_guid));

/* Sets the ids that this thread's events carry from now on. NULL clears them. */
TAPLINE_FUNCTION void tapline_activity_set(const struct tapline_activity *activity)
    TAPLINE_IF_DISABLED();

/* Returns this thread's ids, zeros if it has none. */
TAPLINE_FUNCTION struct tapline_activity tapline_activity_get(void)
    TAPLINE_IF_DISABLED(return TAPLINE_ZERO(tapline_activity));

#endif

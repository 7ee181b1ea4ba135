/* Profiles: names for what each kind of question needs recorded. This is their one table. */
#ifndef TL_RECORD_PROFILES_H
#define TL_RECORD_PROFILES_H

#include "base/bytes.h"
#include "format/ipc/address.h"
#include "model/process.h"

/* What explains a latency spike in a .NET process, at a cost that production can bear. */
#define TL_PROFILES_DOTNET_DEFAULT "gc,locks,threadpool,exceptions,requests,database"

/* Without it, EventSource gives Start and Stop events no activity ids. */
#define TL_TASKS_PROVIDER "System.Threading.Tasks.TplEventSource"
#define TL_ACTIVITY_IDS TL_TASKS_PROVIDER ":0x80:4"

/* What a profile needs besides providers. */
enum tl_profile_need {
    TL_NEEDS_CPU = 1,   /* samples from outside */
    TL_NEEDS_WAITS = 2, /* waits from outside */
    TL_NEEDS_HOOKS = 4, /* in a native program that is launched */
    TL_NEEDS_ALLOCATION_HOOKS = 8,

    /* From a .NET process's libraries; see record/library_session.h. */
    TL_NEEDS_REQUESTS = 16,
    TL_NEEDS_SQL = 32,
    TL_NEEDS_ACTIVITIES = 64,
    TL_NEEDS_LOGS = 128,
    TL_NEEDS_POOL_QUEUE = 256,
    TL_NEEDS_MAPPER = 512,      /* Entity Framework's own events; it depends on the process */
    TL_NEEDS_POOL_WATCH = 1024, /* the queue's length, only while work seems to wait */

    TL_NEEDS_ACTIVITY_IDS = TL_NEEDS_REQUESTS | TL_NEEDS_SQL,
    TL_NEEDS_OUTSIDE = TL_NEEDS_CPU | TL_NEEDS_WAITS
};

struct tl_profile {
    const char *name;       /* NULL ends the table */
    const char *alias;      /* dotnet-trace's name, or NULL */
    unsigned needs;         /* enum tl_profile_need */
    const char *providers;  /* in the syntax of TAPLINE_PROVIDERS; may be empty */
    const char *in_tapline; /* what a Tapline program needs instead, or NULL */
};

/* By name or alias, in any letter case; NULL if there is none. */
const struct tl_profile *tl_profile_find(const char *name);

/* Appends the providers of the comma-separated profiles to `providers`, a list in the syntax of
 * TAPLINE_PROVIDERS that may be empty. Returns all that they need, or fails with -EINVAL or
 * -ENOMEM. */
int tl_profiles_expand(const char *names, enum tl_tracer_kind kind, struct tl_bytes *providers,
                       struct tapline_error *error);

/* What those of the profiles that exist need. `names` may be NULL. */
unsigned tl_profiles_needs(const char *names);

/* Does the trace say that the profile of a topic was recorded of this process? */
bool tl_profile_was_on(const struct tl_profile *profile, const struct tl_process *process);

#endif

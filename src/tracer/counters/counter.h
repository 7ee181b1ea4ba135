/* Counters as the library sees them: their values, and the groups that publish them. */
#ifndef TL_TRACER_COUNTERS_COUNTER_H
#define TL_TRACER_COUNTERS_COUNTER_H

#include <stdalign.h>
#include <stdatomic.h>
#include <tapline/counter.h>
#include <tapline/session.h>

enum {
    TL_COUNTER_STRIPES = 16,
    TL_COUNTER_STRIPE_BYTES = 64 /* a cache line */
};

struct tapline_counter {
    /* The value is their total. Each processor adds to a sum's own stripe, so that threads do not
     * contend; a gauge uses the first alone, so that setting it is one store. */
    struct {
        alignas(TL_COUNTER_STRIPE_BYTES) _Atomic double value;
    } stripes[TL_COUNTER_STRIPES];

    /* Constant. */
    struct tapline_counter_options options; /* its strings follow this struct */
    bool shows_rate;                        /* a sum that is published as a gauge of its rate */

    /* Under the publisher's lock. */
    struct tl_counter_group *group;
    struct tapline_counter *next;
    double published[TAPLINE_MAX_SESSIONS]; /* the value that each slot last had; NAN if none yet */
    bool is_closed;                         /* by its own poll function; freed when that returns */
};

/* Makes and publishes a counter from checked options, without acting on the settings. */
int tl_counter_open(const struct tapline_counter_options *options, bool shows_rate,
                    struct tapline_counter **out, struct tapline_error *error);

/* What has been added and set; a poll function is not asked. */
double tl_counter_value(const struct tapline_counter *counter);

/* Adds the counters of the process itself, the first time that it is called. */
void tl_counters_add_built_in(void);

#endif

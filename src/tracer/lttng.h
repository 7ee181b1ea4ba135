/* LTTng-UST as a destination. A probe is itself a call site of an LTTng tracepoint: LTTng keeps its
 * state in the low half of the probe's listeners, and its callbacks beside them. */
#ifndef TL_TRACER_LTTNG_H
#define TL_TRACER_LTTNG_H

#include "model/pack.h"
#include "tracer/lttng_library.h"

/* All that sends one schema's events. */
struct tl_lttng_route {
    const struct tapline_schema *schema;
    const struct tl_pack_plan *plan;
    bool takes_callers_values; /* as they are, provided that no pointer among them is NULL */
    bool has_pointers;
};

struct tl_lttng_route tl_lttng_route(const struct tapline_schema *schema,
                                     const struct tl_pack_plan *plan);

/* These three need the registry locked. */

/* Offers the library's tracepoints to later attachments. */
void tl_lttng_add_library(const struct tl_lttng_library *library);

/* Makes the probe a call site of its schema's tracepoint, or else of the generic one, unless it is
 * one already or there is neither. */
void tl_lttng_attach(const struct tl_lttng_route *route, struct tapline_probe *probe);
void tl_lttng_detach(struct tapline_probe *probe);

/* As async-signal-safe as LTTng is, but may change errno. */
void tl_lttng_fire(const struct tl_lttng_route *route, const struct tapline_probe *probe,
                   const struct tapline_value *values);

#endif

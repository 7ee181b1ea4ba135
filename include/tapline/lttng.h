/* What generated code and LTTng provider libraries share with libtapline. */
#ifndef TAPLINE_LTTNG_H
#define TAPLINE_LTTNG_H

#include "fire.h"

/* Every tracepoint takes this argument, as LTTng spells it. For a schema of single numbers it is
 * the packed payload, and for any other, one struct tapline_value for each field of the tracepoint.
 */
#define TAPLINE_LTTNG_ARGUMENTS const void *, data

/* As a fingerprint: the generic tracepoint. */
#define TAPLINE_LTTNG_ANY_SCHEMA 1

/* One tracepoint of a provider library. The library exports a list of these, ended by zeros, as
 * `tapline_lttng_tracepoints_1`; the number rises with any change to this contract. */
struct tapline_lttng_tracepoint {
    uint64_t fingerprint; /* of the schema that it was generated from */
    const char *provider;
    const char *event;
};

/* Loads libPREFIX_lttng.so if it and LTTng can be found, for the probes that are bound from now on.
 * `prefix` must be a constant of the calling module, whose folder and run path are searched. */
TAPLINE_FUNCTION void tapline_lttng_load(const char *prefix) TAPLINE_IF_DISABLED();

#endif

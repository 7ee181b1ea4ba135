/* LTTng-UST, in its fastest form: the probes are in the program, and their call sites inline. */
#define _LGPL_SOURCE
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "tracepoints.h"

#define fire_integers(first, second) lttng_ust_tracepoint(bench, integers, first, second)
#define fire_text(value) lttng_ust_tracepoint(bench, text, value)

#include "loops.h"

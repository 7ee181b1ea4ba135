/* The events of bench.man for LTTng-UST, which includes this file many times over. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER bench
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "tracepoints.h"

#if !defined(BENCH_TRACEPOINTS_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define BENCH_TRACEPOINTS_H

#include <lttng/tracepoint.h>

/* clang-format off */
LTTNG_UST_TRACEPOINT_EVENT(bench, integers,
    LTTNG_UST_TP_ARGS(int32_t, first, int32_t, second),
    LTTNG_UST_TP_FIELDS(
        lttng_ust_field_integer(int32_t, first, first)
        lttng_ust_field_integer(int32_t, second, second)))

LTTNG_UST_TRACEPOINT_EVENT(bench, text,
    LTTNG_UST_TP_ARGS(const char *, text),
    LTTNG_UST_TP_FIELDS(lttng_ust_field_string(text, text)))
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>

/* The one tracepoint for all events that have none of their own. Its first four fields are those
 * of the .NET runtime's DotNETRuntime:EventSource. */
#define LTTNG_UST_TRACEPOINT_PROVIDER Tapline
/* clang-format off */
#define TAPLINE_LTTNG_EVENTS                       \
    TAPLINE_LTTNG_CLASS(Tapline, EventSource,      \
        TAPLINE_LTTNG_INTEGER(EventID, int32_t, 0) \
        TAPLINE_LTTNG_TEXT(EventName, 1)           \
        TAPLINE_LTTNG_TEXT(EventSourceName, 2)     \
        TAPLINE_LTTNG_TEXT(Payload, 3)             \
        TAPLINE_LTTNG_INTEGER(Level, uint8_t, 4))  \
    TAPLINE_LTTNG_EVENT(Tapline, EventSource, EventSource, INFO)
/* clang-format on */
#include <tapline/lttng_provider.h>

const struct tapline_lttng_tracepoint tapline_lttng_tracepoints_1[] = {
    {TAPLINE_LTTNG_ANY_SCHEMA, "Tapline", "EventSource"},
    {0, NULL, NULL},
};

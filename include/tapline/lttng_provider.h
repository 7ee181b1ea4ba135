/* For LTTng provider libraries only. Each time this file is included with TAPLINE_LTTNG_EVENTS
 * defined, it makes the probes for those classes and events of LTTNG_UST_TRACEPOINT_PROVIDER.
 *
 * LTTng makes probes by reading a header many times. That header is this one, so a provider
 * library is a single source file. */

/* Most of this is LTTng's code, which a build's own warnings should not judge. */
#pragma GCC system_header

#ifndef TAPLINE_LTTNG_PROVIDER_H
#define TAPLINE_LTTNG_PROVIDER_H

#include "lttng.h"

#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_PROVIDER_HIDDEN_DEFINITION
#include <lttng/tracepoint.h>
#include <lttng/ust-events.h>

/* A probe is LTTng's tracepoint structure, with our listeners in the padding after its state. */
#define TAPLINE_LTTNG_SAME_PLACE(theirs, ours) \
    (offsetof(struct lttng_ust_tracepoint, theirs) == offsetof(struct tapline_probe, ours))
_Static_assert(TAPLINE_LTTNG_SAME_PLACE(provider_name, lttng_provider) &&
                   TAPLINE_LTTNG_SAME_PLACE(event_name, lttng_event) &&
                   TAPLINE_LTTNG_SAME_PLACE(state, listeners) &&
                   TAPLINE_LTTNG_SAME_PLACE(probes, lttng_callbacks) &&
                   TAPLINE_LTTNG_SAME_PLACE(signature, lttng_signature) &&
                   sizeof(((struct lttng_ust_tracepoint *)0)->state) == sizeof(uint32_t),
               "Tapline does not know this version of LTTng-UST");

TAPLINE_API const struct tapline_lttng_tracepoint tapline_lttng_tracepoints_1[];

#define TAPLINE_LTTNG_CLASS(provider, name, fields)                                              \
    LTTNG_UST_TRACEPOINT_EVENT_CLASS(provider, name, LTTNG_UST_TP_ARGS(TAPLINE_LTTNG_ARGUMENTS), \
                                     LTTNG_UST_TP_FIELDS(lttng_ust_field_unused(data) fields))

#define TAPLINE_LTTNG_EVENT(provider, class_name, name, level)                      \
    LTTNG_UST_TRACEPOINT_EVENT_INSTANCE(provider, class_name, provider, name,       \
                                        LTTNG_UST_TP_ARGS(TAPLINE_LTTNG_ARGUMENTS)) \
    LTTNG_UST_TRACEPOINT_LOGLEVEL(provider, name, LTTNG_UST_TRACEPOINT_LOGLEVEL_##level)

/* A field's source is one of these three. */
#define TAPLINE_PACKED(type, offset)                                                        \
    (((const struct __attribute__((packed, may_alias)) { type at; } *)((const char *)data + \
                                                                       (offset)))           \
         ->at)
#define TAPLINE_NUMBER(type, member, index) ((type)TAPLINE_VALUE(index).as.member)
#define TAPLINE_VALUE(index) (((const struct tapline_value *)data)[index])

/* LTTng would print a NULL string as "(null)", and follow a NULL list. */
#define TAPLINE_LTTNG_START(value) ((value).as.pointer ? (const char *)(value).as.pointer : "")
#define TAPLINE_LTTNG_LENGTH(value) ((value).as.pointer ? (value).count : 0)

#define TAPLINE_LTTNG_INTEGER(name, type, number) lttng_ust_field_integer(type, name, number)
#define TAPLINE_LTTNG_HEX_INTEGER(name, type, number) \
    lttng_ust_field_integer_hex(type, name, number)
#define TAPLINE_LTTNG_REAL(name, type, number) lttng_ust_field_float(type, name, number)
#define TAPLINE_LTTNG_TEXT(name, value) lttng_ust_field_string(name, TAPLINE_LTTNG_START(value))
#define TAPLINE_LTTNG_LIST(name, type, value)                                  \
    lttng_ust_field_sequence(type, name, TAPLINE_LTTNG_START(value), uint32_t, \
                             TAPLINE_LTTNG_LENGTH(value))
#define TAPLINE_LTTNG_HEX_LIST(name, type, value)                                  \
    lttng_ust_field_sequence_hex(type, name, TAPLINE_LTTNG_START(value), uint32_t, \
                                 TAPLINE_LTTNG_LENGTH(value))
#define TAPLINE_LTTNG_ARRAY(name, type, value, count) \
    lttng_ust_field_array(type, name, TAPLINE_LTTNG_START(value), count)

#endif

#if defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
TAPLINE_LTTNG_EVENTS
#elif defined(TAPLINE_LTTNG_EVENTS)
#define LTTNG_UST_TRACEPOINT_INCLUDE <tapline/lttng_provider.h>
#include <lttng/tracepoint-event.h>
#undef TAPLINE_LTTNG_EVENTS
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#endif

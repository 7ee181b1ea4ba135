/* What a span stands for, where the program's libraries say so. */
#ifndef TL_FACTS_SPAN_MEANING_H
#define TL_FACTS_SPAN_MEANING_H

#include <stdbool.h>
#include <stdint.h>

/* OpenTelemetry's span kinds, in its order. A server span is a request that the program serves. */
enum tl_span_role {
    TL_SPAN_INTERNAL,
    TL_SPAN_SERVER,
    TL_SPAN_CLIENT,
    TL_SPAN_PRODUCER,
    TL_SPAN_CONSUMER,
    TL_SPAN_ROLES
};

static inline const char *tl_span_role_name(enum tl_span_role role)
{
    static const char *const names[TL_SPAN_ROLES] = {"internal", "server", "client", "producer",
                                                     "consumer"};
    return names[role];
}

/* Of a request or a call whose name has the form that is given here. */
enum tl_span_protocol {
    TL_SPAN_NO_PROTOCOL,
    TL_SPAN_HTTP, /* the method, a space, and a server's route or the host that a client called */
    TL_SPAN_SQL   /* the statement without its values, where the driver tells it */
};

/* W3C Trace Context. Each id is 0 if it is unknown. Printed in hexadecimal, the high half first,
 * the numbers give the ids' usual form. */
struct tl_trace_ids {
    uint64_t trace_high;
    uint64_t trace_low;
    uint64_t span;
    uint64_t parent_span;
};

static inline bool tl_has_trace_id(const struct tl_trace_ids *ids)
{
    return ids->trace_high || ids->trace_low;
}

/* Any of this may be learnt as late as the span's end. */
struct tl_span_meaning {
    struct tl_trace_ids ids;
    enum tl_span_role role;
    enum tl_span_protocol protocol;
    uint16_t status;    /* of HTTP, or 0 */
    bool is_idle;       /* it waits for work, or lasts as long as a connection */
    bool is_stream;     /* a request that went on when no client waited for its response to begin */
    bool is_unanswered; /* one whose client was seen waiting for that; neither need be known */
    const char *path;   /* of a request that never ended, as in "GET /orders/7"; otherwise NULL */
};

#endif

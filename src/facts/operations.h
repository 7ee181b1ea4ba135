/* Reads what .NET's libraries say of their operations: requests, outgoing calls, queries and the
 * spans of an ActivitySource. See model/diagnostic_source.h for the events.
 *
 * One schema carries all of these, and an operation often ends in another async context than it
 * began in. So its events are told apart by their payloads, and paired by a key in those. */
#ifndef TL_FACTS_OPERATIONS_H
#define TL_FACTS_OPERATIONS_H

#include "base/intern.h"
#include "facts/span_meaning.h"

#include <tapline/event.h>

enum tl_operation_step {
    TL_OPERATION_FOREIGN, /* it is none of the events that we ask for */
    TL_OPERATION_ECHO,    /* it repeats what another event says */
    TL_OPERATION_BEGIN,
    TL_OPERATION_END,

    /* Entity Framework announces a query, and then its driver may announce the same one. */
    TL_OPERATION_BEGIN_MAPPED_QUERY,
    TL_OPERATION_BEGIN_QUERY,

    /* Npgsql sends a statement's text and then, from the same thread, the start of its span. */
    TL_OPERATION_STATEMENT,
    TL_OPERATION_BEGIN_STATED,

    /* These are about the request that the event belongs to. */
    TL_OPERATION_IDENTIFY_REQUEST,
    TL_OPERATION_DELAY_REQUEST, /* its client is waiting */
    TL_OPERATION_ANSWER_REQUEST,
    TL_OPERATION_END_REQUEST
};

struct tl_operation {
    enum tl_operation_step step;
    uint64_t key; /* by which its end finds it; for an Activity, its span id */
    struct tl_span_meaning meaning;
    const char *name;         /* or "" */
    const char *route_values; /* for tl_route_put() */
    bool is_multiplexed;      /* a request that ends came over HTTP/2 or later */
    bool is_encrypted;        /* it came over TLS */
};

/* Zeroed, it is ready. An operation's texts last until the next is read. */
struct tl_operation_reader {
    struct tl_bytes texts;
    struct tl_bytes name;
    const struct tl_intern *known_names; /* for tl_route_put(); borrowed, or NULL */
};

void tl_operation_reader_free(struct tl_operation_reader *reader);

bool tl_operations_come_from(const struct tapline_schema *schema);

/* Stores the event's first text, cut to fit, or "". */
void tl_event_first_text(const struct tapline_event *event, char *text, size_t capacity);

/* False if memory ran out. */
bool tl_operation_read(struct tl_operation_reader *reader, const struct tapline_event *event,
                       struct tl_operation *out);

/* Returns "GET /orders/{id}" for a request's Start and its end or, without an end, "GET /orders/7".
 * The text lasts until the reader's next use, and is NULL if memory ran out. */
const char *tl_operation_name_request(struct tl_operation_reader *reader,
                                      const struct tapline_event *start,
                                      const struct tl_operation *end);

#endif

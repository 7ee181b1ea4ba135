/* The providers through which .NET's libraries tell of requests, queries and log messages, and what
 * we ask of them. record/library_session.c asks, and facts/operations.c reads the answers.
 *
 * DiagnosticSource's provider takes lines of the form "listener/event@carrier:-properties". It
 * sends only the properties that are named, each as a key and a text. The key is a path's last
 * word. */
#ifndef TL_MODEL_DIAGNOSTIC_SOURCE_H
#define TL_MODEL_DIAGNOSTIC_SOURCE_H

#include <stdint.h>

#define TL_DIAGNOSTIC_SOURCE "Microsoft-Diagnostics-DiagnosticSource"
#define TL_ASPNET_HOSTING "Microsoft.AspNetCore.Hosting"
#define TL_NPGSQL_TEXT "Npgsql.Sql"
#define TL_DOTNET_LOGGING "Microsoft-Extensions-Logging"
#define TL_HTTP_CLIENT "System.Net.Http"

/* Follows a provider's name, for its events that have no keyword. EventSource gives every event
 * these bits, and .NET 6 sends nothing for a mask of 0. */
#define TL_PLAIN_EVENTS ":0xF00000000000:4"

/* DiagnosticSource's events about subscriptions, and the listener of ASP.NET Core. */
#define TL_SUBSCRIPTION_MESSAGE "Message"
#define TL_NEW_LISTENER "NewDiagnosticListener"
#define TL_ASPNET_LISTENER "Microsoft.AspNetCore"

/* The recorder's own events, by their ids. The first two have the activity of a request that is
 * still open. See record/streams.h and record/subscriptions.h. */
#define TL_REQUESTS_PROVIDER "Tapline-Requests"
enum tl_request_note_kind {
    TL_NOTE_ANSWERING = 1, /* no client is waiting for the start of its response */
    TL_NOTE_UNANSWERED,    /* one is */
    TL_NOTE_EARLIER,       /* with a struct tl_earlier_clients, which replaces any before */
    TL_NOTE_DISPLACED      /* our subscriptions may have been missing for a moment, or still are */
};

/* The clients that sent something before the recording, and have had no answer since. */
struct tl_earlier_clients {
    uint64_t count;
    uint64_t longest_ns;
    uint64_t longest_first_ns; /* among those that have never had any; or 0 */
};

/* The key of a statement's text. */
#define TL_SQL_KEY "CommandText"

/* The other keys that we ask for. A recording holds the values of no further ones. */
#define TL_PLAIN_KEYS                                                                          \
    "Id", "ParentSpanId", "Kind", "DisplayName", "StatusCode", "Route", "Method", "Authority", \
        "CommandId", "OperationId", "LoggingRequestId", "Protocol", "IsHttps"

/* The instruments of the runtime's own meter that show a backlog in the thread pool. */
#define TL_POOL_QUEUE_INSTRUMENT "dotnet.thread_pool.queue.length"
#define TL_POOL_DONE_INSTRUMENT "dotnet.thread_pool.work_item.count"

/* A backlog has that many items. A quiet pool does so little that fewer would seem a long wait. */
#define TL_POOL_LEAST_QUEUED 4

#endif

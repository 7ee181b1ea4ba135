#include "record/library_session.h"

#include "attach/target.h"
#include "base/error.h"
#include "model/diagnostic_source.h"
#include "model/runtime.h"
#include "record/mappers.h"
#include "record/queue_watch.h"
#include "record/session_feed.h"
#include "record/subscriptions.h"

enum {
    FIRST_WITH_RUNTIME_METER =
        9 /* in some older ones, asking would shut others out of all meters */
};

/* A subscription to a request's or a call's own Start would have the library make an Activity, and
 * so send a traceparent header, where it did not. These older events make none, and give the ids of
 * the one that is there anyway. */
#define INCOMING TL_ASPNET_LISTENER "/" TL_ASPNET_HOSTING "."
#define OUTGOING "HttpHandlerDiagnosticListener/System.Net.Http."
#define IDS "*Activity.Id;*Activity.ParentSpanId"
#define ANSWER                                                      \
    IDS ";httpContext.Request.Protocol;httpContext.Request.IsHttps" \
        ";httpContext.Response.StatusCode;Route=httpContext.Request.RouteValues.*Enumerate"

#define ENTITY_FRAMEWORK \
    "Microsoft.EntityFrameworkCore/Microsoft.EntityFrameworkCore.Database.Command.Command"
#define NEW_SQL_CLIENT "SqlClientDiagnosticListener/Microsoft.Data.SqlClient.WriteCommand"
#define OLD_SQL_CLIENT "SqlClientDiagnosticListener/System.Data.SqlClient.WriteCommand"
#define STATEMENT ";*Activity.Id;Command." TL_SQL_KEY

/* "Propagate" has activities made without their tags, and without marking them as sampled. */
#define ACTIVITY "-Propagate:-Id;ParentSpanId;Kind;DisplayName"

/* See model/diagnostic_source.h. No line names a query string, a header or a parameter. */
static const struct {
    unsigned need;
    const char *line;
} subscriptions[] = {
    {TL_NEEDS_REQUESTS, INCOMING "EndRequest:-" ANSWER},
    {TL_NEEDS_REQUESTS, INCOMING "UnhandledException:-" ANSWER},
    {TL_NEEDS_REQUESTS, OUTGOING "Request@Activity1Start:-LoggingRequestId;" IDS
                                 ";Request.Method.Method;Request.RequestUri.Authority"},
    {TL_NEEDS_REQUESTS, OUTGOING "Response@Activity1Stop:-LoggingRequestId;Response.StatusCode"},
    {TL_NEEDS_MAPPER, ENTITY_FRAMEWORK "Executing:-CommandId" STATEMENT},
    {TL_NEEDS_MAPPER, ENTITY_FRAMEWORK "Executed:-CommandId"},
    {TL_NEEDS_MAPPER, ENTITY_FRAMEWORK "Error:-CommandId"},
    {TL_NEEDS_MAPPER, ENTITY_FRAMEWORK "Canceled:-CommandId"},
    {TL_NEEDS_SQL, NEW_SQL_CLIENT "Before:-OperationId" STATEMENT},
    {TL_NEEDS_SQL, NEW_SQL_CLIENT "After:-OperationId"},
    {TL_NEEDS_SQL, NEW_SQL_CLIENT "Error:-OperationId"},
    {TL_NEEDS_SQL, OLD_SQL_CLIENT "Before:-OperationId" STATEMENT},
    {TL_NEEDS_SQL, OLD_SQL_CLIENT "After:-OperationId"},
    {TL_NEEDS_SQL, OLD_SQL_CLIENT "Error:-OperationId"},
    {TL_NEEDS_SQL, "[AS]Npgsql/-Propagate:-Id;ParentSpanId"},
    {TL_NEEDS_ACTIVITIES, "[AS]*/" ACTIVITY}};

static void list_subscriptions(unsigned needs, struct tl_bytes *text)
{
    needs &= TL_NEEDS_REQUESTS | TL_NEEDS_SQL | TL_NEEDS_MAPPER | TL_NEEDS_ACTIVITIES;
    if (!needs)
        return;
    tl_bytes_printf(
        text, TL_DIAGNOSTIC_SOURCE ":0x3:4:FilterAndPayloadSpecs=\"" TL_OWN_SUBSCRIPTION "%x\n",
        needs);
    for (size_t i = 0; i < TL_COUNT_OF(subscriptions); i++)
        if (subscriptions[i].need & needs)
            tl_bytes_printf(text, "%s\n", subscriptions[i].line);
    text->size--;
    tl_bytes_text(text, "\",");
}

/* The queue's length comes from the meter, not from the EventCounter, since asking for that would
 * change the interval for everyone else who reads the runtime's counters. */
static void list_providers(unsigned needs, bool is_launched, struct tl_bytes *text)
{
    list_subscriptions(needs, text);
    if (needs & TL_NEEDS_ACTIVITY_IDS && !(is_launched && needs & TL_NEEDS_REQUESTS))
        tl_bytes_text(text, TL_ACTIVITY_IDS ",");
    if (needs & TL_NEEDS_REQUESTS)
        tl_bytes_printf(text, "%s," TL_HTTP_CLIENT TL_PLAIN_EVENTS ",",
                        is_launched ? TL_ASPNET_HOSTING TL_PLAIN_EVENTS : TL_REQUEST_PROVIDERS);
    if (needs & TL_NEEDS_SQL)
        tl_bytes_text(text, TL_NPGSQL_TEXT TL_PLAIN_EVENTS ",");
    if (needs & TL_NEEDS_LOGS)
        tl_bytes_text(text, TL_DOTNET_LOGGING ":0x4:5:FilterSpecs=UseAppFilters,");
    if (needs & TL_NEEDS_POOL_QUEUE) {
        tl_bytes_printf(text, TL_METRICS_PROVIDER ":%#x:4:", TL_QUEUE_KEYWORDS);
        tl_queue_put_arguments(text);
        tl_bytes_text(text, ",");
    } else if (needs & TL_NEEDS_POOL_WATCH) {
        tl_bytes_text(text, TL_DOTNET_RUNTIME ":0x10000:4,");
    }
    text->size -= text->size > 0;
}

static int choose(const struct tl_request *request, unsigned needs, bool is_launched,
                  struct tl_selection *chosen, struct tapline_error *error)
{
    struct tl_bytes text = {0};
    struct tl_selection all = {0};
    list_providers(needs, is_launched, &text);
    int result = text.failed ? tl_fail_memory(error) : 0;
    if (result == 0 && text.size)
        result = tl_selection_parse(&all, tl_bytes_string(&text), TL_SYNTAX_TAPLINE, error);
    for (size_t i = 0; result == 0 && i < tl_selection_count(&all); i++) {
        const struct tl_rule *rule = tl_selection_rule(&all, i);
        struct tapline_filter filter = rule->filter;
        filter.keywords = tl_rule_keywords(rule, &(struct tl_provider_names){0}, NULL);
        if (!tl_request_names(request, filter.provider) ||
            strcmp(filter.provider, TL_DOTNET_RUNTIME) == 0) /* those events are only watched */
            result = tl_selection_add(chosen, &filter, error);
    }
    tl_selection_free(&all);
    tl_bytes_free(&text);
    return result;
}

int tl_library_session_open(const struct tl_request *request, const struct tl_target *target,
                            bool is_launched, struct tl_feed **out, struct tapline_error *error)
{
    *out = NULL;
    struct tl_selection selection = {0};
    struct tl_ipc_collect collect = {
        .buffer_mb = request->buffer_mb ? request->buffer_mb : TL_IPC_USUAL_BUFFER_MB,
        .stacks = request->stacks ? request->stacks : TAPLINE_SWITCH_OFF};
    struct tl_session_feed_options options = {target, &collect, &selection,
                                              .purpose = TL_SESSION_FOR_LIBRARIES,
                                              .is_launched = is_launched};
    unsigned needs = tl_request_needs_of_dotnet(request);
    const unsigned meter_needs = TL_NEEDS_POOL_QUEUE | TL_NEEDS_POOL_WATCH;
    if (needs & meter_needs && (tl_request_names(request, TL_METRICS_PROVIDER) ||
                                tl_target_dotnet_version(target) < FIRST_WITH_RUNTIME_METER))
        needs &= ~meter_needs;
    if (needs & TL_NEEDS_SQL && !tl_maps_only_to_npgsql(target->pid))
        needs |= TL_NEEDS_MAPPER;
    int result = choose(request, needs, is_launched, &selection, error);
    if (result == 0 && tl_selection_count(&selection))
        result = tl_session_feed_open(&options, out, error);
    tl_selection_free(&selection);
    return result;
}

#include "facts/operations.h"

#include "base/hash_index.h"
#include "base/text.h"
#include "facts/route.h"
#include "model/diagnostic_source.h"
#include "model/sql.h"

#include <stdlib.h>

enum {
    HTTP_SWITCHING_PROTOCOLS = 101,
    HTTP_NOT_FOUND = 404,
    ID_DIGITS = 16,      /* in a span id, and in half a trace id */
    LONGEST_PATH = 1024, /* bytes of it, or of its method, that a name is made from */
};

/* What an event may hold: its two leading fields, and then its arguments. */
enum property {
    SOURCE,
    EVENT,
    ID,
    PARENT,
    KIND,
    DISPLAY_NAME,
    STATUS,
    ROUTE,
    PROTOCOL,
    IS_HTTPS,
    METHOD,
    AUTHORITY,
    COMMAND_ID,
    OPERATION_ID,
    CALL_ID,
    SQL,
    PROPERTIES
};

static const char *const keys[PROPERTIES] = {[ID] = "Id",
                                             [PARENT] = "ParentSpanId",
                                             [KIND] = "Kind",
                                             [DISPLAY_NAME] = "DisplayName",
                                             [STATUS] = "StatusCode",
                                             [ROUTE] = "Route",
                                             [PROTOCOL] = "Protocol",
                                             [IS_HTTPS] = "IsHttps",
                                             [METHOD] = "Method",
                                             [AUTHORITY] = "Authority",
                                             [COMMAND_ID] = "CommandId",
                                             [OPERATION_ID] = "OperationId",
                                             [CALL_ID] = "LoggingRequestId",
                                             [SQL] = TL_SQL_KEY};

void tl_operation_reader_free(struct tl_operation_reader *reader)
{
    tl_bytes_free(&reader->texts);
    tl_bytes_free(&reader->name);
}

bool tl_operations_come_from(const struct tapline_schema *schema)
{
    return strcmp(schema->provider, TL_DIAGNOSTIC_SOURCE) == 0 ||
           strcmp(schema->provider, TL_NPGSQL_TEXT) == 0 ||
           strcmp(schema->provider, TL_REQUESTS_PROVIDER) == 0;
}

static bool next_text(struct tapline_walk *walk, struct tapline_item *item)
{
    while (tapline_walk_next(walk, item) > 0)
        if (item->kind == TAPLINE_ITEM_TEXT16 || item->kind == TAPLINE_ITEM_TEXT)
            return true;
    return false;
}

void tl_event_first_text(const struct tapline_event *event, char *text, size_t capacity)
{
    struct tapline_walk walk;
    struct tapline_item item;
    text[0] = '\0';
    tapline_walk_start(&walk, event);
    if (next_text(&walk, &item))
        tapline_item_text(&item, text, capacity);
}

/* Each text takes at least a byte of the payload, and three times as many at most as UTF-8. */
static bool read_properties(struct tl_bytes *texts, const struct tapline_event *event,
                            const char *values[PROPERTIES])
{
    size_t room = 4 * (size_t)event->payload_size + 1;
    char *at = (char *)tl_bytes_reserve(texts, room);
    if (!at)
        return false;
    const char *end = at + room;
    for (size_t i = 0; i < PROPERTIES; i++)
        values[i] = "";
    struct tapline_walk walk;
    struct tapline_item item;
    const char *key = "";
    tapline_walk_start(&walk, event);
    for (size_t count = 0; at < end && next_text(&walk, &item); count++) {
        const char *text = at;
        at += tapline_item_text(&item, at, (size_t)(end - at)) + 1;
        if (count <= EVENT)
            values[count] = text;
        else if (count % 2 == 0)
            key = text;
        else
            for (size_t i = ID; i < PROPERTIES; i++)
                values[i] = strcmp(key, keys[i]) == 0 ? text : values[i];
    }
    return true;
}

/* Gives 0 unless the text starts with that many hexadecimal digits. */
static uint64_t read_id(const char *text)
{
    char digits[ID_DIGITS + 1] = "";
    if (strspn(text, "0123456789abcdef") >= ID_DIGITS)
        memcpy(digits, text, ID_DIGITS);
    return strtoull(digits, NULL, 16);
}

/* An Activity's id is "00-TRACE-SPAN-FLAGS", unless the program chose the older format. */
static struct tl_trace_ids read_ids(const char *const *values)
{
    enum {
        TRACE_AT = 3,
        SPAN_AT = TRACE_AT + 2 * ID_DIGITS + 1,
        LENGTH = SPAN_AT + ID_DIGITS + 3
    };
    const char *id = values[ID];
    if (strlen(id) != LENGTH || id[TRACE_AT - 1] != '-')
        return (struct tl_trace_ids){0};
    return (struct tl_trace_ids){read_id(id + TRACE_AT), read_id(id + TRACE_AT + ID_DIGITS),
                                 read_id(id + SPAN_AT), read_id(values[PARENT])};
}

static uint64_t key_of(const char *text)
{
    uint64_t hash = 0;
    for (const char *at = text; *at; at++)
        hash = tl_hash_word(hash, (uint8_t)*at);
    return text[0] ? hash | 1 : 0;
}

/* HttpClient gives the name that .NET has for a status, if it has one. */
static uint16_t read_status(const char *text)
{
    static const struct {
        uint16_t first;
        const char *names; /* of the statuses from that one on; "|" parts synonyms */
    } runs[] = {
        {100, "Continue SwitchingProtocols"},
        {200, "OK Created Accepted NonAuthoritativeInformation NoContent ResetContent "
              "PartialContent MultiStatus"},
        {300, "MultipleChoices|Ambiguous MovedPermanently|Moved Found|Redirect "
              "SeeOther|RedirectMethod NotModified UseProxy Unused "
              "TemporaryRedirect|RedirectKeepVerb PermanentRedirect"},
        {400, "BadRequest Unauthorized PaymentRequired Forbidden NotFound MethodNotAllowed "
              "NotAcceptable ProxyAuthenticationRequired RequestTimeout Conflict Gone "
              "LengthRequired PreconditionFailed RequestEntityTooLarge RequestUriTooLong "
              "UnsupportedMediaType RequestedRangeNotSatisfiable ExpectationFailed"},
        {421,
         "MisdirectedRequest UnprocessableEntity|UnprocessableContent Locked FailedDependency"},
        {428, "PreconditionRequired TooManyRequests"},
        {500, "InternalServerError NotImplemented BadGateway ServiceUnavailable GatewayTimeout "
              "HttpVersionNotSupported VariantAlsoNegotiates InsufficientStorage LoopDetected"}};
    uint64_t number;
    if (!text[0] || tl_text_to_unsigned(text, 10, &number))
        return text[0] && number <= UINT16_MAX ? (uint16_t)number : 0;
    for (size_t i = 0; i < TL_COUNT_OF(runs); i++) {
        uint16_t status = runs[i].first;
        for (const char *at = runs[i].names; *at;) {
            size_t length = strcspn(at, " |");
            if (strncmp(at, text, length) == 0 && !text[length])
                return status;
            if (at[length] == ' ')
                status++;
            at += length + (at[length] != '\0');
        }
    }
    return 0;
}

static enum tl_span_role read_role(const char *text)
{
    for (enum tl_span_role role = 0; role < TL_SPAN_ROLES; role++)
        if (tl_text_same(text, tl_span_role_name(role)))
            return role;
    return TL_SPAN_INTERNAL;
}

/* A query has no Activity of its own, so the one that it gives is its parent's. */
static void read_query(const char *const *values, struct tl_bytes *name, struct tl_operation *out)
{
    bool is_mapped = values[COMMAND_ID][0];
    out->key = key_of(values[is_mapped ? COMMAND_ID : OPERATION_ID]);
    out->step = tl_text_ends_with(values[EVENT], "Executing") ? TL_OPERATION_BEGIN_MAPPED_QUERY
                : tl_text_ends_with(values[EVENT], "Before")  ? TL_OPERATION_BEGIN_QUERY
                                                              : TL_OPERATION_END;
    out->meaning.role = TL_SPAN_CLIENT;
    out->meaning.protocol = TL_SPAN_SQL;
    out->meaning.ids.parent_span = out->meaning.ids.span;
    out->meaning.ids.span = 0;
    tl_sql_strip_values(name, values[SQL]);
}

/* The sources of ASP.NET Core and System.Net have other events for the same operations. */
static void read_activity(const char *const *values, bool is_start, struct tl_bytes *name,
                          struct tl_operation *out)
{
    out->step = is_start ? TL_OPERATION_BEGIN : TL_OPERATION_END;
    if (strcmp(values[EVENT], TL_ASPNET_HOSTING ".HttpRequestIn") == 0) {
        out->step = is_start ? TL_OPERATION_IDENTIFY_REQUEST : TL_OPERATION_ECHO;
    } else if (tl_text_matches("*System.Net.*", values[EVENT])) {
        out->step = TL_OPERATION_ECHO;
    } else if (strcmp(values[SOURCE], "Npgsql") == 0) {
        out->meaning.role = TL_SPAN_CLIENT;
        out->meaning.protocol = TL_SPAN_SQL;
        if (is_start) {
            out->step = TL_OPERATION_BEGIN_STATED;
            tl_bytes_printf(name, "Npgsql/%s", values[EVENT]);
        }
    } else {
        out->meaning.role = read_role(values[KIND]);
        tl_bytes_text(name, values[values[DISPLAY_NAME][0] ? DISPLAY_NAME : EVENT]);
    }
}

static void read_diagnostic(const char *const *values, const char *carrier, struct tl_bytes *name,
                            struct tl_operation *out)
{
    out->meaning.ids = read_ids(values);
    out->meaning.status = read_status(values[STATUS]);
    out->key = out->meaning.ids.span ? out->meaning.ids.span : key_of(values[ID]);
    bool is_start = tl_text_ends_with(carrier, "Start");
    if (values[COMMAND_ID][0] || values[OPERATION_ID][0]) {
        read_query(values, name, out);
    } else if (strcmp(values[EVENT], TL_ASPNET_HOSTING ".EndRequest") == 0 ||
               strcmp(values[EVENT], TL_ASPNET_HOSTING ".UnhandledException") == 0) {
        out->step = TL_OPERATION_END_REQUEST;
        out->meaning.protocol = TL_SPAN_HTTP;
        out->meaning.is_idle = out->meaning.status == HTTP_SWITCHING_PROTOCOLS;
        out->route_values = values[ROUTE];
        out->is_multiplexed = !tl_text_has_prefix(values[PROTOCOL], "HTTP/1");
        out->is_encrypted = strcmp(values[IS_HTTPS], "True") == 0;
    } else if (values[CALL_ID][0]) {
        out->key = key_of(values[CALL_ID]);
        out->step = is_start ? TL_OPERATION_BEGIN : TL_OPERATION_END;
        out->meaning.role = TL_SPAN_CLIENT;
        out->meaning.protocol = TL_SPAN_HTTP;
        if (is_start)
            tl_bytes_printf(name, "%s %s", values[METHOD], values[AUTHORITY]);
    } else if (out->key && strcmp(carrier, is_start ? "ActivityStart" : "ActivityStop") == 0) {
        read_activity(values, is_start, name, out);
    }
}

bool tl_operation_read(struct tl_operation_reader *reader, const struct tapline_event *event,
                       struct tl_operation *out)
{
    const char *values[PROPERTIES];
    *out = (struct tl_operation){.name = "", .route_values = ""};
    reader->name.size = 0;
    if (!read_properties(&reader->texts, event, values))
        return false;
    if (strcmp(event->schema->provider, TL_REQUESTS_PROVIDER) == 0) {
        out->step = event->schema->id == TL_NOTE_ANSWERING    ? TL_OPERATION_ANSWER_REQUEST
                    : event->schema->id == TL_NOTE_UNANSWERED ? TL_OPERATION_DELAY_REQUEST
                                                              : TL_OPERATION_ECHO;
    } else if (strcmp(event->schema->provider, TL_NPGSQL_TEXT) == 0) {
        bool is_start = tl_text_ends_with(event->schema->name, "Start");
        out->step = is_start ? TL_OPERATION_STATEMENT : TL_OPERATION_ECHO;
        tl_sql_strip_values(&reader->name, values[SOURCE]);
    } else {
        read_diagnostic(values, event->schema->name, &reader->name, out);
    }
    out->name = tl_bytes_string(&reader->name);
    return !reader->name.failed;
}

/* A scanner's probes would otherwise make a name each. */
const char *tl_operation_name_request(struct tl_operation_reader *reader,
                                      const struct tapline_event *start,
                                      const struct tl_operation *end)
{
    char method[LONGEST_PATH] = "";
    char path[LONGEST_PATH] = "";
    struct tapline_walk walk;
    struct tapline_item item;
    tapline_walk_start(&walk, start);
    if (next_text(&walk, &item))
        tapline_item_text(&item, method, sizeof method);
    if (next_text(&walk, &item))
        tapline_item_text(&item, path, sizeof path);
    struct tl_bytes *name = &reader->name;
    name->size = 0;
    tl_bytes_printf(name, "%s ", method);
    if (!end)
        tl_bytes_text(name, path);
    else if (end->meaning.status == HTTP_NOT_FOUND && !end->route_values[0])
        tl_bytes_text(name, "(not found)");
    else
        tl_route_put(name, path, end->route_values, reader->known_names);
    const char *text = tl_bytes_string(name);
    return name->failed ? NULL : text;
}

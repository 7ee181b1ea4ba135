#include "reader/perf/tracepoints.h"

#include "base/error.h"
#include "format/eventheader/layout.h"
#include "model/schema.h"

#include <errno.h>
#include <event-parse.h>
#include <inttypes.h>

struct tracepoint {
    struct tapline_schema schema;
    const struct tep_format_field *sources; /* a list, one for each of the schema's fields */
};

void tl_tracepoints_free(struct tl_tracepoints *tracepoints)
{
    tep_free(tracepoints->formats);
    tl_table_free(&tracepoints->by_id);
    tl_arena_free(&tracepoints->arena);
    tl_bytes_free(&tracepoints->payload);
    tl_eh_decoder_free(&tracepoints->eventheader);
}

/* libtraceevent can crash on what no kernel writes: a bracket that stays open, a quote, or a byte
 * that is not text. */
static bool is_safe_to_parse(const uint8_t *at, const uint8_t *end)
{
    bool in_brackets = false;
    for (; at < end; at++) {
        bool is_space = *at == '\t' || *at == '\n';
        if (is_space ? in_brackets : *at < ' ' || *at > '~' || strchr("\"'\\", *at))
            return false;
        in_brackets = *at == '[' || (in_brackets && *at != ']');
    }
    return !in_brackets;
}

/* The "print fmt" line is kernel C that we do not need and that the parser often refuses. */
static void read_formats(struct tl_tracepoints *tracepoints, const char *system,
                         struct tl_scan *data)
{
    struct tl_bytes text = {0};
    for (uint32_t count = tl_scan_u32(data); count && !data->failed; count--) {
        struct tl_scan format = tl_scan_part(data, tl_scan_u64(data));
        const uint8_t *end = memmem(format.at, tl_scan_left(&format), "\nprint fmt:", 11);
        text.size = 0;
        tl_bytes_append(&text, format.at, end ? (size_t)(end - format.at) : 0);
        tl_bytes_text(&text, "\nprint fmt: \"\"\n");
        if (end && !text.failed && is_safe_to_parse(format.at, end))
            tep_parse_event(tracepoints->formats, (const char *)text.data, text.size, system);
    }
    tl_bytes_free(&text);
}

int tl_tracepoints_describe(struct tl_tracepoints *tracepoints, struct tl_scan tracing_data,
                            struct tapline_error *error)
{
    if (!tracepoints->formats && !(tracepoints->formats = tep_alloc()))
        return tl_fail_memory(error);
    tep_set_loglevel(TEP_LOG_NONE);

    struct tl_scan *data = &tracing_data;
    tl_scan_string(data); /* a signature and version */
    tl_scan_u8(data);     /* the byte order */
    tep_set_long_size(tracepoints->formats, tl_scan_u8(data));
    tl_scan_u32(data); /* the page size */
    for (int ring_buffer_headers = 2; ring_buffer_headers; ring_buffer_headers--) {
        tl_scan_string(data);
        tl_scan_take(data, tl_scan_u64(data));
    }
    read_formats(tracepoints, "ftrace", data);
    for (uint32_t systems = tl_scan_u32(data); systems && !data->failed; systems--)
        read_formats(tracepoints, tl_scan_string(data), data);
    return data->failed ? tl_fail(error, -EBADMSG, "its tracepoint formats are damaged") : 0;
}

static struct tapline_field describe_field(const struct tep_format_field *source)
{
    bool is_array = source->flags & (TEP_FIELD_IS_ARRAY | TEP_FIELD_IS_DYNAMIC);
    size_t size = is_array ? source->elementsize : (size_t)source->size;
    bool is_signed = source->flags & TEP_FIELD_IS_SIGNED;
    struct tapline_field field = {.name = source->name,
                                  .shape = is_array ? TAPLINE_SHAPE_LIST : TAPLINE_SHAPE_SINGLE};

    if (is_array && size <= 1 && strstr(source->type, "char") && !strstr(source->type, "signed")) {
        field.type = TAPLINE_TYPE_CHAR;
    } else if (source->flags & TEP_FIELD_IS_POINTER && size == 8) {
        field.type = TAPLINE_TYPE_POINTER;
    } else if (size == 2 || size == 4 || size == 8 || (size == 1 && !is_array)) {
        field.type = tl_integer_type(size, is_signed);
    } else {
        field.type = TAPLINE_TYPE_UINT8;
        field.shape = TAPLINE_SHAPE_LIST;
        field.display = TAPLINE_DISPLAY_BYTES;
    }
    return field;
}

static struct tracepoint *make_tracepoint(struct tl_arena *arena, const struct tep_event *format)
{
    uint32_t count = (uint32_t)TL_MIN(format->format.nr_fields, TAPLINE_MAX_FIELDS);
    struct tracepoint *tracepoint = TL_ARENA_NEW(arena, struct tracepoint, 1);
    struct tapline_field *fields = TL_ARENA_NEW(arena, struct tapline_field, count);
    if (arena->failed)
        return NULL;
    const struct tep_format_field *source = tracepoint->sources = format->format.fields;
    for (uint32_t i = 0; i < count; i++, source = source->next)
        fields[i] = describe_field(source);
    tracepoint->schema = (struct tapline_schema){.provider = format->system,
                                                 .name = format->name,
                                                 .id = (uint32_t)format->id,
                                                 .level = TAPLINE_LEVEL_INFO,
                                                 .field_count = count,
                                                 .fields = fields};
    return tracepoint;
}

/* A size of 0 means the rest of the sample. */
static struct tl_scan locate(const struct tep_format_field *source, struct tl_scan raw)
{
    struct tl_scan rest = raw;
    tl_scan_take(&rest, (size_t)source->offset);
    if (!(source->flags & TEP_FIELD_IS_DYNAMIC))
        return source->size ? tl_scan_part(&rest, (size_t)source->size) : rest;

    uint16_t offset = tl_scan_u16(&rest);
    uint16_t size = tl_scan_u16(&rest);
    struct tl_scan *base = source->flags & TEP_FIELD_IS_RELATIVE ? &rest : &raw;
    tl_scan_take(base, offset);
    return tl_scan_part(base, size);
}

/* A sample that is too short gives a payload that is, and the walk reports that. */
static void pack_fields(const struct tracepoint *tracepoint, struct tl_scan raw,
                        struct tl_bytes *payload)
{
    const struct tep_format_field *source = tracepoint->sources;
    for (uint32_t i = 0; i < tracepoint->schema.field_count; i++, source = source->next) {
        const struct tapline_field *field = &tracepoint->schema.fields[i];
        struct tl_scan value = locate(source, raw);
        if (value.failed)
            return;
        size_t element_size = tl_type_size(field->type, 0);
        size_t count = tl_scan_left(&value) / element_size;
        if (field->shape == TAPLINE_SHAPE_LIST)
            tl_bytes_u16(payload, (uint16_t)count);
        tl_bytes_append(payload, value.at, count * element_size);
    }
}

static int decode(struct tl_tracepoints *tracepoints, const struct tracepoint *tracepoint,
                  struct tl_scan raw, struct tapline_event *event)
{
    if (tracepoint->sources && strcmp(tracepoint->sources->name, TL_EH_FIRST_FIELD) == 0) {
        tl_scan_take(&raw, (size_t)tracepoint->sources->offset);
        int result = tl_eh_decode(&tracepoints->eventheader, tracepoint->schema.name, raw, event);
        tracepoints->shortened += tracepoints->eventheader.was_shortened;
        return result;
    }
    tracepoints->payload.size = 0;
    pack_fields(tracepoint, raw, &tracepoints->payload);
    event->schema = &tracepoint->schema;
    event->payload = tracepoints->payload.data;
    event->payload_size = (uint32_t)tracepoints->payload.size;
    return tracepoints->payload.failed ? -ENOMEM : 0;
}

int tl_tracepoints_decode(struct tl_tracepoints *tracepoints, uint64_t id, struct tl_scan raw,
                          struct tapline_event *event, struct tapline_error *error)
{
    uint64_t *known = tl_table_put(&tracepoints->by_id, id);
    if (known && !*known) {
        const struct tep_event *format =
            tracepoints->formats ? tep_find_event(tracepoints->formats, (int)id) : NULL;
        if (!format)
            return tl_fail(error, -EBADMSG, "it does not describe tracepoint %" PRIu64, id);
        *known = (uintptr_t)make_tracepoint(&tracepoints->arena, format);
    }
    if (!known || !*known || decode(tracepoints, (void *)(uintptr_t)*known, raw, event) < 0)
        return tl_fail_memory(error);
    return 0;
}

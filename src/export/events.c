#include "export/events.h"

#include "export/escape.h"
#include "export/fields.h"
#include "export/numbers.h"

/* What all events of one schema have in common. */
struct form {
    const uint8_t *title; /* provider and event, and outside text the id and version too */
    size_t title_size;
    struct tl_fields_form fields;
    struct tl_fields_form labels; /* for JSON */
};

void tl_event_printer_free(struct tl_event_printer *printer)
{
    tl_bytes_free(&printer->out);
    tl_bytes_free(&printer->forms);
    tl_bytes_free(&printer->frames);
    tl_bytes_free(&printer->cell);
    tl_arena_free(&printer->arena);
}

/* Moves what has been written to printer->cell into a CSV cell. */
static void end_cell(struct tl_event_printer *printer, struct tl_bytes *out)
{
    tl_put_csv_cell(out, printer->cell.data, printer->cell.size);
    out->failed |= printer->cell.failed;
    printer->cell.size = 0;
}

static void put_title(struct tl_event_printer *printer, const struct tapline_schema *schema,
                      struct tl_bytes *out)
{
    if (printer->format == TL_EVENTS_TEXT) {
        tl_put_printable(out, schema->provider);
        tl_bytes_u8(out, '/');
        tl_put_printable(out, schema->name);
    } else if (printer->format == TL_EVENTS_JSONL) {
        tl_bytes_text(out, ",\"provider\":");
        tl_put_json_string(out, schema->provider);
        tl_bytes_text(out, ",\"event\":");
        tl_put_json_string(out, schema->name);
        tl_bytes_printf(out, ",\"id\":%u,\"version\":%u,\"fields\":{", schema->id, schema->version);
    } else {
        for (int i = 0; i < 2; i++) {
            tl_bytes_u8(out, ',');
            tl_put_printable(&printer->cell, i == 0 ? schema->provider : schema->name);
            end_cell(printer, out);
        }
        tl_bytes_printf(out, ",%u,%u,", schema->id, schema->version);
    }
}

static bool prepare(struct tl_event_printer *printer, const struct tapline_schema *schema,
                    struct form *form)
{
    struct tl_arena *arena = &printer->arena;
    bool is_json = printer->format == TL_EVENTS_JSONL;
    struct tl_bytes title = {0};
    put_title(printer, schema, &title);
    if (!title.failed &&
        tl_fields_prepare(&form->fields, schema, is_json ? TL_FIELDS_JSON : TL_FIELDS_TEXT,
                          arena) &&
        (!is_json || tl_fields_prepare(&form->labels, schema, TL_FIELDS_LABELS, arena)))
        form->title = tl_arena_copy(arena, title.data, title.size);
    form->title_size = title.size;
    tl_bytes_free(&title);
    return form->title != NULL;
}

/* Returns NULL if memory ran out. */
static const char *frame_text(struct tl_event_printer *printer, const struct tapline_event *event,
                              uint64_t address)
{
    const struct tl_symbol *symbol =
        tl_symbols_find(printer->symbols, event->pid, event->time_ns, address);
    const char **text =
        symbol ? tl_bytes_element(&printer->frames, symbol->index, sizeof *text) : NULL;
    if (text && !*text) {
        struct tl_bytes escaped = {0};
        if (printer->format == TL_EVENTS_JSONL)
            tl_put_json_string(&escaped, symbol->name);
        else
            tl_put_printable(&escaped, symbol->name);
        *text = escaped.failed ? NULL : tl_arena_copy(&printer->arena, escaped.data, escaped.size);
        tl_bytes_free(&escaped);
    }
    return text ? *text : NULL;
}

static void put_frame(struct tl_event_printer *printer, const struct tapline_event *event,
                      uint64_t address, struct tl_bytes *out)
{
    if (printer->shows_addresses) {
        const char *quote = printer->format == TL_EVENTS_JSONL ? "\"" : "";
        tl_bytes_text(out, quote);
        tl_put_hex(out, address);
        tl_bytes_text(out, quote);
        return;
    }
    const char *text = frame_text(printer, event, address);
    tl_bytes_text(out, text ? text : "");
    out->failed |= !text;
}

static TL_ALWAYS_INLINE void put_stack(struct tl_event_printer *printer,
                                       const struct tapline_event *event, const char *before,
                                       const char *between, const char *after, struct tl_bytes *out)
{
    if (event->stack_depth == 0 || !printer->symbols)
        return;
    for (uint32_t i = 0; i < event->stack_depth; i++) {
        tl_bytes_text(out, i == 0 ? before : between);
        put_frame(printer, event, event->stack[i], out);
    }
    tl_bytes_text(out, after);
}

static TL_ALWAYS_INLINE void put_activity(struct tl_bytes *out, const char *before,
                                          const struct tapline_guid *guid, const char *after)
{
    if (!guid)
        return;
    tl_bytes_text(out, before);
    tl_put_guid(out, guid);
    tl_bytes_text(out, after);
}

static TL_ALWAYS_INLINE void put_thread(struct tl_bytes *out, const char *before,
                                        const char *between, const struct tapline_event *event)
{
    tl_bytes_text(out, before);
    tl_put_unsigned(out, event->pid);
    tl_bytes_text(out, between);
    tl_put_unsigned(out, event->tid);
}

static void put_text_origin(struct tl_event_printer *printer, const struct tapline_event *event)
{
    struct tl_bytes *out = &printer->out;
    uint64_t offset = event->time_ns - printer->start_ns;
    if (event->time_ns < printer->start_ns) {
        tl_bytes_u8(out, '-');
        offset = -offset;
    }
    tl_put_fixed(out, offset, 9);
    put_thread(out, " ", "/", event);
    tl_bytes_u8(out, ' ');
}

static void put_text_payload(struct tl_bytes *out, const struct form *form,
                             const struct tapline_event *event)
{
    size_t start = out->size;
    const char *fault = tl_put_fields(out, &form->fields, event);
    if (!fault)
        return;
    tl_bytes_text(out, out->size > start ? " (" : "(");
    tl_bytes_text(out, fault);
    tl_bytes_text(out, ") payload=");
    tl_put_hex_bytes(out, event->payload, event->payload_size);
}

static void print_text(struct tl_event_printer *printer, const struct form *form,
                       const struct tapline_event *event)
{
    struct tl_bytes *out = &printer->out;
    put_text_origin(printer, event);
    tl_bytes_append(out, form->title, form->title_size);
    if (!form->fields.is_empty || event->payload_size) {
        tl_bytes_u8(out, ' ');
        put_text_payload(out, form, event);
    }
    put_activity(out, " (activity ", event->activity, ")");
    put_activity(out, " (related ", event->related_activity, ")");
    put_stack(printer, event, "\n    at ", "\n    at ", "", out);
    tl_bytes_u8(out, '\n');
}

static void print_json(struct tl_event_printer *printer, const struct form *form,
                       const struct tapline_event *event)
{
    struct tl_bytes *out = &printer->out;
    tl_bytes_text(out, "{\"time_ns\":");
    tl_put_unsigned(out, event->time_ns);
    put_thread(out, ",\"pid\":", ",\"tid\":", event);
    tl_bytes_append(out, form->title, form->title_size);
    const char *fault = tl_put_fields(out, &form->fields, event);
    if (!form->labels.is_empty) {
        tl_bytes_text(out, "},\"labels\":{");
        tl_put_fields(out, &form->labels, event);
    }
    tl_bytes_u8(out, '}');
    if (fault) {
        tl_bytes_text(out, ",\"undecoded\":\"");
        tl_bytes_text(out, fault);
        tl_bytes_text(out, "\",\"payload\":\"");
        tl_put_hex_bytes(out, event->payload, event->payload_size);
        tl_bytes_u8(out, '"');
    }
    put_activity(out, ",\"activity\":\"", event->activity, "\"");
    put_activity(out, ",\"related_activity\":\"", event->related_activity, "\"");
    put_stack(printer, event, ",\"stack\":[", ",", "]", out);
    tl_bytes_text(out, "}\n");
}

static void print_csv(struct tl_event_printer *printer, const struct form *form,
                      const struct tapline_event *event)
{
    struct tl_bytes *out = &printer->out;
    tl_put_unsigned(out, event->time_ns);
    put_thread(out, ",", ",", event);
    tl_bytes_append(out, form->title, form->title_size);
    put_text_payload(&printer->cell, form, event);
    end_cell(printer, out);
    tl_bytes_u8(out, ',');
    put_activity(out, "", event->activity, "");
    tl_bytes_u8(out, ',');
    put_activity(out, "", event->related_activity, "");
    tl_bytes_u8(out, ',');
    put_stack(printer, event, "", " < ", "", &printer->cell);
    end_cell(printer, out);
    tl_bytes_u8(out, '\n');
}

void tl_print_heading(struct tl_event_printer *printer)
{
    if (printer->format == TL_EVENTS_CSV)
        tl_bytes_text(&printer->out, "time_ns,pid,tid,provider,event,id,version,fields,activity,"
                                     "related_activity,stack\n");
}

void tl_print_event(struct tl_event_printer *printer, const struct tapline_event *event)
{
    struct form *form = tl_bytes_element(&printer->forms, event->schema_index, sizeof *form);
    if (!form || (!form->title && !prepare(printer, event->schema, form)))
        printer->out.failed = true;
    else if (printer->format == TL_EVENTS_TEXT)
        print_text(printer, form, event);
    else if (printer->format == TL_EVENTS_JSONL)
        print_json(printer, form, event);
    else
        print_csv(printer, form, event);
}

void tl_print_loss(struct tl_event_printer *printer, const struct tapline_event *loss)
{
    if (printer->format != TL_EVENTS_TEXT)
        return;
    put_text_origin(printer, loss);
    tl_bytes_printf(&printer->out, "*** %lu event%s lost ***\n", loss->lost,
                    loss->lost == 1 ? "" : "s");
}

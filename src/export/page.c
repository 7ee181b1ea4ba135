/* The page is a fixed template (page/, put together by the build) and one block of JSON. Nothing
 * from the trace goes anywhere else, and the scripts only ever make text nodes of it. Values are
 * worded here, so that the page says what the terminal says. */
#include "export/page.h"

#include "export/escape.h"
#include "export/page_data.h"
#include "export/wording.h"

enum {
    MOST_EVENT_TYPES = 200
};

static const char template[] = {
#include "page.inc"
    0};

static const char data_element[] = "<script type=\"application/json\" id=\"report\">";

static void put_key_and_text(struct tl_page_data *data, const char *key, const char *text)
{
    tl_page_open(data, key);
    tl_put_printable(&data->text, text);
    tl_page_move_text(data);
}

static void put_cell(struct tl_page_data *data, const struct tl_value *value)
{
    tl_page_open(data, "{\"text\":");
    tl_put_value(&data->text, value);
    tl_page_move_text(data);
    if (value->kind == TL_VALUE_SHARE)
        tl_bytes_printf(&data->json, ",\"share\":%.6f",
                        (double)value->share.part / (double)value->share.whole);
    else if (value->kind != TL_VALUE_UNKNOWN && value->kind != TL_VALUE_TEXT)
        tl_bytes_printf(&data->json, ",\"%s\":%lu",
                        value->kind == TL_VALUE_MOMENT ? "moment" : "number", value->number);
    tl_page_close(data, "}");
}

static void put_table(struct tl_page_data *data, const struct tl_listing *listing);

static bool has_detail(const struct tl_value *value)
{
    return (value->kind == TL_VALUE_STACK && value->stack->depth) ||
           (value->kind == TL_VALUE_FIELDS && value->event->payload_size) ||
           (value->kind == TL_VALUE_LISTING && value->listing->rows);
}

static void put_detail(struct tl_page_data *data, const struct tl_cell *cell)
{
    const struct tl_value *value = &cell->value;
    put_key_and_text(data, "{\"heading\":", cell->heading ? cell->heading : "Stack");
    if (value->kind == TL_VALUE_STACK) {
        tl_page_open(data, "\"stack\":[");
        for (uint32_t i = 0; i < value->stack->depth; i++)
            tl_page_index(data, value->stack->frames[i]->name);
        tl_page_close(data, "]");
    } else if (value->kind == TL_VALUE_LISTING) {
        tl_page_open(data, "\"table\":");
        put_table(data, value->listing);
    } else {
        tl_page_open(data, "\"text\":");
        tl_put_value(&data->text, value);
        tl_page_move_text(data);
    }
    tl_page_close(data, "}");
}

static bool is_column(const struct tl_cell *cell)
{
    return cell->heading && !tl_value_is_large(&cell->value);
}

/* Details are folded away, so there is room even for stacks that the terminal leaves out. */
static void put_row(struct tl_page_data *data, const struct tl_row *row)
{
    const struct tl_cell *end = row->cells + row->cell_count;
    tl_page_open(data, "{\"cells\":[");
    for (const struct tl_cell *cell = row->cells; cell < end; cell++)
        if (is_column(cell))
            put_cell(data, &cell->value);
    tl_page_close(data, "],\"details\":[");
    for (const struct tl_cell *cell = row->cells; cell < end; cell++)
        if ((cell->heading || cell->value.kind == TL_VALUE_STACK) && has_detail(&cell->value))
            put_detail(data, cell);
    tl_page_close(data, "]}");
}

static void put_rows(struct tl_page_data *data, const struct tl_row *rows)
{
    tl_page_open(data, "\"headings\":[");
    for (size_t i = 0; rows && i < rows->cell_count; i++)
        if (is_column(&rows->cells[i])) {
            tl_bytes_text(&data->text, rows->cells[i].heading);
            tl_page_move_text(data);
        }
    tl_page_close(data, "],\"rows\":[");
    for (const struct tl_row *row = rows; row; row = row->next)
        put_row(data, row);
    tl_page_close(data, "]");
}

static void put_table(struct tl_page_data *data, const struct tl_listing *listing)
{
    put_key_and_text(data, "{\"title\":", listing->title ? listing->title : "");
    tl_page_open(data, "\"leftOut\":");
    tl_page_number(data, listing->total - listing->row_count);
    put_rows(data, listing->rows);
    tl_page_close(data, "}");
}

static void put_topic(struct tl_page_data *data, const struct tl_analysis *analysis,
                      enum tl_topic_id topic)
{
    const struct tl_result *result = &analysis->results[topic];
    put_key_and_text(data, "{\"name\":", tl_topic_names[topic].name);
    tl_page_open(data, result->is_present ? "\"isPresent\":true" : "\"isPresent\":false");
    tl_page_open(data, "\"findings\":[");
    if (!result->is_present) {
        tl_put_absence(&data->text, analysis, topic);
        tl_page_move_text(data);
    }
    for (const struct tl_finding *finding = result->findings; finding; finding = finding->next) {
        tl_put_finding(&data->text, finding);
        tl_page_move_text(data);
    }
    tl_page_close(data, "],\"facts\":{");
    put_rows(data, result->facts);
    tl_page_close(data, "},\"tables\":[");
    for (const struct tl_listing *listing = result->listings; listing; listing = listing->next)
        if (listing->rows)
            put_table(data, listing);
    tl_page_close(data, "]");
    if (result->profile && result->profile->stacks.total.weight) {
        tl_page_open(data, "\"flame\":{");
        tl_page_flame(data, result->profile);
        tl_page_close(data, "}");
    }
    tl_page_close(data, "}");
}

static void put_event_types(struct tl_page_data *data, const struct tl_stats *stats)
{
    struct tl_arena arena = {0};
    struct tl_listing *listing = tl_listing_new(&arena, MOST_EVENT_TYPES);
    TL_EACH_ITEM (const struct tl_type_count, type, &stats->types)
        tl_listing_add(listing,
                       TL_CELLS({"count", "Count", tl_count(type->count)},
                                {"percent", "Share", tl_share(type->count, stats->events)},
                                {"bytes", "Payload", tl_size(type->payload_bytes)},
                                {"event", "Event", tl_words(type->schema->name)},
                                {"provider", "Provider", tl_words(type->schema->provider)}));
    tl_page_open(data, "\"events\":");
    if (listing)
        put_table(data, listing);
    data->json.failed |= arena.failed;
    tl_arena_free(&arena);
}

static void put_report(struct tl_page_data *data, const struct tl_sketch *sketch, const char *name)
{
    const struct tl_analysis *analysis = sketch->analysis;
    put_key_and_text(data, "{\"title\":", analysis->command_line ? analysis->command_line : name);
    tl_page_open(data, "\"scope\":");
    tl_put_scope(&data->text, analysis);
    tl_page_move_text(data);
    tl_page_open(data, "\"losses\":");
    tl_put_losses(&data->text, analysis);
    tl_page_move_text(data);
    tl_page_open(data, "\"topics\":[");
    TL_EACH_BIT (topic, analysis->options.topics)
        put_topic(data, analysis, (enum tl_topic_id)topic);
    tl_page_close(data, "]");
    put_event_types(data, &analysis->stats);
    tl_page_open(data, "\"timeline\":{");
    tl_page_timeline(data, sketch);
    tl_page_close(data, "},\"texts\":[");
    for (size_t i = 0; i < tl_intern_count(&data->texts); i++) {
        tl_put_json_comma(&data->json);
        tl_put_json_string(&data->json, tl_intern_at(&data->texts, i).data);
    }
    tl_page_close(data, "]}");
}

/* Without a '<', nothing can end the element. JSON has that character only within strings. */
static void put_within_script(struct tl_bytes *out, const struct tl_bytes *json)
{
    for (size_t i = 0; i < json->size; i++) {
        if (json->data[i] == '<')
            tl_bytes_text(out, "\\u003c");
        else
            tl_bytes_u8(out, json->data[i]);
    }
    out->failed |= json->failed;
}

void tl_put_page(struct tl_bytes *out, const struct tl_sketch *sketch, const char *name)
{
    struct tl_page_data data = {0};
    put_report(&data, sketch, name);
    const char *place = strstr(template, data_element) + strlen(data_element);
    tl_bytes_append(out, template, (size_t)(place - template));
    put_within_script(out, &data.json);
    tl_bytes_text(out, place);
    tl_bytes_free(&data.json);
    tl_bytes_free(&data.text);
    tl_intern_free(&data.texts);
}

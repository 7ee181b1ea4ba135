/* Durations and moments are milliseconds, sizes bytes, and shares percentages. */
#include "export/report.h"

#include "export/escape.h"
#include "export/fields.h"
#include "export/numbers.h"
#include "export/wording.h"

enum {
    NS_DIGITS_IN_MS = 6
};

static void put_key(struct tl_bytes *out, const char *key)
{
    tl_put_json_comma(out);
    tl_bytes_printf(out, "\"%s\":", key);
}

/* Moves the text to `out`. */
static void move_string(struct tl_bytes *out, struct tl_bytes *text)
{
    tl_put_json_string(out, tl_bytes_string(text));
    out->failed |= text->failed;
    tl_bytes_free(text);
}

static void put_stack(struct tl_bytes *out, const struct tl_stack *stack)
{
    tl_bytes_u8(out, '[');
    for (uint32_t i = 0; i < stack->depth; i++) {
        tl_put_json_comma(out);
        tl_put_json_string(out, stack->frames[i]->name);
    }
    tl_bytes_u8(out, ']');
}

static void put_listing(struct tl_bytes *out, const struct tl_listing *listing);

void tl_put_value_json(struct tl_bytes *out, const struct tl_value *value)
{
    switch (value->kind) {
    case TL_VALUE_UNKNOWN:
        tl_bytes_text(out, "null");
        break;
    case TL_VALUE_COUNT:
    case TL_VALUE_ID:
    case TL_VALUE_SIZE:
        tl_put_unsigned(out, value->number);
        break;
    case TL_VALUE_DURATION:
    case TL_VALUE_MOMENT:
        tl_put_fixed(out, value->number, NS_DIGITS_IN_MS);
        break;
    case TL_VALUE_UTC:
        tl_bytes_u8(out, '"');
        tl_put_value(out, value);
        tl_bytes_u8(out, '"');
        break;
    case TL_VALUE_SHARE:
        tl_bytes_printf(out, "%.3f", 100 * (double)value->share.part / (double)value->share.whole);
        break;
    case TL_VALUE_TEXT:
        tl_put_json_string(out, value->text);
        break;
    case TL_VALUE_STACK:
        put_stack(out, value->stack);
        break;
    case TL_VALUE_FIELDS:
        tl_bytes_u8(out, '{');
        tl_put_event_fields(out, value->event, TL_FIELDS_JSON);
        tl_bytes_u8(out, '}');
        break;
    case TL_VALUE_LISTING:
        put_listing(out, value->listing);
        break;
    }
}

static void put_cells(struct tl_bytes *out, const struct tl_cell *cells, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        put_key(out, cells[i].key);
        tl_put_value_json(out, &cells[i].value);
    }
}

static void put_listing(struct tl_bytes *out, const struct tl_listing *listing)
{
    tl_bytes_u8(out, '[');
    for (const struct tl_row *row = listing->rows; row; row = row->next) {
        tl_put_json_comma(out);
        tl_bytes_u8(out, '{');
        put_cells(out, row->cells, row->cell_count);
        tl_bytes_u8(out, '}');
    }
    tl_bytes_u8(out, ']');
}

static void put_listings(struct tl_bytes *out, const struct tl_listing *listings)
{
    for (const struct tl_listing *listing = listings; listing; listing = listing->next) {
        put_key(out, listing->key);
        put_listing(out, listing);
    }
    put_key(out, "omitted_rows");
    tl_bytes_u8(out, '{');
    for (const struct tl_listing *listing = listings; listing; listing = listing->next)
        if (listing->total > listing->row_count) {
            put_key(out, listing->key);
            tl_put_unsigned(out, listing->total - listing->row_count);
        }
    tl_bytes_u8(out, '}');
}

static void put_summary(struct tl_bytes *out, const struct tl_analysis *analysis,
                        enum tl_topic_id topic)
{
    const struct tl_result *result = &analysis->results[topic];
    struct tl_bytes text = {0};
    put_key(out, "present");
    tl_bytes_text(out, result->is_present ? "true" : "false");
    put_key(out, "findings");
    tl_bytes_u8(out, '[');
    if (!result->is_present) {
        tl_put_absence(&text, analysis, topic);
        move_string(out, &text);
    }
    for (const struct tl_finding *finding = result->findings; finding; finding = finding->next) {
        tl_put_json_comma(out);
        tl_put_finding(&text, finding);
        move_string(out, &text);
    }
    tl_bytes_u8(out, ']');
    put_cells(out, result->facts->cells, result->facts->cell_count);
}

static void put_trace(struct tl_bytes *out, const struct tl_analysis *analysis)
{
    put_key(out, "trace");
    tl_bytes_printf(out, "{\"complete\":%s", analysis->stats.info.complete ? "true" : "false");
    put_cells(out, TL_CELLS({"lost", NULL, tl_count(analysis->stats.lost)},
                            {"events", NULL, tl_count(analysis->stats.events)},
                            {"from_ms", NULL, tl_analysis_moment(analysis, analysis->from_ns)},
                            {"duration_ms", NULL, tl_duration(tl_analysis_duration(analysis))},
                            {"from_utc", NULL, tl_analysis_utc(analysis, analysis->from_ns)},
                            {"command_line", NULL, tl_words(analysis->command_line)}));
    tl_bytes_u8(out, '}');
}

void tl_put_report_json(struct tl_bytes *out, const struct tl_analysis *analysis, int topic)
{
    tl_bytes_u8(out, '{');
    put_trace(out, analysis);
    if (topic == TL_OVERVIEW) {
        for (int id = 0; id < TL_TOPIC_COUNT; id++) {
            put_key(out, tl_topic_names[id].name);
            tl_bytes_u8(out, '{');
            put_summary(out, analysis, (enum tl_topic_id)id);
            tl_bytes_u8(out, '}');
        }
    } else {
        put_summary(out, analysis, (enum tl_topic_id)topic);
        put_listings(out, analysis->results[topic].listings);
    }
    tl_bytes_text(out, "}\n");
}

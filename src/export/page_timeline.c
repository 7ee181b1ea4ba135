/* A sketch's lanes and curves. */
#include "export/page_data.h"

#include "analysis/frames.h"
#include "analysis/topics/open_spans.h"
#include "export/escape.h"
#include "export/fields.h"
#include "export/numbers.h"

enum {
    LONGEST_FIELDS = 200 /* bytes of one event's text in a mark */
};

static const char *const kind_names[TL_LANE_KINDS] = {[TL_LANE_EVENTS] = "events",
                                                      [TL_LANE_CPU] = "cpu",
                                                      [TL_LANE_GC_PAUSES] = "gc",
                                                      [TL_LANE_GC_BACKGROUND] = "background",
                                                      [TL_LANE_JIT] = "jit",
                                                      [TL_LANE_EXCEPTIONS] = "exceptions",
                                                      [TL_LANE_STARVATION] = "starvation",
                                                      [TL_LANE_ASYNC_SPANS] = "async",
                                                      [TL_LANE_SPANS] = "spans",
                                                      [TL_LANE_WAITS] = "waits"};

static void put_mark(struct tl_page_data *data, enum tl_lane_kind kind, const struct tl_mark *mark)
{
    tl_page_open(data, "[");
    tl_page_number(data, mark->start_ns);
    tl_page_number(data, mark->end_ns - mark->start_ns);
    tl_put_printable(&data->text, mark->name);
    tl_bytes_text(&data->text, kind == TL_LANE_WAITS ? " wait" : "");
    tl_page_move_index(data);
    for (size_t i = 0; i < TL_COUNT_OF(mark->events) && mark->events[i]; i++) {
        const struct tapline_event *event = &mark->events[i]->event;
        tl_bytes_text(&data->text, data->text.size && event->payload_size ? " " : "");
        tl_put_short_fields(&data->text, event, LONGEST_FIELDS);
    }
    if (mark->stack && mark->stack->depth)
        tl_put_printable(&data->text, tl_stack_site(mark->stack));
    tl_page_move_index(data);
    tl_page_close(data, "]");
}

static void put_bins(struct tl_page_data *data, const struct tl_lane *lane)
{
    size_t count = TL_SKETCH_BINS;
    while (count && !lane->bins[count - 1].count && !lane->bins[count - 1].busy_ns)
        count--;
    tl_page_open(data, "\"binWidth\":");
    tl_page_number(data, TL_BIT(lane->shift));
    tl_page_open(data, "\"counts\":[");
    for (size_t i = 0; i < count; i++)
        tl_page_number(data, lane->bins[i].count);
    tl_page_close(data, "],\"busy\":[");
    for (size_t i = 0; i < count; i++)
        tl_page_number(data, lane->bins[i].busy_ns);
    tl_page_close(data, "]");
}

static void put_lane(struct tl_page_data *data, const struct tl_sketch *sketch,
                     const struct tl_lane *lane)
{
    const struct tl_lane_key *key = &lane->key;
    tl_page_open(data, "{");
    tl_bytes_printf(&data->json, "\"kind\":\"%s\",\"pid\":%u,\"tid\":%lu,\"isRest\":%s,\"name\":",
                    kind_names[key->kind], key->pid, key->tid, lane->is_rest ? "true" : "false");
    tl_page_index(data, key->name ? key->name : "");
    put_bins(data, lane);
    tl_page_open(data, "\"marks\":[");
    TL_EACH_ITEM (const struct tl_mark, mark, &sketch->marks[key->kind].items)
        if (lane == &TL_BYTES_ITEMS(&sketch->lanes.items, struct tl_lane)[mark->lane])
            put_mark(data, key->kind, mark);
    tl_page_close(data, "]}");
}

static void put_curve(struct tl_page_data *data, const struct tl_curve *curve)
{
    tl_page_open(data, "{\"pid\":");
    tl_page_number(data, curve->pid);
    tl_page_open(data, "\"name\":");
    tl_page_index(data, curve->name);
    tl_page_open(data, "\"unit\":");
    tl_page_index(data, curve->unit);
    tl_page_open(data, "\"points\":[");
    for (size_t i = 0; i < curve->count; i++) {
        tl_page_open(data, "[");
        tl_page_number(data, curve->points[i].time_ns);
        tl_bytes_u8(&data->json, ',');
        tl_put_real(&data->json, curve->points[i].value, false);
        tl_page_close(data, "]");
    }
    tl_page_close(data, "]}");
}

void tl_page_timeline(struct tl_page_data *data, const struct tl_sketch *sketch)
{
    const struct tl_analysis *analysis = sketch->analysis;
    tl_page_open(data, "\"from\":");
    tl_page_number(data, tl_analysis_moment(analysis, analysis->from_ns).number);
    tl_page_open(data, "\"duration\":");
    tl_page_number(data, tl_analysis_duration(analysis));
    tl_page_open(data, "\"lanes\":[");
    put_lane(data, sketch, &sketch->events);
    TL_EACH_ITEM (const struct tl_lane, lane, &sketch->lanes.items)
        put_lane(data, sketch, lane);
    tl_page_close(data, "],\"curves\":[");
    TL_EACH_ITEM (const struct tl_curve, curve, &sketch->curves)
        if (curve->count)
            put_curve(data, curve);
    tl_page_close(data, "],\"curvesLeftOut\":");
    tl_page_number(data, sketch->curves_left_out);
}

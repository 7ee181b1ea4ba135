/* Slices on one track must nest, or Perfetto drops them. A thread's waits, compilations and most of
 * its spans do, and share its track; the other spans are async. Its samples and the collector get
 * tracks of their own, as made-up threads.
 *
 * The format does not ask for time order. Slices that need a stack therefore come last, when all
 * frames have their names. */
#include "export/timeline/chromium.h"

#include "analysis/run.h"
#include "base/error.h"
#include "export/events/fields.h"
#include "export/json/value.h"
#include "export/timeline/series.h"
#include "export/timeline/slice_spool.h"
#include "export/timeline/viewer_pids.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    FLUSH_BYTES = 256 * 1024,
    NS_DIGITS_IN_US = 3,

    /* The ids of made-up threads. Linux's own thread ids stay below 2^22. */
    GC_PAUSE_TRACK = 1 << 29,
    GC_BACKGROUND_TRACK,
    SAMPLE_TRACKS = 1 << 30 /* plus the thread's id */
};

struct event_type {
    bool is_known;
    struct tl_field_keys keys;
};

struct track {
    uint32_t pid;
    uint64_t tid;
};

/* A thread's flame chart: the frames that are open since its last sample. */
struct chart {
    struct track track;
    const struct tl_stack *stack; /* NULL before its first */
    uint64_t end_ns;
};

struct tl_chromium {
    struct tl_analysis *analysis;
    tl_chromium_sink *sink;
    void *context;
    struct tl_bytes out;
    struct tl_json json; /* writes to `out` */
    struct tl_slice_spool spool;
    uint64_t async_spans;
    struct tl_series series;
    struct tl_viewer_pids pids;
    TL_VECTOR(struct event_type) types; /* by schema index */
    struct tl_table named_tracks;
    TL_VECTOR(struct chart) charts; /* by thread */
    struct tl_arena arena;          /* arena.failed is also set when a table runs out of memory */
};

static const char *const categories[] = {[TL_SLICE_GC_PAUSE] = "gc",
                                         [TL_SLICE_GC_BACKGROUND] = "gc",
                                         [TL_SLICE_WAIT] = "wait",
                                         [TL_SLICE_SPAN] = "span",
                                         [TL_SLICE_SAMPLE] = "sample",
                                         [TL_SLICE_JIT] = "jit",
                                         [TL_SLICE_STARVATION] = "threadpool",
                                         [TL_SLICE_EXCEPTION] = "exception"};

/* Begins an event's object. The caller adds members, and ends it. */
static TL_ALWAYS_INLINE struct tl_json *begin_event(struct tl_chromium *chromium, char phase,
                                                    struct track track, uint64_t time_ns)
{
    if (chromium->out.size >= FLUSH_BYTES)
        chromium->sink(chromium->context, &chromium->out);
    struct tl_json json = chromium->json; /* a copy, so that it can stay in registers */
    tl_json_break_line(&json);
    tl_json_begin_object(&json, NULL);
    tl_json_word(&json, "ph", (char[]){phase, 0});
    tl_json_unsigned(&json, "pid", track.pid);
    tl_json_unsigned(&json, "tid", track.tid);
    tl_json_fixed(&json, "ts", tl_analysis_moment(chromium->analysis, time_ns).number,
                  NS_DIGITS_IN_US);
    chromium->json = json;
    return &chromium->json;
}

static void name_track(struct tl_chromium *chromium, const char *what, struct track track,
                       const char *name)
{
    struct tl_json *json = begin_event(chromium, 'M', track, 0);
    tl_json_string(json, "name", what);
    tl_json_begin_object(json, "args");
    tl_json_string(json, "name", name);
    tl_json_end_object(json);
    tl_json_end_object(json);
}

static struct track track_of_process(struct tl_chromium *chromium, uint32_t process)
{
    uint32_t pid = tl_viewer_pid(&chromium->pids, &chromium->analysis->facts, process);
    return (struct track){pid, pid};
}

static struct track track_of_thread(struct tl_chromium *chromium, uint32_t thread)
{
    const struct tl_traced_thread *known = tl_facts_thread(&chromium->analysis->facts, thread);
    return (struct track){track_of_process(chromium, known->process).pid, known->tid};
}

static struct track track_of_slice(struct tl_chromium *chromium, const struct tl_slice *slice)
{
    struct track track = track_of_thread(chromium, slice->thread);
    bool is_pause = slice->kind == TL_SLICE_GC_PAUSE;
    if (!is_pause && slice->kind != TL_SLICE_GC_BACKGROUND)
        return track;
    track.tid = is_pause ? GC_PAUSE_TRACK : GC_BACKGROUND_TRACK;
    uint64_t *is_named =
        tl_table_put(&chromium->named_tracks, tl_thread_key(slice->process, track.tid));
    chromium->arena.failed |= !is_named;
    if (is_named && !(*is_named)++)
        name_track(chromium, "thread_name", track, is_pause ? "GC pauses" : "Background GC");
    return track;
}

static const struct event_type *type_of(struct tl_chromium *chromium,
                                        const struct tapline_event *event)
{
    const struct tapline_schema *schema = event->schema;
    struct event_type *type = TL_VECTOR_EXTEND_TO(&chromium->types, event->schema_index)
                                  ? &chromium->types.items[event->schema_index]
                                  : NULL;
    if (type && !type->is_known)
        type->is_known =
            tl_field_keys_prepare(&type->keys, schema, TL_FIELDS_JSON, &chromium->arena);
    chromium->arena.failed |= !type || !type->is_known;
    return chromium->arena.failed ? NULL : type;
}

static TL_ALWAYS_INLINE void put_fields(struct tl_chromium *chromium, const char *key,
                                        const struct tapline_event *event)
{
    const struct event_type *type = type_of(chromium, event);
    if (type)
        tl_json_fields(&chromium->json, key, &type->keys, event);
}

/* Begins an event with the slice's thread, category and name. The caller ends it. */
static struct tl_json *begin_named(struct tl_chromium *chromium, char phase,
                                   const struct tl_slice *slice, uint64_t time_ns)
{
    struct tl_json *json = begin_event(chromium, phase, track_of_slice(chromium, slice), time_ns);
    tl_json_word(json, "cat", categories[slice->kind]);
    tl_json_string(json, "name", slice->name);
    return json;
}

/* Begins an event that covers the whole slice. The caller ends it. */
static struct tl_json *begin_slice(struct tl_chromium *chromium, const struct tl_slice *slice)
{
    if (slice->kind == TL_SLICE_STARVATION || slice->kind == TL_SLICE_EXCEPTION)
        return begin_named(chromium, 'i', slice, slice->start_ns);
    struct tl_json *json = begin_named(chromium, 'X', slice, slice->start_ns);
    uint64_t start_ns = TL_MAX(slice->start_ns, chromium->analysis->stats.info.start_ns);
    tl_json_fixed(json, "dur", slice->end_ns - TL_MIN(start_ns, slice->end_ns), NS_DIGITS_IN_US);
    return json;
}

/* Begins the event for one end of an async span. The caller ends it. Each such span gets an id of
 * its own, since nested ones may share an activity. */
static void begin_async(struct tl_chromium *chromium, char phase, const struct tl_slice *span,
                        uint64_t time_ns)
{
    struct tl_json *json = begin_named(chromium, phase, span, time_ns);
    tl_json_begin_object(json, "id2");
    tl_put_hex(tl_json_begin_string(json, "local"), chromium->async_spans);
    tl_json_end_string(json);
    tl_json_end_object(json);
}

static void put_span(struct tl_chromium *chromium, const struct tl_slice *span,
                     const struct tl_fact *fact)
{
    struct tl_json *json = &chromium->json;
    bool is_async = fact->span->is_async || fact->span->is_interleaved;
    chromium->async_spans += is_async;
    if (is_async)
        begin_async(chromium, 'b', span, span->start_ns);
    else
        begin_slice(chromium, span);
    tl_json_begin_object(json, "args");
    put_fields(chromium, "start", &fact->span->start);
    if (fact->ending.stop)
        put_fields(chromium, "stop", fact->ending.stop);
    else
        tl_json_bool(json, "unfinished", true);
    tl_json_end_object(json);
    tl_json_end_object(json);
    if (is_async) {
        begin_async(chromium, 'e', span, span->end_ns);
        tl_json_end_object(json);
    }
}

static void put_point(struct tl_chromium *chromium, const struct tl_point *point)
{
    struct tl_json *json =
        begin_event(chromium, 'C', track_of_process(chromium, point->process), point->time_ns);
    tl_json_string(json, "name", point->name);
    tl_json_begin_object(json, "args");
    tl_json_escaped_key(json, point->unit[0] ? point->unit : "value");
    tl_json_double(json, NULL, point->value);
    tl_json_end_object(json);
    tl_json_end_object(json);
}

static void put_instant(struct tl_chromium *chromium, const struct tl_fact *fact)
{
    struct tl_json *json =
        begin_event(chromium, 'i', track_of_thread(chromium, fact->thread), fact->end_ns);
    tl_json_string(json, "cat", fact->event->schema->provider);
    tl_json_string(json, "name", fact->event->schema->name);
    put_fields(chromium, "args", fact->event);
    tl_json_end_object(json);
}

static void take_slice(struct tl_chromium *chromium, struct tl_slice *slice,
                       const struct tl_fact *fact)
{
    /* A flame chart has no height for a share of the time, so it gets a slice of the true length.
     */
    if (tl_fact_has_stretch(fact))
        slice->start_ns =
            slice->end_ns - TL_MIN(slice->end_ns - slice->start_ns,
                                   fact->end_ns - fact->start_ns + fact->sample.surplus_ns);
    if (slice->kind == TL_SLICE_WAIT || slice->kind == TL_SLICE_SAMPLE ||
        slice->kind == TL_SLICE_EXCEPTION)
        tl_slice_spool_add(&chromium->spool, slice);
    else if (slice->kind == TL_SLICE_SPAN)
        put_span(chromium, slice, fact);
    else
        tl_json_end_object(begin_slice(chromium, slice));
}

static bool has_exact_place(const struct tl_slice *slice)
{
    return slice->kind == TL_SLICE_SAMPLE ? slice->end_ns > slice->start_ns : !slice->is_summed;
}

static void take(void *context, const struct tl_fact *fact)
{
    struct tl_chromium *chromium = context;
    struct tl_slice slice;
    struct tl_point point;
    if (!tl_analysis_includes(chromium->analysis, fact))
        return;
    if (fact->kind == TL_FACT_EVENT) {
        if (fact->role == TL_EVENT_PROGRAMS_OWN)
            put_instant(chromium, fact);
        return;
    }
    if (tl_slice_of(fact, &slice) && has_exact_place(&slice))
        take_slice(chromium, &slice, fact);
    if (tl_series_take(&chromium->series, fact, &point))
        put_point(chromium, &point);
}

static void put_with_stack(struct tl_chromium *chromium, struct tl_slice slice,
                           const struct tl_stack *stack)
{
    if (slice.kind == TL_SLICE_WAIT)
        slice.name = tl_facts_printf(&chromium->analysis->facts, "%s wait", slice.name);
    struct tl_json *json = begin_slice(chromium, &slice);
    tl_json_begin_object(json, "args");
    tl_json_stack(json, "stack", stack);
    tl_json_end_object(json);
    tl_json_end_object(json);
}

static const struct tl_frame *from_root(const struct tl_stack *stack, uint32_t level)
{
    return tl_stack_function(stack, stack->depth - 1 - level);
}

static void put_frame(struct tl_chromium *chromium, const struct chart *chart, char phase,
                      uint32_t level)
{
    struct tl_json *json = begin_event(chromium, phase, chart->track, chart->end_ns);
    tl_json_word(json, "cat", "sample");
    tl_json_string(json, "name", from_root(chart->stack, level)->name);
    tl_json_end_object(json);
}

/* At the chart's end, closes the frames that the next stack lacks and opens those that it adds. */
static void change_stack(struct tl_chromium *chromium, struct chart *chart,
                         const struct tl_stack *next)
{
    uint32_t shared = 0;
    while (shared < chart->stack->depth && shared < next->depth &&
           from_root(chart->stack, shared) == from_root(next, shared))
        shared++;
    for (uint32_t level = chart->stack->depth; level-- > shared;)
        put_frame(chromium, chart, 'E', level);
    chart->stack = next;
    for (uint32_t level = shared; level < next->depth; level++)
        put_frame(chromium, chart, 'B', level);
}

static const struct tl_stack empty_stack;

static struct chart *chart_of(struct tl_chromium *chromium, const struct tl_slice *sample)
{
    if (!tl_analysis_check(chromium->analysis,
                           TL_VECTOR_EXTEND_TO(&chromium->charts, sample->thread)))
        return NULL;
    struct chart *chart = &chromium->charts.items[sample->thread];
    if (!chart->stack) {
        struct track thread = track_of_thread(chromium, sample->thread);
        *chart = (struct chart){{thread.pid, SAMPLE_TRACKS + thread.tid}, &empty_stack, 0};
        name_track(
            chromium, "thread_name", chart->track,
            tl_facts_printf(&chromium->analysis->facts, "Samples of thread %" PRIu64, thread.tid));
    }
    return chart;
}

static void put_sample(struct tl_chromium *chromium, const struct tl_slice *sample,
                       const struct tl_stack *stack)
{
    struct chart *chart = chart_of(chromium, sample);
    if (!chart || sample->end_ns <= chart->end_ns)
        return;
    if (sample->start_ns > chart->end_ns) {
        change_stack(chromium, chart, &empty_stack);
        chart->end_ns = sample->start_ns;
    }
    change_stack(chromium, chart, stack);
    chart->end_ns = sample->end_ns;
}

static void put_spooled(void *context, const struct tl_slice *slice, const struct tl_stack *stack)
{
    if (slice->kind == TL_SLICE_SAMPLE)
        put_sample(context, slice, stack);
    else
        put_with_stack(context, *slice, stack);
}

struct tl_chromium *tl_chromium_open(struct tl_analysis *analysis, tl_chromium_sink *sink,
                                     void *context)
{
    struct tl_chromium *chromium = malloc(sizeof *chromium);
    if (!chromium)
        return NULL;
    *chromium = (struct tl_chromium){
        .analysis = analysis, .sink = sink, .context = context, .json.out = &chromium->out};
    tl_json_begin_object(&chromium->json, NULL);
    tl_json_begin_array(&chromium->json, "traceEvents");
    tl_facts_listen(&analysis->facts, tl_analysis_timeline_kinds(analysis), take, chromium);
    return chromium;
}

static void name_processes_and_threads(struct tl_chromium *chromium)
{
    const struct tl_facts *facts = &chromium->analysis->facts;
    for (uint32_t i = 0; i < tl_processes_count(facts->info->processes); i++) {
        bool has_command = facts->command_line && facts->command_process == i;
        const char *name =
            has_command ? facts->command_line : tl_facts_process(facts, i)->identity.program;
        if (name[0])
            name_track(chromium, "process_name", track_of_process(chromium, i), name);
    }
    for (uint32_t i = 0; i < facts->threads.count; i++) {
        const char *name = tl_facts_thread_name(facts, i);
        if (name)
            name_track(chromium, "thread_name", track_of_thread(chromium, i), name);
    }
}

static void end_document(struct tl_json *json, const struct tl_analysis *analysis)
{
    const struct tl_stats *stats = &analysis->stats;
    tl_json_end_array(json);
    tl_json_break_line(json);
    tl_json_string(json, "displayTimeUnit", "ns");
    tl_json_begin_object(json, "otherData");
    tl_json_unsigned(json, "lost", stats->lost);
    tl_json_bool(json, "complete", stats->info.complete);
    struct tl_value utc = tl_analysis_utc(analysis, stats->info.start_ns);
    if (utc.kind != TL_VALUE_UNKNOWN)
        tl_json_value(json, "start_utc", &utc);
    tl_json_end_object(json);
    tl_json_end_object(json);
    tl_json_end_line(json);
}

int tl_chromium_finish(struct tl_chromium *chromium, struct tapline_error *error)
{
    struct tl_analysis *analysis = chromium->analysis;
    int result =
        tl_slice_spool_replay(&chromium->spool, &analysis->facts, put_spooled, chromium, error);
    if (result < 0)
        return result;
    for (size_t i = 0; i < chromium->charts.count; i++)
        if (chromium->charts.items[i].stack)
            change_stack(chromium, &chromium->charts.items[i], &empty_stack);
    name_processes_and_threads(chromium);
    end_document(&chromium->json, analysis);
    if (chromium->arena.failed || chromium->series.failed || tl_analysis_has_failed(analysis))
        return tl_fail_memory(error);
    chromium->sink(chromium->context, &chromium->out);
    return 0;
}

void tl_chromium_close(struct tl_chromium *chromium)
{
    tl_slice_spool_free(&chromium->spool);
    tl_series_free(&chromium->series);
    tl_bytes_free(&chromium->out);
    TL_VECTOR_FREE(&chromium->types);
    TL_VECTOR_FREE(&chromium->charts);
    tl_viewer_pids_free(&chromium->pids);
    tl_table_free(&chromium->named_tracks);
    tl_arena_free(&chromium->arena);
    free(chromium);
}

#include "facts/facts.h"

#include "base/error.h"
#include "base/text.h"
#include "facts/code_events.h"
#include "facts/command_line.h"
#include "facts/decoder.h"
#include "facts/spans.h"
#include "model/diagnostic_source.h"
#include "model/runtime.h"

#include <stdlib.h>

static const struct tl_decoder *const decoders[] = {
    &tl_decoder_process_info, &tl_decoder_samples,      &tl_decoder_waits,
    &tl_decoder_gc,           &tl_decoder_allocations,  &tl_decoder_exceptions,
    &tl_decoder_pool,         &tl_decoder_compilations, &tl_decoder_counters,
    &tl_decoder_perf,         &tl_decoder_universal,    &tl_decoder_heap_walks,
    &tl_decoder_blocks,       &tl_decoder_resident,     &tl_decoder_logs,
    &tl_decoder_request_notes};

struct taker {
    void (*take)(void *state, const struct tl_decoding *decoding);
    void *state;
    struct tl_picker picker;
};

/* For events that nothing but spans needs, which come by the million. */
enum short_cut {
    NO_SHORT_CUT,
    ONLY_COUNTED,
    STARTS_SPAN,
    STOPS_SPAN,
    SHOWS_SPAN
};

/* What is done with the events of one schema. */
struct route {
    struct tl_schema_count counted; /* whose schema is NULL until the rest is known */
    enum short_cut short_cut;
    bool names_code;
    bool hides_arguments;
    bool shows_activity; /* the thread itself fired it, so an absent activity means none */
    enum tl_event_role role;
    struct tl_span_route span;
    TL_VECTOR(struct taker) takers;
};

struct tl_fact_reading {
    struct tl_facts *facts;
    struct tl_source *source;
    bool has_begun;
    void *states[TL_COUNT_OF(decoders)]; /* NULL for a decoder that is not needed */
    struct tl_spans *spans;              /* the same */
    void *waits;                         /* the state of tl_decoder_waits */
    TL_VECTOR(struct route) routes;      /* by schema index */

    /* The latest event's thread. */
    uint32_t thread;
    uint32_t process; /* TL_NO_PROCESS before the first */
    uint64_t tid;
    struct tl_traced_thread *traced;   /* it moves only when a new thread is numbered */
    const struct tl_coverage *covered; /* of that process */
};

static const struct tl_event_handler *find_handler(const struct tl_decoder *decoder,
                                                   const struct tapline_schema *schema)
{
    for (const struct tl_event_handler *each = decoder->handlers; each->take; each++)
        if (each->provider
                ? each->id == schema->id && tl_text_same(each->provider, schema->provider)
                : each->accepts(schema))
            return each;
    return NULL;
}

static enum short_cut short_cut_for(const struct tl_fact_reading *reading,
                                    const struct route *route)
{
    if (route->names_code || route->takers.count || tl_facts_want(reading->facts, TL_FACT_EVENT))
        return NO_SHORT_CUT;
    if (!reading->spans)
        return ONLY_COUNTED;
    if (route->hides_arguments || !route->shows_activity || route->span.is_operation ||
        route->span.step)
        return NO_SHORT_CUT;
    return route->span.edge == TAPLINE_OPCODE_START ? STARTS_SPAN
           : route->span.edge                       ? STOPS_SPAN
                                                    : SHOWS_SPAN;
}

static TL_NOINLINE void find_route(struct tl_fact_reading *reading,
                                   const struct tapline_schema *schema, struct route *route)
{
    bool is_decoded = tl_text_same(schema->provider, TL_DOTNET_RUNTIME) ||
                      tl_text_same(schema->provider, TL_DOTNET_RUNTIME "Private");
    bool is_from_outside = false;
    for (size_t i = 0; i < TL_COUNT_OF(decoders); i++) {
        const struct tl_event_handler *handler = find_handler(decoders[i], schema);
        is_decoded |= handler != NULL;
        is_from_outside |= handler && decoders[i]->kinds & TL_BIT(TL_FACT_SAMPLE);
        if (handler && reading->states[i]) {
            struct taker taker = {handler->take, .state = reading->states[i]};
            tl_picker_prepare(&taker.picker, schema, handler->fields);
            reading->facts->failed |= !TL_VECTOR_PUSH(&route->takers, taker);
        }
    }
    is_from_outside |= tl_text_same(schema->provider, TL_OBSERVER_PROVIDER) ||
                       tl_text_same(schema->provider, TL_REQUESTS_PROVIDER);
    route->counted.schema = schema;
    route->names_code = tl_code_events_names_code(schema);
    route->hides_arguments = !reading->facts->keeps_arguments && tl_has_command_line(schema);
    route->span = tl_spans_route(reading->spans, schema);
    bool is_bookkeeping = route->names_code || tl_text_same(schema->provider, TL_DOTNET_RUNDOWN) ||
                          tl_text_same(schema->provider, TL_DOTNET_EVENTPIPE);
    route->shows_activity = !is_bookkeeping && !is_from_outside;
    route->role = is_bookkeeping ? TL_EVENT_BOOKKEEPING
                  : is_decoded || route->span.edge || route->span.is_operation
                      ? TL_EVENT_DECODED
                      : TL_EVENT_PROGRAMS_OWN;
    route->short_cut = short_cut_for(reading, route);
}

static TL_NOINLINE void interrupt(struct tl_fact_reading *reading, uint32_t thread,
                                  uint64_t time_ns)
{
    for (size_t i = 0; i < TL_COUNT_OF(decoders); i++)
        if (reading->states[i] && decoders[i]->interrupt)
            decoders[i]->interrupt(reading->states[i], reading->facts, thread, time_ns);
    if (reading->spans)
        tl_spans_interrupt(reading->spans, thread, time_ns);
}

/* Has the recording of the process broken off and resumed since then, as between two snapshots?
 * Nothing is reported lost there, but events are missing just the same. */
static TL_NOINLINE void look_for_gap(struct tl_fact_reading *reading, struct tl_period since)
{
    const struct tl_coverage *covered = reading->covered;
    if (since.from_ns < since.to_ns && since.from_ns >= covered->periods.items[0].from_ns &&
        tl_coverage_contains(covered, since.to_ns) &&
        tl_coverage_ns(covered, since) < since.to_ns - since.from_ns)
        interrupt(reading, reading->thread, since.to_ns);
}

static TL_NOINLINE bool switch_thread(struct tl_fact_reading *reading,
                                      const struct tapline_event *event)
{
    struct tl_facts *facts = reading->facts;
    if (!tl_facts_number_thread(facts, event->process_index, event->tid, &reading->thread))
        return false;
    reading->process = event->process_index;
    reading->tid = event->tid;
    reading->traced = tl_facts_thread(facts, reading->thread);
    reading->covered = &tl_facts_process(facts, event->process_index)->covered;
    return true;
}

static bool is_on_same_thread(const struct tl_fact_reading *reading,
                              const struct tapline_event *event)
{
    return reading->tid == event->tid && reading->process == event->process_index;
}

static bool may_follow_gap(const struct tl_fact_reading *reading)
{
    const struct tl_coverage *covered = reading->covered;
    return covered->periods.count &&
           TL_UNLIKELY(reading->traced->seen_ns <= TL_VECTOR_LAST(&covered->periods).to_ns);
}

static void note_time(struct tl_fact_reading *reading, uint64_t time_ns)
{
    reading->traced->seen_ns = time_ns;
    if (TL_LIKELY(time_ns > reading->facts->now_ns))
        reading->facts->now_ns = time_ns;
}

static void emit_event(const struct tl_fact_reading *reading, enum tl_fact_kind kind,
                       const struct tapline_event *event, enum tl_event_role role)
{
    struct tl_fact fact; /* not zeroed whole, since this is done for every event */
    fact.kind = kind;
    fact.process = event->process_index;
    fact.thread = reading->thread;
    fact.stack = TL_NO_STACK;
    fact.start_ns = fact.end_ns = event->time_ns;
    fact.name = NULL;
    fact.span = NULL;
    fact.event = event;
    fact.role = role;
    tl_facts_emit(reading->facts, &fact);
}

static TL_NOINLINE bool decode(struct tl_fact_reading *reading, const struct tapline_event *event,
                               struct route *route)
{
    struct tl_facts *facts = reading->facts;
    if (TL_UNLIKELY(route->hides_arguments))
        event = tl_without_arguments(facts, event);
    if (route->names_code &&
        !tl_code_events_feed(facts->stacks.symbols, facts->info->processes, event))
        return false;
    emit_event(reading, TL_FACT_EVENT, event, route->role);
    if (reading->spans && (route->shows_activity || event->activity))
        tl_spans_take(reading->spans, event, reading->thread, &route->span);
    for (size_t i = 0; i < route->takers.count; i++) {
        const struct taker *taker = &route->takers.items[i];
        struct tl_decoding decoding;
        decoding.facts = facts;
        decoding.thread = reading->thread;
        tl_pick(&taker->picker, event, &decoding.picked);
        facts->event = event;
        taker->take(taker->state, &decoding);
        facts->event = NULL;
    }
    return true;
}

/* Takes an event whose route and thread are known, and whose time has been noted. */
static bool follow_route(struct tl_fact_reading *reading, const struct tapline_event *event,
                         struct route *route)
{
    route->counted.count++;
    if (route->shows_activity) {
        reading->traced->fired_before_ns = reading->traced->fired_ns;
        reading->traced->fired_ns = event->time_ns;
    }
    route->counted.payload_bytes += event->payload_size;
    if (route->short_cut == STARTS_SPAN)
        tl_span_take_start(&reading->spans->tracker, event, reading->thread, &route->span);
    else if (route->short_cut == STOPS_SPAN)
        tl_spans_take_stop(reading->spans, event, reading->thread, &route->span);
    else if (route->short_cut == SHOWS_SPAN)
        tl_spans_take_other(reading->spans, event, reading->thread);
    else if (route->short_cut == NO_SHORT_CUT)
        return decode(reading, event, route);
    return true;
}

/* Does all that an event needs before follow_route(), and returns its route or NULL. A thread that
 * fires an event is not waiting, which bounds the waits whose ends are estimates. */
static struct route *prepare_route(struct tl_fact_reading *reading,
                                   const struct tapline_event *event)
{
    if (!TL_VECTOR_EXTEND_TO(&reading->routes, event->schema_index))
        return NULL;
    struct route *route = &reading->routes.items[event->schema_index];
    if (TL_UNLIKELY(!route->counted.schema))
        find_route(reading, event->schema, route);
    if (TL_UNLIKELY(reading->traced->is_waking))
        tl_waits_wake(reading->waits, reading->facts, reading->thread, event->time_ns,
                      route->shows_activity);
    return route;
}

/* Takes any event or loss. False if memory ran out. */
static bool take(struct tl_fact_reading *reading, const struct tapline_event *event, int read)
{
    if (!is_on_same_thread(reading, event) && !switch_thread(reading, event))
        return false;
    if (may_follow_gap(reading))
        look_for_gap(reading, (struct tl_period){reading->traced->seen_ns, event->time_ns});
    note_time(reading, event->time_ns);
    if (read == TAPLINE_READ_EVENT) {
        struct route *route = prepare_route(reading, event);
        return route && follow_route(reading, event, route);
    }
    emit_event(reading, TL_FACT_LOSS, event, TL_EVENT_BOOKKEEPING);
    interrupt(reading, reading->thread, event->time_ns);
    return true;
}

/* Returns the event's route if it has a short cut, and take() would find nothing else to do. */
static struct route *usual_route(const struct tl_fact_reading *reading,
                                 const struct tapline_event *event)
{
    if (!is_on_same_thread(reading, event) || event->schema_index >= reading->routes.count ||
        reading->traced->is_waking || may_follow_gap(reading) || reading->facts->failed)
        return NULL;
    struct route *route = &reading->routes.items[event->schema_index];
    return route->short_cut == NO_SHORT_CUT ? NULL : route;
}

static TL_NOINLINE bool start(struct tl_fact_reading *reading)
{
    struct tl_facts *facts = reading->facts;
    for (size_t i = 0; i < TL_COUNT_OF(decoders); i++) {
        if ((!decoders[i]->kinds || decoders[i]->kinds & facts->wanted) &&
            !(reading->states[i] = calloc(1, TL_MAX(decoders[i]->state_size, 1))))
            return false;
        if (decoders[i] == &tl_decoder_waits)
            reading->waits = reading->states[i];
    }
    if ((facts->follows_spans || facts->wanted & TL_SPAN_FACTS) &&
        !(reading->spans = tl_spans_open(facts)))
        return false;
    return tl_stacks_open(&facts->stacks);
}

/* Spans come last, so that all that explains an unfinished one is known by then. */
static TL_NOINLINE void finish(struct tl_fact_reading *reading)
{
    struct tl_facts *facts = reading->facts;
    for (size_t i = 0; i < TL_COUNT_OF(decoders) && !facts->failed; i++)
        if (reading->states[i] && decoders[i]->finish)
            decoders[i]->finish(reading->states[i], facts);
    if (reading->spans && !facts->failed)
        tl_spans_finish(reading->spans);
    for (size_t i = 0; i < reading->routes.count; i++)
        facts->failed |= !TL_VECTOR_PUSH(&facts->event_counts, reading->routes.items[i].counted);
}

static TL_NOINLINE void free_reading(struct tl_fact_reading *reading)
{
    for (size_t i = 0; i < TL_COUNT_OF(decoders); i++) {
        if (reading->states[i] && decoders[i]->free)
            decoders[i]->free(reading->states[i]);
        free(reading->states[i]);
    }
    tl_spans_close(reading->spans);
    for (size_t i = 0; i < reading->routes.count; i++)
        TL_VECTOR_FREE(&reading->routes.items[i].takers);
    TL_VECTOR_FREE(&reading->routes);
}

struct tl_fact_reading *tl_facts_begin(struct tl_facts *facts, struct tl_source *source)
{
    facts->info = &source->info;
    struct tl_fact_reading *reading = calloc(1, sizeof *reading);
    if (!reading) {
        facts->failed = true;
        return NULL;
    }
    reading->facts = facts;
    reading->source = source;
    reading->process = TL_NO_PROCESS;
    facts->failed |= !start(reading);
    return reading;
}

/* `read` is what the source returned. */
static TL_NOINLINE TL_FLATTEN int take_read(struct tl_fact_reading *reading, int read,
                                            const struct tapline_event *event,
                                            struct tapline_error *error)
{
    struct tl_facts *facts = reading->facts;
    if (TL_UNLIKELY(!reading->has_begun)) {
        reading->has_begun = true;
        tl_facts_emit_to_each(facts, &(struct tl_fact){.kind = TL_FACT_BEGINNING});
    }
    if (read > 0 && !facts->failed && take(reading, event, read))
        return read;
    facts->failed |= read > 0;
    finish(reading);
    return facts->failed || facts->stacks.failed ? tl_fail_memory(error) : read;
}

int tl_facts_step(struct tl_fact_reading *reading, struct tapline_error *error)
{
    const struct tapline_event *yielded = NULL;
    int read = reading->source->next(reading->source, &yielded, error);
    const struct tapline_event *event = yielded;
    struct route *route = read == TAPLINE_READ_EVENT ? usual_route(reading, event) : NULL;
    if (TL_UNLIKELY(!route))
        return take_read(reading, read, event, error);
    note_time(reading, event->time_ns);
    follow_route(reading, event, route); /* a short cut cannot fail */
    return read;
}

enum tl_event_role tl_facts_role_of(struct tl_fact_reading *reading,
                                    const struct tapline_schema *schema, uint32_t schema_index)
{
    if (!TL_VECTOR_EXTEND_TO(&reading->routes, schema_index)) {
        reading->facts->failed = true;
        return TL_EVENT_BOOKKEEPING;
    }
    struct route *route = &reading->routes.items[schema_index];
    if (!route->counted.schema)
        find_route(reading, schema, route);
    return route->role;
}

void tl_facts_end(struct tl_fact_reading *reading)
{
    if (reading)
        free_reading(reading);
    free(reading);
}

TL_FLATTEN int tl_facts_read(struct tl_facts *facts, struct tl_source *source,
                             struct tapline_error *error)
{
    struct tl_fact_reading *reading = tl_facts_begin(facts, source);
    if (!reading)
        return tl_fail_memory(error);
    int result;
    while ((result = tl_facts_step(reading, error)) > 0)
        continue;
    tl_facts_end(reading);
    return result;
}

#include "facts/spans.h"

#include "facts/span_steps.h"

#include <stdlib.h>

struct tl_spans *tl_spans_open(struct tl_facts *facts)
{
    struct tl_spans *spans = calloc(1, sizeof *spans);
    if (spans) {
        spans->tracker.facts = spans->tracker.table.facts = spans->tracker.kinds.facts = facts;
        spans->operations.tracker = &spans->tracker;
        spans->operations.reader.known_names = &spans->tracker.kinds.numbers;
    }
    return spans;
}

void tl_spans_close(struct tl_spans *spans)
{
    if (!spans)
        return;
    tl_span_tracker_free(&spans->tracker);
    tl_span_operations_free(&spans->operations);
    free(spans);
}

struct tl_span_route tl_spans_route(struct tl_spans *spans, const struct tapline_schema *schema)
{
    return tl_span_kinds_route(spans ? &spans->tracker.kinds : NULL, schema);
}

void tl_spans_take_step(struct tl_spans *spans, const struct tapline_event *event, uint32_t thread)
{
    struct tl_span_slot *slot =
        event->activity ? tl_span_by_activity(&spans->tracker, event, event->activity) : NULL;
    if (slot)
        tl_span_take_step(&spans->tracker.table, slot, event, thread);
}

void tl_spans_interrupt(struct tl_spans *spans, uint32_t thread, uint64_t time_ns)
{
    struct tl_facts *facts = spans->tracker.facts;
    const struct tl_traced_thread *known = tl_facts_thread(facts, thread);
    struct tl_span_mark loss = {.tid = known->tid, .time_ns = time_ns, .process = known->process};
    facts->failed |= !tl_open_spans_note_loss(&spans->tracker.open, &loss);
}

/* When the thread's events last went missing, or 0. */
static uint64_t interrupted_ns(const struct tl_span_tracker *tracker, uint32_t thread)
{
    const struct tl_traced_thread *known = tl_facts_thread(tracker->facts, thread);
    return tl_open_spans_loss_ns(&tracker->open, known->process, known->tid);
}

/* An async span may have ended on any thread of its process. */
static bool may_have_lost_stop(const struct tl_span_tracker *tracker, const struct tl_span *span,
                               const uint64_t *process_interrupted_ns)
{
    return (span->is_async ? process_interrupted_ns[span->start.process_index]
                           : interrupted_ns(tracker, span->thread)) > span->start.time_ns;
}

static void finish_span(struct tl_spans *spans, struct tl_span_slot *slot, bool is_doubtful)
{
    struct tl_facts *facts = spans->tracker.facts;
    const struct tapline_event *start = &slot->span.start;
    const char *path =
        slot->is_request ? tl_operation_name_request(&spans->operations.reader, start, NULL) : NULL;
    slot->span.meaning.path = path ? tl_facts_printf(facts, "%s", path) : NULL;
    slot->span.meaning.is_stream &=
        tl_span_operations_can_tell_streams(&spans->operations, start->process_index);
    tl_span_abandon(&spans->tracker, slot,
                    tl_facts_seen_until(facts, start->process_index, start->time_ns),
                    is_doubtful ? TL_SPAN_UNPAIRED : TL_SPAN_UNFINISHED);
}

void tl_spans_finish(struct tl_spans *spans)
{
    struct tl_span_tracker *tracker = &spans->tracker;
    struct tl_facts *facts = tracker->facts;
    uint64_t *by_process =
        calloc(tl_processes_count(facts->info->processes) + 1, sizeof *by_process);
    if (!by_process) {
        facts->failed = true;
        return;
    }
    for (uint32_t i = 0; i < facts->threads.count; i++) {
        uint64_t *latest_ns = &by_process[tl_facts_thread(facts, i)->process];
        uint64_t own_ns = interrupted_ns(tracker, i);
        *latest_ns = TL_MAX(*latest_ns, own_ns);
    }
    while (tracker->open.newest) {
        struct tl_span_slot *slot = tracker->table.slots.items[tracker->open.newest];
        finish_span(spans, slot, may_have_lost_stop(tracker, &slot->span, by_process));
    }
    free(by_process);
}

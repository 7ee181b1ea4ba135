#include "analysis/span_focus.h"

#include "base/text.h"

#include <stdlib.h>

enum {
    MOST_HELD = 1 << 19 /* facts, in all spans together */
};

enum verdict {
    REJECTED,
    UNDECIDED,
    CHOSEN
};

/* What the choice makes of the Starts of one schema, and of the Stops that go with them. */
struct kind {
    bool is_known;
    uint32_t clauses;                  /* a bit for each that names it */
    const struct tapline_schema *stop; /* the latest, once one has come */
    uint32_t stop_process;             /* another may be of a build whose Stop has other fields */
};

struct candidate {
    const struct tl_span *span; /* NULL while the slot is free */
    enum verdict verdict;
    bool has_dropped;
    bool has_lead_in;
    TL_VECTOR(struct tl_fact) held;

    /* The innermost span around it that was not rejected at its start, or an id of 0. */
    uint64_t outer_id;
    uint32_t outer_slot;
};

struct listener {
    uint64_t kinds;
    struct tl_fact_listener listener;
};

struct tl_span_focus {
    const struct tl_focus_choice *choice;
    struct tl_facts *facts;
    struct tl_focus_outcome *outcome;
    TL_VECTOR(struct listener) listeners;
    uint64_t kinds;
    TL_VECTOR(struct kind) by_schema;
    TL_VECTOR(struct candidate) by_slot;
    size_t held_count;
    bool has_ending;
    char scratch[TL_CLAUSE_SCRATCH_BYTES];
};

/* A test is of the Start if that has the field, and otherwise of the Stop. */
static enum verdict judge_tests(struct tl_span_focus *focus, const struct tl_trigger_test *test,
                                const struct kind *kind, const struct tapline_event *start,
                                const struct tapline_event *stop)
{
    enum verdict verdict = CHOSEN;
    bool knows_stop = kind->stop && kind->stop_process == start->process_index;
    for (; test && verdict != REJECTED; test = test->next) {
        const struct tapline_event *event = tl_test_applies_to(test, start->schema) ? start : stop;
        if (event ? !tl_test_holds(test, event, focus->scratch)
                  : knows_stop && !tl_test_applies_to(test, kind->stop))
            verdict = REJECTED;
        else if (!event)
            verdict = UNDECIDED;
    }
    return verdict;
}

/* A clause such as "GET /orders/{id}" names a request by its route, which is told only at the end.
 */
static enum verdict judge_route(const struct tl_clause *clause, const struct tl_span *span,
                                bool has_stopped)
{
    if (span->meaning.role != TL_SPAN_SERVER || !strchr(clause->name, ' '))
        return REJECTED;
    return !has_stopped ? UNDECIDED : tl_text_matches(clause->name, span->name) ? CHOSEN : REJECTED;
}

static enum verdict judge(struct tl_span_focus *focus, const struct tl_span *span, uint64_t now_ns,
                          const struct tapline_event *stop)
{
    const struct kind *kind = &focus->by_schema.items[span->start.schema_index];
    const struct tl_trigger *spans = focus->choice->spans;
    enum verdict best = spans ? REJECTED : CHOSEN;
    for (size_t index = 0; spans && index < spans->count; index++) {
        const struct tl_clause *clause = &spans->clauses[index];
        enum verdict verdict =
            kind->clauses & TL_BIT(index) ? CHOSEN : judge_route(clause, span, stop);
        if (verdict == REJECTED)
            continue;
        enum verdict tested = judge_tests(focus, clause->tests, kind, &span->start, stop);
        verdict = TL_MIN(verdict, tested);
        if (clause->limit_ns && now_ns - span->start.time_ns <= clause->limit_ns)
            verdict = TL_MIN(verdict, UNDECIDED);
        best = TL_MAX(best, verdict);
    }
    enum verdict tested =
        best ? judge_tests(focus, focus->choice->tests, kind, &span->start, stop) : best;
    return TL_MIN(best, tested);
}

static bool learn_kind(struct tl_span_focus *focus, const struct tapline_event *start)
{
    if (!TL_VECTOR_EXTEND_TO(&focus->by_schema, start->schema_index))
        return false;
    struct kind *kind = &focus->by_schema.items[start->schema_index];
    const struct tl_trigger *spans = focus->choice->spans;
    for (size_t i = 0; !kind->is_known && spans && i < spans->count; i++)
        kind->clauses |= (uint32_t)tl_clause_begins_with(&spans->clauses[i], start->schema) << i;
    kind->is_known = true;
    return true;
}

static struct candidate *outer_of(const struct tl_span_focus *focus, const struct candidate *inner)
{
    struct candidate *outer = &focus->by_slot.items[inner->outer_slot];
    return inner->outer_id && outer->span && outer->span->id == inner->outer_id ? outer : NULL;
}

static bool take_start(struct tl_span_focus *focus, const struct tl_span *span)
{
    if (!learn_kind(focus, &span->start) || !TL_VECTOR_EXTEND_TO(&focus->by_slot, span->slot) ||
        !focus->by_slot.items)
        return false;
    struct candidate *candidate = &focus->by_slot.items[span->slot];
    const struct candidate *parent =
        span->parent_id ? &focus->by_slot.items[span->parent_slot] : NULL;
    const struct candidate *outer =
        parent && parent->verdict == REJECTED ? outer_of(focus, parent) : parent;
    *candidate = (struct candidate){span, judge(focus, span, span->start.time_ns, NULL),
                                    .outer_id = outer ? outer->span->id : 0,
                                    .outer_slot = outer ? outer->span->slot : 0};
    return true;
}

static void pass_on(const struct tl_span_focus *focus, const struct tl_fact *fact)
{
    for (size_t i = 0; i < focus->listeners.count; i++) {
        const struct listener *each = &focus->listeners.items[i];
        if (each->kinds & TL_BIT(fact->kind))
            each->listener.take(each->listener.context, fact);
    }
}

static void drop_held(struct tl_span_focus *focus, struct candidate *candidate)
{
    focus->held_count -= candidate->held.count;
    TL_VECTOR_FREE(&candidate->held);
}

/* A span that lasts as long as the trace, and whose Stop alone could decide, would hold all facts.
 */
static void make_room(struct tl_span_focus *focus)
{
    size_t average = focus->held_count / focus->by_slot.count;
    for (size_t i = 0; i < focus->by_slot.count; i++)
        if (focus->by_slot.items[i].held.count >= TL_MAX(average, 1)) {
            focus->by_slot.items[i].has_dropped = true;
            drop_held(focus, &focus->by_slot.items[i]);
        }
}

/* Passes the fact on if the candidate is chosen, and otherwise leaves it with the innermost span
 * that still may be. */
static void offer(struct tl_span_focus *focus, struct candidate *candidate, struct tl_fact fact)
{
    if (candidate && candidate->verdict == REJECTED)
        candidate = outer_of(focus, candidate);
    if (!candidate)
        return;
    if (candidate->verdict == UNDECIDED &&
        judge(focus, candidate->span, focus->facts->now_ns, NULL) == CHOSEN)
        candidate->verdict = CHOSEN;
    fact.span = candidate->span; /* an inner one may be over by the time that this is passed on */
    if (candidate->verdict == CHOSEN) {
        pass_on(focus, &fact);
        return;
    }
    if (fact.kind == TL_FACT_EXCEPTION)
        fact.message = tl_facts_printf(focus->facts, "%s", fact.message);
    if (TL_VECTOR_PUSH(&candidate->held, fact))
        focus->held_count++;
    else
        focus->facts->failed = true;
}

static void take_end(struct tl_span_focus *focus, const struct tl_fact *fact)
{
    struct candidate *candidate = &focus->by_slot.items[fact->span->slot];
    const struct tapline_event *stop = fact->ending.stop;
    if (stop) {
        struct kind *kind = &focus->by_schema.items[fact->span->start.schema_index];
        kind->stop = stop->schema;
        kind->stop_process = stop->process_index;
    }
    if (candidate->verdict == UNDECIDED)
        candidate->verdict = fact->ending.outcome != TL_SPAN_UNPAIRED &&
                                     judge(focus, fact->span, fact->end_ns, stop) == CHOSEN
                                 ? CHOSEN
                                 : REJECTED;
    focus->has_ending = candidate->verdict == CHOSEN;
    focus->outcome->spans += focus->has_ending;
    focus->outcome->has_dropped |= focus->has_ending && candidate->has_dropped;
    focus->outcome->has_lead_in |= focus->has_ending && candidate->has_lead_in;
    struct candidate *outer = outer_of(focus, candidate);
    if (outer && !focus->has_ending)
        outer->has_dropped |= candidate->has_dropped;
    for (size_t i = 0; i < candidate->held.count; i++)
        offer(focus, candidate, candidate->held.items[i]);
    drop_held(focus, candidate);
    candidate->span = NULL;
}

/* A test can also be of the event that a throw or an allocation comes from. */
static bool passes_by_itself(struct tl_span_focus *focus, const struct tl_fact *fact)
{
    const struct tapline_event *event = focus->facts->event;
    return !focus->choice->spans &&
           (fact->kind == TL_FACT_EXCEPTION || fact->kind == TL_FACT_ALLOCATION) && event &&
           event->time_ns == fact->end_ns &&
           tl_tests_hold(focus->choice->tests, event, focus->scratch);
}

static void take(void *context, const struct tl_fact *fact)
{
    struct tl_span_focus *focus = context;
    if (focus->facts->failed)
        return;
    if (fact->kind == TL_FACT_SPAN_START) {
        focus->facts->failed |= !take_start(focus, fact->span);
    } else if (fact->kind == TL_FACT_SPAN) {
        take_end(focus, fact);
    } else if (fact->kind == TL_FACT_LEAD_IN) {
        focus->by_slot.items[fact->span->slot].has_lead_in = true;
    } else if (passes_by_itself(focus, fact)) {
        pass_on(focus, fact);
    } else if (fact->span) {
        offer(focus, &focus->by_slot.items[fact->span->slot], *fact);
        if (focus->held_count > MOST_HELD)
            make_room(focus);
    } else if (fact->kind == TL_FACT_WAIT && fact->wait.is_summed) {
        focus->outcome->unplaced_ns += fact->wait.waited_ns;
    }
}

struct tl_span_focus *tl_span_focus_open(const struct tl_focus_choice *choice,
                                         struct tl_facts *facts, struct tl_focus_outcome *outcome)
{
    struct tl_span_focus *focus = calloc(1, sizeof *focus);
    if (!focus)
        return NULL;
    focus->choice = choice;
    focus->facts = facts;
    focus->outcome = outcome;
    tl_facts_listen(facts,
                    TL_BIT(TL_FACT_SPAN_START) | TL_BIT(TL_FACT_SPAN) | TL_BIT(TL_FACT_LEAD_IN),
                    take, focus);
    return focus;
}

void tl_span_focus_close(struct tl_span_focus *focus)
{
    if (!focus)
        return;
    for (size_t i = 0; i < focus->by_slot.count; i++)
        TL_VECTOR_FREE(&focus->by_slot.items[i].held);
    TL_VECTOR_FREE(&focus->by_slot);
    TL_VECTOR_FREE(&focus->by_schema);
    TL_VECTOR_FREE(&focus->listeners);
    free(focus);
}

void tl_span_focus_listen(struct tl_span_focus *focus, uint64_t kinds, tl_fact_handler *handler,
                          void *context)
{
    focus->facts->failed |=
        !TL_VECTOR_PUSH(&focus->listeners, (struct listener){kinds, {handler, context}});
    tl_facts_listen(focus->facts, kinds & ~focus->kinds, take, focus);
    focus->kinds |= kinds;
}

bool tl_span_focus_has_ending(const struct tl_span_focus *focus)
{
    return focus->has_ending;
}

#include "facts/span_table.h"

/* Less is not worth keeping, since a sample covers more. */
#define LEAST_LEAD_IN_NS TL_MILLISECOND

enum {
    /* A thread that takes up a span from elsewhere also works for this many of its ancestors. The
     * limit keeps a chain of Starts that never stop from making each switch slower than the last.
     */
    MOST_ANCESTORS = 32
};

void tl_span_table_free(struct tl_span_table *table)
{
    for (size_t i = 0; i < table->slots.count; i++)
        if (table->slots.items[i]) {
            TL_VECTOR_FREE(&table->slots.items[i]->workers);
            tl_bytes_free(&table->slots.items[i]->payload);
        }
    for (size_t i = 0; i < table->stacks.count; i++)
        TL_VECTOR_FREE(&table->stacks.items[i].refs);
    TL_VECTOR_FREE(&table->slots);
    TL_VECTOR_FREE(&table->stacks);
    tl_arena_free(&table->arena);
}

struct tl_span_slot *tl_span_table_make_slot(struct tl_span_table *table, uint32_t slot)
{
    if (TL_VECTOR_EXTEND_TO(&table->slots, slot) &&
        (table->slots.items[slot] = TL_ARENA_NEW(&table->arena, struct tl_span_slot, 1)))
        return table->slots.items[slot];
    table->facts->failed = true;
    return NULL;
}

static void emit_work(const struct tl_span_table *table, enum tl_fact_kind kind,
                      const struct tl_span_slot *span, const struct tl_worker *worker,
                      uint64_t now_ns)
{
    struct tl_fact work; /* it has no member of the union, so that is left as it is */
    work.kind = kind;
    work.process = span->span.start.process_index;
    work.thread = worker->thread;
    work.stack = TL_NO_STACK;
    work.start_ns = worker->since_ns;
    work.end_ns = TL_MAX(now_ns, worker->since_ns);
    work.name = span->span.name;
    work.span = &span->span;
    tl_facts_emit(table->facts, &work);
}

/* Returns the thread's place among the span's workers, or their count. */
static size_t find_worker(const struct tl_span_slot *span, uint32_t thread)
{
    size_t at = 0;
    while (at < span->workers.count && span->workers.items[at].thread != thread)
        at++;
    return at;
}

static void leave_innermost(struct tl_span_table *table, struct tl_span_stack *stack,
                            uint32_t thread, uint64_t now_ns)
{
    struct tl_span_slot *span = tl_span_table_find(table, stack->refs.items[--stack->refs.count]);
    if (!span) {
        stack->ended_count--;
        return;
    }
    struct tl_worker *worker = &span->workers.items[find_worker(span, thread)];
    emit_work(table, TL_FACT_WORK, span, worker, now_ns);
    *worker = span->workers.items[--span->workers.count];
}

/* A span that the program suspends itself has an event for each resumption. */
void tl_span_table_note_lead_in(const struct tl_span_table *table, uint32_t thread,
                                const struct tl_span_slot *span, uint64_t now_ns)
{
    if (!span->span.is_async || span->span.was_suspended)
        return;
    struct tl_worker worker = {
        thread,
        TL_MAX(span->span.start.time_ns, tl_facts_thread(table->facts, thread)->fired_before_ns)};
    if (worker.since_ns + LEAST_LEAD_IN_NS <= now_ns &&
        find_worker(span, thread) == span->workers.count)
        emit_work(table, TL_FACT_LEAD_IN, span, &worker, now_ns);
}

void tl_span_table_switch(struct tl_span_table *table, uint32_t thread, struct tl_span_slot *span,
                          uint64_t now_ns)
{
    if (!TL_VECTOR_EXTEND_TO(&table->stacks, thread)) {
        table->facts->failed = true;
        return;
    }
    struct tl_span_stack *stack = &table->stacks.items[thread];
    struct tl_span_slot *to_enter[MOST_ANCESTORS];
    size_t count = 0;
    struct tl_span_slot *shared = span; /* the innermost that the thread is already working for */
    while (shared && find_worker(shared, thread) == shared->workers.count) {
        to_enter[count++] = shared;
        struct tl_span_ref parent = {shared->span.parent_id, shared->span.parent_slot};
        shared = count < MOST_ANCESTORS ? tl_span_table_find(table, parent) : NULL;
    }
    while (stack->refs.count && !(shared && TL_VECTOR_LAST(&stack->refs).id == shared->span.id))
        leave_innermost(table, stack, thread, now_ns);
    while (count--) {
        tl_span_table_note_lead_in(table, thread, to_enter[count], now_ns);
        tl_span_stack_push(table, stack, thread, to_enter[count], now_ns);
    }
    tl_facts_thread(table->facts, thread)->span = span ? &span->span : NULL;
}

/* Spans that end out of order, as an event loop's do, leave dead references deep in a stack. */
static void drop_ended(const struct tl_span_table *table, struct tl_span_stack *stack)
{
    while (stack->refs.count && !tl_span_table_find(table, TL_VECTOR_LAST(&stack->refs))) {
        stack->refs.count--;
        stack->ended_count--;
    }
    if (stack->ended_count <= stack->refs.count / 2)
        return;
    size_t kept = 0;
    for (size_t i = 0; i < stack->refs.count; i++)
        if (tl_span_table_find(table, stack->refs.items[i]))
            stack->refs.items[kept++] = stack->refs.items[i];
    stack->refs.count = kept;
    stack->ended_count = 0;
}

void tl_span_table_drop_workers(struct tl_span_table *table, struct tl_span_slot *span)
{
    for (size_t i = 0; i < span->workers.count; i++) {
        uint32_t thread = span->workers.items[i].thread;
        struct tl_span_stack *stack = &table->stacks.items[thread];
        stack->ended_count++;
        drop_ended(table, stack);
        tl_facts_thread(table->facts, thread)->span = tl_span_stack_top(table, stack);
    }
}

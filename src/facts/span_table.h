/* The spans that are open, by slot, and which threads are working for each.
 *
 * A thread works for one span and all of that span's ancestors. It keeps those as a stack, the
 * outermost first, so entering a child or returning to a parent costs one step. Each stretch of a
 * thread's work for a span becomes a TL_FACT_WORK as it ends, unless it ends with the span. */
#ifndef TL_FACTS_SPAN_TABLE_H
#define TL_FACTS_SPAN_TABLE_H

#include "base/bytes.h"
#include "facts/context.h"

/* Slots are used again, so a reference also has the id. It leads nowhere once its span is over. */
struct tl_span_ref {
    uint64_t id; /* or 0 */
    uint32_t slot;
};

struct tl_worker {
    uint32_t thread;
    uint64_t since_ns;
};

/* A slot keeps its memory for its next span, and never moves. */
struct tl_span_slot {
    struct tl_span span; /* its id is 0 while the slot is free */
    TL_VECTOR(struct tl_worker) workers;

    /* For facts/span_tracker.c. */
    struct tl_bytes payload;
    struct tapline_guid activities[2]; /* the Start's own and its related one */
    uint64_t key_hash;                 /* 0 unless it is an operation */
    bool is_request;                   /* of ASP.NET Core */
    bool has_activity;                 /* of its own, by which it can be found */
    struct tl_span_ref resumed; /* what its thread was working for when it started or resumed */
};

struct tl_span_stack {
    TL_VECTOR(struct tl_span_ref) refs; /* some may lead nowhere, but never the last */
    size_t ended_count;                 /* how many of them lead nowhere */
};

/* Zeroed and given `facts`, it is empty. Running out of memory sets facts->failed. */
struct tl_span_table {
    struct tl_facts *facts;
    TL_VECTOR(struct tl_span_slot *) slots;
    TL_VECTOR(struct tl_span_stack) stacks; /* by thread */
    struct tl_arena arena;
};

void tl_span_table_free(struct tl_span_table *table);

struct tl_span_slot *tl_span_table_make_slot(struct tl_span_table *table, uint32_t slot);

/* Returns the slot, which is made if need be, or NULL. */
static inline struct tl_span_slot *tl_span_table_slot(struct tl_span_table *table, uint32_t slot)
{
    return TL_LIKELY(slot < table->slots.count && table->slots.items[slot])
               ? table->slots.items[slot]
               : tl_span_table_make_slot(table, slot);
}

static inline struct tl_span_ref tl_span_ref_to(const struct tl_span *span)
{
    return span ? (struct tl_span_ref){span->id, span->slot} : (struct tl_span_ref){0};
}

/* Returns NULL if the span is over. */
static inline struct tl_span_slot *tl_span_table_find(const struct tl_span_table *table,
                                                      struct tl_span_ref ref)
{
    struct tl_span_slot *slot = ref.id ? table->slots.items[ref.slot] : NULL;
    return slot && slot->span.id == ref.id ? slot : NULL;
}

/* Emits TL_FACT_LEAD_IN if that applies. Call it before the thread becomes one of the workers. */
void tl_span_table_note_lead_in(const struct tl_span_table *table, uint32_t thread,
                                const struct tl_span_slot *span, uint64_t now_ns);

/* From now on the thread works for this span or, with NULL, for none. */
void tl_span_table_switch(struct tl_span_table *table, uint32_t thread, struct tl_span_slot *span,
                          uint64_t now_ns);

static inline void tl_span_stack_push(struct tl_span_table *table, struct tl_span_stack *stack,
                                      uint32_t thread, struct tl_span_slot *span, uint64_t now_ns)
{
    if (TL_VECTOR_RESERVE(&stack->refs, 1) &&
        TL_VECTOR_PUSH(&span->workers, (struct tl_worker){thread, now_ns}))
        stack->refs.items[stack->refs.count++] = tl_span_ref_to(&span->span);
    else
        table->facts->failed = true;
}

static inline const struct tl_span *tl_span_stack_top(const struct tl_span_table *table,
                                                      const struct tl_span_stack *stack)
{
    return stack->refs.count ? &table->slots.items[TL_VECTOR_LAST(&stack->refs).slot]->span : NULL;
}

/* The same switch, to a span that has just started on the thread. `parent` may be NULL. */
static inline void tl_span_table_enter_new(struct tl_span_table *table, uint32_t thread,
                                           struct tl_span_slot *span,
                                           const struct tl_span_slot *parent)
{
    struct tl_traced_thread *traced = tl_facts_thread(table->facts, thread);
    uint64_t now_ns = span->span.start.time_ns;
    if (TL_UNLIKELY(traced->span != (parent ? &parent->span : NULL) ||
                    thread >= table->stacks.count)) {
        tl_span_table_switch(table, thread, span, now_ns);
        return;
    }
    tl_span_stack_push(table, &table->stacks.items[thread], thread, span, now_ns);
    traced->span = &span->span;
}

/* Takes a span that is over off the stacks of all its workers, wherever it is in them. */
void tl_span_table_drop_workers(struct tl_span_table *table, struct tl_span_slot *span);

/* Frees the slot of a span that is over. Usually it is the top of one thread's stack. */
static inline void tl_span_table_release(struct tl_span_table *table, struct tl_span_slot *span)
{
    span->span.id = 0;
    if (!span->workers.count)
        return;
    uint32_t thread = span->workers.items[0].thread;
    struct tl_traced_thread *traced = tl_facts_thread(table->facts, thread);
    struct tl_span_stack *stack = &table->stacks.items[thread];
    if (TL_LIKELY(span->workers.count == 1 && traced->span == &span->span && !stack->ended_count)) {
        stack->refs.count--;
        traced->span = tl_span_stack_top(table, stack);
    } else {
        tl_span_table_drop_workers(table, span);
    }
    span->workers.count = 0;
}

/* The threads that are working for an open span right now or, during its TL_FACT_SPAN, that were
 * until its end. */
static inline const struct tl_worker *tl_span_workers(const struct tl_span *span, size_t *count)
{
    const struct tl_span_slot *slot = TL_CONTAINER_OF(span, const struct tl_span_slot, span);
    *count = slot->workers.count;
    return slot->workers.items;
}

#endif

/* What the decoders and the listeners of one trace share: its threads, stacks and names, and the
 * passing of facts from the former to the latter. */
#ifndef TL_FACTS_CONTEXT_H
#define TL_FACTS_CONTEXT_H

#include "base/intern.h"
#include "facts/fact.h"
#include "facts/stacks.h"
#include "model/event_totals.h"

struct tl_traced_thread {
    uint32_t process;
    uint64_t tid;
    const struct tl_span *span; /* the innermost that it is working for, or NULL */

    /* The wait that it is known to be in, up to its `end_ns` so far; or NULL. */
    const struct tl_fact *wait;
    bool is_waking; /* that `end_ns` is an estimate of the wait's very end */

    uint64_t seen_ns;         /* of its latest event or loss */
    uint64_t fired_ns;        /* when it last fired an event itself */
    uint64_t fired_before_ns; /* the time before that */
};

typedef void tl_fact_handler(void *context, const struct tl_fact *fact);

struct tl_fact_listener {
    tl_fact_handler *take;
    void *context;
};

/* Zero it, add listeners, and give it to tl_facts_read(). It must not move after that. Whoever runs
 * out of memory sets `failed` and carries on, and the reading then stops. */
struct tl_facts {
    bool follows_spans;   /* give facts their `span`, even if nobody listens to spans themselves */
    bool keeps_arguments; /* command lines stay whole; see facts/command_line.h */

    const struct tl_trace_info *info; /* the source's */
    struct tl_stacks stacks;
    const char *command_line; /* of the first process that states one, or NULL */
    uint32_t command_process;
    const struct tapline_event *event; /* the one being decoded, or NULL */
    uint64_t now_ns;                   /* the latest event's time */
    tl_schema_counts event_counts;     /* by schema index, once the trace has been read */
    bool failed;

    TL_VECTOR(struct tl_fact_listener) listeners[TL_FACT_KINDS];
    uint64_t wanted; /* TL_BIT(kind) of each that has a listener */
    TL_VECTOR(struct tl_traced_thread) threads;
    struct tl_hash_index thread_index;
    struct tl_intern names;
    struct tapline_event shortened; /* the latest that lost a command's arguments */
    struct tl_bytes shortened_payload;
};

/* `kinds` has TL_BIT(kind) of each that the listener wants. Events that nobody's facts come from
 * are not decoded at all. Listeners may be added until TL_FACT_BEGINNING is over. */
void tl_facts_listen(struct tl_facts *facts, uint64_t kinds, tl_fact_handler *take, void *context);

void tl_facts_free(struct tl_facts *facts);

static inline bool tl_facts_want(const struct tl_facts *facts, enum tl_fact_kind kind)
{
    return facts->wanted >> kind & 1;
}

void tl_facts_emit_to_each(const struct tl_facts *facts, const struct tl_fact *fact);

/* Most kinds have one listener or none, and a loop would cost the caller its registers. */
static inline void tl_facts_emit(const struct tl_facts *facts, const struct tl_fact *fact)
{
    const size_t count = facts->listeners[fact->kind].count;
    const struct tl_fact_listener *first = facts->listeners[fact->kind].items;
    if (TL_LIKELY(count == 1))
        first->take(first->context, fact);
    else if (count)
        tl_facts_emit_to_each(facts, fact);
}

static inline const struct tl_process *tl_facts_process(const struct tl_facts *facts,
                                                        uint32_t process)
{
    return tl_processes_at(facts->info->processes, process);
}

/* The pointer lasts until the next thread is seen. */
static inline struct tl_traced_thread *tl_facts_thread(const struct tl_facts *facts,
                                                       uint32_t thread)
{
    return &facts->threads.items[thread];
}

/* The thread's name, or NULL. */
const char *tl_facts_thread_name(const struct tl_facts *facts, uint32_t thread);

/* Threads are numbered from 0 as they appear. Sets *thread, or returns false if memory ran out. */
bool tl_facts_number_thread(struct tl_facts *facts, uint32_t process, uint64_t tid,
                            uint32_t *thread);

/* When a process was last seen: whatever it was doing ends there. */
uint64_t tl_facts_process_end(const struct tl_facts *facts, uint32_t process);

/* When the recording of a process first broke off after that time. What was still going on is not
 * known to have lasted longer, since its end may lie in a gap between two files. */
uint64_t tl_facts_seen_until(const struct tl_facts *facts, uint32_t process, uint64_t since_ns);

/* Each returns the one lasting copy of a text, cut to a length that suits a name, or "" if memory
 * ran out. An item that is not text gives "" too. */
const char *tl_facts_text(struct tl_facts *facts, const struct tapline_item *item);
TL_PRINTF(2, 3) const char *tl_facts_printf(struct tl_facts *facts, const char *format, ...);

/* What the field's map calls the item's value, or NULL. */
const char *tl_item_label(const struct tapline_item *item);

/* The same as a lasting text, or else the number. */
const char *tl_facts_label(struct tl_facts *facts, const struct tapline_item *item);

#endif

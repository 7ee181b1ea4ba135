/* A decoder turns one family of events into facts. To add one, define it in a file of this folder
 * and list it in facts.c.
 *
 * The first event of each schema decides which handlers get that schema's events, and where the
 * fields are that the handler names. Handlers get the events of the whole trace, in time order. */
#ifndef TL_FACTS_DECODER_H
#define TL_FACTS_DECODER_H

#include "facts/context.h"
#include "facts/picker.h"

/* An event, as its handler gets it. */
struct tl_decoding {
    struct tl_facts *facts;
    uint32_t thread;
    struct tl_picked picked; /* the event, and the handler's fields in its order */
};

struct tl_event_handler {
    const char *provider; /* NULL: any event that `accepts` accepts */
    uint32_t id;
    void (*take)(void *state, const struct tl_decoding *decoding); /* NULL ends a list */
    const char *fields[TL_MOST_PICKS];
    bool (*accepts)(const struct tapline_schema *schema);
};

struct tl_decoder {
    uint64_t kinds;    /* TL_BIT() of those that it makes; it runs if any is wanted */
    size_t state_size; /* the state starts as zeros */
    const struct tl_event_handler *handlers;

    /* The rest may be NULL. */

    /* Some of the thread's events are missing before `time_ns`, so what it began may have ended. */
    void (*interrupt)(void *state, struct tl_facts *facts, uint32_t thread, uint64_t time_ns);

    /* The trace has ended: emit what is still open. */
    void (*finish)(void *state, struct tl_facts *facts);

    void (*free)(void *state); /* what the state holds */
};

extern const struct tl_decoder tl_decoder_allocations, tl_decoder_blocks, tl_decoder_heap_walks,
    tl_decoder_resident, tl_decoder_compilations, tl_decoder_counters, tl_decoder_exceptions,
    tl_decoder_gc, tl_decoder_logs, tl_decoder_perf, tl_decoder_pool, tl_decoder_process_info,
    tl_decoder_request_notes, tl_decoder_samples, tl_decoder_universal, tl_decoder_waits;

/* Call this before each event of a thread that `is_waking`, with the state of tl_decoder_waits.
 * `is_own` says that the thread itself fired the event. */
void tl_waits_wake(void *state, struct tl_facts *facts, uint32_t index, uint64_t time_ns,
                   bool is_own);

/* A fact of no length, at the event. If it is kept for later, its `span` must be cleared. */
static inline struct tl_fact tl_fact_at(enum tl_fact_kind kind, const struct tl_decoding *decoding)
{
    const struct tapline_event *event = decoding->picked.event;
    return (struct tl_fact){.kind = kind,
                            .process = event->process_index,
                            .thread = decoding->thread,
                            .start_ns = event->time_ns,
                            .end_ns = event->time_ns,
                            .span = tl_facts_thread(decoding->facts, decoding->thread)->span};
}

static inline uint64_t tl_decoded_number(const struct tl_decoding *decoding, size_t field)
{
    return tl_picked_number(&decoding->picked, field);
}

static inline const char *tl_decoded_text(const struct tl_decoding *decoding, size_t field)
{
    return tl_facts_text(decoding->facts, &decoding->picked.items[field]);
}

static inline uint32_t tl_decoded_stack(const struct tl_decoding *decoding)
{
    return tl_stacks_number(&decoding->facts->stacks, decoding->picked.event);
}

/* Gives the address of a vector's item, after adding zeroed ones up to it. If memory runs out, this
 * notes that and gives NULL. */
#define TL_FACTS_ITEM(facts, vector, index) \
    (TL_VECTOR_EXTEND_TO(vector, index) ? &(vector)->items[index] : ((facts)->failed = true, NULL))

/* Rounds to the nearest. Whatever is out of range, as a trace's NaN would be, gives 0. */
static inline uint64_t tl_whole_number(double value)
{
    return value >= 0 && value < 0x1p63 ? (uint64_t)(value + 0.5) : 0;
}

#endif

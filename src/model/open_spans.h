/* Pairs each Stop event with its Start, for reports and triggers alike.
 *
 * Two events pair if they have the same kind, process and activity or, without an activity, the
 * same thread. Among several such Starts, a Stop takes the latest of its own thread, and otherwise
 * the latest of all.
 *
 * An open span has a slot: a small number from 1, which is used again once the span is removed. A
 * caller keeps what else it knows of a span in an array by slot. Slot 0 means none.
 *
 * A caller can often tell a Stop's span without a search, as when spans nest. So a span enters the
 * index only if it is still open when some Stop is searched for. */
#ifndef TL_MODEL_OPEN_SPANS_H
#define TL_MODEL_OPEN_SPANS_H

#include "base/guid.h"
#include "base/slot_index.h"
#include "base/table.h"

#include <tapline/event.h>

/* Starts that never stop would fill memory, so callers remove the oldest at this many. */
#define TL_MOST_OPEN_SPANS (1 << 18)

/* A Start or a Stop, as far as pairing goes. */
struct tl_span_mark {
    struct tapline_guid activity; /* or zeros */
    uint64_t tid;
    uint64_t time_ns;
    uint32_t process;
    uint32_t kind; /* the caller's number for the span's name */
};

struct tl_open_span {
    struct tl_span_mark start;
    struct tl_slot_links by_age; /* `newer` also links the free slots */
    bool is_indexed;             /* if so, all older ones are too */
};

/* Zeroed, it is empty. */
struct tl_open_spans {
    TL_VECTOR(struct tl_open_span) slots;
    struct tl_slot_index by_pairing; /* by the hash of what a Stop must match */
    struct tl_table loss_times;      /* by thread: when it last lost events */
    uint32_t oldest;
    uint32_t newest;
    uint32_t first_free;
    uint32_t count;
};

void tl_open_spans_free(struct tl_open_spans *open);

/* After this it never uses malloc's heap. False if memory ran out. */
bool tl_open_spans_keep_off_heap(struct tl_open_spans *open);

static inline struct tl_span_mark tl_span_mark_of(const struct tapline_event *event, uint32_t kind)
{
    return (struct tl_span_mark){event->activity ? *event->activity : (struct tapline_guid){0},
                                 event->tid, event->time_ns, event->process_index, kind};
}

static inline bool tl_span_marks_pair(const struct tl_span_mark *start,
                                      const struct tl_span_mark *stop)
{
    return start->kind == stop->kind && start->process == stop->process &&
           memcmp(&start->activity, &stop->activity, sizeof stop->activity) == 0 &&
           (start->tid == stop->tid || !tl_guid_is_zero(&stop->activity));
}

/* Makes a free slot, for when there is none. False if memory ran out. */
bool tl_open_spans_grow(struct tl_open_spans *open);

/* Returns the new span's slot, or 0 if memory ran out. */
static inline uint32_t tl_open_spans_add(struct tl_open_spans *open,
                                         const struct tl_span_mark *start)
{
    if (TL_UNLIKELY(!open->first_free) && !tl_open_spans_grow(open))
        return 0;
    uint32_t slot = open->first_free;
    struct tl_open_span *spans = open->slots.items;
    open->first_free = spans[slot].by_age.newer;
    spans[slot].start = *start;
    spans[slot].is_indexed = false;
    spans[slot].by_age = (struct tl_slot_links){open->newest, 0};
    spans[open->newest].by_age.newer = slot; /* slot 0 exists, and is never read */
    open->newest = slot;
    if (open->count++ == 0)
        open->oldest = slot;
    return slot;
}

/* Returns the slot of the span that this Stop ends, or 0. */
uint32_t tl_open_spans_find(struct tl_open_spans *open, const struct tl_span_mark *stop);

static inline void tl_open_spans_remove(struct tl_open_spans *open, uint32_t slot)
{
    struct tl_open_span *spans = open->slots.items;
    if (spans[slot].is_indexed)
        tl_slot_index_remove(&open->by_pairing, slot);
    struct tl_slot_links by_age = spans[slot].by_age;
    *(by_age.older ? &spans[by_age.older].by_age.newer : &open->oldest) = by_age.newer;
    *(by_age.newer ? &spans[by_age.newer].by_age.older : &open->newest) = by_age.older;
    spans[slot].by_age.newer = open->first_free;
    open->first_free = slot;
    open->count--;
}

/* False if memory ran out. */
bool tl_open_spans_note_loss(struct tl_open_spans *open, const struct tl_span_mark *loss);

/* When the thread last lost events, or 0. */
uint64_t tl_open_spans_loss_ns(const struct tl_open_spans *open, uint32_t process, uint64_t tid);

/* Do the two surely belong together? If a thread lost one span's Stop and the next one's Start, the
 * two that remain look like one long span, unless activity ids tell them apart. */
static inline bool tl_open_spans_is_sure(const struct tl_open_spans *open, uint32_t slot,
                                         const struct tl_span_mark *stop)
{
    uint64_t start_ns = open->slots.items[slot].start.time_ns;
    return start_ns <= stop->time_ns &&
           (!tl_guid_is_zero(&stop->activity) ||
            tl_open_spans_loss_ns(open, stop->process, stop->tid) <= start_ns);
}

#endif

#include "facts/span_tracker.h"

#include "facts/activity_path.h"

enum {
    MOST_PAYLOAD_BYTES = 64 << 20, /* of the Starts that await their Stop */
    SPARE_PAYLOAD_BYTES = 256      /* that a free slot may keep for its next span */
};

void tl_span_tracker_free(struct tl_span_tracker *tracker)
{
    tl_open_spans_free(&tracker->open);
    tl_span_table_free(&tracker->table);
    tl_slot_index_free(&tracker->by_activity);
    tl_table_free(&tracker->by_key);
    tl_span_kinds_free(&tracker->kinds);
    TL_VECTOR_FREE(&tracker->innermost);
    TL_VECTOR_FREE(&tracker->nesting);
}

static uint64_t fold(uint64_t word, uint64_t factor)
{
    __extension__ unsigned __int128 product = word;
    product *= factor;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Two activities with one hash are so unlikely that they would be taken for one. A Start waits for
 * the result, so the multiplications do not depend on each other.
 *
 * Tapline's ids count in their lowest four bits. Those stay unmixed, so that sixteen ids in a row
 * share one cache line of an index, which matters once that has outgrown the cache. */
static uint64_t hash_activity(const struct tapline_guid *activity, uint32_t process)
{
    uint64_t halves[2];
    memcpy(halves, activity, sizeof halves);
    uint64_t mixed = fold(halves[0] >> 4, UINT64_C(0x9e3779b97f4a7c15)) +
                     fold(halves[1], UINT64_C(0xa0761d6478bd642f)) +
                     process * UINT64_C(0xe7037ed1a0b428db);
    return mixed ^ (halves[0] & 0xf);
}

static struct tl_span_slot *find_exactly(const struct tl_span_tracker *tracker,
                                         const struct tapline_guid *activity, uint32_t process)
{
    uint32_t slot = tl_slot_index_newest(&tracker->by_activity, hash_activity(activity, process));
    return slot ? tracker->table.slots.items[slot] : NULL;
}

static struct tl_span_slot *find_on_path(const struct tl_span_tracker *tracker,
                                         const struct tapline_guid *activity, uint32_t process)
{
    struct tapline_guid path = tl_activity_path_open(*activity);
    struct tl_span_slot *span;
    while (!(span = find_exactly(tracker, &path, process)) && tl_activity_path_climb(&path))
        continue;
    return span;
}

TL_NOINLINE struct tl_span_slot *tl_span_by_activity(const struct tl_span_tracker *tracker,
                                                     const struct tapline_event *event,
                                                     const struct tapline_guid *activity)
{
    return tl_activity_is_path(activity, event->pid)
               ? find_on_path(tracker, activity, event->process_index)
               : find_exactly(tracker, activity, event->process_index);
}

static uint64_t hash_key(uint64_t key, uint32_t process)
{
    return tl_hash_word(tl_hash_word(0, key), process) | 1;
}

struct tl_span_slot *tl_span_by_key(const struct tl_span_tracker *tracker,
                                    const struct tapline_event *event, uint64_t key)
{
    const uint64_t *slot =
        key ? tl_table_get(&tracker->by_key, hash_key(key, event->process_index)) : NULL;
    return slot ? tracker->table.slots.items[*slot] : NULL;
}

TL_NOINLINE void tl_span_set_key(struct tl_span_tracker *tracker, struct tl_span_slot *slot,
                                 uint64_t key)
{
    uint64_t *owner = slot->key_hash ? tl_table_get(&tracker->by_key, slot->key_hash) : NULL;
    if (owner && *owner == slot->span.slot)
        tl_table_remove(&tracker->by_key, slot->key_hash);
    slot->key_hash = key ? hash_key(key, slot->span.start.process_index) : 0;
    if (key && (owner = tl_table_put(&tracker->by_key, slot->key_hash)))
        *owner = slot->span.slot;
    else if (key)
        tracker->facts->failed = true;
}

static struct tl_span_slot *current_span(const struct tl_span_tracker *tracker, uint32_t thread)
{
    const struct tl_span *span = tl_facts_thread(tracker->facts, thread)->span;
    return span ? TL_CONTAINER_OF(span, struct tl_span_slot, span) : NULL;
}

/* A span that a thread started itself lasts through that thread's events without an activity: the
 * program may mark only the Start and the Stop. .NET marks every event, so there it does not. */
static bool holds_without_activity(const struct tl_span_slot *span, uint32_t thread)
{
    return span->span.thread == thread && !span->span.is_async;
}

/* As tl_span_by_activity(), for an activity that is likely to be that of the thread's span. */
static struct tl_span_slot *find_from(const struct tl_span_tracker *tracker,
                                      struct tl_span_slot *current,
                                      const struct tapline_event *event,
                                      const struct tapline_guid *activity)
{
    bool is_current = current && current->has_activity &&
                      memcmp(&current->activities[0], activity, sizeof *activity) == 0 &&
                      tl_slot_index_leads(&tracker->by_activity, current->span.slot);
    return TL_LIKELY(is_current) ? current : tl_span_by_activity(tracker, event, activity);
}

TL_FLATTEN void tl_span_take_other(struct tl_span_tracker *tracker,
                                   const struct tapline_event *event, uint32_t thread)
{
    struct tl_span_slot *current = current_span(tracker, thread);
    struct tl_span_slot *next =
        event->activity ? find_from(tracker, current, event, event->activity) : NULL;
    if (next == current || (!next && holds_without_activity(current, thread)))
        return;
    tl_span_table_switch(&tracker->table, thread, next, event->time_ns);
}

/* An event's own activity, as the index has it. */
struct own_activity {
    uint64_t hash;
    bool is_path;
};

static struct own_activity own_activity_of(const struct tapline_event *start)
{
    if (!start->activity)
        return (struct own_activity){0};
    if (TL_LIKELY(!tl_activity_is_path(start->activity, start->pid)))
        return (struct own_activity){hash_activity(start->activity, start->process_index), false};
    struct tapline_guid path = tl_activity_path_open(*start->activity);
    return (struct own_activity){hash_activity(&path, start->process_index), true};
}

static struct tl_span_slot *find_parent(const struct tl_span_tracker *tracker,
                                        struct tl_span_slot *current,
                                        const struct tapline_event *start, uint32_t thread,
                                        struct own_activity own)
{
    if (!start->activity)
        return current && holds_without_activity(current, thread) ? current : NULL;
    struct tl_span_slot *parent = NULL;
    if (TL_UNLIKELY(own.is_path || tl_slot_index_newest(&tracker->by_activity, own.hash)))
        parent = tl_span_by_activity(tracker, start, start->activity);
    if (!parent && start->related_activity)
        parent = find_from(tracker, current, start, start->related_activity);
    /* A pair without activities can enclose a scope, which then has no id to refer to it by. */
    if (!parent && current && !current->has_activity && holds_without_activity(current, thread))
        parent = current;
    return parent;
}

static bool keep_start(struct tl_span_slot *slot, const struct tapline_event *start)
{
    struct tapline_event *kept = &slot->span.start;
    slot->payload.size = 0;
    if (start->payload_size)
        tl_bytes_append(&slot->payload, start->payload, start->payload_size);
    *kept = *start;
    kept->payload = slot->payload.data;
    kept->stack = NULL;
    kept->stack_depth = 0;
    if (start->activity) {
        slot->activities[0] = *start->activity;
        kept->activity = &slot->activities[0];
    }
    if (start->related_activity) {
        slot->activities[1] = *start->related_activity;
        kept->related_activity = &slot->activities[1];
    }
    return !slot->payload.failed;
}

static void enter_nesting(struct tl_span_tracker *tracker, const struct tl_span *span)
{
    struct tl_slot_links *links = tracker->nesting.items;
    uint32_t *innermost = &tracker->innermost.items[span->thread];
    uint32_t older = *innermost;
    links[span->slot] = (struct tl_slot_links){older, 0};
    links[older].newer = *innermost = span->slot;
}

static void leave_nesting(struct tl_span_tracker *tracker, const struct tl_span *span)
{
    struct tl_slot_links *links = tracker->nesting.items;
    struct tl_slot_links own = links[span->slot];
    links[own.older].newer = own.newer;
    *(own.newer ? &links[own.newer].older : &tracker->innermost.items[span->thread]) = own.older;
}

/* The spans within one that ends are cut off its thread's list, so each is visited only once. */
static void mark_interleaved(struct tl_span_tracker *tracker, const struct tl_span *ended)
{
    if (ended->is_interleaved)
        return;
    struct tl_slot_links *links = tracker->nesting.items;
    for (uint32_t later = links[ended->slot].newer; later; later = links[later].newer)
        tracker->table.slots.items[later]->span.is_interleaved = true;
    links[ended->slot].newer = 0;
    tracker->innermost.items[ended->thread] = ended->slot;
}

static void emit_span(const struct tl_span_tracker *tracker, enum tl_fact_kind kind,
                      const struct tl_span *span, uint64_t end_ns, struct tl_span_ending ending)
{
    struct tl_fact fact; /* not zeroed whole, since spans come by the million */
    fact.kind = kind;
    fact.process = span->start.process_index;
    fact.thread = span->thread;
    fact.stack = TL_NO_STACK;
    fact.start_ns = span->start.time_ns;
    fact.end_ns = TL_MAX(end_ns, fact.start_ns);
    fact.name = span->name;
    fact.span = span;
    fact.ending = ending;
    tl_facts_emit(tracker->facts, &fact);
}

static void end_span(struct tl_span_tracker *tracker, struct tl_span_slot *slot, uint64_t end_ns,
                     struct tl_span_ending ending)
{
    emit_span(tracker, TL_FACT_SPAN, &slot->span, end_ns, ending);
    if (slot->has_activity)
        tl_slot_index_remove(&tracker->by_activity, slot->span.slot);
    if (slot->key_hash)
        tl_span_set_key(tracker, slot, 0);
    if (!slot->span.is_interleaved)
        leave_nesting(tracker, &slot->span);
    tl_open_spans_remove(&tracker->open, slot->span.slot);
    tl_span_table_release(&tracker->table, slot);
    tracker->payload_bytes -= slot->payload.size;
    if (slot->payload.capacity > SPARE_PAYLOAD_BYTES)
        tl_bytes_free(&slot->payload);
}

TL_NOINLINE void tl_span_abandon(struct tl_span_tracker *tracker, struct tl_span_slot *slot,
                                 uint64_t end_ns, enum tl_span_outcome outcome)
{
    end_span(tracker, slot, end_ns, (struct tl_span_ending){.outcome = outcome});
}

/* Starts that never stop would fill memory. */
static void make_room(struct tl_span_tracker *tracker, uint64_t now_ns)
{
    while (TL_UNLIKELY(tracker->open.count >= TL_MOST_OPEN_SPANS ||
                       tracker->payload_bytes > MOST_PAYLOAD_BYTES))
        tl_span_abandon(tracker, tracker->table.slots.items[tracker->open.oldest], now_ns,
                        TL_SPAN_UNPAIRED);
}

/* A request states its ids only at its end, so until then it has its children's trace id. */
static void share_trace_id(struct tl_trace_ids *child, struct tl_trace_ids *parent)
{
    if (TL_LIKELY(!tl_has_trace_id(child) && !tl_has_trace_id(parent)))
        return;
    const struct tl_trace_ids known = tl_has_trace_id(child) ? *child : *parent;
    struct tl_trace_ids *other = tl_has_trace_id(child) ? parent : child;
    if (!tl_has_trace_id(other)) {
        other->trace_high = known.trace_high;
        other->trace_low = known.trace_low;
    }
}

struct tl_span_slot *tl_span_begin(struct tl_span_tracker *tracker,
                                   const struct tapline_event *event, uint32_t thread,
                                   const struct tl_span_beginning *beginning)
{
    make_room(tracker, event->time_ns);
    struct tl_span_mark mark = tl_span_mark_of(event, beginning->kind);
    if (beginning->key) /* no Stop is to match it */
        memcpy(&mark.activity, (uint64_t[]){beginning->key, tracker->last_id},
               sizeof mark.activity);
    uint32_t number = tl_open_spans_add(&tracker->open, &mark);
    struct tl_span_slot *slot = number ? tl_span_table_slot(&tracker->table, number) : NULL;
    if (!slot || !keep_start(slot, event) || !TL_VECTOR_EXTEND_TO(&tracker->innermost, thread) ||
        !TL_VECTOR_EXTEND_TO(&tracker->nesting, number)) {
        tracker->facts->failed = true;
        return NULL;
    }
    struct tl_span_slot *parent =
        tl_span_by_key(tracker, event, beginning->meaning.ids.parent_span);
    struct tl_span_slot *current = current_span(tracker, thread);
    const struct own_activity own = own_activity_of(event);
    parent = parent ? parent : find_parent(tracker, current, event, thread, own);
    const bool has_activity = event->activity && !beginning->borrows_activity;
    struct tl_span *span = &slot->span;
    span->id = ++tracker->last_id;
    tl_span_give_name(tracker, span, beginning->kind);
    span->meaning = beginning->meaning;
    span->slot = number;
    span->parent_id = parent ? parent->span.id : 0;
    span->parent_slot = parent ? parent->span.slot : 0;
    span->thread = thread;
    span->is_async = beginning->key || (has_activity && own.is_path);
    span->was_suspended = span->is_interleaved = false;
    slot->resumed = tl_span_ref_to(current ? &current->span : NULL);
    slot->key_hash = 0;
    slot->is_request = beginning->is_request;
    slot->has_activity = has_activity && tl_slot_index_add(&tracker->by_activity, number, own.hash);
    if (TL_UNLIKELY(slot->has_activity != has_activity))
        tracker->facts->failed = true;
    if (parent && !parent->span.meaning.is_idle)
        share_trace_id(&span->meaning.ids, &parent->span.meaning.ids);
    if (beginning->key)
        tl_span_set_key(tracker, slot, beginning->key);
    tracker->payload_bytes += slot->payload.size;
    enter_nesting(tracker, span);
    emit_span(tracker, TL_FACT_SPAN_START, span, span->start.time_ns, (struct tl_span_ending){0});
    tl_span_table_enter_new(&tracker->table, thread, slot, parent);
    return slot;
}

TL_FLATTEN void tl_span_take_start(struct tl_span_tracker *tracker,
                                   const struct tapline_event *event, uint32_t thread,
                                   const struct tl_span_route *route)
{
    struct tl_span_beginning beginning = {
        route->kind,
        .meaning = {.role = route->is_request ? TL_SPAN_SERVER : TL_SPAN_INTERNAL,
                    .is_idle = route->is_idle},
        .is_request = route->is_request};
    tl_span_begin(tracker, event, thread, &beginning);
}

static TL_NOINLINE void emit_stray(const struct tl_span_tracker *tracker,
                                   const struct tapline_event *stop, uint32_t thread,
                                   struct tl_stray_stop stray)
{
    tl_facts_emit(tracker->facts,
                  &(struct tl_fact){.kind = TL_FACT_STRAY_STOP,
                                    .process = stop->process_index,
                                    .thread = thread,
                                    .start_ns = stop->time_ns,
                                    .end_ns = stop->time_ns,
                                    .name = tl_span_kind_name(&tracker->kinds, stray.kind),
                                    .stray = stray});
}

/* After a Stop, a thread that ran the span from start to end goes back to what it was doing before,
 * which need not be the parent: a pool's worker was doing nothing. An async span's continuation
 * goes on with the parent, unless the program itself suspends and resumes it. */
TL_NOINLINE void tl_span_stop(struct tl_span_tracker *tracker, struct tl_span_slot *slot,
                              const struct tapline_event *event, uint32_t thread)
{
    bool is_current = current_span(tracker, thread) == slot;
    struct tl_span_ref parent = {slot->span.parent_id, slot->span.parent_slot};
    struct tl_span_ref next =
        slot->span.is_async && !slot->span.was_suspended ? parent : slot->resumed;
    bool moves_on =
        slot->span.is_async || (is_current && slot->span.thread == thread && next.id != parent.id);
    tl_span_table_note_lead_in(&tracker->table, thread, slot, event->time_ns);
    if (slot->span.thread == thread)
        mark_interleaved(tracker, &slot->span);
    else
        slot->span.is_async = true;
    end_span(tracker, slot, event->time_ns, (struct tl_span_ending){TL_SPAN_STOPPED, event});
    if (moves_on)
        tl_span_table_switch(&tracker->table, thread, tl_span_table_find(&tracker->table, next),
                             event->time_ns);
}

/* Returns what tl_open_spans_find() does. The newest span with the Stop's activity is usually the
 * answer, and then the open spans need no index of their own. */
static uint32_t find_start(struct tl_span_tracker *tracker, const struct tapline_event *stop,
                           const struct tl_span_mark *mark)
{
    const struct tl_slot_index *index = &tracker->by_activity;
    uint32_t newest = stop->activity ? tl_slot_index_newest(index, own_activity_of(stop).hash) : 0;
    const struct tl_span_mark *start = newest ? &tracker->open.slots.items[newest].start : NULL;
    bool is_answer = start && tl_span_marks_pair(start, mark) &&
                     (start->tid == mark->tid || !tl_slot_index_older(index, newest));
    return is_answer ? newest : tl_open_spans_find(&tracker->open, mark);
}

static TL_NOINLINE void search_for_start(struct tl_span_tracker *tracker,
                                         const struct tapline_event *event, uint32_t thread,
                                         const struct tl_span_route *route,
                                         uint64_t *answered_count)
{
    struct tl_span_mark mark = tl_span_mark_of(event, route->kind);
    uint32_t number = find_start(tracker, event, &mark);
    struct tl_span_slot *slot = number ? tracker->table.slots.items[number] : NULL;
    if (slot && tl_open_spans_is_sure(&tracker->open, number, &mark)) {
        tl_span_stop(tracker, slot, event, thread);
    } else if (!slot && route->is_request && *answered_count) {
        --*answered_count;
    } else {
        if (slot)
            tl_span_abandon(tracker, slot, event->time_ns, TL_SPAN_UNPAIRED);
        emit_stray(tracker, event, thread,
                   (struct tl_stray_stop){route->kind, !slot && !event->activity});
    }
}

/* Does the Stop end the innermost span of its thread, which that is working for, with no more to do
 * afterwards than return to the parent? An activity makes the pair sure despite any loss. */
static bool ends_nested(const struct tl_span_tracker *tracker, const struct tl_span_slot *current,
                        const struct tapline_event *stop, uint32_t thread, uint32_t kind)
{
    const struct tl_span *span = &current->span;
    const struct tl_span_mark *start = &tracker->open.slots.items[span->slot].start;
    return span->thread == thread && tracker->innermost.items[thread] == span->slot &&
           !span->is_async && current->resumed.id == span->parent_id && start->kind == kind &&
           stop->activity && current->has_activity &&
           memcmp(&start->activity, stop->activity, sizeof start->activity) == 0 &&
           start->time_ns <= stop->time_ns &&
           tl_slot_index_leads(&tracker->by_activity, span->slot);
}

TL_FLATTEN void tl_span_take_stop(struct tl_span_tracker *tracker,
                                  const struct tapline_event *event, uint32_t thread,
                                  const struct tl_span_route *route, uint64_t *answered_count)
{
    struct tl_span_slot *current = current_span(tracker, thread);
    if (TL_LIKELY(current && ends_nested(tracker, current, event, thread, route->kind)))
        end_span(tracker, current, event->time_ns, (struct tl_span_ending){TL_SPAN_STOPPED, event});
    else
        search_for_start(tracker, event, thread, route, answered_count);
}

/* The fire calls. The fast path serves an event of numbers, text and lists, without a stack, on a
 * thread that has room in its chunk. It is shortest where one session alone wants the event.
 * Everything else takes the general path. */
#include "tracer/fire.h"

#include "tracer/activity.h"
#include "tracer/destinations/destinations.h"
#include "tracer/host/copies.h"
#include "tracer/host/fork_restart.h"
#include "tracer/host/host.h"
#include "tracer/reservation.h"
#include "tracer/session/code_catalog.h"
#include "tracer/session/recorder.h"
#include "unwind/unwind.h"

/* One call on the general path. */
struct firing {
    const struct tapline_registered_schema *schema;
    const struct tapline_value *values; /* or NULL, and then: */
    const void *packed;
    const struct tapline_activity *activity;
    const uint64_t *stack;
    uint32_t stack_depth; /* for the session being written */
};

#define CALLER __builtin_return_address(0) /* where an event's stack starts */

static TL_ALWAYS_INLINE uint32_t extras_of(const struct firing *firing)
{
    uint32_t extent = firing->stack_depth << TL_RECORD_FRAMES_SHIFT;
    return tl_activity_is_set(firing->activity) ? extent | TL_RECORD_HAS_IDS : extent;
}

static TL_ALWAYS_INLINE void store_extras(uint8_t *at, const struct firing *firing, uint32_t extent)
{
    if (firing->activity && extent & TL_RECORD_HAS_IDS)
        at = tl_store(at, firing->activity, sizeof *firing->activity);
    if (firing->stack_depth)
        tl_store(at, firing->stack, firing->stack_depth * sizeof *firing->stack);
}

/* Returns the payload's size, and has stored it if that is at most `room`. */
static TL_ALWAYS_INLINE size_t store_payload(uint8_t *at, size_t room, const struct firing *firing,
                                             struct tl_packing *packing)
{
    if (firing->values)
        return tl_pack(packing, at, room);
    size_t size = firing->schema->plan.packed_size;
    if (size && size <= room)
        memcpy(at, firing->packed, size);
    return size;
}

/* The payload goes straight into the chunk, so its size is known only after a first try.
 * `past_ticks` says when the event happened, or is 0 for now. */
static TL_ALWAYS_INLINE void record_event(struct tl_thread *thread, unsigned level, unsigned slot,
                                          const struct firing *firing, uint64_t past_ticks)
{
    const struct tapline_registered_schema *schema = firing->schema;
    struct tl_packing packing = {
        .plan = &schema->plan,
        .values = firing->values,
        .limit = TAPLINE_MAX_PAYLOAD,
        .raw_layout = schema->schema.flags & TAPLINE_SCHEMA_RAW_LAYOUT,
        .as_utf16 = true,
    };
    uint32_t extent = extras_of(firing);
    uint32_t front = tl_record_payload_offset(extent);
    struct tl_writer *writer = &thread->writers[level][slot];
    struct tl_chunk *chunk = atomic_load_explicit(&writer->chunk, memory_order_relaxed);
    do {
        /* Read first, it overlaps the packing instead of waiting for it. */
        uint64_t ticks = past_ticks ? past_ticks : tl_clock_ticks(tl_host.has_cycles);
        uint32_t used = chunk ? used_of(chunk) : 0;
        uint32_t capacity = chunk ? capacity_of(chunk) : 0;
        bool has_front = chunk && used + front <= capacity;
        size_t room = has_front ? capacity - used - front : 0;
        size_t size = store_payload(has_front ? (uint8_t *)chunk + used + front : NULL, room,
                                    firing, &packing);
        if (has_front && size <= room) {
            struct tl_record *record = record_at(chunk, used);
            store_extras((uint8_t *)(record + 1), firing, extent);
            extent |= (uint32_t)size | (packing.shortened ? TL_RECORD_SHORTENED : 0);
            *record = (struct tl_record){ticks, schema->index, extent};
            prefetch_ahead(record);
            writer->sequence++;
            commit(chunk, used + front + (uint32_t)tl_round_up(size, 8));
            return;
        }
        chunk = tl_recorder_next_chunk(thread, level, slot, front + TL_MIN(size, UINT32_MAX));
    } while (chunk);
}

static uint64_t sessions_of(const struct tapline_registered_schema *schema)
{
    /* Pairs with the registry's release, which follows the session's set-up. */
    return atomic_load_explicit(&schema->sessions, memory_order_acquire);
}

static unsigned free_level(struct tl_thread *thread)
{
    unsigned level = 0;
    while (level < TL_FIRE_LEVELS &&
           atomic_load_explicit(&thread->inside[level], memory_order_relaxed))
        level++;
    return level;
}

/* Those of the sessions that are in `with_stack` get `depth` frames. A `level` of TL_FIRE_LEVELS
 * means that there is no place for the event. */
static TL_ALWAYS_INLINE void record_through(struct tl_thread *thread, unsigned level,
                                            struct firing *firing, uint64_t sessions,
                                            uint64_t with_stack, uint32_t depth,
                                            uint64_t past_ticks)
{
    TL_EACH_BIT (slot, sessions) {
        if (TL_UNLIKELY(level == TL_FIRE_LEVELS)) {
            tl_recorder_lose_unattributed((unsigned)slot);
            continue;
        }
        enter(thread, level, (uint32_t)slot + 1);
        if (sessions_of(firing->schema) & TL_BIT(slot)) {
            firing->stack_depth = with_stack & TL_BIT(slot) ? depth : 0;
            if (firing->stack_depth)
                tl_code_catalog_update(tl_recorder_in((unsigned)slot));
            record_event(thread, level, (unsigned)slot, firing, past_ticks);
        }
        leave(thread, level);
    }
}

static void record_in_sessions(struct firing *firing, uint64_t sessions, uint64_t with_stack,
                               uint32_t depth)
{
    struct tl_thread *thread = atomic_load_explicit(&tl_local.thread, memory_order_relaxed);
    if (TL_UNLIKELY(!thread) && tl_fork_restart_try() && sessions)
        thread = tl_threads_claim();
    record_through(thread, thread ? free_level(thread) : TL_FIRE_LEVELS, firing, sessions,
                   with_stack, depth, 0);
}

/* Apart, so that only events with stacks need room for one. */
static TL_NOINLINE void record_with_stack(struct firing *firing, uint64_t sessions,
                                          uint64_t with_stack, const void *caller)
{
    /* Put aside meanwhile, since it does not hold for the events of a signal handler. */
    const void *hook_caller = tl_local.hook_caller;
    tl_local.hook_caller = NULL;
    uint64_t frames[TL_RECORD_MOST_FRAMES];
    size_t depth = tl_unwind_from_caller(&tl_local.stack, hook_caller ? hook_caller : caller,
                                         frames, TL_COUNT_OF(frames));
    firing->stack = frames;
    record_in_sessions(firing, sessions, with_stack, (uint32_t)depth);
    firing->stack = NULL;
    tl_local.hook_caller = hook_caller;
}

/* The fast path for an event that several sessions want, or another destination too. Reading the
 * counter is most of an event's cost, so they share one reading. Returns the sessions that are left
 * for the general path. */
static TL_ALWAYS_INLINE uint64_t record_quickly_in_each(const struct firing *firing,
                                                        uint64_t sessions)
{
    const struct tapline_registered_schema *schema = firing->schema;
    struct tl_thread *thread = atomic_load_explicit(&tl_local.quick, memory_order_relaxed);
    enum form form = firing->values ? VALUES : PACKED;
    if (!thread || !suits(schema, form) ||
        atomic_load_explicit(&thread->inside[0], memory_order_relaxed))
        return sessions;
    bool has_ids = tl_activity_is_set(firing->activity);
    uint64_t ticks = tl_clock_cycles();
    uint64_t left = 0;
    TL_EACH_BIT (slot, sessions) {
        struct reservation place;
        enter(thread, 0, (uint32_t)slot + 1);
        if (!(sessions_of(schema) & TL_BIT(slot)) ||
            !reserve_in(thread, schema, slot, form, ticks, &place)) {
            leave(thread, 0);
            left |= TL_BIT(slot);
            continue;
        }
        if (has_ids)
            place_ids(&place, firing->activity);
        if (form == PACKED)
            commit_packed(&place, firing->packed);
        else if (!commit_values(&place, firing->values))
            left |= TL_BIT(slot);
    }
    return left;
}

static TL_ALWAYS_INLINE void fire_into_sessions(struct firing *firing, const void *caller)
{
    uint64_t sessions = sessions_of(firing->schema) & ~tl_local.muted_sessions;
    uint64_t with_stack =
        atomic_load_explicit(&firing->schema->with_stack, memory_order_relaxed) & sessions;
    if (with_stack)
        record_with_stack(firing, sessions, with_stack, caller);
    else if (!sessions || (sessions = record_quickly_in_each(firing, sessions)))
        record_in_sessions(firing, sessions, 0, 0); /* with none, this may restart a forked child */
}

static void fire_everywhere(const struct tapline_probe *probe, uint64_t listeners,
                            const struct tapline_value *values, const void *packed,
                            const struct tapline_activity *activity, const void *caller)
{
    struct firing firing = {
        .schema = schema_of(probe),
        .values = values,
        .packed = packed,
        .activity = activity ? activity : tl_activity_current(),
    };
    fire_into_sessions(&firing, caller);
    if (listeners != TL_LISTENER_SESSIONS)
        tl_destinations_fire(probe, listeners, values, packed, activity);
}

/* `packed` has `packed_most` bytes, if there are no `values`. Inline, so that an event that no
 * session wants reaches its destination by jumps alone. */
static TL_ALWAYS_INLINE void fire_generally(const struct tapline_probe *probe,
                                            const struct tapline_value *values, const void *packed,
                                            size_t packed_most,
                                            const struct tapline_activity *activity,
                                            const void *caller)
{
    uint64_t listeners = listeners_of(probe);
    if (!listeners || (!values && schema_of(probe)->plan.packed_size > packed_most))
        return;
    if (listeners & TL_LISTENER_SESSIONS)
        fire_everywhere(probe, listeners, values, packed, activity, caller);
    else
        tl_destinations_fire(probe, listeners, values, packed, activity);
}

/* The slow part of each call stands apart, so that the fast path needs little or no stack. Only the
 * copy of the library that leads has threads, so in any other the fast path always fails. */

static TL_NOINLINE void fire_words_generally(const struct tapline_probe *probe, uint64_t low,
                                             uint64_t high, const void *caller)
{
    TL_FOLLOW_VOID(tapline_fire_words, (probe, low, high));
    const uint64_t words[] = {low, high};
    fire_generally(probe, NULL, words, sizeof words, NULL, caller);
}

void tapline_fire_words(const struct tapline_probe *probe, uint64_t bytes_0_to_7,
                        uint64_t bytes_8_to_15)
{
    struct reservation place;
    if (!reserve_quickly(probe, WORDS, &place)) {
        fire_words_generally(probe, bytes_0_to_7, bytes_8_to_15, CALLER);
        return;
    }
    place_thread_ids(&place);
    commit_words(&place, bytes_0_to_7, bytes_8_to_15);
}

/* Only the schema says whether `text` may be read: a message may print it as a pointer. */
bool tapline_try_fire_text(const struct tapline_probe *probe, const char *text,
                           uint64_t before_0_to_7, uint64_t before_8_to_15, uint64_t after_0_to_7,
                           uint64_t after_8_to_15)
{
    struct reservation place;
    if (!reserve_quickly(probe, TEXT, &place))
        return false;
    place_thread_ids(&place);
    return commit_text(&place, text, (const uint64_t[]){before_0_to_7, before_8_to_15},
                       (const uint64_t[]){after_0_to_7, after_8_to_15});
}

static TL_NOINLINE void fire_packed_generally(const struct tapline_probe *probe,
                                              const void *payload, const void *caller)
{
    TL_FOLLOW_VOID(tapline_fire_packed, (probe, payload));
    fire_generally(probe, NULL, payload, payload ? TAPLINE_MAX_PAYLOAD : 0, NULL, caller);
}

void tapline_fire_packed(const struct tapline_probe *probe, const void *payload)
{
    struct reservation place;
    if (!payload || !reserve_quickly(probe, PACKED, &place)) {
        fire_packed_generally(probe, payload, CALLER);
        return;
    }
    place_thread_ids(&place);
    commit_packed(&place, payload);
}

static TL_NOINLINE void fire_values_generally(const struct tapline_probe *probe,
                                              const struct tapline_value *values,
                                              const struct tapline_activity *activity,
                                              const void *caller)
{
    TL_FOLLOW_VOID(tapline_fire, (probe, values, activity));
    fire_generally(probe, values, NULL, 0, activity, caller);
}

/* Apart, so that the usual call has fewer registers to save. */
static TL_NOINLINE void fire_values_with_ids(const struct tapline_probe *probe,
                                             const struct tapline_value *values,
                                             const struct tapline_activity *activity,
                                             const void *caller)
{
    struct reservation place;
    if (values && reserve_quickly(probe, VALUES, &place)) {
        if (tl_activity_is_set(activity))
            place_ids(&place, activity);
        if (commit_values(&place, values))
            return;
    }
    fire_values_generally(probe, values, activity, caller);
}

void tapline_fire(const struct tapline_probe *probe, const struct tapline_value *values,
                  const struct tapline_activity *activity)
{
    if (TL_UNLIKELY(activity)) {
        fire_values_with_ids(probe, values, activity, CALLER);
        return;
    }
    struct reservation place;
    if (TL_LIKELY(values && reserve_quickly(probe, VALUES, &place))) {
        place_thread_ids(&place);
        if (TL_LIKELY(commit_values(&place, values)))
            return;
    }
    fire_values_generally(probe, values, NULL, CALLER);
}

static TL_NOINLINE void start_scope_generally(struct tapline_scope *scope,
                                              const struct tapline_probe *start,
                                              const struct tapline_probe *stop, uint64_t low,
                                              uint64_t high, const void *caller)
{
    tapline_scope_enter(scope, stop);
    fire_words_generally(start, low, high, caller);
}

void tapline_scope_start(struct tapline_scope *scope, const struct tapline_probe *start,
                         const struct tapline_probe *stop, uint64_t bytes_0_to_7,
                         uint64_t bytes_8_to_15)
{
    struct reservation place;
    if (TL_UNLIKELY(!tl_local.id_suffix) || !reserve_quickly(start, WORDS, &place)) {
        start_scope_generally(scope, start, stop, bytes_0_to_7, bytes_8_to_15, CALLER);
        return;
    }
    struct tl_ids ids = tl_scope_begin(scope, stop);
    store_ids(&place, ids, tl_activity_set_ids(ids));
    commit_words(&place, bytes_0_to_7, bytes_8_to_15);
}

static TL_NOINLINE void leave_scope_generally(const struct tapline_scope *scope, const void *caller)
{
    TL_FOLLOW_VOID(tapline_scope_leave, (scope));
    const uint64_t words[2] = {0};
    fire_generally(scope->stop, NULL, words, sizeof words, &scope->own, caller);
    tl_activity_set(&scope->enclosing);
}

/* The block may have changed the thread's ids, and the Stop must still match its Start. */
void tapline_scope_leave(const struct tapline_scope *scope)
{
    struct reservation place;
    if (!reserve_quickly(scope->stop, EMPTY, &place)) {
        leave_scope_generally(scope, CALLER);
        return;
    }
    place_ids(&place, &scope->own);
    end_record(&place, 0);
    tl_activity_set(&scope->enclosing);
}

void tl_fire_by_proxy(const struct tapline_probe *probe, struct tl_thread *proxy,
                      const struct tl_proxy_event *event)
{
    struct firing firing = {
        .schema = schema_of(probe), .packed = event->payload, .stack = event->stack};
    uint64_t sessions = sessions_of(firing.schema);
    record_through(proxy, proxy ? 1 : TL_FIRE_LEVELS, &firing, sessions,
                   atomic_load_explicit(&firing.schema->with_stack, memory_order_relaxed),
                   event->stack_depth, event->ticks);
}

bool tapline_probe_is_enabled(const struct tapline_probe *probe)
{
    return tapline_enabled(probe);
}

#include "observe/sightings.h"

#include "remote/walk.h"

#define LEAST_AGE_NS (10 * TL_MILLISECOND)
#define SIGHTING_LIFE_NS (300 * TL_MILLISECOND)
#define FLEETING_LIFE_NS (40 * TL_MILLISECOND)

static uint64_t life_ns(const struct tl_observer_state *watch)
{
    return SIGHTING_LIFE_NS * watch->slowdown;
}

static struct tl_inspected describe(const struct tl_observer_state *watch,
                                    const struct tl_watched_thread *thread, enum tl_look look)
{
    return (struct tl_inspected){.pid = thread->task.pid,
                                 .tid = thread->task.tid,
                                 .space = thread->process->space,
                                 .images = watch->images,
                                 .frames = watch->frames,
                                 .asleep_since_ns =
                                     look == TL_LOOK_LASTING ? thread->changed_ns : watch->round_ns,
                                 .look = look,
                                 .slowdown = watch->slowdown};
}

/* The stack is good only if the thread is still at that call after the walk. */
static struct tl_place *look(struct tl_observer_state *watch, struct tl_watched_thread *thread,
                             const struct tl_blocked_call *call, bool has_lasted)
{
    struct tl_thread_state state = {.registers = tl_registers_from_pc_and_sp(call->pc, call->sp)};
    struct tl_inspected inspected =
        describe(watch, thread, has_lasted ? TL_LOOK_LASTING : TL_LOOK_BRIEF);
    inspected.depth =
        tl_remote_unwind(inspected.space, &state, watch->frames, TL_COUNT_OF(watch->frames));
    struct tl_blocked_call after;
    if (tl_inspect_task_call(&thread->task, &after) != 1 || memcmp(call, &after, sizeof after) != 0)
        return NULL;
    struct tl_wait_cause cause;
    tl_inspect_cause(watch->inspector, &inspected, call, &cause);
    return tl_place_new(watch->frames, inspected.depth, &cause);
}

bool tl_sighting_review(struct tl_observer_state *watch, struct tl_watched_thread *thread,
                        const struct tl_place *place, struct tl_wait_cause *out)
{
    struct tl_blocked_call call;
    if (tl_inspect_task_call(&thread->task, &call) != 1)
        return false;
    struct tl_inspected inspected = describe(watch, thread, TL_LOOK_REVIEW);
    inspected.frames = place->frames;
    inspected.depth = place->depth;
    tl_inspect_cause(watch->inspector, &inspected, &call, out);
    return true;
}

/* A stopped thread shows the call that the stop broke off. Only its state tells. */
void tl_sighting_confirm(struct tl_watched_thread *thread, struct tl_place *place)
{
    struct tl_task_stat stat;
    if (place && !thread->is_confirmed && tl_task_read_stat(&thread->task, &stat) == 0 &&
        (stat.state == 'T' || stat.state == 't')) {
        place->kind = TL_WAIT_STOPPED;
        place->is_of_loop = false;
        place->address = place->holder = 0;
        place->call = place->object = "";
    }
    thread->is_confirmed = true;
}

/* Every thread gets a look now and then, however many there are. */
struct tl_place *tl_sighting_take(struct tl_observer_state *watch, struct tl_watched_thread *thread,
                                  const struct tl_blocked_call *call, bool has_lasted)
{
    bool is_owed = has_lasted || thread->looked_ns + life_ns(watch) < watch->round_ns;
    if (!watch->wants_waits || !call->pc || !(is_owed || watch->sightings_left))
        return NULL;
    watch->sightings_left -= !is_owed;
    thread->looked_ns = watch->round_ns;
    thread->is_confirmed = thread->is_place_guessed = false;
    struct tl_place *place = look(watch, thread, call, has_lasted);
    if (call->number == TL_NO_CALL)
        tl_sighting_confirm(thread, place);
    return place;
}

/* The new place stands for the whole sleep. So it must not replace one of a loop whose cause has
 * changed in the middle, which observe/reviews.h sees to. */
struct tl_place *tl_sighting_retake(struct tl_observer_state *watch,
                                    struct tl_watched_thread *thread,
                                    const struct tl_blocked_call *call)
{
    struct tl_place *former = thread->last.place;
    bool is_reviewed = former && former->is_of_loop && !thread->is_place_guessed &&
                       thread->process->threads.count > 1;
    struct tl_place *place = tl_sighting_take(watch, thread, call, true);
    if (is_reviewed && (!place || former->since_ns || strcmp(place->object, former->object) != 0))
        tl_place_assign(&place, former);
    return place;
}

/* A walk may have failed for a mapping that was not known yet. It is tried again each time that the
 * sleep has grown three times as old. */
bool tl_sighting_is_final(const struct tl_observer_state *watch,
                          const struct tl_watched_thread *thread)
{
    const struct tl_place *place = thread->last.place;
    if (!place || thread->is_place_guessed || tl_place_needs_retry(place, watch->round_ns))
        return false;
    uint64_t age_ns =
        TL_MAX(thread->looked_ns, thread->changed_ns + LEAST_AGE_NS) - thread->changed_ns;
    return place->frames[place->depth - 1] != TL_TRUNCATED_FRAME ||
           watch->round_ns < thread->changed_ns + 3 * age_ns;
}

static bool is_same_call(const struct tl_blocked_call *a, const struct tl_blocked_call *b)
{
    return a->number == b->number && a->arguments[0] == b->arguments[0] && a->sp == b->sp &&
           a->pc == b->pc;
}

static bool is_reusable(const struct tl_observer_state *watch, const struct tl_recent_look *known)
{
    if (!known->is_repeated)
        return false;
    uint64_t most_ns =
        known->place->is_fleeting ? FLEETING_LIFE_NS * watch->slowdown : life_ns(watch);
    return known->time_ns + most_ns > watch->round_ns;
}

/* Two callers can make a call look the same, and a lock's holder changes. So a place is used again
 * only once two looks in a row have found it, and never if a long sleep's deadline is in it. */
struct tl_place *tl_sighting_guess(struct tl_observer_state *watch,
                                   struct tl_watched_thread *thread,
                                   const struct tl_blocked_call *call)
{
    struct tl_recent_look *known = thread->sightings;
    for (size_t i = 0; i < TL_COUNT_OF(thread->sightings) && !is_same_call(&known->call, call); i++)
        if (is_same_call(&thread->sightings[i].call, call) ||
            thread->sightings[i].time_ns < known->time_ns)
            known = &thread->sightings[i];
    bool is_known = is_same_call(&known->call, call);
    if (is_known && is_reusable(watch, known)) {
        thread->is_place_guessed = true;
        return tl_place_keep(known->place);
    }
    struct tl_place *place = tl_sighting_take(watch, thread, call, false);
    if (!place)
        return NULL;
    known->is_repeated = is_known && tl_place_is_same(known->place, place) && !place->recheck_ns;
    known->call = *call;
    known->time_ns = watch->round_ns;
    tl_place_assign(&known->place, place);
    return place;
}

void tl_sightings_free(struct tl_watched_thread *thread)
{
    for (size_t i = 0; i < TL_COUNT_OF(thread->sightings); i++)
        tl_place_drop(thread->sightings[i].place);
}

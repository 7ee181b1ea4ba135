#include "observe/reviews.h"

#include "observe/sightings.h"
#include "observe/thread.h"

/* With the time between two rounds, this still catches a wait of 100 ms. */
#define INTERVAL_NS (40 * TL_MILLISECOND)

static bool is_due(const struct tl_watched_thread *thread, const struct tl_place *place)
{
    return place && place->is_of_loop && thread->reviewed_ns < thread->process->ran_ns;
}

/* A young sleep may soon be over, and any other place is still to be looked up properly. */
static bool is_ready(const struct tl_observer_state *watch, const struct tl_watched_thread *thread,
                     const struct tl_place *place)
{
    return thread->changed_ns + INTERVAL_NS / 2 < watch->round_ns &&
           !tl_place_is_provisional(place) && !thread->is_place_guessed;
}

/* The kernel tells when a request was sent, but not when one was answered. That is taken to be
 * midway since the old name was last known to hold. No change may fall before events that have gone
 * out. */
static uint64_t time_of_change(const struct tl_observer_state *watch,
                               const struct tl_watched_thread *thread, uint64_t asked_ns)
{
    uint64_t seen_ns = TL_MAX(thread->changed_ns, thread->reviewed_ns);
    uint64_t held_ns = TL_MAX(seen_ns, thread->process->quiet_ns);
    uint64_t time_ns =
        asked_ns + TL_LONGEST_TICK_NS > seen_ns ? asked_ns : held_ns / 2 + watch->round_ns / 2;
    return TL_MAX(TL_MIN(time_ns, watch->round_ns), watch->outbox.released_ns);
}

/* Returns false if no more looks can be afforded for now. */
static bool review(struct tl_observer_state *watch, struct tl_watched_thread *thread,
                   const struct tl_place *former)
{
    struct tl_wait_cause cause;
    if (!tl_sighting_review(watch, thread, former, &cause))
        return true;
    if (cause.retry_ns)
        return false;
    if (cause.is_of_loop && strcmp(cause.object, former->object) != 0 &&
        tl_thread_is_unchanged(thread)) {
        struct tl_place *place = tl_place_new(former->frames, former->depth, &cause);
        if (place) {
            place->since_ns = time_of_change(watch, thread, cause.asked_ns);
            tl_thread_move_sleep(thread, place);
        }
        tl_place_drop(place);
    }
    thread->reviewed_ns = watch->round_ns;
    return true;
}

/* The threads take turns at being first, since the allowance may not last for all. */
void tl_reviews_make(struct tl_observer_state *watch, struct tl_watched_process *process)
{
    size_t count = process->threads.count;
    if (process->ran_ns <= process->reviewed_ns) {
        process->quiet_ns = process->verified_ns;
        return;
    }
    if (count < 2 || !watch->wants_waits || watch->round_ns < process->next_review_ns)
        return;
    process->next_review_ns = watch->round_ns + INTERVAL_NS * watch->slowdown;
    size_t first = tl_watch_random(watch) % count;
    bool is_complete = true;
    for (size_t i = 0; i < count; i++) {
        struct tl_watched_thread *thread = process->threads.items[(first + i) % count];
        const struct tl_place *place = tl_thread_sleep_place(thread);
        if (!is_due(thread, place))
            continue;
        if (!is_ready(watch, thread, place))
            is_complete = false;
        else if (!review(watch, thread, place))
            return;
    }
    if (is_complete)
        process->reviewed_ns = watch->round_ns;
}

#include "observe/ledger.h"

#include <time.h>

/* With more arrivals than this between two readings, a long wait at either end cannot claim all the
 * sleep between them. */
#define MOST_CALM_ARRIVALS 4

/* The time between two readings, and what is left to hand out for it. */
struct window {
    const struct tl_thread_reading *start;
    const struct tl_thread_reading *end;
    bool ends_in_long_wait;
    struct tl_place *end_place;
    uint64_t arrivals;
    uint32_t wakeups; /* an estimate */
    int64_t slept_ns;
    int64_t doubtful_ns; /* of that, what may belong to a later window */
    int64_t free_ns;     /* the most that sleeps within it can still take */
    int64_t queued_ns;
};

static void drop_entries(struct tl_ledger *ledger, size_t count)
{
    struct tl_ledger_row *entries = ledger->entries.items;
    for (size_t i = 0; i < count; i++)
        tl_place_drop(entries[i].reading.place);
    ledger->entries.count -= count;
    if (count)
        memmove(entries, entries + count, ledger->entries.count * sizeof *entries);
}

void tl_ledger_free(struct tl_ledger *ledger)
{
    drop_entries(ledger, ledger->entries.count);
    TL_VECTOR_FREE(&ledger->entries);
}

static int64_t slept_by(const struct tl_thread_reading *reading)
{
    return (int64_t)(reading->time_ns - reading->schedule.run_ns - reading->schedule.queued_ns);
}

void tl_ledger_start(struct tl_ledger *ledger, struct tl_waits *waits,
                     const struct tl_thread_reading *reading, uint8_t flags, uint64_t sleeps)
{
    struct timespec tick;
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    ledger->tick_ns = (uint64_t)tick.tv_nsec;
    ledger->slept_ns = slept_by(reading);
    ledger->queued_ns = (int64_t)reading->schedule.queued_ns;
    ledger->is_long = true;
    tl_ledger_add(ledger, reading);
    for (size_t i = 0; i < TL_COUNT_OF(ledger->censuses); i++)
        ledger->censuses[i] =
            (struct tl_sleep_census){reading->schedule.arrivals, sleeps, ledger->known_sleeps};

    /* The count of queued time will rise by all of a wait that is under way. */
    if (waits->is_open && waits->open.is_queued && !reading->is_asleep)
        ledger->queued_ns += (int64_t)(reading->time_ns - waits->open.from_ns);
    if (!reading->is_asleep || waits->open.is_queued)
        tl_waits_end(waits, reading->time_ns);
    if (reading->is_asleep && !waits->is_open)
        tl_waits_begin(waits, (struct tl_stretch){.from_ns = reading->time_ns,
                                                  .flags = flags,
                                                  .place = reading->place});
}

/* Of a run of still readings, only the first and the last are kept, and those after which the sleep
 * has moved to another place. */
void tl_ledger_add(struct tl_ledger *ledger, const struct tl_thread_reading *reading)
{
    size_t count = ledger->entries.count;
    struct tl_ledger_row entry = {.reading = *reading, .slept_ns = slept_by(reading)};
    struct tl_ledger_row *last = count ? &TL_VECTOR_LAST(&ledger->entries) : NULL;
    if (last && tl_reading_is_still(&last->reading, reading)) {
        if (!reading->is_asleep)
            entry.slept_ns = last->slept_ns;
        bool has_moved =
            reading->place && reading->place->since_ns && reading->place != last->reading.place;
        if (count > 1 && !has_moved && tl_reading_is_still(&last[-1].reading, reading)) {
            tl_place_keep(reading->place);
            tl_place_drop(last->reading.place);
            *last = entry;
            return;
        }
    } else {
        ledger->known_sleeps += reading->is_asleep;
    }
    if (TL_VECTOR_PUSH(&ledger->entries, entry))
        tl_place_keep(reading->place);
}

void tl_ledger_count_sleeps(struct tl_ledger *ledger, uint64_t sleeps)
{
    size_t last = TL_COUNT_OF(ledger->censuses) - 1;
    if (!ledger->entries.count)
        return;
    memmove(ledger->censuses, ledger->censuses + 1, last * sizeof *ledger->censuses);
    ledger->censuses[last] = (struct tl_sleep_census){
        TL_VECTOR_LAST(&ledger->entries).reading.schedule.arrivals, sleeps, ledger->known_sleeps};
}

static struct tl_sleep_census recent_census(const struct tl_ledger *ledger)
{
    const struct tl_sleep_census *old = ledger->censuses;
    const struct tl_sleep_census *new = old + TL_COUNT_OF(ledger->censuses) - 1;
    return (struct tl_sleep_census){new->arrivals - old->arrivals,
                                    TL_MAX(new->sleeps, old->sleeps) - old->sleeps,
                                    new->known_sleeps - old->known_sleeps};
}

static int64_t length_of(const struct window *window)
{
    return (int64_t)(window->end->time_ns - window->start->time_ns);
}

/* A running thread's count rises at each tick, so one that stands still for longer is queued. */
static void settle_still(struct tl_ledger *ledger, struct tl_waits *waits,
                         const struct window *window)
{
    if (window->start->is_asleep) {
        ledger->is_long = true;
        ledger->slept_ns += length_of(window);
        if (window->end->place) /* the first may have been a guess */
            tl_waits_place(waits, window->end->place);
        return;
    }
    if (!waits->is_open && length_of(window) > (int64_t)ledger->tick_ns * 2)
        tl_waits_begin(waits, (struct tl_stretch){.from_ns = window->start->time_ns,
                                                  .is_queued = true,
                                                  .place = window->start->place});
    if (waits->is_open)
        ledger->queued_ns += length_of(window);
}

static void add_sum(struct tl_waits *waits, const struct window *window, int64_t waited_ns,
                    bool is_queued)
{
    uint64_t from_ns = TL_MIN(window->start->time_ns, window->end->time_ns - (uint64_t)waited_ns);
    tl_waits_add(waits, (struct tl_stretch){.from_ns = from_ns,
                                            .to_ns = window->end->time_ns,
                                            .waited_ns = (uint64_t)waited_ns,
                                            .count = is_queued ? (uint32_t)window->arrivals
                                                               : window->wakeups,
                                            .flags = TL_WAIT_SUMMED,
                                            .is_queued = is_queued,
                                            .place = is_queued ? window->start->place : NULL});
}

/* Ends a wait that two readings have caught. It surely lasted until the window, so its event goes
 * there, before any that the thread fires afterwards. */
static void end_long_wait(struct tl_waits *waits, const struct window *window, int64_t part_ns)
{
    struct tl_stretch *stretch = tl_waits_end(waits, window->start->time_ns + (uint64_t)part_ns);
    if (stretch)
        stretch->to_ns = TL_MAX(TL_MIN(stretch->to_ns, window->start->time_ns), stretch->from_ns);
}

static void settle_queueing(struct tl_ledger *ledger, struct tl_waits *waits, struct window *window)
{
    window->queued_ns = TL_MAX(window->queued_ns, 0);
    ledger->queued_ns += window->queued_ns;
    if (waits->is_open && waits->open.is_queued) {
        int64_t part_ns = TL_MIN(window->queued_ns, length_of(window));
        end_long_wait(waits, window, part_ns);
        window->queued_ns -= part_ns;
    }
    if (window->queued_ns)
        add_sum(waits, window, window->queued_ns, true);
}

static void take_sleep(struct tl_ledger *ledger, struct window *window, int64_t part_ns)
{
    ledger->slept_ns += part_ns;
    window->slept_ns -= part_ns;
    window->free_ns -= part_ns;
}

/* The part is negative if the thread had been woken, unnoticed, before the window. A sleep that
 * only one reading caught stands for the short ones around it too. */
static void end_sleep(struct tl_ledger *ledger, struct tl_waits *waits, struct window *window)
{
    bool is_busy = window->arrivals > MOST_CALM_ARRIVALS;
    bool shares = window->end->is_asleep || (ledger->is_long && is_busy);
    int64_t most_ns = TL_MIN(window->slept_ns, window->free_ns);
    int64_t part_ns = shares && most_ns > 0 ? most_ns / 2 : most_ns;
    part_ns = TL_MAX(part_ns, (int64_t)(waits->open.from_ns - window->start->time_ns));
    take_sleep(ledger, window, part_ns);

    uint32_t count = ledger->is_long ? 1 : TL_MAX(window->wakeups, 1);
    window->wakeups -= TL_MIN(window->wakeups, count);
    if (ledger->is_long) {
        end_long_wait(waits, window, part_ns);
        return;
    }
    struct tl_stretch *stretch = tl_waits_end(waits, window->start->time_ns + (uint64_t)part_ns);
    if (!stretch)
        return;
    stretch->flags |= TL_WAIT_SUMMED;
    stretch->count = count + ledger->earlier_count;
    if (stretch->count > 2) {
        stretch->from_ns = TL_MIN(stretch->from_ns, ledger->window_from_ns);
        stretch->to_ns = TL_MAX(stretch->to_ns, window->end->time_ns);
    }
}

static void begin_sleep(struct tl_ledger *ledger, struct tl_waits *waits, struct window *window)
{
    bool shares = window->ends_in_long_wait && window->arrivals > MOST_CALM_ARRIVALS;
    int64_t part_ns = TL_MAX(TL_MIN(window->slept_ns, window->free_ns), 0) / (shares ? 2 : 1);
    take_sleep(ledger, window, part_ns);
    ledger->is_long = false;
    ledger->window_from_ns = window->start->time_ns;
    ledger->earlier_count = shares ? 0 : window->wakeups;
    tl_waits_begin(waits, (struct tl_stretch){.from_ns = window->end->time_ns - (uint64_t)part_ns,
                                              .place = window->end_place});
}

/* Time that is missing from a thread which has not slept was taken by a hypervisor, or by us. */
static void settle_change(struct tl_ledger *ledger, struct tl_waits *waits, struct window *window)
{
    settle_queueing(ledger, waits, window);
    if (window->start->is_asleep)
        end_sleep(ledger, waits, window);
    if (window->end->is_asleep)
        begin_sleep(ledger, waits, window);

    struct tl_sleep_census census = recent_census(ledger);
    bool has_slept = window->start->is_asleep || window->end->is_asleep ||
                     (window->arrivals && census.sleeps > census.known_sleeps);
    int64_t rest_ns = TL_MIN(window->slept_ns - window->doubtful_ns, window->free_ns);
    if (rest_ns > 0) {
        add_sum(waits, window, rest_ns, !has_slept);
        take_sleep(ledger, window, rest_ns);
    }
}

/* By how much the bound of a runnable thread's entry may still be too high. It may have been queued
 * for all that the count rises at its next arrival, or have run since the last tick. */
static int64_t doubt_about(const struct tl_ledger *ledger, size_t index, uint64_t arrivals)
{
    const struct tl_ledger_row *entry = &ledger->entries.items[index], *next = entry;
    if (entry->reading.is_asleep)
        return 0;
    while (next < &TL_VECTOR_LAST(&ledger->entries) &&
           next->reading.schedule.arrivals == entry->reading.schedule.arrivals)
        next++;
    uint64_t lag_ns = next->reading.schedule.queued_ns - entry->reading.schedule.queued_ns +
                      ledger->tick_ns / TL_MAX(arrivals / 2, 1);
    return TL_MAX((int64_t)lag_ns - (entry->slept_ns - entry->least_slept_ns), 0);
}

static struct window window_after(const struct tl_ledger *ledger, size_t index)
{
    const struct tl_ledger_row *start = &ledger->entries.items[index], *end = start + 1;
    struct window window = {
        .start = &start->reading,
        .end = &end->reading,
        .ends_in_long_wait = index + 2 < ledger->entries.count &&
                             tl_reading_is_still(&end->reading, &end[1].reading),
        .arrivals = end->reading.schedule.arrivals - start->reading.schedule.arrivals,
        .queued_ns = (int64_t)end->reading.schedule.queued_ns - ledger->queued_ns};

    /* The first reading's place may be a guess. */
    struct tl_place *later = window.ends_in_long_wait ? end[1].reading.place : NULL;
    window.end_place = later && !later->since_ns ? later : end->reading.place;
    window.slept_ns = end->least_slept_ns - ledger->slept_ns;

    window.free_ns = length_of(&window);
    window.doubtful_ns = doubt_about(ledger, index + 1, window.arrivals);

    /* The other arrivals followed a preemption. */
    struct tl_sleep_census census = recent_census(ledger);
    uint64_t all = TL_MAX(census.arrivals, 1);
    window.wakeups = (uint32_t)((window.arrivals * TL_MIN(census.sleeps, all) + all / 2) / all);
    return window;
}

void tl_ledger_settle(struct tl_ledger *ledger, struct tl_waits *waits, uint64_t cut_ns)
{
    struct tl_ledger_row *entries = ledger->entries.items;
    int64_t least_ns = INT64_MAX;
    for (size_t i = ledger->entries.count; i--;)
        entries[i].least_slept_ns = least_ns = TL_MIN(least_ns, entries[i].slept_ns);

    size_t settled = 0;
    for (; settled + 1 < ledger->entries.count && entries[settled].reading.time_ns <= cut_ns;
         settled++) {
        struct window window = window_after(ledger, settled);
        if (tl_reading_is_still(window.start, window.end))
            settle_still(ledger, waits, &window);
        else
            settle_change(ledger, waits, &window);
    }
    drop_entries(ledger, settled);
}

void tl_ledger_stop(struct tl_ledger *ledger, struct tl_waits *waits)
{
    tl_ledger_settle(ledger, waits, TL_NEVER);
    drop_entries(ledger, ledger->entries.count);
}

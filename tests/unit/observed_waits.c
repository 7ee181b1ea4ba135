/* A simulated thread is read as the kernel would show it, with counts that lag, and its waits are
 * compared with what it really did. */
#include "observe/ledger.h"
#include "observe/switches.h"
#include "unit.h"

#include <stdlib.h>

#define MS TL_MILLISECOND
#define START_NS (100 * TL_SECOND)

enum state {
    RUNNING,
    QUEUED,
    ASLEEP
};

struct step {
    enum state state;
    uint64_t length_ns;
    enum tl_wait_kind kind;
    struct tl_place *place; /* or NULL for that of its kind */
};

struct simulation {
    unsigned seed;
    uint64_t longest_round_ns;
    TL_VECTOR(struct step) steps;
    struct tl_place *places[TL_WAIT_KIND_COUNT];
    struct tl_outbox outbox;
    struct tl_processes processes;
    struct tl_waits waits;
    struct tl_wait_destination destination;

    uint64_t true_ns[TL_WAIT_KIND_COUNT];
    uint64_t found_ns[TL_WAIT_KIND_COUNT];
    uint64_t longest_ns[TL_WAIT_KIND_COUNT]; /* of the waits that are not sums */
    uint64_t counts[TL_WAIT_KIND_COUNT];
};

static uint64_t draw(struct simulation *simulation, uint64_t least, uint64_t most)
{
    return least + (uint64_t)rand_r(&simulation->seed) % (most - least + 1);
}

static void start(struct simulation *simulation, unsigned seed)
{
    *simulation = (struct simulation){.seed = seed,
                                      .longest_round_ns = 9 * MS,
                                      .waits.slowdown = 1,
                                      .destination.outbox = &simulation->outbox};
    for (enum tl_wait_kind kind = 0; kind < TL_WAIT_KIND_COUNT; kind++)
        simulation->places[kind] =
            tl_place_new(NULL, 0, &(struct tl_wait_cause){.kind = kind, .call = ""});
    assert_non_null(tl_processes_add(&simulation->processes, &(struct tl_process_identity){0}));
}

static void add_step(struct simulation *simulation, enum state state, uint64_t length_ns,
                     enum tl_wait_kind kind)
{
    assert_true(TL_VECTOR_PUSH(&simulation->steps, (struct step){state, length_ns, kind, NULL}));
    if (state != RUNNING)
        simulation->true_ns[kind] += length_ns;
}

static void add_run(struct simulation *simulation, uint64_t queued_ns, uint64_t run_ns)
{
    add_step(simulation, QUEUED, queued_ns, TL_WAIT_QUEUED);
    add_step(simulation, RUNNING, run_ns, 0);
}

/* Returns false once the steps are over. */
static bool read_at(const struct simulation *simulation, uint64_t time_ns, uint64_t tick_ns,
                    struct tl_thread_reading *out, uint64_t *sleeps)
{
    *out = (struct tl_thread_reading){.time_ns = time_ns};
    *sleeps = 0;
    uint64_t from_ns = START_NS;
    for (size_t i = 0; i < simulation->steps.count; i++) {
        const struct step *step = &simulation->steps.items[i];
        out->schedule.arrivals += step->state == RUNNING;
        *sleeps += step->state == ASLEEP;
        if (time_ns < from_ns + step->length_ns) {
            if (step->state == RUNNING)
                out->schedule.run_ns += TL_MAX(time_ns / tick_ns * tick_ns, from_ns) - from_ns;
            out->is_asleep = step->state == ASLEEP;
            if (out->is_asleep)
                out->place = step->place ? step->place : simulation->places[step->kind];
            return true;
        }
        out->schedule.run_ns += step->state == RUNNING ? step->length_ns : 0;
        out->schedule.queued_ns += step->state == QUEUED ? step->length_ns : 0;
        from_ns += step->length_ns;
    }
    return false;
}

static void finish(struct simulation *simulation, uint64_t time_ns)
{
    tl_waits_finish(&simulation->waits, &simulation->destination, time_ns);
    tl_outbox_release(&simulation->outbox, TL_NEVER);
    uint64_t whole_ns = 0;
    for (const struct tapline_event *event;
         tl_outbox_next(&simulation->outbox, &simulation->processes, &event);) {
        struct tl_wait_head head;
        memcpy(&head, event->payload, sizeof head);
        assert_true(head.duration_ns <= TL_OBSERVED_LAG_NS);
        assert_true(head.flags & TL_WAIT_SUMMED ? head.waited_ns <= head.duration_ns
                                                : head.waited_ns >= head.duration_ns);
        simulation->found_ns[head.kind] += head.waited_ns;
        simulation->counts[head.kind] += head.count;
        if (head.flags & TL_WAIT_SUMMED)
            continue;
        whole_ns = (head.flags & TL_WAIT_CONTINUED ? whole_ns : 0) + head.waited_ns;
        simulation->longest_ns[head.kind] = TL_MAX(simulation->longest_ns[head.kind], whole_ns);
    }
    tl_waits_free(&simulation->waits);
    tl_outbox_free(&simulation->outbox);
    tl_processes_free(&simulation->processes);
    for (size_t i = 0; i < simulation->steps.count; i++)
        tl_place_drop(simulation->steps.items[i].place);
    TL_VECTOR_FREE(&simulation->steps);
    for (size_t kind = 0; kind < TL_WAIT_KIND_COUNT; kind++)
        tl_place_drop(simulation->places[kind]);
}

static void poll_with_ledger(struct simulation *simulation)
{
    struct tl_ledger ledger = {0};
    struct tl_thread_reading reading = {.time_ns = START_NS};
    tl_ledger_start(&ledger, &simulation->waits, &reading, 0, 0);
    uint64_t time_ns = START_NS, sleeps;
    for (unsigned round = 1;
         read_at(simulation, time_ns += draw(simulation, 5 * MS, simulation->longest_round_ns),
                 ledger.tick_ns, &reading, &sleeps);
         round++) {
        tl_ledger_add(&ledger, &reading);
        if (round % 14)
            continue;
        tl_ledger_count_sleeps(&ledger, sleeps);
        tl_ledger_settle(&ledger, &simulation->waits, time_ns - 120 * MS);
        tl_waits_flush(&simulation->waits, &simulation->destination, time_ns - 120 * MS);
    }
    tl_ledger_stop(&ledger, &simulation->waits);
    tl_ledger_free(&ledger);
    finish(simulation, time_ns);
}

static void assert_near(uint64_t found, uint64_t truth, uint64_t slack)
{
    assert_in_range(found, truth - TL_MIN(slack, truth), truth + slack);
}

TEST(long_waits_in_a_row_are_each_within_a_tenth)
{
    for (unsigned seed = 0; seed < 200; seed++) {
        struct simulation simulation;
        start(&simulation, seed);
        for (enum tl_wait_kind kind = TL_WAIT_LOCK; kind <= TL_WAIT_CHILD; kind++) {
            for (uint64_t runs = draw(&simulation, 1, 3); runs--;)
                add_run(&simulation, draw(&simulation, 1, 3 * MS),
                        draw(&simulation, 1000, seed % 2 ? MS / 10 : 20 * MS));
            add_step(&simulation, ASLEEP, draw(&simulation, 100, seed % 5 ? 110 : 2000) * MS, kind);
        }
        add_run(&simulation, 1, 50 * MS);
        poll_with_ledger(&simulation);
        for (enum tl_wait_kind kind = TL_WAIT_LOCK; kind <= TL_WAIT_CHILD; kind++)
            assert_near(simulation.longest_ns[kind], simulation.true_ns[kind],
                        simulation.true_ns[kind] / 10);
    }
}

TEST(a_thread_that_only_runs_and_queues_never_seems_to_sleep)
{
    for (unsigned seed = 0; seed < 50; seed++) {
        struct simulation simulation;
        start(&simulation, seed);
        for (int i = 0; i < 40; i++)
            add_run(&simulation, draw(&simulation, 1, seed % 2 ? 4 * MS : 300 * MS),
                    draw(&simulation, MS, 30 * MS));
        add_run(&simulation, 1, 20 * MS);
        poll_with_ledger(&simulation);
        assert_int_equal(simulation.found_ns[TL_WAIT_UNKNOWN], 0);
        assert_near(simulation.found_ns[TL_WAIT_QUEUED], simulation.true_ns[TL_WAIT_QUEUED],
                    10 * MS);
    }
}

TEST(short_waits_are_divided_in_proportion_and_none_seems_long)
{
    struct simulation simulation;
    start(&simulation, 1);
    for (int i = 0; i < 5000; i++) {
        add_run(&simulation, draw(&simulation, 1, 50000), draw(&simulation, 1000, 400000));
        add_step(&simulation, ASLEEP, draw(&simulation, 1000, 900000), TL_WAIT_LOCK);
        add_run(&simulation, draw(&simulation, 1, 50000), draw(&simulation, 1000, 100000));
        add_step(&simulation, ASLEEP, draw(&simulation, 1000, 300000), TL_WAIT_SOCKET);
    }
    poll_with_ledger(&simulation);
    const uint64_t *found_ns = simulation.found_ns, *true_ns = simulation.true_ns;
    uint64_t slept_ns = true_ns[TL_WAIT_LOCK] + true_ns[TL_WAIT_SOCKET];
    assert_near(found_ns[TL_WAIT_LOCK] + found_ns[TL_WAIT_SOCKET], slept_ns, slept_ns / 100);
    assert_near(found_ns[TL_WAIT_LOCK], true_ns[TL_WAIT_LOCK], slept_ns / 15);
    assert_near(simulation.counts[TL_WAIT_LOCK] + simulation.counts[TL_WAIT_SOCKET], 10000, 300);
    assert_int_equal(simulation.longest_ns[TL_WAIT_LOCK], 0);
}

TEST(the_time_after_a_wake_up_counts_as_queued)
{
    struct simulation simulation;
    struct tl_switches switches = {0};
    struct tl_waits *waits = &simulation.waits;
    start(&simulation, 0);
    tl_switches_start_new(&switches, waits, START_NS);
    tl_switches_in(&switches, waits, START_NS + 2 * MS);
    tl_switches_out(&switches, waits, START_NS + 5 * MS, false, NULL);
    tl_switches_sight(&switches, waits, START_NS + 9 * MS, simulation.places[TL_WAIT_PIPE]);
    tl_switches_in(&switches, waits, START_NS + 105 * MS);
    tl_switches_compare(&switches, waits, &(struct tl_schedule){3 * MS, 32 * MS, 2});
    tl_switches_free(&switches);
    finish(&simulation, START_NS + 106 * MS);
    assert_near(simulation.found_ns[TL_WAIT_PIPE], 70 * MS, 1);
    assert_near(simulation.found_ns[TL_WAIT_QUEUED], 32 * MS, 1);
}

TEST(a_place_goes_to_the_sleep_during_which_it_was_seen)
{
    struct simulation simulation;
    struct tl_switches switches = {0};
    struct tl_waits *waits = &simulation.waits;
    start(&simulation, 0);
    tl_switches_start(&switches, waits, &(struct tl_thread_reading){.time_ns = START_NS});
    tl_switches_out(&switches, waits, START_NS + MS, false, NULL);
    tl_switches_sight(&switches, waits, START_NS + 9 * MS, simulation.places[TL_WAIT_LOCK]);
    tl_switches_in(&switches, waits, START_NS + 7 * MS);
    tl_switches_out(&switches, waits, START_NS + 8 * MS, false, NULL);
    tl_switches_in(&switches, waits, START_NS + 208 * MS);
    tl_switches_free(&switches);
    finish(&simulation, START_NS + 209 * MS);
    assert_int_equal(simulation.found_ns[TL_WAIT_UNKNOWN], 6 * MS);
    assert_int_equal(simulation.found_ns[TL_WAIT_LOCK], 200 * MS);
}

/* Waits for a Java monitor as HotSpot does, with events flushed meanwhile. Returns when it ended.
 */
static uint64_t wait_for_monitor(struct simulation *simulation, uint64_t from_ns,
                                 uint64_t length_ns)
{
    struct tl_waits *waits = &simulation->waits;
    uint64_t end_ns = from_ns + length_ns;
    for (uint64_t timeout_ns = MS; from_ns < end_ns;
         timeout_ns = TL_MIN(timeout_ns * 8, TL_SECOND)) {
        uint64_t to_ns = TL_MIN(from_ns + timeout_ns, end_ns);
        struct tl_wait_cause cause = {TL_WAIT_LOCK, .call = "", .recheck_ns = from_ns + timeout_ns};
        struct tl_place *place = timeout_ns > 10 * MS ? tl_place_new(NULL, 0, &cause) : NULL;
        tl_waits_begin(waits, (struct tl_stretch){.from_ns = from_ns, .place = place});
        tl_place_drop(place);
        for (uint64_t now_ns = from_ns; now_ns < to_ns; now_ns += 100 * MS)
            tl_waits_flush(waits, &simulation->destination, now_ns - 120 * MS);
        tl_waits_end(waits, to_ns);
        from_ns = TL_MIN(to_ns + 2 * MS, end_ns);
        tl_waits_begin(waits, (struct tl_stretch){.from_ns = to_ns, .is_queued = true});
        tl_waits_end(waits, from_ns);
    }
    return end_ns;
}

TEST(the_sleeps_of_a_wait_for_a_java_monitor_are_one_wait_and_two_waits_stay_two)
{
    static const uint64_t lengths_ms[] = {40, 70, 200, 590, 900, 1700, 4000};
    for (size_t i = 0; i < TL_COUNT_OF(lengths_ms); i++) {
        struct simulation simulation;
        start(&simulation, 0);
        uint64_t time_ns = START_NS, length_ns = lengths_ms[i] * MS;
        for (int round = 0; round < 7; round++)
            time_ns = wait_for_monitor(&simulation, time_ns, length_ns) + 1000;
        finish(&simulation, time_ns);
        assert_int_equal(simulation.counts[TL_WAIT_LOCK], 7);
        assert_near(simulation.longest_ns[TL_WAIT_LOCK], length_ns, 2 * MS);
        assert_int_equal(simulation.found_ns[TL_WAIT_LOCK] + simulation.found_ns[TL_WAIT_QUEUED],
                         7 * length_ns);
    }
}

/* Adds the steps of such a wait, and returns when they end. */
static uint64_t add_monitor_wait(struct simulation *simulation, uint64_t from_ns,
                                 uint64_t length_ns)
{
    enum {
        RUN_NS = 20000
    };
    for (uint64_t timeout_ns = MS; length_ns; timeout_ns = TL_MIN(timeout_ns * 8, TL_SECOND)) {
        uint64_t slept_ns = TL_MIN(timeout_ns, length_ns);
        struct tl_wait_cause cause = {TL_WAIT_LOCK, .call = "", .recheck_ns = from_ns + timeout_ns};
        add_step(simulation, ASLEEP, slept_ns, TL_WAIT_LOCK);
        if (timeout_ns > 10 * MS)
            TL_VECTOR_LAST(&simulation->steps).place = tl_place_new(NULL, 0, &cause);
        add_run(simulation, 0, RUN_NS);
        from_ns += slept_ns + RUN_NS;
        length_ns -= slept_ns;
    }
    return from_ns;
}

/* A wait's first sleeps count as a short wait of their own if they are sent just before its third
 * is seen. */
TEST(polling_counts_a_wait_for_a_java_monitor_once_however_far_apart_its_rounds_are)
{
    uint64_t count = 0;
    static const uint64_t lengths_ms[] = {50, 60, 200, 900};
    for (unsigned seed = 0; seed < 200; seed++) {
        struct simulation simulation;
        start(&simulation, seed);
        simulation.longest_round_ns = (seed % 3 + 1) * 10 * MS;
        uint64_t time_ns = START_NS, length_ns = lengths_ms[seed % TL_COUNT_OF(lengths_ms)] * MS;
        for (int round = 0; round < 10; round++) {
            uint64_t run_ns = draw(&simulation, 1000, seed % 5 ? MS : 50 * MS);
            add_run(&simulation, 0, run_ns);
            time_ns = add_monitor_wait(&simulation, time_ns + run_ns, length_ns);
        }
        add_run(&simulation, 0, 50 * MS);
        poll_with_ledger(&simulation);
        assert_near(simulation.found_ns[TL_WAIT_LOCK], 10 * length_ns, length_ns / 4);
        assert_near(simulation.longest_ns[TL_WAIT_LOCK], length_ns, simulation.longest_round_ns);
        count += simulation.counts[TL_WAIT_LOCK];
    }
    assert_in_range(count, 2000, 2100);
}

TEST(an_hours_sleep_takes_a_tenth_of_the_events_at_a_tenth_of_the_rate)
{
    struct simulation simulation;
    struct tl_waits *waits = &simulation.waits;
    start(&simulation, 0);
    waits->slowdown = 10;
    tl_waits_begin(waits, (struct tl_stretch){.from_ns = START_NS});
    for (uint64_t age_ns = 0; age_ns <= 3600 * TL_SECOND; age_ns += 500 * MS) {
        tl_waits_flush(waits, &simulation.destination, START_NS + age_ns);
        uint64_t unsent_ns = START_NS + age_ns - waits->open.from_ns;
        assert_true(unsent_ns <= TL_MAX(TL_MIN(age_ns / 2, 10 * TL_SECOND), TL_SECOND));
    }
    assert_in_range(simulation.outbox.entries.count, 360, 490);
    simulation.outbox.entries.count = 0;
    waits->is_open = false;
    finish(&simulation, 0);
}

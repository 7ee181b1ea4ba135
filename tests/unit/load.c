/* Sessions under many threads, signals and constant starting and stopping. */
#include "recording.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/time.h>

static struct crew crew;
static uint32_t events_each;
static pthread_barrier_t all_alive;
static _Atomic bool should_stop;

/* Every other event is a Pair with a string behind it, which has a fast path of its own. */
static struct tapline_probe worded;

static void bind_worded(void)
{
    static const struct tapline_field fields[] = {
        {.name = "writer", .type = TAPLINE_TYPE_UINT32},
        {.name = "number", .type = TAPLINE_TYPE_UINT32},
        {.name = "word", .type = TAPLINE_TYPE_STRING},
    };
    static const struct tapline_schema schema = {
        .name = "Pair", .id = 2, .field_count = 3, .fields = fields};
    assert_int_equal(tapline_probes_bind(provider, &schema, &worded, 1, NULL), 0);
}

static void fire_either(uint32_t writer, uint32_t number)
{
    struct tapline_value values[] = {
        {.as.u64 = writer}, {.as.u64 = number}, tapline_value_pointer("word")};
    if (number % 2)
        tapline_fire(&worded, values, NULL);
    else
        fire_pair(writer, number);
}

static _Atomic uint32_t bursts; /* relaxed, so that it hides no race */

/* In bursts, which leave the processors to the sessions in between. */
static void *fire_until_stopped(void *index)
{
    for (uint32_t i = 0; !should_stop; i++) {
        fire_either((uint32_t)(size_t)index, i);
        if (i % SCALED(400) == 0)
            usleep(200);
        else if (i % SCALED(400) == 2)
            atomic_fetch_add_explicit(&bursts, 1, memory_order_relaxed);
    }
    return NULL;
}

/* First, since ThreadSanitizer slows down with the most threads that there have been. */
RECORDING_TEST(ten_thousand_starts_and_stops_under_load)
{
    bind_worded();
    start_crew(&crew, 3, fire_until_stopped);
    unsigned with_events = 0;
    for (int round = 0; round < 10000; round++) {
        bool is_checked = round % 50 == 0;
        struct tapline_session *session =
            OPEN_SESSION(.path = is_checked ? "trace" : "/dev/null", .buffer_bytes = 1 << 20);
        /* The stop comes as a burst begins. */
        uint32_t seen = atomic_load_explicit(&bursts, memory_order_relaxed);
        while (atomic_load_explicit(&bursts, memory_order_relaxed) == seen)
            continue;
        struct tapline_session_totals totals = close_session(session);
        with_events += totals.recorded > 0;
        if (is_checked) {
            assert_int_equal(tally_trace("trace")->events, totals.recorded);
            unlink("trace");
        }
    }
    should_stop = true;
    join_crew(&crew);
    assert_true(with_events > 5000);
}

static void *fire_all(void *index)
{
    for (uint32_t i = 0; i < events_each; i++)
        fire_pair((uint32_t)(size_t)index, i);
    return NULL;
}

static void assert_nothing_lost(const char *path, size_t writers)
{
    const struct tally *tally = tally_trace(path);
    assert_int_equal(tally->lost, 0);
    for (size_t i = 0; i < writers; i++)
        assert_int_equal(tally->writers[i].recorded, events_each);
}

RECORDING_TEST(eight_saturating_threads_lose_nothing)
{
    events_each = SCALED(SCALED(2500000));
    struct tapline_session *session = OPEN_SESSION(.path = "trace");
    start_crew(&crew, 8, fire_all);
    join_crew(&crew);
    assert_int_equal(close_session(session).recorded, 8 * events_each);
    assert_nothing_lost("trace", 8);
}

static void *fire_then_idle(void *index)
{
    pthread_barrier_wait(&all_alive);
    fire_all(index);
    pthread_barrier_wait(&all_alive);
    pthread_barrier_wait(&all_alive);
    return NULL;
}

/* The threads are alive and idle when the session closes. */
static void record_idle_crew(unsigned threads, struct tapline_session *session)
{
    pthread_barrier_init(&all_alive, NULL, threads + 1);
    start_crew(&crew, threads, fire_then_idle);
    pthread_barrier_wait(&all_alive);
    pthread_barrier_wait(&all_alive);
    close_session(session);
    pthread_barrier_wait(&all_alive);
    join_crew(&crew);
    pthread_barrier_destroy(&all_alive);
    assert_nothing_lost("trace", threads);
}

RECORDING_TEST(two_thousand_live_threads_lose_nothing)
{
    events_each = SCALED(5000);
    record_idle_crew(SCALED(2000), OPEN_SESSION(.path = "trace"));
}

RECORDING_TEST(idle_threads_give_up_their_chunks_when_the_buffer_is_short)
{
    events_each = 500;
    record_idle_crew(200, OPEN_SESSION(.path = "trace", .buffer_bytes = 1,
                                       .when_full = TAPLINE_WHEN_FULL_BLOCK));
}

static void *fire_once(void *index)
{
    static _Atomic uint32_t numbers[16];
    fire_pair((uint32_t)(size_t)index, numbers[(size_t)index]++);
    return NULL;
}

RECORDING_TEST(ended_threads_deliver_their_last_event)
{
    events_each = SCALED(3000);
    struct tapline_session *session = OPEN_SESSION(.path = "trace");
    for (uint32_t round = 0; round < events_each; round++) {
        start_crew(&crew, 16, fire_once);
        join_crew(&crew);
    }
    close_session(session);
    assert_nothing_lost("trace", 16);
}

static _Atomic uint32_t handler_calls;

static void fire_from_handler(int signal)
{
    (void)signal;
    fire_either(1, handler_calls++);
}

RECORDING_TEST(a_fire_that_interrupts_another_is_recorded_and_errno_is_left_alone)
{
    struct tapline_session *session = OPEN_SESSION(.path = "trace");
    bind_worded();
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = fire_from_handler, .sa_flags = SA_RESTART},
              NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 50}, {0, 50}}, NULL);
    uint32_t fired = 0;
    errno = EDOM;
    while (handler_calls < 2000)
        fire_either(0, fired++);
    assert_int_equal(errno, EDOM);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    signal(SIGALRM, SIG_IGN);
    close_session(session);

    const struct tally *tally = tally_trace("trace");
    assert_int_equal(tally->writers[0].recorded, fired);
    assert_int_equal(tally->writers[1].recorded, handler_calls);
}

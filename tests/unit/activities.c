/* Every event keeps its ids, however it was fired. Each states in its payload what they should be.
 */
#include "recording.h"

#include <signal.h>
#include <sys/time.h>

static uint32_t digest(const struct tapline_guid *id)
{
    uint64_t mixed = id ? tl_load_u64(id) * 31 + tl_load_u64((const char *)id + 8) : 0;
    return (uint32_t)(mixed ^ mixed >> 32);
}

#define IDS(activity)                             \
    TAPLINE_UINT32("id", digest(&(activity).id)), \
        TAPLINE_UINT32("related", digest(&(activity).related))

static void fire_words(void)
{
    struct tapline_activity own = tapline_activity_get();
    TAPLINE_FIRE("Ids", "Words", TAPLINE_LEVEL_INFO, 0, IDS(own));
}

static void fire_somehow(uint64_t *seed)
{
    static char text[3000];
    struct tapline_activity own = tapline_activity_get();
    struct tapline_activity other = {0};
    switch (random_below(seed, 7)) {
    case 0:
        for (uint32_t count = random_below(seed, 200); count > 0; count--)
            fire_words();
        break;
    case 1:
        TAPLINE_FIRE("Ids", "Packed", TAPLINE_LEVEL_INFO, 0, IDS(own), TAPLINE_INT64("a", 1),
                     TAPLINE_INT64("b", 2));
        break;
    case 2:
        memset(text, 'x', sizeof text - 1);
        TAPLINE_FIRE("Ids", "Text", TAPLINE_LEVEL_INFO, 0, IDS(own),
                     TAPLINE_STRING("text", text + random_below(seed, sizeof text)));
        break;
    case 3:
        TAPLINE_FIRE_STACK("Ids", "Stack", TAPLINE_LEVEL_INFO, 0, IDS(own));
        break;
    case 4:
        other.id = random_below(seed, 2) ? tapline_activity_new_id() : other.id;
        tapline_activity_set(&other);
        fire_somehow(seed);
        tapline_activity_set(&own);
        break;
    default:
        other.id = random_below(seed, 2) ? tapline_activity_new_id() : other.id;
        other.related = random_below(seed, 2) ? own.id : other.related;
        TAPLINE_FIRE_ACTIVITY(&other, "Ids", "Other", TAPLINE_LEVEL_INFO, 0, IDS(other));
    }
}

static void nest(uint64_t *seed, unsigned depth)
{
    TAPLINE_SCOPE("Ids", "Scope", TAPLINE_LEVEL_INFO, 0);
    for (uint32_t steps = random_below(seed, 5); steps > 0; steps--)
        depth < 6 && random_below(seed, 2) ? nest(seed, depth + 1) : fire_somehow(seed);
}

static void fire_at_random(uint64_t seed)
{
    for (unsigned i = 0; i < SCALED(3000); i++)
        random_below(&seed, 4) ? nest(&seed, 0) : fire_somehow(&seed);
}

static int compare_ids(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct tapline_guid));
}

static struct tapline_guid starts[1 << 20];
static size_t start_count;

/* Scopes nest, each is related to the one around it, and no two have one id. */
static void check_trace(const char *path, bool is_nested)
{
    struct tapline_guid open[8] = {0};
    size_t depth = 0;
    start_count = 0;
    struct tapline_reader *reader = open_trace(path);
    for (const struct tapline_event *event; tapline_reader_next(reader, &event, NULL) > 0;) {
        assert_int_equal(event->lost, 0);
        if (strcmp(event->schema->provider, "Ids") != 0)
            continue;
        bool is_start = event->schema->opcode == TAPLINE_OPCODE_START;
        if (event->payload_size) {
            assert_int_equal(tl_load_u32(event->payload), digest(event->activity));
            assert_int_equal(tl_load_u32(event->payload + 4), digest(event->related_activity));
        } else if (is_nested) {
            if (is_start)
                open[++depth] = *event->activity;
            assert_memory_equal(event->activity, &open[depth], sizeof *open);
            assert_int_equal(digest(event->related_activity), digest(&open[depth - 1]));
            depth -= !is_start;
        }
        if (is_start && start_count < TL_COUNT_OF(starts))
            starts[start_count++] = *event->activity;
    }
    tapline_reader_close(reader);
    assert_true(start_count > SCALED(3000) && depth == 0);
    qsort(starts, start_count, sizeof *starts, compare_ids);
    for (size_t i = 1; i < start_count; i++)
        assert_int_not_equal(compare_ids(&starts[i - 1], &starts[i]), 0);
}

RECORDING_TEST(ids_survive_any_mix_of_paths_and_chunks)
{
    struct tapline_session *session = OPEN_SESSION(.path = "trace");
    fire_at_random(1);
    close_session(session);
    check_trace("trace", true);
}

RECORDING_TEST(two_sessions_get_the_same_ids)
{
    struct tapline_session *first = OPEN_SESSION(.path = "first");
    fire_at_random(2);
    struct tapline_session *second = OPEN_SESSION(.path = "second");
    fire_at_random(3);
    close_session(first);
    fire_at_random(4);
    close_session(second);
    check_trace("first", true);
    check_trace("second", true);
}

static void *enter_scopes(void *unused)
{
    for (unsigned i = 0; i < SCALED(50000); i++) {
        TAPLINE_SCOPE("Ids", "Scope", TAPLINE_LEVEL_INFO, 0);
        fire_words();
    }
    return unused;
}

/* Its first event has whatever ids the interrupted thread is left with. */
static void enter_one_scope(int signal_number)
{
    (void)signal_number;
    fire_words();
    TAPLINE_SCOPE("Ids", "Scope", TAPLINE_LEVEL_INFO, 0);
    fire_words();
}

RECORDING_TEST(threads_and_signal_handlers_never_share_an_id)
{
    static struct crew crew;
    struct tapline_session *session = OPEN_SESSION(.path = "trace");
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = enter_one_scope}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    start_crew(&crew, 3, enter_scopes);
    enter_scopes(NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    join_crew(&crew);
    close_session(session);
    check_trace("trace", false);
}

RECORDING_TEST(an_overwritten_start_is_put_back_with_the_ids_that_it_shared)
{
    static const struct tapline_schema schemas[] = {
        {.name = "JobStart", .id = 2, .opcode = TAPLINE_OPCODE_START},
        {.name = "JobStop", .id = 3, .opcode = TAPLINE_OPCODE_STOP}};
    static struct tapline_probe job[2];
    assert_int_equal(tapline_probes_bind(provider, schemas, job, 2, NULL), 0);
    struct tapline_session *session =
        OPEN_SESSION(.path = "trace", .when_full = TAPLINE_WHEN_FULL_OVERWRITE,
                     .buffer_bytes = (uint64_t)1024 * 1024, .stop_on = "Job>1ms");
    struct tapline_activity activity = {tapline_activity_new_id(), tapline_activity_new_id()};
    tapline_activity_set(&activity);
    fire_pair(0, 0);
    fire_pair(0, 1);
    tapline_fire_words(&job[0], 0, 0);
    for (uint32_t number = 2; number < 200000; number++)
        fire_pair(0, number);
    tapline_fire_words(&job[1], 0, 0);
    tapline_activity_set(NULL);
    while (tapline_enabled(&pair))
        sleep_ms(1);
    assert_true(close_session(session).lost > 0);

    struct tapline_reader *reader = open_trace("trace");
    const struct tapline_event *event;
    do
        assert_true(tapline_reader_next(reader, &event, NULL) > 0);
    while (event->lost || strcmp(event->schema->name, "JobStart") != 0);
    assert_memory_equal(event->activity, &activity.id, sizeof activity.id);
    assert_memory_equal(event->related_activity, &activity.related, sizeof activity.related);
    tapline_reader_close(reader);
}

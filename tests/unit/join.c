/* Joining streams: whatever the pace of the inputs and the size of the windows, each event leaves
 * once, unchanged, and in an order that a trace may have. */
#include "unit.h"

#include "record/join.h"

#include <stdlib.h>

enum {
    INPUTS = 3,
    THREADS = 4,
    EVENTS = 6000,
    MOST_FRAMES = 5,
    ROUNDS = 40
};

static const struct tapline_schema schemas[] = {
    {.provider = "Test", .name = "First", .id = 1, .flags = TAPLINE_SCHEMA_NO_LAYOUT},
    {.provider = "Test", .name = "Second", .id = 2, .flags = TAPLINE_SCHEMA_NO_LAYOUT}};

/* An event's payload, or a loss's count, is its index among these. */
struct planted {
    struct tapline_event event;
    size_t input;
    uint64_t payload[3];
    uint64_t stack[MOST_FRAMES];
    struct tapline_guid ids[2];
    bool has_left;
};

struct checker {
    struct tl_output base;
    struct planted *planted;
    uint64_t shift_ns[INPUTS];
    uint64_t sorted_ns; /* nothing earlier may come */
    uint64_t until_ns;
    uint64_t thread_ns[THREADS];
    uint64_t tid;
    size_t count;
    size_t window_count;
};

static void check(struct checker *checker, const struct tapline_event *event, uint64_t index)
{
    struct planted *planted = &checker->planted[index];
    assert_false(planted->has_left);
    planted->has_left = true;
    assert_int_equal(event->tid, planted->event.tid);
    assert_int_equal(event->process_index, 0);
    assert_int_equal(event->time_ns, planted->event.time_ns + checker->shift_ns[planted->input]);
    assert_in_range(event->time_ns, TL_MAX(checker->sorted_ns, checker->thread_ns[event->tid]),
                    checker->until_ns);
    if (event->tid != checker->tid)
        checker->sorted_ns = event->time_ns;
    checker->thread_ns[checker->tid = event->tid] = event->time_ns;
    checker->count++;
    checker->window_count++;
}

static void assert_same_id(const struct tapline_guid *id, const struct tapline_guid *expected)
{
    assert_int_equal(!id, !expected);
    if (id)
        assert_memory_equal(id, expected, sizeof *id);
}

static int check_events(struct tl_output *output, const struct tapline_event *events, size_t count,
                        bool is_sorted)
{
    struct checker *checker = TL_CONTAINER_OF(output, struct checker, base);
    for (const struct tapline_event *event = events; event < events + count; event++) {
        uint64_t index;
        memcpy(&index, event->payload, sizeof index);
        check(checker, event, index);
        if (is_sorted && event == events)
            checker->sorted_ns = event->time_ns;
        const struct tapline_event *expected = &checker->planted[index].event;
        assert_string_equal(event->schema->name, expected->schema->name);
        assert_int_equal(event->payload_size, expected->payload_size);
        assert_memory_equal(event->payload, expected->payload, event->payload_size);
        assert_int_equal(event->stack_depth, expected->stack_depth);
        assert_memory_equal(event->stack, expected->stack, event->stack_depth * sizeof(uint64_t));
        assert_same_id(event->activity, expected->activity);
        assert_same_id(event->related_activity, expected->related_activity);
    }
    return 0;
}

static int check_loss(struct tl_output *output, const struct tapline_event *loss)
{
    check(TL_CONTAINER_OF(output, struct checker, base), loss, loss->lost - 1);
    return 0;
}

/* Long runs of like events from one thread, as a hot loop fires them, between varied ones. */
static void plant(struct planted *all, const uint64_t *shift_ns, uint64_t *seed)
{
    uint64_t time_ns = 1000000;
    for (uint64_t i = 0, run = 0; i < EVENTS; i++) {
        struct planted *one = &all[i];
        bool is_in_run = run > 0;
        run = run ? run - 1 : random_below(seed, 50) ? 0 : random_below(seed, 400);
        *one = (struct planted){.input = is_in_run ? one[-1].input : random_below(seed, INPUTS),
                                .payload = {i, random_next(seed), random_next(seed)},
                                .stack = {random_next(seed), 2, 3, 4, random_next(seed)}};
        memset(one->ids, (int)(i % 255) + 1, sizeof one->ids - 1);
        uint32_t schema = is_in_run ? 0 : random_below(seed, 2);
        time_ns += random_below(seed, 3);
        one->event = (struct tapline_event){
            .schema = &schemas[schema],
            .schema_index = schema ^ (one->input & 1),
            .tid = is_in_run ? one[-1].event.tid : random_below(seed, THREADS),
            .time_ns = time_ns - shift_ns[one->input],
            .payload = (const uint8_t *)one->payload,
            .payload_size = is_in_run ? 12 : 8 + random_below(seed, 17),
            .stack = one->stack};
        if (is_in_run && random_below(seed, 100) == 0)
            one->event.payload_size = 20;
        if (is_in_run) {
            one->event.stack = one[-1].event.stack;
            one->event.stack_depth = one[-1].event.stack_depth;
            one->event.activity = one[-1].event.activity;
            one->event.related_activity = one[-1].event.related_activity;
            continue;
        }
        one->event.stack_depth = random_below(seed, 2) ? 0 : random_below(seed, MOST_FRAMES + 1);
        one->event.activity = random_below(seed, 3) ? NULL : &one->ids[0];
        one->event.related_activity = random_below(seed, 3) ? NULL : &one->ids[1];
        one->event.lost = random_below(seed, 20) ? 0 : i + 1;
    }
}

/* A source that stands at one of the planted events. */
struct replay {
    struct tl_source base;
    const struct planted *all;
    size_t position;
};

static bool may_follow(const struct planted *one, const struct planted *last)
{
    return one->input == last->input && one->event.tid == last->event.tid && !one->event.lost &&
           one->event.stack == last->event.stack && one->event.activity == last->event.activity &&
           one->event.related_activity == last->event.related_activity;
}

static size_t take_followers(struct tl_source *source, const struct tl_followers *room)
{
    struct replay *replay = TL_CONTAINER_OF(source, struct replay, base);
    const struct planted *last = &replay->all[replay->position];
    size_t count = 0;
    for (; count < room->most && last + 1 < replay->all + EVENTS && may_follow(last + 1, last);
         count++) {
        const struct tapline_event *event = &(++last)->event;
        room->items[count] =
            (struct tl_follower){event->schema, event->schema_index, event->payload_size,
                                 event->payload, event->time_ns};
    }
    replay->position += count;
    return count;
}

/* Queues some more of one input's events, and returns the time before which it has no others. */
static uint64_t feed(struct tl_join *join, struct tl_join_input *input, size_t which, size_t count)
{
    struct replay *replay = TL_CONTAINER_OF(input->source, struct replay, base);
    const struct planted *all = replay->all;
    size_t *position = &replay->position;
    for (; *position < EVENTS; ++*position) {
        const struct tapline_event *own = &all[*position].event;
        if (all[*position].input != which)
            continue;
        if (count-- == 0)
            return own->time_ns + (uint64_t)input->shift_ns - 1;
        enum tapline_read kind = own->lost ? TAPLINE_READ_LOSS : TAPLINE_READ_EVENT;
        struct tapline_event event;
        assert_true(tl_join_translate(join, input, kind, own, &event));
        assert_int_equal(tl_join_add(join, input, kind, &event, count % 2), 0);
    }
    return UINT32_MAX;
}

static void write_windows(struct tl_join *join, struct checker *checker, uint64_t settled_ns,
                          size_t most_bytes)
{
    while (tl_join_first_ns(join) <= settled_ns) {
        checker->until_ns = tl_join_window_end(join, settled_ns, most_bytes);
        checker->window_count = 0;
        checker->tid = THREADS;
        assert_int_equal(tl_join_write(join, checker->until_ns, &checker->base), 0);
        assert_true(tl_join_first_ns(join) > checker->until_ns);
        /* Events of one instant stay together, and none takes less than 24 bytes. */
        assert_in_range(checker->window_count, 1, most_bytes / 24 + 30);
        checker->sorted_ns = checker->until_ns;
    }
}

static void join_once(uint64_t seed, struct planted *all)
{
    struct checker checker = {
        {.events = check_events, .loss = check_loss}, all, .shift_ns = {0, 500, 0}};
    plant(all, checker.shift_ns, &seed);
    struct tl_processes tables[INPUTS] = {0};
    struct replay sources[INPUTS];
    struct tl_join_input inputs[INPUTS];
    for (size_t i = 0; i < INPUTS; i++) {
        tl_processes_add(&tables[i], &(struct tl_process_identity){
                                         .pid_namespace = 1, .started_ns = 1, .pid = 7});
        sources[i] = (struct replay){
            {.info.processes = &tables[i], .take_followers = take_followers}, all, 0};
        inputs[i] =
            (struct tl_join_input){&sources[i].base, .shift_ns = (int64_t)checker.shift_ns[i]};
    }

    struct tl_join join = {0};
    uint64_t settled_ns[INPUTS] = {0};
    size_t most_bytes = (size_t)64 << random_below(&seed, 14);
    while (checker.count < EVENTS) {
        size_t i = random_below(&seed, INPUTS);
        settled_ns[i] = feed(&join, &inputs[i], i, random_below(&seed, 600));
        write_windows(&join, &checker, TL_MIN(TL_MIN(settled_ns[0], settled_ns[1]), settled_ns[2]),
                      most_bytes);
    }
    assert_int_equal(join.queued_bytes, 0);
    assert_int_equal(tl_processes_count(&join.all.processes), 1);
    for (size_t i = 0; i < INPUTS; i++) {
        tl_join_drop(&join, &inputs[i]);
        tl_processes_free(&tables[i]);
    }
    tl_join_free(&join);
}

TEST(each_event_leaves_once_unchanged_and_in_order)
{
    struct planted *all = calloc(EVENTS, sizeof *all);
    assert_non_null(all);
    for (uint64_t seed = 1; seed <= ROUNDS; seed++)
        join_once(seed, all);
    free(all);
}

static struct tl_process *add_named(struct tl_processes *table, uint32_t pid, uint64_t from_ns)
{
    struct tl_process *process = tl_processes_add(
        table,
        &(struct tl_process_identity){.pid_namespace = 1, .started_ns = from_ns, .pid = pid});
    assert_non_null(process);
    tl_coverage_open(&process->covered, from_ns);
    assert_true(tl_processes_name_thread(table, process->index, pid, "main"));
    return process;
}

TEST(a_long_recording_remembers_only_what_it_may_still_need)
{
    enum {
        CHILDREN = 1000,
        MARGIN = 10
    };
    struct tl_processes seen = {0}, own = {0};
    struct tl_source sources[] = {{.info.processes = &seen}, {.info.processes = &own}};
    struct tl_join_input outside = {.source = &sources[0]}, part = {.source = &sources[1]};
    struct tl_join join = {.all.is_of_one_recording = true};
    const struct tl_processes *all = &join.all.processes;

    /* The first lives on. The second ends at once, but its own events have yet to be read. */
    add_named(&seen, 1, TL_SECOND);
    assert_true(tl_process_end(add_named(&seen, 2, TL_SECOND), 2 * TL_SECOND));
    assert_true(tl_process_end(add_named(&own, 2, TL_SECOND), 2 * TL_SECOND));
    assert_int_equal(tl_join_update_processes(&join, &outside), 0);
    for (uint32_t i = MARGIN; i < MARGIN + CHILDREN; i++) {
        uint64_t now_ns = i * TL_SECOND;
        assert_true(tl_process_end(add_named(&seen, i, now_ns), now_ns + 1));
        assert_true(tl_processes_name_thread(&seen, 0, i, "worker"));
        tl_processes_end_thread(&seen, 0, i, now_ns);
        assert_int_equal(tl_join_update_processes(&join, &part), 0);
        assert_int_equal(tl_join_forget(&join, &outside, now_ns - MARGIN * TL_SECOND), 0);
        assert_int_equal(tl_join_update_processes(&join, &outside), 0);
        assert_int_equal(tl_join_update_processes(&join, &part), 0);
        assert_string_equal(tl_processes_thread_name(all, 0, 1), "main");
        assert_string_equal(tl_processes_thread_name(all, 0, i), "worker");
        assert_string_equal(tl_processes_thread_name(all, 1, 2), "main");
    }
    assert_int_equal(tl_processes_count(all), CHILDREN + 2);
    assert_int_equal(all->forgotten_count, CHILDREN - MARGIN - 1);
    assert_int_equal(seen.forgotten_count, CHILDREN - MARGIN);
    assert_in_range(all->threads.count, 1, 3 * MARGIN);
    assert_in_range(join.all.by_evidence.count, 1, 3 * MARGIN);

    assert_int_equal(tl_processes_at(all, 1)->identity.pid, 2);
    tl_join_drop(&join, &part);
    assert_int_equal(tl_join_forget(&join, &outside, 3 * TL_SECOND), 0);
    assert_true(tl_process_is_forgotten(tl_processes_at(all, 1)));
    tl_join_drop(&join, &outside);
    tl_join_free(&join);
    tl_processes_free(&seen);
    tl_processes_free(&own);
}

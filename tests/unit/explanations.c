/* Where a span's time went, as the topic spans explains it. */
#include "analysis/run.h"
#include "facts/activity_path.h"
#include "script.h"

static struct tl_analysis analysis;

static int clean_up(void **state)
{
    (void)state;
    tl_analysis_free(&analysis);
    analysis = (struct tl_analysis){0};
    script_free();
    return 0;
}

#define SPAN_TEST(name) TEST_WITH(name, NULL, clean_up)

static const struct tl_listing *analyze(const char *key)
{
    analysis.options = (struct tl_analysis_options){TL_BIT(TL_TOPIC_SPANS), .to_ns = UINT64_MAX};
    assert_int_equal(tl_analysis_run(&analysis, script_source(), NULL), 0);
    const struct tl_listing *listing = analysis.results[TL_TOPIC_SPANS].listings;
    while (strcmp(listing->key, key) != 0)
        listing = listing->next;
    return listing;
}

static struct tl_value cell(const struct tl_listing *listing, size_t index, const char *key)
{
    struct tl_row row;
    assert_true(index < listing->count);
    tl_listing_row(listing, index, &row);
    for (size_t i = 0; i < row.cell_count; i++)
        if (row.cells[i].key && strcmp(row.cells[i].key, key) == 0)
            return row.cells[i].value;
    fail();
    return TL_UNKNOWN;
}

static size_t find_request(const struct tl_listing *spans)
{
    size_t index = 0;
    while (strcmp(cell(spans, index, "span").text, "Shop/Request") != 0)
        index++;
    return index;
}

static void expect_times(const struct tl_listing *spans, uint64_t running_ms, uint64_t waiting_ms,
                         uint64_t paused_ms, uint64_t unseen_ms)
{
    size_t index = find_request(spans);
    assert_int_equal(cell(spans, index, "running_ms").number, running_ms * MS);
    assert_int_equal(cell(spans, index, "waiting_ms").number, waiting_ms * MS);
    assert_int_equal(cell(spans, index, "paused_ms").number, paused_ms * MS);
    assert_int_equal(cell(spans, index, "unseen_ms").number, unseen_ms * MS);
}

static uint64_t held_up_ms(const struct tl_listing *spans, const char *whom, const char *what)
{
    const struct tl_listing *overlaps = cell(spans, find_request(spans), "overlaps").listing;
    uint64_t total_ns = 0;
    for (size_t i = 0; i < overlaps->count; i++)
        if (strcmp(cell(overlaps, i, "what").text, what) == 0 &&
            strcmp(cell(overlaps, i, "held_up").text, whom) == 0)
            total_ns += cell(overlaps, i, "overlap_ms").number;
    return total_ns / MS;
}

static uint64_t overlap_ms(const struct tl_listing *spans, const char *what)
{
    return held_up_ms(spans, "this span", what);
}

static void wait_for(uint64_t from_ms, uint64_t to_ms, uint64_t tid, enum tl_wait_kind kind)
{
    waited(from_ms, to_ms, tid, (struct tl_wait_head){.kind = (uint8_t)kind});
}

SPAN_TEST(a_pause_takes_its_time_out_of_the_wait_that_it_falls_in)
{
    add_process(200, true);
    at(0, 1, REQUEST_START);
    ran(0, 20, 1, 0x1000);
    wait_for(20, 90, 1, TL_WAIT_SOCKET);
    at(50, 9, GC_START);
    at(60, 9, GC_END);
    at(100, 1, REQUEST_STOP);
    const struct tl_listing *spans = analyze("slowest");
    expect_times(spans, 30, 60, 10, 0);
    assert_int_equal(overlap_ms(spans, "socket wait"), 60);
}

SPAN_TEST(the_work_of_other_threads_explains_the_wait_for_them)
{
    add_process(200, true);
    within(at(0, 1, REQUEST_START), 1, 0);
    wait_for(5, 100, 1, TL_WAIT_CONDITION);
    within(at(10, 2, QUERY_START), 2, 1);
    within(at(10, 3, QUERY_START), 3, 1);
    wait_for(30, 90, 2, TL_WAIT_DISK);
    within(at(40, 3, QUERY_STOP), 3, 1);
    within(at(90, 2, QUERY_STOP), 2, 1);
    wait_for(40, 150, 3, TL_WAIT_SLEEP);
    within(at(100, 1, REQUEST_STOP), 1, 0);
    const struct tl_listing *spans = analyze("slowest");
    expect_times(spans, 35, 65, 0, 0);
    assert_int_equal(overlap_ms(spans, "disk wait"), 50);
    assert_int_equal(overlap_ms(spans, "condition wait"), 15);

    const struct tl_listing *children = cell(spans, find_request(spans), "children").listing;
    assert_int_equal(cell(children, 0, "count").number, 2);
    assert_int_equal(cell(children, 0, "total_ms").number, 110 * MS);
    assert_int_equal(cell(spans, find_request(spans), "self_ms").number, 20 * MS);
}

/* .NET's first activity: a path of one number, and then a checksum. */
static void within_dotnet_activity(struct scripted *event)
{
    const uint32_t words[] = {0x10, 0, 0, 0x10 + TL_ACTIVITY_PATH_SEED};
    memcpy(&event->activity, words, sizeof words);
}

SPAN_TEST(what_a_thread_did_before_it_showed_an_async_span_is_likely_the_spans)
{
    add_process(200, true);
    within_dotnet_activity(at(0, 1, REQUEST_START));
    at(10, 1, NOTE);
    ran(10, 20, 2, 0x1000); /* other work, as the next event shows */
    at(20, 2, NOTE);
    wait_for(20, 50, 2, TL_WAIT_DISK);
    ran(50, 100, 2, 0x2000);
    within_dotnet_activity(at(100, 2, REQUEST_STOP));
    const struct tl_listing *spans = analyze("slowest");
    expect_times(spans, 10, 10, 0, 80);
    assert_int_equal(overlap_ms(spans, "awaiting"), 10);
    assert_int_equal(held_up_ms(spans, "likely this span", "disk wait"), 30);
    assert_int_equal(held_up_ms(spans, "likely this span", "running"), 50);
}

static void span(enum script_type start, uint64_t from_ms, uint64_t to_ms, uint8_t own,
                 uint8_t parent)
{
    within(at(from_ms, own, start), own, parent);
    within(at(to_ms, own, start + 1), own, parent);
}

SPAN_TEST(the_critical_path_goes_through_the_child_that_ends_last)
{
    add_process(500, false);
    span(REQUEST_START, 0, 200, 1, 0);
    span(QUERY_START, 0, 50, 2, 1);
    span(REQUEST_START, 20, 120, 3, 1); /* it takes over from 20 on */
    span(QUERY_START, 30, 60, 4, 3);
    span(QUERY_START, 70, 110, 5, 3);
    span(QUERY_START, 190, 400, 6, 1); /* it outlasts its parent */
    const struct tl_listing *spans = analyze("slowest");
    size_t root = find_request(spans);
    const struct tl_listing *tree = cell(spans, root, "children").listing;
    const struct {
        const char *name;
        uint64_t depth, count, total_ms, critical_ms;
    } rows[] = {{"Shop/Request", 1, 1, 100, 100},
                {"Shop/Query", 2, 2, 70, 70},
                {"Shop/Query", 1, 2, 60, 30}};
    assert_int_equal(tree->count, TL_COUNT_OF(rows));
    for (size_t i = 0; i < TL_COUNT_OF(rows); i++) {
        assert_string_equal(cell(tree, i, "span").text, rows[i].name);
        assert_int_equal(cell(tree, i, "depth").number, rows[i].depth);
        assert_int_equal(cell(tree, i, "count").number, rows[i].count);
        assert_int_equal(cell(tree, i, "total_ms").number, rows[i].total_ms * MS);
        assert_int_equal(cell(tree, i, "critical_ms").number, rows[i].critical_ms * MS);
    }
    assert_int_equal(cell(spans, root, "self_ms").number, 70 * MS);
}

SPAN_TEST(what_was_not_watched_is_unseen_and_not_running)
{
    add_process(200, false);
    at(0, 1, REQUEST_START);
    ran(0, 10, 1, 0x1000);
    contended(20, 50, 1, 0x10);
    at(100, 1, REQUEST_STOP);
    expect_times(analyze("slowest"), 10, 30, 0, 60);
}

SPAN_TEST(short_waits_elsewhere_in_their_stretch_do_not_slow_a_span_that_ran)
{
    add_process(1000, true);
    at(0, 1, REQUEST_START);
    for (uint64_t ms = 0; ms < 100; ms++)
        ran(ms, ms + 1, 1, 0x1000);
    at(100, 1, REQUEST_STOP);
    waited(0, 1000, 1,
           (struct tl_wait_head){.waited_ns = 800 * MS, 9000, TL_WAIT_LOCK, TL_WAIT_SUMMED});
    expect_times(analyze("slowest"), 98, 2, 0, 0);
}

SPAN_TEST(a_span_that_never_ended_is_explained_up_to_the_end)
{
    add_process(3000, true);
    at(1000, 1, REQUEST_START);
    at(1100, 1, QUERY_START);
    waited(1100, 3000, 1, (struct tl_wait_head){.kind = TL_WAIT_LOCK, .flags = TL_WAIT_UNFINISHED});
    const struct tl_listing *spans = analyze("unfinished");
    assert_int_equal(cell(spans, find_request(spans), "age_ms").number, 2000 * MS);
    expect_times(spans, 100, 1900, 0, 0);
}

SPAN_TEST(a_span_that_outlasts_the_history_is_explained_in_full)
{
    const uint64_t rounds = 400000;
    add_process(4 * rounds, true);
    at(0, 1, REQUEST_START);
    at(0, 2, QUERY_START);
    waited(0, 1, 2, (struct tl_wait_head){.kind = TL_WAIT_PIPE, .flags = TL_WAIT_UNFINISHED});
    for (uint64_t round = 0; round < rounds; round++)
        wait_for(4 * round + 1, 4 * round + 4, 1, TL_WAIT_SOCKET);
    waited(1, 4 * rounds, 2, (struct tl_wait_head){.flags = TL_WAIT_CONTINUED});
    at(4 * rounds, 1, REQUEST_STOP);
    at(4 * rounds, 2, QUERY_STOP);
    const struct tl_listing *spans = analyze("slowest");
    expect_times(spans, rounds, 3 * rounds, 0, 0);
    assert_int_equal(cell(spans, 1 - find_request(spans), "waiting_ms").number, 4 * rounds * MS);
}

SPAN_TEST(a_span_gains_no_time_after_its_process_has_ended)
{
    const uint64_t rounds = 300000;
    assert_true(tl_process_end(add_process(100, true), 100 * MS));
    at(40, 1, REQUEST_START);
    add_process(4 * rounds, true);
    script.process = 1;
    for (uint64_t round = 0; round < rounds; round++)
        wait_for(4 * round + 1, 4 * round + 4, 1, TL_WAIT_SOCKET);
    const struct tl_listing *spans = analyze("unfinished");
    assert_int_equal(cell(spans, 0, "age_ms").number, 60 * MS);
    assert_int_equal(cell(spans, 0, "running_ms").number, 60 * MS);
}

SPAN_TEST(a_span_gains_no_time_after_a_gap_that_its_thread_did_not_outlive)
{
    const uint64_t rounds = 300000;
    struct tl_process *process = add_process(100, true);
    assert_true(tl_coverage_add(&process->covered, (struct tl_period){200 * MS, 4 * rounds * MS}));
    at(40, 1, REQUEST_START);
    for (uint64_t round = 50; round < rounds; round++)
        wait_for(4 * round + 1, 4 * round + 4, 2, TL_WAIT_SOCKET);
    const struct tl_listing *spans = analyze("unfinished");
    assert_int_equal(cell(spans, 0, "age_ms").number, 60 * MS);
    assert_int_equal(cell(spans, 0, "running_ms").number + cell(spans, 0, "unseen_ms").number,
                     60 * MS);
}

static bool is_other_wait(const struct tl_listing *overlaps, size_t index)
{
    return strcmp(cell(overlaps, index, "held_up").text, "this span") != 0;
}

/* Thread 2 waits again and again, and in the middle of that works for the request. */
TEST(the_waits_of_other_threads_count_as_far_as_they_overlap_a_span)
{
    const uint64_t lock = 0x10;
    for (uint64_t round = 0, seed = 5; round < 100; round++) {
        const uint64_t from_ms = 1 + random_below(&seed, 300),
                       to_ms = 700 + random_below(&seed, 300);
        uint64_t count = 0, total_ms = 0;
        add_process(2000, false);
        within(at(from_ms, 1, REQUEST_START), 1, 0);
        within(at(to_ms, 1, REQUEST_STOP), 1, 0);
        for (uint64_t now = 1, end; now < 1100; now = end + 1 + random_below(&seed, 3)) {
            end = now + 1 + random_below(&seed, 9);
            bool works = now > 400 && end < 600 && random_below(&seed, 8) == 0;
            within(with_payload(at(now, 2, CONTENTION_START), &lock, sizeof lock), works, 0);
            within(at(end, 2, CONTENTION_STOP), works, 0);
            uint64_t first = TL_MAX(now, from_ms), last = TL_MIN(end, to_ms);
            count += !works && first < last;
            total_ms += !works && first < last ? last - first : 0;
        }
        const struct tl_listing *spans = analyze("slowest");
        const struct tl_listing *overlaps = cell(spans, find_request(spans), "overlaps").listing;
        for (size_t i = 0; i < overlaps->count; i++)
            if (is_other_wait(overlaps, i)) {
                count -= cell(overlaps, i, "count").number;
                total_ms -= cell(overlaps, i, "overlap_ms").number / MS;
            }
        assert_int_equal(count, 0);
        assert_int_equal(total_ms, 0);
        clean_up(NULL);
    }
}

static void add_random_thread(uint64_t *seed, uint64_t tid)
{
    for (uint64_t now = 0, next; now < 1000; now = next) {
        next = now + 1 + random_below(seed, 30);
        uint8_t own = (uint8_t)random_below(seed, 6);
        uint32_t choice = random_below(seed, 9);
        if (choice <= NOTE)
            within(at(now, tid, choice), own, (uint8_t)random_below(seed, 6));
        else if (choice == SAMPLE)
            ran(now, next, tid, 0x1000 * own);
        else if (choice == WAIT)
            wait_for(now, next, tid, random_below(seed, TL_WAIT_KIND_COUNT));
        else if (choice == CONTENTION_START)
            contended(now, next, tid, own);
        else
            waited(now / 2, next, tid,
                   (struct tl_wait_head){.waited_ns = 1 + own * MS, 3, own, TL_WAIT_SUMMED});
    }
}

TEST(the_causes_of_any_span_add_up_to_its_duration)
{
    size_t checked = 0;
    for (uint64_t round = 0, seed = 11; round < 200; round++) {
        add_process(1100, round % 3);
        for (uint64_t tid = 1; tid < 5; tid++)
            add_random_thread(&seed, tid);
        at(400, 9, GC_START);
        at(400 + random_below(&seed, 200), 9, GC_END);
        const struct tl_listing *spans = analyze(round % 2 ? "slowest" : "unfinished");
        for (size_t i = 0; i < spans->count; i++, checked++)
            assert_int_equal(
                cell(spans, i, "running_ms").number + cell(spans, i, "waiting_ms").number +
                    cell(spans, i, "paused_ms").number + cell(spans, i, "unseen_ms").number,
                cell(spans, i, round % 2 ? "duration_ms" : "age_ms").number);
        clean_up(NULL);
    }
    assert_true(checked > 1000);
}

/* The facts that events become: waits, spans and who works for them. */
#include "facts/facts.h"
#include "facts/activity_path.h"
#include "facts/span_table.h"
#include "script.h"

/* A fact, with what its span said while that was valid. */
struct heard {
    struct tl_fact fact;
    uint64_t tid;
    uint64_t span_id;
    uint64_t parent_id;
    uint64_t last_work_ns; /* since when a thread has been working for the span, or TL_NEVER */
    bool is_interleaved;
};

static struct tl_facts facts;
static TL_VECTOR(struct heard) heard;

static void hear(void *context, const struct tl_fact *fact)
{
    (void)context;
    const struct tl_span *span = fact->span;
    size_t count = 0;
    const struct tl_worker *workers = span ? tl_span_workers(span, &count) : NULL;
    TL_VECTOR_PUSH(&heard, (struct heard){*fact, tl_facts_thread(&facts, fact->thread)->tid,
                                          span ? span->id : 0, span ? span->parent_id : 0,
                                          count ? workers->since_ns : TL_NEVER,
                                          span && span->is_interleaved});
}

static void read_facts(enum tl_fact_kind kind)
{
    tl_facts_free(&facts);
    facts = (struct tl_facts){.follows_spans = true};
    heard.count = 0;
    tl_facts_listen(&facts, TL_BIT(kind), hear, NULL);
    assert_int_equal(tl_facts_read(&facts, script_source(), NULL), 0);
}

static int clean_up(void **state)
{
    (void)state;
    tl_facts_free(&facts);
    facts = (struct tl_facts){0};
    TL_VECTOR_FREE(&heard);
    script_free();
    return 0;
}

#define FACT_TEST(name) TEST_WITH(name, NULL, clean_up)

static const struct heard *expect(size_t index, uint64_t from_ms, uint64_t to_ms)
{
    assert_true(index < heard.count);
    assert_int_equal(heard.items[index].fact.start_ns, from_ms * MS);
    assert_int_equal(heard.items[index].fact.end_ns, to_ms * MS);
    return &heard.items[index];
}

FACT_TEST(every_listener_hears_a_fact_once)
{
    add_process(100, false);
    contended(10, 30, 1, 0x10);
    tl_facts_listen(&facts, TL_BIT(TL_FACT_WAIT), hear, NULL);
    tl_facts_listen(&facts, TL_BIT(TL_FACT_WAIT) | TL_BIT(TL_FACT_SAMPLE), hear, NULL);
    assert_int_equal(tl_facts_read(&facts, script_source(), NULL), 0);
    assert_int_equal(heard.count, 2);
    assert_int_equal(expect(1, 10, 30)->fact.wait.address, 0x10);
}

FACT_TEST(the_pieces_of_a_wait_become_one)
{
    add_process(5000, true);
    waited(0, 1000, 1, (struct tl_wait_head){.flags = TL_WAIT_UNFINISHED | TL_WAIT_BEGAN_EARLIER});
    waited(1000, 2000, 1,
           (struct tl_wait_head){.kind = TL_WAIT_PIPE,
                                 .flags = TL_WAIT_CONTINUED | TL_WAIT_UNFINISHED})
        ->frame = 0x1000;
    waited(2000, 2500, 1, (struct tl_wait_head){.flags = TL_WAIT_CONTINUED});
    waited(3000, 4000, 1, (struct tl_wait_head){.kind = TL_WAIT_DISK, .flags = TL_WAIT_UNFINISHED});
    read_facts(TL_FACT_WAIT);
    assert_int_equal(heard.count, 2);
    const struct tl_fact *whole = &expect(0, 0, 2500)->fact;
    assert_true(whole->wait.kind == TL_WAIT_PIPE && whole->stack && whole->wait.began_earlier);
    assert_false(whole->wait.is_unfinished);
    assert_true(expect(1, 3000, 4000)->fact.wait.is_unfinished);
}

FACT_TEST(a_wait_that_is_both_stated_and_observed_counts_once_in_each_view)
{
    add_process(500, true);
    contended(10, 110, 1, 0x10);
    waited(11, 109, 1, (struct tl_wait_head){.kind = TL_WAIT_CONDITION, .address = 0x99});
    waited(200, 300, 1, (struct tl_wait_head){.kind = TL_WAIT_LOCK, .address = 0x20});
    waited(300, 400, 1, (struct tl_wait_head){.kind = TL_WAIT_SOCKET});

    read_facts(TL_FACT_WAIT);
    assert_int_equal(heard.count, 3);
    assert_int_equal(expect(0, 11, 109)->fact.wait.kind, TL_WAIT_LOCK);
    assert_int_equal(heard.items[0].fact.wait.address, 0x10);

    read_facts(TL_FACT_CONTENTION);
    assert_int_equal(heard.count, 2);
    assert_true(expect(0, 10, 110)->fact.wait.is_stated);
    assert_false(expect(1, 200, 300)->fact.wait.is_stated);
}

FACT_TEST(a_stated_wait_counts_only_until_the_observer_comes)
{
    tl_coverage_clip(&add_process(500, true)->observed, (struct tl_period){50 * MS, TL_NEVER});
    contended(10, 110, 1, 0x10);
    waited(50, 109, 1, (struct tl_wait_head){.kind = TL_WAIT_LOCK, .flags = TL_WAIT_BEGAN_EARLIER});
    read_facts(TL_FACT_WAIT);
    assert_int_equal(heard.count, 2);
    assert_int_equal(expect(0, 10, 50)->fact.wait.count + expect(1, 50, 109)->fact.wait.count, 1);
    read_facts(TL_FACT_CONTENTION);
    assert_int_equal(heard.count, 1);
    expect(0, 10, 110);
}

FACT_TEST(a_wait_and_a_span_end_with_their_own_process)
{
    assert_true(tl_process_end(add_process(300, false), 300 * MS));
    add_process(9000, false);
    contended(100, 0, 1, 0x10);
    at(50, 1, REQUEST_START);
    script.process = 1;
    at(9000, 1, REQUEST_STOP);

    read_facts(TL_FACT_WAIT);
    assert_true(expect(0, 100, 300)->fact.wait.is_unfinished);
    read_facts(TL_FACT_SPAN);
    assert_int_equal(heard.count, 1);
    assert_int_equal(expect(0, 50, 300)->fact.ending.outcome, TL_SPAN_UNFINISHED);
}

FACT_TEST(nothing_pairs_across_time_that_was_not_recorded)
{
    struct tl_process *process = add_process(100, false);
    assert_true(tl_coverage_add(&process->covered, (struct tl_period){900 * MS, 1000 * MS}));
    at(50, 1, REQUEST_START);
    contended(60, 910, 1, 0x10);
    at(950, 1, REQUEST_STOP);
    read_facts(TL_FACT_WAIT);
    assert_int_equal(heard.count, 0);
    read_facts(TL_FACT_SPAN);
    assert_int_equal(heard.items[0].fact.ending.outcome, TL_SPAN_UNPAIRED);
}

FACT_TEST(what_a_thread_left_open_before_a_gap_lasts_only_until_the_gap)
{
    struct tl_process *process = add_process(100, false);
    assert_true(tl_coverage_add(&process->covered, (struct tl_period){900 * MS, 1000 * MS}));
    at(50, 1, REQUEST_START);
    contended(60, 0, 1, 0x10);
    at(950, 2, NOTE);
    read_facts(TL_FACT_WAIT);
    assert_true(expect(0, 60, 100)->fact.wait.is_unfinished);
    read_facts(TL_FACT_SPAN);
    assert_int_equal(expect(0, 50, 100)->fact.ending.outcome, TL_SPAN_UNFINISHED);
}

FACT_TEST(a_span_whose_stop_may_be_lost_is_not_called_unfinished)
{
    add_process(100, false);
    at(10, 1, REQUEST_START);
    at(11, 2, REQUEST_START);
    at(20, 1, LOSS);
    read_facts(TL_FACT_SPAN);
    assert_int_equal(expect(0, 11, 100)->fact.ending.outcome, TL_SPAN_UNFINISHED);
    assert_int_equal(expect(1, 10, 100)->fact.ending.outcome, TL_SPAN_UNPAIRED);
}

FACT_TEST(a_parent_comes_from_the_related_activity_or_else_from_the_thread)
{
    add_process(100, false);
    within(at(0, 1, REQUEST_START), 1, 0);
    within(at(1, 2, QUERY_START), 2, 1); /* 2: on a worker */
    within(at(2, 1, QUERY_START), 1, 0); /* 3: it shares the request's activity */
    within(at(3, 3, QUERY_START), 4, 9); /* 4: its cause was not recorded */
    at(4, 4, REQUEST_START);
    at(5, 4, QUERY_START); /* 6 */
    read_facts(TL_FACT_SPAN_START);
    const uint64_t parents[] = {0, 1, 1, 0, 0, 5};
    for (size_t i = 0; i < TL_COUNT_OF(parents); i++) {
        assert_int_equal(heard.items[i].span_id, i + 1);
        assert_int_equal(heard.items[i].parent_id, parents[i]);
    }
}

FACT_TEST(a_sample_from_outside_belongs_to_the_span_that_its_thread_was_in)
{
    add_process(100, true);
    within(at(0, 1, REQUEST_START), 1, 0);
    ran(0, 5, 1, 0x1000);
    ran(0, 6, 2, 0x1000);
    within(at(10, 2, QUERY_START), 2, 1);
    ran(10, 15, 2, 0x1000);
    within(at(20, 2, QUERY_STOP), 2, 1);
    ran(20, 25, 2, 0x1000); /* the worker has gone back to no span, not to the parent */
    within(at(30, 3, NOTE), 1, 0);
    ran(30, 35, 3, 0x1000);
    at(40, 3, NOTE);
    ran(40, 45, 3, 0x1000);
    within(at(50, 1, REQUEST_STOP), 1, 0);
    ran(50, 55, 1, 0x1000);
    read_facts(TL_FACT_SAMPLE);
    const uint64_t spans[] = {1, 0, 2, 0, 1, 0, 0};
    assert_int_equal(heard.count, TL_COUNT_OF(spans));
    for (size_t i = 0; i < TL_COUNT_OF(spans); i++)
        assert_int_equal(heard.items[i].span_id, spans[i]);
}

FACT_TEST(the_oldest_span_of_an_activity_is_found_after_later_ones_ended_out_of_order)
{
    add_process(100, false);
    for (uint64_t tid = 1; tid <= 3; tid++)
        within(at(tid, tid, REQUEST_START), 7, 0);
    within(at(10, 2, REQUEST_STOP), 7, 0);
    within(at(11, 3, REQUEST_STOP), 7, 0);
    within(at(12, 4, REQUEST_START), 8, 7);
    read_facts(TL_FACT_SPAN_START);
    assert_int_equal(expect(3, 12, 12)->parent_id, 1);
}

/* A Start or a Stop at the millisecond of its index. The rest is for a Start. */
struct edge {
    enum script_type type;
    uint64_t tid;
    uint8_t activity;
    bool is_open;
    bool is_interleaved;
    uint64_t stop_ms; /* or 0 */
};

/* Ends a span by the rule in model/open_spans.h, with none of the tracker's short cuts. */
static void stop_by_rule(struct edge *edges, uint64_t stop_ms)
{
    const struct edge *stop = &edges[stop_ms];
    struct edge *found = NULL;
    for (struct edge *start = edges; start < stop; start++)
        if (start->is_open && start->type + 1 == stop->type && start->activity == stop->activity &&
            (start->tid == stop->tid || (stop->activity && !(found && found->tid == stop->tid))))
            found = start;
    if (!found)
        return;
    found->is_open = false;
    found->stop_ms = stop_ms;
    if (found->tid == stop->tid && !found->is_interleaved)
        for (struct edge *later = found + 1; later < stop; later++)
            later->is_interleaved |= later->is_open && later->tid == found->tid;
}

TEST(any_stop_finds_the_start_that_the_rule_names)
{
    for (uint64_t round = 0, seed = 3; round < 2000; round++) {
        struct edge edges[60];
        size_t start_count = 0;
        add_process(100, false);
        for (uint64_t ms = 0; ms < TL_COUNT_OF(edges); ms++) {
            struct edge *edge = &edges[ms];
            *edge = (struct edge){.type = random_below(&seed, round % 2 ? 4 : 2)};
            edge->tid = 1 + random_below(&seed, 1 + (uint32_t)round % 3);
            edge->activity = (uint8_t)random_below(&seed, 4);
            edge->is_open = edge->type == REQUEST_START || edge->type == QUERY_START;
            within(at(ms, edge->tid, edge->type), edge->activity, (uint8_t)random_below(&seed, 4));
            start_count += edge->is_open;
            if (!edge->is_open)
                stop_by_rule(edges, ms);
        }
        read_facts(TL_FACT_SPAN);
        assert_int_equal(heard.count, start_count);
        for (const struct heard *span = heard.items; span < heard.items + heard.count; span++) {
            const struct edge *start = &edges[span->fact.start_ns / MS];
            assert_int_equal(span->fact.end_ns, (start->is_open ? 100 : start->stop_ms) * MS);
            assert_int_equal(span->is_interleaved, start->is_interleaved);
        }
        clean_up(NULL);
    }
}

FACT_TEST(an_event_loop_works_for_one_request_at_a_time)
{
    add_process(100, false);
    within(at(0, 1, REQUEST_START), 1, 0);
    within(at(10, 1, REQUEST_START), 2, 0);
    within(at(30, 1, NOTE), 1, 0);
    within(at(35, 1, REQUEST_STOP), 1, 0);
    read_facts(TL_FACT_WORK);
    assert_int_equal(heard.count, 2);
    assert_int_equal(expect(0, 0, 10)->span_id, 1);
    assert_int_equal(expect(1, 10, 30)->span_id, 2);
    read_facts(TL_FACT_SPAN);
    assert_int_equal(expect(0, 0, 35)->last_work_ns, 30 * MS);
    assert_int_equal(heard.items[1].last_work_ns, TL_NEVER);
}

FACT_TEST(equal_stacks_share_a_number_only_within_a_process)
{
    for (script.process = 0; script.process < 2; script.process++) {
        add_process(100, true);
        ran(0, 1 + script.process, 1, 0x1000);
        ran(5, 6 + script.process, 2, 0x1000);
    }
    read_facts(TL_FACT_SAMPLE);
    assert_int_equal(heard.items[0].fact.stack, heard.items[2].fact.stack);
    assert_int_not_equal(heard.items[0].fact.stack, heard.items[1].fact.stack);
}

TEST(a_path_is_climbed_a_number_at_a_time)
{
    /* 1/1/(a number of one byte)/3 */
    const uint8_t paths[][16] = {{0x11, 0xc0, 0x10, 0x30}, {0x11, 0xc0, 0x10}, {0x11}, {0x10}};
    struct tapline_guid path;
    memcpy(&path, paths[0], sizeof path);
    for (size_t i = 1; i < TL_COUNT_OF(paths); i++) {
        assert_true(tl_activity_path_climb(&path));
        assert_memory_equal(&path, paths[i], sizeof path);
    }
    assert_false(tl_activity_path_climb(&path));
}

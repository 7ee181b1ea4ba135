/* Which selections turn sampling on, and how samples of CPU time become a thread's timeline. */
#include "unit.h"

#include "base/clock.h"
#include "base/scan.h"
#include "model/runtime.h"
#include "model/selection.h"
#include "stream/idle_output.h"

enum {
    THREADS = 3
};

/* An output that holds its caller to the rules, and adds up running time. */
struct judge {
    struct tl_output base;
    uint64_t floor_ns;
    uint64_t last_tid;
    struct {
        uint64_t last_ns;
        uint64_t running_ns;
        bool is_running;
    } threads[THREADS];
};

static int judge_samples(struct tl_output *output, const struct tapline_event *events, size_t count,
                         bool is_sorted)
{
    struct judge *judge = (struct judge *)output;
    assert_true(count > 0 && (is_sorted || events->tid == judge->last_tid));
    assert_true(events->time_ns >= judge->floor_ns);
    judge->floor_ns = is_sorted ? events->time_ns : judge->floor_ns;
    judge->last_tid = events->tid;
    for (const struct tapline_event *event = events; count--; event++) {
        assert_true(event->time_ns >= judge->threads[event->tid].last_ns);
        if (judge->threads[event->tid].is_running)
            judge->threads[event->tid].running_ns +=
                event->time_ns - judge->threads[event->tid].last_ns;
        judge->threads[event->tid].last_ns = event->time_ns;
        judge->threads[event->tid].is_running = tl_load_u32(event->payload) == TL_SAMPLE_RUNNING;
    }
    return 0;
}

static int judge_flush(struct tl_output *output, uint64_t time_ns, const struct tl_trace_info *info)
{
    (void)info;
    ((struct judge *)output)->floor_ns = time_ns;
    return 0;
}

static void judge_close(struct tl_output *output)
{
    (void)output;
}

TEST(the_time_between_samples_is_exactly_the_cpu_time)
{
    static const struct tapline_schema schema = {.provider = TL_DOTNET_SAMPLER};
    struct judge judge = {
        .base = {
            .events = judge_samples, .loss = NULL, .flush = judge_flush, .close = judge_close}};
    struct tl_output *stage = tl_idle_output_open(&judge.base);
    struct tl_trace_info info = {0};
    uint64_t cpu_ns[THREADS] = {0};
    uint64_t seed = 1;
    for (uint64_t window = 0; window < 500; window++) {
        for (uint64_t tid = 0; tid < THREADS; tid++) {
            struct tl_sample samples[8];
            struct tapline_event events[8];
            uint64_t time_ns = window * 1000 + tid * 30;
            size_t count = random_below(&seed, 9);
            for (size_t i = 0; i < count; i++, time_ns += random_below(&seed, 130)) {
                samples[i] = (struct tl_sample){TL_SAMPLE_RUNNING, 1 + random_below(&seed, 200)};
                events[i] = (struct tapline_event){.schema = &schema,
                                                   .tid = tid,
                                                   .time_ns = time_ns,
                                                   .payload = (const uint8_t *)&samples[i],
                                                   .payload_size = sizeof *samples,
                                                   .stack = &seed,
                                                   .stack_depth = 1};
                cpu_ns[tid] += samples[i].cpu_ns;
            }
            assert_true(count == 0 || stage->events(stage, events, count, true) == 0);
        }
        assert_int_equal(stage->flush(stage, window * 1000 + 999, &info), 0);
    }
    info.complete = true;
    assert_int_equal(stage->flush(stage, TL_SECOND, &info), 0);
    for (size_t tid = 0; tid < THREADS; tid++)
        assert_int_equal(judge.threads[tid].running_ns, cpu_ns[tid]);
    stage->close(stage);
}

static bool selects(const char *text, const char *name, uint32_t id)
{
    struct tl_selection selection = {0};
    assert_int_equal(tl_selection_parse(&selection, text, TL_SYNTAX_TAPLINE, NULL), 0);
    bool matches = tl_selection_matches(&selection, &(struct tl_provider_names){.name = name},
                                        &(struct tapline_schema){.id = id});
    tl_selection_free(&selection);
    return matches;
}

TEST(only_its_name_selects_the_sampler_or_allocations)
{
    assert_false(selects("*", TL_DOTNET_SAMPLER, 0));
    assert_true(selects("*,microsoft-dotnetcore-sampleprofiler", TL_DOTNET_SAMPLER, 0));
    assert_false(selects("Microsoft-*", TL_DOTNET_RUNTIME, TL_RUNTIME_ALLOCATION_SAMPLED));
    assert_true(selects("*," TL_DOTNET_RUNTIME, TL_DOTNET_RUNTIME, TL_RUNTIME_ALLOCATION_TICK));
    assert_true(selects("*", TL_DOTNET_RUNTIME, TL_RUNTIME_METHOD_LOAD));
    assert_true(selects("*", "Shop", TL_RUNTIME_ALLOCATION_TICK));
}

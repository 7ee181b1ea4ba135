#include "recording.h"

#include "analysis/symbols.h"
#include "base/code_ranges.h"
#include "model/runtime.h"
#include "model/selection.h"
#include "stream/buffer_source.h"
#include "stream/idle_output.h"
#include "stream/name_output.h"
#include "unwind/modules.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum {
    THREADS = 3
};

/* An output that holds its caller to the rules, adds up running time and names leaves. */
struct judge {
    struct tl_output base;
    uint64_t floor_ns;
    uint64_t last_tid;
    struct {
        uint64_t last_ns;
        uint64_t running_ns;
        bool is_running;
    } threads[THREADS];
    struct tl_symbols *symbols;
    const char *leaf;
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

static int judge_names(struct tl_output *output, const struct tapline_event *events, size_t count,
                       bool is_sorted)
{
    struct judge *judge = (struct judge *)output;
    (void)is_sorted;
    for (const struct tapline_event *event = events; count--; event++) {
        assert_true(tl_symbols_feed(judge->symbols, event));
        if (event->stack_depth)
            judge->leaf =
                tl_symbols_find(judge->symbols, event->pid, event->time_ns, event->stack[0])->name;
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

static TL_NOINLINE void fire_and_die(void)
{
    OPEN_SESSION(.path = "crash", .stacks = TAPLINE_SWITCH_ON, .buffer_bytes = 1);
    tapline_fire_words(&pair, 0, 0);
    raise(SIGKILL);
}

static void replay(const char *path, struct tl_output *output)
{
    struct stat status = {0};
    struct tl_buffer buffer;
    int file = open(path, O_RDONLY);
    assert_true(file >= 0 && fstat(file, &status) == 0);
    void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    assert_int_equal(tl_buffer_view(&buffer, bytes, (size_t)status.st_size), 0);
    struct tl_buffer_source *source = tl_buffer_source_open(&buffer, false);
    struct tl_output *stage = tl_name_output_open(&buffer, true, output);
    assert_int_equal(tl_buffer_source_begin_pass(source, UINT64_MAX), 0);
    while (tl_buffer_source_open_window(source) > 0)
        assert_int_equal(tl_buffer_source_drain_window(source, stage), 0);
    stage->close(stage);
    tl_buffer_source_base(source)->close(tl_buffer_source_base(source));
    tl_buffer_unmap(&buffer);
    close(file);
}

TEST(a_buffer_left_by_a_crash_names_the_last_stack)
{
    struct judge judge = {
        .base = {.events = judge_names, .loss = NULL, .flush = judge_flush, .close = judge_close},
        .symbols = tl_symbols_open()};
    /* On a loaded machine the drain may get to the event first. */
    for (int attempt = 0; attempt < 20 && !judge.leaf; attempt++) {
        pid_t child = fork();
        if (child == 0)
            fire_and_die();
        assert_int_equal(waitpid(child, NULL, 0), child);
        replay("crash.buffer", &judge.base);
        unlink("crash.buffer");
        unlink("crash");
    }
    assert_non_null(judge.leaf);
    assert_string_equal(judge.leaf, "fire_and_die");
    tl_symbols_close(judge.symbols);
}

TEST(a_damaged_or_rebuilt_file_gives_no_overlapping_or_foreign_functions)
{
    const struct tl_module *self = tl_module_at((uint64_t)fire_and_die);
    struct tl_elf_functions functions = {0};
    struct tl_build_id other = self->build_id;
    other.bytes[0] ^= 1;
    assert_int_equal(tl_elf_functions_read(&functions, self->path, &other), -ESTALE);
    assert_int_equal(tl_elf_functions_read(&functions, "/dev/null", &other), -ENOEXEC);

    struct stat status = {0};
    int original = open(self->path, O_RDONLY);
    int copy = open("copy", O_RDWR | O_CREAT, 0600);
    assert_true(original >= 0 && copy >= 0 && fstat(original, &status) == 0);
    assert_int_equal(sendfile(copy, original, NULL, (size_t)status.st_size), status.st_size);
    for (uint64_t seed = 1, round = 0; round < 300; round++) {
        /* The headers are at the two ends. */
        off_t at =
            round % 2 ? random_below(&seed, 900) : status.st_size - 8 - random_below(&seed, 2600);
        uint64_t word = random_next(&seed) >> random_below(&seed, 64);
        assert_int_equal(pwrite(copy, &word, sizeof word, at), sizeof word);
        tl_elf_functions_read(&functions, "copy", &self->build_id);
        const struct tl_elf_function *all =
            TL_BYTES_ITEMS(&functions.sorted, struct tl_elf_function);
        for (size_t i = 1; i < TL_BYTES_COUNT(&functions.sorted, struct tl_elf_function); i++)
            assert_true(all[i].start - all[i - 1].start >= all[i - 1].size &&
                        strlen(tl_elf_function_name(&functions, &all[i])) <= functions.names.size);
        tl_elf_functions_free(&functions);
        assert_true(pread(original, &word, sizeof word, at) ==
                    pwrite(copy, &word, sizeof word, at));
    }
    close(original);
    close(copy);
}

TEST(an_address_means_what_was_there_at_the_time)
{
    static char names[3];
    struct tl_code_ranges ranges = {0};
    const struct tl_sighting sightings[] = {
        {0x10f0, 0x20, 20, 7, TL_SIGHTING_UNLOAD, &names[0]},
        {0x1000, 0x100000, 30, 7, TL_SIGHTING_LOAD, &names[1]},
        {0x900000, 1, 99, 7, TL_SIGHTING_PRESENT, &names[2]},
    };
    for (size_t i = 0; i < TL_COUNT_OF(sightings); i++)
        assert_true(tl_code_ranges_add(&ranges, &sightings[i]));
    struct tl_period same = {0, UINT64_MAX};
    assert_null(tl_code_ranges_find(&ranges, 7, 25, 0x1100, &same));
    assert_true(same.from_ns == 20 && same.to_ns == 29);
    assert_ptr_equal(tl_code_ranges_find(&ranges, 7, 10, 0x1100, &same), &names[0]);
    assert_ptr_equal(tl_code_ranges_find(&ranges, 7, 30, 0x1100, &same), &names[1]);
    assert_ptr_equal(tl_code_ranges_find(&ranges, 7, 0, 0x900000, &same), &names[2]);
    assert_null(tl_code_ranges_find(&ranges, 7, 30, 0x101000, &same));
    assert_null(tl_code_ranges_find(&ranges, 8, 30, 0x1100, &same));
    tl_code_ranges_free(&ranges);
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_time_between_samples_is_exactly_the_cpu_time),
        RECORDING_TEST(a_buffer_left_by_a_crash_names_the_last_stack),
        RECORDING_TEST(a_damaged_or_rebuilt_file_gives_no_overlapping_or_foreign_functions),
        cmocka_unit_test(an_address_means_what_was_there_at_the_time),
        cmocka_unit_test(only_its_name_selects_the_sampler_or_allocations),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

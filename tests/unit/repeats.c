/* A run of repeats gives the same trace as its events would, one by one. */
#include "unit.h"

#include "facts/counter_events.h"
#include "format/nettrace/write.h"
#include "record/meter_tags.h"

enum {
    COUNT = 3
};

static const uint64_t times_ns[COUNT] = {20, 30, 40};
static const uint8_t payloads[COUNT][4] = {"b", "c", "d"}; /* each a letter in UTF-16 */

static struct tapline_event event_of(const struct tapline_schema *schema)
{
    static const uint8_t payload[4] = "a";
    return (struct tapline_event){schema, .tid = 1, .time_ns = 10, .payload = payload,
                                  .payload_size = sizeof payload};
}

static struct tl_repeats repeats_of(const struct tapline_event *last)
{
    return (struct tl_repeats){last, COUNT, times_ns, payloads[0], sizeof payloads[0]};
}

/* Writes `first`, and then the repeats of `last`. Returns whether they were taken as a run. */
static bool write_trace(const struct tapline_event *first, const struct tapline_event *last,
                        bool offers_run, struct tl_bytes *out)
{
    const struct tl_trace_info info = {.pointer_size = 8};
    const struct tl_repeats repeats = repeats_of(last);
    struct tl_nettrace_writer *writer = tl_nettrace_writer_open(&info, out);
    assert_non_null(writer);
    tl_nettrace_write_events(writer, first, 1, true);
    bool is_taken = offers_run && tl_nettrace_write_repeats(writer, &repeats);
    for (size_t i = 0; i < COUNT && !is_taken; i++) {
        const struct tapline_event event = tl_repeats_event(&repeats, i);
        tl_nettrace_write_events(writer, &event, 1, false);
    }
    tl_nettrace_write_flush(writer, 50, &info);
    tl_nettrace_writer_close(writer);
    return is_taken;
}

TEST(repeats_follow_a_row_only_if_it_has_their_stack)
{
    static const struct tapline_schema schema = {"Test", "Event",
                                                 .flags = TAPLINE_SCHEMA_NO_LAYOUT};
    static const uint64_t frames[] = {0x10, 0x20};
    for (uint32_t depths = 0; depths < 9; depths++) {
        struct tapline_event first = event_of(&schema), last = first;
        first.stack = last.stack = frames;
        first.stack_depth = depths / 3;
        last.stack_depth = depths % 3;
        struct tl_bytes by_run = {0}, by_event = {0};
        assert_int_equal(write_trace(&first, &last, true, &by_run),
                         first.stack_depth == last.stack_depth);
        write_trace(&first, &last, false, &by_event);
        assert_int_equal(by_run.size, by_event.size);
        assert_memory_equal(by_run.data, by_event.data, by_run.size);
        tl_bytes_free(&by_run);
        tl_bytes_free(&by_event);
    }
}

static size_t event_count;

static int count_events(struct tl_output *output, const struct tapline_event *events, size_t count,
                        bool is_sorted)
{
    (void)output, (void)events, (void)is_sorted;
    event_count += count;
    return 0;
}

static int flush(struct tl_output *output, uint64_t time_ns, const struct tl_trace_info *info)
{
    (void)output, (void)time_ns, (void)info;
    event_count = 0;
    return 0;
}

static void close_output(struct tl_output *output)
{
    (void)output;
}

TEST(the_tags_of_instruments_that_begin_in_a_run_are_stated_again)
{
    static const struct tapline_field tags = {.name = "meterTags", .type = TAPLINE_TYPE_STRING};
    static const struct tapline_schema begin = {TL_METRICS_PROVIDER, "BeginInstrumentReporting",
                                                .flags = TAPLINE_SCHEMA_UTF16, .field_count = 1,
                                                &tags};
    static const struct tapline_schema value = {TL_METRICS_PROVIDER, "GaugeValuePublished",
                                                .id = 1};
    struct tl_processes processes = {0};
    assert_non_null(tl_processes_add(&processes, &(struct tl_process_identity){.pid = 7}));
    struct tl_output counter = {.events = count_events, .flush = flush, .close = close_output};
    struct tl_output *stage = tl_meter_tags_open(&counter);
    struct tapline_event event = event_of(&begin);
    const struct tl_repeats repeats = repeats_of(&event);
    assert_int_equal(stage->events(stage, &event, 1, true), 0);
    assert_int_equal(tl_output_repeats(stage, &repeats), 0);
    assert_int_equal(stage->flush(stage, 50, &(struct tl_trace_info){.processes = &processes}), 0);

    event = (struct tapline_event){&value, 1, .tid = 1, .time_ns = 60};
    assert_int_equal(stage->events(stage, &event, 1, true), 0);
    assert_int_equal(event_count, 1 + COUNT + 1);
    stage->close(stage);
    tl_processes_free(&processes);
}

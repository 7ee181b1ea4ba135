/* Records that the writer takes straight from a chunk give the same trace as when each is first
 * made an event. */
#include "unit.h"

#include "format/buffer/cursor.h"
#include "model/runtime.h"
#include "model/schema_codec.h"
#include "stream/buffer_source.h"
#include "stream/replay.h"
#include "stream/stage.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
    SAMPLE_SCHEMA,
    TEXT_SCHEMA,
    SCHEMAS = 80, /* more than the writer keeps at hand; this id itself is unknown */
    LANES = 3,
    CHUNKS = 40
};

static struct tl_buffer buffer;

static void add_schemas(void)
{
    static const struct tapline_field text = {.name = "text", .type = TAPLINE_TYPE_STRING};
    for (uint32_t id = 0; id < SCHEMAS; id++) {
        struct tapline_schema schema = {.provider =
                                            id == SAMPLE_SCHEMA ? TL_DOTNET_SAMPLER : "Runs",
                                        .name = "Event",
                                        .id = id,
                                        .field_count = id == TEXT_SCHEMA,
                                        .fields = &text};
        struct tl_bytes bytes = {0};
        tl_schema_encode(&schema, &bytes);
        assert_true(
            tl_buffer_catalog_add(&buffer, TL_CATALOG_SCHEMA, id, bytes.data, bytes.size, NULL));
        tl_bytes_free(&bytes);
    }
}

/* Mostly plain. `ids_offset` is of the chunk's last ids, or 0. */
static struct tl_record choose_kind(uint64_t *seed, uint32_t ids_offset)
{
    const uint32_t rare[] = {TL_RECORD_HAS_ACTIVITY, TL_RECORD_SHORTENED,
                             2 << TL_RECORD_FRAMES_SHIFT, tl_record_sharing(0x1fff8)};
    const uint32_t plain[] = {0, TL_RECORD_HAS_IDS, ids_offset ? tl_record_sharing(ids_offset) : 0};
    uint32_t schema = random_below(seed, 30)  ? 1 + random_below(seed, 4)
                      : random_below(seed, 2) ? SAMPLE_SCHEMA
                                              : random_below(seed, SCHEMAS + 1);
    uint32_t size = schema == SAMPLE_SCHEMA   ? sizeof(struct tl_sample)
                    : random_below(seed, 500) ? 4 * random_below(seed, 4)
                                              : random_below(seed, 20000);
    uint32_t form = random_below(seed, 50) ? plain[random_below(seed, TL_COUNT_OF(plain))]
                                           : rare[random_below(seed, TL_COUNT_OF(rare))];
    return (struct tl_record){.schema = schema, .extent = form | size};
}

/* Few distinct bytes, so that ids are often zero or equal. */
static void fill_record(uint64_t *seed, struct tl_record *record)
{
    uint8_t *payload = (uint8_t *)record + tl_record_payload_offset(record->extent);
    for (uint8_t *id = (uint8_t *)(record + 1); id < payload; id += 8)
        tl_store_u64(id, !random_below(seed, 3));
    for (uint32_t i = 0; i < (record->extent & TL_RECORD_PAYLOAD_MASK); i++)
        payload[i] = (uint8_t) "\0abc"[random_below(seed, 4)];
    if (record->schema == SAMPLE_SCHEMA && record->extent & TL_RECORD_PAYLOAD_MASK)
        tl_store(payload, &(struct tl_sample){TL_SAMPLE_RUNNING, random_below(seed, 20000)},
                 sizeof(struct tl_sample));
}

/* Returns the number of records. Their times sometimes step back. */
static uint64_t fill_chunk(uint64_t *seed, struct tl_chunk *chunk, uint64_t *ticks)
{
    uint32_t used = sizeof *chunk, ids_offset = 0, repeats = 0;
    struct tl_record kind = {0};
    for (uint64_t count = 0;; count++) {
        if (repeats-- == 0) {
            kind = choose_kind(seed, ids_offset);
            repeats = random_below(seed, 20) ? 0 : random_below(seed, 60);
        }
        if (used + tl_record_size(kind.extent) > chunk->capacity) {
            chunk->used = used;
            return count;
        }
        struct tl_record *record = (void *)((uint8_t *)chunk + used);
        kind.ticks = *ticks = *ticks + random_below(seed, 400) - 20;
        *record = kind;
        fill_record(seed, record);
        if ((kind.extent & ~(uint32_t)TL_RECORD_PAYLOAD_MASK) == TL_RECORD_HAS_IDS)
            ids_offset = used + sizeof *record;
        used += tl_record_size(kind.extent);
    }
}

static void fill_buffer(uint64_t seed)
{
    assert_int_equal(tl_buffer_create(&buffer, -1, 8 << 20), 0);
    add_schemas();
    struct tl_anchor anchor = {1000, buffer.header->start_ns};
    for (unsigned i = 0; i < 20; i++, anchor.ticks += 100000) {
        tl_buffer_add_anchor(buffer.header, anchor);
        anchor.ns += 30000 + random_below(&seed, 1000);
    }
    for (uint32_t lane = 0; lane < LANES; lane++) {
        assert_int_equal(tl_buffer_take_lane(&buffer, 100 + lane, false), lane);
        uint64_t ticks = 2000, sequence = 0;
        for (unsigned i = 0; i < CHUNKS; i++) {
            sequence += random_below(&seed, 8) ? 0 : 5; /* lost */
            struct tl_chunk *chunk =
                tl_buffer_take_chunk(&buffer, 1U << random_below(&seed, 5), lane, sequence);
            sequence += fill_chunk(&seed, chunk, &ticks);
        }
    }
}

static uint64_t taken_in_runs;

static int count_run(struct tl_output *output, struct tl_record_run *run)
{
    int result = tl_stage_run(output, run);
    taken_in_runs += run->count;
    return result;
}

/* Returns the number of events. */
static uint64_t write_trace(bool allows_runs, struct tl_bytes *trace)
{
    const struct tl_output functions = {.events = tl_stage_events,
                                        .loss = tl_stage_loss,
                                        .flush = tl_stage_flush,
                                        .close = tl_stage_close,
                                        .run = allows_runs ? count_run : NULL};
    struct tl_buffer_source *source = tl_buffer_source_open(&buffer, false);
    struct tl_source *base = tl_buffer_source_base(source);
    struct tl_sink sink = {0};
    tl_sink_adopt(&sink, memfd_create("trace", 0));
    struct tl_output *output =
        tl_stage_new(sizeof(struct tl_stage), functions,
                     tl_replay_output_open(&buffer, &sink, &base->info, false));
    assert_int_equal(tl_buffer_source_begin_pass(source, TL_NEVER), 0);
    while (tl_buffer_source_open_window(source) > 0)
        assert_int_equal(tl_buffer_source_drain_window(source, output), 0);
    assert_int_equal(tl_buffer_source_finish(source, output), 0);
    uint64_t events = tl_buffer_source_recorded(source);
    output->close(output);
    base->close(base);
    assert_int_equal(pread(sink.descriptor, tl_bytes_extend(trace, sink.written), sink.written, 0),
                     sink.written);
    assert_int_equal(tl_sink_close(&sink), 0);
    return events;
}

TEST(runs_change_no_byte_of_the_trace)
{
    for (uint64_t seed = 0; seed < 8; seed++) {
        struct tl_bytes plain = {0}, with_runs = {0};
        fill_buffer(seed);
        taken_in_runs = 0;
        uint64_t events = write_trace(false, &plain);
        assert_int_equal(write_trace(true, &with_runs), events);
        assert_in_range(taken_in_runs, events / 4, events - 1);
        assert_int_equal(with_runs.size, plain.size);
        assert_true(memcmp(with_runs.data, plain.data, plain.size) == 0);
        tl_bytes_free(&plain);
        tl_bytes_free(&with_runs);
        tl_buffer_unmap(&buffer);
    }
}

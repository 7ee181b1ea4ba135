#include "stream/lane_reader.h"

#include "base/guid.h"
#include "format/buffer/cursor.h"
#include "model/schema_codec.h"

/* Ids number a process's distinct schemas; far more than the catalog can hold is damage. */
enum {
    MOST_SCHEMA_IDS = 1 << 22
};

void tl_lane_reader_add_chunk(struct tl_lane_context *context, struct tl_lane_reader *lane,
                              uint32_t chunk)
{
    context->next_chunk[chunk - 1] = 0;
    *(lane->first_chunk ? &context->next_chunk[lane->last_chunk - 1] : &lane->first_chunk) = chunk;
    lane->last_chunk = chunk;
}

static struct tl_chunk *first_chunk(const struct tl_lane_context *context,
                                    const struct tl_lane_reader *lane)
{
    return tl_buffer_chunk(context->buffer, lane->first_chunk - 1);
}

static bool is_whole(const struct tl_chunk *chunk, uint32_t offset, uint32_t end)
{
    return offset + sizeof(struct tl_record) <= end &&
           offset + tl_record_size(tl_chunk_record(chunk, offset)->extent) <= end;
}

static void find_end(const struct tl_lane_context *context, struct tl_lane_reader *lane)
{
    struct tl_chunk *chunk = first_chunk(context, lane);
    /* Pairs with the owner's release, which follows its stores to the records. */
    uint32_t used = atomic_load_explicit(&chunk->used, memory_order_acquire);
    size_t pages_left = context->buffer->page_count - (lane->first_chunk - 1);
    lane->end =
        (uint32_t)TL_MIN(used, TL_MIN(pages_left, TL_CHUNK_MOST_PAGES) * TL_BUFFER_PAGE_BYTES);
}

/* After a crash, a chunk may begin with events that the trace already has. */
static void enter_chunk(const struct tl_lane_context *context, struct tl_lane_reader *lane)
{
    const struct tl_chunk *chunk = first_chunk(context, lane);
    lane->offset = sizeof *chunk;
    find_end(context, lane);
    uint64_t sequence = chunk->first_sequence;
    if (tl_credible_count(sequence) != sequence)
        sequence = lane->sequence;
    for (; sequence < lane->sequence && is_whole(chunk, lane->offset, lane->end); sequence++)
        lane->offset += tl_record_size(tl_chunk_record(chunk, lane->offset)->extent);
    if (sequence > lane->sequence) {
        lane->lost += sequence - lane->sequence;
        lane->sequence = sequence;
    }
}

static void leave_chunk(struct tl_lane_context *context, struct tl_lane_reader *lane)
{
    uint32_t chunk = lane->first_chunk;
    lane->first_chunk = context->next_chunk[chunk - 1];
    lane->offset = 0;
    context->next_chunk[chunk - 1] = context->finished_chunks;
    context->finished_chunks = chunk;
}

static const struct tl_record *find_record(struct tl_lane_context *context,
                                           struct tl_lane_reader *lane)
{
    for (; lane->first_chunk; leave_chunk(context, lane)) {
        struct tl_chunk *chunk = first_chunk(context, lane);
        /* Read before `used`, so that a sealed chunk's last records are not missed. */
        bool is_final =
            !context->is_live || atomic_load_explicit(&chunk->is_sealed, memory_order_acquire);
        if (lane->offset == 0)
            enter_chunk(context, lane);
        else if (lane->offset >= lane->end)
            find_end(context, lane);
        if (is_whole(chunk, lane->offset, lane->end))
            return tl_chunk_record(chunk, lane->offset);
        if (!is_final)
            break;
    }
    return NULL;
}

bool tl_lane_reader_peek(struct tl_lane_context *context, struct tl_lane_reader *lane)
{
    const struct tl_record *record = find_record(context, lane);
    if (!record)
        return false;
    uint64_t time_ns = tl_tick_converter_ns(&context->converter, record->ticks);
    if (time_ns > context->end_ns) {
        /* A time well in the future means that the counter has jumped; it would never be due. */
        if (!context->is_live || time_ns - context->end_ns < TL_SECOND ||
            time_ns < tl_clock_now() + TL_SECOND) {
            context->next_due_ns = TL_MIN(context->next_due_ns, time_ns);
            return false;
        }
        time_ns = 0;
    }
    lane->time_ns = TL_MAX(time_ns, TL_MAX(lane->time_ns, context->start_ns));
    return true;
}

static const struct tapline_schema *known_schema(const struct tl_lane_context *context, uint32_t id)
{
    return id < context->schemas.count ? context->schemas.items[id] : NULL;
}

/* A schema enters the catalog before its first event can be fired. */
static TL_NOINLINE const struct tapline_schema *learn_schemas(struct tl_lane_context *context,
                                                              uint32_t id)
{
    for (const struct tl_catalog_entry *entry;
         (entry = tl_buffer_catalog_next(context->buffer, &context->catalog_offset));) {
        if (entry->kind != TL_CATALOG_SCHEMA || entry->id >= MOST_SCHEMA_IDS)
            continue;
        struct tapline_schema *schema = TL_ARENA_NEW(context->arena, struct tapline_schema, 1);
        if (schema && TL_VECTOR_EXTEND_TO(&context->schemas, entry->id) &&
            tl_schema_decode(entry + 1, entry->size, context->arena, schema) == 0)
            context->schemas.items[entry->id] = schema;
    }
    return known_schema(context, id);
}

static const struct tapline_guid *unless_zero(const struct tapline_guid *id)
{
    return tl_guid_is_zero(id) ? NULL : id;
}

static struct tl_record_cursor cursor_of(const struct tl_lane_context *context,
                                         const struct tl_lane_reader *lane)
{
    return (struct tl_record_cursor){.chunk = first_chunk(context, lane),
                                     .offset = lane->offset,
                                     .end = lane->end,
                                     .time_ns = lane->time_ns,
                                     .until_ns = context->end_ns,
                                     .stretch = context->converter,
                                     .schemas = context->schemas.items,
                                     .schema_count = context->schemas.count};
}

static void move_to(struct tl_lane_reader *lane, const struct tl_record_cursor *cursor,
                    size_t events_passed)
{
    lane->offset = (uint32_t)cursor->offset;
    lane->time_ns = cursor->time_ns;
    lane->sequence += events_passed;
}

/* Fills in what follows the header of the cursor's next record, which is whole. */
static TL_ALWAYS_INLINE void read_body(const struct tl_record_cursor *cursor,
                                       const struct tl_record *record, uint32_t extent,
                                       struct tapline_event *restrict event)
{
    const struct tapline_guid *id = (const void *)(record + 1);
    event->payload = (const uint8_t *)record + tl_record_payload_offset(extent);
    event->payload_size = extent & TL_RECORD_PAYLOAD_MASK;
    event->stack_depth = tl_record_frames(extent);
    if (extent & TL_RECORD_SHARES_IDS) {
        const struct tapline_guid *ids = tl_record_cursor_shared_ids(cursor, extent);
        event->activity = ids ? unless_zero(&ids[0]) : NULL;
        event->related_activity = ids ? unless_zero(&ids[1]) : NULL;
    } else {
        event->activity = extent & TL_RECORD_HAS_ACTIVITY ? unless_zero(id++) : NULL;
        event->related_activity = extent & TL_RECORD_HAS_RELATED ? unless_zero(id++) : NULL;
    }
    event->stack = event->stack_depth ? (const void *)id : NULL;
}

/* Reads from the record that was peeked at, whose schema is known. Events are stored member by
 * member, since the compiler turns an initializer into a string instruction that costs more than
 * the rest. */
static size_t read_records(struct tl_lane_context *context, struct tl_lane_reader *lane,
                           struct tapline_event *restrict events, size_t most)
{
    struct tl_record_cursor cursor = cursor_of(context, lane);
    const struct tl_record *record = tl_chunk_record(cursor.chunk, cursor.offset);
    uint64_t time_ns = cursor.time_ns;
    size_t count = 0;
    do {
        uint32_t extent = record->extent;
        size_t end = cursor.offset + tl_record_size(extent);
        if (end > cursor.end)
            break;
        struct tapline_event *event = &events[count++];
        read_body(&cursor, record, extent, event);
        event->schema = cursor.schemas[record->schema];
        event->schema_index = record->schema;
        event->time_ns = cursor.time_ns = time_ns;
        event->pid = context->buffer->header->pid;
        event->tid = lane->tid;
        event->sequence = lane->sequence + count;
        event->lost = 0;
        context->shortened += !tl_record_is_bare(extent) && extent & TL_RECORD_SHORTENED;
        cursor.offset = end;
    } while (count < most && (record = tl_record_cursor_peek(&cursor, &time_ns)));
    move_to(lane, &cursor, count);
    return count;
}

size_t tl_lane_reader_read(struct tl_lane_context *context, struct tl_lane_reader *lane,
                           struct tapline_event *events, size_t most)
{
    const struct tl_record *record = tl_chunk_record(first_chunk(context, lane), lane->offset);
    if (!known_schema(context, record->schema) && !learn_schemas(context, record->schema)) {
        lane->offset += tl_record_size(record->extent);
        lane->sequence++;
        lane->lost++;
        return 0;
    }
    return read_records(context, lane, events, most);
}

int tl_lane_reader_offer_run(struct tl_lane_context *context, struct tl_lane_reader *lane,
                             const struct tapline_event *last, struct tl_output *output,
                             size_t *taken)
{
    struct tl_record_run run = {.last = last, .cursor = cursor_of(context, lane)};
    int result = lane->offset < lane->end ? tl_output_run(output, &run) : 0;
    move_to(lane, &run.cursor, *taken = run.count);
    return result;
}

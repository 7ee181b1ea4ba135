/* Yields a stream's rows as events.
 *
 * In time order, rows wait in the queue until the stream promises that nothing earlier will come:
 * by a row flagged as sorted, a sequence point or its end. In any order they are yielded straight
 * from the block, and only losses pass through the queue. */
#include "format/nettrace/read.h"

#include "base/error.h"
#include "format/nettrace/read_decoder.h"

#include <errno.h>
#include <stdlib.h>

static bool is_totals(const struct tapline_schema *schema)
{
    return schema->id == TL_NETTRACE_TOTALS_ID &&
           strcmp(schema->provider, TL_NETTRACE_OWN_PROVIDER) == 0;
}

static const struct tl_recent_schema *find_recent_schema(const struct tl_nettrace_decoder *decoder,
                                                         const struct tl_nettrace_row *row)
{
    const struct tl_recent_schema *recent = &decoder->recent[row->metadata_id % TL_RECENT_SCHEMAS];
    bool is_known = recent->schema && recent->metadata_id == row->metadata_id;
    return is_known && row->label_list_id == 0 ? recent : NULL;
}

/* Not inlined, because its long division would make the caller save registers. */
static TL_NOINLINE int convert_time(struct tl_nettrace_decoder *decoder)
{
    decoder->event.time_ns = tl_ticks_to_ns(decoder->event.time_ns, decoder->ticks_per_second);
    return TAPLINE_READ_EVENT;
}

/* Fills in the parts of the event that change with every row. */
static TL_ALWAYS_INLINE int complete_event(struct tl_nettrace_decoder *decoder,
                                           const struct tl_nettrace_row *row,
                                           const struct tapline_event **out)
{
    struct tapline_event *event = &decoder->event;
    *out = event;
    event->payload = row->payload;
    event->payload_size = row->payload_size;
    event->time_ns = row->ticks;
    return decoder->ticks_per_second == TL_SECOND ? TAPLINE_READ_EVENT : convert_time(decoder);
}

static void take_totals(struct tl_nettrace_decoder *decoder, const struct tl_nettrace_row *row)
{
    struct tl_trace_info *info = &decoder->source.info;
    struct tl_scan totals = tl_scan_of(row->payload, row->payload_size);
    uint64_t complete_from_ns = info->complete_from_ns;
    info->shortened = tl_scan_u64(&totals);
    info->waited_ns = tl_scan_u64(&totals);
    uint64_t stated_ns = tl_scan_u64(&totals);
    info->complete_from_ns = TL_MAX(complete_from_ns, stated_ns);
    info->ran_out_of_space = tl_scan_u64(&totals);
    if (info->complete_from_ns != complete_from_ns)
        tl_process_reader_clip(&decoder->processes);
}

/* Yields a row whose schema is not among the recent ones. Rows that the decoder itself has to look
 * at always come this way. */
static TL_NOINLINE int yield_unusual_row(struct tl_nettrace_decoder *decoder,
                                         const struct tl_nettrace_row *row,
                                         const struct tapline_event **out)
{
    struct tapline_event *event = &decoder->event;
    int result = tl_tables_resolve_schema(&decoder->tables, row, event, &decoder->end_error);
    if (result < 0)
        return tl_nettrace_stop(decoder, result);
    if (is_totals(event->schema)) {
        take_totals(decoder, row);
        return TL_NOTHING_YET;
    }
    complete_event(decoder, row, out);
    if (tl_process_reader_wants(event->schema)) {
        decoder->has_origin = false;
        if (!tl_process_reader_take_event(&decoder->processes, event))
            return tl_nettrace_stop(decoder, tl_fail_memory(&decoder->end_error));
    } else if (row->label_list_id == 0) {
        decoder->recent[row->metadata_id % TL_RECENT_SCHEMAS] =
            (struct tl_recent_schema){event->schema, event->schema_index, row->metadata_id};
    }
    return TAPLINE_READ_EVENT;
}

static TL_ALWAYS_INLINE int yield_row(struct tl_nettrace_decoder *decoder,
                                      const struct tl_nettrace_row *row, uint64_t sequence,
                                      const struct tapline_event **out)
{
    struct tapline_event *event = &decoder->event;
    event->sequence = sequence;
    event->activity = tl_guid_or_null(&row->activity);
    event->related_activity = tl_guid_or_null(&row->related_activity);
    if (!decoder->has_origin || row->stack_id != decoder->stack_id)
        tl_tables_resolve_stack(&decoder->tables, row->stack_id, event);
    if (!decoder->has_origin || row->thread != decoder->thread || row->capture != decoder->capture)
        tl_tables_resolve_thread(&decoder->tables, row->thread, row->capture, event);
    decoder->has_origin = true;
    decoder->stack_id = row->stack_id;
    decoder->thread = row->thread;
    decoder->capture = row->capture;
    const struct tl_recent_schema *recent = find_recent_schema(decoder, row);
    if (TL_UNLIKELY(!recent))
        return yield_unusual_row(decoder, row, out);
    event->schema = recent->schema;
    event->schema_index = recent->schema_index;
    return complete_event(decoder, row, out);
}

static int yield_loss(struct tl_nettrace_decoder *decoder, const struct tl_run *run,
                      const struct tapline_event **out)
{
    uint64_t capture = run->rows.row.capture;
    uint64_t thread =
        decoder->blocks.is_v6 ? capture : capture % TL_BIT(TL_NETTRACE_CAPTURE_TID_BITS);
    tl_tables_resolve_thread(&decoder->tables, thread, capture, &decoder->loss);
    decoder->loss.time_ns = tl_ticks_to_ns(run->rows.row.ticks, decoder->ticks_per_second);
    decoder->loss.lost = run->lost;
    *out = &decoder->loss;
    return TAPLINE_READ_LOSS;
}

static int finish(struct tl_nettrace_decoder *decoder, struct tapline_error *error)
{
    uint64_t last_ns = decoder->ticks_per_second
                           ? tl_ticks_to_ns(decoder->latest_ticks, decoder->ticks_per_second)
                           : 0;
    if (!tl_process_reader_finish(&decoder->processes, last_ns))
        return tl_fail_memory(error);
    if (decoder->end_result == 0 && decoder->has_end)
        tl_nettrace_stop(decoder, tl_blocks_finish(&decoder->blocks, &decoder->end_error));
    if (decoder->end_result == 0)
        return TAPLINE_READ_END;
    return tl_fail(error, decoder->end_result, "%s", decoder->end_error.message);
}

/* Takes the row just read from `rows`. */
static int accept_row(struct tl_nettrace_decoder *decoder)
{
    const struct tl_nettrace_row *row = &decoder->rows.row;
    decoder->latest_ticks = TL_MAX(decoder->latest_ticks, row->ticks);
    if (!tl_losses_follow_on(&decoder->losses, row) &&
        tl_nettrace_queue_loss(decoder, tl_losses_at_row(&decoder->losses, row), row->capture,
                               row->ticks) < 0)
        return tl_nettrace_stop(decoder, -ENOMEM);
    decoder->row_is_waiting = true;
    return TL_NOTHING_YET;
}

static TL_NOINLINE int refuse_late_row(struct tl_nettrace_decoder *decoder,
                                       struct tapline_error *error)
{
    return tl_fail(error, -EFBIG,
                   "near byte %lu, putting its events in time order needs more than the limit of "
                   "%d MB; it can still be read in any order, as 'tapline stats' does",
                   decoder->blocks.block_offset, TL_QUEUE_MOST_MB);
}

static TL_ALWAYS_INLINE int yield_from_run(struct tl_nettrace_decoder *decoder,
                                           const struct tl_run *run,
                                           const struct tapline_event **out)
{
    return yield_row(decoder, &run->rows.row, (uint64_t)run->wraps << 32 | run->rows.row.sequence,
                     out);
}

static int step(struct tl_nettrace_decoder *decoder, const struct tapline_event **out,
                struct tapline_error *error)
{
    if (decoder->leader)
        tl_queue_reorder(&decoder->queue, tl_rows_next(&decoder->leader->rows));
    decoder->leader = NULL;
    bool can_wait = decoder->state == TL_DECODER_READING && !decoder->blocks.input.any_order;
    uint64_t until_ticks = can_wait ? decoder->settled_ticks : UINT64_MAX;
    struct tl_run *run = tl_queue_first(&decoder->queue, until_ticks);
    if (run) {
        if (TL_UNLIKELY(run->rows.row.ticks < decoder->forced_ticks))
            return refuse_late_row(decoder, error);
        if (TL_UNLIKELY(run->rows.row.ticks > until_ticks))
            decoder->forced_ticks = run->rows.row.ticks;
        uint64_t second_ticks = tl_heap_second_key(&decoder->queue.heap);
        decoder->leader = run;
        decoder->lead_ticks = TL_MIN(second_ticks, until_ticks);
        return run->lost ? yield_loss(decoder, run, out) : yield_from_run(decoder, run, out);
    }
    if (decoder->row_is_waiting) {
        decoder->row_is_waiting = false;
        return yield_row(decoder, &decoder->rows.row, *decoder->losses.sequence, out);
    }
    if (tl_rows_next(&decoder->rows))
        return accept_row(decoder);
    return decoder->state == TL_DECODER_ENDED ? finish(decoder, error)
                                              : tl_nettrace_proceed(decoder);
}

static TL_NOINLINE int next(struct tl_source *source, const struct tapline_event **event,
                            struct tapline_error *error)
{
    struct tl_nettrace_decoder *decoder =
        TL_CONTAINER_OF(source, struct tl_nettrace_decoder, source);
    int result;
    do
        result = step(decoder, event, error);
    while (result == TL_NOTHING_YET);
    return result;
}

/* Yields a row that follows on from the event last yielded, and so has its thread and stack. */
static TL_ALWAYS_INLINE int yield_follower(struct tl_nettrace_decoder *decoder,
                                           const struct tl_nettrace_row *row,
                                           const struct tl_recent_schema *recent,
                                           const struct tapline_event **out)
{
    struct tapline_event *event = &decoder->event;
    event->activity = tl_guid_or_null(&row->activity);
    event->related_activity = tl_guid_or_null(&row->related_activity);
    event->sequence++;
    event->schema = recent->schema;
    event->schema_index = recent->schema_index;
    return complete_event(decoder, row, out);
}

/* A short cut through next(), for as long as one run stays ahead of the others. `has_row` says
 * whether the leader has been moved on to a row. */
static TL_NOINLINE int next_from_leader(struct tl_nettrace_decoder *decoder, bool has_row,
                                        const struct tapline_event **out,
                                        struct tapline_error *error)
{
    struct tl_run *run = decoder->leader;
    has_row = has_row || tl_rows_next(&run->rows);
    if (has_row && run->rows.row.ticks < decoder->lead_ticks) {
        int result = yield_from_run(decoder, run, out);
        return TL_LIKELY(result != TL_NOTHING_YET) ? result : next(&decoder->source, out, error);
    }
    tl_queue_reorder(&decoder->queue, has_row);
    decoder->leader = NULL;
    return next(&decoder->source, out, error);
}

static int next_in_time_order(struct tl_source *source, const struct tapline_event **out,
                              struct tapline_error *error)
{
    struct tl_nettrace_decoder *decoder =
        TL_CONTAINER_OF(source, struct tl_nettrace_decoder, source);
    if (!decoder->leader)
        return next(source, out, error);
    struct tl_rows *rows = &decoder->leader->rows;
    if (!tl_rows_follow_on(rows, decoder->barred_flags))
        return next_from_leader(decoder, false, out, error);
    const struct tl_recent_schema *recent = find_recent_schema(decoder, &rows->row);
    if (TL_UNLIKELY(rows->row.ticks >= decoder->lead_ticks || !recent || !decoder->has_origin))
        return next_from_leader(decoder, true, out, error);
    return yield_follower(decoder, &rows->row, recent, out);
}

/* A short cut through next(), in any order. A follower cannot reveal a loss. */
static int next_in_any_order(struct tl_source *source, const struct tapline_event **out,
                             struct tapline_error *error)
{
    struct tl_nettrace_decoder *decoder =
        TL_CONTAINER_OF(source, struct tl_nettrace_decoder, source);
    const struct tl_nettrace_row *row = &decoder->rows.row;
    if (decoder->row_is_waiting || !tl_rows_follow_on(&decoder->rows, decoder->barred_flags))
        return next(source, out, error);
    decoder->latest_ticks = TL_MAX(decoder->latest_ticks, row->ticks);
    decoder->event.sequence = (*decoder->losses.sequence)++;
    const struct tl_recent_schema *recent = find_recent_schema(decoder, row);
    decoder->row_is_waiting = !recent;
    return recent ? yield_follower(decoder, row, recent, out) : next(source, out, error);
}

/* Gives the rows that follow on from the latest, and returns how many. Sets *has_row if it has
 * moved on to one more, which is too late or needs the general path. */
static TL_ALWAYS_INLINE size_t give_followers(const struct tl_nettrace_decoder *decoder,
                                              struct tl_rows *rows, const struct tl_followers *room,
                                              uint64_t last_ticks, bool *has_row)
{
    const unsigned barred_flags = tl_rows_barred_flags(rows, room->any_activity);
    if (rows->row.label_list_id || !tl_rows_has_follower(rows, barred_flags))
        return 0;
    struct tl_follower *restrict follower = room->items;
    struct tl_follower_ids *restrict ids = room->ids;
    const struct tl_follower *end = follower + room->most;
    struct tl_rows own = *rows;
    while (follower < end && tl_rows_follow_on(&own, barred_flags)) {
        const struct tl_recent_schema *recent = find_recent_schema(decoder, &own.row);
        if (TL_UNLIKELY(!recent || own.row.ticks > last_ticks)) {
            *has_row = true;
            break;
        }
        *follower++ = (struct tl_follower){recent->schema, recent->schema_index,
                                           own.row.payload_size, own.row.payload, own.row.ticks};
        if (ids)
            *ids++ = (struct tl_follower_ids){own.row.activity, own.row.related_activity};
    }
    *rows = own;
    return (size_t)(follower - room->items);
}

static size_t followers_in_any_order(struct tl_source *source, const struct tl_followers *room)
{
    struct tl_nettrace_decoder *decoder =
        TL_CONTAINER_OF(source, struct tl_nettrace_decoder, source);
    if (decoder->row_is_waiting)
        return 0;
    struct tl_rows *rows = &decoder->rows;
    uint32_t first_sequence = rows->row.sequence;
    size_t count = give_followers(decoder, rows, room, UINT64_MAX, &decoder->row_is_waiting);
    if (rows->row.sequence == first_sequence)
        return 0;
    *decoder->losses.sequence += rows->row.sequence - first_sequence;
    decoder->latest_ticks = TL_MAX(decoder->latest_ticks, rows->row.ticks);
    for (size_t i = 0; decoder->ticks_per_second != TL_SECOND && i < count; i++)
        room->items[i].time_ns = tl_ticks_to_ns(room->items[i].time_ns, decoder->ticks_per_second);
    return count;
}

/* Gives what next_in_time_order() would yield by its short cut. Ticks other than nanoseconds, which
 * no trace from Linux has, cannot be compared with the caller's limit. */
static size_t followers_in_time_order(struct tl_source *source, const struct tl_followers *room)
{
    struct tl_nettrace_decoder *decoder =
        TL_CONTAINER_OF(source, struct tl_nettrace_decoder, source);
    if (!decoder->leader || !decoder->lead_ticks || !decoder->has_origin ||
        decoder->ticks_per_second != TL_SECOND)
        return 0;
    bool has_row = false;
    size_t count = give_followers(decoder, &decoder->leader->rows, room,
                                  TL_MIN(decoder->lead_ticks - 1, room->before_ns - 1), &has_row);
    decoder->event.sequence += count;
    if (has_row) {
        tl_queue_reorder(&decoder->queue, true);
        decoder->leader = NULL;
    }
    return count;
}

static void close_decoder(struct tl_source *source)
{
    struct tl_nettrace_decoder *decoder =
        TL_CONTAINER_OF(source, struct tl_nettrace_decoder, source);
    tl_blocks_free(&decoder->blocks);
    tl_tables_free(&decoder->tables);
    tl_process_reader_free(&decoder->processes);
    tl_losses_free(&decoder->losses);
    tl_queue_free(&decoder->queue);
    TL_VECTOR_FREE(&decoder->removed_threads);
    free(decoder);
}

static int read_header(struct tl_nettrace_decoder *decoder, struct tapline_error *error)
{
    struct tl_trace_info *info = &decoder->source.info;
    int result = tl_blocks_next(&decoder->blocks, &decoder->block, error);
    if (result < 0 || decoder->block.kind == TL_BLOCK_NONE || decoder->block.is_cut)
        return result;
    bool is_v6 = decoder->blocks.is_v6;
    struct tl_trace_header header = {0};
    result = tl_trace_header_parse(&decoder->block, is_v6, info, &header, error);
    decoder->ticks_per_second = header.ticks_per_second;
    decoder->losses.is_v6 = is_v6;
    decoder->barred_flags = tl_rows_barred_flags(&(struct tl_rows){.is_v6 = is_v6}, true);
    decoder->tables = (struct tl_tables){.layouts = decoder->blocks.input.layouts,
                                         .is_v6 = is_v6,
                                         .processes = &decoder->processes,
                                         .pointer_size = info->pointer_size};
    if (result == 0 && !tl_process_reader_start(&decoder->processes, info, &header))
        return tl_fail_memory(error);
    return result;
}

int tl_nettrace_open(const struct tl_nettrace_input *input, struct tl_source **out,
                     struct tapline_error *error)
{
    struct tl_nettrace_decoder *decoder = calloc(1, sizeof *decoder);
    if (!decoder)
        return tl_fail_memory(error);
    decoder->source.next = input->any_order ? next_in_any_order : next_in_time_order;
    decoder->source.take_followers =
        input->any_order ? followers_in_any_order : followers_in_time_order;
    decoder->source.close = close_decoder;
    decoder->source.info.processes = &decoder->processes.table;
    decoder->blocks.input = *input;
    int result = tl_nettrace_locate(decoder, read_header(decoder, error), error);
    if (result < 0)
        close_decoder(&decoder->source);
    else
        *out = &decoder->source;
    return result;
}

void tl_nettrace_read_notes(struct tl_source *source)
{
    struct tl_nettrace_decoder *decoder =
        TL_CONTAINER_OF(source, struct tl_nettrace_decoder, source);
    while (decoder->state == TL_DECODER_READING &&
           (decoder->block.kind == TL_BLOCK_TRACE || decoder->block.kind == TL_BLOCK_METADATA))
        tl_nettrace_proceed(decoder);
    /* The short cut in any order must never meet a block's first row, which follows nothing. */
    if (tl_rows_next(&decoder->rows))
        accept_row(decoder);
}

#include "format/nettrace/write_rows.h"

#include "base/short_text.h"
#include "format/buffer/cursor.h"
#include "format/nettrace/layout.h"

enum {
    /* The block has twice its size in capacity, so a row with less payload than this fits if it
     * starts within that size, even once its text is widened. */
    SMALL_PAYLOAD_BYTES = TL_ROW_BLOCK_BYTES / 8,
    ALIKE_BEFORE_REPEATS = 8,
    REPEATS_AT_ONCE = 256,
    UNKNOWN_PROCESSOR = -1
};

/* One row being stored. */
struct row {
    uint8_t *at;
    uint8_t flags; /* for its first byte */
};

bool tl_row_writer_open(struct tl_row_writer *rows)
{
    return tl_bytes_reserve(&rows->block, (size_t)2 * TL_ROW_BLOCK_BYTES);
}

void tl_row_writer_restart(struct tl_row_writer *rows)
{
    rows->numbers = (struct tl_row_numbers){0};
    rows->content = (struct tl_row_content){0};
}

static TL_ALWAYS_INLINE void store_changed(struct row *row, uint8_t flag, uint32_t *last,
                                           uint32_t value)
{
    if (*last == value)
        return;
    row->flags |= flag;
    row->at = tl_store_varint(row->at, *last = value);
}

static TL_ALWAYS_INLINE void store_time(struct row *row, struct tl_row_content *last,
                                        uint64_t time_ns)
{
    row->at = tl_store_varint(row->at, time_ns - last->time_ns);
    last->time_ns = time_ns;
}

/* NULL gives zeros. */
static TL_ALWAYS_INLINE tl_row_id load_id(const struct tapline_guid *guid)
{
    tl_row_id id = {0};
    if (guid)
        memcpy(&id, guid, sizeof id);
    return id;
}

static TL_ALWAYS_INLINE bool is_same_id(tl_row_id a, tl_row_id b)
{
    return tl_all_match((tl_sixteen_bytes)a == (tl_sixteen_bytes)b);
}

static TL_ALWAYS_INLINE void store_changed_id(struct row *row, uint8_t flag, tl_row_id *last,
                                              tl_row_id id)
{
    if (is_same_id(*last, id))
        return;
    row->flags |= flag;
    row->at = tl_store(row->at, &id, sizeof id);
    *last = id;
}

static TL_ALWAYS_INLINE void store_ids(struct row *row, struct tl_row_content *last,
                                       const struct tapline_guid *activity,
                                       const struct tapline_guid *related)
{
    store_changed_id(row, TL_NETTRACE_HAS_ACTIVITY, &last->activity, load_id(activity));
    store_changed_id(row, TL_NETTRACE_HAS_RELATED_ACTIVITY, &last->related_activity,
                     load_id(related));
}

/* Stores the payload in its trace's form, after its size if that has changed. Text is widened in
 * place, and so must move if the size turns out to be needed. */
static TL_ALWAYS_INLINE void store_payload(struct row *row, struct tl_row_content *last,
                                           const struct tl_row_type *type, const uint8_t *payload,
                                           uint32_t size)
{
    if (!type->widening.is_needed) {
        store_changed(row, TL_NETTRACE_HAS_PAYLOAD_SIZE, &last->payload_size, size);
        if (size)
            row->at = tl_short_copy(row->at, payload, size);
        return;
    }
    uint8_t *wide = row->at;
    size = (uint32_t)(tl_nettrace_widen_payload(wide, &type->widening, payload, size) - wide);
    if (size != last->payload_size) {
        uint8_t varint[TL_VARINT_MAX_BYTES];
        memmove(wide + (tl_store_varint(varint, size) - varint), wide, size);
        store_changed(row, TL_NETTRACE_HAS_PAYLOAD_SIZE, &last->payload_size, size);
    }
    row->at += size;
}

static void store_numbers(struct row *row, struct tl_row_writer *rows,
                          const struct tl_row_numbers *numbers)
{
    struct tl_row_numbers *last = &rows->numbers;
    if (rows->block.size == 0 || last->capture_id != numbers->capture_id ||
        last->sequence + 1 != numbers->sequence) {
        row->flags |= TL_NETTRACE_HAS_SEQUENCE;
        row->at = tl_store_varint(row->at, numbers->sequence - last->sequence - 1);
        row->at = tl_store_varint(row->at, numbers->capture_id);
        row->at = tl_store_varint(row->at, (uint32_t)UNKNOWN_PROCESSOR);
    }
    if (last->tid != numbers->tid) {
        row->flags |= TL_NETTRACE_HAS_THREAD;
        row->at = tl_store_varint(row->at, numbers->tid);
    }
    store_changed(row, TL_NETTRACE_HAS_STACK, &last->stack_id, numbers->stack_id);
    *last = *numbers;
}

/* Takes the rows up to `end` into the block. */
static void keep_rows(struct tl_row_writer *rows, const uint8_t *end)
{
    rows->block.size = (size_t)(end - rows->block.data);
    rows->last_ns = TL_MAX(rows->last_ns, rows->content.time_ns);
}

bool tl_row_writer_add(struct tl_row_writer *rows, const struct tl_row_numbers *numbers,
                       const struct tl_row_type *type, const struct tapline_event *event,
                       bool is_sorted)
{
    size_t most = type->widening.is_needed ? tl_nettrace_widened_most(event->payload_size)
                                           : event->payload_size;
    uint8_t *start = tl_bytes_reserve(&rows->block, TL_ROW_HEADER_MOST_BYTES + most);
    if (!start)
        return false;
    if (rows->block.size == 0)
        rows->first_ns = rows->last_ns = event->time_ns;
    rows->first_ns = TL_MIN(rows->first_ns, event->time_ns);

    struct tl_row_content *last = &rows->content;
    struct row row = {start + 1, is_sorted ? TL_NETTRACE_IS_SORTED : 0};
    store_changed(&row, TL_NETTRACE_HAS_METADATA_ID, &last->metadata_id, type->metadata_id);
    store_numbers(&row, rows, numbers);
    store_time(&row, last, event->time_ns);
    store_ids(&row, last, event->activity, event->related_activity);
    store_payload(&row, last, type, event->payload, event->payload_size);
    *start = row.flags;
    keep_rows(rows, row.at);
    return true;
}

/* Starts a row whose numbers follow from the last one's, up to its ids. */
static TL_ALWAYS_INLINE struct row begin_following(uint8_t *start, struct tl_row_content *last,
                                                   const struct tl_row_type *type, uint64_t time_ns)
{
    struct row row = {start + 1, 0};
    store_changed(&row, TL_NETTRACE_HAS_METADATA_ID, &last->metadata_id, type->metadata_id);
    store_time(&row, last, time_ns);
    return row;
}

static size_t keep_following(struct tl_row_writer *rows, const uint8_t *end, size_t count)
{
    keep_rows(rows, end);
    rows->numbers.sequence += (uint32_t)count;
    return count;
}

size_t tl_row_writer_follow(struct tl_row_writer *rows, const struct tapline_event *events,
                            size_t count)
{
    struct tl_row_content last = rows->content;
    const uint8_t *limit = rows->block.data + TL_ROW_BLOCK_BYTES;
    uint8_t *at = rows->block.data + rows->block.size;
    const struct tapline_event *event = events;
    for (; event < events + count && at < limit; event++) {
        const struct tl_row_type *type = tl_row_writer_recent_type(rows, event->schema_index);
        if (TL_UNLIKELY(type->schema != event->schema || event->stack_depth ||
                        event->payload_size >= SMALL_PAYLOAD_BYTES))
            break;
        struct row row = begin_following(at, &last, type, event->time_ns);
        store_ids(&row, &last, event->activity, event->related_activity);
        store_payload(&row, &last, type, event->payload, event->payload_size);
        *at = row.flags;
        at = row.at;
    }
    rows->content = last;
    return keep_following(rows, at, (size_t)(event - events));
}

/* Always inlined, so that the commonest size gets a loop of its own. */
static TL_ALWAYS_INLINE uint8_t *store_repeats(uint8_t *at, const struct tl_repeats *repeats,
                                               uint64_t time_ns, size_t size)
{
    const struct tl_repeats all = *repeats;
    for (size_t i = 0; i < all.count; i++) {
        *at = 0;
        at = tl_store_varint(at + 1, all.times_ns[i] - time_ns);
        at = tl_short_copy(at, all.payloads + i * all.stride, size);
        time_ns = all.times_ns[i];
    }
    return at;
}

static size_t most_repeat_bytes(const struct tl_row_writer *rows)
{
    return 1 + TL_VARINT_MAX_BYTES + rows->content.payload_size;
}

/* Adds repeats of the last row, for which the block has room. */
static size_t add_repeats(struct tl_row_writer *rows, const struct tl_repeats *repeats)
{
    struct tl_row_content *last = &rows->content;
    uint8_t *at = rows->block.data + rows->block.size;
    at = last->payload_size == 8 ? store_repeats(at, repeats, last->time_ns, 8)
                                 : store_repeats(at, repeats, last->time_ns, last->payload_size);
    last->time_ns = repeats->times_ns[repeats->count - 1];
    return keep_following(rows, at, repeats->count);
}

size_t tl_row_writer_follow_repeats(struct tl_row_writer *rows, const struct tl_repeats *repeats)
{
    const struct tl_row_content *last = &rows->content;
    const struct tapline_event *event = repeats->last;
    const struct tl_row_type *type = tl_row_writer_recent_type(rows, event->schema_index);
    if (type->schema != event->schema || type->widening.is_needed ||
        last->metadata_id != type->metadata_id || last->payload_size != event->payload_size ||
        !is_same_id(last->activity, load_id(event->activity)) ||
        !is_same_id(last->related_activity, load_id(event->related_activity)) ||
        !tl_bytes_reserve(&rows->block, repeats->count * most_repeat_bytes(rows)))
        return 0;
    return add_repeats(rows, repeats);
}

/* Adds the records that repeat `model`, which the last row holds, while they surely fit. */
static size_t follow_repeating(struct tl_row_writer *rows, struct tl_record_cursor *cursor,
                               const struct tl_record *model)
{
    uint64_t times_ns[REPEATS_AT_ONCE];
    for (size_t count = 0;;) {
        size_t room = TL_ROW_BLOCK_BYTES - TL_MIN(rows->block.size, TL_ROW_BLOCK_BYTES);
        size_t most = TL_MIN(room / most_repeat_bytes(rows), TL_COUNT_OF(times_ns));
        struct tl_repeats repeats = tl_record_cursor_pass_repeats(cursor, model, times_ns, most);
        if (repeats.count == 0)
            return count;
        count += add_repeats(rows, &repeats);
    }
}

/* Stops early where the records have begun to repeat, and then sets *repeated to the last one. */
static size_t follow_varying(struct tl_row_writer *rows, struct tl_record_run *run,
                             const struct tl_record **repeated)
{
    static const struct tapline_guid unknown; /* no record's ids are here */
    struct tl_record_cursor cursor = run->cursor;
    struct tl_row_content last = rows->content;
    const struct tapline_guid *last_ids = &unknown;
    const uint8_t *limit = rows->block.data + TL_ROW_BLOCK_BYTES;
    uint8_t *at = rows->block.data + rows->block.size;
    size_t count = 0;
    size_t alike = 0;
    for (struct tl_plain_record record;
         at < limit && tl_record_cursor_peek_plain(&cursor, &record);) {
        const struct tl_row_type *type = tl_row_writer_recent_type(rows, record.header->schema);
        if (TL_UNLIKELY(type->schema != record.schema || record.schema == run->excluded ||
                        record.payload_size >= SMALL_PAYLOAD_BYTES))
            break;
        tl_record_cursor_pass(&cursor, &record);
        struct row row = begin_following(at, &last, type, record.time_ns);
        if (record.ids != last_ids)
            store_ids(&row, &last, record.ids, record.ids ? record.ids + 1 : NULL);
        last_ids = record.ids;
        store_payload(&row, &last, type, record.payload, record.payload_size);
        *at = row.flags;
        at = row.at;
        count++;
        if (row.flags) {
            alike = 0;
        } else if (++alike >= ALIKE_BEFORE_REPEATS && !type->widening.is_needed &&
                   tl_record_is_bare(record.header->extent)) {
            *repeated = record.header;
            break;
        }
    }
    run->cursor = cursor;
    rows->content = last;
    return keep_following(rows, at, count);
}

size_t tl_row_writer_follow_run(struct tl_row_writer *rows, struct tl_record_run *run)
{
    for (size_t count = 0;;) {
        const struct tl_record *repeated = NULL;
        count += follow_varying(rows, run, &repeated);
        if (!repeated)
            return count;
        count += follow_repeating(rows, &run->cursor, repeated);
    }
}

/* Steps through the due records of one chunk, which is not trusted. This is the drain's innermost
 * loop, so all of it is inline, and a user works on a local copy that can stay in registers. */
#ifndef TL_FORMAT_BUFFER_CURSOR_H
#define TL_FORMAT_BUFFER_CURSOR_H

#include "base/scan.h"
#include "format/buffer/ticks.h"
#include "model/output.h"

struct tl_record_cursor {
    const struct tl_chunk *chunk;
    size_t offset;    /* of the next record */
    size_t end;       /* of the records known to be there */
    uint64_t time_ns; /* of the last record passed; no later one gets an earlier time */

    /* It stops at a record that is later than this, outside the stretch, or without a schema. */
    uint64_t until_ns;
    struct tl_tick_converter stretch;
    const struct tapline_schema *const *schemas; /* by catalog id; some may be NULL */
    size_t schema_count;
};

/* A plain record has no stack, was not shortened, and has both ids or neither. */
struct tl_plain_record {
    const struct tl_record *header;
    const struct tapline_schema *schema;
    uint32_t payload_size;
    const uint8_t *payload;
    const struct tapline_guid *ids; /* the activity and the related one, or NULL */
    uint64_t time_ns;
    size_t end; /* its offset */
};

/* The records that follow `last` in its chunk, on their way to an output that encodes them where
 * they lie. The output takes as many of the leading plain ones as suits it, but only of schemas
 * that it has had events of. It moves the cursor past them and sets `count`. A stage may first
 * lower `cursor.until_ns`, or set `excluded`. */
struct tl_record_run {
    const struct tapline_event *last; /* the output has just taken it */
    struct tl_record_cursor cursor;
    const struct tapline_schema *excluded; /* the run ends before a record of this schema */
    size_t count;
};

/* If it is, this sets its time. */
static TL_ALWAYS_INLINE bool tl_record_cursor_is_due(const struct tl_record_cursor *cursor,
                                                     const struct tl_record *record,
                                                     uint64_t *time_ns)
{
    const size_t prefetch_bytes = 3072; /* records come from another processor's cache */
    __builtin_prefetch((const uint8_t *)record + prefetch_bytes);
    uint64_t stamped_ns = tl_tick_converter_interpolate(&cursor->stretch, record->ticks);
    if (TL_UNLIKELY(!tl_tick_converter_holds(&cursor->stretch, record->ticks) ||
                    stamped_ns > cursor->until_ns))
        return false;
    *time_ns = TL_MAX(cursor->time_ns, stamped_ns);
    return true;
}

/* Returns the next record's header and sets its time, or returns NULL if the cursor stops there.
 * The record's extent has not been checked. */
static TL_ALWAYS_INLINE const struct tl_record *
tl_record_cursor_peek(const struct tl_record_cursor *cursor, uint64_t *time_ns)
{
    if (TL_UNLIKELY(cursor->offset + sizeof(struct tl_record) > cursor->end))
        return NULL;
    const struct tl_record *record = tl_chunk_record(cursor->chunk, cursor->offset);
    return TL_LIKELY(tl_record_cursor_is_due(cursor, record, time_ns) &&
                     record->schema < cursor->schema_count && cursor->schemas[record->schema])
               ? record
               : NULL;
}

/* The ids that the next record shares, or NULL if they do not lie before it, which is damage. */
static TL_ALWAYS_INLINE const struct tapline_guid *
tl_record_cursor_shared_ids(const struct tl_record_cursor *cursor, uint32_t extent)
{
    size_t offset = tl_record_shared_offset(extent);
    return TL_LIKELY(offset + 2 * sizeof(struct tapline_guid) <= cursor->offset)
               ? (const void *)((const uint8_t *)cursor->chunk + offset)
               : NULL;
}

/* Is the next record due, plain and whole? Each form has a branch of its own, so that the address
 * of the one after it waits for little but the payload's size. */
static TL_ALWAYS_INLINE bool tl_record_cursor_peek_plain(const struct tl_record_cursor *cursor,
                                                         struct tl_plain_record *plain)
{
    const struct tl_record *record = tl_record_cursor_peek(cursor, &plain->time_ns);
    if (!record)
        return false;
    uint32_t extent = record->extent;
    size_t front = sizeof *record;
    plain->header = record;
    plain->schema = cursor->schemas[record->schema];
    plain->payload_size = extent & TL_RECORD_PAYLOAD_MASK;
    if (extent == plain->payload_size) {
        plain->ids = NULL;
    } else if (extent & TL_RECORD_SHARES_IDS) {
        plain->ids = tl_record_cursor_shared_ids(cursor, extent);
    } else if (TL_LIKELY(extent - plain->payload_size == TL_RECORD_HAS_IDS)) {
        plain->ids = (const void *)(record + 1);
        front += 2 * sizeof *plain->ids;
    } else {
        return false;
    }
    plain->payload = (const uint8_t *)record + front;
    plain->end = cursor->offset + front + tl_round_up(plain->payload_size, 8);
    return TL_LIKELY(plain->end <= cursor->end);
}

static TL_ALWAYS_INLINE void tl_record_cursor_pass(struct tl_record_cursor *cursor,
                                                   const struct tl_plain_record *plain)
{
    cursor->offset = plain->end;
    cursor->time_ns = plain->time_ns;
}

/* Passes up to `most` due records that have the schema and the extent of `model`, which is bare,
 * and returns them without `last`. They come from a hot loop, and take half the work of others. */
static inline struct tl_repeats tl_record_cursor_pass_repeats(struct tl_record_cursor *cursor,
                                                              const struct tl_record *model,
                                                              uint64_t *restrict times_ns,
                                                              size_t most)
{
    const uint64_t kind = tl_load_u64(&model->schema);
    const size_t stride = tl_record_size(model->extent);
    const uint8_t *first = (const uint8_t *)cursor->chunk + cursor->offset;
    struct tl_record_cursor local = *cursor;
    size_t count = 0;
    for (most = TL_MIN(most, (local.end - local.offset) / stride); count < most; count++) {
        const struct tl_record *record = (const void *)(first + count * stride);
        if (TL_UNLIKELY(tl_load_u64(&record->schema) != kind ||
                        !tl_record_cursor_is_due(&local, record, &local.time_ns)))
            break;
        times_ns[count] = local.time_ns;
    }
    cursor->offset += count * stride;
    cursor->time_ns = local.time_ns;
    return (struct tl_repeats){NULL, count, times_ns, first + sizeof *model, stride};
}

#endif

/* Steps through the rows of an event block. This is the reader's innermost loop. */
#ifndef TL_FORMAT_NETTRACE_READ_ROWS_H
#define TL_FORMAT_NETTRACE_READ_ROWS_H

#include "base/guid.h"
#include "format/nettrace/layout.h"

struct tl_nettrace_row {
    uint64_t ticks;
    uint64_t thread;  /* an id or, in version 6, an index */
    uint64_t capture; /* the thread that numbered the event */
    const uint8_t *payload;
    uint32_t payload_size;
    uint32_t metadata_id;
    uint32_t sequence;
    uint32_t stack_id;
    uint32_t label_list_id; /* from version 6 */
    bool is_sorted;
    struct tapline_guid activity; /* these two before version 6 */
    struct tapline_guid related_activity;
};

/* A compressed row gives only what differs from the one before, so a copy of this struct is a
 * bookmark within its block. */
struct tl_rows {
    struct tl_scan scan;
    struct tl_nettrace_row row; /* the latest */
    bool is_compressed;
    bool is_v6;
};

static inline void tl_scan_guid(struct tl_scan *scan, struct tapline_guid *guid)
{
    const uint8_t *bytes = tl_scan_take(scan, sizeof *guid);
    if (bytes)
        memcpy(guid, bytes, sizeof *guid);
}

struct tl_rows tl_rows_of(struct tl_scan block, bool is_v6);

/* Each decodes the part of a header that is rarely there. */
void tl_rows_read_changes(struct tl_rows *rows, unsigned flags);
void tl_rows_read_activities(struct tl_rows *rows, unsigned flags);
bool tl_rows_next_uncompressed(struct tl_rows *rows);

/* Most steps in time take one byte or two, in no pattern that a branch could predict. */
static TL_ALWAYS_INLINE uint64_t tl_rows_varint(struct tl_scan *scan)
{
    if (TL_UNLIKELY(tl_scan_left(scan) < 2 || scan->at[0] & scan->at[1] & 0x80))
        return tl_scan_varint(scan);
    unsigned is_long = scan->at[0] >> 7;
    unsigned value = (scan->at[0] & 0x7fU) | ((unsigned)scan->at[1] << 7 & -is_long);
    scan->at += 1 + is_long;
    return value;
}

/* A follower's head is its flags, three varints of up to five bytes, and two ids. */
#define TL_FOLLOWER_HEAD_BYTES (1 + 3 * 5 + 2 * 16)

/* Takes a varint without looking for the end of the block. False if it has over five bytes. */
static TL_ALWAYS_INLINE bool tl_rows_take_number(const uint8_t **at, uint64_t *value)
{
    const uint8_t *bytes = *at;
    *value = bytes[0];
    *at = bytes + 1;
    if (TL_LIKELY(bytes[0] < 0x80))
        return true;
    *value &= 0x7f;
    for (unsigned shift = 7; shift < 35; shift += 7) {
        uint8_t byte = *(*at)++;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

/* The same for a step in time, which it takes as tl_rows_varint() does. */
static TL_ALWAYS_INLINE bool tl_rows_take_step(const uint8_t **at, uint64_t *step)
{
    unsigned first = (*at)[0];
    unsigned second = (*at)[1];
    if (TL_UNLIKELY(first & second & 0x80))
        return tl_rows_take_number(at, step);
    unsigned is_long = first >> 7;
    *step = (first & 0x7fU) | (second << 7 & -is_long);
    *at += 1 + is_long;
    return true;
}

/* The flags that keep a row from being a follower: one that differs from the latest in no more than
 * its type, time and payload, and with `any_activity` its ids. */
static inline unsigned tl_rows_barred_flags(const struct tl_rows *rows, bool any_activity)
{
    const unsigned usual = TL_NETTRACE_HAS_METADATA_ID | TL_NETTRACE_HAS_PAYLOAD_SIZE;
    const unsigned ids = TL_NETTRACE_HAS_ACTIVITY | TL_NETTRACE_HAS_RELATED_ACTIVITY;
    return ~(any_activity && !rows->is_v6 ? usual | ids : usual);
}

/* The last rows of a block do not count, so that one test of its end serves for a whole head. */
static TL_ALWAYS_INLINE bool tl_rows_has_follower(const struct tl_rows *rows, unsigned barred_flags)
{
    return tl_scan_left(&rows->scan) >= TL_FOLLOWER_HEAD_BYTES && rows->is_compressed &&
           !(*rows->scan.at & barred_flags);
}

/* Takes a follower that has these flags, if it is whole. */
static TL_ALWAYS_INLINE bool tl_rows_take_follower(struct tl_rows *rows, unsigned flags)
{
    struct tl_nettrace_row *row = &rows->row;
    const uint8_t *at = rows->scan.at + 1;
    uint64_t id = row->metadata_id;
    uint64_t size = row->payload_size;
    uint64_t step;
    if ((flags & TL_NETTRACE_HAS_METADATA_ID && !tl_rows_take_number(&at, &id)) ||
        !tl_rows_take_step(&at, &step))
        return false;
    const uint8_t *ids = at;
    if (flags & TL_NETTRACE_HAS_ACTIVITY)
        at += sizeof row->activity;
    const uint8_t *related = at;
    if (flags & TL_NETTRACE_HAS_RELATED_ACTIVITY)
        at += sizeof row->activity;
    if ((flags & TL_NETTRACE_HAS_PAYLOAD_SIZE && !tl_rows_take_number(&at, &size)) ||
        size > (size_t)(rows->scan.end - at))
        return false;
    if (flags & TL_NETTRACE_HAS_ACTIVITY)
        memcpy(&row->activity, ids, sizeof row->activity);
    if (flags & TL_NETTRACE_HAS_RELATED_ACTIVITY)
        memcpy(&row->related_activity, related, sizeof row->activity);
    rows->scan.at = at + size;
    row->ticks += step;
    row->payload = at;
    row->payload_size = (uint32_t)size;
    row->metadata_id = (uint32_t)id;
    row->sequence++;
    row->is_sorted = false;
    return true;
}

/* Takes the next row only if it is a whole follower. This calls nothing, so a local copy of `rows`
 * stays in registers. */
static TL_ALWAYS_INLINE bool tl_rows_follow_on(struct tl_rows *rows, unsigned barred_flags)
{
    if (!tl_rows_has_follower(rows, barred_flags))
        return false;
    /* Where a row ends decides when the next can be read, so one without ids has its own code. */
    const unsigned ids = TL_NETTRACE_HAS_ACTIVITY | TL_NETTRACE_HAS_RELATED_ACTIVITY;
    unsigned flags = *rows->scan.at;
    return TL_LIKELY(!(flags & ids)) ? tl_rows_take_follower(rows, flags & ~ids)
                                     : tl_rows_take_follower(rows, flags);
}

/* False at the end of the block, where scan.failed tells whether part of a row was left. */
static TL_ALWAYS_INLINE bool tl_rows_next(struct tl_rows *rows)
{
    struct tl_scan *scan = &rows->scan;
    struct tl_nettrace_row *row = &rows->row;
    if (scan->at == scan->end)
        return false;
    if (TL_UNLIKELY(!rows->is_compressed))
        return tl_rows_next_uncompressed(rows);

    unsigned flags = *scan->at++;
    if (flags & TL_NETTRACE_HAS_METADATA_ID)
        row->metadata_id = (uint32_t)tl_rows_varint(scan);
    if (flags & (TL_NETTRACE_HAS_SEQUENCE | TL_NETTRACE_HAS_THREAD | TL_NETTRACE_HAS_STACK))
        tl_rows_read_changes(rows, flags);
    row->sequence++;
    row->ticks += tl_rows_varint(scan);
    if (flags & (TL_NETTRACE_HAS_ACTIVITY | TL_NETTRACE_HAS_RELATED_ACTIVITY))
        tl_rows_read_activities(rows, flags);
    if (flags & TL_NETTRACE_HAS_PAYLOAD_SIZE)
        row->payload_size = (uint32_t)tl_rows_varint(scan);
    row->is_sorted = flags & TL_NETTRACE_IS_SORTED;
    row->payload = tl_scan_take(scan, row->payload_size);
    return !scan->failed;
}

#endif

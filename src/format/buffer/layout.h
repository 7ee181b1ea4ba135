/* A session's buffer: one file without pointers, so that it can be read without its process.
 *
 *   +--------+------------+---------------+-------+---------+--------------------------+
 *   | header | taken bits | visible bits  | lanes | catalog | pages of 4 KB, in chunks |
 *   +--------+------------+---------------+-------+---------+--------------------------+
 *
 * Each firing thread owns a lane and appends records to the lane's one open chunk. Chunks describe
 * themselves and do not refer to each other, so they can be freed in any order. A lane numbers its
 * events, lost ones too; a number for which no chunk has a record is a lost event.
 *
 * The process may die between any two stores, so whatever a reader needs is stored before the
 * release store that makes it count. This layout is stored on users' disks: a change needs a new
 * version, and readers keep the old ones. */
#ifndef TL_FORMAT_BUFFER_LAYOUT_H
#define TL_FORMAT_BUFFER_LAYOUT_H

#include "base/clock.h"

#include <stdatomic.h>
#include <tapline/api.h>

#define TL_BUFFER_MAGIC "TaplineB"

enum {
    TL_BUFFER_VERSION =
        2, /* 1 has zeros for the members marked "since 2", and no padding entries */
    TL_BUFFER_PAGE_BYTES = 4096,
    TL_BUFFER_GRANULE_BYTES = 64 * 1024, /* regions start and grow at multiples of this */
    TL_BUFFER_LANES = 65536,
    TL_BUFFER_ANCHORS = 1024,
    TL_BUFFER_CATALOG_BYTES = 16 * 1024 * 1024,
    TL_CHUNK_MOST_PAGES = 32,
    TL_RECORD_MOST_FRAMES = 100
};

#define TL_BUFFER_LEAST_BYTES (UINT64_C(64) * TL_BUFFER_PAGE_BYTES)
#define TL_BUFFER_MOST_BYTES (UINT64_C(64) << 30)

/* How far the output had got. Recovery keeps that much of the trace and replays the rest. */
struct tl_checkpoint {
    uint64_t trace_bytes;
    uint64_t time_ns;
    uint64_t waited_ns;
    uint64_t unattributed_lost;
};

struct tl_buffer_header {
    /* Constant once the magic is there. */
    char magic[8];
    uint32_t version;
    uint32_t pid;
    uint64_t page_count; /* a multiple of 64 */
    uint64_t start_ns;
    uint64_t start_utc_ns;
    uint32_t processors;
    uint32_t unused;
    struct tapline_guid recording_id; /* since 2 */

    /* Written by firing threads. */
    _Atomic uint64_t handed_out_bytes;  /* by all chunks so far; gives each its serial */
    _Atomic uint64_t unattributed_lost; /* events of threads that could not get a lane */
    _Atomic uint64_t waited_ns;
    uint64_t unused_by_threads[3];

    /* Since 2: as in struct tl_trace_info, for when the trace itself cannot be written. */
    _Atomic uint32_t missing;
    _Atomic uint32_t ran_out_of_space;

    _Atomic uint64_t overwritten_until_ns; /* no later event has been overwritten */

    _Atomic uint64_t catalog_bytes; /* of whole entries */

    /* Written by the session's own thread. The checkpoint in force is [generation % 2]. */
    _Atomic uint64_t generation;
    struct tl_checkpoint checkpoints[2];
    _Atomic uint64_t anchor_count;
    struct tl_anchor first_anchor;
    struct tl_anchor anchors[TL_BUFFER_ANCHORS]; /* a ring */

    _Atomic uint64_t lanes_taken[TL_BUFFER_LANES / 64];
};

enum tl_lane_state {
    TL_LANE_FREE,
    TL_LANE_LIVE,
    TL_LANE_ENDED /* its thread is gone; the reader frees it once it is read out */
};

struct tl_lane {
    _Atomic uint32_t state;
    uint32_t tid;
    _Atomic uint64_t fired; /* events so far, apart from those in the open chunk */

    /* Events written out or reported lost. In force is the one with the highest generation that is
     * not above the header's. */
    struct {
        _Atomic uint64_t generation;
        uint64_t sequence;
    } checkpoints[2];
    uint8_t is_nested; /* it takes the events of a fire that interrupts another */
    char name[15];     /* since 2: its thread's, which ends at a NUL if it is shorter */
};

/* Starts a run of pages whose first visible bit is set. Records follow. */
struct tl_chunk {
    /* Bytes before this offset are this header and whole records. Only the owner advances it. */
    _Atomic uint32_t used;
    uint32_t capacity;
    _Atomic uint32_t is_sealed; /* `used` is final, and the owner has let go */
    uint32_t lane;
    uint64_t serial;         /* orders chunks by age */
    uint64_t first_sequence; /* events that the lane fired before the first record */
    uint64_t opened_ns;
    uint64_t sealed_ns;

    /* Since 2, for its owner alone. */
    uint32_t ids_extent; /* with which a record shares the ids that were stored last, or 0 */
    uint32_t unused;
    uint64_t ids_state; /* while its thread is in this state, `ids_extent` gives the thread's ids */
};

/* Followed by what `extent` says: activity id, related id, frames, payload, padding to 8 bytes.
 *
 * Since 2, a record has both ids or neither, and one of zeros stands for none. A record without
 * frames may instead share the ids of an earlier one in its chunk, so that an event within a scope
 * is as small as any other. Above the payload's size, its extent then holds only their offset. */
struct tl_record {
    uint64_t ticks;
    uint32_t schema; /* the id of a catalog entry */
    uint32_t extent;
};

enum tl_record_extent {
    TL_RECORD_PAYLOAD_MASK = (1 << 17) - 1,
    TL_RECORD_FRAMES_SHIFT = 20, /* 8 bits */
    TL_RECORD_HAS_ACTIVITY = 1 << 28,
    TL_RECORD_HAS_RELATED = 1 << 29,
    TL_RECORD_HAS_IDS = TL_RECORD_HAS_ACTIVITY | TL_RECORD_HAS_RELATED,
    TL_RECORD_SHORTENED = 1 << 30,

    TL_RECORD_SHARED_SHIFT = 14 /* an offset is a multiple of 8, and so clears the size */
};

#define TL_RECORD_SHARES_IDS (UINT32_C(1) << 31)

static inline uint32_t tl_record_sharing(uint32_t ids_offset)
{
    return TL_RECORD_SHARES_IDS | ids_offset << TL_RECORD_SHARED_SHIFT;
}

static inline uint32_t tl_record_shared_offset(uint32_t extent)
{
    return (extent & ~(TL_RECORD_SHARES_IDS | TL_RECORD_PAYLOAD_MASK)) >> TL_RECORD_SHARED_SHIFT;
}

/* Does the payload follow at once, uncut? One signed comparison covers shared ids too. */
static inline bool tl_record_is_bare(uint32_t extent)
{
    return (int32_t)extent <= TL_RECORD_PAYLOAD_MASK;
}

static inline const struct tl_record *tl_chunk_record(const struct tl_chunk *chunk, size_t offset)
{
    return (const void *)((const uint8_t *)chunk + offset);
}

static inline uint32_t tl_record_frames(uint32_t extent)
{
    return tl_record_is_bare(extent) ? 0 : extent >> TL_RECORD_FRAMES_SHIFT & 0xff;
}

static inline uint32_t tl_record_payload_offset(uint32_t extent)
{
    if (TL_LIKELY(tl_record_is_bare(extent)))
        return sizeof(struct tl_record);
    size_t ids = (size_t) !!(extent & TL_RECORD_HAS_ACTIVITY) + !!(extent & TL_RECORD_HAS_RELATED);
    return (uint32_t)(sizeof(struct tl_record) + ids * sizeof(struct tapline_guid) +
                      tl_record_frames(extent) * sizeof(uint64_t));
}

static inline uint32_t tl_record_size(uint32_t extent)
{
    return tl_record_payload_offset(extent) +
           (uint32_t)tl_round_up(extent & TL_RECORD_PAYLOAD_MASK, 8);
}

/* The catalog holds what events need in order to be understood. It is never reclaimed. */
enum tl_catalog_kind {
    TL_CATALOG_PADDING = 0,
    TL_CATALOG_SCHEMA = 1, /* as model/schema_codec.h encodes it */

    /* As code.h describes them. */
    TL_CATALOG_MODULE = 2,
    TL_CATALOG_JIT_CODE = 3,
    TL_CATALOG_JIT_RETIRED = 4,
    TL_CATALOG_COMMAND_LINE = 5,

    /* Since 2. */
    TL_CATALOG_IDENTITY = 6, /* struct tl_process_identity */
    TL_CATALOG_SELECTION = 7 /* the text of what the session asked for */
};

/* Followed by `size` bytes and padding to 8. Readers skip kinds that they do not know. */
struct tl_catalog_entry {
    uint32_t size;
    uint32_t kind;
    uint64_t id;
};

_Static_assert(sizeof(struct tl_buffer_header) == 24808 && sizeof(struct tl_lane) == 64 &&
                   sizeof(struct tl_chunk) == 64 && sizeof(struct tl_record) == 16,
               "the stored layout has changed");

#endif

/* Reads one lane of a buffer: its chunks in order, their records as events, and the gaps between
 * them as losses. A buffer may come from anywhere, so nothing in it is trusted. */
#ifndef TL_STREAM_LANE_READER_H
#define TL_STREAM_LANE_READER_H

#include "base/arena.h"
#include "base/vector.h"
#include "format/buffer/buffer.h"
#include "format/buffer/ticks.h"
#include "model/output.h"

#include <tapline/event.h>

/* A count of events that no thread could reach is damage, and is taken as 0: stating such a loss
 * in a trace would take gigabytes. */
static inline uint64_t tl_credible_count(uint64_t count)
{
    return count < TL_BIT(48) ? count : 0;
}

/* What the readers of one buffer's lanes share. A chunk is named by its first page plus one. */
struct tl_lane_context {
    const struct tl_buffer *buffer;
    bool is_live; /* threads may still be writing */
    struct tl_tick_converter converter;
    TL_VECTOR(const struct tapline_schema *) schemas; /* by catalog id */
    size_t catalog_offset;                            /* of the first entry not yet in `schemas` */
    struct tl_arena *arena;                           /* for the schemas */
    uint32_t *next_chunk;     /* by page: the chunk after this one in its queue, or 0 */
    uint32_t finished_chunks; /* a queue of those that are read out */

    /* Events up to end_ns are due. One that was stamped before start_ns was still being fired
     * then, and is given that time. */
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t next_due_ns; /* the earliest time that a peek has found past end_ns */
    uint64_t shortened;
};

/* Zeroed, it stands before a lane's first event. */
struct tl_lane_reader {
    uint32_t first_chunk, last_chunk; /* its queue */
    uint32_t offset;                  /* of the next record in the first chunk; 0: not entered */
    uint32_t end;                     /* of the records known to be there */
    uint64_t sequence;                /* of the last event read or found lost */
    uint64_t lost;                    /* found, and not yet reported */
    uint64_t time_ns;                 /* of the last event read or peeked at */
    uint32_t tid;
};

void tl_lane_reader_add_chunk(struct tl_lane_context *context, struct tl_lane_reader *lane,
                              uint32_t chunk);

/* Is the next event due? If so, lane->time_ns is its time. Either way lane->lost counts what was
 * lost before it. */
bool tl_lane_reader_peek(struct tl_lane_context *context, struct tl_lane_reader *lane);

/* After a successful peek, reads at least one record and at most `most`, and returns how many
 * events they gave. A record without a schema is a loss. Events stay valid until their chunk is
 * freed. */
size_t tl_lane_reader_read(struct tl_lane_context *context, struct tl_lane_reader *lane,
                           struct tapline_event *events, size_t most);

/* Right after the output has taken `last`, the last event read, offers it the records that follow.
 * Returns the output's result, and sets how many it took. */
int tl_lane_reader_offer_run(struct tl_lane_context *context, struct tl_lane_reader *lane,
                             const struct tapline_event *last, struct tl_output *output,
                             size_t *taken);

#endif

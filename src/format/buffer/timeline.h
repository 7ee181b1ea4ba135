/* From a buffer's ticks to time, by its anchors. Between two anchors time is interpolated, so it
 * is exact at each of them, never steps back, and needs no calibration. */
#ifndef TL_FORMAT_BUFFER_TIMELINE_H
#define TL_FORMAT_BUFFER_TIMELINE_H

#include "format/buffer/layout.h"

/* Remembers the stretch used last. Start with only `header` set, and again after a new anchor. */
struct tl_timeline {
    const struct tl_buffer_header *header;
    struct tl_anchor start;
    uint64_t length_ticks;
    uint64_t ns_per_tick; /* times 2^32 */
};

/* Only the session's own thread adds anchors. */
void tl_timeline_add_anchor(struct tl_buffer_header *header, struct tl_anchor anchor);

/* Moves to the stretch that holds `ticks`. */
void tl_timeline_seek(struct tl_timeline *timeline, uint64_t ticks);

static inline bool tl_timeline_holds(const struct tl_timeline *timeline, uint64_t ticks)
{
    return ticks - timeline->start.ticks < timeline->length_ticks;
}

static inline uint64_t tl_timeline_interpolate(const struct tl_timeline *timeline, uint64_t ticks)
{
    __extension__ unsigned __int128 elapsed = ticks - timeline->start.ticks;
    return timeline->start.ns + (uint64_t)(elapsed * timeline->ns_per_tick >> 32);
}

static inline uint64_t tl_timeline_ns(struct tl_timeline *timeline, uint64_t ticks)
{
    if (TL_UNLIKELY(!tl_timeline_holds(timeline, ticks)))
        tl_timeline_seek(timeline, ticks);
    return tl_timeline_interpolate(timeline, ticks);
}

#endif

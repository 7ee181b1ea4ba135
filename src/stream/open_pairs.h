/* The pairs of events that have begun and not yet ended, for finding how long each one took. After
 * opening, it keeps off malloc's heap. */
#ifndef TL_STREAM_OPEN_PAIRS_H
#define TL_STREAM_OPEN_PAIRS_H

#include "base/bytes.h"
#include "base/table.h"

/* Beginnings that never end would pile up, so at this many all are forgotten. */
#define TL_MOST_OPEN_PAIRS (1 << 18)

struct tl_open_pairs {
    struct tl_table newest; /* by key: 1 + index in `pairs` */
    struct tl_bytes pairs;
    uint32_t first_free;
};

/* It starts zeroed. Free it even if this fails. */
bool tl_open_pairs_prepare(struct tl_open_pairs *open);
void tl_open_pairs_free(struct tl_open_pairs *open);

/* False if memory ran out. */
bool tl_open_pairs_begin(struct tl_open_pairs *open, uint64_t key, uint64_t tid, uint64_t time_ns);

/* Ends the key's newest pair on this thread or else on any, and returns its time, or TL_NEVER. */
uint64_t tl_open_pairs_end(struct tl_open_pairs *open, uint64_t key, uint64_t tid);

/* Makes the time of every pair that the thread has begun TL_NEVER. */
void tl_open_pairs_distrust(struct tl_open_pairs *open, uint64_t tid);

#endif

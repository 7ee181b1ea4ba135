/* One part of a buffer, which takes address space and storage only as it is used.
 *
 * Merely reserving the addresses of a whole buffer would make a host's mlockall() fail, or pin them
 * all. So a region is mapped in segments, each as large as all before it together:
 *
 *   | 128 KB | 128 KB | 256 KB | 512 KB | ...
 *
 * Segments are neighbours in the buffer's file but not in memory, so nothing may lie across the end
 * of one. Growing needs no descriptor, lock or heap, and so any firing thread can do it. */
#ifndef TL_FORMAT_BUFFER_REGION_H
#define TL_FORMAT_BUFFER_REGION_H

#include "base/compiler.h"

#include <stdatomic.h>
#include <stdbool.h>

enum {
    TL_FIRST_SEGMENT_BYTES = 128 * 1024,
    TL_REGION_SEGMENTS = 20 /* enough for 64 GB */
};

struct tl_region {
    uint8_t *_Atomic segments[TL_REGION_SEGMENTS]; /* NULL until mapped */
    size_t size;
    bool is_file;
    bool is_borrowed; /* the segments are parts of one mapping, which someone else owns */

    /* How many bytes are mapped and can be stored to without SIGBUS. A release of it publishes the
     * segments that hold them. */
    _Atomic size_t backed;
    _Atomic size_t limit; /* it grows no further than this, which is at most `size` */
};

static inline unsigned tl_segment_of(size_t offset)
{
    size_t units = offset / TL_FIRST_SEGMENT_BYTES;
    return units ? 64 - (unsigned)__builtin_clzll(units) : 0;
}

static inline size_t tl_segment_end(unsigned segment)
{
    return (size_t)TL_FIRST_SEGMENT_BYTES << segment;
}

static inline size_t tl_segment_start(unsigned segment)
{
    return segment ? tl_segment_end(segment - 1) : 0;
}

/* The caller knows that the offset is backed. */
static inline void *tl_region_at(const struct tl_region *region, size_t offset)
{
    unsigned segment = tl_segment_of(offset);
    return atomic_load_explicit(&region->segments[segment], memory_order_relaxed) +
           (offset - tl_segment_start(segment));
}

static inline size_t tl_region_backed(const struct tl_region *region)
{
    return atomic_load_explicit(&region->backed, memory_order_acquire);
}

/* Maps `size` bytes of the file from `offset` or, for -1, of anonymous memory. A forked child does
 * not inherit them. Returns NULL on failure. */
void *tl_map_unforked(int file, size_t offset, size_t size);

/* Gives storage to mapped bytes, or returns false if there is none to be had. */
bool tl_populate(void *start, size_t size);

/* Can a file's mapping be extended without its descriptor? Some emulators cannot do it. */
bool tl_mapping_can_grow(void *mapping);

/* Starts a region with its first segment, which is at `offset` in the file; -1 is for anonymous
 * memory. False if that cannot be mapped. */
bool tl_region_open(struct tl_region *region, int file, size_t offset, size_t size);

/* Starts a region in memory that is mapped already. */
void tl_region_borrow(struct tl_region *region, uint8_t *start, size_t size, bool is_file);

void tl_region_close(struct tl_region *region);

/* Makes the first `end` bytes safe to store to. Async-signal-safe; may change errno. */
bool tl_region_back(struct tl_region *region, size_t end);

/* Gives back the addresses and the storage from the start of `segment` on. That is not the first,
 * and the caller keeps all other threads from that part. */
void tl_region_shrink(struct tl_region *region, unsigned segment);

/* Puts the file that `from` maps at the addresses of `to`, in one step. Returns 0 or a negative
 * errno value. */
int tl_mapping_replace(void *to, void *from, size_t size);

/* Copies what a file's region holds into another's, which is backed at least as far, and then maps
 * the other file at the first region's addresses. */
int tl_region_move(struct tl_region *region, const struct tl_region *fresh);

/* In a forked child, puts zeroed memory where the parent had the region. */
void tl_region_replace_after_fork(const struct tl_region *region);
void tl_mapping_replace_after_fork(void *start, size_t size);

#endif

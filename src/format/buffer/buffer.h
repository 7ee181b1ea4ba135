/* One process's view of a buffer, and the operations on its layout. Unless noted, they are
 * lock-free and async-signal-safe, and may change errno. */
#ifndef TL_FORMAT_BUFFER_BUFFER_H
#define TL_FORMAT_BUFFER_BUFFER_H

#include "format/buffer/layout.h"
#include "format/buffer/region.h"

struct tl_buffer {
    struct tl_buffer_header *header;
    size_t size; /* of the mapping at `header`, which also has the regions if they borrow it */
    size_t page_count;
    _Atomic uint64_t *pages_taken;
    _Atomic uint64_t *pages_visible; /* a chunk starts here */
    struct tl_region lanes;
    struct tl_region catalog;
    struct tl_region pages;
};

/* The size of the file that holds a buffer with room for about `bytes` of chunks. */
size_t tl_buffer_file_size(uint64_t bytes);

/* Makes such a buffer in the empty `file` or, for -1, in anonymous memory. It starts at a few
 * hundred kilobytes, and does not pass to a forked child. Not signal-safe. */
int tl_buffer_create(struct tl_buffer *buffer, int file, uint64_t bytes);

/* Views `size` bytes that hold a buffer which nothing writes to any more. Fails with -EBADMSG, or
 * with -EPROTONOSUPPORT for a later version. */
int tl_buffer_view(struct tl_buffer *buffer, void *bytes, size_t size);

void tl_buffer_unmap(struct tl_buffer *buffer);

/* These two move a buffer from one file to another. `fresh` was made for that with the same size,
 * and neither borrows its regions. They return 0 or a negative errno value.
 *
 * The first gives `fresh` as much storage as `buffer` has. The second copies `buffer` into it, and
 * maps its file at the addresses of `buffer`, to which nothing may store meanwhile. After a failure
 * `buffer` still works, but may lie in both files. The caller unmaps `fresh` either way. */
int tl_buffer_back_like(struct tl_buffer *fresh, const struct tl_buffer *buffer);
int tl_buffer_move(struct tl_buffer *buffer, struct tl_buffer *fresh);

/* In a forked child, puts zeroed memory in the buffer's place, for a fire call to finish in. */
void tl_buffer_replace_after_fork(const struct tl_buffer *buffer);

/* Gives back the memory and the disk space of the pages above the first `bytes`, which is rounded
 * up to a segment. Does nothing and returns false if any of them is in use. Meanwhile threads find
 * the buffer no larger than that. Only the thread that frees chunks may call it. */
bool tl_buffer_shrink(struct tl_buffer *buffer, size_t bytes);

/* Keeps the pages from growing past `bytes`; SIZE_MAX lifts the limit. */
void tl_buffer_limit_growth(struct tl_buffer *buffer, size_t bytes);

/* The offset at which the last page in use ends. */
size_t tl_buffer_bytes_in_reach(const struct tl_buffer *buffer);

/* No page or lane is in use past these counts. */
static inline size_t tl_buffer_backed_pages(const struct tl_buffer *buffer)
{
    return tl_region_backed(&buffer->pages) / TL_BUFFER_PAGE_BYTES;
}

static inline size_t tl_buffer_backed_lanes(const struct tl_buffer *buffer)
{
    return tl_region_backed(&buffer->lanes) / sizeof(struct tl_lane);
}

static inline const struct tl_checkpoint *tl_buffer_checkpoint(const struct tl_buffer *buffer)
{
    return &buffer->header->checkpoints[atomic_load_explicit(&buffer->header->generation,
                                                             memory_order_relaxed) %
                                        2];
}

/* Returns the index of a new live lane, or -1. */
int64_t tl_buffer_take_lane(struct tl_buffer *buffer, uint32_t tid, bool is_nested);

void tl_buffer_free_lane(struct tl_buffer *buffer, size_t index);

static inline struct tl_lane *tl_buffer_lane(const struct tl_buffer *buffer, size_t index)
{
    return tl_region_at(&buffer->lanes, index * sizeof(struct tl_lane));
}

/* The size of the smallest chunk that holds such a record. */
static inline unsigned tl_chunk_pages_for(size_t record_size)
{
    unsigned pages = 1;
    while ((size_t)pages * TL_BUFFER_PAGE_BYTES < sizeof(struct tl_chunk) + record_size)
        pages *= 2;
    return pages;
}

/* Returns a new visible chunk of `pages`, a power of two, or NULL. It takes the lowest pages that
 * are free, which are the likeliest to be in cache and already dirty. */
struct tl_chunk *tl_buffer_take_chunk(struct tl_buffer *buffer, unsigned pages, uint32_t lane,
                                      uint64_t first_sequence);

/* Frees the chunk that starts at that page. */
void tl_buffer_free_chunk(struct tl_buffer *buffer, size_t page);

static inline struct tl_chunk *tl_buffer_chunk(const struct tl_buffer *buffer, size_t page)
{
    return tl_region_at(&buffer->pages, page * TL_BUFFER_PAGE_BYTES);
}

/* This release pairs with the reader's acquire, after which it may free the chunk. */
static inline void tl_chunk_seal(struct tl_chunk *chunk)
{
    chunk->sealed_ns = tl_clock_now();
    atomic_store_explicit(&chunk->is_sealed, true, memory_order_release);
}

/* Appends the data and then the text, if that is not NULL, to the catalog; false if there is no
 * room. One thread at a time. */
bool tl_buffer_catalog_add(struct tl_buffer *buffer, enum tl_catalog_kind kind, uint64_t id,
                           const void *data, size_t size, const char *text);

/* Returns the entry at *offset, which starts as 0, and moves past it; NULL after the last. */
const struct tl_catalog_entry *tl_buffer_catalog_next(const struct tl_buffer *buffer,
                                                      size_t *offset);

#endif

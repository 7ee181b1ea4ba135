#include "format/buffer/buffer.h"

#include "base/bitmap.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

static size_t bits_size(size_t page_count)
{
    return page_count / 8;
}

static size_t front_size(size_t page_count)
{
    return tl_round_up(sizeof(struct tl_buffer_header) + 2 * bits_size(page_count),
                       TL_BUFFER_GRANULE_BYTES);
}

static size_t whole_size(size_t page_count)
{
    return front_size(page_count) + TL_BUFFER_LANES * sizeof(struct tl_lane) +
           TL_BUFFER_CATALOG_BYTES + page_count * TL_BUFFER_PAGE_BYTES;
}

static void lay_out(struct tl_buffer *buffer, void *bytes, size_t page_count)
{
    *buffer = (struct tl_buffer){
        .header = bytes,
        .size = whole_size(page_count),
        .page_count = page_count,
        .lanes.size = TL_BUFFER_LANES * sizeof(struct tl_lane),
        .catalog.size = TL_BUFFER_CATALOG_BYTES,
        .pages.size = page_count * TL_BUFFER_PAGE_BYTES,
    };
    buffer->pages_taken = (_Atomic uint64_t *)(buffer->header + 1);
    buffer->pages_visible = buffer->pages_taken + page_count / 64;
    buffer->lanes.start = (uint8_t *)bytes + front_size(page_count);
    buffer->catalog.start = buffer->lanes.start + buffer->lanes.size;
    buffer->pages.start = buffer->catalog.start + buffer->catalog.size;
}

/* A store to a hole in a file raises SIGBUS on a full disk, where populating it merely fails.
 * Populating needs no descriptor, so any thread can do it. */
static bool back(const struct tl_buffer *buffer, struct tl_region *region, size_t end)
{
    size_t backed = atomic_load_explicit(&region->backed, memory_order_acquire);
    if (end <= backed)
        return true;
    end = tl_round_up(end, TL_BUFFER_GRANULE_BYTES);
    if (end > region->size)
        return false;
    if (madvise(region->start + backed, end - backed, MADV_POPULATE_WRITE) < 0 &&
        buffer->is_sparse_file)
        return false;
    tl_raise_mark(&region->backed, end);
    return true;
}

/* Backs enough for any one event, so that a full disk cannot keep a thread waiting for good. Before
 * Linux 5.14 nothing can populate, and the file needs all its blocks now. */
static int back_first_parts(struct tl_buffer *buffer, int file)
{
    if (madvise(buffer->header, front_size(buffer->page_count), MADV_POPULATE_WRITE) < 0)
        return errno == EINVAL && fallocate(file, 0, 0, (off_t)buffer->size) == 0 ? 0 : -ENOSPC;
    buffer->is_sparse_file = true;
    bool is_backed =
        back(buffer, &buffer->lanes, 1) && back(buffer, &buffer->catalog, 1) &&
        back(buffer, &buffer->pages, (size_t)TL_CHUNK_MOST_PAGES * TL_BUFFER_PAGE_BYTES);
    return is_backed ? 0 : -ENOSPC;
}

static void write_header(struct tl_buffer *buffer)
{
    struct tl_buffer_header *header = buffer->header;
    header->version = TL_BUFFER_VERSION;
    header->pid = (uint32_t)getpid();
    header->page_count = buffer->page_count;
    header->processors = (uint32_t)sysconf(_SC_NPROCESSORS_ONLN);
    /* A trace states its start to the millisecond, so start at a whole one. */
    uint64_t utc_ns = tl_clock_utc();
    header->start_ns = tl_clock_now() - utc_ns % TL_MILLISECOND;
    header->start_utc_ns = utc_ns - utc_ns % TL_MILLISECOND;
    atomic_signal_fence(memory_order_release);
    memcpy(header->magic, TL_BUFFER_MAGIC, sizeof header->magic);
}

int tl_buffer_create(struct tl_buffer *buffer, int file, uint64_t bytes)
{
    size_t page_count = TL_MAX(bytes / TL_BUFFER_LEAST_BYTES, 1) * 64;
    size_t size = whole_size(page_count);
    if (file >= 0 && ftruncate(file, (off_t)size) < 0)
        return -errno;
    int flags = file >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    void *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, file, 0);
    if (mapping == MAP_FAILED)
        return -errno;
    madvise(mapping, size, MADV_DONTFORK);
    lay_out(buffer, mapping, page_count);

    /* Reading ahead would clear many more pages than a short process ever uses. */
    madvise(mapping, size, MADV_RANDOM);
    int result = file >= 0 ? back_first_parts(buffer, file) : 0;
    madvise(mapping, size, MADV_NORMAL);
    if (result < 0)
        tl_buffer_unmap(buffer);
    else
        write_header(buffer);
    return result;
}

int tl_buffer_view(struct tl_buffer *buffer, void *bytes, size_t size)
{
    const struct tl_buffer_header *header = bytes;
    if (size < sizeof *header || memcmp(header->magic, TL_BUFFER_MAGIC, sizeof header->magic) != 0)
        return -EBADMSG;
    if (header->version != TL_BUFFER_VERSION)
        return -EPROTONOSUPPORT;
    if (header->page_count % 64 ||
        header->page_count > TL_BUFFER_MOST_BYTES / TL_BUFFER_PAGE_BYTES ||
        whole_size(header->page_count) != size)
        return -EBADMSG;
    lay_out(buffer, bytes, header->page_count);
    buffer->lanes.backed = buffer->lanes.size;
    buffer->catalog.backed = buffer->catalog.size;
    buffer->pages.backed = buffer->pages.size;
    return 0;
}

void tl_buffer_unmap(struct tl_buffer *buffer)
{
    if (buffer->header)
        munmap(buffer->header, buffer->size);
    buffer->header = NULL;
}

int64_t tl_buffer_take_lane(struct tl_buffer *buffer, uint32_t tid, bool is_nested)
{
    int64_t index = tl_bitmap_take(buffer->header->lanes_taken, TL_BUFFER_LANES / 64, 1);
    if (index < 0)
        return -1;
    if (!back(buffer, &buffer->lanes, ((size_t)index + 1) * sizeof(struct tl_lane))) {
        tl_bitmap_give_back(buffer->header->lanes_taken, (size_t)index, 1);
        return -1;
    }
    struct tl_lane *lane = tl_buffer_lane(buffer, (size_t)index);
    lane->tid = tid;
    lane->is_nested = is_nested;
    /* Pairs with the reader's acquire of the state. */
    atomic_store_explicit(&lane->state, TL_LANE_LIVE, memory_order_release);
    return index;
}

void tl_buffer_free_lane(struct tl_buffer *buffer, size_t index)
{
    struct tl_lane *lane = tl_buffer_lane(buffer, index);
    atomic_store_explicit(&lane->state, TL_LANE_FREE, memory_order_relaxed);
    atomic_signal_fence(
        memory_order_seq_cst); /* a crash must not find it half cleared but in use */
    atomic_store_explicit(&lane->fired, 0, memory_order_relaxed);
    memset(lane->checkpoints, 0, sizeof lane->checkpoints);
    tl_bitmap_give_back(buffer->header->lanes_taken, index, 1);
}

static void open_chunk(struct tl_buffer *buffer, size_t page, unsigned pages, uint32_t lane,
                       uint64_t first_sequence)
{
    struct tl_chunk *chunk = tl_buffer_chunk(buffer, page);
    atomic_store_explicit(&chunk->used, sizeof *chunk, memory_order_relaxed);
    atomic_store_explicit(&chunk->is_sealed, false, memory_order_relaxed);
    chunk->capacity = pages * TL_BUFFER_PAGE_BYTES;
    chunk->lane = lane;
    chunk->first_sequence = first_sequence;
    chunk->opened_ns = tl_clock_now();
    /* A reader that acquires a total above this serial also sees the lane's earlier chunks. */
    chunk->serial = atomic_fetch_add_explicit(&buffer->header->handed_out_bytes, chunk->capacity,
                                              memory_order_release);
    /* Pairs with the reader's acquire of the bits, after which it reads this header. */
    atomic_fetch_or_explicit(&buffer->pages_visible[page / 64], tl_bitmap_mask(page, 1),
                             memory_order_release);
}

struct tl_chunk *tl_buffer_take_chunk(struct tl_buffer *buffer, unsigned pages, uint32_t lane,
                                      uint64_t first_sequence)
{
    int64_t taken = tl_bitmap_take(buffer->pages_taken, buffer->page_count / 64, pages);
    if (taken < 0)
        return NULL;
    size_t page = (size_t)taken;
    if (!back(buffer, &buffer->pages, (page + pages) * TL_BUFFER_PAGE_BYTES)) {
        tl_bitmap_give_back(buffer->pages_taken, page, pages);
        return NULL;
    }
    open_chunk(buffer, page, pages, lane, first_sequence);
    return tl_buffer_chunk(buffer, page);
}

void tl_buffer_free_chunk(struct tl_buffer *buffer, struct tl_chunk *chunk)
{
    size_t page = (size_t)((uint8_t *)chunk - buffer->pages.start) / TL_BUFFER_PAGE_BYTES;
    unsigned pages = chunk->capacity / TL_BUFFER_PAGE_BYTES;
    tl_bitmap_give_back(buffer->pages_visible, page, 1);
    tl_bitmap_give_back(buffer->pages_taken, page, pages);
}

static size_t entry_size(size_t data_size)
{
    return sizeof(struct tl_catalog_entry) + tl_round_up(data_size, 8);
}

bool tl_buffer_catalog_add(struct tl_buffer *buffer, enum tl_catalog_kind kind, uint64_t id,
                           const void *data, size_t data_size, const char *text)
{
    size_t size = data_size + (text ? strlen(text) + 1 : 0);
    size_t used = atomic_load_explicit(&buffer->header->catalog_bytes, memory_order_relaxed);
    if (!back(buffer, &buffer->catalog, used + entry_size(size)))
        return false;
    struct tl_catalog_entry *entry = (void *)(buffer->catalog.start + used);
    *entry = (struct tl_catalog_entry){(uint32_t)size, kind, id};
    memcpy(entry + 1, data, data_size);
    if (text)
        memcpy((uint8_t *)(entry + 1) + data_size, text, size - data_size);
    /* Pairs with the acquire in tl_buffer_catalog_next(). */
    atomic_store_explicit(&buffer->header->catalog_bytes, used + entry_size(size),
                          memory_order_release);
    return true;
}

const struct tl_catalog_entry *tl_buffer_catalog_next(const struct tl_buffer *buffer,
                                                      size_t *offset)
{
    size_t used = atomic_load_explicit(&buffer->header->catalog_bytes, memory_order_acquire);
    const struct tl_catalog_entry *entry = (const void *)(buffer->catalog.start + *offset);
    if (used > buffer->catalog.size || *offset + sizeof *entry > used ||
        entry_size(entry->size) > used - *offset)
        return NULL;
    *offset += entry_size(entry->size);
    return entry;
}

#include "format/buffer/buffer.h"

#include "base/bitmap.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

_Static_assert(TL_FIRST_SEGMENT_BYTES == TL_CHUNK_MOST_PAGES * TL_BUFFER_PAGE_BYTES,
               "chunks are aligned to their size, and so never lie across a segment's end");

static size_t bits_size(size_t page_count)
{
    return page_count / 8;
}

static size_t front_size(size_t page_count)
{
    return tl_round_up(sizeof(struct tl_buffer_header) + 2 * bits_size(page_count),
                       TL_BUFFER_GRANULE_BYTES);
}

enum {
    LANES_BYTES = TL_BUFFER_LANES * sizeof(struct tl_lane)
};

static size_t whole_size(size_t page_count)
{
    return front_size(page_count) + LANES_BYTES + TL_BUFFER_CATALOG_BYTES +
           page_count * TL_BUFFER_PAGE_BYTES;
}

static size_t page_count_for(uint64_t bytes)
{
    return TL_MAX(bytes / TL_BUFFER_LEAST_BYTES, 1) * 64;
}

size_t tl_buffer_file_size(uint64_t bytes)
{
    return whole_size(page_count_for(bytes));
}

static void lay_out_front(struct tl_buffer *buffer, void *mapping, size_t size, size_t page_count)
{
    *buffer = (struct tl_buffer){.header = mapping, .size = size, .page_count = page_count};
    buffer->pages_taken = (_Atomic uint64_t *)(buffer->header + 1);
    buffer->pages_visible = buffer->pages_taken + page_count / 64;
}

static void lay_out_whole(struct tl_buffer *buffer, uint8_t *mapping, size_t page_count)
{
    lay_out_front(buffer, mapping, whole_size(page_count), page_count);
    uint8_t *lanes = mapping + front_size(page_count);
    tl_region_borrow(&buffer->lanes, lanes, LANES_BYTES, true);
    tl_region_borrow(&buffer->catalog, lanes + LANES_BYTES, TL_BUFFER_CATALOG_BYTES, true);
    tl_region_borrow(&buffer->pages, lanes + LANES_BYTES + TL_BUFFER_CATALOG_BYTES,
                     page_count * TL_BUFFER_PAGE_BYTES, true);
}

static int map_whole(struct tl_buffer *buffer, int file, size_t page_count)
{
    uint8_t *mapping = tl_map_unforked(file, 0, whole_size(page_count));
    if (!mapping)
        return -errno;
    lay_out_whole(buffer, mapping, page_count);
    return 0;
}

static int map_first_parts(struct tl_buffer *buffer, int file, size_t page_count)
{
    size_t lanes = front_size(page_count);
    void *front = tl_map_unforked(file, 0, lanes);
    if (!front)
        return -errno;
    if (file >= 0 && !tl_mapping_can_grow(front)) {
        munmap(front, lanes);
        return map_whole(buffer, file, page_count);
    }
    lay_out_front(buffer, front, lanes, page_count);
    bool is_mapped =
        tl_region_open(&buffer->lanes, file, lanes, LANES_BYTES) &&
        tl_region_open(&buffer->catalog, file, lanes + LANES_BYTES, TL_BUFFER_CATALOG_BYTES) &&
        tl_region_open(&buffer->pages, file, lanes + LANES_BYTES + TL_BUFFER_CATALOG_BYTES,
                       page_count * TL_BUFFER_PAGE_BYTES);
    return is_mapped ? 0 : -errno;
}

/* Reading ahead would clear many more pages than a short process ever uses. */
static bool back_exactly(struct tl_region *region, size_t bytes)
{
    madvise(tl_region_at(region, 0), bytes, MADV_RANDOM);
    bool is_backed = tl_region_back(region, bytes);
    madvise(tl_region_at(region, 0), bytes, MADV_NORMAL);
    return is_backed;
}

/* Backs enough for any one event, so that a full disk cannot keep a thread waiting for good. */
static int back_first_parts(struct tl_buffer *buffer)
{
    madvise(buffer->header, front_size(buffer->page_count), MADV_RANDOM);
    bool is_backed = tl_populate(buffer->header, front_size(buffer->page_count)) &&
                     back_exactly(&buffer->lanes, TL_BUFFER_GRANULE_BYTES) &&
                     back_exactly(&buffer->catalog, TL_BUFFER_GRANULE_BYTES) &&
                     back_exactly(&buffer->pages, TL_FIRST_SEGMENT_BYTES);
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
    *buffer = (struct tl_buffer){0};
    if (file >= 0 && ftruncate(file, (off_t)tl_buffer_file_size(bytes)) < 0)
        return -errno;
    int result = map_first_parts(buffer, file, page_count_for(bytes));
    if (result == 0 && file >= 0)
        result = back_first_parts(buffer);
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
    if (header->version == 0 || header->version > TL_BUFFER_VERSION)
        return -EPROTONOSUPPORT;
    if (header->page_count == 0 || header->page_count % 64 ||
        header->page_count > TL_BUFFER_MOST_BYTES / TL_BUFFER_PAGE_BYTES ||
        whole_size(header->page_count) != size)
        return -EBADMSG;
    lay_out_whole(buffer, bytes, header->page_count);
    buffer->lanes.backed = buffer->lanes.size;
    buffer->catalog.backed = buffer->catalog.size;
    buffer->pages.backed = buffer->pages.size;
    return 0;
}

void tl_buffer_unmap(struct tl_buffer *buffer)
{
    if (!buffer->header)
        return;
    tl_region_close(&buffer->lanes);
    tl_region_close(&buffer->catalog);
    tl_region_close(&buffer->pages);
    munmap(buffer->header, buffer->size);
    buffer->header = NULL;
}

int tl_buffer_back_like(struct tl_buffer *fresh, const struct tl_buffer *buffer)
{
    if (fresh->pages.is_borrowed)
        return -ENOMEM;
    bool is_backed = tl_region_back(&fresh->lanes, tl_region_backed(&buffer->lanes)) &&
                     tl_region_back(&fresh->catalog, tl_region_backed(&buffer->catalog)) &&
                     tl_region_back(&fresh->pages, tl_region_backed(&buffer->pages));
    return is_backed ? 0 : -ENOSPC;
}

int tl_buffer_move(struct tl_buffer *buffer, struct tl_buffer *fresh)
{
    int result = tl_buffer_back_like(fresh, buffer);
    if (result == 0)
        result = tl_region_move(&buffer->pages, &fresh->pages);
    if (result == 0)
        result = tl_region_move(&buffer->catalog, &fresh->catalog);
    if (result == 0)
        result = tl_region_move(&buffer->lanes, &fresh->lanes);
    if (result < 0)
        return result;
    memcpy(fresh->header, buffer->header, buffer->size);
    return tl_mapping_replace(buffer->header, fresh->header, buffer->size);
}

void tl_buffer_replace_after_fork(const struct tl_buffer *buffer)
{
    if (!buffer->header)
        return;
    tl_mapping_replace_after_fork(buffer->header, buffer->size);
    tl_region_replace_after_fork(&buffer->lanes);
    tl_region_replace_after_fork(&buffer->catalog);
    tl_region_replace_after_fork(&buffer->pages);
}

/* Taking every page above the cut keeps other threads from using that part and from growing it. */
bool tl_buffer_shrink(struct tl_buffer *buffer, size_t bytes)
{
    unsigned segment = tl_segment_of(TL_MAX(bytes, TL_BUFFER_LEAST_BYTES) - 1) + 1;
    size_t first = tl_segment_start(segment) / TL_BUFFER_LEAST_BYTES;
    size_t words = buffer->page_count / 64;
    size_t taken = first;
    while (taken < words &&
           atomic_compare_exchange_strong(&buffer->pages_taken[taken], &(uint64_t){0}, UINT64_MAX))
        taken++;
    if (taken == words && first < words)
        tl_region_shrink(&buffer->pages, segment);
    for (size_t word = first; word < taken; word++)
        atomic_store(&buffer->pages_taken[word], 0);
    return taken >= words;
}

void tl_buffer_limit_growth(struct tl_buffer *buffer, size_t bytes)
{
    atomic_store_explicit(&buffer->pages.limit, TL_MIN(bytes, buffer->pages.size),
                          memory_order_relaxed);
}

size_t tl_buffer_bytes_in_reach(const struct tl_buffer *buffer)
{
    size_t words = (tl_buffer_backed_pages(buffer) + 63) / 64;
    while (words && !atomic_load_explicit(&buffer->pages_taken[words - 1], memory_order_relaxed))
        words--;
    return words * TL_BUFFER_LEAST_BYTES;
}

int64_t tl_buffer_take_lane(struct tl_buffer *buffer, uint32_t tid, bool is_nested)
{
    int64_t index = tl_bitmap_take(buffer->header->lanes_taken, TL_BUFFER_LANES / 64, 1);
    if (index < 0)
        return -1;
    if (!tl_region_back(&buffer->lanes, ((size_t)index + 1) * sizeof(struct tl_lane))) {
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
    memset(lane->name, 0, sizeof lane->name);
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
    chunk->ids_extent = 0;
    chunk->ids_state = 0;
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
    if (!tl_region_back(&buffer->pages, (page + pages) * TL_BUFFER_PAGE_BYTES)) {
        tl_bitmap_give_back(buffer->pages_taken, page, pages);
        return NULL;
    }
    open_chunk(buffer, page, pages, lane, first_sequence);
    return tl_buffer_chunk(buffer, page);
}

void tl_buffer_free_chunk(struct tl_buffer *buffer, size_t page)
{
    unsigned pages = tl_buffer_chunk(buffer, page)->capacity / TL_BUFFER_PAGE_BYTES;
    tl_bitmap_give_back(buffer->pages_visible, page, 1);
    tl_bitmap_give_back(buffer->pages_taken, page, pages);
}

static size_t entry_size(size_t data_size)
{
    return sizeof(struct tl_catalog_entry) + tl_round_up(data_size, 8);
}

/* Does an entry fit in the segment at `offset`, and leave either nothing or room for padding? */
static bool fits_in_segment(size_t offset, size_t size)
{
    size_t room = tl_segment_end(tl_segment_of(offset)) - offset;
    return size == room || size + sizeof(struct tl_catalog_entry) <= room;
}

/* Returns where the next entry goes, having padded the catalog up to there; or SIZE_MAX. */
static size_t place_entry(struct tl_buffer *buffer, size_t size)
{
    size_t used = atomic_load_explicit(&buffer->header->catalog_bytes, memory_order_relaxed);
    size_t place = used;
    while (place < buffer->catalog.size && !fits_in_segment(place, size))
        place = tl_segment_end(tl_segment_of(place));
    if (!tl_region_back(&buffer->catalog, place + size))
        return SIZE_MAX;
    for (size_t end; used < place; used = end) {
        end = tl_segment_end(tl_segment_of(used));
        struct tl_catalog_entry *padding = tl_region_at(&buffer->catalog, used);
        *padding = (struct tl_catalog_entry){(uint32_t)(end - used - sizeof *padding),
                                             TL_CATALOG_PADDING, 0};
    }
    return place;
}

bool tl_buffer_catalog_add(struct tl_buffer *buffer, enum tl_catalog_kind kind, uint64_t id,
                           const void *data, size_t data_size, const char *text)
{
    size_t size = data_size + (text ? strlen(text) + 1 : 0);
    size_t place = place_entry(buffer, entry_size(size));
    if (place == SIZE_MAX)
        return false;
    struct tl_catalog_entry *entry = tl_region_at(&buffer->catalog, place);
    *entry = (struct tl_catalog_entry){(uint32_t)size, kind, id};
    memcpy(entry + 1, data, data_size);
    if (text)
        memcpy((uint8_t *)(entry + 1) + data_size, text, size - data_size);
    /* Pairs with the acquire in tl_buffer_catalog_next(). */
    atomic_store_explicit(&buffer->header->catalog_bytes, place + entry_size(size),
                          memory_order_release);
    return true;
}

const struct tl_catalog_entry *tl_buffer_catalog_next(const struct tl_buffer *buffer,
                                                      size_t *offset)
{
    size_t used = atomic_load_explicit(&buffer->header->catalog_bytes, memory_order_acquire);
    if (used > buffer->catalog.size || *offset + sizeof(struct tl_catalog_entry) > used)
        return NULL;
    const struct tl_catalog_entry *entry = tl_region_at(&buffer->catalog, *offset);
    if (entry_size(entry->size) > used - *offset)
        return NULL;
    *offset += entry_size(entry->size);
    return entry;
}

#include "format/buffer/region.h"

#include "base/bitmap.h"
#include "base/futex.h"
#include "base/kernel.h"
#include "format/buffer/layout.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

enum {
    LEAST_SYSTEM_PAGE_BYTES = 4096
};

static size_t segment_size(const struct tl_region *region, unsigned segment)
{
    return TL_MIN(tl_segment_end(segment), region->size) - tl_segment_start(segment);
}

void *tl_map_unforked(int file, size_t offset, size_t size)
{
    int flags = file >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    void *mapping =
        mmap(NULL, size, PROT_READ | PROT_WRITE, flags, file, file >= 0 ? (off_t)offset : 0);
    if (mapping == MAP_FAILED)
        return NULL;
    madvise(mapping, size, MADV_DONTFORK);
    return mapping;
}

/* A store to a hole in a file raises SIGBUS on a full disk, whereas a store by the kernel merely
 * fails. Before Linux 5.14 the only such store that changes nothing is a futex's atomic OR with 0,
 * which is also safe on a page that another thread has begun to use. */
bool tl_populate(void *start, size_t size)
{
    if (madvise(start, size, MADV_POPULATE_WRITE) == 0)
        return true;
    for (uint8_t *page = start; page < (uint8_t *)start + size; page += LEAST_SYSTEM_PAGE_BYTES)
        if (!tl_futex_or(page, 0))
            return false;
    return true;
}

/* Given an old size of 0, mremap() makes a second mapping of a shared one's file, from the same
 * offset and of any length. */
static uint8_t *map_again(void *mapping, size_t size)
{
    void *again = mremap(mapping, 0, size, MREMAP_MAYMOVE);
    return again == MAP_FAILED ? NULL : again;
}

bool tl_mapping_can_grow(void *mapping)
{
    uint8_t *again = map_again(mapping, TL_BUFFER_GRANULE_BYTES);
    return again && munmap(again, TL_BUFFER_GRANULE_BYTES) == 0;
}

/* Both ways start from a small mapping that is not locked. So in a host that has called mlockall(),
 * a segment is neither pinned nor counted against the host's limit. */
static uint8_t *map_segment(const struct tl_region *region, unsigned segment)
{
    const size_t seed_size = TL_BUFFER_GRANULE_BYTES;
    size_t size = segment_size(region, segment);
    uint8_t *seed = region->is_file ? tl_region_at(region, tl_segment_start(segment) - seed_size)
                                    : tl_map_unforked(-1, 0, seed_size);
    if (!seed)
        return NULL;
    munlock(seed, seed_size);
    if (region->is_file) {
        uint8_t *again = map_again(seed, seed_size + size);
        if (again)
            munmap(again, seed_size);
        return again ? again + seed_size : NULL;
    }
    void *grown = mremap(seed, seed_size, size, MREMAP_MAYMOVE);
    if (grown == MAP_FAILED)
        munmap(seed, seed_size);
    return grown == MAP_FAILED ? NULL : grown;
}

/* No signal handler may fork before the segment is listed, for the child would not replace it. */
static bool add_segment(struct tl_region *region, unsigned segment)
{
    uint64_t mask = 0;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &(uint64_t){UINT64_MAX}, &mask, sizeof mask);
    uint8_t *mapped = map_segment(region, segment);
    if (mapped &&
        !atomic_compare_exchange_strong(&region->segments[segment], &(uint8_t *){NULL}, mapped))
        munmap(mapped, segment_size(region, segment)); /* another thread was quicker */
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
    return mapped != NULL;
}

static bool populate(const struct tl_region *region, size_t offset, size_t size)
{
    if (region->is_file)
        return tl_populate(tl_region_at(region, offset), size);
    madvise(tl_region_at(region, offset), size, MADV_POPULATE_WRITE); /* only to save faults */
    return true;
}

bool tl_region_back(struct tl_region *region, size_t end)
{
    size_t backed = tl_region_backed(region);
    if (TL_LIKELY(end <= backed))
        return true;
    end = tl_round_up(end, TL_BUFFER_GRANULE_BYTES);
    if (end > atomic_load_explicit(&region->limit, memory_order_relaxed))
        return false;
    while (backed < end) {
        unsigned segment = tl_segment_of(backed);
        size_t step_end = TL_MIN(end, tl_segment_end(segment));
        if ((!atomic_load(&region->segments[segment]) && !add_segment(region, segment)) ||
            !populate(region, backed, step_end - backed))
            return false;
        tl_raise_mark(&region->backed, backed = step_end);
    }
    return true;
}

bool tl_region_open(struct tl_region *region, int file, size_t offset, size_t size)
{
    uint8_t *first = tl_map_unforked(file, offset, TL_FIRST_SEGMENT_BYTES);
    *region =
        (struct tl_region){.segments = {first}, .size = size, .is_file = file >= 0, .limit = size};
    return first != NULL;
}

void tl_region_borrow(struct tl_region *region, uint8_t *start, size_t size, bool is_file)
{
    *region =
        (struct tl_region){.size = size, .is_file = is_file, .is_borrowed = true, .limit = size};
    for (unsigned segment = 0; tl_segment_start(segment) < size; segment++)
        atomic_init(&region->segments[segment], start + tl_segment_start(segment));
}

static void unmap_segment(struct tl_region *region, unsigned segment)
{
    uint8_t *mapped =
        region->is_borrowed ? NULL : atomic_exchange(&region->segments[segment], NULL);
    if (mapped)
        munmap(mapped, segment_size(region, segment));
}

void tl_region_close(struct tl_region *region)
{
    for (unsigned segment = 0; segment < TL_REGION_SEGMENTS; segment++)
        unmap_segment(region, segment);
}

void tl_region_shrink(struct tl_region *region, unsigned segment)
{
    atomic_store(&region->backed, TL_MIN(tl_region_backed(region), tl_segment_start(segment)));
    for (uint8_t *mapped;
         segment < TL_REGION_SEGMENTS && (mapped = atomic_load(&region->segments[segment]));
         segment++) {
        munlock(mapped, segment_size(region, segment)); /* or the advice would be refused */
        madvise(mapped, segment_size(region, segment),
                region->is_file ? MADV_REMOVE : MADV_DONTNEED);
        unmap_segment(region, segment);
    }
}

/* The new mapping would be locked if the one that it is made from were. */
int tl_mapping_replace(void *to, void *from, size_t size)
{
    munlock(from, size);
    return mremap(from, 0, size, MREMAP_MAYMOVE | MREMAP_FIXED, to) == MAP_FAILED ? -errno : 0;
}

int tl_region_move(struct tl_region *region, const struct tl_region *fresh)
{
    size_t backed = tl_region_backed(region);
    for (unsigned segment = 0; segment < TL_REGION_SEGMENTS; segment++) {
        size_t start = tl_segment_start(segment);
        if (start >= backed) {
            unmap_segment(region, segment); /* which there was no storage for */
            continue;
        }
        uint8_t *old = tl_region_at(region, start);
        uint8_t *copy = tl_region_at(fresh, start);
        memcpy(copy, old, TL_MIN(backed, tl_segment_end(segment)) - start);
        int result = tl_mapping_replace(old, copy, segment_size(region, segment));
        if (result < 0)
            return result;
    }
    return 0;
}

void tl_mapping_replace_after_fork(void *start, size_t size)
{
    (void)!mmap(start, size, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);
}

void tl_region_replace_after_fork(const struct tl_region *region)
{
    for (unsigned segment = 0; !region->is_borrowed && segment < TL_REGION_SEGMENTS; segment++) {
        uint8_t *mapped = atomic_load(&region->segments[segment]);
        if (mapped)
            tl_mapping_replace_after_fork(mapped, segment_size(region, segment));
    }
}

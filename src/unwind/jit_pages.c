/* A count of ranges for each page, in a table of two levels whose parts are never freed. */
#include "unwind/jit_pages.h"

#include "base/memory.h"
#include "unwind/machine.h"

#include <errno.h>
#include <stdatomic.h>

#define ADDRESS_LIMIT TL_BIT(48)
#define REGION_PAGES TL_BIT(22)

typedef _Atomic uint16_t page_count;

static _Atomic(page_count *) regions[ADDRESS_LIMIT / TL_PAGE_BYTES / REGION_PAGES];

static page_count *count_of(uint64_t page)
{
    /* Pairs with the release in tl_jit_pages_add(), so the region is there to be read. */
    page_count *region = atomic_load_explicit(&regions[page / REGION_PAGES], memory_order_acquire);
    return region ? &region[page % REGION_PAGES] : NULL;
}

/* Relaxed: a JIT registers code before it lets any thread run it, and that orders the two. */
static void change_counts(uint64_t start, uint64_t size, uint16_t change)
{
    for (uint64_t page = start / TL_PAGE_BYTES; page <= (start + size - 1) / TL_PAGE_BYTES; page++)
        atomic_fetch_add_explicit(count_of(page), change, memory_order_relaxed);
}

int tl_jit_pages_add(uint64_t start, uint64_t size)
{
    if (!size || start >= ADDRESS_LIMIT || size > ADDRESS_LIMIT - start)
        return -EINVAL;
    for (uint64_t page = start / TL_PAGE_BYTES; page <= (start + size - 1) / TL_PAGE_BYTES;
         page++) {
        if (count_of(page))
            continue;
        page_count *region = tl_memory_grow(NULL, 0, REGION_PAGES * sizeof *region);
        if (!region)
            return -ENOMEM;
        atomic_store_explicit(&regions[page / REGION_PAGES], region, memory_order_release);
    }
    change_counts(start, size, 1);
    return 0;
}

void tl_jit_pages_remove(uint64_t start, uint64_t size)
{
    change_counts(start, size, (uint16_t)-1);
}

bool tl_jit_pages_hold(uint64_t address)
{
    page_count *count = address < ADDRESS_LIMIT ? count_of(address / TL_PAGE_BYTES) : NULL;
    return count && atomic_load_explicit(count, memory_order_relaxed) != 0;
}

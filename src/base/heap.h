/* A min-heap, for merging by time. Entries with equal keys come out in order of value. */
#ifndef TL_BASE_HEAP_H
#define TL_BASE_HEAP_H

#include "base/bytes.h"

struct tl_heap_entry {
    uint64_t key;
    uint64_t value;
};

/* Zeroed, it is empty. */
struct tl_heap {
    struct tl_bytes entries;
};

void tl_heap_free(struct tl_heap *heap);

/* False if memory ran out. */
bool tl_heap_push(struct tl_heap *heap, uint64_t key, uint64_t value);

/* Returns the least entry, or NULL. */
static inline const struct tl_heap_entry *tl_heap_top(const struct tl_heap *heap)
{
    return heap->entries.size ? TL_BYTES_ITEMS(&heap->entries, struct tl_heap_entry) : NULL;
}

/* These two need a top. */
void tl_heap_pop(struct tl_heap *heap);
void tl_heap_rekey_top(struct tl_heap *heap, uint64_t key);

#endif

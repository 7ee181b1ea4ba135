/* Arrays of records that are all of one size: one with a record for each key, and one that keeps
 * only the greatest. Pointers into either last until it next gains a record. */
#ifndef TL_ANALYSIS_RECORDS_H
#define TL_ANALYSIS_RECORDS_H

#include "base/heap.h"
#include "base/table.h"

/* Zeroed, it is empty. */
struct tl_records {
    struct tl_table numbers; /* from 1 */
    struct tl_bytes items;
};

void tl_records_free(struct tl_records *records);

/* Returns the key's record, which starts as zeros, or NULL if memory ran out. */
void *tl_records_get(struct tl_records *records, uint64_t key, size_t size);

/* Zeroed, it is empty. Its items are in no order. */
struct tl_greatest {
    struct tl_heap ranks;
    struct tl_bytes items; /* `failed` if memory ran out */
};

void tl_greatest_free(struct tl_greatest *greatest);

/* Returns where to put a record of this rank, or NULL if `limit` others are at least as great. The
 * place holds zeros, or the record that it displaces. */
void *tl_greatest_admit(struct tl_greatest *greatest, uint64_t rank, size_t limit, size_t size);

/* Runs the statement that follows with `item` pointing to each element of a struct tl_bytes. */
#define TL_EACH_ITEM(type, item, bytes)                                       \
    for (type *item = TL_BYTES_ITEMS(bytes, type),                            \
              *item##_end = item ? item + TL_BYTES_COUNT(bytes, type) : NULL; \
         item != item##_end; item++)

void tl_items_sort(struct tl_bytes *items, size_t size, int (*compare)(const void *, const void *));

/* For such a comparison. */
static inline int tl_order(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

#endif

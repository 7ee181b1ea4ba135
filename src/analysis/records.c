#include "analysis/records.h"

#include <stdlib.h>

void tl_records_free(struct tl_records *records)
{
    tl_table_free(&records->numbers);
    tl_bytes_free(&records->items);
}

void *tl_records_get(struct tl_records *records, uint64_t key, size_t size)
{
    uint64_t *number = tl_table_put(&records->numbers, key);
    if (!number || (!*number && !tl_bytes_extend(&records->items, size)))
        return NULL;
    if (!*number)
        *number = records->items.size / size;
    return records->items.data + (*number - 1) * size;
}

void tl_greatest_free(struct tl_greatest *greatest)
{
    tl_heap_free(&greatest->ranks);
    tl_bytes_free(&greatest->items);
}

void *tl_greatest_admit(struct tl_greatest *greatest, uint64_t rank, size_t limit, size_t size)
{
    size_t count = TL_BYTES_COUNT(&greatest->ranks.entries, struct tl_heap_entry);
    if (count < limit) {
        greatest->items.failed |= !tl_heap_push(&greatest->ranks, rank, count);
        return greatest->items.failed ? NULL : tl_bytes_extend(&greatest->items, size);
    }
    const struct tl_heap_entry *least = tl_heap_top(&greatest->ranks);
    if (rank <= least->key || greatest->items.failed)
        return NULL;
    void *item = greatest->items.data + least->value * size;
    tl_heap_rekey_top(&greatest->ranks, rank);
    return item;
}

void tl_items_sort(struct tl_bytes *items, size_t size, int (*compare)(const void *, const void *))
{
    if (items->size)
        qsort(items->data, items->size / size, size, compare);
}

/* Open addressing with linear probing, at most half full. */
#include "base/table.h"

#include "base/memory.h"
#include "base/scan.h"

static uint64_t mix(uint64_t value)
{
    value = (value ^ value >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    return value ^ value >> 32;
}

uint64_t tl_hash(const void *data, size_t size)
{
    uint64_t hash = mix(size);
    struct tl_scan scan = tl_scan_of(data, size);
    /* Every recorded stack is hashed, so the bulk takes one multiplication for two words. */
    for (; tl_scan_left(&scan) > 16; scan.at += 16) {
        __extension__ unsigned __int128 product =
            tl_load_u64(scan.at) ^ UINT64_C(0xa0761d6478bd642f);
        product *= tl_load_u64(scan.at + 8) ^ hash;
        hash = (uint64_t)product ^ (uint64_t)(product >> 64);
    }
    while (tl_scan_left(&scan))
        hash = mix(hash ^ tl_scan_unsigned(&scan, TL_MIN(tl_scan_left(&scan), 8)));
    return hash;
}

void tl_table_free(struct tl_table *table)
{
    tl_memory_free(table->slots, table->capacity * sizeof *table->slots);
    *table = (struct tl_table){0};
}

void tl_table_clear(struct tl_table *table)
{
    if (table->count)
        memset(table->slots, 0, table->capacity * sizeof *table->slots);
    table->count = 0;
}

/* The key's slot, or the free one where it belongs. */
static struct tl_table_slot *find(const struct tl_table *table, uint64_t key)
{
    for (size_t at = mix(key);; at++) {
        struct tl_table_slot *slot = &table->slots[at & (table->capacity - 1)];
        if (!slot->used || slot->key == key)
            return slot;
    }
}

bool tl_table_reserve(struct tl_table *table, size_t count)
{
    if (count <= table->capacity / 2)
        return true;
    struct tl_table grown = {.capacity = 16, .count = table->count};
    while (grown.capacity / 2 < count)
        grown.capacity *= 2;
    grown.slots = tl_memory_grow(NULL, 0, grown.capacity * sizeof *grown.slots);
    if (!grown.slots)
        return false;
    for (size_t i = 0; i < table->capacity; i++)
        if (table->slots[i].used)
            *find(&grown, table->slots[i].key) = table->slots[i];
    tl_table_free(table);
    *table = grown;
    return true;
}

bool tl_table_keep_off_heap(struct tl_table *table)
{
    return tl_table_reserve(table, TL_MEMORY_PAGED_BYTES / sizeof *table->slots / 2 + 1);
}

uint64_t *tl_table_get(const struct tl_table *table, uint64_t key)
{
    struct tl_table_slot *slot = table->count ? find(table, key) : NULL;
    return slot && slot->used ? &slot->value : NULL;
}

uint64_t *tl_table_put(struct tl_table *table, uint64_t key)
{
    if (!tl_table_reserve(table, table->count + 1))
        return NULL;
    struct tl_table_slot *slot = find(table, key);
    if (!slot->used) {
        *slot = (struct tl_table_slot){key, 0, true};
        table->count++;
    }
    return &slot->value;
}

void tl_table_remove(struct tl_table *table, uint64_t key)
{
    if (!tl_table_get(table, key))
        return;
    struct tl_table_slot *slot = find(table, key);
    slot->used = false;
    table->count--;
    /* The slots that follow may have probed past this one: place them anew. */
    for (size_t at = (size_t)(slot - table->slots) + 1;; at++) {
        slot = &table->slots[at & (table->capacity - 1)];
        struct tl_table_slot moved = *slot;
        if (!moved.used)
            return;
        slot->used = false;
        *find(table, moved.key) = moved;
    }
}

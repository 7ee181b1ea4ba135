/* Numbers distinct byte strings from 0, in order of first appearance, and keeps one copy of each.
 */
#ifndef TL_BASE_INTERN_H
#define TL_BASE_INTERN_H

#include "base/arena.h"
#include "base/bytes.h"
#include "base/table.h"

struct tl_interned {
    const void *data; /* aligned to 8, followed by a NUL, and in place until the set is freed */
    size_t size;
};

/* Zeroed, it is empty. */
struct tl_intern {
    struct tl_table by_hash;
    struct tl_bytes entries; /* struct tl_interned */
    struct tl_arena copies;
};

void tl_intern_free(struct tl_intern *set);
void tl_intern_clear(struct tl_intern *set);

/* As tl_bytes_keep_off_heap(). */
bool tl_intern_keep_off_heap(struct tl_intern *set);

/* Returns the string's number, which equals the count before the call if it is new, or -ENOMEM. */
int64_t tl_intern_add(struct tl_intern *set, const void *data, size_t size);

/* Returns the string's number, or -ENOENT. */
int64_t tl_intern_find(const struct tl_intern *set, const void *data, size_t size);

static inline size_t tl_intern_count(const struct tl_intern *set)
{
    return TL_BYTES_COUNT(&set->entries, struct tl_interned);
}

static inline struct tl_interned tl_intern_at(const struct tl_intern *set, size_t number)
{
    return TL_BYTES_ITEMS(&set->entries, struct tl_interned)[number];
}

#endif

/* Ranges arrive between look-ups, so they are hashed rather than sorted. The address space is cut
 * into cells of several sizes, and a range is listed in the one or two cells that it touches of the
 * smallest size that is as large as itself. */
#include "base/code_ranges.h"

enum {
    LEAST_SHIFT = 8,
    SHIFT_STEP = 4,
    MOST_SHIFT = 48
};

struct link {
    struct tl_sighting sighting;
    uint64_t next; /* 1 + an index, or 0; lists run from the last added to the first */
};

/* Cells may share a key, since every sighting found is checked. */
static uint64_t key_of(uint32_t pid, uint64_t shift, uint64_t address)
{
    return (address >> shift << 6 | shift) ^ (uint64_t)pid << 42;
}

void tl_code_ranges_free(struct tl_code_ranges *ranges)
{
    tl_table_free(&ranges->cells);
    tl_bytes_free(&ranges->links);
}

bool tl_code_ranges_keep_off_heap(struct tl_code_ranges *ranges)
{
    return tl_table_keep_off_heap(&ranges->cells) && tl_bytes_keep_off_heap(&ranges->links);
}

static bool list_in(struct tl_code_ranges *ranges, uint64_t key, const struct tl_sighting *sighting)
{
    uint64_t *first = tl_table_put(&ranges->cells, key);
    struct link *link = first ? tl_bytes_extend(&ranges->links, sizeof *link) : NULL;
    if (link) {
        *link = (struct link){*sighting, *first};
        *first = TL_BYTES_COUNT(&ranges->links, struct link);
    }
    return link;
}

bool tl_code_ranges_add(struct tl_code_ranges *ranges, const struct tl_sighting *sighting)
{
    if (sighting->size == 0 || sighting->size > TL_BIT(MOST_SHIFT))
        return true;
    uint64_t shift = LEAST_SHIFT;
    while (TL_BIT(shift) < sighting->size)
        shift += SHIFT_STEP;
    ranges->shifts |= TL_BIT(shift);
    uint64_t first = key_of(sighting->pid, shift, sighting->start);
    uint64_t last = key_of(sighting->pid, shift, sighting->start + sighting->size - 1);
    return list_in(ranges, first, sighting) && (last == first || list_in(ranges, last, sighting));
}

/* At one instant, the unloading of old code comes before the loading of new. */
static bool follows(const struct tl_sighting *a, const struct tl_sighting *b)
{
    return a->time_ns != b->time_ns ? a->time_ns > b->time_ns : a->kind < b->kind;
}

void *tl_code_ranges_find(const struct tl_code_ranges *ranges, uint32_t pid, uint64_t time_ns,
                          uint64_t address, struct tl_period *same)
{
    const struct link *links = TL_BYTES_ITEMS(&ranges->links, struct link);
    const struct tl_sighting *before = NULL;
    const struct tl_sighting *after = NULL;
    TL_EACH_BIT (shift, ranges->shifts) {
        const uint64_t *first = tl_table_get(&ranges->cells, key_of(pid, shift, address));
        for (uint64_t number = first ? *first : 0; number; number = links[number - 1].next) {
            const struct tl_sighting *seen = &links[number - 1].sighting;
            if (seen->pid != pid || address - seen->start >= seen->size)
                continue;
            if (seen->time_ns <= time_ns)
                before = !before || follows(seen, before) ? seen : before;
            else
                after = !after || follows(after, seen) ? seen : after;
        }
    }
    same->from_ns = before ? TL_MAX(same->from_ns, before->time_ns) : same->from_ns;
    same->to_ns = after ? TL_MIN(same->to_ns, after->time_ns - 1) : same->to_ns;
    if (before && before->kind != TL_SIGHTING_UNLOAD)
        return before->what;
    /* Code may run a moment before its load is reported, but not before its predecessor's unload.
     */
    return after && (!before || after->kind != TL_SIGHTING_LOAD) ? after->what : NULL;
}

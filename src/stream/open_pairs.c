#include "stream/open_pairs.h"

#include "base/clock.h"

/* The search for a pair of the same thread goes no further back. */
enum {
    MOST_SEARCHED = 1024
};

struct pair {
    uint64_t tid;
    uint64_t time_ns;
    uint32_t next; /* the key's next older pair, or the next free one */
};

static struct pair *pair_at(const struct tl_open_pairs *open, uint64_t number)
{
    return &TL_BYTES_ITEMS(&open->pairs, struct pair)[number - 1];
}

bool tl_open_pairs_prepare(struct tl_open_pairs *open)
{
    return tl_table_keep_off_heap(&open->newest) && tl_bytes_keep_off_heap(&open->pairs);
}

void tl_open_pairs_free(struct tl_open_pairs *open)
{
    tl_table_free(&open->newest);
    tl_bytes_free(&open->pairs);
}

/* Returns 0 if memory ran out. */
static uint32_t take_free(struct tl_open_pairs *open)
{
    uint32_t number = open->first_free;
    if (number) {
        open->first_free = pair_at(open, number)->next;
        return number;
    }
    if (TL_BYTES_COUNT(&open->pairs, struct pair) == TL_MOST_OPEN_PAIRS) {
        tl_table_clear(&open->newest);
        open->pairs.size = 0;
    }
    if (!tl_bytes_extend(&open->pairs, sizeof(struct pair)))
        return 0;
    return (uint32_t)TL_BYTES_COUNT(&open->pairs, struct pair);
}

bool tl_open_pairs_begin(struct tl_open_pairs *open, uint64_t key, uint64_t tid, uint64_t time_ns)
{
    uint32_t number = take_free(open);
    uint64_t *newest = number ? tl_table_put(&open->newest, key) : NULL;
    if (!newest)
        return false;
    *pair_at(open, number) = (struct pair){tid, time_ns, (uint32_t)*newest};
    *newest = number;
    return true;
}

/* Returns the link to the pair, in the list that `first` leads to. */
static uint32_t *find_link(const struct tl_open_pairs *open, uint32_t *first, uint64_t tid)
{
    uint32_t *link = first;
    for (int left = MOST_SEARCHED; left && *link; left--, link = &pair_at(open, *link)->next)
        if (pair_at(open, *link)->tid == tid)
            return link;
    return first;
}

uint64_t tl_open_pairs_end(struct tl_open_pairs *open, uint64_t key, uint64_t tid)
{
    uint64_t *newest = tl_table_get(&open->newest, key);
    if (!newest)
        return TL_NEVER;
    uint32_t first = (uint32_t)*newest;
    uint32_t *link = find_link(open, &first, tid);
    uint32_t number = *link;
    struct pair *pair = pair_at(open, number);
    *link = pair->next;
    pair->next = open->first_free;
    open->first_free = number;
    *newest = first;
    if (!first)
        tl_table_remove(&open->newest, key);
    return pair->time_ns;
}

void tl_open_pairs_distrust(struct tl_open_pairs *open, uint64_t tid)
{
    for (size_t number = TL_BYTES_COUNT(&open->pairs, struct pair); number; number--)
        if (pair_at(open, number)->tid == tid)
            pair_at(open, number)->time_ns = TL_NEVER;
}

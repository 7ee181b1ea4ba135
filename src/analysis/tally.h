/* Sums by key: bytes by type, wait time by lock, and so on. */
#ifndef TL_ANALYSIS_TALLY_H
#define TL_ANALYSIS_TALLY_H

#include "analysis/records.h"
#include "base/intern.h"

struct tl_amount {
    uint64_t count;
    uint64_t weight; /* of all of them */
    uint64_t most;   /* the weight of the heaviest */
};

static inline struct tl_amount tl_amount_of(uint64_t weight)
{
    return (struct tl_amount){1, weight, weight};
}

static inline void tl_amount_add(struct tl_amount *sum, struct tl_amount more)
{
    sum->count += more.count;
    sum->weight += more.weight;
    sum->most = TL_MAX(sum->most, more.most);
}

struct tl_sum {
    const void *key; /* the tally's copy, aligned to 8 and followed by a NUL */
    struct tl_amount amount;
    size_t number; /* in order of first appearance */
};

/* Zeroed, it is empty. */
struct tl_tally {
    struct tl_intern keys;
    struct tl_bytes sums; /* struct tl_sum */
    struct tl_amount total;
};

void tl_tally_free(struct tl_tally *tally);

/* A key must have no padding. False if memory ran out. */
bool tl_tally_add(struct tl_tally *tally, const void *key, size_t size, struct tl_amount amount);
bool tl_tally_add_all(struct tl_tally *tally, const struct tl_tally *more);

/* Puts the heaviest first, and equals in order of appearance. Nothing may be added after that. */
void tl_tally_sort(struct tl_tally *tally);

/* Runs the statement that follows with `sum` pointing to each sum in turn. */
#define TL_EACH_SUM(sum, tally) TL_EACH_ITEM (const struct tl_sum, sum, &(tally)->sums)

/* NULL if it is empty. */
static inline const struct tl_sum *tl_tally_first(const struct tl_tally *tally)
{
    return tally->sums.size ? TL_BYTES_ITEMS(&tally->sums, struct tl_sum) : NULL;
}

#endif

#include "analysis/tally.h"

void tl_tally_free(struct tl_tally *tally)
{
    tl_intern_free(&tally->keys);
    tl_bytes_free(&tally->sums);
}

bool tl_tally_add(struct tl_tally *tally, const void *key, size_t size, struct tl_amount amount)
{
    int64_t number = tl_intern_add(&tally->keys, key, size);
    struct tl_sum *sum =
        number < 0 ? NULL : tl_bytes_element(&tally->sums, (size_t)number, sizeof *sum);
    if (!sum)
        return false;
    sum->number = (size_t)number;
    sum->key = tl_intern_at(&tally->keys, sum->number).data;
    tl_amount_add(&sum->amount, amount);
    tl_amount_add(&tally->total, amount);
    return true;
}

bool tl_tally_add_all(struct tl_tally *tally, const struct tl_tally *more)
{
    TL_EACH_SUM (sum, more)
        if (!tl_tally_add(tally, sum->key, tl_intern_at(&more->keys, sum->number).size,
                          sum->amount))
            return false;
    return true;
}

static int by_weight(const void *left, const void *right)
{
    const struct tl_sum *a = left;
    const struct tl_sum *b = right;
    int order = tl_order(b->amount.weight, a->amount.weight);
    return order ? order : tl_order(a->number, b->number);
}

void tl_tally_sort(struct tl_tally *tally)
{
    tl_items_sort(&tally->sums, sizeof(struct tl_sum), by_weight);
}

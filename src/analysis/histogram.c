/* A bucket holds the values that agree in their eight leading bits, and stands for their middle. */
#include "analysis/histogram.h"

enum {
    FRACTION_BITS = 7
};

static size_t bucket_of(uint64_t value)
{
    int shift = 63 - __builtin_clzll(value | TL_BIT(FRACTION_BITS)) - FRACTION_BITS;
    return ((size_t)shift << FRACTION_BITS) + (value >> shift);
}

static uint64_t middle_of(size_t bucket)
{
    size_t shift = TL_MAX(bucket >> FRACTION_BITS, 1) - 1;
    return ((bucket - (shift << FRACTION_BITS)) << shift) + TL_BIT(shift) / 2;
}

void tl_histogram_free(struct tl_histogram *histogram)
{
    tl_bytes_free(&histogram->buckets);
}

bool tl_histogram_add(struct tl_histogram *histogram, uint64_t value)
{
    uint64_t *count = tl_bytes_element(&histogram->buckets, bucket_of(value), sizeof *count);
    if (!count)
        return false;
    ++*count;
    histogram->least = histogram->total.count ? TL_MIN(histogram->least, value) : value;
    tl_amount_add(&histogram->total, tl_amount_of(value));
    return true;
}

uint64_t tl_histogram_percentile(const struct tl_histogram *histogram, unsigned percent)
{
    uint64_t rank = (histogram->total.count * percent + 99) / 100;
    if (rank >= histogram->total.count)
        return histogram->total.most;
    if (rank <= 1)
        return histogram->least;
    const uint64_t *counts = TL_BYTES_ITEMS(&histogram->buckets, uint64_t);
    size_t bucket = 0;
    for (uint64_t seen = counts[0]; seen < rank;)
        seen += counts[++bucket];
    uint64_t middle = middle_of(bucket);
    return TL_MIN(TL_MAX(middle, histogram->least), histogram->total.most);
}

#include "export/text/gaps.h"

#include "export/escape.h"
#include "export/numbers.h"
#include "export/units.h"

enum {
    MOST_WARNINGS = 5
};

static uint64_t length_of(const struct tl_gap *gap)
{
    return gap->utc.to_ns - gap->utc.from_ns;
}

void tl_put_gap(struct tl_bytes *out, const struct tl_gap *gap)
{
    tl_bytes_text(out, "from ");
    tl_put_utc(out, (int64_t)(gap->utc.from_ns / TL_SECOND),
               (uint32_t)(gap->utc.from_ns % TL_SECOND / TL_MILLISECOND), 3);
    tl_bytes_printf(out, " for %s, ", tl_format_duration(length_of(gap)).text);
    tl_put_printable(out, gap->reason);
}

/* The longest go first, but those of unseen CPU time last. */
static int compare_gaps(const void *a, const void *b)
{
    int order = tl_gap_is_of_unseen_cpu(a) - tl_gap_is_of_unseen_cpu(b);
    return order ? order : (length_of(a) < length_of(b)) - (length_of(a) > length_of(b));
}

void tl_put_gap_warnings(struct tl_bytes *out, const struct tl_processes *processes,
                         struct tl_period utc)
{
    TL_VECTOR(struct tl_gap) gaps = {0};
    for (size_t i = 0; processes && i < processes->gaps.count; i++) {
        struct tl_gap gap = processes->gaps.items[i];
        gap.utc.from_ns = TL_MAX(gap.utc.from_ns, utc.from_ns);
        gap.utc.to_ns = TL_MIN(gap.utc.to_ns, utc.to_ns ? utc.to_ns : TL_NEVER);
        if (gap.utc.from_ns < gap.utc.to_ns)
            TL_VECTOR_PUSH(&gaps, gap);
    }
    TL_VECTOR_SORT(&gaps, compare_gaps);
    size_t shown = 0;
    for (bool is_last = false; !is_last && shown < TL_MIN(gaps.count, MOST_WARNINGS); shown++) {
        tl_bytes_text(out, "There is a gap: ");
        tl_put_gap(out, &gaps.items[shown]);
        tl_bytes_text(out, out->size && out->data[out->size - 1] == '.' ? " " : ". ");
        is_last = tl_gap_is_of_unseen_cpu(&gaps.items[shown]);
    }
    if (gaps.count > shown)
        tl_bytes_printf(out, "'tapline stats' lists all %s gaps. ",
                        tl_format_count(gaps.count).text);
    out->failed |= gaps.failed;
    TL_VECTOR_FREE(&gaps);
}

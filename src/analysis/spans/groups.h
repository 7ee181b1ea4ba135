/* Sorts spans into groups: by name and, on request, by the values of some of their fields. */
#ifndef TL_ANALYSIS_SPANS_GROUPS_H
#define TL_ANALYSIS_SPANS_GROUPS_H

#include "analysis/histogram.h"
#include "analysis/topic.h"
#include "facts/picker.h"

struct tl_span_group {
    const char *name;
    const struct tl_value *values; /* one for each field; NULL for the group of all the rest */
    uint64_t starts;               /* within the chosen time, that found no Stop */
    uint64_t stops;                /* the same, that found no Start */
    uint64_t unfinished;           /* those of `starts` that were open at the end */
    bool has_stray_by_thread;
    bool is_idle;    /* some of its spans only waited for work */
    uint32_t number; /* in order of appearance */
    struct tl_histogram durations;
};

struct tl_field_picker {
    bool is_prepared;
    struct tl_picker picker;
};

/* Zeroed and given `analysis`, it is empty. */
struct tl_span_groups {
    struct tl_analysis *analysis;
    TL_VECTOR(struct tl_span_group) all;
    TL_VECTOR(uint32_t) by_kind; /* from 1: the one group of a name, or that of its rest */
    struct tl_intern keys;       /* each a kind and the values' texts */
    TL_VECTOR(uint32_t) by_key;  /* from 1 */
    TL_VECTOR(struct tl_field_picker) pickers; /* by schema index */
    uint32_t found_fields;                     /* a bit for each that some span had */
    bool has_unpaired;
    struct tl_bytes key;
};

void tl_span_groups_free(struct tl_span_groups *groups);

/* The general case of tl_span_group_of(). */
struct tl_span_group *tl_span_groups_search(struct tl_span_groups *groups, uint32_t kind,
                                            const char *name, const struct tapline_event *start,
                                            const struct tapline_event *stop);

/* Returns the group of a span with these events, either of which may be NULL. A field is taken from
 * the Start if that has it. The pointer lasts until the next call, and is NULL if memory ran out.
 */
static inline struct tl_span_group *tl_span_group_of(struct tl_span_groups *groups, uint32_t kind,
                                                     const char *name,
                                                     const struct tapline_event *start,
                                                     const struct tapline_event *stop)
{
    if (kind < groups->by_kind.count && groups->by_kind.items[kind] &&
        !groups->analysis->options.span_fields.count)
        return &groups->all.items[groups->by_kind.items[kind] - 1];
    return tl_span_groups_search(groups, kind, name, start, stop);
}

/* Adds the listing by_span, and says if a field was never found. No group may be added after it. */
void tl_span_groups_list(struct tl_span_groups *groups, struct tl_result *result);

#endif

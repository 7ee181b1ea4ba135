/* What else happened during a span: the pauses, waits, samples and starvation that may explain it.
 */
#ifndef TL_ANALYSIS_TOPICS_OVERLAPS_H
#define TL_ANALYSIS_TOPICS_OVERLAPS_H

#include "analysis/analysis.h"
#include "analysis/topics/open_spans.h"

/* Zeroed, it is empty. It owns its two events. */
struct tl_slow_span {
    struct tl_kept_event *start;
    struct tl_kept_event *stop;
    struct tl_bytes overlaps;
    bool is_partial; /* the history no longer reached back to its start */
};

static inline uint64_t tl_slow_span_duration(const struct tl_slow_span *span)
{
    return span->stop->event.time_ns - span->start->event.time_ns;
}

/* Leaves it empty. */
void tl_slow_span_free(struct tl_slow_span *span);

/* The latest intervals. Kinds are kept apart, so that a storm of one does not push out the rest.
 * Zeroed, it is empty. */
struct tl_history {
    struct tl_ring {
        struct tl_bytes entries;
        uint64_t added;
        uint64_t horizon_ns;
    } waits, samples, others;
};

void tl_history_free(struct tl_history *history);

/* These three return false if memory ran out. */
bool tl_history_add(struct tl_history *history, const struct tl_interval *interval);

/* For a span that has just ended. */
bool tl_slow_span_recall(struct tl_slow_span *span, const struct tl_history *history);

/* For an interval that ends after the span did. */
bool tl_slow_span_note(struct tl_slow_span *span, const struct tl_interval *interval);

/* Once stacks have names: returns the overlaps, the most telling first, or NULL if memory ran out.
 * Unless `result` is NULL, it also gets a finding on them. */
const struct tl_listing *tl_slow_span_explain(const struct tl_slow_span *span,
                                              struct tl_analysis *analysis,
                                              struct tl_result *result);

/* Is it an id that .NET made, which lists the activities that it lies within? */
bool tl_activity_is_path(const struct tapline_guid *activity, uint32_t pid);

#endif

/* An analysis listens to a trace's facts, and ends with a result for each chosen topic. This file
 * has its state and the time that it is about; analysis/run.h runs it. */
#ifndef TL_ANALYSIS_ANALYSIS_H
#define TL_ANALYSIS_ANALYSIS_H

#include "analysis/process_counts.h"
#include "analysis/result.h"
#include "analysis/span_focus.h"
#include "analysis/stats.h"
#include "analysis/tally.h"
#include "facts/context.h"

/* In the order that the overview has for topics without an incident. */
enum tl_topic_id {
    TL_TOPIC_SPANS,
    TL_TOPIC_HEAP,
    TL_TOPIC_GC,
    TL_TOPIC_LOCKS,
    TL_TOPIC_THREADPOOL,
    TL_TOPIC_CPU,
    TL_TOPIC_WAITS,
    TL_TOPIC_ALLOC,
    TL_TOPIC_EXCEPTIONS,
    TL_TOPIC_JIT,
    TL_TOPIC_COUNT
};

#define TL_ALL_TOPICS (TL_BIT(TL_TOPIC_COUNT) - 1)

#define TL_MOST_SPAN_FIELDS 8

struct tl_analysis_options {
    uint64_t topics;         /* TL_BIT(enum tl_topic_id) of each */
    uint64_t from_ns;        /* since the trace's start */
    uint64_t to_ns;          /* the same; UINT64_MAX has no limit */
    struct tl_period utc;    /* those two, if they were chosen by the clock; or else zeros */
    bool keeps_overwritten;  /* count what is left of the time that a flight recorder overwrote */
    bool wall;               /* cpu counts waiting threads too */
    bool wants_lines;        /* cpu lists source lines */
    tl_patterns span_fields; /* the names of those that spans are grouped by */
    struct tl_focus_choice focus;
};

/* One fact's part in a profile, for a view that shows the profile of any stretch of time or span.
 */
struct tl_weighing {
    const struct tl_stack_profile *profile;
    uint32_t source; /* for tl_stack_profile_place(), once the profile is finished */
    const struct tl_fact *fact;
    uint64_t weight; /* within the chosen time */
};

/* Zero it, set `options`, and add any further listeners to `facts`. It must not move after that. */
struct tl_analysis {
    struct tl_analysis_options options;
    struct tl_facts facts; /* its `failed` stands for the whole analysis */
    void (*take_weighing)(void *context, const struct tl_weighing *weighing); /* or NULL */
    void *weighing_context;

    /* Optional: a listener that is limited to the chosen spans, as a topic is. */
    struct tl_fact_listener guest;
    uint64_t guest_facts; /* TL_BIT(enum tl_fact_kind) of each */

    /* The chosen time, on the events' clock. At the end it shrinks to what the trace covers. */
    uint64_t from_ns;
    uint64_t to_ns;
    bool has_all_events; /* no choice of time, process or thread leaves any out */

    /* What it found. */
    uint64_t covered_ns;    /* how much of that time any process was being recorded */
    uint64_t sampled_ns;    /* and how much of that its CPU time was being counted */
    uint32_t process_count; /* of those that were */
    uint32_t host_count;
    struct tl_instances instances; /* of all its processes */
    bool has_shared_pids;
    struct tl_focus_outcome focused;
    struct tl_stats stats; /* events in the chosen time, and all losses */
    struct tl_result results[TL_TOPIC_COUNT];
    enum tl_topic_id order[TL_TOPIC_COUNT]; /* all topics, that with the gravest incident first */

    void *states[TL_TOPIC_COUNT];     /* the topics' own */
    struct tl_span_focus *span_focus; /* or NULL */
    struct tl_arena arena;
};

/* A flight recorder keeps only a quiet thread's events of the time that it has overwritten. */
static inline bool tl_analysis_skips_overwritten(const struct tl_analysis *analysis)
{
    return analysis->facts.info->complete_from_ns && !analysis->options.keeps_overwritten;
}

/* How much of a period lies within the chosen time, for one process. */
uint64_t tl_analysis_clip(const struct tl_analysis *analysis, uint32_t process,
                          struct tl_period period);

bool tl_analysis_is_covered(const struct tl_analysis *analysis, uint32_t process,
                            struct tl_period period);

/* Does a period, which may be an instant, touch the chosen time? */
static inline bool tl_analysis_touches(const struct tl_analysis *analysis, uint32_t process,
                                       struct tl_period period)
{
    return period.to_ns >= analysis->from_ns && period.from_ns <= analysis->to_ns &&
           (!tl_analysis_skips_overwritten(analysis) ||
            tl_analysis_is_covered(analysis, process, period));
}

/* Does a sample say in which stretch its CPU time was used? */
static inline bool tl_fact_has_stretch(const struct tl_fact *fact)
{
    return fact->kind == TL_FACT_SAMPLE &&
           fact->sample.stretch.to_ns > fact->sample.stretch.from_ns;
}

/* The time that the fact stands for. */
static inline struct tl_period tl_fact_period(const struct tl_fact *fact)
{
    if (tl_fact_has_stretch(fact))
        return fact->sample.stretch;
    return (struct tl_period){fact->start_ns, fact->end_ns};
}

/* Is it of a chosen process and thread? */
bool tl_analysis_is_in_focus(const struct tl_analysis *analysis, const struct tl_fact *fact);

/* Listeners hear of the whole trace, and ask this of each fact. */
static inline bool tl_analysis_includes(const struct tl_analysis *analysis,
                                        const struct tl_fact *fact)
{
    const struct tl_focus_choice *focus = &analysis->options.focus;
    return tl_analysis_touches(analysis, fact->process, tl_fact_period(fact)) &&
           (!tl_focus_is_on_threads(focus) || tl_analysis_is_in_focus(analysis, fact));
}

/* While a TL_FACT_SPAN is being emitted: is that span among those that the analysis is about? */
static inline bool tl_analysis_includes_span(const struct tl_analysis *analysis,
                                             const struct tl_fact *span)
{
    return tl_analysis_includes(analysis, span) &&
           (!analysis->span_focus || tl_span_focus_has_ending(analysis->span_focus));
}

/* The part of a wait's time that lies within the chosen time, as an amount. */
struct tl_amount tl_analysis_waited(const struct tl_analysis *analysis, const struct tl_fact *wait);

/* The same for a sample's time. */
uint64_t tl_analysis_sampled(const struct tl_analysis *analysis, const struct tl_fact *sample);

/* From the first event on: the earliest moment that the analysis will be about. */
uint64_t tl_analysis_origin(const struct tl_analysis *analysis);

/* Once the trace has been read: how much of the chosen time this process was being recorded. */
uint64_t tl_analysis_process_ns(const struct tl_analysis *analysis, uint32_t process);

/* A time on the events' clock, as a value. */
struct tl_value tl_analysis_moment(const struct tl_analysis *analysis, uint64_t time_ns);
struct tl_value tl_analysis_utc(const struct tl_analysis *analysis, uint64_t time_ns);

/* Once the trace has been read: so much for each second that was covered. */
struct tl_value tl_analysis_rate(const struct tl_analysis *analysis, enum tl_value_kind kind,
                                 uint64_t amount);

/* `amount` times `part` divided by `whole`, which is not 0, without overflow. */
static inline uint64_t tl_pro_rata(uint64_t amount, uint64_t part, uint64_t whole)
{
    __extension__ unsigned __int128 product = amount;
    return (uint64_t)(product * part / whole);
}

#endif

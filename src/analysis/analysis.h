/* One pass over a trace that feeds every chosen topic, and ends with a result for each.
 *
 *   source ─► symbols, stats
 *          └► the topics' handlers ─► intervals and levels ─► the caller's timeline, and spans
 *                                  └► at the end, once stacks have names: results
 *
 * Memory follows the number of distinct stacks, names and threads, not of events. */
#ifndef TL_ANALYSIS_ANALYSIS_H
#define TL_ANALYSIS_ANALYSIS_H

#include "analysis/result.h"
#include "analysis/stacks.h"
#include "analysis/stats.h"
#include "analysis/timeline.h"

/* In the order of the overview. */
enum tl_topic_id {
    TL_TOPIC_SPANS,
    TL_TOPIC_GC,
    TL_TOPIC_LOCKS,
    TL_TOPIC_THREADPOOL,
    TL_TOPIC_CPU,
    TL_TOPIC_ALLOC,
    TL_TOPIC_EXCEPTIONS,
    TL_TOPIC_JIT,
    TL_TOPIC_COUNT
};

#define TL_ALL_TOPICS (TL_BIT(TL_TOPIC_COUNT) - 1)

struct tl_topic_name {
    const char *name;    /* on the command line; also that of the profile that records it */
    const char *subject; /* "garbage collections" */
};

extern const struct tl_topic_name tl_topic_names[TL_TOPIC_COUNT];

/* In any letter case; -ENOENT if there is none. */
int tl_topic_find(const char *name);

struct tl_analysis_options {
    uint64_t topics;        /* TL_BIT(enum tl_topic_id) of each */
    uint64_t from_ns;       /* since the trace's start */
    uint64_t to_ns;         /* the same; UINT64_MAX has no limit */
    bool skips_overwritten; /* start no earlier than where a flight recording is whole */
    size_t row_limit;       /* of each listing; not 0 */
    bool wall;              /* cpu counts waiting threads too */
    struct tl_timeline timeline;
};

/* Zero it and set `options`. It must not move after that. */
struct tl_analysis {
    struct tl_analysis_options options;

    /* What it found. */
    struct tl_stats stats; /* events in the chosen time, and all losses */
    uint64_t from_ns;      /* the time that it covers, on the events' clock */
    uint64_t to_ns;
    const char *command_line; /* of the first process that states one, or NULL */
    uint32_t command_pid;
    struct tl_result results[TL_TOPIC_COUNT];
    struct tl_stacks stacks;

    /* Its own, and the topics'. */
    void *states[TL_TOPIC_COUNT];
    struct tl_bytes routes; /* by schema index */
    struct tl_intern names;
    struct tl_arena arena;
    uint64_t last_ns;
    bool is_in_rundown;
    bool failed; /* memory ran out */
};

/* Reads the source, which must be in time order and unfiltered, to its end. If it turns out to be
 * damaged, the results still cover what came before; after -ENOMEM there are none. They borrow the
 * source's schemas. The caller frees the analysis either way. */
int tl_analysis_run(struct tl_analysis *analysis, struct tl_source *source,
                    struct tapline_error *error);

void tl_analysis_free(struct tl_analysis *analysis);

/* The length of the time that it covers, once the trace has been read. */
static inline uint64_t tl_analysis_duration(const struct tl_analysis *analysis)
{
    return analysis->to_ns - analysis->from_ns;
}

/* A time on the events' clock, as a value. */
struct tl_value tl_analysis_moment(const struct tl_analysis *analysis, uint64_t time_ns);
struct tl_value tl_analysis_utc(const struct tl_analysis *analysis, uint64_t time_ns);

#endif

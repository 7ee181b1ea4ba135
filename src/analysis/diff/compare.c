#include "analysis/diff/compare.h"

#include "analysis/diff/changes.h"
#include "analysis/diff/digest.h"
#include "analysis/diff/findings.h"
#include "analysis/diff/scale.h"
#include "analysis/diff/tree.h"
#include "analysis/run.h"
#include "base/error.h"

#include <errno.h>

static bool is_whole_run(const struct tl_analysis *analysis)
{
    const struct tl_processes *processes = analysis->facts.info->processes;
    for (uint32_t i = 0; i < tl_processes_count(processes); i++) {
        uint64_t ended_ns = tl_processes_at(processes, i)->ended_ns;
        if (tl_analysis_process_ns(analysis, i) && !ended_ns)
            return false;
    }
    return analysis->options.from_ns == 0 && analysis->options.to_ns == UINT64_MAX;
}

/* That a recording lacks something is a figure only if it was set to see it. No recording is set to
 * take heap snapshots, and spans are the program's own. */
static uint64_t find_known_topics(const struct tl_comparison *comparison, enum tl_side side,
                                  bool (*recorded)(const struct tl_analysis *, enum tl_topic_id))
{
    const struct tl_analysis *analysis = comparison->recordings[side].analysis;
    uint64_t topics = 0;
    TL_EACH_BIT (topic,
                 comparison->options.topics & ~TL_BIT(TL_TOPIC_HEAP) & ~TL_BIT(TL_TOPIC_SPANS))
        if (recorded(analysis, (enum tl_topic_id)topic) ||
            (topic == TL_TOPIC_LOCKS && recorded(analysis, TL_TOPIC_WAITS)))
            topics |= TL_BIT(topic);

    /* A snapshot's session asks for collections only to find its own. */
    const struct tl_measure *heap =
        tl_measures_find(&comparison->measures, TL_MEASURE_HEAP, NULL, NULL);
    if (heap && heap->sides[side].value > 0)
        topics &= ~TL_BIT(TL_TOPIC_GC);
    for (size_t i = 0; i < comparison->measures.all.count; i++) {
        const struct tl_measure *measure = &comparison->measures.all.items[i];
        topics |=
            measure->sides[side].value > 0 ? TL_BIT(tl_measure_forms[measure->kind].topic) : 0;
    }
    return topics & comparison->options.topics;
}

int tl_comparison_read(struct tl_comparison *comparison, enum tl_side side,
                       struct tl_analysis *analysis, struct tl_source *source,
                       bool (*recorded)(const struct tl_analysis *, enum tl_topic_id),
                       struct tapline_error *error)
{
    struct tl_compared_recording *recording = &comparison->recordings[side];
    struct tl_intake intake = {0};
    recording->analysis = analysis;
    analysis->options.topics = comparison->options.topics & TL_BIT(TL_TOPIC_HEAP);
    tl_intake_start(&intake, analysis, comparison->options.topics);
    int result = tl_analysis_run(analysis, source, error);
    if (result != -ENOMEM) {
        tl_digest(comparison, side, &intake);
        recording->is_whole_run = is_whole_run(analysis);
        recording->known_topics = find_known_topics(comparison, side, recorded);
    }
    tl_intake_free(&intake);
    return comparison->measures.failed || tl_analysis_has_failed(analysis) ? tl_fail_memory(error)
                                                                           : result;
}

static int refuse_topics(const struct tl_comparison *comparison, struct tapline_error *error)
{
    uint64_t topics = comparison->options.topics;
    if (topics & (topics - 1))
        return tl_fail(
            error, -ENOENT,
            "the recordings have no topic in common; 'tapline report' shows what each has");
    const char *subject = topics == TL_BIT(TL_TOPIC_HEAP)
                              ? "heap snapshots or followed blocks"
                              : tl_topics[__builtin_ctzll(topics)]->subject;
    bool is_in_earlier = comparison->recordings[TL_BEFORE].known_topics;
    if (is_in_earlier && comparison->recordings[TL_AFTER].known_topics)
        return tl_fail(
            error, -EINVAL,
            "the recordings were sampled in unlike units; 'tapline report cpu' says how");
    return tl_fail(error, -ENOENT, "the %s recording has no %s",
                   is_in_earlier ? "later" : "earlier", subject);
}

static bool have_span_in_common(const struct tl_measures *measures)
{
    for (size_t i = 0; i < measures->all.count; i++) {
        const struct tl_measure *measure = &measures->all.items[i];
        if (tl_measure_forms[measure->kind].topic == TL_TOPIC_SPANS &&
            measure->sides[TL_BEFORE].value > 0 && measure->sides[TL_AFTER].value > 0)
            return true;
    }
    return false;
}

/* Where there is nothing to compare, finding no change would pass any threshold. */
static int check_comparable(const struct tl_comparison *comparison, struct tapline_error *error)
{
    for (int side = 0; side < TL_SIDES; side++) {
        const struct tl_analysis *analysis = comparison->recordings[side].analysis;
        if (analysis->span_focus && !analysis->focused.spans)
            return tl_fail(error, -ENOENT,
                           "no span of the %s recording matches; 'tapline report spans' shows "
                           "their names and fields",
                           side == TL_BEFORE ? "earlier" : "later");
    }
    if (!comparison->compared_topics)
        return refuse_topics(comparison, error);
    if (comparison->compared_topics == TL_BIT(TL_TOPIC_SPANS) &&
        !have_span_in_common(&comparison->measures))
        return tl_fail(
            error, -ENOENT,
            "the recordings have no span's name in common; 'tapline report spans' lists them");
    return 0;
}

int tl_comparison_finish(struct tl_comparison *comparison, struct tapline_error *error)
{
    const struct tl_compared_recording *before = &comparison->recordings[TL_BEFORE];
    const struct tl_compared_recording *after = &comparison->recordings[TL_AFTER];
    comparison->compared_topics =
        before->known_topics & after->known_topics &
        ~(before->sample_basis == after->sample_basis ? 0 : TL_BIT(TL_TOPIC_CPU));
    int result = check_comparable(comparison, error);
    if (result == 0)
        result = tl_scale_find(comparison, error);
    if (result < 0)
        return result;
    tl_changes_find(comparison);
    tl_call_tree_finish(comparison);
    tl_findings_make(comparison);
    return comparison->measures.failed || comparison->arena.failed ? tl_fail_memory(error) : 0;
}

void tl_comparison_free(struct tl_comparison *comparison)
{
    tl_measures_free(&comparison->measures);
    TL_VECTOR_FREE(&comparison->changes);
    TL_VECTOR_FREE(&comparison->tree);
    tl_intern_free(&comparison->tree_keys);
    tl_arena_free(&comparison->arena);
}

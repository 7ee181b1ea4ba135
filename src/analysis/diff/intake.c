#include "analysis/diff/intake.h"

#include "analysis/topic.h"

#include <assert.h>

#define FIRST_SLICE_NS TL_MILLISECOND

static_assert(sizeof(struct tl_weight_cause) == sizeof(char *) + 8, "it would have padding");

static void free_weights(struct tl_sliced_weights *weights)
{
    tl_tally_free(&weights->sums);
    TL_VECTOR_FREE(&weights->moments);
}

void tl_intake_free(struct tl_intake *intake)
{
    for (size_t i = 0; i < intake->durations.count; i++)
        tl_histogram_free(&intake->durations.items[i].histogram);
    TL_VECTOR_FREE(&intake->durations);
    tl_table_free(&intake->duration_numbers);
    tl_intern_free(&intake->causes);
    free_weights(&intake->weights);
}

static void add_to_slice(struct tl_intake *intake, struct tl_key key, uint64_t weight,
                         struct tl_moments moments)
{
    struct tl_sliced_weights *weights = &intake->weights;
    if (!weight)
        return;
    const struct tl_sum *sum = tl_tally_add(&weights->sums, key, tl_amount_of(weight));
    size_t index = sum ? (size_t)(sum - weights->sums.sums.items) : 0;
    if (!tl_analysis_check(intake->analysis, sum && TL_VECTOR_EXTEND_TO(&weights->moments, index)))
        return;
    weights->moments.items[index].squares += moments.squares;
    weights->moments.items[index].times += moments.times;
}

static void double_slices(struct tl_intake *intake)
{
    struct tl_sliced_weights narrow = intake->weights;
    intake->weights = (struct tl_sliced_weights){0};
    intake->slice_ns *= 2;
    for (size_t i = 0; i < narrow.moments.count; i++) {
        struct tl_sum sum = narrow.sums.sums.items[i];
        sum.key.thread /= 2;
        add_to_slice(intake, sum.key, sum.amount.weight, narrow.moments.items[i]);
    }
    free_weights(&narrow);
}

/* Widens the slices until that time has one, and returns how long after the origin it is. */
static uint64_t make_room_for(struct tl_intake *intake, uint64_t time_ns)
{
    if (!intake->slice_ns) {
        intake->origin_ns = tl_analysis_origin(intake->analysis);
        intake->slice_ns = FIRST_SLICE_NS;
    }
    time_ns = TL_MIN(time_ns, intake->analysis->to_ns);
    uint64_t offset_ns = time_ns - TL_MIN(time_ns, intake->origin_ns);
    while (offset_ns / intake->slice_ns >= TL_MOST_SLICES)
        double_slices(intake);
    return offset_ns;
}

size_t tl_intake_finish(struct tl_intake *intake)
{
    uint64_t end_ns = make_room_for(intake, intake->analysis->to_ns);
    size_t count = (size_t)(end_ns / intake->slice_ns) + 1;
    TL_EACH_SUM (sum, &intake->weights.sums)
        count = TL_MAX(count, (size_t)sum->key.thread + 1);
    return count;
}

/* Spreads the weight evenly over the fact's period. */
static void add(struct tl_intake *intake, const struct tl_fact *fact, struct tl_weight_cause cause,
                uint64_t weight)
{
    cause.fact = (uint8_t)fact->kind;
    int64_t number = tl_intern_add(&intake->causes, &cause, sizeof cause);
    if (!weight || !tl_analysis_check(intake->analysis, number >= 0))
        return;
    struct tl_key key = {.subject = tl_intern_at(&intake->causes, (size_t)number).data,
                         .stack = fact->stack};
    uint64_t to_ns = make_room_for(intake, fact->end_ns);
    uint64_t at_ns = make_room_for(intake, TL_MIN(fact->start_ns, fact->end_ns));
    for (uint64_t rest = weight; rest;) {
        key.thread = (uint32_t)(at_ns / intake->slice_ns);
        uint64_t edge_ns = (key.thread + 1) * intake->slice_ns;
        uint64_t part = edge_ns >= to_ns || at_ns >= to_ns
                            ? rest
                            : tl_pro_rata(rest, edge_ns - at_ns, to_ns - at_ns);
        double middle_ns = ((double)at_ns + (double)TL_MIN(edge_ns, to_ns)) / 2;
        add_to_slice(intake, key, part,
                     (struct tl_moments){(double)part * (double)weight, (double)part * middle_ns});
        rest -= part;
        at_ns = edge_ns;
    }
}

static void add_duration(struct tl_intake *intake, const char *name, uint64_t duration_ns)
{
    uint64_t *number = tl_table_put(&intake->duration_numbers, (uintptr_t)name);
    if (number && !*number &&
        TL_VECTOR_PUSH(&intake->durations, (struct tl_durations){.name = name}))
        *number = intake->durations.count;
    tl_analysis_check(
        intake->analysis,
        number && *number &&
            tl_histogram_add(&intake->durations.items[*number - 1].histogram, duration_ns));
}

/* A count of things is about the moment at which each ended, and has no stack. */
static void count(struct tl_intake *intake, const struct tl_fact *fact,
                  struct tl_weight_cause cause)
{
    struct tl_fact end = {.kind = fact->kind, .start_ns = fact->end_ns, .end_ns = fact->end_ns};
    add(intake, &end, cause, 1);
}

/* Any recording ends amid some spans. One counts as stuck if it has lasted twice as long as any of
 * its name that ended. */
static void take_unfinished(struct tl_intake *intake, const struct tl_fact *fact)
{
    const uint64_t *number = tl_table_get(&intake->duration_numbers, (uintptr_t)fact->name);
    uint64_t longest_ns =
        number && *number
            ? tl_histogram_percentile(&intake->durations.items[*number - 1].histogram, 100)
            : 0;
    if ((fact->end_ns - fact->start_ns) / 2 > longest_ns)
        count(intake, &(struct tl_fact){.kind = TL_FACT_SPAN_START, .end_ns = fact->end_ns},
              (struct tl_weight_cause){.name = fact->name});
}

static void take_span(struct tl_intake *intake, const struct tl_fact *fact)
{
    const struct tl_span *span = fact->span;
    if (span->meaning.is_idle || !tl_analysis_includes_span(intake->analysis, fact))
        return;
    if (fact->ending.outcome == TL_SPAN_UNFINISHED)
        take_unfinished(intake, fact);
    if (!fact->ending.stop)
        return;
    bool is_request = span->meaning.role == TL_SPAN_SERVER;
    bool is_root = is_request || !span->parent_id;
    count(intake, fact,
          (struct tl_weight_cause){fact->name, .is_request = is_request, .is_root = is_root});
    add_duration(intake, fact->name, fact->end_ns - fact->start_ns);
    intake->root_span_ns += is_root ? fact->end_ns - fact->start_ns : 0;
}

static void take_sample(struct tl_intake *intake, const struct tl_fact *fact)
{
    intake->bases |= TL_BIT(fact->sample.basis);
    add(intake, fact, (struct tl_weight_cause){.basis = (uint8_t)fact->sample.basis},
        fact->sample.basis == TL_SAMPLE_CYCLES ? fact->sample.cycles
                                               : tl_analysis_sampled(intake->analysis, fact));
}

static void take(void *state, const struct tl_fact *fact)
{
    struct tl_intake *intake = state;
    const struct tl_analysis *analysis = intake->analysis;
    struct tl_weight_cause named = {.name = fact->name};
    if (!tl_analysis_includes(analysis, fact))
        return;
    switch (fact->kind) {
    case TL_FACT_SAMPLE:
        take_sample(intake, fact);
        break;
    case TL_FACT_WAIT:
    case TL_FACT_CONTENTION:
        add(intake, fact,
            (struct tl_weight_cause){.is_stated = fact->wait.is_stated,
                                     .evidence = tl_wait_evidence_of(fact)},
            tl_analysis_waited(analysis, fact).weight);
        break;
    case TL_FACT_SPAN:
        take_span(intake, fact);
        break;
    case TL_FACT_GC_PAUSE:
        if (fact->pause.walks_heap) /* which is Tapline's doing */
            break;
        add(intake, fact, (struct tl_weight_cause){0},
            tl_analysis_clip(analysis, fact->process, tl_fact_period(fact)));
        break;
    case TL_FACT_COLLECTION:
        if (fact->collection.walks_heap)
            break;
        count(intake, fact, named);
        add_duration(intake, NULL, fact->collection.pause_ns);
        break;
    case TL_FACT_ALLOCATION:
        add(intake, fact, named, fact->allocation.estimated_bytes);
        break;
    case TL_FACT_EXCEPTION:
        add(intake, fact, named, 1);
        break;
    case TL_FACT_COMPILATION:
        add(intake, fact, (struct tl_weight_cause){0}, fact->compilation.own_ns);
        break;
    case TL_FACT_POOL_ADJUSTMENT:
        if (fact->adjustment.distress)
            count(
                intake, fact,
                (struct tl_weight_cause){.name = tl_pool_distress_name(fact->adjustment.distress)});
        break;
    default:
        break;
    }
}

/* Whatever the topics, spans say how much work was done, and samples how fast the machine was. */
void tl_intake_start(struct tl_intake *intake, struct tl_analysis *analysis, uint64_t topics)
{
    static const uint64_t facts_of[TL_TOPIC_COUNT] = {
        [TL_TOPIC_WAITS] = TL_BIT(TL_FACT_WAIT),
        [TL_TOPIC_LOCKS] = TL_BIT(TL_FACT_CONTENTION),
        [TL_TOPIC_GC] = TL_BIT(TL_FACT_GC_PAUSE) | TL_BIT(TL_FACT_COLLECTION),
        [TL_TOPIC_ALLOC] = TL_BIT(TL_FACT_ALLOCATION),
        [TL_TOPIC_EXCEPTIONS] = TL_BIT(TL_FACT_EXCEPTION),
        [TL_TOPIC_JIT] = TL_BIT(TL_FACT_COMPILATION),
        [TL_TOPIC_THREADPOOL] = TL_BIT(TL_FACT_POOL_ADJUSTMENT)};
    intake->analysis = analysis;
    analysis->guest = (struct tl_fact_listener){take, intake};
    analysis->guest_facts = TL_BIT(TL_FACT_SPAN) | TL_BIT(TL_FACT_SAMPLE);
    TL_EACH_BIT (topic, topics)
        analysis->guest_facts |= facts_of[topic];
}

#include "analysis/diff/digest.h"

#include "analysis/diff/stable_name.h"
#include "analysis/diff/tree.h"

#include <math.h>
#include <stdlib.h>

#define UNPLACED_NAME "[unplaced]"

struct digest {
    struct tl_comparison *comparison;
    struct tl_measures *measures;
    enum tl_side side;
    struct tl_intake *intake;
    struct tl_analysis *analysis;
    TL_VECTOR(const char *) function_names; /* by the frame's index */
    TL_VECTOR(struct accrual *) accruals;   /* by the measure's index; NULL if it has none */
    struct tl_arena arena;

    /* The weight that is being added. */
    const struct tl_sum *weight;
    double squares;
    double position; /* within its slice, from 0 to 1 */
};

struct accrual {
    struct tl_sliced_sum sum;
    const struct tl_sum *last; /* so that recursion counts once */
};

static const char *name_of(struct digest *digest, const char *text)
{
    return tl_measures_name(digest->measures, text);
}

static const char *function_name(struct digest *digest, const struct tl_stack *stack,
                                 const struct tl_frame *function)
{
    if (!function || !TL_VECTOR_EXTEND_TO(&digest->function_names, function->index))
        return NULL;
    const char **name = &digest->function_names.items[function->index];
    if (!*name) {
        uint32_t process = stack->table->places.items[stack->places[0]].process;
        struct tl_bytes text = {0};
        tl_put_stable_name(&text, function,
                           tl_facts_process(&digest->analysis->facts, process)->identity.program);
        *name = name_of(digest, tl_bytes_string(&text));
        digest->measures->failed |= text.failed;
        tl_bytes_free(&text);
    }
    return *name;
}

static const char *name_at(struct digest *digest, const struct tl_stack *stack, uint32_t level)
{
    return function_name(digest, stack, tl_stack_function(stack, level));
}

/* Adds the present weight to a measure, which it returns unless memory ran out. */
static struct tl_measure *accrue(struct digest *digest, enum tl_measure_kind kind,
                                 const char *label, const char *site)
{
    struct tl_measure *measure = tl_measures_put(digest->measures, kind, label, site);
    size_t index = measure ? (size_t)(measure - digest->measures->all.items) : 0;
    if (!measure || !TL_VECTOR_EXTEND_TO(&digest->accruals, index))
        return NULL;
    struct accrual **kept = &digest->accruals.items[index];
    struct accrual *accrual = *kept =
        *kept ? *kept : TL_ARENA_NEW(&digest->arena, struct accrual, 1);
    if (accrual && accrual->last != digest->weight) {
        accrual->last = digest->weight;
        tl_sliced_sum_add(&accrual->sum, digest->weight->key.thread, digest->position,
                          (double)digest->weight->amount.weight, digest->squares);
    }
    return measure;
}

/* Adds the present weight to the topic's whole, and to the tree of calls. */
static void add_to_topic(struct digest *digest, enum tl_topic_id topic, const char *label,
                         const struct tl_stack *stack)
{
    struct tl_comparison *comparison = digest->comparison;
    double weight = (double)digest->weight->amount.weight;
    digest->measures->wholes[digest->side][topic] += weight;
    if (!comparison->options.wants_tree || comparison->options.tree_topic != topic)
        return;
    uint32_t node = tl_call_tree_add(comparison, 0, NULL, digest->side, weight);
    for (uint32_t level = stack->depth; level--;)
        node =
            tl_call_tree_add(comparison, node, name_at(digest, stack, level), digest->side, weight);
    if (label)
        tl_call_tree_add(comparison, node, label, digest->side, weight);
}

static void add_sample(struct digest *digest, const struct tl_stack *stack)
{
    const char *leaf = stack->depth ? name_at(digest, stack, 0) : name_of(digest, UNPLACED_NAME);
    add_to_topic(digest, TL_TOPIC_CPU, stack->depth ? NULL : leaf, stack);
    accrue(digest, TL_MEASURE_CPU_TIME, NULL, NULL);
    struct tl_measure *self = accrue(digest, TL_MEASURE_SELF_TIME, NULL, leaf);
    if (self)
        self->is_kernels = !stack->depth || tl_stack_function(stack, 0)->kind == TL_FRAME_KERNEL;
    for (uint32_t level = 0; level < stack->depth; level++)
        if (tl_stack_roles(stack, level) & TL_ROLE_OWN)
            accrue(digest, TL_MEASURE_TOTAL_TIME, NULL, name_at(digest, stack, level));
}

static struct tl_measure *add_at_site(struct digest *digest, enum tl_measure_kind kind,
                                      const char *label, const struct tl_stack *stack)
{
    label = name_of(digest, label);
    add_to_topic(digest, tl_measure_forms[kind].topic, label, stack);
    return accrue(digest, kind, label, function_name(digest, stack, tl_stack_site(stack)));
}

/* Time in the scheduler's queue says how busy the machine was, rather than what the build did.
 * Where a thread is throttled is chance. A faster event loop has more time that may be idle. */
static void add_wait(struct digest *digest, const struct tl_weight_cause *cause,
                     const struct tl_stack *stack)
{
    uint8_t kind = tl_wait_classify(cause->evidence, stack);
    bool is_contention = cause->fact == TL_FACT_CONTENTION;
    if (kind == TL_WAIT_QUEUED)
        digest->comparison->recordings[digest->side].queued_ns +=
            (double)digest->weight->amount.weight;
    bool may_await_work = kind == TL_WAIT_UNCLEAR && cause->evidence.purposes;
    if (kind == TL_WAIT_IDLE || may_await_work || kind == TL_WAIT_QUEUED ||
        (is_contention && !tl_wait_is_blocking(cause->is_stated, kind)))
        return;
    if (kind == TL_WAIT_THROTTLED)
        stack = tl_stacks_name(&digest->analysis->facts.stacks, TL_NO_STACK);
    struct tl_measure *measure = add_at_site(
        digest, is_contention ? TL_MEASURE_LOCK_WAIT : TL_MEASURE_WAIT, tl_wait_label(kind), stack);
    if (measure)
        measure->is_in_span |= cause->evidence.is_in_span;
}

static void add_span(struct digest *digest, const struct tl_weight_cause *cause)
{
    struct tl_measure *measure =
        accrue(digest, TL_MEASURE_SPAN_COUNT, name_of(digest, cause->name), NULL);
    if (measure) {
        measure->is_request |= cause->is_request;
        measure->is_root |= cause->is_root;
        measure->is_in_span |= !cause->is_root;
    }
}

static void add_weight(struct digest *digest, const struct tl_weight_cause *cause,
                       const struct tl_stack *stack)
{
    switch (cause->fact) {
    case TL_FACT_SAMPLE:
        if (cause->basis == digest->comparison->recordings[digest->side].sample_basis)
            add_sample(digest, stack);
        break;
    case TL_FACT_WAIT:
    case TL_FACT_CONTENTION:
        add_wait(digest, cause, stack);
        break;
    case TL_FACT_SPAN:
        add_span(digest, cause);
        break;
    case TL_FACT_SPAN_START:
        accrue(digest, TL_MEASURE_STUCK_SPANS, name_of(digest, cause->name), NULL);
        break;
    case TL_FACT_GC_PAUSE:
        accrue(digest, TL_MEASURE_GC_TIME, NULL, NULL);
        break;
    case TL_FACT_COLLECTION:
        accrue(digest, TL_MEASURE_COLLECTIONS, name_of(digest, cause->name), NULL);
        break;
    case TL_FACT_ALLOCATION:
        accrue(digest, TL_MEASURE_ALLOCATED, NULL, NULL);
        add_at_site(digest, TL_MEASURE_ALLOCATED_AT, cause->name, stack);
        break;
    case TL_FACT_EXCEPTION:
        add_at_site(digest, TL_MEASURE_EXCEPTIONS, cause->name, stack);
        break;
    case TL_FACT_COMPILATION:
        accrue(digest, TL_MEASURE_JIT_TIME, NULL, NULL);
        break;
    default:
        accrue(digest, TL_MEASURE_POOL_DISTRESS, name_of(digest, cause->name), NULL);
    }
}

static void estimate_sums(struct digest *digest, size_t slice_count)
{
    struct tl_measures *measures = digest->measures;
    const struct tl_measure *cpu = tl_measures_find(measures, TL_MEASURE_CPU_TIME, NULL, NULL);
    for (size_t i = 0; i < digest->accruals.count && !measures->failed; i++) {
        struct tl_measure *measure = &measures->all.items[i];
        bool is_function = tl_measure_is_function(measure);
        if (digest->accruals.items[i])
            measure->sides[digest->side] = tl_estimate_sum(
                &digest->accruals.items[i]->sum,
                is_function ? &digest->accruals.items[cpu - measures->all.items]->sum : NULL,
                slice_count);
    }
}

static void digest_weights(struct digest *digest)
{
    size_t slice_count = tl_intake_finish(digest->intake);
    const struct tl_sliced_weights *weights = &digest->intake->weights;
    for (size_t i = 0; i < weights->moments.count; i++) {
        digest->weight = &weights->sums.sums.items[i];
        digest->squares = weights->moments.items[i].squares;
        double mean_ns = weights->moments.items[i].times / (double)digest->weight->amount.weight;
        digest->position = mean_ns / (double)digest->intake->slice_ns - digest->weight->key.thread;
        add_weight(digest, digest->weight->key.subject,
                   tl_stacks_name(&digest->analysis->facts.stacks, digest->weight->key.stack));
    }
    digest->measures->failed |=
        digest->function_names.failed || digest->accruals.failed || digest->arena.failed;
    estimate_sums(digest, slice_count);
}

static void digest_durations(struct digest *digest, const struct tl_durations *durations)
{
    static const struct {
        enum tl_measure_kind kind;
        unsigned percent;
    } percentiles[] = {{TL_MEASURE_SPAN_P50, 50},
                       {TL_MEASURE_SPAN_P90, 90},
                       {TL_MEASURE_SPAN_P99, 99},
                       {TL_MEASURE_GC_P50, 50},
                       {TL_MEASURE_GC_P99, 99}};
    for (size_t i = 0; i < TL_COUNT_OF(percentiles); i++) {
        enum tl_measure_kind kind = percentiles[i].kind;
        if (tl_measure_forms[kind].topic != (durations->name ? TL_TOPIC_SPANS : TL_TOPIC_GC))
            continue;
        struct tl_measure *measure =
            tl_measures_put(digest->measures, kind, name_of(digest, durations->name), NULL);
        if (measure)
            measure->sides[digest->side] =
                tl_estimate_percentile(&durations->histogram, percentiles[i].percent);
    }
}

static void add_level(struct digest *digest, enum tl_measure_kind kind, const char *label,
                      const char *site, double bytes, double variance)
{
    struct tl_measure *measure =
        tl_measures_put(digest->measures, kind, name_of(digest, label), site);
    if (measure) {
        measure->sides[digest->side].value += bytes;
        measure->sides[digest->side].variance += variance;
    }
}

/* A snapshot's figures are exact. Those of native blocks come from samples. */
static void digest_heap_row(struct digest *digest, const char *listing, const struct tl_row *row)
{
    const char *type = tl_row_value(row, "type").text;
    double bytes = (double)tl_row_value(row, "bytes").number;
    if (strcmp(listing, "by_type") == 0) {
        digest->measures->wholes[digest->side][TL_TOPIC_HEAP] += bytes;
        add_level(digest, TL_MEASURE_HEAP, NULL, NULL, bytes, 0);
        add_level(digest, TL_MEASURE_HEAP_TYPE, type, NULL, bytes, 0);
    } else if (strcmp(listing, "by_holder") == 0) {
        add_level(digest, TL_MEASURE_HEAP_HOLDER, type,
                  name_of(digest, tl_row_value(row, "root").text),
                  (double)tl_row_value(row, "retained_bytes").number, 0);
    } else if (strcmp(listing, "by_stack") == 0) {
        const struct tl_stack *stack = tl_row_value(row, "stack").stack;
        double each = bytes / (double)tl_row_value(row, "samples").number;
        digest->weight = &(struct tl_sum){.amount = tl_amount_of((uint64_t)bytes)};
        add_to_topic(digest, TL_TOPIC_HEAP, name_of(digest, type), stack);
        add_level(digest, TL_MEASURE_LIVE_BLOCKS, type,
                  function_name(digest, stack, tl_stack_site(stack)), bytes,
                  bytes * fmax(each - (double)tl_row_value(row, "largest_bytes").number, 0));
        digest->weight = NULL;
    }
}

static void digest_heap(struct digest *digest)
{
    const struct tl_result *heap = &digest->analysis->results[TL_TOPIC_HEAP];
    for (const struct tl_listing *listing = heap->listings; listing; listing = listing->next)
        for (size_t i = 0; i < listing->count; i++) {
            struct tl_row row;
            tl_listing_row(listing, i, &row);
            digest_heap_row(digest, listing->key, &row);
        }
}

/* As in the report on CPU time. */
static int choose_sample_basis(uint64_t bases)
{
    return bases & TL_BIT(TL_SAMPLE_CPU_TIME) || !bases ? TL_SAMPLE_CPU_TIME
           : bases & TL_BIT(TL_SAMPLE_CYCLES)           ? TL_SAMPLE_CYCLES
                                                        : TL_SAMPLE_IN_MANAGED_CODE;
}

/* A wait or a pause matters by how much of the recording it took. */
static void set_wholes(struct digest *digest)
{
    static const enum tl_topic_id timed[] = {TL_TOPIC_WAITS, TL_TOPIC_LOCKS, TL_TOPIC_GC,
                                             TL_TOPIC_JIT};
    double *wholes = digest->measures->wholes[digest->side];
    wholes[TL_TOPIC_SPANS] = (double)digest->intake->root_span_ns;
    for (size_t i = 0; i < TL_COUNT_OF(timed); i++)
        wholes[timed[i]] = fmax(wholes[timed[i]], (double)digest->analysis->covered_ns);
}

void tl_digest(struct tl_comparison *comparison, enum tl_side side, struct tl_intake *intake)
{
    struct digest digest = {comparison, &comparison->measures, side, intake,
                            .analysis = intake->analysis};
    comparison->recordings[side].sample_basis = choose_sample_basis(intake->bases);
    digest_weights(&digest);
    for (size_t i = 0; i < intake->durations.count; i++)
        digest_durations(&digest, &intake->durations.items[i]);
    digest_heap(&digest);
    set_wholes(&digest);
    TL_VECTOR_FREE(&digest.function_names);
    TL_VECTOR_FREE(&digest.accruals);
    tl_arena_free(&digest.arena);
}

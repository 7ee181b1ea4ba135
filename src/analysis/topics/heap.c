/* What fills memory, and whether it leaks: sizes that keep growing, snapshots of a managed heap,
 * and native blocks that are still live. Each has a file in analysis/heap. */
#include "analysis/heap/live_blocks.h"
#include "analysis/heap/sizes.h"
#include "analysis/heap/snapshots.h"

struct heap {
    struct tl_analysis *analysis;
    struct tl_sizes sizes;
    struct tl_snapshots snapshots;
    struct tl_live_blocks live;
    struct tl_breakdown breakdown;
};

static void take(void *state, const struct tl_fact *fact)
{
    struct heap *heap = state;
    if (fact->kind == TL_FACT_BLOCK)
        tl_live_blocks_take(&heap->live, heap->analysis, &heap->breakdown.threads, fact);
    else if (fact->kind == TL_FACT_HEAP_SNAPSHOT)
        tl_snapshots_keep(&heap->snapshots, heap->analysis, fact);
    else
        tl_sizes_take(&heap->sizes, heap->analysis, fact);
}

static void advise(const struct heap *heap, struct tl_result *result)
{
    bool is_heap = tl_sizes_heap_leads(&heap->sizes);
    if (!heap->sizes.growing_count ||
        (is_heap ? heap->snapshots.whole_count : heap->live.followed_bytes))
        return;
    tl_result_say(
        result, "{}",
        TL_VALUES(
            tl_words(is_heap ? "In .NET, 'tapline heap -p' shows what holds it."
                             : "'tapline run --profile alloc' shows any calls of malloc behind it. "
                               "A Go or Java heap also grows until it has its working size.")));
}

/* Sizes that do not grow are no news, so only someone who asked for this topic hears of them. */
static void finish(void *state, struct tl_result *result)
{
    static const struct tl_breakdown_form form = {TL_VALUE_SIZE, "bytes", "Live",
                                                  .is_process_wide = true};
    struct heap *heap = state;
    struct tl_analysis *analysis = heap->analysis;
    tl_sizes_finish(&heap->sizes, analysis, result);
    if (heap->sizes.growing_count)
        result->incident = TL_INCIDENT_GROWING_MEMORY;
    advise(heap, result);
    tl_snapshots_report(&heap->snapshots, analysis, &heap->breakdown.threads, result);
    tl_live_blocks_report(&heap->live, analysis, result);
    tl_sizes_list(&heap->sizes, analysis, result);
    tl_breakdown_list(&heap->breakdown, &form, analysis, result);
    tl_row_add(&result->figures, TL_CELLS({"growing", NULL,
                                           tl_known_if(heap->sizes.rows.count,
                                                       tl_count(heap->sizes.growing_count))}));
    if (!result->findings && heap->sizes.rows.count &&
        analysis->options.topics == TL_BIT(TL_TOPIC_HEAP))
        tl_sizes_say_no_growth(&heap->sizes, analysis, result);
    result->is_present = result->findings || heap->sizes.rows.count;
}

static void free_state(void *state)
{
    struct heap *heap = state;
    tl_sizes_free(&heap->sizes);
    tl_snapshots_free(&heap->snapshots);
    tl_live_blocks_free(&heap->live);
    tl_breakdown_free(&heap->breakdown);
}

const struct tl_topic tl_topic_heap = {
    .name = "heap",
    .subject = "heap snapshots, followed blocks or sizes of memory",
    .listens_to = TL_BIT(TL_FACT_HEAP_SNAPSHOT) | TL_BIT(TL_FACT_BLOCK) |
                  TL_BIT(TL_FACT_COLLECTION) | TL_BIT(TL_FACT_RESIDENT_SIZE),
    .timeline =
        TL_BIT(TL_FACT_HEAP_SIZE) | TL_BIT(TL_FACT_COLLECTION) | TL_BIT(TL_FACT_RESIDENT_SIZE),
    .state_size = sizeof(struct heap),
    .take = take,
    .finish = finish,
    .free = free_state,
};

/* Garbage collections: their pauses by generation and by reason, and the longest one by one. */
#include "analysis/breakdown.h"
#include "analysis/histogram.h"

#include <stdlib.h>

static const char *const kind_names[TL_GC_KINDS] = {"blocking", "background", "foreground"};

struct kept {
    struct tl_collection collection;
    struct tl_period period;
    uint32_t process;
};

struct group {
    uint8_t generation;
    enum tl_gc_kind kind;
    struct tl_histogram pauses;
};

struct gc {
    struct tl_analysis *analysis;
    TL_VECTOR(struct kept) collections;
    struct tl_histogram pauses;
    struct group groups[TL_GC_GENERATIONS * TL_GC_KINDS]; /* at the end, without the empty ones */
    size_t group_count;
    struct tl_tally by_reason;
    struct tl_breakdown breakdown;
    struct tl_tally paused;  /* by process, within the chosen time, for whatever cause */
    uint64_t other_pause_ns; /* the part of that which was for no collection */
    uint64_t peak_bytes;
};

static void take_collection(struct gc *gc, const struct tl_fact *fact)
{
    const struct tl_collection *done = &fact->collection;
    struct tl_amount pause = tl_amount_of(done->pause_ns);
    struct group *group = &gc->groups[done->generation * TL_GC_KINDS + done->kind];
    group->generation = done->generation;
    group->kind = done->kind;
    gc->peak_bytes = TL_MAX(gc->peak_bytes, TL_MAX(done->before_bytes, done->after_bytes));
    tl_analysis_check(gc->analysis,
                      TL_VECTOR_PUSH(&gc->collections,
                                     (struct kept){*done, tl_fact_period(fact), fact->process}) &&
                          tl_histogram_add(&gc->pauses, done->pause_ns) &&
                          tl_histogram_add(&group->pauses, done->pause_ns));
    tl_analysis_tally(gc->analysis, &gc->by_reason, (struct tl_key){.label = done->reason}, pause);
    tl_analysis_tally(gc->analysis, &gc->breakdown.threads, (struct tl_key){.thread = fact->thread},
                      pause);
}

static void take(void *state, const struct tl_fact *fact)
{
    struct gc *gc = state;
    if (fact->kind == TL_FACT_GC_PAUSE) {
        uint64_t pause_ns = tl_analysis_clip(gc->analysis, fact->process, tl_fact_period(fact));
        gc->other_pause_ns += fact->pause.has_collection ? 0 : pause_ns;
        tl_analysis_tally(gc->analysis, &gc->paused, (struct tl_key){.number = fact->process},
                          tl_amount_of(pause_ns));
    } else if (tl_analysis_includes(gc->analysis, fact)) {
        take_collection(gc, fact);
    }
}

static int compare_starts(const void *left, const void *right)
{
    const struct kept *a = left;
    const struct kept *b = right;
    int order = tl_order(a->period.from_ns, b->period.from_ns);
    order = order ? order : tl_order(a->process, b->process);
    return order ? order : tl_order(a->collection.number, b->collection.number);
}

static int compare_pauses(const void *left, const void *right)
{
    const struct kept *a = left;
    const struct kept *b = right;
    int order = tl_order(b->collection.pause_ns, a->collection.pause_ns);
    return order ? order : compare_starts(left, right);
}

/* Shows those that paused longest, in time order. */
static struct tl_excerpt cut_collections(const struct tl_listing *listing, size_t limit)
{
    struct gc *gc = listing->state;
    size_t shown = TL_MIN(limit, listing->count);
    TL_VECTOR_SORT(&gc->collections, compare_pauses);
    if (shown)
        qsort(gc->collections.items, shown, sizeof *gc->collections.items, compare_starts);
    return (struct tl_excerpt){shown, listing->count - shown};
}

static void make_collection_row(const struct tl_listing *listing, size_t index, struct tl_row *row)
{
    const struct gc *gc = listing->state;
    const struct kept *kept = &gc->collections.items[index];
    const struct tl_collection *each = &kept->collection;
    tl_row_add(
        row, TL_CELLS({"start_ms", "At", tl_analysis_moment(gc->analysis, kept->period.from_ns)}));
    tl_row_add_process(row, gc->analysis, kept->process);
    tl_row_add(
        row, TL_CELLS({"number", "GC", tl_number(TL_VALUE_ID, each->number)},
                      {"generation", "Gen", tl_number(TL_VALUE_ID, each->generation)},
                      {"kind", "Kind", tl_words(kind_names[each->kind])},
                      {"reason", "Reason", tl_words(each->reason)},
                      {"pause_ms", "Pause", tl_duration(each->pause_ns)},
                      {"duration_ms", NULL, tl_duration(kept->period.to_ns - kept->period.from_ns)},
                      {"heap_before_bytes", "Heap before",
                       tl_nonzero(TL_VALUE_SIZE, each->before_bytes)},
                      {"heap_after_bytes", "After",
                       tl_known_if(each->has_heap_stats, tl_size(each->after_bytes))},
                      {"promoted_bytes", "Survived",
                       tl_known_if(each->has_heap_stats, tl_size(each->promoted_bytes))}));
}

static void make_group_row(const struct tl_listing *listing, size_t index, struct tl_row *row)
{
    const struct gc *gc = listing->state;
    const struct group *group = &gc->groups[index];
    const struct tl_histogram *pauses = &group->pauses;
    tl_row_add(row, TL_CELLS({"generation", "Gen", tl_number(TL_VALUE_ID, group->generation)},
                             {"kind", "Kind", tl_words(kind_names[group->kind])},
                             {"collections", "Count", tl_count(pauses->total.count)},
                             {"total_pause_ms", "Paused", tl_duration(pauses->total.weight)},
                             {"p50_pause_ms", "Median", tl_percentile(pauses, 50)},
                             {"p99_pause_ms", "p99", tl_percentile(pauses, 99)},
                             {"max_pause_ms", "Longest", tl_duration(pauses->total.most)}));
}

static void make_reason_row(const struct tl_listing *listing, size_t index, struct tl_row *row)
{
    const struct tl_sum *sum = tl_listed_sum(listing, index);
    tl_row_add(row, TL_CELLS({"reason", "Reason", tl_words(sum->key.label)},
                             {"collections", "Count", tl_count(sum->amount.count)},
                             {"total_pause_ms", "Paused", tl_duration(sum->amount.weight)},
                             {"max_pause_ms", "Longest", tl_duration(sum->amount.most)}));
}

static void drop_empty_groups(struct gc *gc)
{
    for (size_t i = 0; i < TL_COUNT_OF(gc->groups); i++) {
        struct group group = gc->groups[i];
        gc->groups[i] = (struct group){0};
        if (group.pauses.total.count)
            gc->groups[gc->group_count++] = group;
    }
}

static void list(struct gc *gc, struct tl_result *result)
{
    static const struct tl_breakdown_form form = {TL_VALUE_DURATION, "total_pause_ms",
                                                  "Paused",          "collections",
                                                  "Count",           .is_process_wide = true};
    drop_empty_groups(gc);
    tl_analysis_sort(gc->analysis, &gc->by_reason);
    tl_result_list(result, (struct tl_listing){"by_generation", "By generation", "generation kind",
                                               gc->group_count, make_group_row, .state = gc});
    tl_result_list(result, (struct tl_listing){"by_reason", "By reason", "reason",
                                               TL_ROWS_OF(&gc->by_reason, make_reason_row, gc)});
    tl_result_list(result, (struct tl_listing){"longest", "The collections that paused longest",
                                               TL_PROCESS_IDENTITY " number", gc->collections.count,
                                               make_collection_row, gc, .cut = cut_collections,
                                               .ranked_by = "pause_ms"});
    tl_breakdown_list(&gc->breakdown, &form, gc->analysis, result);
}

static void say_induced(struct gc *gc, struct tl_result *result)
{
    struct tl_tally sites = {0};
    for (size_t i = 0; i < gc->collections.count; i++) {
        const struct tl_collection *each = &gc->collections.items[i].collection;
        if (!tl_gc_is_induced(each->reason))
            continue;
        const struct tl_stack *stack =
            tl_stacks_name(&gc->analysis->facts.stacks, each->asking_stack);
        tl_analysis_tally(gc->analysis, &sites, (struct tl_key){.subject = tl_stack_site(stack)},
                          tl_amount_of(each->pause_ns));
    }
    tl_analysis_sort(gc->analysis, &sites);
    const struct tl_sum *costliest = tl_tally_first(&sites);
    if (costliest) {
        const struct tl_frame *site = costliest->key.subject;
        tl_result_say(result, "The program itself asked for {} of them, at a cost of {}{}{}.",
                      TL_VALUES(tl_count(sites.total.count), tl_duration(sites.total.weight),
                                TL_CLAUSE(sites.sums.count > 1 ? ", above all in " : ", in ",
                                          tl_function(site))));
    }
    tl_tally_free(&sites);
}

static void say(struct gc *gc, struct tl_result *result, struct tl_value paused_share)
{
    enum {
        INCIDENT_DIVISOR = 10 /* pauses are an incident from 10% of the time */
    };
    const struct tl_amount *total = &gc->pauses.total;
    if (total->count > 1 && paused_share.kind == TL_VALUE_SHARE &&
        paused_share.share.part >= paused_share.share.whole / INCIDENT_DIVISOR)
        result->incident = TL_INCIDENT_GC_PAUSES;
    tl_result_say(result, "{} collection{} paused the program for {}, {} of the time.",
                  TL_VALUES(tl_count(total->count), tl_plural(total->count),
                            tl_duration(total->weight), paused_share));
    const struct kept *longest = gc->collections.items;
    for (size_t i = 1; i < gc->collections.count; i++)
        if (compare_pauses(&gc->collections.items[i], longest) < 0)
            longest = &gc->collections.items[i];
    tl_result_say(result, "The longest pause was {}, at {}: gen {}, {}, {}.",
                  TL_VALUES(tl_duration(longest->collection.pause_ns),
                            tl_analysis_moment(gc->analysis, longest->period.from_ns),
                            tl_count(longest->collection.generation),
                            tl_words(kind_names[longest->collection.kind]),
                            tl_words(longest->collection.reason)));
    say_induced(gc, result);
}

/* Of the time during which the processes that ever paused were being recorded. */
static struct tl_value paused_share_of(const struct gc *gc)
{
    uint64_t recorded_ns = 0;
    TL_EACH_SUM (sum, &gc->paused)
        recorded_ns += tl_analysis_process_ns(gc->analysis, (uint32_t)sum->key.number);
    return tl_share(gc->paused.total.weight, recorded_ns);
}

static void finish(void *state, struct tl_result *result)
{
    struct gc *gc = state;
    const struct tl_histogram *pauses = &gc->pauses;
    struct tl_value paused_share = paused_share_of(gc);
    tl_row_add(
        &result->figures,
        TL_CELLS({"collections", NULL, tl_count(pauses->total.count)},
                 {"total_pause_ms", NULL, tl_duration(pauses->total.weight)},
                 {"paused_percent", NULL, paused_share},
                 {"p50_pause_ms", "Median pause", tl_percentile(pauses, 50)},
                 {"p90_pause_ms", "p90", tl_percentile(pauses, 90)},
                 {"p99_pause_ms", "p99", tl_percentile(pauses, 99)},
                 {"max_pause_ms", "Longest", tl_duration(pauses->total.most)},
                 {"other_pause_ms", gc->other_pause_ns ? "Paused between collections" : NULL,
                  tl_duration(gc->other_pause_ns)},
                 {"peak_heap_bytes", "Largest heap", tl_nonzero(TL_VALUE_SIZE, gc->peak_bytes)}));
    list(gc, result);
    result->is_present = pauses->total.count;
    if (result->is_present)
        say(gc, result, paused_share);
}

static void free_state(void *state)
{
    struct gc *gc = state;
    TL_VECTOR_FREE(&gc->collections);
    tl_histogram_free(&gc->pauses);
    for (size_t i = 0; i < TL_COUNT_OF(gc->groups); i++)
        tl_histogram_free(&gc->groups[i].pauses);
    tl_tally_free(&gc->by_reason);
    tl_tally_free(&gc->paused);
    tl_breakdown_free(&gc->breakdown);
}

const struct tl_topic tl_topic_gc = {
    .name = "gc",
    .subject = "garbage collections",
    .listens_to = TL_BIT(TL_FACT_GC_PAUSE) | TL_BIT(TL_FACT_COLLECTION),
    .timeline = TL_BIT(TL_FACT_GC_PAUSE) | TL_BIT(TL_FACT_COLLECTION) | TL_BIT(TL_FACT_HEAP_SIZE),
    .state_size = sizeof(struct gc),
    .take = take,
    .finish = finish,
    .free = free_state,
};

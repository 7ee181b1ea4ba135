/* Bytes allocated, by type and by stack, estimated from samples.
 *
 * AllocationSampled picks bytes at random, so its estimate has no bias. The older AllocationTick
 * charges each 100 KB to whichever object crossed the line; it counts only for a process that has
 * nothing better. */
#include "analysis/frames.h"
#include "analysis/stack_profile.h"
#include "analysis/topic.h"

#include <math.h>

#define MEAN_GAP_BYTES 102400.0 /* between two picked bytes */

struct process {
    bool is_sampled;
    struct tl_tally ticked;
};

struct alloc {
    struct tl_analysis *analysis;
    struct tl_records processes;
    struct tl_tally numbered;
    struct tl_stack_profile profile;
    struct tl_tally types;
};

/* Its items are the type and the object's size. An amount's `most` is the largest object. */
static void weigh(struct alloc *alloc, struct tl_tally *numbered, const struct tl_picked *picked,
                  uint64_t bytes)
{
    struct tl_analysis *analysis = alloc->analysis;
    if (tl_analysis_covers(analysis, picked->event->time_ns))
        analysis->failed |=
            !tl_weigh_stack(numbered, tl_analysis_text(analysis, &picked->items[0]),
                            tl_stacks_number(&analysis->stacks, picked->event),
                            (struct tl_amount){1, bytes, tl_picked_number(picked, 1)});
}

static struct process *process_of(struct alloc *alloc, const struct tl_picked *picked)
{
    return tl_analysis_record(alloc->analysis, &alloc->processes, picked->event->pid,
                              sizeof(struct process));
}

/* An object stands for as many as it takes for one of its size to be picked. */
static void take_sampled(void *state, const struct tl_picked *picked)
{
    struct alloc *alloc = state;
    struct process *process = process_of(alloc, picked);
    if (process)
        process->is_sampled = true;
    double size = (double)TL_MAX(tl_picked_number(picked, 1), 1);
    weigh(alloc, &alloc->numbered, picked, tl_whole_number(size / -expm1(-size / MEAN_GAP_BYTES)));
}

static void take_tick(void *state, const struct tl_picked *picked)
{
    struct process *process = process_of(state, picked);
    if (process && !process->is_sampled)
        weigh(state, &process->ticked, picked,
              tl_picked_number(picked, picked->items[2].field ? 2 : 3));
}

static void list(const struct alloc *alloc, struct tl_result *result)
{
    uint64_t total = alloc->types.total.weight;
    struct tl_listing *listing = tl_result_list(result, "by_type", "By type");
    TL_EACH_SUM (sum, &alloc->types)
        tl_listing_add(listing,
                       TL_CELLS({"bytes", "Allocated", tl_size(sum->amount.weight)},
                                {"percent", "Share", tl_share(sum->amount.weight, total)},
                                {"samples", "Samples", tl_count(sum->amount.count)},
                                {"largest_bytes", "Largest",
                                 tl_known_if(sum->amount.most, tl_size(sum->amount.most))},
                                {"type", "Type", tl_words(*(const char *const *)sum->key)}));
    listing = tl_result_list(result, "by_stack", "By stack");
    TL_EACH_SUM (sum, &alloc->profile.stacks) {
        const struct tl_labelled_stack *entry = sum->key;
        tl_listing_add(listing, TL_CELLS({"bytes", "Allocated", tl_size(sum->amount.weight)},
                                         {"percent", "Share", tl_share(sum->amount.weight, total)},
                                         {"samples", NULL, tl_count(sum->amount.count)},
                                         {"type", "Type", tl_words(entry->label)},
                                         {"site", "In", tl_words(tl_stack_site(entry->stack))},
                                         {"stack", "Stack", tl_stack_value(entry->stack)}));
    }
}

static void finish(void *state, struct tl_result *result)
{
    struct alloc *alloc = state;
    struct tl_analysis *analysis = alloc->analysis;
    struct tl_tally *numbered = &alloc->numbered;
    TL_EACH_ITEM (const struct process, process, &alloc->processes.items)
        analysis->failed |= !process->is_sampled && !tl_tally_add_all(numbered, &process->ticked);
    alloc->profile.kind = TL_VALUE_SIZE;
    analysis->failed |=
        !tl_stack_profile_fill(&alloc->profile, numbered, &analysis->stacks, NULL) ||
        !tl_stack_profile_sum_labels(&alloc->profile, &alloc->types);
    const struct tl_amount *total = &numbered->total;
    struct tl_value rate = tl_analysis_rate(analysis, TL_VALUE_SIZE, total->weight);
    result->profile = &alloc->profile;
    tl_result_set_facts(result, TL_CELLS({"bytes", NULL, tl_size(total->weight)},
                                         {"bytes_per_second", NULL, rate},
                                         {"samples", NULL, tl_count(total->count)}));
    list(alloc, result);
    result->is_present = total->count;
    if (result->is_present) {
        tl_result_say(result, "About {} allocated, {} a second, going by {} sample{}.",
                      TL_VALUES(tl_size(total->weight), rate, tl_count(total->count),
                                tl_plural(total->count)));
        tl_stack_profile_say_heaviest(&alloc->profile, result, "{} ({}) went to {}{}{}.");
    }
}

static void free_state(void *state)
{
    struct alloc *alloc = state;
    TL_EACH_ITEM (struct process, process, &alloc->processes.items)
        tl_tally_free(&process->ticked);
    tl_records_free(&alloc->processes);
    tl_tally_free(&alloc->numbered);
    tl_tally_free(&alloc->profile.stacks);
    tl_tally_free(&alloc->types);
}

static const struct tl_handler handlers[] = {
    {TL_DOTNET_RUNTIME, TL_RUNTIME_ALLOCATION_SAMPLED, take_sampled, {"TypeName", "ObjectSize"}},
    {TL_DOTNET_RUNTIME,
     TL_RUNTIME_ALLOCATION_TICK,
     take_tick,
     {"TypeName", "ObjectSize", "AllocationAmount64", "AllocationAmount"}},
    {0}};

const struct tl_topic tl_topic_alloc = {
    .state_size = sizeof(struct alloc),
    .handlers = handlers,
    .finish = finish,
    .free = free_state,
};

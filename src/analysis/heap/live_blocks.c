#include "analysis/heap/live_blocks.h"

#include <math.h>

#define DEVIATIONS_IN_MARGIN 2 /* the truth lies within it 19 times out of 20 */

/* A block may have been freed during a break in the recording. */
static bool is_live_at_end(const struct tl_analysis *analysis, const struct tl_fact *block)
{
    if (block->block.fate != TL_BLOCK_IS_LIVE && block->end_ns <= analysis->to_ns)
        return false;
    const struct tl_coverage *covered =
        &tl_facts_process(&analysis->facts, block->process)->covered;
    struct tl_period life = {block->start_ns, TL_MIN(block->end_ns, analysis->to_ns)};
    for (size_t i = 1; i < covered->periods.count; i++) {
        uint64_t resumed_ns = covered->periods.items[i].from_ns;
        if (resumed_ns > life.from_ns && resumed_ns < life.to_ns)
            return false;
    }
    return true;
}

void tl_live_blocks_take(struct tl_live_blocks *live, struct tl_analysis *analysis,
                         struct tl_tally *threads, const struct tl_fact *fact)
{
    const struct tl_allocation *size = &fact->block.size;
    struct tl_fact allocation = *fact;
    allocation.end_ns = allocation.start_ns;
    if (!tl_analysis_includes(analysis, &allocation))
        return;
    if (fact->block.fate == TL_BLOCK_IS_UNFOLLOWED) {
        live->unfollowed_bytes += size->estimated_bytes;
        return;
    }
    live->followed_bytes += size->estimated_bytes;
    if (!is_live_at_end(analysis, fact))
        return;
    struct tl_amount amount = {1, size->estimated_bytes, size->object_bytes};
    tl_analysis_tally(analysis, &live->numbered,
                      (struct tl_key){.label = fact->name, .stack = fact->stack}, amount);
    tl_analysis_tally(analysis, threads, (struct tl_key){.thread = fact->thread}, amount);

    /* Horvitz and Thompson's estimate. A block that was certain to be sampled adds nothing. */
    double weight = (double)size->estimated_bytes;
    live->variance += weight * fmax(weight - (double)size->object_bytes, 0);
}

static void make_stack_row(const struct tl_listing *listing, size_t index, struct tl_row *row)
{
    const struct tl_stack_profile *profile = listing->state;
    const struct tl_sum *sum = tl_listed_sum(listing, index);
    tl_row_add(row, TL_CELLS({"bytes", "Live", tl_size(sum->amount.weight)},
                             {"percent", "Share",
                              tl_share(sum->amount.weight, profile->stacks.total.weight)},
                             {"samples", "Samples", tl_count(sum->amount.count)},
                             {"largest_bytes", "Largest", tl_size(sum->amount.most)}));
    tl_row_add_typed_stack(row, profile, sum);
}

static void say(const struct tl_live_blocks *live, struct tl_analysis *analysis,
                struct tl_value margin, struct tl_result *result)
{
    const struct tl_amount *total = &live->profile.stacks.total;
    if (total->count)
        tl_result_say(result,
                      "About {} of native memory is still live at the end, give or take {}, out "
                      "of {} allocated.",
                      TL_VALUES(tl_size(total->weight), margin, tl_size(live->followed_bytes)));
    else if (live->followed_bytes)
        tl_result_say(result,
                      "About {} of native memory was allocated, and no sampled block of it "
                      "is still live at the end.",
                      TL_VALUES(tl_size(live->followed_bytes)));
    tl_stack_profile_say_heaviest(&live->profile, analysis, result, "{} ({}) came from {}{}{}.");
    if (total->count && analysis->stats.lost)
        tl_result_say(result,
                      "That may be too high, since releases may be among the {} lost events.",
                      TL_VALUES(tl_count(analysis->stats.lost)));
    if (live->unfollowed_bytes)
        tl_result_say(result,
                      "About {} cannot be followed to its release, and is left out. It came from "
                      "a plugin's own operator new.",
                      TL_VALUES(tl_size(live->unfollowed_bytes)));
}

void tl_live_blocks_report(struct tl_live_blocks *live, struct tl_analysis *analysis,
                           struct tl_result *result)
{
    struct tl_stack_profile *profile = &live->profile;
    TL_EACH_SUM (sum, &live->numbered)
        tl_stack_profile_add(profile, analysis, sum->key.label,
                             tl_stacks_name(&analysis->facts.stacks, sum->key.stack), sum->amount);
    tl_tally_free(&live->numbered);
    tl_stack_profile_finish(profile, analysis, TL_VALUE_SIZE);
    const struct tl_amount *total = &profile->stacks.total;
    bool is_known = live->followed_bytes;
    struct tl_value margin =
        tl_size((uint64_t)fmin(DEVIATIONS_IN_MARGIN * sqrt(live->variance), 0x1p63));
    result->profile = profile;
    tl_row_add(
        &result->figures,
        TL_CELLS({"live_bytes", NULL, tl_known_if(is_known, tl_size(total->weight))},
                 {"live_margin_bytes", NULL, tl_known_if(is_known, margin)},
                 {"live_samples", NULL, tl_known_if(is_known, tl_count(total->count))},
                 {"unfollowed_bytes", NULL, tl_nonzero(TL_VALUE_SIZE, live->unfollowed_bytes)}));
    tl_result_list(result,
                   (struct tl_listing){"by_stack", "Still live, by stack", "type stack",
                                       TL_ROWS_OF(&profile->stacks, make_stack_row, profile)});
    say(live, analysis, margin, result);
}

void tl_live_blocks_free(struct tl_live_blocks *live)
{
    tl_tally_free(&live->numbered);
    tl_stack_profile_free(&live->profile);
}

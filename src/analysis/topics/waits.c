/* Where threads' time went while they were not running. */
#include "analysis/observation.h"
#include "analysis/wait_sums.h"

#include <string.h>

static uint64_t time_of_kind(const struct tl_wait_sums *sums, uint8_t kind)
{
    TL_EACH_SUM (sum, &sums->blocked.labels)
        if (sum->key.label == tl_wait_label(kind))
            return sum->amount.weight;
    return 0;
}

static bool is_for_processor(const char *label)
{
    return label == tl_wait_label(TL_WAIT_QUEUED) || label == tl_wait_label(TL_WAIT_THROTTLED);
}

/* These two are the machine's doing rather than the program's, so they are worth a word even when
 * something else took longer. */
static void say_starved_of_cpu(const struct tl_wait_sums *sums, struct tl_result *result,
                               uint32_t cpu_quota, bool is_heaviest)
{
    enum {
        LEAST_SHARE_DIVISOR = 10 /* of the time covered */
    };
    uint64_t throttled_ns = time_of_kind(sums, TL_WAIT_THROTTLED);
    uint64_t queued_ns = time_of_kind(sums, TL_WAIT_QUEUED);
    if (throttled_ns)
        tl_result_say(
            result, "For {} they were throttled by their cgroup's CPU quota{}{}{}.",
            TL_VALUES(tl_duration(throttled_ns),
                      TL_CLAUSE(" of ", tl_known_if(cpu_quota, tl_share(cpu_quota, 1000))),
                      tl_words(cpu_quota ? " of one processor" : "")));
    if (queued_ns > sums->analysis->covered_ns / LEAST_SHARE_DIVISOR ||
        (is_heaviest && queued_ns > throttled_ns))
        tl_result_say(result,
                      "For {} ({}) they were queued: ready to run, but without a processor.",
                      TL_VALUES(tl_duration(queued_ns),
                                tl_share(queued_ns, sums->blocked.stacks.total.weight)));
}

/* How many frames to leave out, so that a wait's site tells the most. In a stripped file, a near
 * caller with a name says more than an offset. */
static uint32_t untelling_depth(const struct tl_stack *stack)
{
    enum {
        MOST_UNNAMED = 3
    };
    uint32_t end = TL_MIN(stack->depth, stack->own_level + MOST_UNNAMED + 1);
    for (uint32_t level = stack->own_level; level < end; level++) {
        const struct tl_frame *caller = tl_stack_function(stack, level);
        if (strcmp(caller->module, tl_stack_site(stack)->module) == 0 &&
            !strstr(caller->name, "+0x"))
            return level;
    }
    return 0;
}

/* Its share is of all waits. Those for a processor are never the ones named, since where a thread
 * lost its processor is chance. */
static void say_heaviest_site(const struct tl_wait_sums *sums, struct tl_result *result,
                              const char *left_out, uint64_t least_ns)
{
    struct tl_analysis *analysis = sums->analysis;
    struct tl_tally sites = {0};
    TL_EACH_SUM (sum, &sums->blocked.stacks) {
        const char *label = sum->key.label;
        if (label == left_out || is_for_processor(label))
            continue;
        const struct tl_stack *stack = tl_profile_stack(&sums->blocked, sum);
        stack = tl_stacks_trim(&analysis->facts.stacks, stack, untelling_depth(stack));
        tl_analysis_tally(analysis, &sites,
                          (struct tl_key){.label = label, .detail = tl_stack_site(stack)},
                          sum->amount);
    }
    tl_analysis_sort(analysis, &sites);
    const struct tl_sum *site = tl_tally_first(&sites);
    if (site && site->amount.weight >= least_ns)
        tl_result_say(result, "{} ({}) went to {} waits{}{}.",
                      TL_VALUES(tl_duration(site->amount.weight),
                                tl_share(site->amount.weight, sums->blocked.stacks.total.weight),
                                tl_words(site->key.label),
                                TL_CLAUSE(" in ", tl_function(site->key.detail))));
    tl_tally_free(&sites);
}

/* A shell waits as long as all that it runs, and on a busy machine every thread is queued. Neither
 * may hide what else was waited for. */
static void say_heaviest(const struct tl_wait_sums *sums, struct tl_result *result,
                         uint32_t cpu_quota)
{
    enum {
        LEAST_REST_DIVISOR = 10,
        LEAST_BESIDE_QUEUED_DIVISOR = 50
    };
    uint64_t whole_ns = sums->blocked.stacks.total.weight;
    uint64_t child_ns = time_of_kind(sums, TL_WAIT_CHILD);
    const char *child = tl_wait_label(TL_WAIT_CHILD);
    const char *heaviest = tl_tally_first(&sums->blocked.labels)->key.label;
    if (is_for_processor(heaviest)) {
        say_starved_of_cpu(sums, result, cpu_quota, true);
        say_heaviest_site(sums, result, tl_wait_label(TL_WAIT_UNKNOWN),
                          whole_ns / LEAST_BESIDE_QUEUED_DIVISOR);
        return;
    }
    bool is_shell = heaviest == child && whole_ns - child_ns >= whole_ns / LEAST_REST_DIVISOR;
    if (is_shell)
        tl_result_say(result, "{} ({}) went to waits for child processes.",
                      TL_VALUES(tl_duration(child_ns), tl_share(child_ns, whole_ns)));
    say_heaviest_site(sums, result, is_shell ? child : NULL, 0);
    say_starved_of_cpu(sums, result, cpu_quota, false);
}

static void say(const struct tl_wait_sums *sums, struct tl_result *result,
                const struct tl_observation_summary *seen)
{
    uint64_t blocked_ns = sums->blocked.stacks.total.weight;
    tl_result_say(
        result, "Threads waited for {}{}{}.",
        TL_VALUES(tl_duration(blocked_ns),
                  TL_CLAUSE(", and were idle for ",
                            tl_nonzero(TL_VALUE_DURATION, sums->idle.stacks.total.weight))));
    if (sums->has_goroutines)
        tl_result_say(result, TL_GOROUTINES_UNSEEN, NULL, 0);
    bool is_mostly_unclear = sums->unclear.total.weight > blocked_ns;
    if (is_mostly_unclear)
        tl_wait_sums_say_unclear(sums, result);
    if (blocked_ns)
        say_heaviest(sums, result, seen->cpu_quota);
    if (!is_mostly_unclear)
        tl_wait_sums_say_unclear(sums, result);
    tl_wait_sums_say_rest(sums, result);
    if (seen->with_waits)
        tl_result_note(result, "The waits were seen from outside, by {}.",
                       TL_VALUES(tl_words(tl_observation_name(seen->method))));
    if (!seen->has_all_waits)
        tl_result_say(result,
                      "{} not watched from outside, so only the waits that the program itself "
                      "reported are here.",
                      TL_VALUES(tl_words(seen->with_waits ? "Some processes were" : "It was")));
}

static void finish(void *state, struct tl_result *result)
{
    struct tl_wait_sums *sums = state;
    sums->is_by_kind = true;
    tl_wait_sums_finish(sums, result);
    struct tl_observation_summary seen = tl_observation_summarize(sums->analysis);
    tl_row_add(&result->figures,
               TL_CELLS({"method", NULL,
                         tl_words(seen.with_waits ? tl_observation_name(seen.method) : NULL)}));
    tl_wait_sums_list_targets(sums, result);
    tl_wait_sums_list_unclear(sums, result);
    tl_wait_sums_list_stacks(sums, result);
    result->is_present = seen.with_waits || sums->numbered.sums.count;
    if (result->is_present)
        say(sums, result, &seen);
}

const struct tl_topic tl_topic_waits = {
    .name = "waits",
    .subject = "waits",
    .listens_to = TL_BIT(TL_FACT_WAIT),
    .timeline = TL_BIT(TL_FACT_WAIT),
    .follows_spans = true,
    .state_size = sizeof(struct tl_wait_sums),
    .take = tl_wait_sums_add,
    .finish = finish,
    .free = tl_wait_sums_free,
};

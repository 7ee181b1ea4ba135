/* Time that threads spent blocked by other threads: on a contended lock, a task or a wait handle.
 */
#include "analysis/observation.h"
#include "analysis/wait_sums.h"

/* A wait for a lock that is still going on after this long is taken for one that will not end. One
 * that was already under way when the recording began needs only to have outlasted it. */
#define STUCK_NS TL_SECOND
#define STUCK_THROUGHOUT_NS (200 * TL_MILLISECOND)

static void say_stuck(const struct tl_wait_sums *sums, struct tl_result *result)
{
    const struct tl_sum *longest = NULL;
    const struct tl_stack *its_stack = NULL;
    uint64_t count = 0;
    TL_EACH_SUM (sum, &sums->unfinished) {
        const struct tl_wait_key *cause = sum->key.subject;
        const struct tl_stack *stack =
            tl_stacks_name(&sums->analysis->facts.stacks, sum->key.stack);
        if (tl_wait_classify(cause->evidence, stack) != TL_WAIT_LOCK ||
            sum->amount.weight < (cause->began_earlier ? STUCK_THROUGHOUT_NS : STUCK_NS))
            continue;
        if (count++ == 0) {
            longest = sum;
            its_stack = stack;
        }
    }
    if (!longest)
        return;
    const struct tl_wait_key *cause = longest->key.subject;
    result->incident = TL_INCIDENT_STUCK_THREADS;
    tl_result_say(
        result,
        "{} thread{} never got the lock that {} waited for, as in a deadlock. The longest "
        "wait lasted {}{}{}{}; 'tapline stacks' shows all their stacks.",
        TL_VALUES(tl_count(count), tl_plural(count), tl_words(count == 1 ? "it" : "they"),
                  tl_duration(longest->amount.weight),
                  TL_CLAUSE(" in ", tl_function(tl_stack_site(its_stack))),
                  tl_words(cause->began_earlier ? ", and began before the recording" : "")));
}

static void say(const struct tl_wait_sums *sums, struct tl_result *result, bool saw_all)
{
    enum {
        LEAST_CONDITION_DIVISOR = 10, /* of the time covered */
        LEAST_BLOCKED_DIVISOR = 100
    };
    const struct tl_amount *blocked = &sums->blocked.stacks.total;
    if (!blocked->count && !blocked->weight) {
        tl_result_say(result,
                      saw_all ? "No thread was seen to wait for a lock."
                              : "The only waits that were recorded were for work, and took {}.",
                      TL_VALUES(tl_duration(sums->idle.stacks.total.weight)));
        result->is_minor =
            sums->left_out_ns <= sums->analysis->covered_ns / LEAST_CONDITION_DIVISOR;
        if (!result->is_minor)
            tl_result_say(result,
                          "But threads waited for {} on conditions, on which runtimes such as "
                          "Python and Ruby build their locks. The topic waits has those.",
                          TL_VALUES(tl_duration(sums->left_out_ns)));
        return;
    }
    say_stuck(sums, result);
    result->is_minor =
        !result->incident && blocked->weight < sums->analysis->covered_ns / LEAST_BLOCKED_DIVISOR;
    tl_result_say(
        result, "Threads were blocked for {} in {} wait{}{}{}.",
        TL_VALUES(tl_duration(blocked->weight), tl_count(blocked->count), tl_plural(blocked->count),
                  TL_CLAUSE("; the longest took ", tl_nonzero(TL_VALUE_DURATION, blocked->most))));
    tl_stack_profile_say_heaviest(&sums->blocked, sums->analysis, result,
                                  "{} ({}) went to {} waits{}{}.");
    tl_wait_sums_say_rest(sums, result);
}

static void finish(void *state, struct tl_result *result)
{
    struct tl_wait_sums *sums = state;
    sums->keeps = tl_wait_is_blocking;
    tl_wait_sums_finish(sums, result);
    tl_wait_sums_list_locks(sums, result);
    tl_wait_sums_list_stacks(sums, result);
    bool saw_all = tl_observation_summarize(sums->analysis).has_all_waits;
    result->is_present = saw_all || sums->blocked.stacks.sums.count || sums->idle.stacks.sums.count;
    if (!result->is_present)
        return;
    say(sums, result, saw_all);
    if (sums->has_goroutines)
        tl_result_say(result, TL_GOROUTINES_UNSEEN, NULL, 0);
}

const struct tl_topic tl_topic_locks = {
    .name = "locks",
    .subject = "waits for locks",
    .listens_to = TL_BIT(TL_FACT_CONTENTION),
    .timeline = TL_BIT(TL_FACT_WAIT),
    .follows_spans = true,
    .state_size = sizeof(struct tl_wait_sums),
    .take = tl_wait_sums_add,
    .finish = finish,
    .free = tl_wait_sums_free,
};

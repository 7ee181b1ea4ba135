#include "analysis/spans/settle.h"

enum {
    MOST_CAUSES = 4096, /* of one span; further ones lose their stacks */
    RANK_SHIFT = 56
};

#define LATER_RANKS TL_BIT(RANK_SHIFT - 1) /* within one kind of claim */

/* One call of tl_settle(). */
struct settling {
    struct tl_settler *settler;
    struct tl_account *account;
    struct tl_period period;
    const struct tl_process *process;
    const struct tl_process_history *past;
};

void tl_settler_free(struct tl_settler *settler)
{
    TL_VECTOR_FREE(&settler->claims);
    for (size_t i = 0; i < TL_COUNT_OF(settler->active); i++) {
        TL_VECTOR_FREE(&settler->active[i].samples);
        TL_VECTOR_FREE(&settler->active[i].sums);
    }
    tl_heap_free(&settler->contenders);
}

static uint64_t length_of(struct tl_period period)
{
    return period.to_ns - period.from_ns;
}

/* Of no length if they do not overlap. */
static struct tl_period overlap_of(struct tl_period a, struct tl_period b)
{
    uint64_t from_ns = TL_MAX(a.from_ns, b.from_ns);
    uint64_t to_ns = TL_MIN(a.to_ns, b.to_ns);
    return (struct tl_period){from_ns, TL_MAX(from_ns, to_ns)};
}

/* Returns the episode at *at and moves on, unless it begins after `to_ns` or the budget is spent.
 */
static const struct tl_episode *next_episode(struct tl_settler *settler, const tl_track *track,
                                             size_t *at, uint64_t to_ns)
{
    if (*at == track->count || track->items[*at].period.from_ns > to_ns || settler->budget == 0)
        return NULL;
    settler->budget--;
    return &track->items[(*at)++];
}

#define EACH_EPISODE(episode, settler, track, from_ns, to_ns)                                     \
    for (size_t episode##_at = tl_track_find(track, from_ns), episode##_once = 1; episode##_once; \
         episode##_once = 0)                                                                      \
        for (const struct tl_episode *episode;                                                    \
             (episode = next_episode(settler, track, &episode##_at, to_ns));)

static void add_cause(const struct settling *settling, enum tl_cause_kind kind,
                      const struct tl_episode *episode, struct tl_amount amount)
{
    struct tl_tally *causes = &settling->account->causes;
    union tl_cause cause = {.kind = (uint8_t)kind};
    struct tl_key key = {0};
    if (kind == TL_CAUSE_PAUSE || kind == TL_CAUSE_DISTRESS) {
        key.label = episode->name;
    } else if (episode) {
        cause.evidence = episode->evidence;
        key.stack = causes->sums.count < MOST_CAUSES ? episode->stack : TL_NO_STACK;
    }
    key.thread = cause.word;
    if (amount.weight || kind == TL_CAUSE_DISTRESS)
        tl_analysis_tally(settling->settler->analysis, causes, key, amount);
}

static void claim(const struct settling *settling, struct tl_claim claim)
{
    claim.rank += (uint64_t)(claim.is_lead_in ? TL_CAUSE_LEAD_IN_WAIT : claim.kind) << RANK_SHIFT;
    if (length_of(claim.period))
        tl_analysis_check(settling->settler->analysis,
                          TL_VECTOR_PUSH(&settling->settler->claims, claim));
}

static void add_portion(const struct settling *settling, tl_portions *portions,
                        struct tl_portion portion)
{
    if (portion.weight)
        tl_analysis_check(settling->settler->analysis, TL_VECTOR_PUSH(portions, portion));
}

static bool is_watched(const struct settling *settling, uint64_t time_ns)
{
    return settling->process->observes_waits &&
           tl_coverage_contains(&settling->process->observed, time_ns);
}

/* Do the span's own events show that it was suspended whenever it had no stint? */
static bool knows_suspensions(const struct settling *settling)
{
    return settling->account->was_suspended && settling->past->loss_ns <= settling->period.from_ns;
}

/* A watched thread runs whenever it does not wait, and its samples only say in what. Of any other
 * thread, the samples are all that is known. */
static void claim_samples(struct settling *settling, struct tl_claim stint, bool is_watched_stint)
{
    struct tl_settler *settler = settling->settler;
    const tl_track *samples = &tl_history_thread(settler->history, stint.thread)->samples;
    struct tl_period period = stint.period;
    EACH_EPISODE (sample, settler, samples, period.from_ns, period.to_ns) {
        bool is_within =
            sample->period.to_ns > period.from_ns && sample->period.to_ns <= period.to_ns;
        if (!is_watched_stint) {
            stint.period = overlap_of(sample->period, period);
            stint.episode = sample;
            stint.kind = sample->is_cpu_time ? TL_CAUSE_RUNNING : TL_CAUSE_MANAGED;
            claim(settling, stint);
        } else if (is_within && sample->is_cpu_time) {
            struct tl_active_time *active = &settler->active[stint.is_lead_in];
            active->sampled_ns += sample->amount_ns;
            add_portion(settling, &active->samples, (struct tl_portion){sample, sample->amount_ns});
        }
    }
}

static void claim_stint(struct settling *settling, struct tl_claim stint)
{
    struct tl_settler *settler = settling->settler;
    const tl_track *waits = &tl_history_thread(settler->history, stint.thread)->waits;
    bool is_watched_stint =
        is_watched(settling, stint.period.to_ns) || is_watched(settling, stint.period.from_ns);
    if (!is_watched_stint && knows_suspensions(settling))
        claim(settling, (struct tl_claim){stint.period, .kind = TL_CAUSE_UNSEEN});
    struct tl_claim active = stint;
    active.kind = TL_CAUSE_RUNNING;
    EACH_EPISODE (wait, settler, waits, stint.period.from_ns, stint.period.to_ns) {
        struct tl_period part = overlap_of(wait->period, stint.period);
        bool comes_first = wait->evidence.kind == TL_WAIT_LOCK || stint.is_lead_in;
        claim(settling, (struct tl_claim){part, stint.rank + (comes_first ? 0 : LATER_RANKS), wait,
                                          stint.thread,
                                          stint.is_lead_in ? TL_CAUSE_LEAD_IN_WAIT : TL_CAUSE_WAIT,
                                          .is_lead_in = stint.is_lead_in});
        active.period.to_ns = TL_MAX(active.period.from_ns, part.from_ns);
        if (is_watched_stint)
            claim(settling, active);
        active.period.from_ns = TL_MAX(active.period.from_ns, part.to_ns);
    }
    active.period.to_ns = TL_MAX(active.period.from_ns, stint.period.to_ns);
    if (is_watched_stint)
        claim(settling, active);
    claim_samples(settling, stint, is_watched_stint);
}

/* Of two lead-ins that overlap, the one that ends first counts, since the span went on there. */
static void claim_lead_in(struct settling *settling, struct tl_claim stint)
{
    stint.is_lead_in = true;
    stint.rank = TL_MIN(stint.period.to_ns - settling->period.from_ns, LATER_RANKS);
    if (is_watched(settling, stint.period.to_ns))
        claim_stint(settling, stint);
}

static int compare_stint_starts(const void *left, const void *right)
{
    return tl_order(((const struct tl_stint *)left)->period.from_ns,
                    ((const struct tl_stint *)right)->period.from_ns);
}

static int compare_claim_starts(const void *left, const void *right)
{
    return tl_order(((const struct tl_claim *)left)->period.from_ns,
                    ((const struct tl_claim *)right)->period.from_ns);
}

static void gather_claims(struct settling *settling)
{
    struct tl_settler *settler = settling->settler;
    struct tl_account *account = settling->account;
    struct tl_period period = settling->period;
    settler->claims.count = 0;
    for (size_t i = 0; i < TL_COUNT_OF(settler->active); i++) {
        struct tl_active_time *active = &settler->active[i];
        active->won_ns = active->summed_ns = active->sampled_ns = 0;
        active->samples.count = active->sums.count = 0;
    }
    EACH_EPISODE (pause, settler, &settling->past->pauses, period.from_ns, period.to_ns)
        claim(settling, (struct tl_claim){overlap_of(pause->period, period), .episode = pause,
                                          .kind = TL_CAUSE_PAUSE});
    TL_VECTOR_SORT(&account->stints, compare_stint_starts);
    for (size_t i = 0; i < account->stints.count; i++) {
        const struct tl_stint *stint = &account->stints.items[i];
        struct tl_claim whole = {overlap_of(stint->period, period), account->stints.count - i,
                                 .thread = stint->thread};
        if (length_of(whole.period) && stint->is_lead_in)
            claim_lead_in(settling, whole);
        else if (length_of(whole.period))
            claim_stint(settling, whole);
    }
    TL_VECTOR_SORT(&settler->claims, compare_claim_starts);
}

/* Sums overlap each other, so one that ends later may still begin earlier. */
static void note_active_time(struct settling *settling, const struct tl_claim *winner,
                             struct tl_period won)
{
    struct tl_settler *settler = settling->settler;
    struct tl_active_time *active = &settler->active[winner->is_lead_in];
    const tl_track *sums = &tl_history_thread(settler->history, winner->thread)->sums;
    active->won_ns += length_of(won);
    EACH_EPISODE (sum, settler, sums, won.from_ns, won.to_ns + TL_OBSERVED_LAG_NS) {
        uint64_t part_ns = length_of(overlap_of(sum->period, won));
        uint64_t waited_ns =
            part_ns ? tl_pro_rata(sum->amount_ns, part_ns, length_of(sum->period)) : 0;
        active->summed_ns += waited_ns;
        add_portion(settling, &active->sums, (struct tl_portion){sum, waited_ns});
    }
}

static void award(struct settling *settling, struct tl_claim *winner, struct tl_period won)
{
    if (!winner || winner->kind == TL_CAUSE_UNSEEN) {
        bool awaits = !winner && (is_watched(settling, won.from_ns) || knows_suspensions(settling));
        add_cause(settling, awaits ? TL_CAUSE_AWAITING : TL_CAUSE_UNSEEN, NULL,
                  (struct tl_amount){.weight = length_of(won)});
    } else if (winner->episode) {
        add_cause(settling, winner->kind, winner->episode,
                  (struct tl_amount){!winner->has_won, length_of(won), 0});
        winner->has_won = true;
    } else {
        note_active_time(settling, winner, won);
    }
}

/* Returns the claim of the least rank among those that hold at that time, or NULL. */
static struct tl_claim *leading_claim(struct tl_settler *settler, uint64_t time_ns)
{
    for (const struct tl_heap_entry *top; (top = tl_heap_top(&settler->contenders));
         tl_heap_pop(&settler->contenders))
        if (settler->claims.items[top->value].period.to_ns > time_ns)
            return &settler->claims.items[top->value];
    return NULL;
}

static void award_claims(struct settling *settling)
{
    struct tl_settler *settler = settling->settler;
    const struct tl_claim *claims = settler->claims.items;
    size_t next = 0;
    for (uint64_t now_ns = settling->period.from_ns; now_ns < settling->period.to_ns;) {
        for (; next < settler->claims.count && claims[next].period.from_ns <= now_ns; next++)
            tl_analysis_check(settler->analysis,
                              tl_heap_push(&settler->contenders, claims[next].rank, next));
        struct tl_claim *winner = leading_claim(settler, now_ns);
        uint64_t until_ns = winner ? winner->period.to_ns : settling->period.to_ns;
        if (next < settler->claims.count)
            until_ns = TL_MIN(until_ns, claims[next].period.from_ns);
        award(settling, winner, (struct tl_period){now_ns, until_ns});
        now_ns = until_ns;
    }
    leading_claim(settler, TL_NEVER);
}

/* Divides the time among the portions by their weights, to the nanosecond. Without any, it goes to
 * `otherwise`. */
static void divide(const struct settling *settling, uint64_t time_ns, const tl_portions *portions,
                   enum tl_cause_kind kind, enum tl_cause_kind otherwise)
{
    uint64_t weight = 0;
    for (size_t i = 0; i < portions->count; i++)
        weight += portions->items[i].weight;
    for (size_t i = 0; weight; weight -= portions->items[i++].weight) {
        const struct tl_episode *episode = portions->items[i].episode;
        uint64_t part_ns = tl_pro_rata(time_ns, portions->items[i].weight, weight);
        uint64_t count =
            tl_cause_is_wait(kind) ? tl_pro_rata(episode->count, part_ns, episode->amount_ns) : 1;
        add_cause(settling, kind, episode, (struct tl_amount){count, part_ns, 0});
        time_ns -= part_ns;
    }
    add_cause(settling, otherwise, NULL, (struct tl_amount){.weight = time_ns});
}

/* Time outside long waits is running, but for short waits and for waits whose events were lost. How
 * those lay within their stretch is not known, so the samples set bounds on the running. */
static void divide_active_time(struct settling *settling, const struct tl_active_time *active,
                               enum tl_cause_kind running, enum tl_cause_kind waiting)
{
    const struct tl_process *process = settling->process;
    uint64_t running_ns = active->won_ns - TL_MIN(active->summed_ns, active->won_ns);
    bool has_loss = settling->past->loss_ns > settling->period.from_ns;
    if ((active->summed_ns || has_loss) && process->observes_cpu &&
        process->method >= TL_OBSERVATION_PERF_EVENTS) {
        uint64_t slack_ns = 2 * process->sampling_period_ns;
        running_ns = TL_MAX(running_ns, active->sampled_ns - TL_MIN(slack_ns, active->sampled_ns));
        running_ns = TL_MIN(running_ns, TL_MIN(active->sampled_ns + slack_ns, active->won_ns));
    }
    settling->account->is_estimated |= active->summed_ns && running_ns < active->won_ns;
    divide(settling, running_ns, &active->samples, running, running);
    divide(settling, active->won_ns - running_ns, &active->sums, waiting, TL_CAUSE_UNSEEN);
}

static int compare_stint_threads(const void *left, const void *right)
{
    int order =
        tl_order(((const struct tl_stint *)left)->thread, ((const struct tl_stint *)right)->thread);
    return order ? order : compare_stint_starts(left, right);
}

/* Returns the index of the thread's first stint, or of a later thread's. The stints must be in
 * order of thread and time. */
static size_t find_stints(const struct tl_account *account, uint32_t thread)
{
    size_t low = 0;
    for (size_t high = account->stints.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (account->stints.items[middle].thread < thread)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* When the thread next worked in one of its stints, from that time on; or TL_NEVER. Times must not
 * fall from call to call, and *at starts as the result of find_stints(). */
static uint64_t next_work_ns(const struct tl_account *account, uint32_t thread, uint64_t time_ns,
                             size_t *at)
{
    for (; *at < account->stints.count && account->stints.items[*at].thread == thread; ++*at)
        if (account->stints.items[*at].period.to_ns >= time_ns)
            return TL_MAX(account->stints.items[*at].period.from_ns, time_ns);
    return TL_NEVER;
}

/* Returns the index of the last contention in the run of `first` that ends before that time, or
 * `first` itself. Most runs are short, so the steps start small. */
static size_t last_of_run(const tl_track *waits, size_t first, uint64_t before_ns)
{
    size_t last = first;
    for (size_t step = 1; step;) {
        const struct tl_episode *tried =
            last + step < waits->count ? &waits->items[last + step] : NULL;
        bool belongs =
            tried && tried->run == waits->items[first].run && tried->period.to_ns < before_ns;
        last += belongs ? step : 0;
        step = belongs ? 2 * step : step / 2;
    }
    return last;
}

/* Adds the waits that the thread had while it was not working for the span. */
static void note_other_waits(struct settling *settling, uint32_t thread)
{
    struct tl_settler *settler = settling->settler;
    const tl_track *waits = &tl_history_thread(settler->history, thread)->contentions;
    size_t first = tl_track_find(waits, settling->period.from_ns);
    size_t end = TL_MIN(tl_track_find(waits, settling->period.to_ns) + 1, waits->count);
    if (end - first >= settler->meanwhile_budget) {
        settler->meanwhile_budget = 0;
        return;
    }
    settler->meanwhile_budget -= end - first + 1;
    size_t stint = find_stints(settling->account, thread);
    for (size_t i = first; i < end; i++) {
        const struct tl_episode *wait = &waits->items[i];
        struct tl_period part = overlap_of(wait->period, settling->period);
        if (!length_of(part))
            continue;
        uint64_t middle_ns = part.from_ns + length_of(part) / 2;
        uint64_t work_ns = next_work_ns(settling->account, thread, middle_ns, &stint);
        if (work_ns == middle_ns)
            continue;
        size_t last = last_of_run(waits, i, TL_MIN(work_ns, settling->period.to_ns));
        uint64_t waited_ns = length_of(part) + waits->items[last].run_ns - wait->run_ns;
        add_cause(settling, TL_CAUSE_OTHER_WAIT, wait,
                  (struct tl_amount){1 + last - i, waited_ns, 0});
        i = last;
    }
}

static void note_meanwhile(struct settling *settling)
{
    struct tl_settler *settler = settling->settler;
    struct tl_period period = settling->period;
    EACH_EPISODE (distress, settler, &settling->past->distress, period.from_ns + 1, period.to_ns)
        add_cause(settling, TL_CAUSE_DISTRESS, distress, (struct tl_amount){.count = 1});
    TL_VECTOR_SORT(&settling->account->stints, compare_stint_threads);
    for (size_t i = 0; i < settling->past->contenders.count && settler->meanwhile_budget; i++)
        note_other_waits(settling, settling->past->contenders.items[i]);
    settling->account->lacks_meanwhile |=
        settling->past->contenders.count && !settler->meanwhile_budget;
}

static void drop_settled_stints(struct tl_account *account)
{
    size_t kept = 0;
    for (size_t i = 0; i < account->stints.count; i++)
        if (account->stints.items[i].period.to_ns > account->settled_to_ns)
            account->stints.items[kept++] = account->stints.items[i];
    account->stints.count = kept;
}

void tl_settle(struct tl_settler *settler, struct tl_account *account, uint64_t to_ns)
{
    if (to_ns <= account->settled_to_ns)
        return;
    struct settling settling = {settler,
                                account,
                                {account->settled_to_ns, to_ns},
                                tl_facts_process(&settler->analysis->facts, account->process),
                                .past = tl_history_process(settler->history, account->process)};
    if (settler->budget)
        gather_claims(&settling);
    if (settler->budget) {
        award_claims(&settling);
        divide_active_time(&settling, &settler->active[0], TL_CAUSE_RUNNING, TL_CAUSE_WAIT);
        divide_active_time(&settling, &settler->active[1], TL_CAUSE_LEAD_IN_RUNNING,
                           TL_CAUSE_LEAD_IN_WAIT);
        note_meanwhile(&settling);
    } else {
        add_cause(&settling, TL_CAUSE_UNSEEN, NULL,
                  (struct tl_amount){.weight = length_of(settling.period)});
    }
    account->is_partial |= settler->budget == 0;
    account->settled_to_ns = to_ns;
    drop_settled_stints(account);
}

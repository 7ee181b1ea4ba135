#include "analysis/wait_sums.h"

#include "base/text.h"

void tl_wait_sums_free(void *state)
{
    struct tl_wait_sums *sums = state;
    tl_intern_free(&sums->causes);
    tl_tally_free(&sums->numbered);
    tl_stack_profile_free(&sums->blocked);
    tl_stack_profile_free(&sums->idle);
    tl_tally_free(&sums->unclear);
    tl_stack_profile_free(&sums->drawn);
    tl_breakdown_free(&sums->breakdown);
    tl_tally_free(&sums->unfinished);
    tl_intern_free(&sums->targets);
    tl_tally_free(&sums->by_target);
    TL_VECTOR_FREE(&sums->waiters);
}

/* The address of a condition variable says nothing to a reader, and there may be one for each
 * request, so only a lock's is kept. */
void tl_wait_sums_add(void *state, const struct tl_fact *fact)
{
    struct tl_wait_sums *sums = state;
    if (!tl_analysis_includes(sums->analysis, fact))
        return;
    const struct tl_wait_fact *wait = &fact->wait;
    struct tl_wait_key cause = {.address = wait->kind == TL_WAIT_LOCK ? wait->address : 0,
                                .holder = wait->holder,
                                .object = wait->object,
                                .evidence = tl_wait_evidence_of(fact),
                                .is_stated = wait->is_stated,
                                .is_summed = wait->is_summed,
                                .is_unfinished = wait->is_unfinished,
                                .began_earlier = wait->began_earlier};
    int64_t number = tl_intern_add(&sums->causes, &cause, sizeof cause);
    if (!tl_analysis_check(sums->analysis, number >= 0))
        return;
    struct tl_key key = {.subject = tl_intern_at(&sums->causes, (size_t)number).data,
                         .stack = fact->stack,
                         .thread = fact->thread};
    tl_stack_profile_weigh(&sums->drawn, sums->analysis, fact, &sums->numbered, key,
                           tl_analysis_waited(sums->analysis, fact));
}

static void add_to_target(struct tl_wait_sums *sums, const struct tl_sum *sum, uint8_t kind)
{
    struct tl_analysis *analysis = sums->analysis;
    const struct tl_wait_key *cause = sum->key.subject;
    uint32_t process = tl_facts_thread(&analysis->facts, sum->key.thread)->process;
    struct tl_wait_target target = {cause->address, cause->object, cause->address ? process : 0,
                                    kind};
    int64_t found = tl_intern_add(&sums->targets, &target, sizeof target);
    size_t number = (size_t)found;
    bool is_new = number == sums->waiters.count;
    if (!tl_analysis_check(analysis, found >= 0 && TL_VECTOR_EXTEND_TO(&sums->waiters, number)))
        return;
    struct tl_key key = {.subject = tl_intern_at(&sums->targets, number).data, .number = number};
    tl_analysis_tally(analysis, &sums->by_target, key, sum->amount);
    struct tl_target_waiters *waiters = &sums->waiters.items[number];
    const struct tl_sum *heaviest = is_new ? sum : &sums->numbered.sums.items[waiters->heaviest];
    waiters->are_of_several_processes |=
        tl_facts_thread(&analysis->facts, heaviest->key.thread)->process != process;
    if (is_new || sum->amount.weight > heaviest->amount.weight)
        waiters->heaviest = (uint32_t)(sum - sums->numbered.sums.items);
}

static void add_to_unclear(struct tl_wait_sums *sums, const struct tl_sum *sum,
                           const struct tl_stack *stack)
{
    const struct tl_wait_key *cause = sum->key.subject;
    const char *object = cause->object;
    if (object && tl_text_has_prefix(object, TL_UNCLEAR_PREFIX))
        object += strlen(TL_UNCLEAR_PREFIX);
    struct tl_key key = {.label = object,
                         .stack = stack->index,
                         .thread = tl_wait_kind_if_held_up(cause->evidence, stack)};
    tl_analysis_tally(sums->analysis, &sums->unclear, key, sum->amount);
}

static void sort_into_kind(struct tl_wait_sums *sums, const struct tl_sum *sum)
{
    struct tl_analysis *analysis = sums->analysis;
    const struct tl_wait_key *cause = sum->key.subject;
    const struct tl_stack *stack = tl_stacks_name(&analysis->facts.stacks, sum->key.stack);
    uint8_t kind = tl_wait_classify(cause->evidence, stack);
    const char *label = tl_wait_label(kind);
    sums->has_goroutines |= (stack->all_roles & TL_ROLE_RUNS_GOROUTINES) != 0;
    if (sums->keeps && !sums->keeps(cause->is_stated, kind)) {
        if (kind == TL_WAIT_CONDITION || kind == TL_WAIT_UNCLEAR)
            sums->left_out_ns += sum->amount.weight;
        return;
    }
    tl_stack_profile_add_sum(kind == TL_WAIT_IDLE ? &sums->idle : &sums->drawn, analysis,
                             &sums->numbered, sum, label, stack);
    if (kind == TL_WAIT_UNCLEAR)
        add_to_unclear(sums, sum, stack);
    if (kind == TL_WAIT_IDLE || kind == TL_WAIT_UNCLEAR)
        return;
    tl_stack_profile_add(&sums->blocked, analysis, label, stack, sum->amount);
    struct tl_key thread = {.label = sums->is_by_kind ? label : NULL, .thread = sum->key.thread};
    tl_analysis_tally(analysis, &sums->breakdown.threads, thread, sum->amount);
    sums->summed_ns += cause->is_summed ? sum->amount.weight : 0;
    if (cause->is_unfinished)
        tl_analysis_tally(analysis, &sums->unfinished, sum->key, sum->amount);
    if (cause->address || cause->object)
        add_to_target(sums, sum, kind);
}

static void sort_into_kinds(struct tl_wait_sums *sums)
{
    tl_hash_index_free(&sums->numbered.index);
    TL_EACH_SUM (sum, &sums->numbered)
        sort_into_kind(sums, sum);
    tl_stack_profile_finish(&sums->blocked, sums->analysis, TL_VALUE_DURATION);
    tl_stack_profile_finish(&sums->idle, sums->analysis, TL_VALUE_DURATION);
    tl_stack_profile_finish(&sums->drawn, sums->analysis, TL_VALUE_DURATION);
    tl_analysis_sort(sums->analysis, &sums->unclear);
    tl_analysis_sort(sums->analysis, &sums->unfinished);
    tl_analysis_sort(sums->analysis, &sums->by_target);
}

/* Sums of short waits do not say how long the longest was. */
static struct tl_value longest_of(const struct tl_amount *amount)
{
    return tl_known_if(amount->most || !amount->weight, tl_duration(amount->most));
}

static void add_amount(struct tl_row *row, const struct tl_amount *amount)
{
    tl_row_add(row, TL_CELLS({"wait_ms", "Waited", tl_duration(amount->weight)},
                             {"waits", "Waits", tl_count(amount->count)},
                             {"max_wait_ms", "Longest", longest_of(amount)}));
}

static void make_kind_row(const struct tl_listing *listing, size_t index, struct tl_row *row)
{
    const struct tl_sum *sum = tl_listed_sum(listing, index);
    add_amount(row, &sum->amount);
    tl_row_add(row, TL_CELLS({"kind", "Kind", tl_words(sum->key.label)}));
}

void tl_wait_sums_finish(struct tl_wait_sums *sums, struct tl_result *result)
{
    sort_into_kinds(sums);
    const struct tl_amount *blocked = &sums->blocked.stacks.total;
    const struct tl_amount *idle = &sums->idle.stacks.total;
    result->profile = &sums->drawn;
    tl_row_add(&result->figures, TL_CELLS({"waits", NULL, tl_count(blocked->count)},
                                          {"total_wait_ms", NULL, tl_duration(blocked->weight)},
                                          {"max_wait_ms", NULL, longest_of(blocked)},
                                          {"idle_waits", NULL, tl_count(idle->count)},
                                          {"idle_wait_ms", NULL, tl_duration(idle->weight)}));
    tl_result_list(result,
                   (struct tl_listing){"by_kind", "By kind", "kind",
                                       TL_ROWS_OF(&sums->blocked.labels, make_kind_row, sums)});
}

static void add_holder(struct tl_row *row, const struct tl_wait_sums *sums,
                       const struct tl_sum *sum, const char *heading)
{
    const struct tl_facts *facts = &sums->analysis->facts;
    const struct tl_wait_key *cause = sum->key.subject;
    uint32_t process = tl_facts_thread(facts, sum->key.thread)->process;
    const char *name = tl_processes_thread_name(facts->info->processes, process, cause->holder);
    tl_row_add(row, TL_CELLS({"holder_tid", heading, tl_nonzero(TL_VALUE_ID, cause->holder)},
                             {"holder", "Its name", tl_words(cause->holder ? name : NULL)}));
}

static const struct tl_sum *heaviest_of(const struct tl_wait_sums *sums, const struct tl_sum *sum)
{
    return &sums->numbered.sums.items[sums->waiters.items[sum->key.number].heaviest];
}

static struct tl_value site_of(const struct tl_wait_sums *sums, const struct tl_sum *numbered)
{
    return tl_function(
        tl_stack_site(tl_stacks_name(&sums->analysis->facts.stacks, numbered->key.stack)));
}

static void make_lock_row(const struct tl_listing *listing, size_t index, struct tl_row *row)
{
    const struct tl_wait_sums *sums = listing->state;
    const struct tl_sum *sum = tl_listed_sum(listing, index);
    const struct tl_wait_target *lock = sum->key.subject;
    const struct tl_sum *heaviest = heaviest_of(sums, sum);
    add_amount(row, &sum->amount);
    if (sums->waiters.items[sum->key.number].are_of_several_processes)
        tl_row_add_no_process(row, sums->analysis);
    else
        tl_row_add_process(row, sums->analysis,
                           tl_facts_thread(&sums->analysis->facts, heaviest->key.thread)->process);
    tl_row_add(row, TL_CELLS({"lock", "Lock", tl_nonzero(TL_VALUE_ADDRESS, lock->address)},
                             {"symbol", "Symbol", tl_words(lock->object)}));
    add_holder(row, sums, heaviest, "Mostly held by");
    tl_row_add(row, TL_CELLS({"site", "Mostly in", site_of(sums, heaviest)}));
}

void tl_wait_sums_list_locks(struct tl_wait_sums *sums, struct tl_result *result)
{
    tl_result_list(result,
                   (struct tl_listing){"by_lock", "By lock", TL_PROCESS_IDENTITY " lock symbol",
                                       TL_ROWS_OF(&sums->by_target, make_lock_row, sums)});
}

static struct tl_value object_of(const char *object, uint64_t address)
{
    return object ? tl_words(object) : tl_nonzero(TL_VALUE_ADDRESS, address);
}

static void make_target_row(const struct tl_listing *listing, size_t index, struct tl_row *row)
{
    const struct tl_wait_sums *sums = listing->state;
    const struct tl_sum *sum = tl_listed_sum(listing, index);
    const struct tl_wait_target *target = sum->key.subject;
    const struct tl_sum *heaviest = heaviest_of(sums, sum);
    add_amount(row, &sum->amount);
    tl_row_add(row, TL_CELLS({"kind", "Kind", tl_words(tl_wait_label((uint8_t)target->kind))},
                             {"object", "For", object_of(target->object, target->address)},
                             {"address", NULL, tl_nonzero(TL_VALUE_ADDRESS, target->address)}));
    add_holder(row, sums, heaviest, "Mostly held by");
    tl_row_add(row, TL_CELLS({"site", "Mostly in", site_of(sums, heaviest)}));
}

void tl_wait_sums_list_targets(struct tl_wait_sums *sums, struct tl_result *result)
{
    tl_result_list(result,
                   (struct tl_listing){"by_object", "By what was waited for", "kind object address",
                                       TL_ROWS_OF(&sums->by_target, make_target_row, sums)});
}

static void add_stack(struct tl_row *row, const char *kind, const struct tl_stack *stack,
                      bool is_shown)
{
    tl_row_add(row, TL_CELLS({"kind", "Kind", tl_words(kind)},
                             {"site", "In", tl_function(tl_stack_site(stack))},
                             {"stack", is_shown ? "Stack" : NULL, tl_stack_value(stack)}));
}

static void make_stack_row(const struct tl_listing *listing, size_t index, struct tl_row *row)
{
    const struct tl_wait_sums *sums = listing->state;
    const struct tl_sum *sum = tl_listed_sum(listing, index);
    add_amount(row, &sum->amount);
    add_stack(row, sum->key.label, tl_profile_stack(&sums->blocked, sum),
              listing->items == &sums->blocked.stacks);
}

static void make_unfinished_row(const struct tl_listing *listing, size_t index, struct tl_row *row)
{
    const struct tl_wait_sums *sums = listing->state;
    const struct tl_sum *sum = tl_listed_sum(listing, index);
    const struct tl_wait_key *cause = sum->key.subject;
    const struct tl_stack *stack = tl_stacks_name(&sums->analysis->facts.stacks, sum->key.stack);
    tl_row_add(row, TL_CELLS({"wait_ms", "Waited", tl_duration(sum->amount.weight)},
                             {"waits", NULL, tl_count(sum->amount.count)},
                             {"max_wait_ms", NULL, tl_duration(sum->amount.most)},
                             {"began", "Began",
                              tl_words(cause->began_earlier ? "before the recording" : NULL)}));
    tl_row_add_thread(row, sums->analysis, sum->key.thread);
    tl_row_add(row, TL_CELLS({"object", "For", object_of(cause->object, cause->address)}));
    add_holder(row, sums, sum, "Held by");
    add_stack(row, tl_wait_label(tl_wait_classify(cause->evidence, stack)), stack, false);
}

static void make_unclear_row(const struct tl_listing *listing, size_t index, struct tl_row *row)
{
    const struct tl_wait_sums *sums = listing->state;
    const struct tl_sum *sum = tl_listed_sum(listing, index);
    add_amount(row, &sum->amount);
    tl_row_add(row, TL_CELLS({"object", "Perhaps for", tl_words(sum->key.label)}));
    add_stack(row, tl_wait_label((uint8_t)sum->key.thread), tl_profile_stack(&sums->drawn, sum),
              false);
}

void tl_wait_sums_list_unclear(struct tl_wait_sums *sums, struct tl_result *result)
{
    tl_row_add(&result->figures,
               TL_CELLS({"unclear_wait_ms", NULL, tl_duration(sums->unclear.total.weight)}));
    tl_result_list(result, (struct tl_listing){"unclear", "Idle or waiting, and counted as neither",
                                               "kind object stack",
                                               TL_ROWS_OF(&sums->unclear, make_unclear_row, sums)});
}

void tl_wait_sums_list_stacks(struct tl_wait_sums *sums, struct tl_result *result)
{
    static const struct tl_breakdown_form in_all = {TL_VALUE_DURATION, "wait_ms", "Waited", "waits",
                                                    .count_heading = "Waits"};
    static const struct tl_breakdown_form by_kind = {
        TL_VALUE_DURATION, "wait_ms", "Waited", "waits", "Waits", true, .shows_threads = true};
    tl_result_list(result,
                   (struct tl_listing){"by_stack", "By stack", "kind stack",
                                       TL_ROWS_OF(&sums->blocked.stacks, make_stack_row, sums)});
    tl_breakdown_list(&sums->breakdown, sums->is_by_kind ? &by_kind : &in_all, sums->analysis,
                      result);
    tl_result_list(result,
                   (struct tl_listing){"unfinished", "Still waiting at the end", TL_THREAD_IDENTITY,
                                       TL_ROWS_OF(&sums->unfinished, make_unfinished_row, sums)});
    tl_result_list(result,
                   (struct tl_listing){"idle", "Idle, and not counted above", "stack",
                                       TL_ROWS_OF(&sums->idle.stacks, make_stack_row, sums)});
}

/* The kernel's own names for a pipe or an eventfd tell a reader nothing. */
static bool is_telling(const char *object)
{
    return object && !tl_text_matches("pipe:*", object) && !tl_text_matches("anon_inode:*", object);
}

static void say_target(const struct tl_wait_sums *sums, struct tl_result *result)
{
    enum {
        LEAST_SHARE_DIVISOR = 10
    };
    uint64_t whole_ns = sums->blocked.stacks.total.weight;
    TL_EACH_SUM (sum, &sums->by_target) {
        const struct tl_wait_target *target = sum->key.subject;
        if (!is_telling(target->object))
            continue;
        if (sum->amount.weight > whole_ns / LEAST_SHARE_DIVISOR)
            tl_result_say(result, "{} ({}) was spent waiting for {}.",
                          TL_VALUES(tl_duration(sum->amount.weight),
                                    tl_share(sum->amount.weight, whole_ns),
                                    tl_words(target->object)));
        return;
    }
}

/* A peer or a file tells more than a function does, so one is named if it has a fair share. */
static const struct tl_sum *find_telling_unclear(const struct tl_wait_sums *sums)
{
    enum {
        LEAST_SHARE_DIVISOR = 10 /* of the time covered */
    };
    TL_EACH_SUM (sum, &sums->unclear)
        if (is_telling(sum->key.label) &&
            sum->amount.weight > sums->analysis->covered_ns / LEAST_SHARE_DIVISOR)
            return sum;
    return tl_tally_first(&sums->unclear);
}

void tl_wait_sums_say_unclear(const struct tl_wait_sums *sums, struct tl_result *result)
{
    const struct tl_sum *chief = find_telling_unclear(sums);
    if (!chief)
        return;
    const char *object = is_telling(chief->key.label) ? chief->key.label : NULL;
    const struct tl_frame *site = tl_stack_site(tl_profile_stack(&sums->drawn, chief));
    uint64_t whole_ns = sums->unclear.total.weight, part_ns = 0;
    TL_EACH_SUM (sum, &sums->unclear)
        if (object ? sum->key.label == object
                   : tl_stack_site(tl_profile_stack(&sums->drawn, sum)) == site)
            part_ns += sum->amount.weight;
    bool is_part = part_ns < whole_ns && (object || site);
    tl_result_say(
        result, "For another {}, it is unclear whether they were idle or waiting{}{}{}{}{}.",
        TL_VALUES(
            tl_duration(whole_ns), TL_CLAUSE(": ", tl_known_if(is_part, tl_duration(part_ns))),
            tl_words(is_part ? " of it" : ""),
            TL_CLAUSE(object ? " for " : " in ", object ? tl_words(object) : tl_function(site))));
}

void tl_wait_sums_say_rest(const struct tl_wait_sums *sums, struct tl_result *result)
{
    say_target(sums, result);
    const struct tl_amount *unfinished = &sums->unfinished.total;
    if (unfinished->count)
        tl_result_say(result, "{} wait{} had not ended when the trace did, after up to {}.",
                      TL_VALUES(tl_count(unfinished->count), tl_plural(unfinished->count),
                                tl_duration(unfinished->most)));
    if (sums->summed_ns)
        tl_result_note(result,
                       "{} came in waits too short to examine one by one. Their kinds and stacks "
                       "are estimated from those that were caught.",
                       TL_VALUES(tl_duration(sums->summed_ns)));
}

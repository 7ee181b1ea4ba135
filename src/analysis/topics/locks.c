/* Time that threads spent waiting: for a contended lock, or on a wait handle. A thread is in one
 * wait at a time, so the handle that a contended lock waits on does not count again. Only names
 * tell a blocked task from an idle thread, so waits are sorted into kinds at the end. */
#include "analysis/frames.h"
#include "analysis/stack_profile.h"
#include "analysis/topic.h"

enum {
    CONTENTION_START = 81,
    CONTENTION_STOP = 91,
    HANDLE_WAIT_START = 301,
    HANDLE_WAIT_STOP = 302,

    SOURCE_MONITOR_WAIT = 1
};

struct thread {
    struct tl_interval wait; /* without a name while there is none */
    struct tapline_guid activity;
    uint64_t lock; /* its address, or 0 if that is unknown */
};

struct lock {
    uint64_t address;
    uint32_t pid;
    uint32_t stack; /* 0 once a lock's stacks have been summed */
};

struct locks {
    struct tl_analysis *analysis;
    struct tl_records threads;
    struct tl_tally numbered;
    struct tl_tally unfinished; /* the same, of waits that the trace's end cut short */
    struct tl_tally lock_stacks;
    struct tl_stack_profile blocked;
    struct tl_stack_profile idle;
    struct tl_stack_profile stuck; /* those unfinished that are not idle */
    struct tl_tally kinds;
};

static struct thread *thread_of(struct locks *locks, const struct tapline_event *event)
{
    return tl_analysis_record(locks->analysis, &locks->threads,
                              tl_thread_key(event->pid, event->tid), sizeof(struct thread));
}

static void begin(struct locks *locks, struct thread *thread, const struct tapline_event *event,
                  const char *kind)
{
    *thread = (struct thread){.wait = tl_interval_at(TL_INTERVAL_WAIT, event)};
    thread->wait.name = kind;
    thread->wait.stack = tl_stacks_number(&locks->analysis->stacks, event);
    if (event->activity)
        thread->activity = *event->activity;
}

static void end(struct locks *locks, struct thread *thread, uint64_t end_ns, struct tl_tally *also)
{
    struct tl_analysis *analysis = locks->analysis;
    struct tl_interval wait = thread->wait;
    thread->wait.name = NULL;
    wait.end_ns = TL_MAX(end_ns, wait.start_ns);
    wait.activity = wait.activity ? &thread->activity : NULL;
    tl_analysis_tell(analysis, TL_TOPIC_LOCKS, &wait);
    if (!tl_analysis_overlaps(analysis, wait.start_ns, wait.end_ns))
        return;
    struct tl_amount amount = tl_amount_of(tl_analysis_clip(analysis, wait.start_ns, wait.end_ns));
    struct lock lock = {thread->lock, wait.pid, wait.stack};
    analysis->failed |=
        !tl_weigh_stack(&locks->numbered, wait.name, wait.stack, amount) ||
        (also && !tl_weigh_stack(also, wait.name, wait.stack, amount)) ||
        (lock.address && !tl_tally_add(&locks->lock_stacks, &lock, sizeof lock, amount));
}

static void take_contention_start(void *state, const struct tl_picked *picked)
{
    struct thread *thread = thread_of(state, picked->event);
    if (thread) {
        begin(state, thread, picked->event, tl_wait_lock);
        thread->lock = tl_picked_number(picked, 0);
    }
}

/* The stated duration leaves out the cost of the events, and reaches back before the trace. */
static void take_contention_stop(void *state, const struct tl_picked *picked)
{
    struct locks *locks = state;
    const struct tapline_event *event = picked->event;
    struct thread *thread = thread_of(locks, event);
    uint64_t stated_ns = tl_whole_number(picked->items[0].value.f64);
    if (!thread || (thread->wait.name != tl_wait_lock && !stated_ns))
        return;
    uint64_t earliest_ns = thread->wait.start_ns;
    if (thread->wait.name != tl_wait_lock) {
        begin(locks, thread, event, tl_wait_lock);
        earliest_ns = locks->analysis->stats.info.start_ns;
    }
    if (stated_ns)
        thread->wait.start_ns =
            TL_MAX(earliest_ns, event->time_ns - TL_MIN(stated_ns, event->time_ns));
    end(locks, thread, event->time_ns, NULL);
}

static void take_handle_start(void *state, const struct tl_picked *picked)
{
    struct thread *thread = thread_of(state, picked->event);
    if (thread && thread->wait.name != tl_wait_lock)
        begin(state, thread, picked->event,
              tl_picked_number(picked, 0) == SOURCE_MONITOR_WAIT ? tl_wait_monitor
                                                                 : tl_wait_handle);
}

static void take_handle_stop(void *state, const struct tl_picked *picked)
{
    struct thread *thread = thread_of(state, picked->event);
    if (thread && thread->wait.name && thread->wait.name != tl_wait_lock)
        end(state, thread, picked->event->time_ns, NULL);
}

/* The wait's end may be among the events lost. */
static void on_loss(void *state, const struct tapline_event *loss)
{
    struct thread *thread = thread_of(state, loss);
    if (thread)
        thread->wait.name = NULL;
}

static bool is_blocked(struct tl_stacks *stacks, struct tl_labelled_stack *entry)
{
    (void)stacks;
    entry->label = tl_wait_kind(entry->label, entry->stack);
    return entry->label != tl_wait_idle;
}

static bool is_idle(struct tl_stacks *stacks, struct tl_labelled_stack *entry)
{
    return !is_blocked(stacks, entry);
}

static void list_kinds(const struct locks *locks, struct tl_result *result)
{
    struct tl_listing *listing = tl_result_list(result, "by_kind", "By kind");
    TL_EACH_SUM (sum, &locks->kinds)
        tl_listing_add(listing,
                       TL_CELLS({"wait_ms", "Waited", tl_duration(sum->amount.weight)},
                                {"waits", "Waits", tl_count(sum->amount.count)},
                                {"max_wait_ms", "Longest", tl_duration(sum->amount.most)},
                                {"kind", "Kind", tl_words(*(const char *const *)sum->key)}));
}

/* Stacks come heaviest first, so a lock's first is where most of its time went. */
static void list_locks(struct locks *locks, struct tl_result *result)
{
    struct tl_tally by_lock = {0};
    struct tl_bytes sites = {0}; /* const char *, by the lock's number */
    tl_tally_sort(&locks->lock_stacks);
    TL_EACH_SUM (sum, &locks->lock_stacks) {
        const struct lock *at = sum->key;
        struct lock lock = {at->address, at->pid, 0};
        locks->analysis->failed |= !tl_tally_add(&by_lock, &lock, sizeof lock, sum->amount);
        if (tl_intern_count(&by_lock.keys) > TL_BYTES_COUNT(&sites, const char *)) {
            const char *site = tl_stack_site(tl_stacks_name(&locks->analysis->stacks, at->stack));
            tl_bytes_append(&sites, &site, sizeof site);
        }
    }
    locks->analysis->failed |= sites.failed;
    tl_tally_sort(&by_lock);
    struct tl_listing *listing = tl_result_list(result, "by_lock", "By lock");
    TL_EACH_SUM (sum, &by_lock) {
        const struct lock *lock = sum->key;
        const char *address = tl_analysis_printf(locks->analysis, "0x%lx", lock->address);
        const char **site = tl_bytes_element(&sites, sum->number, sizeof *site);
        tl_listing_add(listing, TL_CELLS({"wait_ms", "Waited", tl_duration(sum->amount.weight)},
                                         {"waits", "Waits", tl_count(sum->amount.count)},
                                         {"max_wait_ms", "Longest", tl_duration(sum->amount.most)},
                                         {"pid", NULL, tl_number(TL_VALUE_ID, lock->pid)},
                                         {"lock", "Lock", tl_words(address)},
                                         {"site", "Mostly in", tl_words(site ? *site : NULL)}));
    }
    tl_tally_free(&by_lock);
    tl_bytes_free(&sites);
}

static void list_stacks(const struct tl_stack_profile *profile, struct tl_listing *listing,
                        const char *stack_heading)
{
    TL_EACH_SUM (sum, &profile->stacks) {
        const struct tl_labelled_stack *entry = sum->key;
        tl_listing_add(listing, TL_CELLS({"wait_ms", "Waited", tl_duration(sum->amount.weight)},
                                         {"waits", "Waits", tl_count(sum->amount.count)},
                                         {"max_wait_ms", "Longest", tl_duration(sum->amount.most)},
                                         {"kind", "Kind", tl_words(entry->label)},
                                         {"site", "In", tl_words(tl_stack_site(entry->stack))},
                                         {"stack", stack_heading, tl_stack_value(entry->stack)}));
    }
}

static void say(const struct locks *locks, struct tl_result *result)
{
    const struct tl_amount *blocked = &locks->blocked.stacks.total;
    if (!blocked->count) {
        tl_result_say(result, "Nothing was blocked; threads waited only for work, for {}.",
                      TL_VALUES(tl_duration(locks->idle.stacks.total.weight)));
        return;
    }
    tl_result_say(result, "Threads were blocked for {} in {} wait{}; the longest took {}.",
                  TL_VALUES(tl_duration(blocked->weight), tl_count(blocked->count),
                            tl_plural(blocked->count), tl_duration(blocked->most)));
    tl_stack_profile_say_heaviest(&locks->blocked, result, "{} ({}) went to {} waits{}{}.");
    const struct tl_amount *stuck = &locks->stuck.stacks.total;
    if (stuck->count)
        tl_result_say(
            result, "{} wait{} had not ended when the trace did, after up to {}.",
            TL_VALUES(tl_count(stuck->count), tl_plural(stuck->count), tl_duration(stuck->most)));
}

static void finish(void *state, struct tl_result *result)
{
    struct locks *locks = state;
    struct tl_analysis *analysis = locks->analysis;
    TL_EACH_ITEM (struct thread, thread, &locks->threads.items)
        if (thread->wait.name)
            end(locks, thread, analysis->last_ns, &locks->unfinished);
    locks->blocked.kind = TL_VALUE_DURATION;
    analysis->failed |=
        !tl_stack_profile_fill(&locks->blocked, &locks->numbered, &analysis->stacks, is_blocked) ||
        !tl_stack_profile_fill(&locks->idle, &locks->numbered, &analysis->stacks, is_idle) ||
        !tl_stack_profile_fill(&locks->stuck, &locks->unfinished, &analysis->stacks, is_blocked) ||
        !tl_stack_profile_sum_labels(&locks->blocked, &locks->kinds);

    const struct tl_amount *blocked = &locks->blocked.stacks.total;
    const struct tl_amount *idle = &locks->idle.stacks.total;
    result->profile = &locks->blocked;
    tl_result_set_facts(result, TL_CELLS({"waits", NULL, tl_count(blocked->count)},
                                         {"total_wait_ms", NULL, tl_duration(blocked->weight)},
                                         {"max_wait_ms", NULL, tl_duration(blocked->most)},
                                         {"idle_waits", NULL, tl_count(idle->count)},
                                         {"idle_wait_ms", NULL, tl_duration(idle->weight)}));
    list_kinds(locks, result);
    list_locks(locks, result);
    list_stacks(&locks->blocked, tl_result_list(result, "by_stack", "By stack"), "Stack");
    list_stacks(&locks->stuck, tl_result_list(result, "unfinished", "Still waiting at the end"),
                NULL);
    list_stacks(&locks->idle, tl_result_list(result, "idle", "Idle, and not counted above"), NULL);
    result->is_present = locks->numbered.total.count;
    if (result->is_present)
        say(locks, result);
}

static void free_state(void *state)
{
    struct locks *locks = state;
    tl_records_free(&locks->threads);
    tl_tally_free(&locks->numbered);
    tl_tally_free(&locks->unfinished);
    tl_tally_free(&locks->lock_stacks);
    tl_tally_free(&locks->blocked.stacks);
    tl_tally_free(&locks->idle.stacks);
    tl_tally_free(&locks->stuck.stacks);
    tl_tally_free(&locks->kinds);
}

static const struct tl_handler handlers[] = {
    {TL_DOTNET_RUNTIME, CONTENTION_START, take_contention_start, {"LockID"}},
    {TL_DOTNET_RUNTIME, CONTENTION_STOP, take_contention_stop, {"DurationNs"}},
    {TL_DOTNET_RUNTIME, HANDLE_WAIT_START, take_handle_start, {"WaitSource"}},
    {TL_DOTNET_RUNTIME, HANDLE_WAIT_STOP, take_handle_stop, {0}},
    {0}};

const struct tl_topic tl_topic_locks = {
    .state_size = sizeof(struct locks),
    .handlers = handlers,
    .finish = finish,
    .free = free_state,
    .on_loss = on_loss,
};

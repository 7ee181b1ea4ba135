#include "analysis/spans/ledger.h"

#include "analysis/greatest.h"
#include "facts/event_copy.h"
#include "facts/span_table.h"

#include <stdlib.h>

enum {
    MOST_KEPT = 100,        /* of each name, of those that stopped and of those that did not */
    HALF_HISTORY = 1 << 17, /* in episodes and stints */
    MOST_LOG_DEPTH = 32,    /* how many of the spans around a message get it */
    BUDGET_FACTOR = 32      /* how often, on average, settling may look at each of those */
};

static void free_events(struct tl_kept_span *span)
{
    free(span->start);
    free(span->stop);
}

static void free_longest(struct tl_longest_spans *longest)
{
    for (size_t i = 0; i < longest->spans.count; i++) {
        free_events(&longest->spans.items[i]);
        tl_account_free(&longest->spans.items[i].account);
    }
    TL_VECTOR_FREE(&longest->spans);
    tl_heap_free(&longest->ranks);
}

void tl_span_ledger_free(struct tl_span_ledger *ledger)
{
    for (size_t i = 0; i < ledger->open.count; i++) {
        tl_account_free(&ledger->open.items[i].account);
        TL_VECTOR_FREE(&ledger->open.items[i].kept_children);
    }
    for (size_t i = 0; i < ledger->kinds.count; i++) {
        free_longest(&ledger->kinds.items[i].stopped);
        free_longest(&ledger->kinds.items[i].unfinished);
    }
    TL_VECTOR_FREE(&ledger->open);
    TL_VECTOR_FREE(&ledger->kinds);
    tl_history_free(&ledger->history);
    tl_settler_free(&ledger->settler);
}

/* A span's parent is open when it starts. */
static bool take_start(struct tl_span_ledger *ledger, const struct tl_fact *fact)
{
    const struct tl_span *span = fact->span;
    if (!TL_VECTOR_EXTEND_TO(&ledger->open, span->slot))
        return false;
    struct tl_open_account *all = ledger->open.items;
    struct tl_open_account *open = &all[span->slot];
    open->span = span;
    open->parent = span->parent_slot;
    open->parent_name = NULL;
    open->newest_child = 0;
    open->kept_children.count = 0;
    tl_account_open(&open->account, fact);
    ledger->open_count++;
    if (open->parent) {
        struct tl_open_account *parent = &all[open->parent];
        open->parent_name = parent->span->name;
        open->siblings = (struct tl_slot_links){.older = parent->newest_child};
        all[parent->newest_child].siblings.newer = span->slot; /* slot 0 is never read */
        parent->newest_child = span->slot;
    }
    return true;
}

static void leave_parent(struct tl_span_ledger *ledger, struct tl_open_account *child)
{
    struct tl_open_account *all = ledger->open.items;
    struct tl_slot_links siblings = child->siblings;
    all[siblings.older].siblings.newer = siblings.newer;
    *(siblings.newer ? &all[siblings.newer].siblings.older : &all[child->parent].newest_child) =
        siblings.older;
    child->parent = 0;
}

static bool add_to_parent(struct tl_span_ledger *ledger, struct tl_open_account *child,
                          uint64_t end_ns)
{
    struct tl_open_account *parent = &ledger->open.items[child->parent];
    uint64_t start_ns = child->span->start.time_ns;
    leave_parent(ledger, child);
    child->parent_name = parent->span->name;
    return tl_descendants_add(&parent->account.descendants, child->span->name,
                              (struct tl_period){start_ns, TL_MAX(start_ns, end_ns)},
                              &child->account.descendants, parent->newest_child);
}

/* Children that outlast a span count up to its end. Nothing is known of the length of a span whose
 * Stop is missing, so its parent leaves it out. */
static bool end_family_ties(struct tl_span_ledger *ledger, struct tl_open_account *open,
                            const struct tl_fact *fact)
{
    bool is_whole = true;
    while (open->newest_child)
        is_whole &= add_to_parent(ledger, &ledger->open.items[open->newest_child], fact->end_ns);
    if (open->parent && fact->ending.outcome == TL_SPAN_UNPAIRED)
        leave_parent(ledger, open);
    return is_whole && (!open->parent || add_to_parent(ledger, open, fact->end_ns));
}

/* Adds the stints that ended with the span. Only a span that is to be explained needs them. */
static bool add_last_stints(struct tl_account *account, const struct tl_fact *end)
{
    size_t count;
    const struct tl_worker *workers = tl_span_workers(end->span, &count);
    account->was_suspended = count ? end->span->was_suspended : account->was_suspended;
    for (const struct tl_worker *each = workers; count--; each++) {
        struct tl_period period = {each->since_ns, TL_MAX(each->since_ns, end->end_ns)};
        if (!TL_VECTOR_PUSH(&account->stints, (struct tl_stint){each->thread, .period = period}))
            return false;
    }
    return true;
}

/* The span trades accounts with the one that it displaces, whose memory its slot then reuses. */
static TL_NOINLINE bool keep(struct tl_longest_spans *longest, size_t at,
                             struct tl_open_account *open, struct tl_open_account *parent,
                             const struct tl_fact *fact)
{
    if (!TL_VECTOR_EXTEND_TO(&longest->spans, at) || !add_last_stints(&open->account, fact))
        return false;
    struct tl_kept_span *kept = &longest->spans.items[at];
    struct tl_account spare = kept->account;
    const struct tl_span *span = fact->span;
    free_events(kept);
    *kept =
        (struct tl_kept_span){.name = span->name,
                              .parent_name = open->parent_name,
                              .id = span->id,
                              .parent_id = span->parent_id,
                              .thread = span->thread,
                              .is_async = span->is_async,
                              .meaning = span->meaning,
                              .period = tl_fact_period(fact),
                              .start = tl_event_copy(&span->start),
                              .stop = fact->ending.stop ? tl_event_copy(fact->ending.stop) : NULL,
                              .account = open->account};
    open->account = spare;
    if (parent && parent->span->meaning.role == TL_SPAN_SERVER && fact->ending.stop &&
        !TL_VECTOR_PUSH(&parent->kept_children, (struct tl_kept_place){span->kind, (uint32_t)at}))
        return false;
    return kept->start && (kept->stop || !fact->ending.stop);
}

static void tell_children_name(struct tl_span_ledger *ledger, const struct tl_open_account *parent)
{
    for (size_t i = 0; i < parent->kept_children.count; i++) {
        struct tl_kept_place place = parent->kept_children.items[i];
        struct tl_kept_span *child =
            &ledger->kinds.items[place.kind].stopped.spans.items[place.index];
        if (child->parent_id == parent->span->id)
            child->parent_name = parent->span->name;
    }
}

static bool close_account(struct tl_span_ledger *ledger, struct tl_open_account *open,
                          const struct tl_fact *fact)
{
    tell_children_name(ledger, open);
    if (!end_family_ties(ledger, open, fact))
        return false;
    open->span = NULL;
    ledger->open_count--;
    ledger->stint_count -= open->account.stints.count;
    ledger->last_end_ns = TL_MAX(ledger->last_end_ns, fact->end_ns);
    return true;
}

static bool take_end(struct tl_span_ledger *ledger, const struct tl_fact *fact, bool may_keep)
{
    struct tl_open_account *open = &ledger->open.items[fact->span->slot];
    struct tl_open_account *parent = open->parent ? &ledger->open.items[open->parent] : NULL;
    if (!close_account(ledger, open, fact))
        return false;
    if (fact->ending.outcome == TL_SPAN_UNPAIRED || !may_keep)
        return true;
    if (!TL_VECTOR_EXTEND_TO(&ledger->kinds, fact->span->kind))
        return false;
    struct tl_kept_kind *kind = &ledger->kinds.items[fact->span->kind];
    struct tl_longest_spans *longest = fact->ending.stop ? &kind->stopped : &kind->unfinished;
    int64_t at = tl_greatest_admit(&longest->ranks, longest->spans.count, MOST_KEPT,
                                   fact->end_ns - fact->start_ns);
    return at < 0 ? at == -ERANGE : keep(longest, (size_t)at, open, parent, fact);
}

static void settle_kept(struct tl_span_ledger *ledger, struct tl_longest_spans *longest,
                        uint64_t to_ns)
{
    for (size_t i = 0; i < longest->spans.count; i++) {
        struct tl_kept_span *kept = &longest->spans.items[i];
        tl_settle(&ledger->settler, &kept->account, TL_MIN(to_ns, kept->period.to_ns));
    }
}

/* The stints that are still going on are added as far as `to_ns`, so settling drops them again. A
 * span stays open after its process has ended, but lasts no longer than that. */
static void settle_open(struct tl_span_ledger *ledger, struct tl_open_account *open, uint64_t to_ns)
{
    const struct tl_facts *facts = &ledger->settler.analysis->facts;
    to_ns = TL_MIN(to_ns, tl_facts_process_end(facts, open->account.process));
    size_t count;
    const struct tl_worker *workers = tl_span_workers(open->span, &count);
    for (size_t i = 0; i < count; i++)
        if (workers[i].since_ns < to_ns && open->account.settled_to_ns < to_ns)
            tl_analysis_check(
                ledger->settler.analysis,
                TL_VECTOR_PUSH(
                    &open->account.stints,
                    (struct tl_stint){workers[i].thread, .period = {workers[i].since_ns, to_ns}}));
    tl_settle(&ledger->settler, &open->account, to_ns);
    ledger->stint_count += open->account.stints.count;
}

void tl_span_ledger_catch_up(struct tl_span_ledger *ledger)
{
    struct tl_analysis *analysis = ledger->settler.analysis;
    tl_analysis_check(analysis, tl_history_add_ongoing(&ledger->history, &analysis->facts));
}

static void settle_held(struct tl_span_ledger *ledger, struct tl_held_span *held, uint64_t to_ns)
{
    ledger->settler.meanwhile_budget = 0;
    tl_settle(&ledger->settler, &held->account, TL_MIN(to_ns, held->period.to_ns));
}

/* Open and kept spans have a budget each, so that a flood of one kind leaves the other exact. */
static TL_NOINLINE void settle_all(struct tl_span_ledger *ledger, uint64_t to_ns)
{
    uint64_t budget = BUDGET_FACTOR * (ledger->history.episode_count + ledger->stint_count);
    tl_span_ledger_catch_up(ledger);
    ledger->settler.history = &ledger->history;
    ledger->settler.budget = ledger->settler.meanwhile_budget = budget;
    for (size_t i = 0; i < ledger->kinds.count; i++)
        settle_kept(ledger, &ledger->kinds.items[i].stopped, to_ns);
    for (struct tl_held_span *held = ledger->oldest_held; held; held = held->newer)
        settle_held(ledger, held, to_ns);
    ledger->settler.budget = ledger->settler.meanwhile_budget = budget;
    ledger->stint_count = 0;
    for (size_t i = 0; i < ledger->open.count; i++)
        if (ledger->open.items[i].span)
            settle_open(ledger, &ledger->open.items[i], to_ns);
    tl_history_forget(&ledger->history, to_ns);
}

/* Settling visits every open span, so the more there are, the rarer it must be. */
static void keep_within_bounds(struct tl_span_ledger *ledger)
{
    size_t size = ledger->history.episode_count + ledger->stint_count;
    if (size < ledger->settled_size + HALF_HISTORY + 2 * ledger->open_count)
        return;
    if (ledger->half_ns)
        settle_all(ledger, ledger->half_ns);
    ledger->half_ns = ledger->settler.analysis->facts.now_ns;
    ledger->settled_size = ledger->history.episode_count + ledger->stint_count;
}

static bool take_work(struct tl_span_ledger *ledger, const struct tl_fact *work)
{
    struct tl_account *account = &ledger->open.items[work->span->slot].account;
    account->was_suspended = work->span->was_suspended;
    struct tl_stint stint = {work->thread, work->kind == TL_FACT_LEAD_IN, tl_fact_period(work)};
    bool is_kept = TL_VECTOR_PUSH(&account->stints, stint);
    ledger->stint_count += is_kept;
    return is_kept;
}

static bool take_log(struct tl_span_ledger *ledger, const struct tl_fact *log)
{
    bool is_kept = true;
    uint32_t slot = log->span ? log->span->slot : 0;
    for (size_t depth = 0; slot && depth < MOST_LOG_DEPTH; depth++) {
        is_kept &= tl_logbook_add(&ledger->open.items[slot].account.logbook, log);
        slot = ledger->open.items[slot].parent;
    }
    return is_kept;
}

/* Settling asks for the workers of open spans, which is safe only between two changes to those. So
 * it waits for a span's start or for a fact of the history. */
TL_FLATTEN void tl_span_ledger_start(struct tl_span_ledger *ledger, const struct tl_fact *fact)
{
    struct tl_facts *facts = &ledger->settler.analysis->facts;
    if (TL_UNLIKELY(facts->failed))
        return;
    keep_within_bounds(ledger);
    if (TL_UNLIKELY(!take_start(ledger, fact)))
        facts->failed = true;
}

TL_FLATTEN void tl_span_ledger_end(struct tl_span_ledger *ledger, const struct tl_fact *fact,
                                   bool may_keep)
{
    struct tl_facts *facts = &ledger->settler.analysis->facts;
    if (TL_UNLIKELY(facts->failed || !take_end(ledger, fact, may_keep)))
        facts->failed = true;
}

void tl_span_ledger_take(struct tl_span_ledger *ledger, const struct tl_fact *fact)
{
    struct tl_analysis *analysis = ledger->settler.analysis;
    if (analysis->facts.failed)
        return;
    if (fact->kind == TL_FACT_WORK || fact->kind == TL_FACT_LEAD_IN) {
        tl_analysis_check(analysis, take_work(ledger, fact));
    } else if (fact->kind == TL_FACT_LOG) {
        tl_analysis_check(analysis, take_log(ledger, fact));
    } else if (ledger->open_count || fact->start_ns < ledger->last_end_ns) {
        tl_analysis_check(analysis, tl_history_add(&ledger->history, fact));
        keep_within_bounds(ledger);
    }
}

/* A span that never stopped may turn out to end at a gap in the recording, after its account has
 * been settled beyond that. The causes cannot be told apart by time, so all of it becomes unseen.
 */
static void begin_last_settling(struct tl_span_ledger *ledger, struct tl_account *account,
                                struct tl_period period)
{
    ledger->settler.history = &ledger->history;
    ledger->settler.budget = ledger->settler.meanwhile_budget = UINT64_MAX;
    if (account->settled_to_ns <= period.to_ns)
        return;
    tl_tally_free(&account->causes);
    account->settled_to_ns = period.from_ns;
    ledger->settler.budget = 0;
}

const struct tl_explanation *tl_span_ledger_explain(struct tl_span_ledger *ledger,
                                                    struct tl_kept_span *span)
{
    static const struct tl_explanation empty;
    if (!span->explanation) {
        begin_last_settling(ledger, &span->account, span->period);
        tl_settle(&ledger->settler, &span->account, span->period.to_ns);
        span->explanation = tl_explain(ledger->settler.analysis, &span->account,
                                       span->period.to_ns - span->period.from_ns, span->is_async);
    }
    return span->explanation ? span->explanation : &empty;
}

void tl_span_ledger_hold(struct tl_span_ledger *ledger, const struct tl_fact *fact,
                         struct tl_held_span *held)
{
    struct tl_analysis *analysis = ledger->settler.analysis;
    struct tl_open_account *open =
        analysis->facts.failed ? NULL : &ledger->open.items[fact->span->slot];
    *held = (struct tl_held_span){.is_async = fact->span->is_async, .period = tl_fact_period(fact)};
    if (open && tl_analysis_check(analysis, close_account(ledger, open, fact))) {
        tl_analysis_check(analysis, add_last_stints(&open->account, fact));
        held->account = open->account;
        open->account = (struct tl_account){0};
    }
    *(ledger->oldest_held ? &ledger->newest_held->newer : &ledger->oldest_held) = held;
    ledger->newest_held = held;
}

const struct tl_explanation *tl_span_ledger_explain_held(struct tl_span_ledger *ledger)
{
    struct tl_held_span *held = ledger->oldest_held;
    if (ledger->settler.analysis->facts.failed)
        return NULL;
    begin_last_settling(ledger, &held->account, held->period);
    settle_held(ledger, held, held->period.to_ns);
    return tl_explain(ledger->settler.analysis, &held->account,
                      held->period.to_ns - held->period.from_ns, held->is_async);
}

void tl_span_ledger_release(struct tl_span_ledger *ledger)
{
    tl_account_free(&ledger->oldest_held->account);
    ledger->oldest_held = ledger->oldest_held->newer;
}

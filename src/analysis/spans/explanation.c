#include "analysis/spans/explanation.h"

#include <stdlib.h>

enum {
    MOST_SAID = 3,
    WRAPPER_DIVISOR = 5,    /* a wrapper keeps less than 20% of its time to itself */
    LEAST_SAID_DIVISOR = 20 /* a cause is worth a sentence from 5% of its span */
};

struct overlap {
    enum tl_cause_kind kind;
    const char *what;
    const struct tl_frame *site;
    struct tl_amount amount;
};

static bool is_own(enum tl_cause_kind kind)
{
    return kind < TL_CAUSE_DISTRESS;
}

static bool is_lead_in(enum tl_cause_kind kind)
{
    return kind == TL_CAUSE_LEAD_IN_RUNNING || kind == TL_CAUSE_LEAD_IN_WAIT;
}

/* A thread that is idle does not work for an async span, whatever its last event said. Any other
 * span has to wait for its thread. Returns false for another thread's idleness. */
static bool name_wait(struct tl_analysis *analysis, struct tl_wait_evidence evidence,
                      const struct tl_stack *stack, bool is_async, struct overlap *overlap)
{
    evidence.is_in_span |= overlap->kind == TL_CAUSE_WAIT && !is_async;
    uint8_t kind = tl_wait_classify(evidence, stack);
    if (kind != TL_WAIT_IDLE)
        overlap->what = tl_facts_printf(&analysis->facts, "%s wait", tl_wait_label(kind));
    else if (is_own(overlap->kind))
        *overlap = (struct overlap){TL_CAUSE_AWAITING, .amount.weight = overlap->amount.weight};
    return kind != TL_WAIT_IDLE || overlap->kind == TL_CAUSE_AWAITING;
}

/* Returns false for what explains nothing. */
static bool name_cause(struct tl_analysis *analysis, const struct tl_sum *sum, bool is_async,
                       struct overlap *overlap)
{
    static const char *const words[TL_CAUSE_OTHER_WAIT + 1] = {[TL_CAUSE_RUNNING] = "running",
                                                               [TL_CAUSE_MANAGED] = "managed code",
                                                               [TL_CAUSE_LEAD_IN_RUNNING] =
                                                                   "running",
                                                               [TL_CAUSE_AWAITING] = "awaiting",
                                                               [TL_CAUSE_UNSEEN] = "unseen"};
    union tl_cause cause = {.word = sum->key.thread};
    const struct tl_stack *stack = tl_stacks_name(&analysis->facts.stacks, sum->key.stack);
    *overlap = (struct overlap){cause.kind, sum->key.label, tl_stack_site(stack), sum->amount};
    if (tl_cause_is_wait(cause.kind) &&
        !name_wait(analysis, cause.evidence, stack, is_async, overlap))
        return false;
    overlap->what = overlap->what ? overlap->what : words[overlap->kind];
    return true;
}

/* Those that differ only in their amounts become neighbours. */
static int compare_identities(const void *left, const void *right)
{
    const struct overlap *a = left;
    const struct overlap *b = right;
    int order = tl_order(a->kind, b->kind);
    order = order ? order : strcmp(a->what, b->what);
    return order ? order
                 : tl_order(a->site ? a->site->index + 1 : 0, b->site ? b->site->index + 1 : 0);
}

/* The span's own causes come first, then what is left of its time, then what went on meanwhile. */
static unsigned group_of(enum tl_cause_kind kind)
{
    return kind < TL_CAUSE_AWAITING ? 0 : kind;
}

static int compare_weights(const void *left, const void *right)
{
    const struct overlap *a = left;
    const struct overlap *b = right;
    int order = tl_order(group_of(a->kind), group_of(b->kind));
    order = order ? order : tl_order(b->amount.weight, a->amount.weight);
    return order ? order : compare_identities(left, right);
}

static void add_to_times(struct tl_explanation *explanation, const struct overlap *overlap)
{
    uint64_t *times[] = {[TL_CAUSE_PAUSE] = &explanation->paused_ns,
                         [TL_CAUSE_RUNNING] = &explanation->running_ns,
                         [TL_CAUSE_MANAGED] = &explanation->unseen_ns,
                         [TL_CAUSE_WAIT] = &explanation->waiting_ns,
                         [TL_CAUSE_LEAD_IN_RUNNING] = &explanation->unseen_ns,
                         [TL_CAUSE_LEAD_IN_WAIT] = &explanation->unseen_ns,
                         [TL_CAUSE_AWAITING] = &explanation->waiting_ns,
                         [TL_CAUSE_UNSEEN] = &explanation->unseen_ns};
    if (is_own(overlap->kind))
        *times[overlap->kind] += overlap->amount.weight;
}

static size_t merge_neighbours(struct overlap *overlaps, size_t count)
{
    size_t merged = 0;
    for (size_t i = 0; i < count; i++)
        if (merged && compare_identities(&overlaps[merged - 1], &overlaps[i]) == 0)
            tl_amount_add(&overlaps[merged - 1].amount, overlaps[i].amount);
        else
            overlaps[merged++] = overlaps[i];
    return merged;
}

static void make_overlap_row(const struct tl_listing *listing, size_t index, struct tl_row *row)
{
    const struct tl_explanation *explanation = listing->state;
    const struct overlap *each = (const struct overlap *)listing->items + index;
    const char *held_up = is_lead_in(each->kind)            ? "likely this span"
                          : is_own(each->kind)              ? "this span"
                          : each->kind == TL_CAUSE_DISTRESS ? "queued work"
                                                            : "other threads";
    tl_row_add(
        row,
        TL_CELLS({"overlap_ms", "Overlap",
                  tl_known_if(each->kind != TL_CAUSE_DISTRESS, tl_duration(each->amount.weight))},
                 {"percent", "Share",
                  tl_known_if(is_own(each->kind),
                              tl_share(each->amount.weight, explanation->duration_ns))},
                 {"count", "Count", tl_nonzero(TL_VALUE_COUNT, each->amount.count)},
                 {"what", "What", tl_words(each->what)}, {"held_up", "Held up", tl_words(held_up)},
                 {"site", "In", tl_function(each->site)}));
}

/* Unseen time is no cause, so it has a figure but no row. */
static bool list_overlaps(struct tl_explanation *explanation, struct tl_analysis *analysis,
                          const struct tl_account *account, bool is_async)
{
    struct overlap *overlaps =
        TL_ARENA_NEW(&analysis->arena, struct overlap, account->causes.sums.count + 1);
    if (!overlaps)
        return false;
    size_t count = 0;
    TL_EACH_SUM (sum, &account->causes)
        if (name_cause(analysis, sum, is_async, &overlaps[count])) {
            add_to_times(explanation, &overlaps[count]);
            count += overlaps[count].kind != TL_CAUSE_UNSEEN;
        }
    qsort(overlaps, count, sizeof *overlaps, compare_identities);
    count = merge_neighbours(overlaps, count);
    qsort(overlaps, count, sizeof *overlaps, compare_weights);
    explanation->overlaps = (struct tl_listing){
        .identity = "what held_up site", count, make_overlap_row, explanation, overlaps};
    return true;
}

/* A descendant, in the order of a walk of the tree. */
struct branch {
    const struct tl_descendant *node;
    uint32_t depth;       /* 1 for a child */
    uint64_t critical_ns; /* on the critical path of the span that is explained */
};

static const char *name_of(const struct tl_descendant *node)
{
    return node->name ? node->name : "(other)";
}

static int compare_branches(const struct tl_descendant *a, const struct tl_descendant *b)
{
    int order = tl_order(b->critical_ns, a->critical_ns);
    order = order ? order : tl_order(b->total_ns, a->total_ns);
    return order ? order : strcmp(name_of(a), name_of(b));
}

/* The first of the parent's children that comes after `previous`, or NULL. */
static const struct tl_descendant *next_child(const struct tl_descendants *tree, uint32_t parent,
                                              const struct tl_descendant *previous)
{
    const struct tl_descendant *next = NULL;
    for (size_t i = 0; i < tree->nodes.count; i++) {
        const struct tl_descendant *node = &tree->nodes.items[i];
        if (node->parent == parent && (!previous || compare_branches(previous, node) < 0) &&
            (!next || compare_branches(node, next) < 0))
            next = node;
    }
    return next;
}

/* Appends what lies within `above`, or within the span if that is NULL, and returns the new end. A
 * node that was only partly on the critical path passes on that share of its children's. */
static struct branch *walk_tree(const struct tl_descendants *tree, const struct branch *above,
                                struct branch *end)
{
    uint32_t parent = above ? (uint32_t)(above->node - tree->nodes.items) : TL_NO_DESCENDANT;
    for (const struct tl_descendant *node = NULL; (node = next_child(tree, parent, node));) {
        *end = (struct branch){node, above ? above->depth + 1 : 1, node->critical_ns};
        if (above)
            end->critical_ns = tl_pro_rata(node->critical_ns, above->critical_ns,
                                           TL_MAX(above->node->total_ns, 1));
        end = walk_tree(tree, end, end + 1);
    }
    return end;
}

static void make_child_row(const struct tl_listing *listing, size_t index, struct tl_row *row)
{
    const struct tl_explanation *explanation = listing->state;
    const struct branch *each = (const struct branch *)listing->items + index;
    tl_row_add(row,
               TL_CELLS({"critical_ms", "Critical", tl_duration(each->critical_ns)},
                        {"percent", "Share", tl_share(each->critical_ns, explanation->duration_ns)},
                        {"total_ms", "In all", tl_duration(each->node->total_ns)},
                        {"count", "Count", tl_count(each->node->count)},
                        {"depth", NULL, tl_count(each->depth)},
                        {"span", "Span", tl_indented(name_of(each->node), each->depth - 1)}));
}

static bool list_children(struct tl_explanation *explanation, struct tl_arena *arena,
                          const struct tl_descendants *tree)
{
    struct branch *branches = TL_ARENA_NEW(arena, struct branch, tree->nodes.count + 1);
    if (!branches)
        return false;
    size_t count = (size_t)(walk_tree(tree, NULL, branches) - branches);
    explanation->self_ns = explanation->duration_ns;
    for (size_t i = 0; i < count; i++)
        if (branches[i].depth == 1)
            explanation->self_ns -= TL_MIN(branches[i].critical_ns, explanation->self_ns);
    explanation->children =
        (struct tl_listing){.identity = "depth span", count, make_child_row, explanation, branches};
    return true;
}

const struct tl_explanation *tl_explain(struct tl_analysis *analysis,
                                        const struct tl_account *account, uint64_t duration_ns,
                                        bool is_async)
{
    struct tl_explanation *explanation = TL_ARENA_NEW(&analysis->arena, struct tl_explanation, 1);
    if (!explanation)
        return NULL;
    explanation->duration_ns = duration_ns;
    return list_overlaps(explanation, analysis, account, is_async) &&
                   list_children(explanation, &analysis->arena, &account->descendants)
               ? explanation
               : NULL;
}

void tl_row_add_explanation(struct tl_row *row, const struct tl_explanation *explanation)
{
    tl_row_add(row, TL_CELLS({"self_ms", NULL, tl_duration(explanation->self_ns)},
                             {"running_ms", NULL, tl_duration(explanation->running_ns)},
                             {"waiting_ms", NULL, tl_duration(explanation->waiting_ns)},
                             {"paused_ms", NULL, tl_duration(explanation->paused_ns)},
                             {"unseen_ms", NULL, tl_duration(explanation->unseen_ns)},
                             {"children", "Children", tl_nested(&explanation->children)},
                             {"overlaps", "Overlaps", tl_nested(&explanation->overlaps)}));
}

static void say_cause(const struct overlap *cause, uint64_t duration_ns, struct tl_result *result)
{
    struct tl_value time = tl_duration(cause->amount.weight);
    struct tl_value share = tl_share(cause->amount.weight, duration_ns);
    uint64_t count = TL_MAX(cause->amount.count, 1);
    if (cause->kind == TL_CAUSE_AWAITING)
        tl_result_say(result, "For {} ({}) of it no thread was seen to work on it.",
                      TL_VALUES(time, share));
    else if (is_lead_in(cause->kind))
        tl_result_say(result,
                      "{} ({}) of it likely went to {}{}{}{}, on the thread that took it up next.",
                      TL_VALUES(time, share, tl_words(cause->what),
                                tl_words(tl_cause_is_wait(cause->kind) ? "s" : ""),
                                TL_CLAUSE(" in ", tl_function(cause->site))));
    else if (cause->kind == TL_CAUSE_RUNNING || cause->kind == TL_CAUSE_MANAGED)
        tl_result_say(result, "{} ({}) of it went to {}{}{}.",
                      TL_VALUES(time, share, tl_words(cause->what),
                                TL_CLAUSE(" in ", tl_function(cause->site))));
    else
        tl_result_say(result,
                      cause->kind == TL_CAUSE_WAIT ? "{} ({}) of it went to {} {}{}{}{}."
                                                   : "{} ({}) of it went to {} {} pause{}.",
                      TL_VALUES(time, share, tl_count(count), tl_words(cause->what),
                                tl_plural(count), TL_CLAUSE(" in ", tl_function(cause->site))));
}

/* A child that only passes its time on, as a wrapper does, says less than the one that it calls. */
static const struct branch *most_telling(const struct branch *branch, const struct branch *end)
{
    while (branch + 1 < end && branch[1].depth > branch->depth &&
           branch[1].critical_ns > branch->critical_ns - branch->critical_ns / WRAPPER_DIVISOR)
        branch++;
    return branch;
}

static void say_children(const struct tl_explanation *explanation, struct tl_result *result)
{
    if (!explanation->children.count)
        return;
    const struct branch *branches = explanation->children.items;
    const struct branch *end = branches + explanation->children.count;
    size_t said = 0;
    for (const struct branch *child = branches; child < end && said < MOST_SAID; child++) {
        if (child->depth > 1 || child->critical_ns <= explanation->duration_ns / LEAST_SAID_DIVISOR)
            continue;
        const struct branch *cause = most_telling(child, end);
        uint64_t count = cause->node->count;
        said++;
        tl_result_say(result, "{} ({}) of it was within {} span{} of {}.",
                      TL_VALUES(tl_duration(cause->critical_ns),
                                tl_share(cause->critical_ns, explanation->duration_ns),
                                tl_count(count), tl_plural(count), tl_words(name_of(cause->node))));
    }
}

void tl_explanation_say(const struct tl_explanation *explanation, struct tl_result *result)
{
    say_children(explanation, result);
    const struct overlap *overlaps = explanation->overlaps.items;
    size_t said = 0;
    uint64_t distress = 0;
    for (const struct overlap *each = overlaps; each < overlaps + explanation->overlaps.count;
         each++) {
        distress += each->kind == TL_CAUSE_DISTRESS ? each->amount.count : 0;
        if (is_own(each->kind) &&
            each->amount.weight >= explanation->duration_ns / LEAST_SAID_DIVISOR &&
            (said++ < MOST_SAID || each->kind == TL_CAUSE_AWAITING))
            say_cause(each, explanation->duration_ns, result);
    }
    if (distress)
        tl_result_say(result, "Meanwhile the thread pool ran short of workers {} time{}.",
                      TL_VALUES(tl_count(distress), tl_plural(distress)));
}

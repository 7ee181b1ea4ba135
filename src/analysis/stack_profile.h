/* Weighted stacks: what cpu, locks, alloc and exceptions all come down to, and what a flame graph
 * or a profile viewer shows. */
#ifndef TL_ANALYSIS_STACK_PROFILE_H
#define TL_ANALYSIS_STACK_PROFILE_H

#include "analysis/result.h"
#include "analysis/stacks.h"
#include "analysis/tally.h"

/* A label says what was weighed: a type, a kind of wait or a thread's state. Equal labels are the
 * same pointer, which lasts as long as the analysis. */
struct tl_labelled_stack {
    const char *label;
    const struct tl_stack *stack;
};

struct tl_stack_profile {
    enum tl_value_kind kind; /* of the weights: a duration, a size or a count */
    struct tl_tally stacks;  /* by struct tl_labelled_stack, the heaviest first */
};

/* While the trace is read, weights gather in a tally by stack number. False if memory ran out. */
bool tl_weigh_stack(struct tl_tally *numbered, const char *label, uint32_t stack,
                    struct tl_amount amount);

/* Once stacks have names, a judge may change an entry. It returns whether to keep it. */
typedef bool tl_stack_judge(struct tl_stacks *stacks, struct tl_labelled_stack *entry);

/* Fills an empty profile from such a tally. `judge` may be NULL. False if memory ran out. */
bool tl_stack_profile_fill(struct tl_stack_profile *profile, const struct tl_tally *numbered,
                           struct tl_stacks *stacks, tl_stack_judge *judge);

/* Fills an empty tally, by label (a const char *), and sorts it. False if memory ran out. */
bool tl_stack_profile_sum_labels(const struct tl_stack_profile *profile, struct tl_tally *labels);

/* Adds a finding on the heaviest stack, if there is one. The wording gets its weight, its share,
 * its label, and then " in " and its site, or two empty texts. */
void tl_stack_profile_say_heaviest(const struct tl_stack_profile *profile, struct tl_result *result,
                                   const char *wording);

static inline struct tl_value tl_stack_value(const struct tl_stack *stack)
{
    return (struct tl_value){.kind = TL_VALUE_STACK, .stack = stack};
}

#endif

#include "analysis/stack_profile.h"

#include "analysis/frames.h"

struct numbered_stack {
    const char *label;
    uint64_t number;
};

bool tl_weigh_stack(struct tl_tally *numbered, const char *label, uint32_t stack,
                    struct tl_amount amount)
{
    struct numbered_stack key = {label, stack};
    return tl_tally_add(numbered, &key, sizeof key, amount);
}

bool tl_stack_profile_fill(struct tl_stack_profile *profile, const struct tl_tally *numbered,
                           struct tl_stacks *stacks, tl_stack_judge *judge)
{
    TL_EACH_SUM (sum, numbered) {
        const struct numbered_stack *key = sum->key;
        struct tl_labelled_stack entry = {key->label,
                                          tl_stacks_name(stacks, (uint32_t)key->number)};
        if ((!judge || judge(stacks, &entry)) &&
            !tl_tally_add(&profile->stacks, &entry, sizeof entry, sum->amount))
            return false;
    }
    tl_tally_sort(&profile->stacks);
    return true;
}

bool tl_stack_profile_sum_labels(const struct tl_stack_profile *profile, struct tl_tally *labels)
{
    TL_EACH_SUM (sum, &profile->stacks) {
        const struct tl_labelled_stack *entry = sum->key;
        if (!tl_tally_add(labels, &entry->label, sizeof entry->label, sum->amount))
            return false;
    }
    tl_tally_sort(labels);
    return true;
}

/* One site is often reached by many stacks, so those of the heaviest label and site are summed. */
void tl_stack_profile_say_heaviest(const struct tl_stack_profile *profile, struct tl_result *result,
                                   const char *wording)
{
    struct tl_tally sites = {0};
    TL_EACH_SUM (sum, &profile->stacks) {
        const struct tl_labelled_stack *entry = sum->key;
        const char *key[] = {entry->label, tl_stack_site(entry->stack)};
        result->arena->failed |= !tl_tally_add(&sites, key, sizeof key, sum->amount);
    }
    tl_tally_sort(&sites);
    const struct tl_sum *heaviest = tl_tally_first(&sites);
    if (heaviest) {
        const char *const *key = heaviest->key;
        tl_result_say(result, wording,
                      TL_VALUES(tl_number(profile->kind, heaviest->amount.weight),
                                tl_share(heaviest->amount.weight, sites.total.weight),
                                tl_words(key[0]), tl_words(key[1] ? " in " : ""),
                                tl_words(key[1] ? key[1] : "")));
    }
    tl_tally_free(&sites);
}

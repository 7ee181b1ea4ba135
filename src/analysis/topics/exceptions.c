/* Exceptions by type and by where they were thrown. The runtime reports each throw, so one that is
 * thrown again, as by every `await` that it passes, counts again. */
#include "analysis/frames.h"
#include "analysis/stack_profile.h"
#include "analysis/topic.h"

enum {
    EXCEPTION_THROWN = 80
};

struct exceptions {
    struct tl_analysis *analysis;
    struct tl_tally numbered;
    struct tl_table messages; /* the first of each type; both are the analysis's texts */
    struct tl_stack_profile profile;
    struct tl_tally types;
};

static void take_throw(void *state, const struct tl_picked *picked)
{
    struct exceptions *exceptions = state;
    struct tl_analysis *analysis = exceptions->analysis;
    const struct tapline_event *event = picked->event;
    if (!tl_analysis_covers(analysis, event->time_ns))
        return;
    struct tl_interval thrown = tl_interval_at(TL_INTERVAL_EXCEPTION, event);
    thrown.name = tl_analysis_text(analysis, &picked->items[0]);
    thrown.stack = tl_stacks_number(&analysis->stacks, event);
    uint64_t *message = tl_table_put(&exceptions->messages, (uintptr_t)thrown.name);
    if (message && !*message)
        *message = (uintptr_t)tl_analysis_text(analysis, &picked->items[1]);
    analysis->failed |= !message || !tl_weigh_stack(&exceptions->numbered, thrown.name,
                                                    thrown.stack, tl_amount_of(1));
    tl_analysis_tell(analysis, TL_TOPIC_EXCEPTIONS, &thrown);
}

static bool start_at_throw(struct tl_stacks *stacks, struct tl_labelled_stack *entry)
{
    entry->stack = tl_stacks_trim(stacks, entry->stack, tl_stack_throwing_frames(entry->stack));
    return true;
}

static void list(const struct exceptions *exceptions, struct tl_result *result)
{
    uint64_t total = exceptions->types.total.count;
    struct tl_listing *listing = tl_result_list(result, "by_type", "By type");
    TL_EACH_SUM (sum, &exceptions->types) {
        const char *type = *(const char *const *)sum->key;
        const char *message;
        memcpy(&message, tl_table_get(&exceptions->messages, (uintptr_t)type), sizeof message);
        tl_listing_add(listing, TL_CELLS({"count", "Thrown", tl_count(sum->amount.count)},
                                         {"percent", "Share", tl_share(sum->amount.count, total)},
                                         {"type", "Type", tl_words(type)},
                                         {"message", "First message", tl_words(message)}));
    }
    listing = tl_result_list(result, "by_stack", "By throw site");
    TL_EACH_SUM (sum, &exceptions->profile.stacks) {
        const struct tl_labelled_stack *entry = sum->key;
        tl_listing_add(listing, TL_CELLS({"count", "Thrown", tl_count(sum->amount.count)},
                                         {"percent", "Share", tl_share(sum->amount.count, total)},
                                         {"type", "Type", tl_words(entry->label)},
                                         {"site", "In", tl_words(tl_stack_site(entry->stack))},
                                         {"stack", "Stack", tl_stack_value(entry->stack)}));
    }
}

static void finish(void *state, struct tl_result *result)
{
    struct exceptions *exceptions = state;
    struct tl_analysis *analysis = exceptions->analysis;
    exceptions->profile.kind = TL_VALUE_COUNT;
    analysis->failed |= !tl_stack_profile_fill(&exceptions->profile, &exceptions->numbered,
                                               &analysis->stacks, start_at_throw) ||
                        !tl_stack_profile_sum_labels(&exceptions->profile, &exceptions->types);
    uint64_t total = exceptions->types.total.count;
    struct tl_value rate = tl_analysis_rate(analysis, TL_VALUE_COUNT, total);
    result->profile = &exceptions->profile;
    tl_result_set_facts(result, TL_CELLS({"exceptions", "Thrown", tl_count(total)},
                                         {"per_second", "Each second", rate}));
    list(exceptions, result);
    result->is_present = total;
    if (total) {
        tl_result_say(result, "{} exception{} thrown.",
                      TL_VALUES(tl_count(total), tl_plural(total)));
        tl_stack_profile_say_heaviest(&exceptions->profile, result, "{} ({}) of type {}{}{}.");
    }
}

static void free_state(void *state)
{
    struct exceptions *exceptions = state;
    tl_tally_free(&exceptions->numbered);
    tl_table_free(&exceptions->messages);
    tl_tally_free(&exceptions->profile.stacks);
    tl_tally_free(&exceptions->types);
}

static const struct tl_handler handlers[] = {
    {TL_DOTNET_RUNTIME, EXCEPTION_THROWN, take_throw, {"ExceptionType", "ExceptionMessage"}}, {0}};

const struct tl_topic tl_topic_exceptions = {
    .state_size = sizeof(struct exceptions),
    .handlers = handlers,
    .finish = finish,
    .free = free_state,
};

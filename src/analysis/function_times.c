#include "analysis/function_times.h"

#include <string.h>

void tl_function_times_free(struct tl_function_times *times)
{
    TL_VECTOR_FREE(&times->by_self);
    TL_VECTOR_FREE(&times->by_total);
    tl_tally_free(&times->modules);
    tl_tally_free(&times->lines);
    TL_VECTOR_FREE(&times->firsts);
}

/* Leaves `by_self` indexed by the function's index, with gaps. */
static bool sum_functions(struct tl_function_times *times, const struct tl_stack_profile *profile)
{
    TL_EACH_SUM (sum, &profile->stacks) {
        const struct tl_stack *stack = tl_profile_stack(profile, sum);
        times->placed_ns += stack->depth ? sum->amount.weight : 0;
        times->own_ns += stack->all_roles & TL_ROLE_OWN ? sum->amount.weight : 0;
        for (uint32_t level = 0; level < stack->depth; level++) {
            const struct tl_frame *function = tl_stack_function(stack, level);
            if (!TL_VECTOR_EXTEND_TO(&times->by_self, function->index))
                return false;
            struct tl_function_time *time = &times->by_self.items[function->index];
            time->function = function;
            time->is_own = tl_stack_roles(stack, level) & TL_ROLE_OWN;
            time->self_ns += level == 0 ? sum->amount.weight : 0;
            time->total_ns += time->last_stack == sum ? 0 : sum->amount.weight;
            time->last_stack = sum;
        }
    }
    return true;
}

/* Functions are numbered from the leaf, so among equals this puts a callee first. */
static int compare_totals(const void *left, const void *right)
{
    const struct tl_function_time *a = left;
    const struct tl_function_time *b = right;
    int order = tl_order(b->total_ns, a->total_ns);
    return order ? order : tl_order(a->function->index, b->function->index);
}

static int compare_selves(const void *left, const void *right)
{
    const struct tl_function_time *a = left;
    const struct tl_function_time *b = right;
    int order = tl_order(b->self_ns, a->self_ns);
    return order ? order : compare_totals(left, right);
}

/* By total time, the platform's functions that start threads and dispatch work would fill the list,
 * so that one has only the program's own. */
static void rank_functions(struct tl_function_times *times, struct tl_analysis *analysis)
{
    size_t count = 0;
    for (size_t i = 0; i < times->by_self.count; i++) {
        struct tl_function_time time = times->by_self.items[i];
        if (!time.total_ns)
            continue;
        times->by_self.items[count++] = time;
        if (time.is_own)
            tl_analysis_check(analysis, TL_VECTOR_PUSH(&times->by_total, time));
        if (time.self_ns)
            tl_analysis_tally(analysis, &times->modules,
                              (struct tl_key){.label = tl_facts_printf(&analysis->facts, "%s",
                                                                       time.function->module)},
                              tl_amount_of(time.self_ns));
    }
    times->by_self.count = count;
    TL_VECTOR_SORT(&times->by_self, compare_selves);
    TL_VECTOR_SORT(&times->by_total, compare_totals);
    tl_analysis_sort(analysis, &times->modules);
}

void tl_function_times_add_line(struct tl_function_times *times, struct tl_analysis *analysis,
                                uint32_t stack_number, struct tl_amount amount)
{
    const struct tl_frame *line = tl_stacks_leaf_line(&analysis->facts.stacks, stack_number);
    if (!tl_analysis_check(analysis, line && TL_VECTOR_EXTEND_TO(&times->firsts, line->line_index)))
        return;
    const struct tl_frame **first = &times->firsts.items[line->line_index];
    *first = *first ? *first : line;
    tl_analysis_tally(analysis, &times->lines, (struct tl_key){.subject = *first}, amount);
}

static bool is_time(const struct tl_function_times *times)
{
    return times->kind == TL_VALUE_DURATION;
}

static void add_self(struct tl_row *row, const struct tl_function_times *times, uint64_t self_ns)
{
    tl_row_add(row, TL_CELLS({is_time(times) ? "self_ms" : "self_cycles", "Self",
                              tl_number(times->kind, self_ns)},
                             {"self_percent", "Share", tl_share(self_ns, times->whole_ns)}));
}

static void make_function_row(const struct tl_listing *listing, size_t index, struct tl_row *row)
{
    const struct tl_function_times *times = listing->state;
    const struct tl_function_time *time = (const struct tl_function_time *)listing->items + index;
    add_self(row, times, time->self_ns);
    tl_row_add(row, TL_CELLS({is_time(times) ? "total_ms" : "total_cycles", "Total",
                              tl_number(times->kind, time->total_ns)},
                             {"total_percent", "Share", tl_share(time->total_ns, times->whole_ns)},
                             {"function", "Function", tl_function(time->function)},
                             {"module", NULL, tl_words(time->function->module)}));
}

static void make_module_row(const struct tl_listing *listing, size_t index, struct tl_row *row)
{
    const struct tl_sum *sum = tl_listed_sum(listing, index);
    add_self(row, listing->state, sum->amount.weight);
    tl_row_add(row, TL_CELLS({"module", "Module",
                              tl_words(sum->key.label[0] ? sum->key.label : "[unknown]")}));
}

static void make_line_row(const struct tl_listing *listing, size_t index, struct tl_row *row)
{
    const struct tl_sum *sum = tl_listed_sum(listing, index);
    const struct tl_frame *line = sum->key.subject;
    add_self(row, listing->state, sum->amount.weight);
    tl_row_add(row, TL_CELLS({"function", "Function", tl_function(line)},
                             {"module", NULL, tl_words(line->module)},
                             {"file", "File", tl_words(line->file)},
                             {"line", "Line", tl_nonzero(TL_VALUE_ID, line->line)}));
}

static struct tl_listing function_listing(struct tl_function_times *times, const char *key,
                                          const char *title, const tl_function_time_list *list)
{
    return (struct tl_listing){
        key,   title,       "function module", list->count, make_function_row,
        times, list->items, .by = "function"};
}

void tl_function_times_list(struct tl_function_times *times, const struct tl_stack_profile *profile,
                            struct tl_analysis *analysis, struct tl_result *result)
{
    times->kind = profile->kind;
    times->whole_ns = profile->stacks.total.weight;
    if (!tl_analysis_check(analysis, sum_functions(times, profile)))
        return;
    rank_functions(times, analysis);
    tl_result_list(result, function_listing(times, "by_self",
                                            is_time(times) ? "By time in the function itself"
                                                           : "By cycles in the function itself",
                                            &times->by_self));
    tl_result_list(result, function_listing(times, "by_total",
                                            "The program's own functions, with all that they call",
                                            &times->by_total));
    tl_result_list(result, (struct tl_listing){"by_module", "By module", "module",
                                               TL_ROWS_OF(&times->modules, make_module_row, times),
                                               .by = "module", .is_on_request = true});
    if (!analysis->options.wants_lines)
        return;
    tl_analysis_sort(analysis, &times->lines);
    tl_result_list(result,
                   (struct tl_listing){"by_line", "By source line", "function module file line",
                                       TL_ROWS_OF(&times->lines, make_line_row, times),
                                       .by = "line", .is_on_request = true});
}

const struct tl_function_time *tl_function_times_hottest(const struct tl_function_times *times)
{
    return times->by_self.count && times->by_self.items[0].self_ns ? times->by_self.items : NULL;
}

/* A bare offset says nothing, and neither does the function that all others are called from. */
static bool is_telling(const struct tl_frame *function)
{
    return !strstr(function->name, "+0x") && strcmp(function->name, "main") != 0 &&
           strcmp(function->name, "main.main") != 0;
}

/* Any two functions that each have more than half of the time share a stack, and the one with less
 * is then usually the callee. */
const struct tl_function_time *tl_function_times_hot_branch(const struct tl_function_times *times)
{
    enum {
        LEAST_SHARE_DIVISOR = 20
    };
    const struct tl_function_time *branch = NULL;
    for (size_t i = 0;
         i < times->by_total.count && times->by_total.items[i].total_ns > times->own_ns / 2; i++) {
        const struct tl_function_time *time = &times->by_total.items[i];
        if (is_telling(time->function) && (!branch || time->total_ns < branch->total_ns))
            branch = time;
    }
    const struct tl_function_time *hottest = tl_function_times_hottest(times);
    if (!branch || branch->total_ns < times->placed_ns / LEAST_SHARE_DIVISOR)
        return NULL;
    return hottest->is_own && hottest->self_ns > branch->total_ns / 2 ? NULL : branch;
}

const struct tl_frame *tl_function_times_chief_callee(const struct tl_function_time *caller,
                                                      const struct tl_stack_profile *profile,
                                                      struct tl_analysis *analysis)
{
    struct tl_tally callees = {0};
    TL_EACH_SUM (sum, &profile->stacks) {
        const struct tl_stack *stack = tl_profile_stack(profile, sum);
        uint32_t level = stack->own_level;
        if (level == 0 || level == stack->depth ||
            tl_stack_function(stack, level) != caller->function)
            continue;
        const struct tl_frame *callee = tl_stack_function(stack, level - 1);
        if (is_telling(callee) && !(tl_stack_roles(stack, level - 1) & TL_ROLE_UNKNOWN) &&
            callee->kind != TL_FRAME_KERNEL && strcmp(callee->name, TL_DOTNET_STUBS_NAME) != 0)
            tl_analysis_tally(analysis, &callees, (struct tl_key){.subject = callee}, sum->amount);
    }
    tl_analysis_sort(analysis, &callees);
    const struct tl_sum *first = tl_tally_first(&callees);
    const struct tl_frame *chief =
        first && first->amount.weight > caller->total_ns / 2 ? first->key.subject : NULL;
    tl_tally_free(&callees);
    return chief;
}

/* A profile of time, summed by function, by module and by source line. If the profile counts cycles
 * instead, so do all the figures here. */
#ifndef TL_ANALYSIS_FUNCTION_TIMES_H
#define TL_ANALYSIS_FUNCTION_TIMES_H

#include "analysis/stack_profile.h"

struct tl_function_time {
    const struct tl_frame *function;
    uint64_t self_ns;
    uint64_t total_ns;
    const struct tl_sum *last_stack; /* so that recursion counts once */
    bool is_own;
};

typedef TL_VECTOR(struct tl_function_time) tl_function_time_list;

/* Zeroed, it is empty. */
struct tl_function_times {
    enum tl_value_kind kind;
    uint64_t whole_ns;
    uint64_t placed_ns;                        /* the part of that with a stack */
    uint64_t own_ns;                           /* and with the program's own code in it */
    tl_function_time_list by_self;             /* every function */
    tl_function_time_list by_total;            /* the program's own */
    struct tl_tally modules;                   /* by name */
    struct tl_tally lines;                     /* by the first frame that had the line */
    TL_VECTOR(const struct tl_frame *) firsts; /* those frames, by line_index */
};

void tl_function_times_free(struct tl_function_times *times);

/* Counts an amount for the line that a stack, which is not empty, ends in. */
void tl_function_times_add_line(struct tl_function_times *times, struct tl_analysis *analysis,
                                uint32_t stack_number, struct tl_amount amount);

/* Adds the listings by_self, by_total and by_module, and by_line if the analysis wants lines. */
void tl_function_times_list(struct tl_function_times *times, const struct tl_stack_profile *profile,
                            struct tl_analysis *analysis, struct tl_result *result);

/* After that: the function with the most time of its own, or NULL. */
const struct tl_function_time *tl_function_times_hottest(const struct tl_function_times *times);

/* The innermost of the program's own functions that, with what it calls, has most of the program's
 * time. That names the cost where a profile is flat, or hot in a library. NULL if there is none, or
 * if the hottest function says as much. */
const struct tl_function_time *tl_function_times_hot_branch(const struct tl_function_times *times);

/* The platform's function in whose direct calls `caller` spent most of its total time, or NULL. */
const struct tl_frame *tl_function_times_chief_callee(const struct tl_function_time *caller,
                                                      const struct tl_stack_profile *profile,
                                                      struct tl_analysis *analysis);

#endif

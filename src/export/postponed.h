/* Intervals that only their stacks can explain, kept until the trace's end has named the frames.
 * They wait in a temporary file, so that memory does not follow their number. */
#ifndef TL_EXPORT_POSTPONED_H
#define TL_EXPORT_POSTPONED_H

#include "analysis/analysis.h"
#include "analysis/records.h"

#include <stdio.h>

/* Zeroed, it is empty. The file is made when it is first needed. */
struct tl_postponed {
    FILE *file;             /* struct tl_interval */
    struct tl_records runs; /* the same, by thread: its latest samples, while they are alike */
    int result;             /* the first failure */
};

/* Keeps only the name of what the interval points to. Samples of a thread that follow each other
 * without a gap or a change become one. */
void tl_postponed_add(struct tl_postponed *postponed, const struct tl_interval *interval);

/* A wait is now named by its true kind, and a sample by its thread's true state. */
typedef void tl_postponed_taker(void *context, const struct tl_interval *interval,
                                const struct tl_stack *stack);

/* Once the analysis has run. Each thread's samples come in order. Reports any earlier failure. */
int tl_postponed_replay(struct tl_postponed *postponed, struct tl_analysis *analysis,
                        tl_postponed_taker *take, void *context, struct tapline_error *error);

void tl_postponed_free(struct tl_postponed *postponed);

#endif

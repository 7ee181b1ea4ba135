/* A topic's main figure by process and by thread, and the cells that say which those are. */
#ifndef TL_ANALYSIS_BREAKDOWN_H
#define TL_ANALYSIS_BREAKDOWN_H

#include "analysis/topic.h"

/* What the figure is called. */
struct tl_breakdown_form {
    enum tl_value_kind kind;
    const char *weight_key;
    const char *weight_heading;
    const char *count_key; /* this and its heading may be NULL */
    const char *count_heading;
    bool is_by_kind;      /* a thread has a row for each label */
    bool is_process_wide; /* no thread in particular is behind the figure */
    bool shows_threads;   /* even if nobody asks */
};

/* Zeroed, it is empty. */
struct tl_breakdown {
    struct tl_tally threads;   /* by thread, and by label if the form says so */
    struct tl_tally processes; /* by process, as the key's number */
    const struct tl_breakdown_form *form;
    struct tl_analysis *analysis;
};

void tl_breakdown_free(struct tl_breakdown *breakdown);

/* Once `threads` has been filled, adds the listings by_process and by_thread. */
void tl_breakdown_list(struct tl_breakdown *breakdown, const struct tl_breakdown_form *form,
                       struct tl_analysis *analysis, struct tl_result *result);

/* Appends the cells process, host, pid and program. People see each only where it tells rows apart.
 */
void tl_row_add_process(struct tl_row *row, const struct tl_analysis *analysis, uint32_t process);

/* Appends the same cells without values, for a row that sums several processes. */
void tl_row_add_no_process(struct tl_row *row, const struct tl_analysis *analysis);

/* Appends those of its process, and then tid and thread, which is its name. */
void tl_row_add_thread(struct tl_row *row, const struct tl_analysis *analysis, uint32_t thread);

#define TL_PROCESS_IDENTITY "process"
#define TL_THREAD_IDENTITY "process tid"

#endif

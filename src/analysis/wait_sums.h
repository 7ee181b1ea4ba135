/* Sums waits by kind, stack, thread and what they were for: what the topics locks and waits share.
 *
 * Only names tell a blocked thread from an idle one, so while the trace is read, waits are summed
 * by all that their events say, and they are sorted into kinds at the end. */
#ifndef TL_ANALYSIS_WAIT_SUMS_H
#define TL_ANALYSIS_WAIT_SUMS_H

#include "analysis/stack_profile.h"
#include "facts/wait_kinds.h"

#define TL_GOROUTINES_UNSEEN                                                                      \
    "Goroutines' waits are not seen: one that waits for a mutex, a channel or the network frees " \
    "its thread, which then counts as idle."

/* What was waited for: a lock, a file or a peer. */
struct tl_wait_target {
    uint64_t address;   /* or 0 */
    const char *object; /* or NULL */
    uint32_t process;   /* that the address is in, or 0 without one */
    uint32_t kind;
};

struct tl_target_waiters {
    uint32_t heaviest;             /* the index in `numbered` of the target's heaviest sum */
    bool are_of_several_processes; /* as those for a file's lock can be */
};

/* All that a wait's event says, besides its times, thread and stack. */
struct tl_wait_key {
    uint64_t address;
    uint64_t holder;
    const char *object;
    struct tl_wait_evidence evidence;
    bool is_stated;
    bool is_summed;
    bool is_unfinished;
    bool began_earlier;
    uint8_t padding;
};

/* It serves as a topic's whole state. The topic sets `keeps` and `is_by_kind` before it finishes.
 */
struct tl_wait_sums {
    struct tl_analysis *analysis;
    bool (*keeps)(bool is_stated, uint8_t kind); /* once its kind is final */
    bool is_by_kind; /* `breakdown` has a row for each kind of each thread */

    struct tl_intern causes;
    struct tl_tally numbered; /* by cause, the stack's number and thread */

    /* Once it is finished. Each wait is in one of these three. */
    struct tl_stack_profile blocked;
    struct tl_stack_profile idle;
    struct tl_tally unclear; /* by object, named stack and, as the key's `thread`, kind */

    struct tl_stack_profile drawn; /* all but the idle waits, for flame graphs and exports */
    struct tl_breakdown breakdown;
    struct tl_tally unfinished; /* by cause, the stack's number and thread */
    struct tl_intern targets;
    struct tl_tally by_target;                   /* by struct tl_wait_target, and its number */
    TL_VECTOR(struct tl_target_waiters) waiters; /* by that number */
    uint64_t summed_ns;   /* the part of `blocked` that came as sums of short waits */
    uint64_t left_out_ns; /* of the waits on conditions that `keeps` turned down */
    bool has_goroutines;
};

void tl_wait_sums_free(void *state);
void tl_wait_sums_add(void *state, const struct tl_fact *fact);

/* Gives the result its figures, its profile and the listing by_kind. */
void tl_wait_sums_finish(struct tl_wait_sums *sums, struct tl_result *result);

/* These add `by_target` as the listing by_lock or by_object. */
void tl_wait_sums_list_locks(struct tl_wait_sums *sums, struct tl_result *result);
void tl_wait_sums_list_targets(struct tl_wait_sums *sums, struct tl_result *result);

/* Adds the listing unclear, and says how much time it has, and mostly for what. */
void tl_wait_sums_list_unclear(struct tl_wait_sums *sums, struct tl_result *result);
void tl_wait_sums_say_unclear(const struct tl_wait_sums *sums, struct tl_result *result);

/* Adds by_stack, unfinished, idle, by_process and by_thread. */
void tl_wait_sums_list_stacks(struct tl_wait_sums *sums, struct tl_result *result);

/* Says which peer, file or lock was waited for most and how many waits had not ended, if any, and
 * notes how short ones were measured. */
void tl_wait_sums_say_rest(const struct tl_wait_sums *sums, struct tl_result *result);

#endif

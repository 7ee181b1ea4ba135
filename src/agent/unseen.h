/* Counts the CPU time of the processes that come and go between two of the agent's looks.
 *
 * The observer does that for the children of a watched process. For any other parent, the kernel
 * likewise adds a child's time to the parent's count when the child is reaped. What that count has
 * beyond the children that we knew went to processes that may have matched.
 *
 * It is an upper bound, since a known child may have run on after its last reading. So it is taken
 * only from those scans near which a process was missed, or a watched one ended. */
#ifndef TL_AGENT_UNSEEN_H
#define TL_AGENT_UNSEEN_H

#include "model/process.h"

#include <time.h>

/* The last reading of one process. Zeroed, there has been none. */
struct tl_cpu_reading {
    clockid_t clock;
    uint32_t parent;
    char name[16];
    uint64_t own_ns;
    uint64_t children_ns;  /* the kernel's count */
    uint64_t explained_ns; /* the part of that which we knew of, or have counted as unseen */
    uint64_t final_ns;     /* of it and its children, if the observer has seen it end; or 0 */
};

/* Costs one system call if the process has not run since the last reading. Returns whether it has
 * another name than it had then. */
bool tl_cpu_reading_update(struct tl_cpu_reading *reading, uint32_t pid);

/* For a child that has been reaped. */
void tl_cpu_reading_pass_on(const struct tl_cpu_reading *child, struct tl_cpu_reading *parent);

/* Zeroed, it is empty. */
struct tl_unseen_cpu {
    uint64_t since_utc_ns; /* when the sum began */
    uint64_t cpu_ns;
    uint64_t most_ns; /* that one reading has added, and whose that was: */
    uint32_t parent;
    char parent_name[16];
};

/* Takes from the reading what is not explained, and returns it. If `unseen` is NULL, that is
 * dropped, and the result is 0. */
uint64_t tl_unseen_cpu_take(struct tl_unseen_cpu *unseen, struct tl_cpu_reading *reading,
                            uint32_t pid);

/* Starts a new sum once this one is some seconds old, or `at_once`. Returns true, and stores a gap,
 * if it was large enough for a report to warn of. */
bool tl_unseen_cpu_sum_up(struct tl_unseen_cpu *unseen, bool at_once, struct tl_gap *gap);

#endif

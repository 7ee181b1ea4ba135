/* Recording a process with its present and future descendants, each by a process of our own. */
#ifndef TL_CLI_CHILDREN_H
#define TL_CLI_CHILDREN_H

#include <stdint.h>

enum {
    TL_RECORDING_WAS_CUT = 0x40 /* the process has died, or has executed another program */
};

/* Runs in a forked process, with the stopping signals blocked, and returns its exit status, with
 * the flag above. `turn` counts the recordings of that process, from 1. */
typedef int tl_record_process(void *context, uint32_t pid, unsigned turn);

/* Calls `record` for `master`, and for each descendant as soon as that can be attached to, until
 * the master's recording ends. A signal, or `duration_ns` unless that is 0, stops them all. Returns
 * an exit status, once all have ended. */
int tl_children_follow(uint32_t master, uint64_t duration_ns, tl_record_process *record,
                       void *context);

#endif

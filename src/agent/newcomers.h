/* Lists the processes that have just started, far more cheaply than a look through all of /proc.
 *
 * The kernel hands out ids in order, and /proc/loadavg has the last. When they wrap around, or come
 * in a flood, some processes are left to the next full look. */
#ifndef TL_AGENT_NEWCOMERS_H
#define TL_AGENT_NEWCOMERS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    TL_MOST_NEWCOMERS = 32
};

/* Zeroed, it is ready. */
struct tl_newcomers {
    uint64_t due_ns;
    uint32_t last_id;
    bool has_missed; /* a call came too late for a process or a thread; the caller clears it */
};

/* Stores the living processes that have started since the last call, and returns how many. It does
 * nothing if that call was only a moment ago. */
size_t tl_newcomers_list(struct tl_newcomers *newcomers, uint64_t now_ns,
                         uint32_t pids[TL_MOST_NEWCOMERS]);

#endif

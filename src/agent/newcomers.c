#include "agent/newcomers.h"

#include "base/clock.h"
#include "base/compiler.h"
#include "base/file.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* An idle engine takes a step every 100 ms, and a busy one far more often. */
#define LEAST_INTERVAL_NS (50 * TL_MILLISECOND)

static uint32_t read_last_id(void)
{
    char text[128];
    tl_file_read_text("/proc/loadavg", text, sizeof text);
    const char *last = strrchr(text, ' ');
    return last ? (uint32_t)strtoul(last, NULL, 10) : 0;
}

enum owner {
    ENDED,
    THREAD,
    PROCESS
};

/* Threads take their ids from the same sequence, and /proc answers for them too. */
static enum owner owner_of(uint32_t id)
{
    static const char key[] = "\nTgid:";
    char path[32];
    char text[256];
    snprintf(path, sizeof path, "/proc/%" PRIu32 "/status", id);
    tl_file_read_text(path, text, sizeof text);
    const char *line = strstr(text, key);
    if (!line || strstr(text, "\nState:\tZ"))
        return ENDED;
    return strtoul(line + strlen(key), NULL, 10) == id ? PROCESS : THREAD;
}

size_t tl_newcomers_list(struct tl_newcomers *newcomers, uint64_t now_ns,
                         uint32_t pids[TL_MOST_NEWCOMERS])
{
    if (now_ns < newcomers->due_ns)
        return 0;
    uint32_t last_id = read_last_id();
    uint32_t id = TL_MAX(newcomers->last_id, last_id - TL_MIN(last_id, TL_MOST_NEWCOMERS));
    bool has_missed = newcomers->has_missed || id != newcomers->last_id || id > last_id;
    size_t count = 0;
    while (id < last_id) {
        enum owner owner = owner_of(++id);
        has_missed |= owner == ENDED;
        if (owner == PROCESS)
            pids[count++] = id;
    }
    *newcomers = (struct tl_newcomers){now_ns + LEAST_INTERVAL_NS, last_id, has_missed};
    return count;
}

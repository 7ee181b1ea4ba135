#include "agent/unseen.h"

#include "base/text.h"
#include "export/units.h"
#include "observe/task_files.h"

#include <inttypes.h>
#include <stdio.h>

#define SUM_INTERVAL_NS (10 * TL_SECOND)
#define LEAST_STATED_NS (SUM_INTERVAL_NS / 100)

/* A process must run in order to reap. Its name and its parent may be out of date meanwhile. */
bool tl_cpu_reading_update(struct tl_cpu_reading *reading, uint32_t pid)
{
    struct timespec time;
    if ((!reading->clock && clock_getcpuclockid((pid_t)pid, &reading->clock) != 0) ||
        clock_gettime(reading->clock, &time) < 0 ||
        (reading->own_ns && tl_timespec_ns(time) == reading->own_ns))
        return false;
    struct tl_task leader = tl_task_of(pid, pid, 0);
    struct tl_task_stat stat;
    if (tl_task_read_stat(&leader, &stat) < 0)
        return false;
    bool is_renamed = reading->own_ns && strcmp(reading->name, stat.name) != 0;
    reading->parent = stat.parent;
    memcpy(reading->name, stat.name, sizeof reading->name);
    reading->own_ns = tl_timespec_ns(time);
    reading->children_ns = stat.children_cpu_ns;
    return is_renamed;
}

void tl_cpu_reading_pass_on(const struct tl_cpu_reading *child, struct tl_cpu_reading *parent)
{
    uint64_t children_ns = TL_MAX(child->children_ns, child->explained_ns);
    parent->explained_ns += TL_MAX(child->final_ns, child->own_ns + children_ns);
}

uint64_t tl_unseen_cpu_take(struct tl_unseen_cpu *unseen, struct tl_cpu_reading *reading,
                            uint32_t pid)
{
    uint64_t cpu_ns = TL_MAX(reading->children_ns, reading->explained_ns) - reading->explained_ns;
    reading->explained_ns += cpu_ns;
    if (!unseen)
        return 0;
    unseen->cpu_ns += cpu_ns;
    if (cpu_ns > unseen->most_ns) {
        unseen->most_ns = cpu_ns;
        unseen->parent = pid;
        memcpy(unseen->parent_name, reading->name, sizeof reading->name);
    }
    return cpu_ns;
}

bool tl_unseen_cpu_sum_up(struct tl_unseen_cpu *unseen, bool at_once, struct tl_gap *gap)
{
    uint64_t now_ns = tl_clock_utc();
    if (!at_once && now_ns - unseen->since_utc_ns < SUM_INTERVAL_NS)
        return false;
    bool is_large = unseen->cpu_ns >= LEAST_STATED_NS;
    if (is_large) {
        gap->utc = (struct tl_period){unseen->since_utc_ns, now_ns};
        snprintf(gap->reason, sizeof gap->reason,
                 "up to %s of " TL_UNSEEN_CPU_REASON ", such as children of %s (%" PRIu32 ")",
                 tl_format_duration(unseen->cpu_ns).text, unseen->parent_name, unseen->parent);
        tl_text_defuse(gap->reason);
    }
    *unseen = (struct tl_unseen_cpu){.since_utc_ns = now_ns};
    return is_large;
}

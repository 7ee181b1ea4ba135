#include "agent/gaps.h"

#include "agent/power_loss.h"
#include "agent/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MOST_HOURS = 7 * 24,
    BUDGET_BYTES_PER_HOUR = 256 * 1024 /* keeps these traces from pushing out real ones */
};

/* The file was last written after its last event, though the state may not say so. */
static void finish_name(struct tl_backlog *backlog, bool has_trigger)
{
    const struct tl_folder *folder = backlog->budget->folder;
    struct tl_archive_name name = {{folder->state.open_ns, TL_NEVER}, has_trigger};
    char from[TL_ARCHIVE_PATH_BYTES], to[TL_ARCHIVE_PATH_BYTES];
    tl_archive_trace_path(&name, from);
    struct stat status;
    if (tl_folder_owns_trace(folder, from) <= 0 ||
        fstatat(folder->root, from, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return;
    uint64_t end_ns = tl_timespec_ns(status.st_mtim);
    end_ns = TL_MAX(TL_MAX(end_ns, folder->state.recorded_ns), name.utc.from_ns);
    name.utc.to_ns = TL_MIN(end_ns, name.utc.from_ns + TL_LONGEST_TRACE_NS);
    tl_archive_trace_path(&name, to);
    tl_backlog_add_trace(backlog, to);
    tl_folder_move(folder, from, to);
}

const char *tl_gaps_recover(struct tl_backlog *backlog)
{
    struct tl_folder_state *state = &backlog->budget->folder->state;
    uint64_t surviving_ns = tl_power_loss_find_end(backlog->budget->folder);
    bool has_lost_writes = surviving_ns < state->recorded_ns;
    state->recorded_ns = surviving_ns;
    if (state->open_ns) {
        finish_name(backlog, false);
        finish_name(backlog, true);
        state->open_ns = 0;
    }
    switch (has_lost_writes ? TL_AGENT_RECORDING : state->activity) {
    case TL_AGENT_STOPPED:
        return "the agent was not running";
    case TL_AGENT_PAUSED:
        return "the agent had no room on the disk, and then was not running";
    default:
        return "the agent was not running, after it or the machine had crashed or been killed";
    }
}

/* The trace ends where it begins, so that it claims to cover nothing. It may be from before this
 * boot, and then has no place on our clock. */
static int write_hour(struct tl_backlog *backlog, const struct tl_trace_info *next,
                      struct tl_processes *with_gap, struct tl_period utc)
{
    struct tl_trace_info info = {.start_ns = 1,
                                 .start_utc_ns = utc.from_ns,
                                 .pid = next->pid,
                                 .processors = next->processors,
                                 .pointer_size = next->pointer_size,
                                 .recording_id =
                                     tl_folder_new_recording_id(backlog->budget->folder),
                                 .processes = with_gap,
                                 .complete = true};
    if (next->start_utc_ns - utc.from_ns < next->start_ns) {
        info.start_ns = next->start_ns - (next->start_utc_ns - utc.from_ns);
        info.clock = next->clock;
    }
    struct tl_segment *segment;
    int result = tl_segment_open(backlog->budget, &info, &segment);
    if (result < 0)
        return result;
    struct tl_archive_name name = {{segment->name.utc.from_ns, utc.to_ns}, false};
    char path[TL_ARCHIVE_PATH_BYTES];
    tl_archive_trace_path(&name, path);
    result = segment->output.flush(&segment->output, info.start_ns, &info);
    if (result == 0) {
        tl_backlog_add_trace(backlog, path);
        result = tl_segment_rename(segment, &name);
    }
    tl_archive_trace_path(&segment->name, path);
    if (result < 0)
        tl_folder_remove(backlog->budget->folder, path, 0);
    segment->output.close(&segment->output);
    return result;
}

int tl_gaps_write(struct tl_backlog *backlog, const struct tl_trace_info *next, const char *reason)
{
    struct tl_folder_state *state = &backlog->budget->folder->state;
    struct tl_period gap = {state->recorded_ns, next->start_utc_ns};
    if (!gap.from_ns || gap.from_ns >= gap.to_ns)
        return 0;
    struct tl_processes with_gap = {0};
    struct tl_process_identity own;
    tl_process_identity_read(0, &own);
    int result = tl_processes_add(&with_gap, &own) && tl_processes_add_gap(&with_gap, gap, reason)
                     ? 0
                     : -ENOMEM;

    /* Each trace states the whole gap, so those of its earliest hours can be left out. */
    uint64_t hours = TL_MIN(backlog->budget->most_bytes / BUDGET_BYTES_PER_HOUR + 1, MOST_HOURS);
    uint64_t from_ns = TL_MAX(gap.from_ns, gap.to_ns - TL_MIN(gap.to_ns, hours * TL_HOUR));
    while (result == 0 && from_ns < gap.to_ns) {
        uint64_t to_ns = TL_MIN(from_ns + TL_HOUR - TL_SECOND, gap.to_ns);
        result = write_hour(backlog, next, &with_gap, (struct tl_period){from_ns, to_ns});
        if (result == 0)
            state->recorded_ns = from_ns = to_ns;
    }
    state->open_ns = 0;
    tl_processes_free(&with_gap);
    return result;
}

static bool may_name(const struct tl_processes *table, const struct tl_gap *gap)
{
    size_t named = 0;
    for (size_t i = 0; i < table->gaps.count && named < TL_MOST_NAMED_GAPS; i++) {
        if (strcmp(table->gaps.items[i].reason, gap->reason) == 0)
            return true;
        named += tl_gap_is_of_unseen_cpu(&table->gaps.items[i]) == tl_gap_is_of_unseen_cpu(gap);
    }
    return named < TL_MOST_NAMED_GAPS;
}

void tl_gaps_state(struct tl_processes *table, const struct tl_gap *gap, struct tl_period within)
{
    struct tl_period utc = {TL_MAX(gap->utc.from_ns, within.from_ns),
                            TL_MIN(gap->utc.to_ns, within.to_ns)};
    const char *further = tl_gap_is_of_unseen_cpu(gap)
                              ? "further " TL_UNSEEN_CPU_REASON
                              : "further processes could not be recorded in full";
    if (utc.from_ns < utc.to_ns)
        tl_processes_add_gap(table, utc, may_name(table, gap) ? gap->reason : further);
}

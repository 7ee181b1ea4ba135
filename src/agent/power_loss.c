#include "agent/power_loss.h"

#include "reader/file.h"

#include <dirent.h>
#include <stdio.h>
#include <string.h>

/* By default the kernel writes a page back within 35 s, and XFS its log within 30 s more. */
#define UNSYNCED_NS (120 * TL_SECOND)

struct search {
    const struct tl_folder *folder;
    uint64_t doubt_ns; /* traces that ended before this are on the disk */
    uint64_t end_ns;
    bool has_open_trace;
};

/* Returns the time of the trace's last flush, or TL_NEVER if it has its end. */
static uint64_t read_reach(const char *path, uint64_t start_utc_ns)
{
    struct tl_piece piece;
    if (tl_file_open(path, &(struct tl_read_options){.any_order = true}, &piece, NULL) < 0)
        return start_utc_ns;
    struct tl_source *source = piece.source;
    for (const struct tapline_event *event; source->next(source, &event, NULL) > 0;)
        continue;
    const struct tl_trace_info *info = &source->info;
    uint64_t length_ns = TL_MAX(info->settled_ns, info->start_ns) - info->start_ns;
    uint64_t reach_ns = info->complete || info->missing
                            ? TL_NEVER
                            : TL_MAX(info->start_utc_ns, start_utc_ns) + length_ns;
    source->close(source);
    return reach_ns;
}

/* A trace that a kill or a full disk has left without its end still reaches as far as its name
 * says. One that has lost even its head is no longer known as ours, and is not read. */
static void check_trace(struct search *search, const struct tl_archive_name *name)
{
    const struct tl_folder *folder = search->folder;
    bool is_open = name->utc.from_ns / TL_MILLISECOND == folder->state.open_ns / TL_MILLISECOND;
    search->has_open_trace |= is_open;
    if (name->utc.to_ns < search->doubt_ns || name->utc.from_ns >= search->end_ns)
        return;
    char within[TL_ARCHIVE_PATH_BYTES];
    char path[sizeof folder->path + sizeof within];
    tl_archive_trace_path(name, within);
    snprintf(path, sizeof path, "%s/%s", folder->path, within);
    uint64_t reach_ns = tl_folder_owns_trace(folder, within) > 0
                            ? read_reach(path, name->utc.from_ns)
                            : name->utc.from_ns;
    if (reach_ns < name->utc.to_ns - TL_MILLISECOND)
        search->end_ns = TL_MIN(search->end_ns, reach_ns);
}

static void check_hour(struct search *search, uint64_t utc_ns)
{
    char within[TL_ARCHIVE_PATH_BYTES];
    char path[sizeof search->folder->path + sizeof within];
    tl_archive_trace_path(&(struct tl_archive_name){{utc_ns, TL_NEVER}, false}, within);
    snprintf(path, sizeof path, "%s/%.*s", search->folder->path, (int)(basename(within) - within),
             within);
    DIR *hour = opendir(path);
    struct tl_archive_name name;
    for (const struct dirent *entry; hour && (entry = readdir(hour));)
        if (tl_archive_parse_trace(entry->d_name, &name))
            check_trace(search, &name);
    if (hour)
        closedir(hour);
}

uint64_t tl_power_loss_find_end(const struct tl_folder *folder)
{
    const struct tl_folder_state *state = &folder->state;
    uint64_t booted_ns = tl_clock_utc() - tl_clock_read(CLOCK_BOOTTIME);
    if (booted_ns < state->recorded_ns || state->recorded_ns < UNSYNCED_NS + TL_LONGEST_TRACE_NS)
        return state->recorded_ns;
    struct search search = {folder, state->recorded_ns - UNSYNCED_NS, state->recorded_ns, false};
    for (uint64_t hour = (search.doubt_ns - TL_LONGEST_TRACE_NS) / TL_HOUR;
         hour <= state->recorded_ns / TL_HOUR; hour++)
        check_hour(&search, hour * TL_HOUR);
    return state->open_ns && !search.has_open_trace ? TL_MIN(search.end_ns, state->open_ns)
                                                    : search.end_ns;
}

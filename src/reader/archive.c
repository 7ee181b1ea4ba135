#include "reader/archive.h"

#include "model/archive_names.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* A span may have started a little before the period, and a wait is recorded after it. */
#define MARGIN_NS (10 * TL_SECOND)

static bool misses(struct tl_period held, struct tl_period wanted)
{
    return held.to_ns + MARGIN_NS < wanted.from_ns ||
           held.from_ns - TL_MIN(held.from_ns, MARGIN_NS) > wanted.to_ns;
}

bool tl_archive_trace_misses(const char *path, struct tl_period utc)
{
    struct tl_archive_name name;
    if (!tl_archive_parse_trace(basename(path), &name))
        return false;
    name.utc.to_ns = TL_MIN(name.utc.to_ns, name.utc.from_ns + TL_LONGEST_TRACE_NS);
    return misses(name.utc, utc);
}

/* Is the start of `path`, up to `rest`, an archive? */
static bool is_in_archive(const char *path, const char *rest)
{
    char state[PATH_MAX];
    return snprintf(state, sizeof state, "%.*s" TL_ARCHIVE_STATE, (int)(rest - path), path) <
               PATH_MAX &&
           access(state, F_OK) == 0;
}

bool tl_archive_folder_misses(const char *path, struct tl_period utc)
{
    const char *last = basename(path);
    if (strcmp(last, TL_ARCHIVE_TABLES) == 0)
        return is_in_archive(path, last);
    const char *slash = last > path ? memrchr(path, '/', (size_t)(last - 1 - path)) : NULL;
    const char *last_two = slash ? slash + 1 : path;
    struct tl_period starts;
    const char *dated = tl_archive_parse_folder(last, &starts)       ? last
                        : tl_archive_parse_folder(last_two, &starts) ? last_two
                                                                     : NULL;
    return dated &&
           misses((struct tl_period){starts.from_ns, starts.to_ns + TL_LONGEST_TRACE_NS}, utc) &&
           is_in_archive(path, dated);
}

/* The lock comes first, since the agent may finish the trace at any moment. */
bool tl_archive_trace_is_growing(const char *path, int fd, uint64_t most_bytes)
{
    struct tl_archive_name name;
    struct stat status;
    if (!tl_archive_parse_trace(basename(path), &name) || name.utc.to_ns != TL_NEVER)
        return false;
    return (flock(fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK) ||
           (fstat(fd, &status) == 0 && (uint64_t)status.st_size > most_bytes);
}

bool tl_archive_find_finished(const char *path, char finished[PATH_MAX])
{
    struct tl_archive_name open, other;
    int folder_length = (int)(basename(path) - path);
    if (!tl_archive_parse_trace(basename(path), &open) || open.utc.to_ns != TL_NEVER)
        return false;
    snprintf(finished, PATH_MAX, "%.*s.", folder_length, path);
    DIR *folder = opendir(finished);
    bool is_found = false;
    for (const struct dirent *entry; folder && !is_found && (entry = readdir(folder));)
        is_found =
            tl_archive_parse_trace(entry->d_name, &other) &&
            other.utc.from_ns == open.utc.from_ns &&
            snprintf(finished, PATH_MAX, "%.*s%s", folder_length, path, entry->d_name) < PATH_MAX;
    if (folder)
        closedir(folder);
    return is_found;
}

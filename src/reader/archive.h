/* Picks traces out of the agent's folder by their names, so that a few minutes of a week are found
 * without a look at the rest. */
#ifndef TL_READER_ARCHIVE_H
#define TL_READER_ARCHIVE_H

#include "base/clock.h"

#include <limits.h>

/* Does the file's name show that it has nothing of that period, in UTC? */
bool tl_archive_trace_misses(const char *path, struct tl_period utc);

/* The same for a folder. One within an archive that holds no traces misses any period. */
bool tl_archive_folder_misses(const char *path, struct tl_period utc);

/* Is a running agent writing the trace that is open as `fd`? One that is to be read only as far as
 * `most_bytes` counts too if it has grown beyond that. */
bool tl_archive_trace_is_growing(const char *path, int fd, uint64_t most_bytes);

/* If a trace that was being written has been finished since, stores its new path. */
bool tl_archive_find_finished(const char *path, char finished[PATH_MAX]);

#endif

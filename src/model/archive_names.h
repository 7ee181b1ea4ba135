/* The names in an archive, which is the folder that `tapline agent` writes. All times are UTC.
 *
 *   2031-05-17/02/20310517T021000.000Z-20310517T021100.000Z.nettrace.zst   a finished trace
 *   2031-05-17/02/20310517T021100.000Z-20310517T021130.250Z.trigger.nettrace.zst
 *   2031-05-17/02/20310517T021130.250Z.nettrace.zst                        one being written
 *
 * A trace is in the folder of the hour in which it starts, and ends at most TL_LONGEST_TRACE_NS
 * later. So the traces of a period are in the folders of its own hours and of the hour before. One
 * that is being written has an exclusive flock(), and keeps its inode when it gets its final name.
 * If the agent is killed, that happens at its next start.
 *
 * A name's start is rounded down to a millisecond, and its end up. */
#ifndef TL_MODEL_ARCHIVE_NAMES_H
#define TL_MODEL_ARCHIVE_NAMES_H

#include "base/clock.h"

#define TL_HOUR (3600 * TL_SECOND)
#define TL_LONGEST_TRACE_NS TL_HOUR

/* A folder of this name, which has the agent's own state, marks an archive. */
#define TL_ARCHIVE_STATE ".tapline-agent"
#define TL_ARCHIVE_TABLES "tables" /* the folder of Parquet files */

enum {
    TL_ARCHIVE_PATH_BYTES = 96
};

struct tl_archive_name {
    struct tl_period utc; /* ends at TL_NEVER if the trace is being written */
    bool has_trigger;     /* one fired during it */
};

/* Stores the trace's path within the archive. */
void tl_archive_trace_path(const struct tl_archive_name *name, char path[TL_ARCHIVE_PATH_BYTES]);

/* Parses the name of a trace, without its folders. False if the agent gives no such name. */
bool tl_archive_parse_trace(const char *text, struct tl_archive_name *name);

/* Parses a day's folder ("2031-05-17") or an hour's ("2031-05-17/02"), and stores the period in
 * which its traces start. False for any other path. */
bool tl_archive_parse_folder(const char *path, struct tl_period *utc);

#endif

/* The trace files of one launched command: where they go, and what they turned out to hold.
 *
 * There may be several, since each of the command's processes that finds the file taken writes
 * NAME.PID.nettrace beside it. */
#ifndef TL_CLIENT_RECORDING_H
#define TL_CLIENT_RECORDING_H

#include "base/bytes.h"

#include <tapline/api.h>

#include <glob.h>

struct tl_recording {
    const char *name; /* as the user would write it */
    char *path;       /* absolute, because the command may change its directory */
    bool is_stream;   /* a pipe or a device, which cannot be read back */
    glob_t earlier;   /* files that look like ours but were there before */
    glob_t files;     /* those that look like ours at the end */
    struct tl_bytes default_name;
};

struct tl_recording_totals {
    size_t file_count;
    const char *first_file; /* borrowed from the recording */
    size_t idle_count;      /* files removed for holding nothing of interest */
    uint64_t events;
    uint64_t own_events; /* neither the runtime's nor Tapline's */
    uint64_t lost;
    uint64_t shortened;
    uint64_t waited_ns;
    bool complete;
    bool is_rotated; /* some files belong to a series */
};

/* Makes way for a trace called `name` or, if that is NULL, for one named after `program`. An
 * existing file gives -EEXIST, or with `replace` is removed. Close it even after a failure. */
int tl_recording_open(struct tl_recording *recording, const char *name, const char *program,
                      bool replace, struct tapline_error *error);

/* Whoever writes a trace holds an exclusive flock() on it, and such a file is never replaced. */
bool tl_recording_is_running(const char *path);

#define TL_STILL_RECORDING "%s is still being recorded; stop that first, or choose another name"

/* Appends a path from which each process, by expanding {pid}, gets a name of the recording's. */
void tl_recording_path_with_pid(const struct tl_recording *recording, struct tl_bytes *path);

/* Reads the files that have appeared since, and tidies them. A finished trace that tells only of
 * threads and modules is removed, unless all are like that. If that leaves the recording's name
 * free, it goes to the trace of the process `pid` or else to the longest. Call it once. */
int tl_recording_count(struct tl_recording *recording, uint32_t pid,
                       struct tl_recording_totals *totals, struct tapline_error *error);

void tl_recording_close(struct tl_recording *recording);

#endif

/* The agent's folder (model/archive_names.h): its lock, its stored state, and changes to its files.
 *
 * Paths are relative to the folder, and no link within it is ever followed, so whoever else may
 * write there cannot lead the agent out of it. Functions fail with a negative errno value. */
#ifndef TL_AGENT_FOLDER_H
#define TL_AGENT_FOLDER_H

#include "model/archive_names.h"

#include <limits.h>
#include <tapline/api.h>

/* What the agent was doing when it last stored its state. The letters are stored. */
enum tl_agent_activity {
    TL_AGENT_RECORDING = 'R',
    TL_AGENT_PAUSED = 'P', /* for lack of room */
    TL_AGENT_STOPPED = 'S'
};

/* What the next start needs to know, however this one ends. Times are UTC. */
struct tl_folder_state {
    uint64_t id;          /* random; every file that an agent writes here carries it */
    uint64_t open_ns;     /* the start of the trace that is being written, or 0 */
    uint64_t recorded_ns; /* traces or stated gaps cover the time up to this; or 0 */
    enum tl_agent_activity activity;
};

/* Reads the stored form. What is absent or makes no sense counts as zero, or as stopped. */
struct tl_folder_state tl_folder_state_parse(const char *text);

struct tl_folder {
    char path[PATH_MAX]; /* absolute */
    int root;            /* holds the lock */
    int state_file;
    struct tl_folder_state state;
};

/* Makes the folder if need be, locks it, and reads its state. Fails with -EBUSY if another agent
 * has it. Close it even after a failure. */
int tl_folder_open(struct tl_folder *folder, const char *path, struct tapline_error *error);
void tl_folder_close(struct tl_folder *folder);

/* Makes the folder and its state file again, if someone has removed them. */
int tl_folder_restore(struct tl_folder *folder);

/* Overwrites the stored state in place, which needs no free space on most file systems. */
void tl_folder_store_state(const struct tl_folder *folder);

/* Returns a descriptor. With O_CREAT it also makes the folders that lead to the file. */
int tl_folder_open_file(const struct tl_folder *folder, const char *path, int flags);

/* How many of the folders that lead to the path are missing. */
unsigned tl_folder_count_missing(const struct tl_folder *folder, const char *path);

/* Makes the folders that lead to `to`. Never replaces a file, and fails with -EEXIST instead. */
int tl_folder_move(const struct tl_folder *folder, const char *from, const char *to);

/* Removes a file, or with AT_REMOVEDIR an empty folder. */
int tl_folder_remove(const struct tl_folder *folder, const char *path, int flags);

/* A new file is written here until it can prove whose it is, and is then moved into place. */
#define TL_FOLDER_DRAFT TL_ARCHIVE_STATE "/draft"

/* Returns a descriptor of an empty draft. */
int tl_folder_open_draft(const struct tl_folder *folder);

/* Returns a new recording id that carries the folder's. */
struct tapline_guid tl_folder_new_recording_id(const struct tl_folder *folder);

/* Is this a regular file that starts with such an id? Fails with -ENOENT if there is no file. */
int tl_folder_owns_trace(const struct tl_folder *folder, const char *path);

/* Stores the name of a trace's Parquet file, which has the trace's period and the folder's id.
 * `number` tells apart the files of one trace in one table. */
void tl_folder_table_name(const struct tl_folder *folder, const struct tl_archive_name *trace,
                          unsigned number, char name[NAME_MAX + 1]);

/* The reverse. False if an agent of this folder gives no such name. */
bool tl_folder_parse_table_name(const struct tl_folder *folder, const char *name,
                                struct tl_archive_name *trace);

#endif

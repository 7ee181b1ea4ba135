#include "agent/folder.h"

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "format/nettrace/recording_id.h"
#include "stream/recording_files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define STATE_PATH TL_ARCHIVE_STATE "/state"
#define TRACE_SUFFIX ".nettrace" TL_ZSTD_SUFFIX
#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

/* Returns a descriptor of the folder that has the path's last name. With `missing`, it counts the
 * folders that do not exist. */
static int open_parent(const struct tl_folder *folder, const char *path, bool creates,
                       unsigned *missing)
{
    int at = openat(folder->root, ".", FOLDER_FLAGS);
    int result = at < 0 ? -errno : at;
    for (const char *slash; (slash = strchr(path, '/')); path = slash + 1) {
        char name[NAME_MAX + 1];
        snprintf(name, sizeof name, "%.*s", (int)(slash - path), path);
        if ((at = result) >= 0) {
            bool is_there = !creates || mkdirat(at, name, 0700) == 0 || errno == EEXIST;
            int next = is_there ? openat(at, name, FOLDER_FLAGS | O_NOFOLLOW) : -1;
            result = next < 0 ? -errno : next;
            close(at);
        }
        if (result < 0 && missing)
            ++*missing;
    }
    return result;
}

int tl_folder_open_file(const struct tl_folder *folder, const char *path, int flags)
{
    int parent = open_parent(folder, path, flags & O_CREAT, NULL);
    if (parent < 0)
        return parent;
    int file = openat(parent, basename(path), flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    int result = file < 0 ? -errno : file;
    close(parent);
    return result;
}

unsigned tl_folder_count_missing(const struct tl_folder *folder, const char *path)
{
    unsigned missing = 0;
    int parent = open_parent(folder, path, false, &missing);
    if (parent >= 0)
        close(parent);
    return missing;
}

/* NFS cannot refuse to replace. There the lock at least keeps other agents away. */
static int rename_to_new(int from_folder, const char *from, int to_folder, const char *to)
{
    if (renameat2(from_folder, from, to_folder, to, RENAME_NOREPLACE) == 0)
        return 0;
    if (errno != EINVAL && errno != ENOSYS)
        return -errno;
    if (fstatat(to_folder, to, &(struct stat){0}, AT_SYMLINK_NOFOLLOW) == 0)
        return -EEXIST;
    return renameat(from_folder, from, to_folder, to) == 0 ? 0 : -errno;
}

int tl_folder_move(const struct tl_folder *folder, const char *from, const char *to)
{
    int source = open_parent(folder, from, false, NULL);
    if (source < 0)
        return source;
    int result = open_parent(folder, to, true, NULL);
    if (result >= 0) {
        int destination = result;
        result = rename_to_new(source, basename(from), destination, basename(to));
        close(destination);
    }
    close(source);
    return result;
}

int tl_folder_remove(const struct tl_folder *folder, const char *path, int flags)
{
    int parent = open_parent(folder, path, false, NULL);
    if (parent < 0)
        return parent;
    int result = unlinkat(parent, basename(path), flags) == 0 ? 0 : -errno;
    close(parent);
    return result;
}

int tl_folder_open_draft(const struct tl_folder *folder)
{
    tl_folder_remove(folder, TL_FOLDER_DRAFT, 0);
    return tl_folder_open_file(folder, TL_FOLDER_DRAFT, O_WRONLY | O_CREAT | O_EXCL);
}

/* The text always has one length, so that it can be overwritten in place. */
static int store_state(const struct tl_folder *folder)
{
    const struct tl_folder_state *state = &folder->state;
    char text[128];
    int length =
        snprintf(text, sizeof text,
                 "id %016" PRIx64 "\nopen %020" PRIu64 "\nrecorded %020" PRIu64 "\nactivity %c\n",
                 state->id, state->open_ns, state->recorded_ns, state->activity);
    ssize_t written = pwrite(folder->state_file, text, (size_t)length, 0);
    return written == length ? 0 : written < 0 ? -errno : -ENOSPC;
}

void tl_folder_store_state(const struct tl_folder *folder)
{
    store_state(folder);
}

static uint64_t number_after(const char *text, const char *key, int base)
{
    const char *found = strstr(text, key);
    return found ? strtoull(found + strlen(key), NULL, base) : 0;
}

/* A time that no clock shows would have the agent name files after it. */
static uint64_t time_after(const char *text, const char *key)
{
    uint64_t time_ns = number_after(text, key, 10);
    return time_ns <= INT64_MAX ? time_ns : 0;
}

struct tl_folder_state tl_folder_state_parse(const char *text)
{
    return (struct tl_folder_state){.id = number_after(text, "id ", 16),
                                    .open_ns = time_after(text, "open "),
                                    .recorded_ns = time_after(text, "recorded "),
                                    .activity = strstr(text, "activity R")   ? TL_AGENT_RECORDING
                                                : strstr(text, "activity P") ? TL_AGENT_PAUSED
                                                                             : TL_AGENT_STOPPED};
}

static void load_state(struct tl_folder *folder)
{
    char text[128] = "";
    (void)!pread(folder->state_file, text, sizeof text - 1, 0);
    folder->state = tl_folder_state_parse(text);
    struct tapline_guid random = tl_recording_id_new();
    if (!folder->state.id)
        memcpy(&folder->state.id, &random, sizeof folder->state.id);
}

static int make_folders(const char *path)
{
    int result = tl_file_make_parents(path, 0755);
    if (result < 0)
        return result;
    return mkdir(path, 0700) == 0 || errno == EEXIST ? 0 : -errno;
}

static int lock_root(struct tl_folder *folder, const char *path)
{
    int result = make_folders(path);
    int root = result < 0 ? -1 : open(path, FOLDER_FLAGS);
    if (root < 0)
        return result < 0 ? result : -errno;
    if (flock(root, LOCK_EX | LOCK_NB) < 0) {
        result = errno == EWOULDBLOCK ? -EBUSY : -errno;
        close(root);
        return result;
    }
    if (folder->root >= 0)
        close(folder->root);
    folder->root = root;
    return 0;
}

/* The state decides which files may be removed, so nobody else may have supplied it. */
static int open_state(struct tl_folder *folder)
{
    int file = tl_folder_open_file(folder, STATE_PATH, O_RDWR | O_CREAT);
    struct stat status;
    if (file < 0)
        return file;
    if (fstat(file, &status) < 0 || !S_ISREG(status.st_mode) || status.st_uid != geteuid() ||
        status.st_nlink != 1) {
        close(file);
        return -EPERM;
    }
    if (folder->state_file >= 0)
        close(folder->state_file);
    folder->state_file = file;
    return 0;
}

int tl_folder_open(struct tl_folder *folder, const char *path, struct tapline_error *error)
{
    *folder = (struct tl_folder){.root = -1, .state_file = -1};
    int result = lock_root(folder, path);
    if (result == -EBUSY)
        return tl_fail(error, result,
                       "another agent is writing to %s; stop it, or choose another folder", path);
    if (result == 0 && !realpath(path, folder->path))
        result = -errno;
    if (result == 0 && (result = open_state(folder)) == -EPERM)
        return tl_fail(error, result, "%s/" STATE_PATH " is not a file of this user's", path);
    if (result == 0) {
        load_state(folder);
        result = store_state(folder);
    }
    return result < 0 ? tl_fail_system(error, result, "cannot write to %s", path) : 0;
}

void tl_folder_close(struct tl_folder *folder)
{
    if (folder->state_file >= 0)
        close(folder->state_file);
    if (folder->root >= 0)
        close(folder->root);
}

static bool is_removed(int descriptor)
{
    struct stat status;
    return fstat(descriptor, &status) == 0 && status.st_nlink == 0;
}

int tl_folder_restore(struct tl_folder *folder)
{
    int result = is_removed(folder->root) ? lock_root(folder, folder->path) : 0;
    if (result == 0 && is_removed(folder->state_file) && (result = open_state(folder)) == 0)
        result = store_state(folder);
    return result;
}

struct tapline_guid tl_folder_new_recording_id(const struct tl_folder *folder)
{
    struct tapline_guid id = tl_recording_id_new();
    memcpy(&id, &folder->state.id, sizeof folder->state.id);
    return id;
}

int tl_folder_owns_trace(const struct tl_folder *folder, const char *path)
{
    int file = tl_folder_open_file(folder, path, O_RDONLY);
    if (file < 0)
        return file == -ENOENT ? file : false;
    uint8_t bytes[sizeof tl_trace_head_frame + TL_TRACE_HEAD_BYTES];
    struct tl_trace_head head;
    bool is_ours = pread(file, bytes, sizeof bytes, 0) == sizeof bytes &&
                   tl_trace_head_parse(bytes, sizeof bytes, &head) &&
                   memcmp(&head.recording_id, &folder->state.id, sizeof folder->state.id) == 0;
    close(file);
    return is_ours;
}

void tl_folder_table_name(const struct tl_folder *folder, const struct tl_archive_name *trace,
                          unsigned number, char name[NAME_MAX + 1])
{
    char path[TL_ARCHIVE_PATH_BYTES];
    tl_archive_trace_path(trace, path);
    const char *stem = basename(path);
    snprintf(name, NAME_MAX + 1, "%.*s.%016" PRIx64 "-%u.parquet",
             (int)(strlen(stem) - strlen(TRACE_SUFFIX)), stem, folder->state.id, number);
}

bool tl_folder_parse_table_name(const struct tl_folder *folder, const char *name,
                                struct tl_archive_name *trace)
{
    char text[NAME_MAX + 1];
    int id_length = snprintf(text, sizeof text, ".%016" PRIx64 "-", folder->state.id);
    const char *id = strstr(name, text);
    if (!id)
        return false;
    snprintf(text, sizeof text, "%.*s" TRACE_SUFFIX, (int)(id - name), name);
    if (!tl_archive_parse_trace(text, trace))
        return false;
    tl_folder_table_name(folder, trace, (unsigned)strtoul(id + id_length, NULL, 10), text);
    return strcmp(text, name) == 0;
}

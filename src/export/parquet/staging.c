#include "export/parquet/staging.h"

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "export/parquet/paths.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define STAGED "staged"
#define COMMITTED "committed"
#define TO_ADD ".new"
#define TO_REMOVE ".old"

enum {
    MARK_LENGTH = sizeof TO_ADD - 1,
    READ_BYTES = 4096
};

static int errno_unless(bool has_succeeded)
{
    return has_succeeded ? 0 : -errno;
}

TL_PRINTF(2, 3) static int format_path(char path[PATH_MAX], const char *format, ...)
{
    va_list values;
    va_start(values, format);
    int length = vsnprintf(path, PATH_MAX, format, values);
    va_end(values);
    return length < PATH_MAX ? 0 : -ENAMETOOLONG;
}

static int create(const struct tl_staging *staging, const char *path, int flags)
{
    int result = tl_file_make_parents(path, 0777);
    int descriptor =
        result < 0 ? -1 : open(path, O_RDWR | O_CREAT | O_CLOEXEC | flags, staging->mode);
    return descriptor >= 0 ? descriptor : result < 0 ? result : -errno;
}

/* Gets an entry of a tree, and the place in the folder that it stands for. */
typedef int entry_handler(const FTSENT *entry, char *target);

/* A folder comes after its contents. A tree that is not there is empty. */
static int walk(const struct tl_staging *staging, const char *tree, entry_handler *handle)
{
    char root[PATH_MAX], target[PATH_MAX];
    int result = format_path(root, "%s/%s/%s", staging->folder, staging->state, tree);
    if (result < 0 || access(root, F_OK) < 0)
        return result;
    FTS *entries = fts_open((char *[]){root, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!entries)
        return -errno;
    for (FTSENT *entry; result == 0 && (entry = fts_read(entries));) {
        const char *path = entry->fts_path + strlen(root);
        int length = (int)strlen(path) - (entry->fts_info == FTS_F ? MARK_LENGTH : 0);
        result = entry->fts_errno ? -entry->fts_errno
                                  : format_path(target, "%s%.*s", staging->folder, length, path);
        if (result == 0 && entry->fts_info != FTS_D)
            result = handle(entry, target);
    }
    fts_close(entries);
    return result;
}

static bool has_mark(const FTSENT *entry, const char *mark)
{
    return entry->fts_info == FTS_F && tl_text_ends_with(entry->fts_name, mark);
}

static int discard(const FTSENT *entry, char *target)
{
    (void)target;
    return errno_unless(remove(entry->fts_path) == 0);
}

/* After a power cut, a file must not have its name without its contents. */
static int sync_addition(const FTSENT *entry, char *target)
{
    (void)target;
    if (!has_mark(entry, TO_ADD))
        return 0;
    int descriptor = open(entry->fts_path, O_WRONLY | O_CLOEXEC);
    int result = errno_unless(descriptor >= 0 && fdatasync(descriptor) == 0);
    if (descriptor >= 0)
        close(descriptor);
    return result;
}

static int carry_out_removal(const FTSENT *entry, char *target)
{
    if (!has_mark(entry, TO_REMOVE))
        return 0;
    return unlink(target) == 0 || errno == ENOENT ? discard(entry, target) : -errno;
}

static int carry_out_addition(const FTSENT *entry, char *target)
{
    if (!has_mark(entry, TO_ADD))
        return discard(entry, target);
    int result = tl_file_make_parents(target, 0777);
    return result < 0 ? result : errno_unless(rename(entry->fts_path, target) == 0);
}

static int carry_out(const struct tl_staging *staging)
{
    int result = walk(staging, COMMITTED, carry_out_removal);
    return result < 0 ? result : walk(staging, COMMITTED, carry_out_addition);
}

int tl_staging_fail(const struct tl_staging *staging, int code, struct tapline_error *error)
{
    return code == -ENOMEM ? tl_fail_memory(error)
                           : tl_fail_system(error, code, "cannot write to %s", staging->folder);
}

static int take_lock(struct tl_staging *staging)
{
    char path[PATH_MAX];
    int result = format_path(path, "%s/%s/lock", staging->folder, staging->state);
    int descriptor = result < 0 ? result : create(staging, path, 0);
    if (descriptor < 0)
        return descriptor;
    result = errno_unless(TEMP_FAILURE_RETRY(flock(descriptor, LOCK_EX)) == 0);
    if (result == 0)
        staging->lock = descriptor;
    else
        close(descriptor);
    return result;
}

/* Tables are as private as traces, except in a folder that is set up for a group to share. */
static mode_t mode_in(const char *folder)
{
    struct stat status;
    return stat(folder, &status) == 0 && status.st_mode & S_ISGID ? 0660 : 0600;
}

int tl_staging_open(struct tl_staging *staging, const char *folder, const char *host,
                    struct tapline_error *error)
{
    *staging = (struct tl_staging){.folder = folder, .lock = -1, .mode = mode_in(folder)};
    struct tl_bytes name = {0};
    tl_parquet_put_host(&name, host);
    staging->state = tl_arena_printf(&staging->paths, "_tapline/%s", tl_bytes_string(&name));
    int result = name.failed || staging->paths.failed ? -ENOMEM : take_lock(staging);
    tl_bytes_free(&name);
    result = result < 0 ? result : walk(staging, STAGED, discard);
    result = result < 0 ? result : carry_out(staging);
    return result < 0 ? tl_staging_fail(staging, result, error) : 0;
}

void tl_staging_close(struct tl_staging *staging)
{
    if (staging->lock >= 0) {
        walk(staging, STAGED, discard);
        close(staging->lock);
    }
    tl_arena_free(&staging->paths);
}

int tl_staging_commit(struct tl_staging *staging, struct tapline_error *error)
{
    const char *state = tl_arena_printf(&staging->paths, "%s/%s", staging->folder, staging->state);
    const char *from = tl_arena_printf(&staging->paths, "%s/" STAGED, state);
    const char *to = tl_arena_printf(&staging->paths, "%s/" COMMITTED, state);
    int result = staging->paths.failed ? -ENOMEM : walk(staging, STAGED, sync_addition);
    result = result < 0 ? result : errno_unless(rename(from, to) == 0 || errno == ENOENT);
    result = result < 0 ? result : carry_out(staging);
    return result < 0 ? tl_staging_fail(staging, result, error) : 0;
}

static int staged_path(const struct tl_staging *staging, char staged[PATH_MAX], const char *path,
                       const char *mark)
{
    return format_path(staged, "%s/%s/" STAGED "/%s%s", staging->folder, staging->state, path,
                       mark);
}

/* A file that is replaced is not removed first, so that a query never misses it. */
int tl_staging_create(struct tl_staging *staging, const char *path)
{
    char staged[PATH_MAX];
    if (staged_path(staging, staged, path, TO_REMOVE) == 0)
        unlink(staged);
    int result = staged_path(staging, staged, path, TO_ADD);
    return result < 0 ? result : create(staging, staged, O_TRUNC);
}

int tl_staging_create_temporary(struct tl_staging *staging)
{
    char staged[PATH_MAX];
    int result = staged_path(staging, staged, "temporary", "");
    int descriptor = result < 0 ? result : create(staging, staged, O_TRUNC);
    if (descriptor >= 0)
        unlink(staged);
    return descriptor;
}

int tl_staging_write(int descriptor, struct tl_bytes *bytes)
{
    if (bytes->failed)
        return -ENOMEM;
    for (size_t done = 0; done < bytes->size;) {
        ssize_t size =
            TEMP_FAILURE_RETRY(write(descriptor, bytes->data + done, bytes->size - done));
        if (size < 0)
            return -errno;
        done += (size_t)size;
    }
    bytes->size = 0;
    return 0;
}

/* The disk starts on the file now, so that the commit waits for all files at once. */
int tl_staging_finish(int descriptor, int result)
{
    sync_file_range(descriptor, 0, 0, SYNC_FILE_RANGE_WRITE);
    return close(descriptor) < 0 && result == 0 ? -errno : result;
}

int tl_staging_add(struct tl_staging *staging, const char *path, struct tl_bytes *contents)
{
    int descriptor = tl_staging_create(staging, path);
    return descriptor < 0 ? descriptor
                          : tl_staging_finish(descriptor, tl_staging_write(descriptor, contents));
}

int tl_staging_remove(struct tl_staging *staging, const char *path)
{
    char staged[PATH_MAX];
    int result = staged_path(staging, staged, path, TO_REMOVE);
    int descriptor = result < 0 ? result : create(staging, staged, 0);
    return descriptor < 0 ? descriptor : errno_unless(close(descriptor) == 0);
}

bool tl_staging_exists(struct tl_staging *staging, const char *path)
{
    char whole[PATH_MAX];
    return format_path(whole, "%s/%s", staging->folder, path) == 0 && access(whole, F_OK) == 0;
}

bool tl_staging_is_empty_folder(struct tl_staging *staging, const char *path)
{
    char whole[PATH_MAX];
    DIR *folder = format_path(whole, "%s/%s", staging->folder, path) == 0 ? opendir(whole) : NULL;
    const struct dirent *entry = NULL;
    while (folder && (entry = readdir(folder)) && entry->d_name[0] == '.')
        continue;
    bool is_empty = !entry;
    if (folder)
        closedir(folder);
    return is_empty;
}

int tl_staging_read(struct tl_staging *staging, const char *path, struct tl_bytes *out)
{
    char whole[PATH_MAX];
    int result = format_path(whole, "%s/%s", staging->folder, path);
    FILE *file = result < 0 ? NULL : fopen(whole, "re");
    if (!file)
        return result < 0 ? result : errno_unless(errno == ENOENT);
    char buffer[READ_BYTES];
    for (size_t size; (size = fread(buffer, 1, sizeof buffer, file));)
        tl_bytes_append(out, buffer, size);
    result = ferror(file) ? -EIO : out->failed ? -ENOMEM : 0;
    fclose(file);
    return result;
}

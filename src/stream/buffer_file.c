#include "stream/buffer_file.h"

#include "base/descriptor.h"
#include "base/error.h"
#include "base/file.h"
#include "base/kernel.h"
#include "base/text.h"
#include "stream/directory.h"
#include "stream/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

/* On a network or copy-on-write file system, a store to a page that has its block can still stall
 * for long or raise SIGBUS. Btrfs can be told to write this file in place. */
static bool is_safe_to_map(int descriptor)
{
    struct statfs status;
    if (fstatfs(descriptor, &status) < 0)
        return false;
    switch ((uint32_t)status.f_type) {
    case TL_BTRFS_SUPER_MAGIC:
        return ioctl(descriptor, TL_FS_IOC_SETFLAGS, &(int){TL_FS_NOCOW_FL}) == 0;
    case TL_EXT4_SUPER_MAGIC:
    case TL_XFS_SUPER_MAGIC:
    case TL_F2FS_SUPER_MAGIC:
    case TL_TMPFS_MAGIC:
    case TL_RAMFS_MAGIC:
    case TL_OVERLAYFS_SUPER_MAGIC:
        return true;
    default:
        return false;
    }
}

bool tl_buffer_file_path(const char *trace_path, char path[PATH_MAX])
{
    const char *name = basename(trace_path);
    return snprintf(path, PATH_MAX, "%.*s.%s" TL_BUFFER_SUFFIX, (int)(name - trace_path),
                    trace_path, name) < PATH_MAX;
}

/* For a hidden trace this would be the name of another trace's buffer. */
static bool version_1_path(const char *trace_path, char path[PATH_MAX])
{
    return basename(trace_path)[0] != '.' &&
           snprintf(path, PATH_MAX, "%s" TL_BUFFER_SUFFIX, trace_path) < PATH_MAX;
}

static int open_if_buffer(const char *name)
{
    int file = tl_buffer_folder_open_file(name);
    if (file < 0 && errno == ENOTDIR)
        file = open(name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return errno == EACCES ? -EACCES : errno == EWOULDBLOCK ? -EBUSY : -ENOENT;
    char magic[sizeof TL_BUFFER_MAGIC - 1];
    if (pread(file, magic, sizeof magic, 0) == sizeof magic &&
        memcmp(magic, TL_BUFFER_MAGIC, sizeof magic) == 0)
        return file;
    close(file);
    return -ENOENT;
}

int tl_buffer_file_find(const char *trace_path, char path[PATH_MAX])
{
    /* It is named after the trace itself, not after a link to that. */
    char resolved[PATH_MAX];
    trace_path = realpath(trace_path, resolved) ? resolved : trace_path;
    int file = tl_buffer_file_path(trace_path, path) ? open_if_buffer(path) : -ENOENT;
    return file == -ENOENT && version_1_path(trace_path, path) ? open_if_buffer(path) : file;
}

/* A buffer that is there but cannot be read, or was emptied, is not missing. */
static bool is_dead_link(const char *name, char target[PATH_MAX])
{
    ssize_t length = readlink(name, target, PATH_MAX - 1);
    if (length < 0)
        return false;
    target[length] = '\0';
    int file = tl_buffer_folder_open_file(name);
    if (file >= 0)
        close(file);
    return file < 0 && errno == ENOENT;
}

bool tl_buffer_file_is_missing(const char *trace_path, char target[PATH_MAX])
{
    char resolved[PATH_MAX];
    char path[PATH_MAX];
    trace_path = realpath(trace_path, resolved) ? resolved : trace_path;
    return (tl_buffer_file_path(trace_path, path) && is_dead_link(path, target)) ||
           (version_1_path(trace_path, path) && is_dead_link(path, target));
}

bool tl_buffer_file_is_in_use(const char *trace_path)
{
    char path[PATH_MAX];
    int file = tl_buffer_file_find(trace_path, path);
    if (file < 0)
        return file == -EBUSY;
    bool is_in_use = flock(file, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;
    close(file);
    return is_in_use;
}

/* The name that version 1 used is not hidden, and a file that has it may well be the host's. */
void tl_buffer_file_remove(const char *trace_path)
{
    char path[PATH_MAX];
    char target[PATH_MAX];
    int file = tl_buffer_file_find(trace_path, path);
    struct stat status;
    if (file >= 0 && tl_buffer_name_resolve(path, target) && stat(target, &status) == 0 &&
        S_ISREG(status.st_mode))
        unlink(target);
    if (file >= 0)
        close(file);
    /* One that its process could not remove has been emptied, and is not found. */
    if (file >= 0 || tl_buffer_file_path(trace_path, path))
        tl_buffer_folder_remove_by_name(path);
}

/* A file that is being made has no magic either, but it is locked before it gets its size. */
static int remove_if_emptied(void *trace_path, const char *entry)
{
    const char *trace = trace_path;
    char name[PATH_MAX];
    if (entry[0] != '.' || !tl_text_ends_with(entry, TL_BUFFER_SUFFIX) ||
        snprintf(name, sizeof name, "%.*s%s", (int)(basename(trace) - trace), trace, entry) >=
            PATH_MAX)
        return 0;
    int file = tl_buffer_folder_open_file(name);
    if (file < 0)
        return 0;
    struct stat status;
    uint64_t magic;
    if (fstat(file, &status) == 0 && status.st_size > 0 && flock(file, LOCK_SH | LOCK_NB) == 0 &&
        pread(file, &magic, sizeof magic, 0) == sizeof magic && magic == 0)
        tl_buffer_folder_remove_by_name(name);
    close(file);
    return 0;
}

void tl_buffer_files_remove_emptied(const char *trace_path)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s.", (int)(basename(trace_path) - trace_path), trace_path);
    tl_directory_each(path, remove_if_emptied, (void *)trace_path);
}

bool tl_buffer_file_make_way(const char *trace_path)
{
    char name[PATH_MAX];
    struct stat status;
    tl_buffer_file_remove(trace_path);
    if (!tl_buffer_file_path(trace_path, name) || lstat(name, &status) < 0)
        return true;
    *basename(name) = '\0';
    return access(name, W_OK) < 0;
}

static int create_file(struct tl_buffer_file *file, const char *trace_path, const char *directory)
{
    if (!tl_buffer_file_path(trace_path, file->name))
        return -ENAMETOOLONG;
    int result = tl_buffer_folder_make(file->name, directory, file->folder);
    if (result < 0)
        return result;
    char path[PATH_MAX];
    errno = ENAMETOOLONG;
    if (tl_buffer_folder_file(file->folder, path))
        file->descriptor =
            tl_descriptor_guard(open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    result = file->descriptor < 0 ? -errno : 0;
    if (result < 0)
        tl_buffer_folder_remove_by_name(file->name);
    return result;
}

/* A lease gets in the way of backups at first, so a folder that cleaners leave alone has none. */
static void lease_if_exposed(struct tl_buffer_file *file, const char *directory)
{
    char path[PATH_MAX];
    if (file->may_lease && !directory && !tl_buffer_folder_is_in_usual_place(file->folder) &&
        tl_buffer_folder_file(file->folder, path))
        tl_lease_take(&file->lease, file->descriptor, path);
}

static int create_mapped(struct tl_buffer_file *file, struct tl_buffer *buffer, uint64_t bytes,
                         const char *trace_path, const char *directory)
{
    int result = create_file(file, trace_path, directory);
    if (result == 0 && !is_safe_to_map(file->descriptor))
        result = -EOPNOTSUPP;
    if (result == 0 && flock(file->descriptor, LOCK_EX) < 0)
        result = -errno;
    if (result == 0)
        lease_if_exposed(file, directory);
    /* The buffer must not be what fills the disk, least of all the trace's. */
    if (result == 0)
        result =
            tl_buffer_create(buffer, file->descriptor,
                             TL_MIN(bytes, tl_free_space(file->descriptor) / (directory ? 2 : 8)));
    if (result < 0) {
        tl_buffer_file_close(file, true);
        return result;
    }
    fchmod(file->descriptor, S_IRUSR);
    if (buffer->pages.is_borrowed) /* such a buffer cannot move */
        tl_lease_release(&file->lease, file->descriptor);
    return 0;
}

int tl_buffer_file_create(struct tl_buffer_file *file, struct tl_buffer *buffer, uint64_t bytes,
                          const char *trace_path, const char *directory,
                          struct tapline_error *error)
{
    file->descriptor = -1;
    if (trace_path) {
        int result = create_mapped(file, buffer, bytes, trace_path, directory);
        if (result == 0)
            return 0;
        if (directory)
            return tl_fail_system(error, result, "cannot keep a buffer in '%.300s'", directory);
    }
    int result = tl_buffer_create(buffer, -1, bytes);
    return result < 0 ? tl_fail_system(error, result, "cannot reserve the buffer") : 0;
}

int tl_buffer_file_create_shared(struct tl_buffer *buffer, uint64_t bytes)
{
    int descriptor = memfd_create("tapline", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (descriptor < 0)
        return -errno;
    int result = tl_buffer_create(buffer, descriptor, bytes);
    if (result == 0 && fcntl(descriptor, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0)
        return descriptor;
    result = result < 0 ? result : -errno;
    tl_buffer_unmap(buffer);
    close(descriptor);
    return result;
}

static int descriptor_of(struct tl_buffer_file *file)
{
    char path[PATH_MAX];
    tl_buffer_folder_file(file->folder, path);
    return tl_descriptor_checked_or_reopened(&file->descriptor, path, O_RDONLY | O_NONBLOCK);
}

/* By now the name may lead to a newer session's buffer. */
static bool is_own(struct tl_buffer_file *file, const char *folder)
{
    char path[PATH_MAX];
    struct stat own;
    struct stat named;
    return fstat(descriptor_of(file), &own) == 0 && tl_buffer_folder_file(folder, path) &&
           stat(path, &named) == 0 && tl_file_is_same(&own, &named);
}

enum tl_lease_claim tl_buffer_file_claim(struct tl_buffer_file *file)
{
    char path[PATH_MAX];
    return file->lease.is_held && tl_buffer_folder_file(file->folder, path)
               ? tl_lease_check(&file->lease, file->descriptor, path)
               : TL_CLAIM_NONE;
}

int tl_buffer_file_create_next(struct tl_buffer_file *file, struct tl_next_buffer_file *next,
                               struct tl_buffer *buffer, uint64_t bytes)
{
    char path[PATH_MAX];
    if (!is_own(file, file->folder) || !tl_buffer_folder_next_file(file->folder, path))
        return -ENOENT;
    next->descriptor = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (next->descriptor < 0)
        return -errno;
    int result = is_safe_to_map(next->descriptor)
                     ? tl_lease_take(&next->lease, next->descriptor, path)
                     : -EOPNOTSUPP;
    if (result == 0)
        result = flock(next->descriptor, LOCK_EX) < 0 ? -errno : 0;
    if (result == 0)
        result = tl_buffer_create(buffer, next->descriptor, bytes);
    if (result < 0)
        tl_buffer_file_discard_next(file, next);
    else
        fchmod(next->descriptor, S_IRUSR);
    return result;
}

/* If the renaming fails, the old file must still go, or a crash would bring back its events. */
void tl_buffer_file_adopt_next(struct tl_buffer_file *file, const struct tl_next_buffer_file *next)
{
    char next_path[PATH_MAX];
    char path[PATH_MAX];
    if (tl_buffer_folder_next_file(file->folder, next_path) &&
        tl_buffer_folder_file(file->folder, path) && rename(next_path, path) < 0) {
        unlink(file->name);
        tl_buffer_folder_remove(file->folder);
    }
    close(file->descriptor);
    file->descriptor = next->descriptor;
    file->lease = next->lease;
}

void tl_buffer_file_discard_next(struct tl_buffer_file *file,
                                 const struct tl_next_buffer_file *next)
{
    char path[PATH_MAX];
    if (tl_buffer_folder_next_file(file->folder, path))
        unlink(path);
    close(next->descriptor);
}

void tl_buffer_file_follow(struct tl_buffer_file *file, const char *trace_path)
{
    char name[PATH_MAX];
    if (file->descriptor < 0 || !tl_buffer_file_path(trace_path, name) ||
        strcmp(name, file->name) == 0 || !is_own(file, file->name))
        return;
    tl_buffer_folder_remove_by_name(name);
    if (rename(file->name, name) < 0)
        return;
    if (strcmp(file->folder, file->name) == 0)
        memcpy(file->folder, name, sizeof name);
    memcpy(file->name, name, sizeof name);
}

/* Returns whether the file has gone. An emptied one is no leftover, and others may remove it. */
static bool remove_or_empty(struct tl_buffer_file *file)
{
    if (is_own(file, file->name))
        unlink(file->name);
    if (is_own(file, file->folder))
        tl_buffer_folder_remove(file->folder);
    int descriptor = descriptor_of(file);
    struct stat status;
    if (fstat(descriptor, &status) < 0 || status.st_nlink == 0)
        return true;
    fallocate(descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, status.st_size);
    flock(descriptor, LOCK_UN);
    return false;
}

bool tl_buffer_file_close(struct tl_buffer_file *file, bool remove)
{
    if (file->descriptor < 0)
        return true;
    bool is_done = !remove || remove_or_empty(file);
    tl_descriptor_close(file->descriptor);
    file->descriptor = -1;
    file->lease = (struct tl_lease){0};
    return is_done;
}

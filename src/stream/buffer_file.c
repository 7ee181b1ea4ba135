#include "stream/buffer_file.h"

#include "base/error.h"
#include "base/file.h"
#include "base/kernel.h"
#include "stream/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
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

static int open_beside(struct tl_buffer_file *file, const char *trace_path)
{
    if (snprintf(file->path, sizeof file->path, "%s" TL_BUFFER_FILE_SUFFIX, trace_path) >= PATH_MAX)
        return -ENAMETOOLONG;
    unlink(file->path); /* the trace is new, so any buffer of this name has lost its own */
    file->descriptor = open(file->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return file->descriptor < 0 ? -errno : 0;
}

static int open_within(struct tl_buffer_file *file, const char *trace_path, const char *directory)
{
    char absolute[PATH_MAX];
    if (!realpath(directory, absolute))
        return -errno;
    if (snprintf(file->path, sizeof file->path, "%s%s.XXXXXX" TL_BUFFER_FILE_SUFFIX, absolute,
                 strrchr(trace_path, '/')) >= PATH_MAX ||
        snprintf(file->link, sizeof file->link, "%s" TL_BUFFER_FILE_SUFFIX, trace_path) >= PATH_MAX)
        return -ENAMETOOLONG;
    file->descriptor = mkostemps(file->path, strlen(TL_BUFFER_FILE_SUFFIX), O_CLOEXEC);
    if (file->descriptor < 0)
        return -errno;
    unlink(file->link);
    if (symlink(file->path, file->link) < 0)
        file->link[0] = '\0';
    return 0;
}

static int create_mapped(struct tl_buffer_file *file, struct tl_buffer *buffer, uint64_t bytes,
                         const char *trace_path, const char *directory)
{
    int result =
        directory ? open_within(file, trace_path, directory) : open_beside(file, trace_path);
    if (result == 0 && !is_safe_to_map(file->descriptor))
        result = -EOPNOTSUPP;
    if (result == 0 && flock(file->descriptor, LOCK_EX) < 0)
        result = -errno;
    /* The buffer must not be what fills the disk, least of all the trace's. */
    if (result == 0)
        result =
            tl_buffer_create(buffer, file->descriptor,
                             TL_MIN(bytes, tl_free_space(file->descriptor) / (directory ? 2 : 8)));
    if (result < 0)
        tl_buffer_file_close(file, true);
    return result;
}

int tl_buffer_file_create(struct tl_buffer_file *file, struct tl_buffer *buffer, uint64_t bytes,
                          const char *trace_path, const char *directory,
                          struct tapline_error *error)
{
    file->descriptor = -1;
    file->link[0] = '\0';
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

/* By now the name may lead to a newer session's buffer. */
static void unlink_own(const struct tl_buffer_file *file, const char *path)
{
    struct stat own;
    struct stat named;
    if (fstat(file->descriptor, &own) == 0 && stat(path, &named) == 0 &&
        tl_file_is_same(&own, &named))
        unlink(path);
}

void tl_buffer_file_close(struct tl_buffer_file *file, bool remove)
{
    if (file->descriptor < 0)
        return;
    if (remove && file->link[0])
        unlink_own(file, file->link);
    if (remove)
        unlink_own(file, file->path);
    /* A process that has dropped its rights may be unable to. An emptied file is no leftover. */
    struct stat status;
    if (remove && fstat(file->descriptor, &status) == 0 && status.st_nlink > 0 &&
        status.st_size > 0)
        fallocate(file->descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, status.st_size);
    close(file->descriptor);
    file->descriptor = -1;
}

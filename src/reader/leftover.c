#include "reader/leftover.h"

#include "base/error.h"
#include "stream/buffer_file.h"
#include "stream/numbered_files.h"
#include "stream/replay.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

bool tl_leftover_trace_of(const char *path, char trace[PATH_MAX])
{
    int length = (int)strlen(path) - (int)strlen(TL_BUFFER_FILE_SUFFIX);
    return length > 0 && strcmp(path + length, TL_BUFFER_FILE_SUFFIX) == 0 &&
           snprintf(trace, PATH_MAX, "%.*s", length, path) < PATH_MAX;
}

static int open_buffer_file(const char *trace_path, char path[PATH_MAX])
{
    /* The library names it after the trace itself, not after a link to that. */
    char trace[PATH_MAX];
    if (snprintf(path, PATH_MAX, "%s" TL_BUFFER_FILE_SUFFIX,
                 realpath(trace_path, trace) ? trace : trace_path) >= PATH_MAX)
        return -ENOENT;
    int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return errno == EACCES ? -EACCES : -ENOENT;
    char magic[sizeof TL_BUFFER_MAGIC - 1];
    if (pread(file, magic, sizeof magic, 0) == sizeof magic &&
        memcmp(magic, TL_BUFFER_MAGIC, sizeof magic) == 0)
        return file;
    close(file);
    return -ENOENT;
}

static int map_buffer(int file, struct tl_buffer *buffer)
{
    struct stat status;
    if (flock(file, LOCK_SH | LOCK_NB) < 0 || fstat(file, &status) < 0)
        return errno == EWOULDBLOCK ? -EBUSY : -errno;
    void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    if (bytes == MAP_FAILED)
        return -errno;
    int result = tl_buffer_view(buffer, bytes, (size_t)status.st_size);
    if (result < 0)
        munmap(bytes, (size_t)status.st_size);
    return result;
}

int tl_leftover_open(const char *trace_path, struct tl_leftover *leftover,
                     struct tapline_error *error)
{
    char path[PATH_MAX];
    int file = open_buffer_file(trace_path, path);
    int result = file < 0 ? file : map_buffer(file, &leftover->buffer);
    if (file >= 0)
        close(file);
    switch (result) {
    case 0:
        leftover->trace_bytes = tl_buffer_checkpoint(&leftover->buffer)->trace_bytes;
        return 0;
    case -EBUSY:
        return tl_fail(error, result, "%s is still being recorded", trace_path);
    case -EBADMSG:
        return tl_fail(
            error, result,
            "%s is damaged or was copied in part; remove it to read the trace without it", path);
    case -EPROTONOSUPPORT:
        return tl_fail(error, result, "%s was left by a later version of Tapline", path);
    default:
        return tl_fail_system(error, result, "cannot read %s", path);
    }
}

int tl_leftover_replay(struct tl_leftover *leftover, struct tapline_error *error)
{
    struct tl_sink sink = {0};
    tl_sink_adopt(&sink, memfd_create("leftover", MFD_CLOEXEC));
    int result =
        sink.descriptor < 0 ? -errno : tl_replay_buffer(&leftover->buffer, TL_NEVER, &sink);
    if (result == 0 && lseek(sink.descriptor, 0, SEEK_SET) == 0)
        return sink.descriptor;
    tl_sink_close(&sink);
    return tl_fail_system(error, result < 0 ? result : -EIO, "cannot read the leftover buffer");
}

void tl_leftover_close(struct tl_leftover *leftover)
{
    tl_buffer_unmap(&leftover->buffer);
}

static bool find_buffer_file(const char *trace_path, char path[PATH_MAX])
{
    int file = open_buffer_file(trace_path, path);
    if (file >= 0)
        close(file);
    return file >= 0;
}

void tl_leftover_rename(const char *trace_path, const char *new_trace_path)
{
    char path[PATH_MAX];
    char new_path[PATH_MAX];
    if (find_buffer_file(trace_path, path) &&
        snprintf(new_path, PATH_MAX, "%s" TL_BUFFER_FILE_SUFFIX, new_trace_path) < PATH_MAX)
        tl_rename_to_new(path, new_path);
}

void tl_leftover_remove(const char *trace_path)
{
    char path[PATH_MAX];
    char target[PATH_MAX];
    if (!find_buffer_file(trace_path, path))
        return;
    if (realpath(path, target))
        unlink(target);
    unlink(path);
}

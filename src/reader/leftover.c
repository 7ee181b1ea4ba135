#include "reader/leftover.h"

#include "base/error.h"
#include "stream/buffer_file.h"
#include "stream/buffer_lease.h"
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

enum {
    SEAL_RETRY_US = 5000,
    MOST_SEAL_ATTEMPTS = 100
};

bool tl_leftover_trace_of(const char *path, char trace[PATH_MAX])
{
    const char *name = basename(path);
    int length = (int)strlen(name) - (int)strlen(TL_BUFFER_SUFFIX);
    int hidden = name[0] == '.';
    return length > hidden && strcmp(name + length, TL_BUFFER_SUFFIX) == 0 &&
           snprintf(trace, PATH_MAX, "%.*s%.*s", (int)(name - path), path, length - hidden,
                    name + hidden) < PATH_MAX;
}

bool tl_leftover_find(const char *trace_path, char path[PATH_MAX])
{
    int file = tl_buffer_file_find(trace_path, path);
    if (file >= 0)
        close(file);
    return file >= 0 || file == -EBUSY;
}

/* The checkpoint in force is never written to, so a copy of it is whole if the generation is the
 * same afterwards. */
int tl_leftover_peek(int trace_descriptor, const char *trace_path, uint64_t *trace_bytes)
{
    if (tl_checkpoint_look(trace_descriptor, trace_bytes))
        return 0;
    char path[PATH_MAX];
    int file = tl_buffer_file_find(trace_path, path);
    if (file < 0)
        return file;
    const off_t generation_at = offsetof(struct tl_buffer_header, generation);
    const off_t checkpoints_at = offsetof(struct tl_buffer_header, checkpoints);
    struct tl_checkpoint checkpoints[2];
    uint64_t before = 0;
    uint64_t after = 0;
    bool is_read;
    do
        is_read =
            pread(file, &before, sizeof before, generation_at) == sizeof before &&
            pread(file, checkpoints, sizeof checkpoints, checkpoints_at) == sizeof checkpoints &&
            pread(file, &after, sizeof after, generation_at) == sizeof after;
    while (is_read && before != after);
    close(file);
    if (is_read)
        *trace_bytes = checkpoints[before % 2].trace_bytes;
    return is_read ? 0 : -ENOENT;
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

/* The first checkpoint covers only the trace's header, and a flight recorder makes no other. */
static bool lacks_start(const struct tl_leftover *leftover, const char *trace_path)
{
    struct stat status = {0};
    stat(trace_path, &status);
    return (uint64_t)status.st_size < leftover->trace_bytes &&
           leftover->buffer.header->generation > 1;
}

int tl_leftover_open(const char *trace_path, struct tl_leftover *leftover,
                     struct tapline_error *error)
{
    char *path = leftover->path;
    int file = tl_buffer_file_find(trace_path, path);
    int result = file < 0 ? file : map_buffer(file, &leftover->buffer);
    if (file >= 0)
        close(file);
    switch (result) {
    case 0:
        leftover->trace_bytes = tl_buffer_checkpoint(&leftover->buffer)->trace_bytes;
        leftover->lacks_start = lacks_start(leftover, trace_path);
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

/* The kernel grants this seal only once nothing maps the file for writing, which for a dying
 * process may be a little after its socket has closed. From then on the buffer cannot change. */
static int seal(int descriptor)
{
    for (int attempt = 0; fcntl(descriptor, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_WRITE) < 0;
         attempt++) {
        if (errno != EBUSY || attempt == MOST_SEAL_ATTEMPTS)
            return -errno;
        usleep(SEAL_RETRY_US);
    }
    return 0;
}

int tl_leftover_open_shared(int descriptor, uint64_t received, struct tl_leftover *leftover)
{
    *leftover = (struct tl_leftover){.trace_bytes = received};
    int result = seal(descriptor);
    if (result == 0)
        result = map_buffer(descriptor, &leftover->buffer);
    if (result < 0 || tl_buffer_checkpoint(&leftover->buffer)->trace_bytes == received)
        return result;
    tl_leftover_close(leftover);
    return -ERANGE;
}

int tl_leftover_replay(struct tl_leftover *leftover, struct tapline_error *error)
{
    struct tl_sink sink = {0};
    tl_sink_adopt(&sink, memfd_create("leftover", MFD_CLOEXEC));
    const struct tl_trace_info outcome = {.missing = leftover->lacks_start ? TL_MISSING_START : 0};
    int result = sink.descriptor < 0
                     ? -errno
                     : tl_replay_buffer(&leftover->buffer, TL_NEVER, &outcome, &sink);
    if (result == 0 && lseek(sink.descriptor, 0, SEEK_SET) == 0)
        return sink.descriptor;
    tl_sink_close(&sink);
    return tl_fail_system(error, result < 0 ? result : -EIO, "cannot read the leftover buffer");
}

void tl_leftover_close(struct tl_leftover *leftover)
{
    tl_buffer_unmap(&leftover->buffer);
}

void tl_leftover_rename(const char *trace_path, const char *new_trace_path)
{
    char path[PATH_MAX];
    char new_path[PATH_MAX];
    if (tl_leftover_find(trace_path, path) && tl_buffer_file_path(new_trace_path, new_path))
        tl_rename_to_new(path, new_path);
}

void tl_leftover_remove(const char *trace_path)
{
    tl_buffer_file_remove(trace_path);
}

#include "stream/sink.h"

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/error.h"
#include "base/text.h"
#include "format/ipc/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define OPEN_FLAGS (O_WRONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)

enum {
    RETRY_MS = 50,
    MOST_NAMES = 100000
};

bool tl_path_expand_pid(const char *pattern, uint32_t pid, char path[PATH_MAX])
{
    size_t length = 0;
    for (const char *mark; length < PATH_MAX && (mark = strstr(pattern, "{pid}"));
         pattern = mark + strlen("{pid}"))
        length += (size_t)snprintf(path + length, PATH_MAX - length, "%.*s%u",
                                   (int)(mark - pattern), pattern, pid);
    if (length + strlen(pattern) >= PATH_MAX)
        return false;
    memcpy(path + length, pattern, strlen(pattern) + 1);
    return true;
}

/* An empty file of our own, such as mktemp makes, holds no recording. The lock, held until the
 * sink closes, settles a race for it. */
static int claim(int descriptor, bool is_new)
{
    struct stat status;
    if (flock(descriptor, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return -EEXIST;
    if (fstat(descriptor, &status) < 0)
        return -errno;
    bool is_free = status.st_size == 0 &&
                   (is_new || (status.st_uid == geteuid() && fchmod(descriptor, 0600) == 0));
    return is_free ? 0 : -EEXIST;
}

static struct tl_reserve reserve_of(int descriptor)
{
    struct stat status = {0};
    fstat(descriptor, &status);
    return (struct tl_reserve){status.st_dev,
                               TL_MIN(tl_free_space(descriptor) / 4, UINT64_C(256) << 20)};
}

static void start(struct tl_sink *sink, int descriptor, mode_t type)
{
    sink->descriptor = descriptor;
    sink->is_file = S_ISREG(type);
    sink->is_socket = S_ISSOCK(type);
    sink->is_new = sink->has_attachment = sink->keeps_reserve = false;
    sink->when_refused = TL_REFUSED_FAIL;
    sink->held = (struct tl_bytes){0};
    sink->refusal = 0;
    sink->written = 0;
    sink->reserve = sink->is_file ? reserve_of(descriptor) : (struct tl_reserve){0};
    sink->path[0] = '\0';
}

/* Fails with -EEXIST if the name is taken. With `is_file_only`, a link, a pipe or a device takes it
 * too. */
static int open_name(struct tl_sink *sink, const char *path, bool is_file_only)
{
    struct stat status = {.st_mode = S_IFREG};
    bool is_new = (is_file_only ? lstat(path, &status) : stat(path, &status)) < 0;
    if (S_ISREG(status.st_mode) ? status.st_size > 0 : is_file_only)
        return -EEXIST;
    if (S_ISREG(status.st_mode) && sink->is_reserved && sink->is_reserved(path))
        return -EEXIST;
    int flags = OPEN_FLAGS | (is_new ? O_CREAT | O_EXCL : 0) | (is_file_only ? O_NOFOLLOW : 0);
    int descriptor = tl_descriptor_guard(open(path, flags, 0600));
    if (descriptor < 0 && !(S_ISFIFO(status.st_mode) && errno == ENXIO))
        return -errno;
    int result = S_ISREG(status.st_mode) ? claim(descriptor, is_new) : 0;
    char resolved[PATH_MAX];
    if (!realpath(path, resolved))
        snprintf(resolved, sizeof resolved, "%s", path);
    if (result == 0 && S_ISREG(status.st_mode) && sink->make_way && !sink->make_way(resolved)) {
        if (is_new)
            unlink(path);
        result = -EEXIST;
    }
    if (result < 0) {
        tl_descriptor_close(descriptor);
        return result;
    }
    start(sink, descriptor, status.st_mode);
    sink->is_new = is_new;
    memcpy(sink->path, resolved, strlen(resolved) + 1);
    return 0;
}

bool tl_path_for_process(const char *path, uint32_t pid, unsigned turn, char out[PATH_MAX])
{
    int stem = (int)tl_path_stem_length(path);
    int length = turn == 1
                     ? snprintf(out, PATH_MAX, "%.*s.%u%s", stem, path, pid, path + stem)
                     : snprintf(out, PATH_MAX, "%.*s.%u.%u%s", stem, path, pid, turn, path + stem);
    return length < PATH_MAX;
}

static int open_beside(struct tl_sink *sink, const char *path, unsigned turn, bool is_file_only)
{
    char other[PATH_MAX];
    return tl_path_for_process(path, (uint32_t)getpid(), turn, other)
               ? open_name(sink, other, is_file_only)
               : -ENAMETOOLONG;
}

int tl_sink_open(struct tl_sink *sink, const char *path, struct tapline_error *error)
{
    char expanded[PATH_MAX];
    int result = tl_path_expand_pid(path, (uint32_t)getpid(), expanded)
                     ? open_name(sink, expanded, false)
                     : -ENAMETOOLONG;
    for (unsigned turn = 1; result == -EEXIST && turn < MOST_NAMES; turn++)
        result = open_beside(sink, expanded, turn, false);
    return result < 0 ? tl_fail_system(error, result, "cannot write '%.300s'", path) : 0;
}

/* The path has no links in it. One that is there now was put there by someone else, who may have
 * fewer rights than this process. */
int tl_sink_open_again(struct tl_sink *sink, bool may_rename)
{
    struct tl_sink other = {0};
    int result = open_name(&other, sink->path, true);
    other.is_reserved = sink->is_reserved; /* the first name was reserved for this sink */
    other.make_way = sink->make_way;
    for (unsigned turn = 1; may_rename && result == -EEXIST && turn < MOST_NAMES; turn++)
        result = open_beside(&other, sink->path, turn, true);
    if (result < 0)
        return result;
    if (strcmp(sink->path, other.path) != 0)
        memcpy(sink->path, other.path, sizeof sink->path);
    return other.descriptor;
}

uint64_t tl_free_space(int descriptor)
{
    struct statfs status;
    if (fstatfs(descriptor, &status) < 0 || status.f_blocks == 0)
        return UINT64_MAX;
    return status.f_bavail * (uint64_t)status.f_bsize;
}

int tl_sink_descriptor(struct tl_sink *sink)
{
    int before = sink->descriptor;
    if (!sink->is_file)
        return tl_descriptor_checked(before);
    int now =
        tl_descriptor_checked_or_reopened(&sink->descriptor, sink->path, OPEN_FLAGS | O_APPEND);
    if (sink->descriptor != before)
        flock(now, LOCK_EX | LOCK_NB);
    return now;
}

bool tl_sink_is_short_of_space(struct tl_sink *sink)
{
    return sink->is_file &&
           (sink->held.size || tl_free_space(tl_sink_descriptor(sink)) < sink->reserve.bytes);
}

void tl_sink_keep_reserve(struct tl_sink *sink, const struct tl_reserve *earlier)
{
    sink->keeps_reserve = sink->is_file;
    if (earlier && earlier->disk == sink->reserve.disk)
        sink->reserve.bytes = TL_MAX(sink->reserve.bytes, earlier->bytes);
}

void tl_sink_adopt(struct tl_sink *sink, int descriptor)
{
    struct stat status = {0};
    if (descriptor >= 0)
        fstat(descriptor, &status);
    start(sink, descriptor, status.st_mode);
}

static bool may_pass(int error)
{
    return tl_is_lack_of_space(-error) || error == EIO || error == ENOMEM;
}

static void drop_attachment(struct tl_sink *sink)
{
    if (sink->has_attachment)
        close(sink->attachment);
    sink->has_attachment = false;
}

/* The kernel limits how many descriptors may be in flight, and the bytes matter more. */
static ssize_t send_some(struct tl_sink *sink, int descriptor, const void *data, size_t size)
{
    const int flags = MSG_DONTWAIT | MSG_NOSIGNAL;
    ssize_t done = sink->has_attachment
                       ? tl_send_with_descriptor(descriptor, data, size, sink->attachment, flags)
                       : -1;
    drop_attachment(sink);
    return done >= 0 ? done : send(descriptor, data, size, flags);
}

static ssize_t write_some(struct tl_sink *sink, const void *data, size_t size)
{
    if (sink->descriptor < 0 &&
        (sink->descriptor = tl_descriptor_guard(open(sink->path, OPEN_FLAGS))) < 0)
        return errno == ENXIO ? 0 : -errno;
    int descriptor = tl_sink_descriptor(sink);
    ssize_t done =
        sink->is_socket ? send_some(sink, descriptor, data, size) : write(descriptor, data, size);
    sink->refusal =
        done < 0 && sink->when_refused != TL_REFUSED_FAIL && may_pass(errno) ? -errno : 0;
    if (done >= 0)
        return done;
    return errno == EAGAIN || errno == EINTR || sink->refusal ? 0 : -errno;
}

/* Returns how many bytes are left to be held. */
static ssize_t write_all(struct tl_sink *sink, const void *data, size_t size)
{
    uint64_t stopped_ns = 0;
    for (const uint8_t *at = data; size;) {
        ssize_t done = write_some(sink, at, size);
        if (done < 0)
            return done;
        if (sink->refusal && sink->when_refused == TL_REFUSED_HOLD)
            return (ssize_t)size;
        at += done;
        size -= (size_t)done;
        sink->written += (uint64_t)done;
        stopped_ns = done ? 0 : stopped_ns ? stopped_ns : tl_clock_now();
        uint64_t still_ns = done ? 0 : tl_clock_now() - stopped_ns + 1;
        int result = sink->on_progress ? sink->on_progress(sink->context, still_ns) : 0;
        if (result < 0)
            return result;
        /* A file always polls as writable, so for one this only sleeps. */
        if (done == 0)
            poll(&(struct pollfd){.fd = sink->descriptor, .events = POLLOUT}, !sink->is_file,
                 RETRY_MS);
    }
    return 0;
}

int tl_sink_write(struct tl_sink *sink, const void *data, size_t size)
{
    if (sink->keeps_reserve && tl_free_space(tl_sink_descriptor(sink)) < sink->reserve.bytes + size)
        return -ENOSPC;
    struct tl_bytes *held = &sink->held;
    ssize_t left = held->size ? write_all(sink, held->data, held->size) : 0;
    if (left < 0)
        return (int)left;
    if (left)
        memmove(held->data, held->data + held->size - (size_t)left, (size_t)left);
    held->size = (size_t)left;
    left = held->size ? (ssize_t)size : write_all(sink, data, size);
    if (left > 0)
        tl_bytes_append(held, (const uint8_t *)data + size - (size_t)left, (size_t)left);
    return held->failed ? -ENOMEM : (int)TL_MIN(left, 0);
}

int tl_sink_close(struct tl_sink *sink)
{
    int result = sink->held.size ? tl_sink_write(sink, NULL, 0) : 0;
    result = sink->held.size && result == 0 ? sink->refusal : result;
    tl_bytes_free(&sink->held);
    drop_attachment(sink);
    int descriptor = sink->descriptor;
    sink->descriptor = -1;
    return descriptor >= 0 && tl_descriptor_close(descriptor) < 0 ? -errno : result;
}

/* A turn prepares the next file under a hidden name, moves it to the number that the present one is
 * to get, and exchanges the two names in one step. Only then is the old file ended. So the plain
 * name is never missing, for another process to take, and a turn that the directory refuses has
 * changed nothing. Nor does the plain name ever hold a finished trace, which would tell readers to
 * ignore the crash buffer. */
#include "stream/rotation.h"

#include "base/bytes.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/kernel.h"
#include "base/memory.h"
#include "stream/numbered_files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define RETRY_NS TL_SECOND

enum {
    WINDOWS_PER_FILE = 8
};

struct finished_file {
    uint32_t number;
    struct stat status;
};

struct open_file {
    struct tl_output *output;
    int descriptor;
    uint64_t written;
};

struct tl_rotation {
    struct tl_output base;
    struct tl_retention retention; /* without its triggers */
    struct tl_sink *sink;
    tl_open_trace *open_trace;
    void *context;
    struct tl_numbered_files names;

    struct tl_output *output;    /* of the present file */
    struct tl_trace_info origin; /* has the totals that earlier files have stated */
    struct tl_trace_info info;   /* of the whole recording, at the last flush */
    uint64_t flushed_ns;
    uint64_t first_event_ns; /* on our own clock, or 0 */
    uint64_t retry_ns;       /* after a refused turn, or 0 */
    bool is_spared;

    struct tl_bytes removable; /* struct finished_file, oldest first */
    uint32_t finished;
    uint32_t removed;
};

static struct tl_rotation *rotation_of(struct tl_output *base)
{
    return TL_CONTAINER_OF(base, struct tl_rotation, base);
}

static struct tl_output *output_for_events(struct tl_rotation *rotation)
{
    if (!rotation->first_event_ns)
        rotation->first_event_ns = tl_clock_now();
    return rotation->output;
}

static int take_events(struct tl_output *base, const struct tapline_event *events, size_t count,
                       bool is_sorted)
{
    struct tl_output *output = output_for_events(rotation_of(base));
    return output->events(output, events, count, is_sorted);
}

static int take_repeats(struct tl_output *base, const struct tl_repeats *repeats)
{
    return tl_output_repeats(output_for_events(rotation_of(base)), repeats);
}

static int take_loss(struct tl_output *base, const struct tapline_event *loss)
{
    struct tl_output *output = output_for_events(rotation_of(base));
    return output->loss(output, loss);
}

/* Readers add up the totals of several files, so each states its own share. */
static int flush_file(struct tl_rotation *rotation, bool is_end)
{
    struct tl_trace_info share = rotation->info;
    share.shortened -= rotation->origin.shortened;
    share.waited_ns -= rotation->origin.waited_ns;
    share.complete = is_end;
    return rotation->output->flush(rotation->output, rotation->flushed_ns, &share);
}

static int flush(struct tl_output *base, uint64_t time_ns, const struct tl_trace_info *info)
{
    struct tl_rotation *rotation = rotation_of(base);
    rotation->info = *info;
    rotation->flushed_ns = time_ns;
    return flush_file(rotation, info->complete);
}

static void close_rotation(struct tl_output *base)
{
    struct tl_rotation *rotation = rotation_of(base);
    if (rotation->output)
        rotation->output->close(rotation->output);
    tl_bytes_free(&rotation->removable);
    tl_memory_free(rotation, sizeof *rotation);
}

int tl_rotation_open(const struct tl_retention *retention, struct tl_sink *sink,
                     const struct tl_trace_info *info, tl_open_trace *open_trace, void *context,
                     struct tl_rotation **out, struct tapline_error *error)
{
    if (!sink->is_file || !sink->path[0])
        return tl_fail(error, -EINVAL, "only a regular file can be rotated");
    struct tl_rotation *rotation = tl_memory_grow(NULL, 0, sizeof *rotation);
    if (!rotation)
        return tl_fail_memory(error);
    rotation->base = (struct tl_output){.events = take_events,
                                        .loss = take_loss,
                                        .flush = flush,
                                        .close = close_rotation,
                                        .repeats = take_repeats};
    rotation->retention = (struct tl_retention){.rotate_bytes = retention->rotate_bytes,
                                                .rotate_ns = retention->rotate_ns,
                                                .keep_files = retention->keep_files};
    rotation->sink = sink;
    rotation->open_trace = open_trace;
    rotation->context = context;
    rotation->origin = rotation->info = *info;
    tl_numbered_files_start(&rotation->names, sink->path, "");
    rotation->output = open_trace(context, info);
    if (!rotation->output || !tl_bytes_keep_off_heap(&rotation->removable)) {
        close_rotation(&rotation->base);
        return tl_fail_memory(error);
    }
    *out = rotation;
    return 0;
}

struct tl_output *tl_rotation_output(struct tl_rotation *rotation)
{
    return &rotation->base;
}

size_t tl_rotation_window_bytes(const struct tl_rotation *rotation)
{
    uint64_t most_bytes = rotation->retention.rotate_bytes;
    return most_bytes ? most_bytes / WINDOWS_PER_FILE : SIZE_MAX;
}

bool tl_rotation_is_due(const struct tl_rotation *rotation)
{
    const struct tl_retention *limits = &rotation->retention;
    if (!rotation->first_event_ns || (rotation->retry_ns && tl_clock_now() < rotation->retry_ns))
        return false;
    return rotation->is_spared ||
           (limits->rotate_bytes && rotation->sink->written >= limits->rotate_bytes) ||
           (limits->rotate_ns && tl_clock_now() - rotation->first_event_ns >= limits->rotate_ns);
}

uint32_t tl_rotation_spare(struct tl_rotation *rotation)
{
    struct tl_bytes *removable = &rotation->removable;
    size_t count = TL_BYTES_COUNT(removable, struct finished_file);
    if (count &&
        TL_BYTES_ITEMS(removable, struct finished_file)[count - 1].number == rotation->names.last)
        removable->size -= sizeof(struct finished_file);
    rotation->is_spared = true;
    return rotation->names.last + 1;
}

/* Makes `other` the present file, and the present one `other`. */
static void switch_files(struct tl_rotation *rotation, struct open_file *other)
{
    struct tl_sink *sink = rotation->sink;
    struct open_file present = {rotation->output, sink->descriptor, sink->written};
    rotation->output = other->output;
    sink->descriptor = other->descriptor;
    sink->written = other->written;
    *other = present;
}

static int close_file(struct open_file *file)
{
    if (file->output)
        file->output->close(file->output);
    return close(file->descriptor) == 0 ? 0 : -errno;
}

static struct tl_trace_info next_origin(const struct tl_rotation *rotation)
{
    struct tl_trace_info origin = rotation->info;
    if (origin.start_utc_ns)
        origin.start_utc_ns += rotation->flushed_ns - origin.start_ns;
    origin.start_ns = rotation->flushed_ns;
    return origin;
}

static int write_header(struct tl_rotation *rotation, struct open_file *file)
{
    struct tl_trace_info info = next_origin(rotation);
    info.shortened = info.waited_ns = 0;
    switch_files(rotation, file);
    struct tl_output *output = rotation->output = rotation->open_trace(rotation->context, &info);
    int result = output ? output->flush(output, info.start_ns, &info) : -ENOMEM;
    switch_files(rotation, file);
    return result;
}

/* Network file systems cannot exchange names. They hold no crash buffer either. */
static int exchange_names(const char *plain, const char *numbered)
{
    if (syscall(SYS_renameat2, AT_FDCWD, plain, AT_FDCWD, numbered, TL_RENAME_EXCHANGE) == 0)
        return 0;
    if (errno != EINVAL)
        return -errno;
    char aside[PATH_MAX + 8];
    snprintf(aside, sizeof aside, "%s.next", numbered);
    if (link(numbered, aside) < 0)
        return -errno;
    int result = rename(plain, numbered) == 0 ? 0 : -errno;
    if (result == 0 && rename(aside, plain) < 0) {
        result = -errno;
        rename(numbered, plain);
    }
    unlink(aside);
    return result;
}

/* Someone may have moved the present file away, and even put another in its place. */
static int take_plain_name(const struct tl_rotation *rotation)
{
    const char *plain = rotation->sink->path;
    struct stat ours;
    struct stat named;
    if (lstat(plain, &named) < 0)
        return tl_rename_to_new(rotation->names.path, plain);
    if (fstat(rotation->sink->descriptor, &ours) < 0 || !tl_file_is_same(&ours, &named))
        return -EEXIST;
    return exchange_names(plain, rotation->names.path);
}

static int start_next_file(struct tl_rotation *rotation, struct open_file *next)
{
    const char *plain = rotation->sink->path;
    char hidden[PATH_MAX + sizeof ".tapline-XXXXXX"];
    snprintf(hidden, sizeof hidden, "%.*s.tapline-XXXXXX", (int)(basename(plain) - plain), plain);
    *next = (struct open_file){.descriptor = mkostemp(hidden, O_CLOEXEC)};
    if (next->descriptor < 0)
        return -errno;
    int result = write_header(rotation, next);
    if (result == 0)
        result = tl_numbered_files_adopt(&rotation->names, hidden);
    if (result == 0 && (result = take_plain_name(rotation)) < 0)
        tl_numbered_files_undo(&rotation->names);
    if (result < 0) {
        close_file(next);
        unlink(hidden);
    }
    return result;
}

/* An inode's number is reused, so by itself it does not show that the file is still ours. */
static bool is_unchanged(const char *path, const struct stat *then)
{
    struct stat now;
    return lstat(path, &now) == 0 && now.st_ino == then->st_ino && now.st_size == then->st_size &&
           now.st_mtim.tv_sec == then->st_mtim.tv_sec &&
           now.st_mtim.tv_nsec == then->st_mtim.tv_nsec;
}

static void keep_the_last(struct tl_rotation *rotation, const struct finished_file *newest)
{
    struct tl_bytes *removable = &rotation->removable;
    if (!rotation->retention.keep_files || rotation->is_spared)
        return;
    tl_bytes_append(removable, newest, sizeof *newest);
    if (TL_BYTES_COUNT(removable, struct finished_file) < rotation->retention.keep_files)
        return;
    const struct finished_file *oldest = TL_BYTES_ITEMS(removable, struct finished_file);
    const char *path = tl_numbered_files_path(&rotation->names, oldest->number);
    rotation->removed += is_unchanged(path, &oldest->status) && unlink(path) == 0;
    removable->size -= sizeof *oldest;
    memmove(removable->data, oldest + 1, removable->size);
}

int tl_rotation_turn(struct tl_rotation *rotation, int (*on_turn)(void *context), void *context,
                     struct tapline_error *error)
{
    struct open_file other;
    int result = start_next_file(rotation, &other);
    if (result < 0) {
        bool is_news = !rotation->retry_ns;
        rotation->retry_ns = tl_clock_now() + RETRY_NS;
        tl_fail_system(error, result, "cannot rotate '%.300s', so it will go on growing",
                       rotation->sink->path);
        return is_news ? TL_TURN_REFUSED : TL_TURN_REFUSED_AGAIN;
    }
    result = on_turn ? on_turn(context) : 0;
    if (result == 0)
        result = flush_file(rotation, true);
    switch_files(rotation, &other);
    int closed = close_file(&other);
    struct finished_file finished = {.number = rotation->names.last};
    lstat(tl_numbered_files_path(&rotation->names, finished.number), &finished.status);
    if (result < 0 || closed < 0)
        return result < 0 ? result : closed;

    keep_the_last(rotation, &finished);
    rotation->finished++;
    rotation->origin = next_origin(rotation);
    rotation->first_event_ns = rotation->retry_ns = 0;
    rotation->is_spared = false;
    return TL_TURNED;
}

uint32_t tl_rotation_finished(const struct tl_rotation *rotation)
{
    return rotation->finished;
}

uint32_t tl_rotation_removed(const struct tl_rotation *rotation)
{
    return rotation->removed;
}

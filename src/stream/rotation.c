/* A turn prepares the next file under a hidden name, moves it to the number that the present one is
 * to get, and exchanges the two names in one step. Only then is the old file ended. So the plain
 * name is never missing, for another process to take, and a turn that the directory refuses has
 * changed nothing. Nor does the plain name ever hold a finished trace, which would tell readers to
 * ignore the crash buffer. */
#include "stream/rotation.h"

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/error.h"
#include "base/file.h"
#include "base/guid.h"
#include "base/memory.h"
#include "format/buffer/cursor.h"
#include "stream/numbered_files.h"
#include "stream/old_files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define RETRY_NS TL_SECOND

/* A file counts as moved once its name has been vacant at two looks this far apart. That leaves
 * logrotate the time to create the empty successor that it may want. */
#define NAME_CHECK_INTERVAL_NS (250 * TL_MILLISECOND)

enum {
    WINDOWS_PER_FILE = 8
};

struct open_file {
    struct tl_output *output;
    int descriptor;
    uint64_t written;
    struct tl_bytes held;
};

/* What is known of the file being written. */
struct present_file {
    uint64_t first_event_ns; /* on our own clock, or 0 */
    uint64_t events;
    uint64_t checked_events; /* as of the last check that found it intact */
    uint64_t earlier_events; /* that went to it before it was truncated or removed */
    uint64_t name_checked_ns;
    unsigned vacant_looks; /* in a row, that found its name vacant */
    bool is_spared;
    bool ran_out_of_space; /* at any flush */
};

struct tl_rotation {
    struct tl_output base;
    uint64_t most_bytes; /* or 0 */
    uint64_t most_ns;    /* or 0 */
    struct tl_sink *sink;
    tl_open_trace *open_trace;
    void *context;
    struct tl_numbered_files names;
    struct tl_old_files old_files;

    /* Whether the file system tells the truth about a file that is being written. Some in user
     * space do not, and a file that was opened through /proc may never have had a name. */
    bool can_check;
    bool has_flushed;
    struct stat folder;

    struct tl_output *output; /* of the present file; NULL only after a failure */
    struct present_file present;
    struct tl_trace_info origin; /* has the totals that earlier files have stated */
    struct tl_trace_info info;   /* of the whole recording, at the last flush */
    uint64_t flushed_ns;
    uint64_t checked_ns; /* the last flush after which the file was found intact */
    uint64_t retry_ns;   /* after a refusal, or 0 */
    uint32_t finished;
    uint64_t earlier_events; /* of all its files */
};

static struct tl_rotation *rotation_of(struct tl_output *base)
{
    return TL_CONTAINER_OF(base, struct tl_rotation, base);
}

static struct tl_output *output_for_events(struct tl_rotation *rotation, size_t count)
{
    if (!rotation->present.first_event_ns)
        rotation->present.first_event_ns = tl_clock_now();
    rotation->present.events += count;
    return rotation->output;
}

static int take_events(struct tl_output *base, const struct tapline_event *events, size_t count,
                       bool is_sorted)
{
    struct tl_output *output = output_for_events(rotation_of(base), count);
    return output->events(output, events, count, is_sorted);
}

static int take_repeats(struct tl_output *base, const struct tl_repeats *repeats)
{
    return tl_output_repeats(output_for_events(rotation_of(base), repeats->count), repeats);
}

static int take_run(struct tl_output *base, struct tl_record_run *run)
{
    int result = tl_output_run(rotation_of(base)->output, run);
    rotation_of(base)->present.events += run->count;
    return result;
}

static int take_loss(struct tl_output *base, const struct tapline_event *loss)
{
    struct tl_output *output = output_for_events(rotation_of(base), 0);
    return output->loss(output, loss);
}

/* Readers add up the totals of several files, so each states its own share. */
static int flush_file(struct tl_rotation *rotation, bool is_end)
{
    struct tl_trace_info share = rotation->info;
    share.shortened -= rotation->origin.shortened;
    share.waited_ns -= rotation->origin.waited_ns;
    share.earlier_events += rotation->present.earlier_events - rotation->origin.earlier_events;
    share.complete = is_end;
    return rotation->output->flush(rotation->output, rotation->flushed_ns, &share);
}

static int stat_folder(const struct tl_rotation *rotation, struct stat *status)
{
    const char *plain = rotation->sink->path;
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s.", (int)(basename(plain) - plain), plain);
    return stat(folder, status);
}

static bool can_check(struct tl_rotation *rotation)
{
    struct stat ours;
    struct stat named;
    return fstat(tl_sink_descriptor(rotation->sink), &ours) == 0 && ours.st_nlink > 0 &&
           (uint64_t)ours.st_size == rotation->sink->written &&
           stat(rotation->sink->path, &named) == 0 && tl_file_is_same(&ours, &named) &&
           stat_folder(rotation, &rotation->folder) == 0;
}

static int flush(struct tl_output *base, uint64_t time_ns, const struct tl_trace_info *info)
{
    struct tl_rotation *rotation = rotation_of(base);
    /* A spared file goes on stating why, until it can be finished. */
    struct tl_trace_info stated = *info;
    if (rotation->present.is_spared && !info->reason[0]) {
        memcpy(stated.reason, rotation->info.reason, sizeof stated.reason);
        stated.reason_ns = rotation->info.reason_ns;
    }
    rotation->present.ran_out_of_space |= info->ran_out_of_space;
    stated.ran_out_of_space = rotation->present.ran_out_of_space;
    rotation->info = stated;
    rotation->info.recording_id = rotation->old_files.recording_id;
    rotation->flushed_ns = time_ns;
    int result = flush_file(rotation, info->complete);
    if (result < 0 || (rotation->has_flushed && !info->complete))
        return result;
    if (!rotation->has_flushed)
        rotation->can_check = can_check(rotation);
    rotation->has_flushed = true;

    /* Each process that comes or goes changes how many files the recording has. */
    if (info->complete && rotation->old_files.keep)
        flock(tl_sink_descriptor(rotation->sink), LOCK_UN);
    tl_old_files_remove(&rotation->old_files);
    return 0;
}

static void close_rotation(struct tl_output *base)
{
    struct tl_rotation *rotation = rotation_of(base);
    if (rotation->output)
        rotation->output->close(rotation->output);
    tl_old_files_close(&rotation->old_files);
    tl_memory_free(rotation, TL_MEMORY_OFF_HEAP(*rotation));
}

/* The lock tells other processes that the file is being written. Appending makes a truncation show
 * in the file's size, where a write at the old offset would hide it behind a hole. */
static void hold_file(int descriptor)
{
    flock(descriptor, LOCK_EX | LOCK_NB);
    fcntl(descriptor, F_SETFL, O_APPEND);
}

int tl_rotation_open(const struct tl_retention *retention, struct tl_sink *sink,
                     const struct tl_trace_info *info, tl_open_trace *open_trace, void *context,
                     struct tl_rotation **out, struct tapline_error *error)
{
    if (!sink->is_file || !sink->path[0])
        return tl_fail(error, -EINVAL, "only a regular file can be rotated");
    struct tl_rotation *rotation = tl_memory_grow(NULL, 0, TL_MEMORY_OFF_HEAP(*rotation));
    if (!rotation)
        return tl_fail_memory(error);
    rotation->base = (struct tl_output){.events = take_events,
                                        .loss = take_loss,
                                        .flush = flush,
                                        .close = close_rotation,
                                        .repeats = take_repeats,
                                        .run = take_run};
    rotation->most_bytes = retention->rotate_bytes;
    rotation->most_ns = retention->rotate_ns;
    rotation->sink = sink;
    rotation->open_trace = open_trace;
    rotation->context = context;
    rotation->info = *info;
    if (tl_guid_is_zero(&info->recording_id))
        rotation->info.recording_id = tl_recording_id_new();
    rotation->origin = rotation->info;
    rotation->checked_ns = info->start_ns;
    rotation->old_files = (struct tl_old_files){.name = sink->path,
                                                .recording_id = rotation->info.recording_id,
                                                .keep = retention->keep_files};
    if (tl_retention_rotates(retention))
        tl_numbered_files_start(&rotation->names, sink->path, "");
    hold_file(sink->descriptor);
    rotation->output = open_trace(context, &rotation->info);
    if (!rotation->output || !tl_old_files_open(&rotation->old_files)) {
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

void tl_rotation_cover(struct tl_rotation *rotation, const char *name, const char *recorders_folder)
{
    rotation->old_files.name = name;
    rotation->old_files.recorders_folder = recorders_folder;
}

size_t tl_rotation_window_bytes(const struct tl_rotation *rotation)
{
    return rotation->most_bytes ? rotation->most_bytes / WINDOWS_PER_FILE : SIZE_MAX;
}

/* After a chroot() the same path leads to another folder, where the name means nothing. */
static bool is_name_vacant(const struct tl_rotation *rotation)
{
    struct stat status;
    bool is_vacant = stat(rotation->sink->path, &status) < 0
                         ? errno == ENOENT
                         : S_ISREG(status.st_mode) && status.st_size == 0;
    return is_vacant && stat_folder(rotation, &status) == 0 &&
           tl_file_is_same(&status, &rotation->folder);
}

static enum tl_file_fate fate_of_file(const struct tl_rotation *rotation)
{
    struct stat status;
    if (!rotation->can_check || fstat(tl_sink_descriptor(rotation->sink), &status) < 0)
        return TL_FILE_INTACT;
    if (status.st_nlink == 0)
        return TL_FILE_REMOVED;
    return (uint64_t)status.st_size < rotation->sink->written ? TL_FILE_TRUNCATED : TL_FILE_INTACT;
}

static bool has_moved(const struct tl_rotation *rotation)
{
    return rotation->present.vacant_looks >= 2;
}

static void check_name(struct tl_rotation *rotation, uint64_t now_ns)
{
    struct present_file *present = &rotation->present;
    if (!rotation->can_check || now_ns - present->name_checked_ns < NAME_CHECK_INTERVAL_NS)
        return;
    present->name_checked_ns = now_ns;
    bool is_vacant = is_name_vacant(rotation) && fate_of_file(rotation) == TL_FILE_INTACT;
    present->vacant_looks = is_vacant ? present->vacant_looks + 1 : 0;
}

bool tl_rotation_is_due(struct tl_rotation *rotation)
{
    const struct present_file *present = &rotation->present;
    uint64_t now_ns = tl_clock_now();
    if (now_ns < rotation->retry_ns)
        return false;
    check_name(rotation, now_ns);
    if (has_moved(rotation) || !present->first_event_ns)
        return has_moved(rotation);
    return present->is_spared ||
           (rotation->most_bytes && rotation->sink->written >= rotation->most_bytes) ||
           (rotation->most_ns && now_ns - present->first_event_ns >= rotation->most_ns);
}

uint32_t tl_rotation_spare(struct tl_rotation *rotation)
{
    tl_old_files_spare(&rotation->old_files, rotation->sink->path);
    if (rotation->finished)
        tl_old_files_spare(&rotation->old_files,
                           tl_numbered_files_path(&rotation->names, rotation->names.last));
    rotation->present.is_spared = true;
    return rotation->names.last + 1;
}

/* Makes `other` the present file, and the present one `other`. */
static void switch_files(struct tl_rotation *rotation, struct open_file *other)
{
    struct tl_sink *sink = rotation->sink;
    struct open_file present = {rotation->output, sink->descriptor, sink->written, sink->held};
    rotation->output = other->output;
    sink->descriptor = other->descriptor;
    sink->written = other->written;
    sink->held = other->held;
    *other = present;
}

static int close_file(struct open_file *file)
{
    int result = file->held.size ? -ENOSPC : 0;
    tl_bytes_free(&file->held);
    if (file->output)
        file->output->close(file->output);
    return tl_descriptor_close(file->descriptor) == 0 ? result : -errno;
}

static struct tl_trace_info origin_at(const struct tl_rotation *rotation, uint64_t time_ns)
{
    struct tl_trace_info origin = rotation->info;
    if (origin.start_utc_ns)
        origin.start_utc_ns += time_ns - origin.start_ns;
    origin.first_file_start_ns = origin.start_ns;
    origin.start_ns = time_ns;
    return origin;
}

/* A disk that has no room for a header must refuse the new file, not hold up the present one. */
static int write_header(struct tl_rotation *rotation, struct open_file *file, uint64_t start_ns)
{
    struct tl_trace_info info = origin_at(rotation, start_ns);
    info.shortened = info.waited_ns = info.earlier_events = 0;
    info.ran_out_of_space = false;
    info.reason[0] = '\0';
    info.reason_ns = 0;
    hold_file(file->descriptor);
    enum tl_when_refused when_refused = rotation->sink->when_refused;
    rotation->sink->when_refused = TL_REFUSED_FAIL;
    switch_files(rotation, file);
    struct tl_output *output = rotation->output = rotation->open_trace(rotation->context, &info);
    int result = output ? output->flush(output, info.start_ns, &info) : -ENOMEM;
    switch_files(rotation, file);
    rotation->sink->when_refused = when_refused;
    return result;
}

/* Someone may have moved the present file away just now, and even put another in its place. */
static int take_plain_name(const struct tl_rotation *rotation)
{
    const char *plain = rotation->sink->path;
    struct stat ours;
    struct stat named;
    if (lstat(plain, &named) < 0)
        return tl_rename_to_new(rotation->names.path, plain);
    if (fstat(tl_sink_descriptor(rotation->sink), &ours) < 0)
        return -errno;
    return tl_file_is_same(&ours, &named) ? tl_exchange_names(plain, rotation->names.path)
                                          : -EEXIST;
}

static int start_numbered_successor(struct tl_rotation *rotation, struct open_file *next)
{
    const char *plain = rotation->sink->path;
    char hidden[PATH_MAX + sizeof ".tapline-XXXXXX"];
    snprintf(hidden, sizeof hidden, "%.*s.tapline-XXXXXX", (int)(basename(plain) - plain), plain);
    *next = (struct open_file){.descriptor = tl_descriptor_guard(mkostemp(hidden, O_CLOEXEC))};
    if (next->descriptor < 0)
        return -errno;
    int result = write_header(rotation, next, rotation->flushed_ns);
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

/* Takes over `descriptor`, of an empty file, or passes on the failure that it is. The file is left
 * empty after a failure, so that the next attempt can use it. */
static int start_in_empty_file(struct tl_rotation *rotation, int descriptor, uint64_t start_ns,
                               struct open_file *next)
{
    *next = (struct open_file){.descriptor = descriptor};
    int result = descriptor < 0 ? descriptor : write_header(rotation, next, start_ns);
    if (result < 0 && descriptor >= 0) {
        (void)!ftruncate(tl_descriptor_checked(descriptor), 0);
        close_file(next);
    }
    return result;
}

static int refuse(struct tl_rotation *rotation)
{
    bool is_news = !rotation->retry_ns;
    rotation->retry_ns = tl_clock_now() + RETRY_NS;
    return is_news ? TL_TURN_REFUSED : TL_TURN_REFUSED_AGAIN;
}

int tl_rotation_turn(struct tl_rotation *rotation, int (*on_turn)(void *context), void *context,
                     struct tapline_error *error)
{
    struct open_file other;
    bool is_numbered = !has_moved(rotation);
    int result = is_numbered
                     ? start_numbered_successor(rotation, &other)
                     : start_in_empty_file(rotation, tl_sink_open_again(rotation->sink, false),
                                           rotation->flushed_ns, &other);
    if (result < 0) {
        tl_fail_system(error, result, "cannot rotate '%.300s', so it will go on growing",
                       rotation->sink->path);
        return refuse(rotation);
    }
    result = on_turn ? on_turn(context) : 0;
    if (result == 0)
        result = flush_file(rotation, true);
    switch_files(rotation, &other);
    int closed = close_file(&other);
    if (result < 0 || closed < 0)
        return result < 0 ? result : closed;

    if (is_numbered) {
        tl_old_files_add(&rotation->old_files,
                         tl_numbered_files_path(&rotation->names, rotation->names.last));
        tl_old_files_remove(&rotation->old_files);
        rotation->finished++;
    }
    rotation->origin = origin_at(rotation, rotation->flushed_ns);
    rotation->present = (struct present_file){0};
    rotation->retry_ns = 0;
    return TL_TURNED;
}

enum tl_file_fate tl_rotation_check_file(struct tl_rotation *rotation)
{
    enum tl_file_fate fate = fate_of_file(rotation);
    if (fate == TL_FILE_INTACT) {
        rotation->present.checked_events = rotation->present.events;
        rotation->checked_ns = rotation->flushed_ns;
    }
    return fate;
}

void tl_rotation_empty_if_removed(struct tl_rotation *rotation)
{
    if (fate_of_file(rotation) == TL_FILE_REMOVED)
        (void)!ftruncate(tl_sink_descriptor(rotation->sink), 0);
}

/* If the head of the trace is still there, someone has shortened it and wants to keep that much. */
static bool was_emptied(const struct tl_rotation *rotation)
{
    struct tl_recording_file file;
    return fate_of_file(rotation) == TL_FILE_TRUNCATED &&
           !(tl_recording_file_examine(rotation->sink->path, &file) == 0 && file.head.pid);
}

static int open_empty_file(struct tl_rotation *rotation)
{
    if (!was_emptied(rotation))
        return tl_sink_open_again(rotation->sink, true);
    int descriptor = tl_sink_descriptor(rotation->sink);
    if (ftruncate(descriptor, 0) < 0 ||
        (descriptor = tl_descriptor_guard(fcntl(descriptor, F_DUPFD_CLOEXEC, 0))) < 0)
        return -errno;
    return descriptor;
}

int tl_rotation_start_over(struct tl_rotation *rotation, bool will_repeat,
                           struct tapline_error *error)
{
    struct open_file other;
    uint64_t start_ns = will_repeat ? rotation->checked_ns : rotation->flushed_ns;
    int result = start_in_empty_file(rotation, open_empty_file(rotation), start_ns, &other);
    if (tl_is_lack_of_space(result))
        tl_rotation_empty_if_removed(rotation);
    if (result < 0) {
        tl_fail_system(error, result, "'%.300s' was removed or truncated, and cannot be made again",
                       rotation->sink->path);
        return refuse(rotation);
    }
    switch_files(rotation, &other);
    close_file(&other);
    stat_folder(rotation, &rotation->folder);
    const struct present_file *old = &rotation->present;
    uint64_t gone = will_repeat ? old->checked_events : old->events;
    rotation->earlier_events += gone;
    rotation->present = (struct present_file){.earlier_events = old->earlier_events + gone};
    rotation->retry_ns = 0;
    return TL_TURNED;
}

uint32_t tl_rotation_finished(const struct tl_rotation *rotation)
{
    return rotation->finished;
}

uint64_t tl_rotation_earlier_events(const struct tl_rotation *rotation)
{
    return rotation->earlier_events;
}

uint32_t tl_rotation_removed(const struct tl_rotation *rotation)
{
    return rotation->old_files.removed;
}

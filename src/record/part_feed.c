#include "record/part_feed.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "reader/leftover.h"
#include "record/trace_feed.h"
#include "stream/numbered_files.h"
#include "stream/recording_files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

/* The other processes of a pipeline, or of a group that got a signal, end just after the command.
 */
#define GRACE_NS (300 * TL_MILLISECOND)
#define GRACE_POLL_NS (5 * TL_MILLISECOND)

enum {
    FREED_AT_ONCE_BYTES = 1024 * 1024
};

struct part_feed {
    struct tl_trace_feed trace;
    struct tl_part_feed_options options;
    uint64_t offset;
    uint64_t limit; /* bytes beyond this are not to be read yet */
    uint64_t freed;
    bool is_final; /* the limit will not move again */
    bool is_still_written;
    uint64_t give_up_ns;   /* on a living writer, once the feed has been stopped; or 0 */
    int replay_descriptor; /* of the trace that was made of the crash buffer, or -1 */
    bool is_replay;        /* this feed reads that, and so removes the buffer */

    /* These tell what a log cleaner has done to a Tapline program's part. */
    char *first_path; /* where its writer keeps its buffer and would start over; or NULL */
    uint8_t head[TL_TRACE_HEAD_BYTES];
    bool has_head;
    bool was_emptied;
    bool had_read_all;   /* that its writer will not repeat, when it was emptied */
    uint64_t restart_ns; /* from when the writer's next trace has all events, or 0 */
};

static struct part_feed *feed_of(struct tl_feed *base)
{
    return TL_CONTAINER_OF(base, struct part_feed, trace.base);
}

/* Finds the name that an open file has now. False if it has none. */
static bool path_of_descriptor(int descriptor, char path[PATH_MAX])
{
    char link[sizeof "/proc/self/fd/2147483647"];
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    ssize_t length = readlink(link, path, PATH_MAX - 1);
    path[TL_MAX(length, 0)] = '\0';
    struct stat status;
    return length > 0 && fstat(descriptor, &status) == 0 && status.st_nlink > 0;
}

/* The kernel grants a read lease only on a file that nobody has open for writing, which makes it a
 * test that needs no help from the writer. Should the lease be broken in that instant, we get a
 * signal that is ignored by default. */
bool tl_part_has_writer(int descriptor, uint32_t pid)
{
    if (fcntl(descriptor, F_SETSIG, SIGURG) == 0 && fcntl(descriptor, F_SETLEASE, F_RDLCK) == 0) {
        fcntl(descriptor, F_SETLEASE, F_UNLCK);
        return false;
    }
    if (errno == EAGAIN)
        return true;
    if (pid) /* this file system has no leases */
        return kill((pid_t)pid, 0) == 0 || errno == EPERM;
    bool is_locked = flock(descriptor, LOCK_SH | LOCK_NB) < 0;
    flock(descriptor, LOCK_UN);
    return is_locked;
}

static uint64_t size_of(const struct part_feed *feed)
{
    struct stat status;
    return fstat(feed->options.descriptor, &status) == 0 ? (uint64_t)status.st_size : 0;
}

static bool find_tapline_path(const struct part_feed *feed, char path[PATH_MAX])
{
    return feed->options.kind == TL_TRACER_TAPLINE &&
           path_of_descriptor(feed->options.descriptor, path);
}

static bool is_removed(const struct part_feed *feed)
{
    struct stat status;
    return feed->first_path && fstat(feed->options.descriptor, &status) == 0 &&
           status.st_nlink == 0;
}

/* A file that was emptied may have grown again since, so its size does not tell. */
static bool check_emptied(struct part_feed *feed)
{
    uint8_t head[sizeof feed->head];
    if (!feed->first_path || feed->was_emptied)
        return feed->was_emptied;
    bool is_read = pread(feed->options.descriptor, head, sizeof head, 0) == sizeof head;
    if (is_read && !feed->has_head)
        memcpy(feed->head, head, sizeof head);
    feed->has_head |= is_read;
    return feed->was_emptied =
               feed->has_head && (!is_read || memcmp(head, feed->head, sizeof head) != 0);
}

/* A writer that finds its file removed or emptied starts a new trace, and repeats there what it had
 * written since its last check. Returns that trace's start, or 0 if there is none yet. */
static uint64_t find_restart_ns(const struct part_feed *feed)
{
    struct tl_trace_head own;
    struct tl_recording_file next;
    bool is_found = feed->has_head && tl_trace_head_parse(feed->head, sizeof feed->head, &own) &&
                    tl_recording_file_examine(feed->first_path, &next) == 0 &&
                    next.head.pid == own.pid && next.head.start_ticks >= own.start_ticks &&
                    tl_recording_id_is_same(&next.head.recording_id, &own.recording_id);
    return is_found ? next.head.start_ticks : 0;
}

static bool has_reached_restart(const struct part_feed *feed)
{
    const struct tl_trace_info *info = &feed->trace.base.input.source->info;
    return TL_MAX(info->settled_ns, info->start_ns) >= feed->restart_ns;
}

/* Should the process crash, its buffer repeats all that follows the checkpoint. So the file is read
 * only up to there. The size is taken first, since a rotation changes what the checkpoint is of. */
static void follow_writer(struct part_feed *feed)
{
    uint64_t size = size_of(feed);
    uint64_t checkpoint = 0;
    int result = size > feed->limit && feed->first_path
                     ? tl_leftover_peek(feed->options.descriptor, feed->first_path, &checkpoint)
                     : -ENOENT;
    if (result == 0 || result == -EBUSY)
        size = TL_MIN(size, checkpoint);
    if (!is_removed(feed))
        feed->limit = TL_MAX(feed->limit, size);
    feed->is_still_written = feed->give_up_ns && tl_clock_now() >= feed->give_up_ns;
    feed->is_final = feed->is_still_written;
}

static int take_what_is_left(struct part_feed *feed, struct tapline_error *error)
{
    char path[PATH_MAX];
    uint64_t size = size_of(feed);
    struct tl_leftover leftover;
    int result = find_tapline_path(feed, path) ? tl_leftover_open(path, &leftover, error) : -ENOENT;
    if (result == -EBUSY) {
        follow_writer(feed);
        return 0;
    }
    if (result == 0) {
        size = TL_MIN(size, leftover.trace_bytes);
        result = feed->replay_descriptor = tl_leftover_replay(&leftover, error);
        tl_leftover_close(&leftover);
    }
    if (is_removed(feed))
        feed->restart_ns = find_restart_ns(feed);
    feed->limit = TL_MAX(feed->limit, size);
    /* An empty file may be in the instant between its creation and its opening. */
    feed->is_final = result >= 0 || size > 0 || feed->give_up_ns;
    return result == -ENOENT ? 0 : TL_MIN(result, 0);
}

static int move_limit(struct part_feed *feed, struct tapline_error *error)
{
    if (!tl_part_has_writer(feed->options.descriptor, feed->options.pid))
        return take_what_is_left(feed, error);
    follow_writer(feed);
    return 0;
}

static void free_read_bytes(struct part_feed *feed)
{
    char path[PATH_MAX];
    if (feed->offset - feed->freed < FREED_AT_ONCE_BYTES)
        return;
    feed->freed = feed->offset;
    int writable = path_of_descriptor(feed->options.descriptor, path)
                       ? open(path, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)
                       : -1;
    struct stat ours;
    struct stat opened;
    if (fstat(writable, &opened) == 0 && fstat(feed->options.descriptor, &ours) == 0 &&
        tl_file_is_same(&ours, &opened))
        fallocate(writable, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, (off_t)feed->freed);
    if (writable >= 0)
        close(writable);
}

/* Until its writer has started over, the file may hold a piece of a trace without a header. The
 * checkpoint is read first, since it is of the new trace once there is one. */
static ssize_t await_restart(struct part_feed *feed)
{
    bool has_writer = tl_part_has_writer(feed->options.descriptor, feed->options.pid);
    uint64_t checkpoint;
    bool has_checkpoint =
        tl_leftover_peek(feed->options.descriptor, feed->first_path, &checkpoint) == 0;
    feed->restart_ns = find_restart_ns(feed);
    if (has_checkpoint && !feed->restart_ns && has_writer)
        feed->had_read_all = feed->offset >= checkpoint;
    feed->is_still_written = has_writer && feed->give_up_ns && tl_clock_now() >= feed->give_up_ns;
    return feed->restart_ns || !has_writer || feed->is_still_written ? 0 : -EAGAIN;
}

static ssize_t read_part(struct tl_trace_feed *trace, void *buffer, size_t size,
                         struct tapline_error *error)
{
    struct part_feed *feed = feed_of(&trace->base);
    if (check_emptied(feed))
        return await_restart(feed);
    int result = feed->offset == feed->limit && !feed->is_final ? move_limit(feed, error) : 0;
    if (result < 0)
        return result;
    if (feed->offset == feed->limit)
        return feed->is_final ? 0 : -EAGAIN;
    ssize_t count = pread(feed->is_replay ? feed->replay_descriptor : feed->options.descriptor,
                          buffer, TL_MIN(size, feed->limit - feed->offset), (off_t)feed->offset);
    if (count < 0)
        return tl_fail_system(error, -errno, "cannot read it");
    if (check_emptied(feed))
        return await_restart(feed);
    feed->offset += (uint64_t)count;
    if (feed->options.frees_read_bytes)
        free_read_bytes(feed);
    return count;
}

/* The successor takes over the part, so that it is removed only once all of it is in the trace. */
static struct tl_feed *hand_over(struct part_feed *feed)
{
    struct tl_part_feed_options options = feed->options;
    options.earliest_ns = feed->trace.base.settled_ns;
    feed->options.descriptor = -1;
    return feed->trace.base.successor = tl_part_feed_open(&options);
}

static int hand_over_to_replay(struct part_feed *feed, struct tapline_error *error)
{
    struct tl_feed *successor = hand_over(feed);
    if (!successor)
        return tl_fail_memory(error);
    struct part_feed *replay = feed_of(successor);
    replay->replay_descriptor = feed->replay_descriptor;
    replay->limit = (uint64_t)lseek(feed->replay_descriptor, 0, SEEK_END);
    free(replay->first_path); /* no cleaner can reach what it reads */
    replay->first_path = NULL;
    replay->is_replay = replay->is_final = true;
    feed->replay_descriptor = -1;
    return 0;
}

/* A removed file has kept all that it had, and the next search finds the one that replaces it. */
static int go_on_after_restart(struct part_feed *feed, struct tapline_error *error)
{
    if (!feed->was_emptied)
        return 0;
    struct tl_source *source = feed->trace.base.input.source;
    if (source && !feed->had_read_all && !has_reached_restart(feed))
        source->info.missing |= TL_MISSING_START;
    return is_removed(feed) || hand_over(feed) ? 0 : tl_fail_memory(error);
}

static TL_NOINLINE int end_part(struct part_feed *feed, int result, struct tapline_error *error)
{
    char path[PATH_MAX];
    path_of_descriptor(feed->options.descriptor, path);
    feed->options.on_end(feed->options.context, feed->trace.base.settled_ns);
    if (result < 0)
        return tl_fail_within(error, result, "%s", path);
    if (feed->replay_descriptor >= 0 && !feed->is_replay)
        return hand_over_to_replay(feed, error);
    if (feed->restart_ns)
        return go_on_after_restart(feed, error);
    /* A kill in the instant of rotating leaves the older file without its end, but whole. */
    feed->trace.base.is_cut = !tl_trace_feed_is_complete(&feed->trace) && feed->offset > 0 &&
                              !feed->is_still_written && !tl_numbered_files_include(path);
    return 0;
}

static int next(struct tl_feed *base, const struct tapline_event **event,
                struct tapline_error *error)
{
    struct part_feed *feed = feed_of(base);
    int result = tl_trace_feed_next(base, event, error);
    if (TL_UNLIKELY(feed->restart_ns) && result > 0 &&
        (has_reached_restart(feed) || (*event)->time_ns > feed->restart_ns))
        result = TAPLINE_READ_END;
    if (result == -EAGAIN && feed->give_up_ns)
        base->deadline_ns = tl_clock_now() + GRACE_POLL_NS;
    return result > 0 || result == -EAGAIN ? result : end_part(feed, result, error);
}

static void stop(struct tl_feed *base, bool gives_up)
{
    struct part_feed *feed = feed_of(base);
    if (gives_up || !feed->give_up_ns)
        feed->give_up_ns = tl_clock_now() + (gives_up ? 0 : GRACE_NS);
    base->deadline_ns = 0;
}

/* In a container the pid may mean another process here, so its environment must show that it is
 * one of this recording's. */
static bool find_runtime(struct tl_feed *base, struct tl_target *target)
{
    const struct tl_part_feed_options *options = &feed_of(base)->options;
    char text[TL_RECORDING_ID_TEXT_BYTES];
    if (!tl_process_setting(options->pid, TL_RECORDING_ID_SETTING, text, sizeof text) ||
        strcmp(text, options->recording_id) != 0)
        return false;
    snprintf(text, sizeof text, "%" PRIu32, options->pid);
    if (tl_target_find(text, target, NULL) < 0)
        return false;
    target->kind = TL_TRACER_DOTNET;
    return tl_target_listens(target);
}

static enum tl_part_fate dispose(const struct part_feed *feed, bool is_recorded)
{
    char path[PATH_MAX];
    if (feed->is_still_written && !tl_trace_feed_is_complete(&feed->trace))
        return TL_PART_STILL_WRITTEN;
    if (!is_recorded)
        return TL_PART_KEPT;
    if (!path_of_descriptor(feed->options.descriptor, path))
        return TL_PART_REMOVED;
    if (feed->options.kind == TL_TRACER_TAPLINE)
        tl_leftover_remove(path);
    return unlink(path) == 0 ? TL_PART_REMOVED : TL_PART_KEPT;
}

static void close_feed(struct tl_feed *base, bool is_recorded)
{
    struct part_feed *feed = feed_of(base);
    if (feed->options.descriptor >= 0) {
        feed->options.on_close(feed->options.context, feed->options.descriptor,
                               dispose(feed, is_recorded));
        close(feed->options.descriptor);
    }
    if (feed->replay_descriptor >= 0)
        close(feed->replay_descriptor);
    tl_trace_feed_free(&feed->trace);
    free(feed->first_path);
    free(feed);
}

struct tl_feed *tl_part_feed_open(const struct tl_part_feed_options *options)
{
    struct part_feed *feed = malloc(sizeof *feed);
    if (!feed) {
        close(options->descriptor);
        return NULL;
    }
    *feed = (struct part_feed){
        .trace = {.base = {.next = next,
                           .stop = stop,
                           .close = close_feed,
                           .find_runtime = options->kind == TL_TRACER_DOTNET ? find_runtime : NULL,
                           .descriptor = -1,
                           .deadline_ns = TL_NEVER,
                           .settled_ns = options->earliest_ns},
                  .read = read_part,
                  .kind = options->kind,
                  .drops_stacks = options->drops_stacks,
                  .selection = options->selection},
        .options = *options,
        .replay_descriptor = -1};
    char path[PATH_MAX];
    feed->first_path = find_tapline_path(feed, path) ? strdup(path) : NULL;
    return &feed->trace.base;
}

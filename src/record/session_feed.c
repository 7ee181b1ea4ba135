#include "record/session_feed.h"

#include "attach/remote.h"
#include "base/clock.h"
#include "base/error.h"
#include "model/runtime.h"
#include "reader/leftover.h"
#include "record/library_events.h"
#include "record/trace_feed.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    READ_AHEAD_BYTES = 256 * 1024,
    MOST_AHEAD_BYTES = 256 * 1024 * 1024
};

struct session_feed {
    struct tl_trace_feed trace;
    struct tl_target target;
    struct tl_remote remote;
    struct tl_process_identity identity;
    struct tl_bytes selection;
    tl_session_end_handler *on_end;
    void *context;
    enum tl_session_purpose purpose;
    uint32_t buffer_mb;
    struct tl_library_events library;

    struct tl_bytes ahead; /* received while other feeds were behind */
    size_t ahead_taken;
};

static struct session_feed *feed_of(struct tl_feed *base)
{
    return TL_CONTAINER_OF(base, struct session_feed, trace.base);
}

static ssize_t read_stream(struct tl_trace_feed *trace, void *buffer, size_t size,
                           struct tapline_error *error)
{
    struct session_feed *feed = feed_of(&trace->base);
    trace->base.descriptor = feed->remote.stream_fd;
    if (!feed->ahead.size)
        return tl_remote_read_now(&feed->remote, buffer, size, error);
    size = TL_MIN(size, feed->ahead.size - feed->ahead_taken);
    memcpy(buffer, feed->ahead.data + feed->ahead_taken, size);
    feed->ahead_taken += size;
    size_t rest = feed->ahead.size - feed->ahead_taken;
    if (rest <= feed->ahead_taken) {
        memmove(feed->ahead.data, feed->ahead.data + feed->ahead_taken, rest);
        feed->ahead.size = rest;
        feed->ahead_taken = 0;
    }
    return (ssize_t)size;
}

/* Waiting for another feed must not fill the process's buffer, so the bytes wait here instead. The
 * stream's end or failure is left for read_stream() to meet. */
static void read_ahead(struct tl_feed *base)
{
    struct session_feed *feed = feed_of(base);
    uint8_t *at = feed->ahead.size - feed->ahead_taken < MOST_AHEAD_BYTES
                      ? tl_bytes_reserve(&feed->ahead, READ_AHEAD_BYTES)
                      : NULL;
    ssize_t count = at ? tl_remote_read_now(&feed->remote, at, READ_AHEAD_BYTES, NULL) : 0;
    if (count > 0)
        feed->ahead.size += (size_t)count;
    base->descriptor = count > 0 || count == -EAGAIN ? feed->remote.stream_fd : -1;
}

static bool names_method(const struct tapline_schema *schema)
{
    return (schema->id == TL_RUNTIME_METHOD_LOAD || schema->id == TL_RUNTIME_METHOD_UNLOAD) &&
           tl_code_names_include(schema);
}

static bool read_whole(int descriptor, struct tl_bytes *bytes)
{
    ssize_t count = 1;
    for (uint8_t *at; count > 0 && (at = tl_bytes_reserve(bytes, READ_AHEAD_BYTES));) {
        count = read(descriptor, at, READ_AHEAD_BYTES);
        bytes->size += (size_t)TL_MAX(count, 0);
    }
    close(descriptor);
    return count == 0;
}

static void close_feed(struct tl_feed *base, bool is_recorded);

/* The process supplies the descriptor. A larger file than was asked for costs it nothing, but
 * reading that would fill our own memory. */
static bool has_shared_buffer(const struct session_feed *feed)
{
    struct stat status;
    return feed->target.kind == TL_TRACER_TAPLINE && fstat(feed->remote.buffer_fd, &status) == 0 &&
           (uint64_t)status.st_size <= tl_buffer_file_size((uint64_t)feed->buffer_mb << 20);
}

/* If the process has died and left its last events in its buffer, returns a feed of those. It has
 * no connection, and all of its bytes are `ahead`. */
static struct tl_feed *recover_rest(const struct session_feed *feed)
{
    const struct tl_remote *remote = &feed->remote;
    struct tl_leftover leftover;
    if (!has_shared_buffer(feed) || remote->state == TL_REMOTE_ABANDONED ||
        tl_leftover_open_shared(remote->buffer_fd, remote->received, &leftover) < 0)
        return NULL;
    struct session_feed *rest = calloc(1, sizeof *rest);
    int replay = rest ? tl_leftover_replay(&leftover, NULL) : -ENOMEM;
    tl_leftover_close(&leftover);
    if (!rest)
        return NULL;
    const struct tl_feed *base = &feed->trace.base;
    rest->identity = feed->identity;
    rest->trace =
        (struct tl_trace_feed){.base = {.next = base->next,
                                        .stop = base->stop,
                                        .close = close_feed,
                                        .descriptor = -1,
                                        .deadline_ns = TL_NEVER,
                                        .settled_ns = base->settled_ns,
                                        .identity = base->identity ? &rest->identity : NULL},
                               .read = read_stream,
                               .kind = TL_TRACER_TAPLINE};
    rest->target = feed->target;
    tl_remote_adopt(&rest->remote, &rest->target, -1);
    rest->remote.state = TL_REMOTE_ABANDONED;
    if (replay >= 0 && read_whole(replay, &rest->ahead))
        return &rest->trace.base;
    close_feed(&rest->trace.base, false);
    return NULL;
}

static enum tl_session_ending ending_of(const struct session_feed *feed)
{
    if (feed->trace.base.successor)
        return TL_SESSION_RECOVERED;
    if (!feed->trace.base.is_cut)
        return TL_SESSION_FINISHED;
    return feed->remote.state == TL_REMOTE_ABANDONED ? TL_SESSION_ABANDONED : TL_SESSION_CUT;
}

static int next_name(struct tl_feed *base, const struct tapline_event **event,
                     struct tapline_error *error)
{
    int result;
    do
        result = tl_trace_feed_next(base, event, error);
    while (result == TAPLINE_READ_EVENT && !names_method((*event)->schema));
    return result;
}

/* Returns whether the event is to be yielded. */
static bool sift(struct session_feed *feed, const struct tapline_event *event)
{
    if (feed->remote.state == TL_REMOTE_RUNNING)
        tl_library_events_watch(&feed->library, event, feed->trace.base.input.shift_ns);
    return tl_library_event_is_wanted(&feed->library, event);
}

static int next_of_libraries(struct tl_feed *base, const struct tapline_event **event,
                             struct tapline_error *error)
{
    struct session_feed *feed = feed_of(base);
    if ((*event = tl_library_events_next(&feed->library, false, base->input.shift_ns)))
        return TAPLINE_READ_EVENT;
    int result;
    do
        result = tl_trace_feed_next(base, event, error);
    while (result == TAPLINE_READ_EVENT && !sift(feed, *event));
    if (result == -EAGAIN && feed->remote.state == TL_REMOTE_RUNNING) {
        tl_library_events_catch_up(&feed->library);
        *event = tl_library_events_next(&feed->library, true, base->input.shift_ns);
        return *event ? TAPLINE_READ_EVENT : result;
    }
    if (result == TAPLINE_READ_EVENT && !(*event = tl_redact(&feed->library.redactor, *event)))
        return tl_fail_memory(error);
    return result;
}

static int next(struct tl_feed *base, const struct tapline_event **event,
                struct tapline_error *error)
{
    struct session_feed *feed = feed_of(base);
    int result = feed->purpose == TL_SESSION_MAIN        ? tl_trace_feed_next(base, event, error)
                 : feed->purpose == TL_SESSION_FOR_NAMES ? next_name(base, event, error)
                                                         : next_of_libraries(base, event, error);
    if (result > 0 || result == -EAGAIN)
        return result;
    base->is_cut = !tl_trace_feed_is_complete(&feed->trace) && feed->purpose == TL_SESSION_MAIN;
    if (base->is_cut && result == 0 && (base->successor = recover_rest(feed)))
        base->is_cut = false;
    if (feed->on_end)
        feed->on_end(feed->context, &feed->target, ending_of(feed));
    return result < 0 ? tl_fail_within(error, result, "%s", feed->target.name) : result;
}

/* .NET's trace goes on through its rundown, in which the program's events are no longer recorded.
 */
static void stop(struct tl_feed *base, bool gives_up)
{
    if (feed_of(base)->remote.state == TL_REMOTE_RUNNING) {
        tl_library_events_stop(&feed_of(base)->library);
        if (feed_of(base)->target.kind == TL_TRACER_DOTNET)
            base->input.processes.stopped_ns = tl_clock_now();
    }
    tl_remote_stop(&feed_of(base)->remote);
    if (gives_up)
        feed_of(base)->remote.state = TL_REMOTE_ABANDONED;
}

static bool find_runtime(struct tl_feed *base, struct tl_target *target)
{
    *target = feed_of(base)->target;
    return true;
}

static void close_feed(struct tl_feed *base, bool is_recorded)
{
    (void)is_recorded;
    struct session_feed *feed = feed_of(base);
    tl_trace_feed_free(&feed->trace);
    tl_remote_close(&feed->remote);
    tl_bytes_free(&feed->selection);
    tl_bytes_free(&feed->ahead);
    tl_library_events_free(&feed->library);
    free(feed);
}

static int start(struct session_feed *feed, const struct tl_session_feed_options *options,
                 struct tapline_error *error)
{
    const struct tl_target *target = &feed->target;
    if (feed->purpose != TL_SESSION_FOR_LIBRARIES)
        return tl_remote_start(&feed->remote, target, options->collect, options->selection, error);
    struct tl_selection rest = {0};
    tl_remote_adopt(&feed->remote, target, -1);
    int result = tl_library_events_open(&feed->library, target, options->selection,
                                        options->is_launched, &rest, error);
    if (result == 0)
        result = tl_remote_start(&feed->remote, target, options->collect, &rest, error);
    tl_selection_free(&rest);
    return result;
}

int tl_session_feed_open(const struct tl_session_feed_options *options, struct tl_feed **out,
                         struct tapline_error *error)
{
    struct session_feed *feed = calloc(1, sizeof *feed);
    if (!feed)
        return tl_fail_memory(error);
    feed->target = *options->target;
    feed->on_end = options->on_end;
    feed->context = options->context;
    feed->purpose = options->purpose;
    feed->buffer_mb = options->collect->buffer_mb;
    tl_selection_format(options->selection, &feed->selection);
    bool has_rundown = feed->target.kind == TL_TRACER_DOTNET && feed->purpose == TL_SESSION_MAIN;
    bool has_identity =
        feed->target.pid && tl_process_identity_read(feed->target.pid, &feed->identity) == 0;
    feed->trace = (struct tl_trace_feed){
        .base = {.next = next,
                 .stop = stop,
                 .close = close_feed,
                 .idle = read_ahead,
                 .find_runtime = has_rundown ? find_runtime : NULL,
                 .identity = has_identity ? &feed->identity : NULL,
                 .deadline_ns = TL_NEVER,
                 .settled_ns = tl_clock_now()},
        .read = read_stream,
        .kind = feed->target.kind,
        .sifts = feed->purpose != TL_SESSION_MAIN,
        .drops_stacks =
            feed->target.kind == TL_TRACER_DOTNET && options->collect->stacks == TAPLINE_SWITCH_OFF,
        .selection =
            feed->purpose == TL_SESSION_FOR_NAMES ? NULL : tl_bytes_string(&feed->selection)};
    int result = start(feed, options, error);
    feed->trace.base.descriptor = feed->remote.stream_fd;
    if (result < 0)
        close_feed(&feed->trace.base, false);
    else
        *out = &feed->trace.base;
    return result;
}

/* The engine's loop: waiting, reading the feeds, and deciding when to write. windows.c does the
 * writing. */
#include "record/engine.h"

#include "base/error.h"
#include "base/text.h"
#include "record/outside_feed.h"
#include "record/profiles.h"
#include "record/windows.h"

#include <errno.h>

#define TICK_NS (100 * TL_MILLISECOND)
#define NAMES_POLL_NS (5 * TL_MILLISECOND)

/* Writing goes on for at most about this long before the feeds get their turn again. */
#define WRITING_SLICE_NS (10 * TL_MILLISECOND)

/* How far a distrusted session may be behind, and its events outside the recording's time. */
#define MOST_LAG_NS (3 * TL_SECOND)

enum {
    MOST_SESSION_PROCESSES = 16,
    MOST_SESSION_SCHEMAS = 16 * 1024,
    READ_AT_ONCE_BYTES = 128 * 1024,
    AHEAD_BYTES = 128 * 1024 /* what a feed may queue while others are behind it */
};

void tl_engine_prepare(struct tl_engine *engine, const struct tapline_guid *id)
{
    struct tl_process_identity own;
    tl_process_identity_read(0, &own);
    engine->info = (struct tl_trace_info){.start_ns = tl_clock_now(),
                                          .start_utc_ns = tl_clock_utc(),
                                          .processors = own.processors,
                                          .pointer_size = sizeof(uint64_t),
                                          .recording_id = *id,
                                          .clock = own.clock,
                                          .processes = &engine->join.all.processes};
    engine->join.all.is_of_one_recording = true;
    engine->written_ns = engine->info.start_ns;
    engine->horizon_ns = TL_NEVER;
}

static void drop_feeds(struct tl_engine *engine)
{
    for (size_t i = 0; i < engine->feeds.count; i++)
        tl_windows_close_feed(engine, engine->feeds.items[i], false);
    engine->feeds.count = 0;
}

static void fail(struct tl_engine *engine, int result)
{
    if (engine->phase == TL_ENGINE_FAILED)
        return;
    engine->phase = TL_ENGINE_FAILED;
    engine->result = tl_fail_system(&engine->error, result, "cannot write the trace");
}

void tl_engine_add(struct tl_engine *engine, struct tl_feed *feed)
{
    if (feed && TL_VECTOR_PUSH(&engine->feeds, feed)) {
        feed->input.names = feed->find_runtime || engine->files ? NULL : &feed->names;
        feed->input.processes.speaks_for = engine->distrusts_sessions ? feed->identity : NULL;
        feed->has_more = true;
        if (engine->phase != TL_ENGINE_RUNNING)
            feed->stop(feed, false);
        return;
    }
    if (feed)
        feed->close(feed, false);
    fail(engine, -ENOMEM);
}

int tl_engine_observe_as(struct tl_engine *engine, const struct tl_observer_options *options,
                         struct tapline_error *error)
{
    int result = tl_observer_open(options, &engine->observer, error);
    if (result == 0)
        tl_engine_add(engine, tl_outside_feed_open(engine->observer));
    return result;
}

int tl_engine_observe(struct tl_engine *engine, uint32_t pid, bool is_before_exec, unsigned needs,
                      struct tapline_error *error)
{
    struct tl_observer_options options = {.pids = &pid,
                                          .pid_count = 1,
                                          .is_before_exec = is_before_exec,
                                          .begins_later = !is_before_exec,
                                          .with_children = true,
                                          .wants_cpu = needs & TL_NEEDS_CPU,
                                          .wants_waits = needs & TL_NEEDS_WAITS};
    return tl_engine_observe_as(engine, &options, error);
}

int tl_engine_open(struct tl_engine *engine, uint32_t pid, struct tapline_error *error)
{
    struct tl_process_identity identity;
    bool is_known = pid && tl_process_identity_read(pid, &identity) == 0;
    engine->info.pid = is_known ? identity.pid : pid;
    if (is_known && identity.processors)
        engine->info.processors = identity.processors;
    engine->join.all.labels = engine->labels;
    engine->writer = (struct tl_record_writer){
        .sink = engine->sink,
        .files = engine->files,
        .branch = engine->branch,
        .images = engine->observer ? tl_observer_images(engine->observer) : NULL,
        .summary = &engine->summary};
    int result = tl_writer_open(&engine->writer, &engine->retention, &engine->info, error);
    if (result < 0)
        return result;

    /* From now on the file is a trace, whenever we are killed. A named pipe may have no reader yet.
     */
    if (engine->sink && engine->sink->descriptor >= 0 && (result = tl_windows_begin(engine)) < 0)
        return tl_fail_system(error, result, "cannot write the trace");
    if (engine->callbacks->on_start)
        engine->callbacks->on_start(engine->callbacks->context, engine->info.start_ns);
    return 0;
}

bool tl_engine_is_busy(const struct tl_engine *engine)
{
    return engine->phase == TL_ENGINE_RUNNING ||
           (engine->phase == TL_ENGINE_STOPPING &&
            (engine->feeds.count || engine->horizon_ns != TL_NEVER));
}

/* The observer loses detail if it is not read, and a feed that is behind holds up the next window.
 */
static bool is_wanted(const struct tl_engine *engine, const struct tl_feed *feed)
{
    return feed->is_outside || feed->input.queued_bytes < AHEAD_BYTES ||
           feed->settled_ns <= engine->written_ns;
}

static void call_on_wait(struct tl_engine *engine)
{
    const struct tl_record_callbacks *callbacks = engine->callbacks;
    bool is_running = engine->phase == TL_ENGINE_RUNNING;
    if (is_running)
        engine->summary.duration_ns = tl_clock_now() - engine->info.start_ns;
    if (callbacks->on_wait &&
        !callbacks->on_wait(callbacks->context, &engine->summary, !is_running))
        tl_engine_stop(engine, false);
}

void tl_engine_wait(struct tl_engine *engine, struct pollfd *owners, size_t count,
                    uint64_t deadline_ns)
{
    call_on_wait(engine);
    uint64_t now_ns = tl_clock_now();
    deadline_ns = TL_MIN(deadline_ns, now_ns + (engine->awaits_names ? NAMES_POLL_NS : TICK_NS));
    engine->polled.count = 0;
    for (size_t i = 0; i < count; i++)
        TL_VECTOR_PUSH(&engine->polled, owners[i]);
    for (size_t i = 0; i < engine->feeds.count; i++) {
        const struct tl_feed *feed = engine->feeds.items[i];
        if (!feed->has_ended && feed->descriptor >= 0)
            TL_VECTOR_PUSH(&engine->polled, (struct pollfd){feed->descriptor, POLLIN, 0});
        if (!feed->has_ended && is_wanted(engine, feed))
            deadline_ns = TL_MIN(deadline_ns, feed->has_more ? 0 : feed->deadline_ns);
    }
    uint64_t wait_ns = engine->has_backlog ? 0 : TL_MAX(deadline_ns, now_ns) - now_ns;
    ppoll(engine->polled.items, engine->polled.count, &(struct timespec){0, (long)wait_ns}, NULL);
    for (size_t i = 0; i < count; i++)
        owners[i].revents = i < engine->polled.count ? engine->polled.items[i].revents : 0;
}

static bool is_distrusted(const struct tl_engine *engine, const struct tl_feed *feed)
{
    return engine->distrusts_sessions && !feed->is_outside;
}

/* An event of the far future would stay queued for good, and the tables must not grow at the whim
 * of one process. */
static int check_event(const struct tl_engine *engine, const struct tl_feed *feed,
                       const struct tapline_event *event, struct tapline_error *error)
{
    uint64_t time_ns = event->time_ns + (uint64_t)feed->input.shift_ns;
    if (time_ns > tl_clock_now() + MOST_LAG_NS || time_ns + MOST_LAG_NS < engine->info.start_ns)
        return tl_fail(error, -EBADMSG, "a session sent an event with an impossible time");
    if (tl_processes_count(feed->input.source->info.processes) > MOST_SESSION_PROCESSES ||
        feed->input.schema_indexes.count > MOST_SESSION_SCHEMAS)
        return tl_fail(error, -E2BIG, "a session declared too many processes or kinds of event");
    return 0;
}

static int take_event(struct tl_engine *engine, struct tl_feed *feed, enum tapline_read kind,
                      const struct tapline_event *own)
{
    const struct tl_record_callbacks *callbacks = engine->callbacks;
    struct tapline_event event;
    if (!tl_join_translate(&engine->join, &feed->input, kind, own, &event))
        return -ENOMEM;
    if (kind == TAPLINE_READ_LOSS && feed->is_outside)
        engine->summary.lost_outside += event.lost;
    if (callbacks->on_event)
        callbacks->on_event(callbacks->context, kind, &event, feed->is_outside);
    return tl_join_add(&engine->join, &feed->input, kind, &event,
                       !callbacks->on_event && !is_distrusted(engine, feed));
}

/* One feed that cannot be read does not end the others. */
static void end_feed(struct tl_engine *engine, struct tl_feed *feed, int result,
                     const struct tapline_error *error)
{
    feed->has_ended = true;
    feed->has_failed = result < 0;
    engine->next_window_ns = 0;
    if (result < 0)
        tl_record_note(engine->callbacks, "%s; the recording lacks the rest of that",
                       error->message);
    if (feed->successor)
        tl_engine_add(engine, feed->successor);
}

static void read_feed(struct tl_engine *engine, struct tl_feed *feed)
{
    struct tapline_error error;
    size_t most_bytes = feed->input.queued_bytes + READ_AT_ONCE_BYTES;
    int result;
    do {
        const struct tapline_event *event;
        result = feed->next(feed, &event, &error);
        if (result > 0 && is_distrusted(engine, feed) &&
            check_event(engine, feed, event, &error) < 0)
            result = -EBADMSG;
        if (result > 0 && take_event(engine, feed, (enum tapline_read)result, event) < 0) {
            fail(engine, -ENOMEM);
            return;
        }
    } while (result > 0 && feed->input.queued_bytes < most_bytes);
    feed->has_more = result > 0;
    if (is_distrusted(engine, feed))
        feed->settled_ns = TL_MIN(feed->settled_ns, tl_clock_now() + MOST_LAG_NS);
    if (result <= 0 && result != -EAGAIN)
        end_feed(engine, feed, result, &error);
}

static void read_feeds(struct tl_engine *engine)
{
    for (size_t i = 0; i < engine->feeds.count && engine->phase != TL_ENGINE_FAILED; i++) {
        struct tl_feed *feed = engine->feeds.items[i];
        if (!feed->has_ended && is_wanted(engine, feed))
            read_feed(engine, feed);
        else if (!feed->has_ended && feed->idle)
            feed->idle(feed);
    }
}

/* Returns the time up to which everything has been queued. */
static uint64_t settled_ns_of(const struct tl_engine *engine)
{
    uint64_t settled_ns = engine->horizon_ns;
    uint64_t now_ns = tl_clock_now(), ended_ns = now_ns;
    for (size_t i = 0; i < engine->feeds.count; i++) {
        const struct tl_feed *feed = engine->feeds.items[i];
        if (is_distrusted(engine, feed) && !feed->has_ended)
            settled_ns = TL_MIN(settled_ns, TL_MAX(feed->settled_ns, now_ns - MOST_LAG_NS));
        else if (!feed->has_ended)
            settled_ns = TL_MIN(settled_ns, feed->settled_ns);
        else if (feed->settled_ns != TL_NEVER)
            ended_ns = TL_MAX(ended_ns, feed->settled_ns);
    }
    if (settled_ns != TL_NEVER)
        return settled_ns;
    uint64_t first_ns = tl_join_first_ns(&engine->join);
    return TL_MAX(TL_MAX(ended_ns, engine->written_ns), first_ns == TL_NEVER ? 0 : first_ns);
}

static bool is_window_due(const struct tl_engine *engine, uint64_t now_ns)
{
    for (size_t i = 0; i < engine->feeds.count; i++)
        if (!is_wanted(engine, engine->feeds.items[i]))
            return true;
    return engine->has_backlog || now_ns >= engine->next_window_ns ||
           engine->phase == TL_ENGINE_STOPPING || engine->join.queued_bytes >= READ_AT_ONCE_BYTES;
}

static int write_windows(struct tl_engine *engine)
{
    uint64_t start_ns = tl_clock_now();
    uint64_t settled_ns = settled_ns_of(engine);
    bool is_due = is_window_due(engine, start_ns) && settled_ns > engine->written_ns;
    int result = tl_windows_take_names(engine);
    engine->has_backlog = false;
    while (result == 0 && is_due && !engine->awaits_names && !engine->has_backlog) {
        result = tl_windows_write(engine, settled_ns);
        engine->next_window_ns = start_ns + TICK_NS / 2;
        is_due = result > 0;
        engine->has_backlog = is_due && tl_clock_now() >= start_ns + WRITING_SLICE_NS;
        result = TL_MIN(result, 0);
    }
    return result;
}

void tl_engine_advance(struct tl_engine *engine)
{
    read_feeds(engine);
    int result = engine->phase == TL_ENGINE_FAILED ? 0 : write_windows(engine);
    if (result < 0)
        fail(engine, result);
    if (engine->phase == TL_ENGINE_FAILED)
        drop_feeds(engine);
    else if (engine->has_stopped_itself)
        tl_engine_stop(engine, false);
}

void tl_engine_stop(struct tl_engine *engine, bool gives_up)
{
    if (engine->phase == TL_ENGINE_RUNNING) {
        engine->phase = TL_ENGINE_STOPPING;
        engine->awaits_names = false;
        engine->summary.duration_ns = tl_clock_now() - engine->info.start_ns;
    } else if (!gives_up) {
        return;
    }
    /* A runtime stops one session at a time, and its first has the rundown, which takes long. */
    for (size_t i = engine->feeds.count; i--;)
        if (!engine->feeds.items[i]->has_ended)
            engine->feeds.items[i]->stop(engine->feeds.items[i], gives_up);
}

int tl_engine_finish(struct tl_engine *engine, struct tapline_error *error)
{
    int result = engine->phase == TL_ENGINE_FAILED ? 0 : tl_windows_end(engine);
    int closed = engine->sink ? tl_sink_close(engine->sink) : 0;
    if (result < 0 || closed < 0)
        fail(engine, result < 0 ? result : closed);
    return engine->result < 0 ? tl_fail(error, engine->result, "%s", engine->error.message) : 0;
}

bool tl_engine_has_seen(const struct tl_engine *engine, const char *pattern)
{
    const struct tl_schema_set *schemas = &engine->join.schemas;
    for (size_t i = 0; i < tl_intern_count(&schemas->encoded); i++)
        if (tl_text_matches(pattern, tl_schema_set_at(schemas, i)->provider))
            return true;
    return false;
}

void tl_engine_close(struct tl_engine *engine)
{
    drop_feeds(engine);
    tl_writer_close(&engine->writer);
    if (engine->observer)
        tl_observer_source(engine->observer)->close(tl_observer_source(engine->observer));
    engine->observer = NULL;
    tl_join_free(&engine->join);
    TL_VECTOR_FREE(&engine->feeds);
    TL_VECTOR_FREE(&engine->polled);
}

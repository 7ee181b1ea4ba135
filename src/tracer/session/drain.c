#include "tracer/session/drain.h"

#include "base/error.h"
#include "base/futex.h"
#include "stream/flight.h"
#include "tracer/host/descriptors.h"
#include "tracer/host/host.h"
#include "tracer/host/relay.h"
#include "tracer/local.h"
#include "tracer/session/describe_host.h"
#include "tracer/session/drain_files.h"
#include "tracer/session/drain_guard.h"
#include "tracer/session/drain_triggers.h"

#include <errno.h>
#include <unistd.h>

enum {
    PASS_INTERVAL_MS = 50,
    UNHURRIED_PASS_INTERVAL_MS = 150,
    RENAMING_INTERVAL_MS = 40,
    SHRINK_INTERVAL_MS = 2000,
    LEAST_SHRUNK_BYTES = 1024 * 1024,
    MOST_ATTEMPTS = 5, /* in one pass, to write to a file that is being truncated again and again */
    PARKED = 1
};

static struct tl_drain *drain_of(struct tl_service *service)
{
    return TL_CONTAINER_OF(service, struct tl_drain, service);
}

static uint64_t finish_asked_ns(struct tl_drain *drain)
{
    return atomic_load_explicit(&drain->finish_asked_ns, memory_order_acquire);
}

/* When to give up on an output that is finishing, unless it moves again. */
static uint64_t finish_deadline(struct tl_drain *drain)
{
    uint64_t asked_ns = finish_asked_ns(drain);
    /* A callback must have returned before its session has closed, unless the process is ending. */
    if (drain->is_listener && tl_host_callback_deadline() == TL_NEVER)
        return TL_NEVER;
    uint64_t last_progress_ns =
        atomic_load_explicit(&drain->last_progress_ns, memory_order_relaxed);
    return asked_ns ? TL_MAX(asked_ns, last_progress_ns) + TL_DRAIN_TIMEOUT_MS * TL_MILLISECOND
                    : TL_NEVER;
}

static int on_progress(void *context, uint64_t still_ns)
{
    struct tl_drain *drain = context;
    tl_drain_files_note_refusal(drain);
    if (still_ns && drain->has_started)
        tl_drain_guard_buffer(drain);
    if (still_ns && tl_clock_now() > finish_deadline(drain))
        return drain->sink.refusal ? drain->sink.refusal : -ETIMEDOUT;
    if (still_ns)
        return 0;
    atomic_store_explicit(&drain->last_progress_ns, tl_clock_now(), memory_order_relaxed);
    tl_recorder_note_progress(drain->recorder);
    return 0;
}

static int open_sink(struct tl_drain *drain)
{
    const struct tl_drain_plan *plan = drain->plan;
    int descriptor = tl_descriptors_leave_host(plan->path ? -1 : plan->descriptor);
    tl_sink_adopt(&drain->sink, descriptor);
    /* A process whose trace has been moved or removed still needs the name, for its buffer. */
    drain->sink.is_reserved = tl_buffer_file_is_in_use;
    drain->sink.make_way = tl_buffer_file_make_way;
    drain->sink.on_progress = on_progress;
    drain->sink.context = drain;
    if (plan->path)
        return tl_drain_files_open_sink(drain);
    return descriptor < 0 ? tl_fail_system(&drain->error, -errno, "cannot keep the connection") : 0;
}

static int describe_failure(struct tl_drain *drain, int result)
{
    if (result == -ETIMEDOUT)
        return tl_fail(&drain->error, result, "nobody is reading '%.300s'", drain->sink.path);
    return tl_fail_system(&drain->error, result, "cannot write '%.300s'", drain->sink.path);
}

static int open_output(struct tl_drain *drain)
{
    struct tl_buffer *buffer = &drain->recorder->buffer;
    drain->source = tl_buffer_source_open(buffer, true);
    if (!drain->source || (drain->overwrites && !tl_heap_keep_off_heap(&drain->oldest)))
        return tl_fail_memory(&drain->error);
    if (drain->is_listener) {
        tl_buffer_source_keep_time_order(drain->source);
        return 0;
    }
    int result = tl_drain_files_open_output(drain);
    if (result == 0)
        result = tl_drain_triggers_open(drain);
    if (result < 0)
        return result;
    /* A file gets its header now, so that a full disk fails the start. Others might block. */
    result = drain->sink.is_file
                 ? drain->output->flush(drain->output, tl_drain_info(drain)->start_ns,
                                        tl_drain_info(drain))
                 : 0;
    drain->sink.when_refused = drain->sink.is_file ? TL_REFUSED_WAIT : TL_REFUSED_FAIL;
    return result < 0 ? describe_failure(drain, result) : 0;
}

/* The descriptor waits for the first write, and only a private table keeps it safe until then. */
static int create_buffer(struct tl_drain *drain)
{
    const struct tl_drain_plan *plan = drain->plan;
    struct tl_buffer *buffer = &drain->recorder->buffer;
    if (plan->shares_buffer && drain->sink.is_socket && tl_local.has_private_descriptors) {
        drain->sink.attachment = tl_buffer_file_create_shared(buffer, plan->buffer_bytes);
        drain->sink.has_attachment = drain->sink.attachment >= 0;
        if (drain->sink.has_attachment)
            return 0;
    }
    drain->file.may_lease = tl_local.has_private_descriptors;
    return tl_buffer_file_create(&drain->file, buffer, plan->buffer_bytes,
                                 drain->sink.is_file && plan->path ? drain->sink.path : NULL,
                                 plan->buffer_directory, &drain->error);
}

static int open_all(struct tl_drain *drain)
{
    const struct tl_drain_plan *plan = drain->plan;
    int result = drain->is_listener ? 0 : open_sink(drain);
    if (result == 0)
        result = create_buffer(drain);
    if (result < 0)
        return result;
    drain->recorder->buffer.header->recording_id = plan->recording_id;
    if (!drain->is_listener)
        tl_describe_process(&drain->recorder->buffer);
    tl_drain_add_anchor(drain);
    result = open_output(drain);
    if (result < 0)
        return result;
    tl_buffer_source_release(drain->source, drain->sink.written);
    tl_drain_show_checkpoint(drain);
    tl_drain_files_offer_to_children(drain);
    /* A second anchor gives the cycle counter's rate, should the process die before the first pass.
     */
    tl_drain_add_anchor(drain);
    drain->shrunk_ns = drain->anchored_ns;
    tl_recorder_install(drain->recorder);
    return 0;
}

/* A busy session has thousands of passes a second, and need not look for renamings in each. */
static void describe_threads(struct tl_drain *drain)
{
    uint64_t now_ns = tl_clock_now();
    enum tl_naming naming = finish_asked_ns(drain) ? TL_NAME_ALL_THREADS : TL_NAME_NEW_THREADS;
    if (naming == TL_NAME_NEW_THREADS &&
        now_ns - drain->renamed_ns >= RENAMING_INTERVAL_MS * TL_MILLISECOND) {
        naming = TL_NAME_A_FEW_AGAIN;
        drain->renamed_ns = now_ns;
    }
    tl_describe_threads(&drain->recorder->buffer, naming);
}

/* Enters in the buffer what others could not: the losses of threads and of children. Returns
 * whether a thread has found no room since the last call. */
static bool prepare_pass(struct tl_drain *drain)
{
    uint32_t missing = drain->plan->family ? atomic_load(&drain->plan->family->missing) : 0;
    missing |= atomic_load(&tl_host.lacks_events) ? TL_MISSING_UNREGISTERED : 0;
    if (missing)
        atomic_fetch_or(&drain->recorder->buffer.header->missing, missing);
    if (!drain->is_listener)
        describe_threads(drain);
    tl_drain_files_note_losses(drain);
    tl_drain_files_tidy_for_children(drain);
    return tl_recorder_reclaim(drain->recorder);
}

/* What comes after a stop trigger must not rotate away what came before. */
static int finish_window(struct tl_drain *drain, bool has_written)
{
    if (has_written && !tl_drain_files_confirm(drain))
        return 0;
    if (!drain->files.is_losing)
        drain->totals.recorded = tl_buffer_source_recorded(drain->source);
    tl_recorder_note_release(drain->recorder,
                             tl_buffer_source_release(drain->source, drain->sink.written));
    tl_drain_triggers_act(drain);
    int result = drain->triggers.is_stopping ? 0 : tl_drain_files_turn_if_due(drain);
    if (has_written)
        tl_drain_files_check_space(drain);
    return result;
}

/* Stops early if the drain pauses. */
static int drain_up_to(struct tl_drain *drain, uint64_t horizon_ns, struct tl_output *output)
{
    int result = tl_buffer_source_begin_pass(drain->source, horizon_ns);
    while (result == 0 && !drain->files.pause &&
           (result = tl_buffer_source_open_window(drain->source)) > 0) {
        uint64_t written = drain->sink.written;
        result = tl_buffer_source_drain_window(drain->source, output);
        if (result == 0)
            result = finish_window(drain, drain->sink.written != written);
    }
    return result;
}

/* Events that are written again go straight to the file, since the watch has seen them. */
static int drain_all(struct tl_drain *drain)
{
    struct tl_drain_files *files = &drain->files;
    if (files->repeat_until_ns) {
        int result =
            drain_up_to(drain, files->repeat_until_ns, tl_rotation_output(files->rotation));
        if (result < 0 || files->pause)
            return result;
        files->repeat_until_ns = 0;
    }
    return drain_up_to(drain, tl_drain_add_anchor(drain), drain->output);
}

/* After a burst, the buffer gives back what it no longer uses. It goes a segment at a time, so that
 * threads always have more room than is being given back. */
static void shrink_if_due(struct tl_drain *drain)
{
    struct tl_buffer *buffer = &drain->recorder->buffer;
    if (tl_clock_now() - drain->shrunk_ns < SHRINK_INTERVAL_MS * TL_MILLISECOND)
        return;
    size_t needed = TL_MAX(2 * drain->peak_bytes, LEAST_SHRUNK_BYTES);
    for (unsigned top = tl_segment_of(TL_MAX(tl_region_backed(&buffer->pages), 1) - 1);
         tl_segment_start(top) >= needed && tl_buffer_shrink(buffer, tl_segment_start(top)); top--)
        tl_recorder_note_release(drain->recorder, 1);
    if (tl_region_backed(&buffer->pages) > LEAST_SHRUNK_BYTES)
        tl_recorder_revoke_idle_chunks(drain->recorder);
    drain->shrunk_ns = tl_clock_now();
    drain->peak_bytes = 0;
}

static int run_pass(struct tl_drain *drain, bool is_last)
{
    prepare_pass(drain);
    drain->peak_bytes =
        TL_MAX(drain->peak_bytes, tl_buffer_bytes_in_reach(&drain->recorder->buffer));
    for (int attempt = 0; attempt < MOST_ATTEMPTS && tl_drain_files_resume(drain, is_last);
         attempt++) {
        int result = drain_all(drain);
        if (result == 0 && !is_last)
            shrink_if_due(drain);
        if (result < 0 || !drain->files.pause)
            return result;
    }
    tl_drain_triggers_act(drain);
    return is_last ? -ENOENT : 0;
}

static void answer_copy(struct tl_drain *drain)
{
    tl_drain_fill_copy(drain, drain->copy);
    atomic_store(&drain->wants_copy, false);
    tl_futex_wake(&drain->wants_copy, 1);
}

/* A flight recorder does this instead of a pass. It adds anchors less often than a pass does, since
 * its oldest events still need theirs. */
static int tend_flight_recorder(struct tl_drain *drain)
{
    struct tl_buffer *buffer = &drain->recorder->buffer;
    bool is_starved = prepare_pass(drain);
    int result = tl_drain_triggers_watch_flight(drain);
    if (result < 0 || drain->triggers.is_stopping)
        return result < 0 ? result : run_pass(drain, false);
    tl_recorder_note_release(
        drain->recorder,
        tl_flight_make_room(buffer, is_starved, drain->triggers.read_chunks, &drain->oldest));
    if (atomic_load(&drain->wants_copy))
        answer_copy(drain);
    uint64_t now = tl_clock_now();
    if (now - drain->anchored_ns > TL_MIN(drain->anchored_ns - buffer->header->start_ns, TL_SECOND))
        tl_drain_add_anchor(drain);
    return 0;
}

static bool park(struct tl_drain *drain)
{
    int *const descriptors[] = {&drain->sink.descriptor, &drain->file.descriptor};
    drain->had_buffer_file = drain->file.descriptor >= 0;
    return tl_service_should_park(&drain->service) && tl_drain_triggers_is_at_rest(drain) &&
           tl_service_park(&drain->service, descriptors, TL_COUNT_OF(descriptors));
}

/* Events that wait in a buffer's file are safe there. Unless the session acts on them or on the
 * time, hurrying them to a file would only cost the host wake-ups. */
static uint64_t pass_interval_ns(const struct tl_drain *drain)
{
    const struct tl_drain_plan *plan = drain->plan;
    bool is_hurried = drain->file.descriptor < 0 || drain->overwrites || plan->duration_ns ||
                      plan->retention.rotate_ns || tl_retention_has_trigger(&plan->retention);
    return (is_hurried ? PASS_INTERVAL_MS : UNHURRIED_PASS_INTERVAL_MS) * TL_MILLISECOND;
}

/* A file that was truncated after its last event must still become a whole trace. One that was
 * removed by then stays so. */
static int end_trace(struct tl_drain *drain)
{
    struct tl_rotation *rotation = drain->files.rotation;
    if (rotation && tl_rotation_check_file(rotation) == TL_FILE_TRUNCATED) {
        drain->files.pause = TL_PAUSE_NO_FILE;
        if (!tl_drain_files_resume(drain, true))
            return -ENOENT;
    }
    tl_drain_info(drain)->ran_out_of_space =
        atomic_load(&drain->recorder->buffer.header->ran_out_of_space);
    if (tl_host_callback_deadline() !=
        TL_NEVER) /* there is a deadline only while the process exits */
        tl_buffer_source_end_process(drain->source);
    int result = tl_buffer_source_finish(drain->source, drain->output);
    return result < 0 ? result : tl_sink_close(&drain->sink);
}

/* Runs until the trace has its end, or returns PARKED if the thread has to leave before that. */
static int run_until_asked(struct tl_drain *drain)
{
    for (;;) {
        bool is_last = finish_asked_ns(drain) != 0;
        uint64_t next_ns = tl_clock_now() + pass_interval_ns(drain);
        int result = is_last ? tl_drain_triggers_before_last_pass(drain) : 0;
        if (result == 0)
            result = drain->overwrites && !is_last && !drain->triggers.is_stopping
                         ? tend_flight_recorder(drain)
                         : run_pass(drain, is_last);
        if (result < 0)
            return result;
        if (is_last)
            break;
        tl_drain_show_checkpoint(drain);
        tl_drain_guard_buffer(drain);
        if (park(drain))
            return PARKED;
        tl_recorder_sleep(drain->recorder, next_ns);
    }
    return end_trace(drain);
}

/* After a failure, so that the totals include what never went out. */
static void count_the_rest(struct tl_drain *drain)
{
    struct tl_source *source = tl_buffer_source_base(drain->source);
    const struct tapline_event *event;
    while (source->next(source, &event, NULL) > 0)
        continue;
    if (tl_buffer_source_begin_pass(drain->source, tl_drain_add_anchor(drain)) < 0)
        return;
    while (tl_buffer_source_open_window(drain->source) > 0)
        while (source->next(source, &event, NULL) > 0)
            continue;
}

static void sum_up(struct tl_drain *drain)
{
    if (drain->result < 0) {
        describe_failure(drain, drain->result);
        if (!finish_asked_ns(drain)) /* otherwise the buffer has all that the trace lacks */
            atomic_fetch_or(&drain->recorder->buffer.header->missing, TL_MISSING_AFTER_FAILURE);
        drain->owner->on_failure(drain, drain->error.message);
        prepare_pass(drain);
        count_the_rest(drain);
    }
    drain->totals.lost = tl_buffer_source_lost(drain->source) +
                         tl_buffer_source_recorded(drain->source) - drain->totals.recorded;
    drain->totals.shortened = tl_drain_info(drain)->shortened;
    drain->totals.waited_ns = tl_drain_info(drain)->waited_ns;
}

static void close_all(struct tl_drain *drain, bool keep_buffer)
{
    tl_drain_triggers_close(drain);
    if (drain->output)
        drain->output->close(drain->output);
    if (drain->source)
        tl_buffer_source_base(drain->source)->close(tl_buffer_source_base(drain->source));
    tl_heap_free(&drain->oldest);
    tl_drain_close_buffer_file(drain, keep_buffer);
    tl_sink_close(&drain->sink);
}

static void end(struct tl_drain *drain)
{
    close_all(drain, drain->has_started && drain->result < 0);
    if (drain->has_started && drain->result == 0 && drain->files.is_losing)
        drain->result = -ENOSPC;
    tl_drain_triggers_join(drain);
}

/* From here on the session may be freed. */
static void publish_end(struct tl_drain *drain)
{
    tl_service_end(&drain->service);
    if (!drain->is_listener)
        tl_relay_release();
    atomic_store_explicit(&drain->is_running, false, memory_order_release);
    tl_futex_wake(&drain->is_running, 1); /* harmless if the drain has been freed by now */
}

static int open_service(struct tl_service *service)
{
    struct tl_drain *drain = drain_of(service);
    drain->result = open_all(drain);
    drain->has_started = drain->result == 0;
    if (drain->has_started)
        return 0;
    if (drain->sink.is_new)
        unlink(drain->sink.path);
    end(drain);
    return drain->result;
}

static void run(struct tl_service *service)
{
    struct tl_drain *drain = drain_of(service);
    tl_flag_await(&drain->may_write);
    int result = run_until_asked(drain);
    if (result == PARKED)
        return;
    drain->result = result;
    sum_up(drain);
    end(drain);
    publish_end(drain);
}

static void wake(struct tl_service *service)
{
    tl_recorder_wake_drain(drain_of(service)->recorder);
}

/* A buffer that has a file goes on taking events, for whoever recovers it. */
static void abandon(struct tl_service *service)
{
    struct tl_drain *drain = drain_of(service);
    atomic_store_explicit(&drain->recorder->when_full, TAPLINE_WHEN_FULL_DROP,
                          memory_order_relaxed);
    if (!drain->had_buffer_file)
        drain->owner->on_failure(drain, "the session's thread cannot start again");
    drain->result = -EAGAIN;
    end(drain);
    publish_end(drain);
}

#define DRAIN_SERVICE(calls_listener)                                                              \
    {                                                                                              \
        .name = "tapline-drain", .parks_at = TL_PARKING_WORKERS,                                   \
        .runs_host_code = (calls_listener), .is_joinable = true, .open = open_service, .run = run, \
        .wake = wake, .abandon = abandon                                                           \
    }

/* Only a listener's drain keeps the host's descriptors, and so needs no relay. */
static int start_service(struct tl_drain *drain)
{
    static const struct tl_service_type for_listener = DRAIN_SERVICE(true);
    static const struct tl_service_type for_trace = DRAIN_SERVICE(false);
    if (drain->is_listener)
        return tl_service_start(&drain->service, &for_listener);
    int result = tl_relay_hold();
    if (result == 0 && (result = tl_service_start(&drain->service, &for_trace)) < 0)
        tl_relay_release();
    return result;
}

int tl_drain_start(struct tl_drain *drain, struct tl_recorder *recorder,
                   const struct tl_drain_plan *plan, const struct tl_drain_owner *owner,
                   struct tapline_error *error)
{
    drain->recorder = recorder;
    drain->plan = plan;
    drain->owner = owner;
    drain->output = plan->listener;
    drain->is_listener = plan->listener != NULL;
    drain->overwrites = atomic_load(&recorder->when_full) == TAPLINE_WHEN_FULL_OVERWRITE;
    drain->sink.descriptor = drain->file.descriptor = -1;
    atomic_store(&drain->may_write, !plan->is_held);
    atomic_store(&drain->is_running, true);
    int result = start_service(drain);
    if (result == 0)
        return 0;
    atomic_store(&drain->is_running, false);
    return drain->result < 0 ? tl_fail(error, result, "%s", drain->error.message)
                             : tl_fail_system(error, result, "cannot start the session's thread");
}

void tl_drain_let_go(struct tl_drain *drain)
{
    tl_flag_raise(&drain->may_write);
}

int tl_drain_copy(struct tl_drain *drain, struct tl_flight_copy *copy)
{
    drain->copy = copy;
    atomic_store(&drain->wants_copy, true);
    tl_recorder_wake_drain(drain->recorder);
    while (atomic_load(&drain->wants_copy) && !tl_drain_has_ended(drain))
        tl_futex_wait(&drain->wants_copy, true, tl_clock_now() + PASS_INTERVAL_MS * TL_MILLISECOND);
    return atomic_load(&drain->wants_copy) ? -ESRCH : copy->result;
}

void tl_drain_ask_to_finish(struct tl_drain *drain)
{
    /* A release, so that the last pass sees all that was fired before. */
    atomic_store_explicit(&drain->finish_asked_ns, tl_clock_now(), memory_order_release);
    tl_recorder_wake_drain(drain->recorder);
}

void tl_drain_detach(struct tl_drain *drain)
{
    tl_service_detach(&drain->service);
}

bool tl_drain_has_ended(struct tl_drain *drain)
{
    return !atomic_load_explicit(&drain->is_running, memory_order_acquire);
}

/* The thread gives up on a stalled pipe by itself. This waits a little longer, for a hung disk. */
int tl_drain_wait(struct tl_drain *drain, struct tapline_session_totals *totals)
{
    const uint64_t grace_ns = 200 * TL_MILLISECOND;
    while (!tl_drain_has_ended(drain) && tl_clock_now() - grace_ns < finish_deadline(drain))
        tl_futex_wait(&drain->is_running, true, tl_clock_now() + PASS_INTERVAL_MS * TL_MILLISECOND);
    if (!tl_drain_has_ended(drain)) {
        *totals = (struct tapline_session_totals){0};
        tl_drain_detach(drain);
        return -ETIMEDOUT;
    }
    tl_service_join(&drain->service);
    *totals = drain->totals;
    return drain->result;
}

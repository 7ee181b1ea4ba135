#include "tracer/session/drain_files.h"

#include "base/error.h"
#include "stream/losing_output.h"
#include "stream/old_files.h"
#include "stream/replay.h"
#include "tracer/host/host.h"
#include "tracer/host/warning.h"
#include "tracer/session/drain_guard.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

int tl_drain_files_open_sink(struct tl_drain *drain)
{
    const struct tl_drain_plan *plan = drain->plan;
    int result = tl_sink_open(&drain->sink, plan->path, &drain->error);
    char other[PATH_MAX];
    if (result == 0 || !plan->fallback_directory ||
        snprintf(other, sizeof other, "%s/%s", plan->fallback_directory, basename(plan->path)) >=
            PATH_MAX)
        return result;
    return tl_sink_open(&drain->sink, other, NULL) == 0 ? 0 : result;
}

static struct tl_output *open_trace(void *context, const struct tl_trace_info *info)
{
    struct tl_drain *drain = context;
    return tl_replay_output_open(&drain->recorder->buffer, &drain->sink, info,
                                 !drain->plan->skips_rundown);
}

int tl_drain_files_open_output(struct tl_drain *drain)
{
    const struct tl_drain_plan *plan = drain->plan;
    struct tl_drain_files *files = &drain->files;
    if (!(plan->path && drain->sink.is_file) && !tl_retention_rotates(&plan->retention)) {
        drain->output = open_trace(drain, tl_drain_info(drain));
        return drain->output ? 0 : tl_fail_memory(&drain->error);
    }
    int result = tl_rotation_open(&plan->retention, &drain->sink, tl_drain_info(drain), open_trace,
                                  drain, &files->rotation, &drain->error);
    if (result < 0)
        return result;
    tl_rotation_cover(files->rotation, plan->path, plan->fallback_directory);
    drain->output = tl_rotation_output(files->rotation);
    tl_buffer_source_limit_windows(drain->source, tl_rotation_window_bytes(files->rotation));
    return 0;
}

/* A recorder that takes the file notices missing children by itself, and would take the mapping for
 * a writer. */
void tl_drain_files_offer_to_children(struct tl_drain *drain)
{
    const struct tl_drain_plan *plan = drain->plan;
    if (plan->family && drain->sink.is_file && !tl_may_have_recorder(plan->fallback_directory))
        tl_late_marks_map(plan->late_marks, drain->sink.path, tl_sink_descriptor(&drain->sink));
}

void tl_drain_files_tidy_for_children(struct tl_drain *drain)
{
    const struct tl_drain_plan *plan = drain->plan;
    if (plan->family && plan->family_head == tl_host.pid &&
        atomic_exchange(&plan->family->has_left_buffer, false))
        tl_buffer_files_remove_emptied(drain->sink.path);
}

void tl_drain_files_note_losses(struct tl_drain *drain)
{
    if (drain->files.pause == TL_PAUSE_NO_SPACE &&
        atomic_load_explicit(&drain->recorder->is_starved, memory_order_relaxed))
        atomic_store(&drain->recorder->buffer.header->ran_out_of_space, true);
}

/* A buffer that shares the trace's disk must not take the space that the trace has left alone. */
static void set_pause(struct tl_drain *drain, enum tl_pause pause)
{
    bool shares_disk = drain->file.descriptor >= 0 && !drain->plan->buffer_directory;
    tl_drain_files_note_losses(drain);
    drain->files.pause = pause;
    tl_buffer_limit_growth(&drain->recorder->buffer,
                           pause && shares_disk ? drain->sink.reserve.bytes / 4 : SIZE_MAX);
    tl_recorder_set_paused(drain->recorder, pause != TL_PAUSE_NONE);
}

static void warn_of_pause(struct tl_drain *drain, const char *reason)
{
    if (!drain->files.has_warned)
        tl_warn("%s; recording goes on when that is over, and counts what it loses meanwhile",
                reason);
    drain->files.has_warned = true;
}

void tl_drain_files_note_refusal(struct tl_drain *drain)
{
    int refusal = drain->sink.refusal;
    if (refusal) {
        struct tapline_error error;
        set_pause(drain, tl_is_lack_of_space(refusal) ? TL_PAUSE_NO_SPACE : TL_PAUSE_FAILING);
        if (tl_is_lack_of_space(refusal) && drain->files.rotation)
            tl_rotation_empty_if_removed(drain->files.rotation);
        tl_fail_system(&error, refusal, "cannot write '%.300s'", drain->sink.path);
        warn_of_pause(drain, error.message);
    } else if (drain->files.is_refused) {
        set_pause(drain, TL_PAUSE_NONE);
    }
    drain->files.is_refused = refusal != 0;
}

bool tl_drain_files_confirm(struct tl_drain *drain)
{
    struct tl_drain_files *files = &drain->files;
    if (!files->rotation || tl_rotation_check_file(files->rotation) == TL_FILE_INTACT)
        return true;
    uint64_t window_end_ns = tl_buffer_source_rewind(drain->source);
    files->repeat_until_ns = TL_MAX(files->repeat_until_ns, window_end_ns);
    files->pause = TL_PAUSE_NO_FILE; /* threads go on waiting, unless a new file is refused */
    return false;
}

static bool is_short_of_space(struct tl_drain *drain)
{
    return !drain->files.is_losing && tl_sink_is_short_of_space(&drain->sink);
}

void tl_drain_files_check_space(struct tl_drain *drain)
{
    if (!is_short_of_space(drain))
        return;
    struct tapline_error error;
    set_pause(drain, TL_PAUSE_NO_SPACE);
    tl_fail(&error, 0, "the disk of '%.300s' is nearly full", drain->sink.path);
    warn_of_pause(drain, error.message);
}

/* The trace still gets its end, and with it the count of what it had no room for. */
static void start_losing(struct tl_drain *drain)
{
    drain->files.is_losing = true;
    drain->files.repeat_until_ns = 0;
    drain->output = tl_losing_output_start(&drain->files.losing, drain->output);
    atomic_store(&drain->recorder->buffer.header->ran_out_of_space, true);
}

static bool has_found_space(struct tl_drain *drain, bool is_last)
{
    if (is_last && !drain->files.uses_reserve)
        drain->sink.reserve.bytes /= 2;
    drain->files.uses_reserve = is_last;
    if (is_last && is_short_of_space(drain))
        start_losing(drain);
    return !is_short_of_space(drain);
}

static bool has_started_over(struct tl_drain *drain)
{
    int result = tl_rotation_start_over(drain->files.rotation, true, &drain->error);
    if (result == TL_TURNED) {
        tl_buffer_source_release(drain->source, drain->sink.written);
        tl_drain_show_checkpoint(drain);
        tl_buffer_file_follow(&drain->file, drain->sink.path);
        tl_drain_files_offer_to_children(drain);
        return true;
    }
    set_pause(drain, TL_PAUSE_NO_FILE);
    warn_of_pause(drain, drain->error.message);
    return false;
}

bool tl_drain_files_resume(struct tl_drain *drain, bool is_last)
{
    struct tl_drain_files *files = &drain->files;
    if (files->pause == TL_PAUSE_NONE)
        return true;

    /* Removing the trace is the likeliest way to make room, but frees none while it is open. */
    if (files->pause == TL_PAUSE_NO_SPACE && files->rotation &&
        tl_rotation_check_file(files->rotation) != TL_FILE_INTACT)
        set_pause(drain, TL_PAUSE_NO_FILE);
    if (!(files->pause == TL_PAUSE_NO_FILE ? has_started_over(drain)
                                           : has_found_space(drain, is_last)))
        return false;
    set_pause(drain, TL_PAUSE_NONE);
    return true;
}

/* The plain name now stands for a file without events, so the checkpoint must say so. */
static int on_turn(void *context)
{
    struct tl_drain *drain = context;
    tl_buffer_source_release(drain->source, 0);
    return 0;
}

int tl_drain_files_turn_if_due(struct tl_drain *drain)
{
    struct tl_drain_files *files = &drain->files;
    if (!files->rotation || files->is_losing || !tl_rotation_is_due(files->rotation))
        return 0;
    if (!tl_drain_files_confirm(drain)) /* in a quiet time, no write has checked the file */
        return 0;
    struct tapline_error error;
    int result = tl_rotation_turn(files->rotation, on_turn, drain, &error);
    if (result == TL_TURN_REFUSED)
        tl_warn("%s", error.message);
    if (result != TL_TURNED)
        return TL_MIN(result, 0);
    tl_buffer_source_release(drain->source, drain->sink.written);
    tl_drain_files_offer_to_children(drain);

    /* The finished file has stated it, unless the pass had begun before. */
    if (tl_drain_info(drain)->ran_out_of_space)
        atomic_store(&drain->recorder->buffer.header->ran_out_of_space, false);
    tl_drain_info(drain)->ran_out_of_space = false;
    return 0;
}

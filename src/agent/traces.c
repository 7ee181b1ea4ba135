#include "agent/traces.h"

#include "agent/gaps.h"
#include "observe/naming_output.h"
#include "stream/sink.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

/* Fewer flushes make smaller files. The engine remembers ended threads for twice as long. */
#define FLUSH_INTERVAL_NS TL_SECOND
#define RETRY_NS TL_SECOND
#define LONGEST_DEFERRAL_NS (10 * TL_SECOND)
#define LEAST_CLOCK_STEP_NS TL_SECOND

static struct tl_traces *traces_of(struct tl_output *output)
{
    return TL_CONTAINER_OF(output, struct tl_traces, output);
}

static struct tl_folder *folder_of(const struct tl_traces *traces)
{
    return traces->backlog->budget->folder;
}

static uint64_t utc_in_trace(const struct tl_traces *traces, uint64_t time_ns)
{
    return traces->origin.start_utc_ns + (time_ns - traces->origin.start_ns);
}

static uint64_t utc_by_clock(uint64_t time_ns)
{
    return tl_clock_utc() - (tl_clock_now() - time_ns);
}

void tl_traces_explain_gap(struct tl_traces *traces, const char *reason)
{
    if (!traces->gap_reason[0])
        snprintf(traces->gap_reason, sizeof traces->gap_reason, "%s", reason);
}

static void explain_failure(int result, char *reason, size_t capacity)
{
    if (tl_is_lack_of_space(result))
        snprintf(reason, capacity, "the disk was full");
    else if (result == -EFBIG)
        snprintf(reason, capacity, "the agent's folder had no room within its budget");
    else if (result == -ENOENT)
        snprintf(reason, capacity, "someone removed or emptied the agent's open trace");
    else
        snprintf(reason, capacity, "the agent could not write its trace (%s)", strerror(-result));
}

/* A gap that began for another reason states both. */
static void pause_writing(struct tl_traces *traces, int result)
{
    traces->retry_ns = tl_clock_now() + (result == -ENOENT && !traces->is_paused ? 0 : RETRY_NS);
    if (traces->is_paused)
        return;
    char reason[80];
    explain_failure(result, reason, sizeof reason);
    size_t length = strlen(traces->gap_reason);
    snprintf(traces->gap_reason + length, sizeof traces->gap_reason - length, "%s%s",
             length ? ", and then " : "", reason);
    tl_record_note(traces->callbacks, "%s; nothing is saved until a trace can be written again",
                   reason);
    traces->is_paused = true;
    folder_of(traces)->state.activity = TL_AGENT_PAUSED;
    tl_folder_store_state(folder_of(traces));
}

/* Gives the file its final name, by its last flush. */
static void close_trace(struct tl_traces *traces)
{
    struct tl_archive_name name = traces->segment->name;
    name.utc.to_ns = utc_in_trace(traces, traces->flushed_ns);
    char path[TL_ARCHIVE_PATH_BYTES];
    tl_archive_trace_path(&name, path);
    tl_backlog_add_trace(traces->backlog, path);
    traces->finished_count += tl_segment_rename(traces->segment, &name) == 0;
    traces->stages->close(traces->stages);
    traces->stages = NULL;
    traces->segment = NULL;
    folder_of(traces)->state.open_ns = 0;
    tl_folder_store_state(folder_of(traces));
}

static void abandon_trace(struct tl_traces *traces, int result)
{
    if (result == -ENOENT) {
        folder_of(traces)->state.recorded_ns = traces->origin.start_utc_ns;
        tl_budget_doubt(traces->backlog->budget);
    }
    close_trace(traces);
    pause_writing(traces, result);
}

static int take_events(struct tl_output *output, const struct tapline_event *events, size_t count,
                       bool is_sorted)
{
    struct tl_traces *traces = traces_of(output);
    int result =
        traces->stages ? traces->stages->events(traces->stages, events, count, is_sorted) : 0;
    if (result < 0)
        abandon_trace(traces, result);
    traces->dropped_events += traces->stages ? 0 : count;
    return 0;
}

static int take_loss(struct tl_output *output, const struct tapline_event *loss)
{
    struct tl_traces *traces = traces_of(output);
    traces->lost_events += loss->lost;
    int result = traces->stages ? traces->stages->loss(traces->stages, loss) : 0;
    if (result < 0)
        abandon_trace(traces, result);
    return 0;
}

/* Traces end at round times, such as each full minute, but the first is not much shorter. */
static uint64_t due_time(const struct tl_traces *traces)
{
    uint64_t left_ns = traces->most_ns - traces->origin.start_utc_ns % traces->most_ns;
    return traces->origin.start_ns + left_ns +
           (left_ns < traces->most_ns / 4 ? traces->most_ns : 0);
}

static int start_segment(struct tl_traces *traces)
{
    struct tl_trace_info *origin = &traces->origin;
    struct tl_budget *budget = traces->backlog->budget;
    int result = tl_budget_is_disk_full(budget) ? -ENOSPC : 0;
    if (result == 0 && traces->gap_reason[0])
        result = tl_gaps_write(traces->backlog, origin, traces->gap_reason);
    if (result == 0)
        result = tl_segment_open(budget, origin, &traces->segment);
    if (result < 0)
        return result;
    traces->stages = tl_naming_output_open(traces->images, &traces->segment->output);
    traces->segment = traces->stages ? traces->segment : NULL;
    return traces->stages ? 0 : -ENOMEM;
}

static void open_trace(struct tl_traces *traces, uint64_t time_ns, const struct tl_trace_info *info)
{
    traces->origin = *info;
    traces->origin.start_ns = traces->flushed_ns = time_ns;
    traces->origin.start_utc_ns = utc_by_clock(time_ns);
    traces->origin.first_file_start_ns = time_ns == info->start_ns ? 0 : info->start_ns;
    traces->origin.reason[0] = '\0';
    traces->origin.reason_ns = 0;
    traces->due_ns = due_time(traces);
    info->processes->gaps.count = 0;
    int result = start_segment(traces);
    if (result < 0) {
        pause_writing(traces, result);
        return;
    }
    if (traces->is_paused)
        tl_record_note(traces->callbacks, "traces are saved again");
    traces->is_paused = false;
    traces->gap_reason[0] = '\0';
    traces->opened_count++;
    struct tl_folder *folder = folder_of(traces);
    folder->state.recorded_ns = traces->origin.start_utc_ns;
    folder->state.activity = TL_AGENT_RECORDING;
    tl_folder_store_state(folder);
}

/* The name says so at once, in case the agent is killed. The trace states its first trigger. */
static void mark_trigger(struct tl_traces *traces, const struct tl_trace_info *info)
{
    struct tl_archive_name name = traces->segment->name;
    memcpy(traces->origin.reason, info->reason, sizeof info->reason);
    traces->origin.reason_ns = info->reason_ns;
    name.has_trigger = true;
    tl_segment_rename(traces->segment, &name);
    tl_budget_doubt(traces->backlog->budget);
    tl_record_note(traces->callbacks, "%s; the traces around it will be the last to go",
                   info->reason);
}

/* Readers add up the totals of several files, so each states its own share. A session that was cut
 * is stated as a gap instead, since that has a time. */
static int flush_trace(struct tl_traces *traces, uint64_t time_ns, const struct tl_trace_info *info,
                       bool is_last)
{
    struct tl_trace_info share = traces->origin;
    share.shortened = info->shortened - TL_MIN(info->shortened, traces->origin.shortened);
    share.waited_ns = info->waited_ns - TL_MIN(info->waited_ns, traces->origin.waited_ns);
    share.missing = info->missing & ~traces->origin.missing & ~(uint32_t)TL_MISSING_END;
    share.ran_out_of_space = false;
    share.complete = is_last;
    struct tl_period utc = {traces->origin.start_utc_ns, utc_in_trace(traces, time_ns)};
    traces->before_flush(traces->context, utc, is_last);
    int result = traces->stages->flush(traces->stages, time_ns, &share);
    if (result == 0) {
        traces->flushed_ns = time_ns;
        folder_of(traces)->state.recorded_ns = utc.to_ns;
        tl_folder_store_state(folder_of(traces));
    }
    return result;
}

static bool is_due(const struct tl_traces *traces, uint64_t time_ns)
{
    return traces->segment->size >= traces->most_bytes ||
           time_ns >= traces->due_ns + (traces->defers_turn ? LONGEST_DEFERRAL_NS : 0);
}

/* A trace has one time of day, at its start, so a step of that clock needs a new trace. */
static bool has_clock_stepped(const struct tl_traces *traces, uint64_t time_ns)
{
    return llabs((int64_t)(utc_by_clock(time_ns) - utc_in_trace(traces, time_ns))) >
           (int64_t)LEAST_CLOCK_STEP_NS;
}

static void flush_if_worth_it(struct tl_traces *traces, uint64_t time_ns,
                              const struct tl_trace_info *info)
{
    bool has_new_trigger = info->reason[0] && !traces->origin.reason[0];
    if (has_new_trigger)
        mark_trigger(traces, info);
    bool is_last = info->complete || is_due(traces, time_ns);
    if (!is_last && !has_new_trigger && time_ns < traces->flushed_ns + FLUSH_INTERVAL_NS &&
        traces->segment->unflushed_bytes < traces->most_bytes / 2)
        return;
    bool is_disk_full = tl_budget_is_disk_full(traces->backlog->budget);
    bool has_stepped = has_clock_stepped(traces, time_ns);
    is_last |= is_disk_full || has_stepped;
    int result = flush_trace(traces, time_ns, info, is_last);
    if (result < 0)
        abandon_trace(traces, result);
    else if (is_last)
        close_trace(traces);
    if (has_stepped)
        tl_traces_explain_gap(traces, "the machine was asleep, or its clock was set forward");
}

static int flush(struct tl_output *output, uint64_t time_ns, const struct tl_trace_info *info)
{
    struct tl_traces *traces = traces_of(output);
    if (traces->stages)
        flush_if_worth_it(traces, time_ns, info);
    if (!traces->stages && !info->complete && tl_clock_now() >= traces->retry_ns)
        open_trace(traces, time_ns, info);
    if (!traces->stages)
        info->processes->gaps.count = 0;
    return 0;
}

static void close_output(struct tl_output *output)
{
    if (traces_of(output)->stages)
        close_trace(traces_of(output));
}

void tl_traces_start(struct tl_traces *traces)
{
    traces->output = (struct tl_output){
        .events = take_events, .loss = take_loss, .flush = flush, .close = close_output};
    tl_traces_explain_gap(traces, tl_gaps_recover(traces->backlog));
}

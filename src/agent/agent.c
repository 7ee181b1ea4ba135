#include "agent/agent.h"

#include "agent/health.h"
#include "agent/method_names.h"
#include "agent/roster.h"
#include "agent/traces.h"
#include "agent/watchdog.h"
#include "attach/stop_signals.h"
#include "base/error.h"
#include "base/process_usage.h"
#include "export/otlp/live.h"
#include "export/units.h"
#include "observe/observer.h"
#include "record/windows.h"

#include <errno.h>
#include <malloc.h>
#include <signal.h>

#define USUAL_TRACE_NS (300 * TL_SECOND)
#define USUAL_TRACE_BYTES (UINT64_C(64) << 20)
#define HEALTH_INTERVAL_NS (60 * TL_SECOND)
#define LOG_INTERVAL_NS TL_HOUR
#define LONGEST_HANG_NS (120 * TL_SECOND)

/* The limits of each step of stopping. */
#define LAST_NAMES_NS (3 * TL_SECOND)
#define LAST_EVENTS_NS (2 * TL_SECOND)
#define LAST_JOBS_NS (15 * TL_SECOND)

/* The engine is replaced once memory has grown by the allowance since its first trace. If that
 * comes soon, the memory is evidently in use, and the next engine is allowed more. */
#define LEAST_ALLOWANCE_BYTES (UINT64_C(16) << 20)
#define MOST_ALLOWANCE_BYTES (UINT64_C(512) << 20)
#define SHORT_LIFE_NS TL_HOUR
#define LONG_LIFE_NS (24 * TL_HOUR)

enum {
    SLOWDOWN = 10,
    SESSION_BUFFER_MB = 16,
    LEAST_TRACES = 8 /* that fit in the budget */
};

/* What is replaced. */
struct generation {
    struct tl_engine engine;
    struct tl_roster roster;
    struct tl_otlp_live *otlp; /* or NULL */
    uint64_t checked_count;    /* of traces, when memory was last checked */
    uint64_t settled_bytes;    /* of memory at the first check, or 0 */
};

struct agent {
    const struct tl_agent_options *options;
    struct tl_request request;
    struct tl_arena text;
    struct tl_folder folder;
    struct tl_budget budget;
    struct tl_backlog backlog;
    struct tl_traces traces;
    struct generation present;

    int signal_descriptor;
    uint64_t end_ns;
    uint64_t next_log_ns;
    uint64_t allowance_bytes;
    uint64_t renewals;
    bool is_ending;
};

static void read_health(void *context, struct tl_health *health)
{
    const struct agent *agent = context;
    *health = (struct tl_health){.watched = agent->present.roster.watched_count,
                                 .troubled = agent->present.roster.troubled_count,
                                 .folder_bytes = agent->budget.used_bytes,
                                 .foreign_bytes = agent->budget.foreign_bytes,
                                 .budget_bytes = agent->budget.most_bytes,
                                 .traces_finished = agent->traces.finished_count,
                                 .files_removed = agent->budget.removed_count,
                                 .events_lost = agent->traces.lost_events,
                                 .events_dropped = agent->traces.dropped_events,
                                 .renewals = agent->renewals,
                                 .unseen_cpu_ns = agent->present.roster.unseen_cpu_ns};
    for (enum tl_job_kind kind = 0; kind < TL_JOB_KINDS; kind++) {
        health->jobs_waiting += agent->backlog.jobs[kind].waiting_count;
        health->jobs_failed += agent->backlog.jobs[kind].failed_count;
        health->jobs_missed += agent->backlog.jobs[kind].missed_count;
    }
    tl_health_read_own(health);
}

static void log_health(struct agent *agent, const char *occasion)
{
    struct tl_health health;
    struct tl_bytes line = {0};
    read_health(agent, &health);
    tl_put_health(&line, &health);
    tl_record_note(agent->options->callbacks, "%s; %s", occasion, tl_bytes_string(&line));
    tl_bytes_free(&line);
    agent->next_log_ns = tl_clock_now() + LOG_INTERVAL_NS;
}

static void state_gaps(void *context, struct tl_period utc, bool is_last)
{
    tl_roster_state_gaps(&((struct agent *)context)->present.roster, utc, is_last);
}

/* The flush that found a trigger has told the traces of it already. */
static void ignore_trigger(void *context)
{
    (void)context;
}

static bool asks_for_compilations(const struct tl_request *request)
{
    return strcasestr(request->profiles, "jit") || strcasestr(request->profiles, "dotnet-common") ||
           tl_request_names(request, TL_DOTNET_RUNTIME);
}

/* Returns what the stage of method names is to write to, or NULL if memory ran out. That stage
 * repeats names for each new trace, and a new reader of OTLP counts as one. */
static struct tl_output *open_destinations(struct agent *agent)
{
    struct generation *present = &agent->present;
    if (!agent->options->otlp)
        return &agent->traces.output;
    present->otlp = tl_otlp_live_open(&(struct tl_otlp_live_options){
        &present->engine, agent->options->otlp, .trace_number = &agent->traces.opened_count});
    if (!present->otlp)
        return NULL;
    tl_otlp_live_stage(present->otlp)->next = &agent->traces.output;
    return &tl_otlp_live_stage(present->otlp)->output;
}

static int open_generation(struct agent *agent, struct tapline_error *error)
{
    const struct tl_request *asked = &agent->options->request;
    struct generation *present = &agent->present;
    struct tl_engine *engine = &present->engine;
    uint64_t unseen_cpu_ns = present->roster.unseen_cpu_ns;
    *present =
        (struct generation){.engine = {.callbacks = agent->options->callbacks,
                                       .retention = {.snapshot_on = asked->retention.snapshot_on,
                                                     .most_snapshots = UINT32_MAX},
                                       .labels = &agent->request.labels,
                                       .most_window_bytes = agent->traces.most_bytes / 2,
                                       .distrusts_sessions = true,
                                       .take_snapshot = ignore_trigger},
                            .roster = {.engine = engine,
                                       .match = agent->options->match,
                                       .request = &agent->request,
                                       .backlog = &agent->backlog,
                                       .wants_own_events = !tl_request_is_default(asked),
                                       .unseen_cpu_ns = unseen_cpu_ns},
                            .checked_count = agent->traces.finished_count};
    struct tapline_guid id = tl_folder_new_recording_id(&agent->folder);
    tl_engine_prepare(engine, &id);
    struct tl_observer_options observing = {.stays_open = true,
                                            .with_children = true,
                                            .wants_cpu = true,
                                            .wants_waits = true,
                                            .slowdown = SLOWDOWN,
                                            .describe = tl_roster_describe,
                                            .on_end = tl_roster_note_end,
                                            .context = &present->roster};
    int result = tl_engine_observe_as(engine, &observing, error);
    if (result < 0)
        return result;
    agent->traces.images = tl_observer_images(engine->observer);
    struct tl_output *destinations = open_destinations(agent);
    if (!destinations)
        return tl_fail_memory(error);
    engine->files = present->roster.names = tl_method_names_open(
        destinations, &agent->traces.opened_count, asks_for_compilations(&agent->request));
    if (!engine->files)
        return tl_fail_memory(error);
    if ((result = tl_engine_open(engine, 0, error)) < 0)
        return result;
    tl_roster_advance(&present->roster);
    tl_engine_add(engine, tl_health_feed_open(TL_MIN(HEALTH_INTERVAL_NS, agent->traces.most_ns),
                                              read_health, agent));
    result = tl_windows_begin(engine);
    return result < 0 ? tl_fail_system(error, result, "cannot start recording") : 0;
}

/* The roster stays until the engine is closed, since ending sessions report to it. */
static void close_generation(struct agent *agent)
{
    if (agent->present.otlp)
        tl_otlp_live_finish(agent->present.otlp);
    tl_engine_close(&agent->present.engine);
    tl_otlp_live_close(agent->present.otlp);
    tl_roster_free(&agent->present.roster);
    malloc_trim(0);
}

static void step(struct agent *agent, uint64_t deadline_ns)
{
    struct generation *present = &agent->present;
    struct pollfd signals = {.fd = agent->signal_descriptor, .events = POLLIN};
    tl_watchdog_feed();
    tl_engine_wait(&present->engine, &signals, 1, deadline_ns);
    if ((signals.revents && tl_stop_signals_take(signals.fd)) || tl_clock_now() >= agent->end_ns)
        agent->is_ending = true;
    tl_engine_advance(&present->engine);
    if (present->engine.phase == TL_ENGINE_RUNNING)
        tl_roster_advance(&present->roster);
    agent->traces.defers_turn =
        present->roster.awaits_names || present->engine.phase != TL_ENGINE_RUNNING;
    tl_backlog_advance(&agent->backlog);
    if (tl_clock_now() >= agent->next_log_ns)
        log_health(agent, "running");
}

/* It is asked just after a trace has been finished, when the least is in use. */
static bool has_outgrown_allowance(struct agent *agent)
{
    struct generation *present = &agent->present;
    if (present->checked_count == agent->traces.finished_count)
        return false;
    present->checked_count = agent->traces.finished_count;
    malloc_trim(0);
    uint64_t bytes = tl_process_memory_read(0).anonymous_bytes;
    if (!present->settled_bytes)
        present->settled_bytes = bytes;
    /* Queues that fill while a receiver is down must not cost the recording a gap. */
    uint64_t sending_bytes = present->otlp ? TL_OTLP_LIVE_BYTES : 0;
    return bytes > present->settled_bytes + agent->allowance_bytes + sending_bytes;
}

static void adjust_allowance(struct agent *agent)
{
    uint64_t life_ns = tl_clock_now() - agent->present.engine.info.start_ns;
    if (life_ns < SHORT_LIFE_NS)
        agent->allowance_bytes = TL_MIN(2 * agent->allowance_bytes, MOST_ALLOWANCE_BYTES);
    else if (life_ns > LONG_LIFE_NS)
        agent->allowance_bytes = TL_MAX(agent->allowance_bytes / 2, LEAST_ALLOWANCE_BYTES);
}

static int stop_generation(struct agent *agent, struct tapline_error *error)
{
    struct tl_engine *engine = &agent->present.engine;
    struct tl_roster *roster = &agent->present.roster;
    uint64_t deadline_ns = tl_clock_now() + LAST_NAMES_NS;
    if (engine->phase == TL_ENGINE_RUNNING)
        tl_roster_hurry(roster);
    while (engine->phase == TL_ENGINE_RUNNING && roster->awaits_names &&
           tl_clock_now() < deadline_ns)
        step(agent, deadline_ns);
    tl_engine_stop(engine, false);
    tl_roster_finish(roster);
    deadline_ns = tl_clock_now() + LAST_EVENTS_NS;
    while (tl_engine_is_busy(engine)) {
        if (tl_clock_now() >= deadline_ns) {
            tl_engine_stop(engine, true);
            deadline_ns = TL_NEVER;
        }
        step(agent, deadline_ns);
    }
    return tl_engine_finish(engine, error);
}

/* An engine that fails, as for lack of memory, is replaced too, unless it never got going. */
static int run_generation(struct agent *agent, struct tapline_error *error)
{
    uint64_t first_count = agent->traces.finished_count;
    int result = open_generation(agent, error);
    if (result < 0)
        return result;
    if (!agent->renewals)
        log_health(agent,
                   tl_arena_printf(&agent->text, "recording to %s%s", agent->folder.path,
                                   tl_match_tell_unmet(agent->options->match, &agent->text)));
    while (agent->present.engine.phase == TL_ENGINE_RUNNING && !agent->is_ending &&
           !has_outgrown_allowance(agent))
        step(agent, agent->end_ns);
    result = stop_generation(agent, error);
    if (agent->is_ending || (result < 0 && agent->traces.finished_count == first_count))
        return result;
    const char *reason = result < 0 ? "the agent started afresh after a failure"
                                    : "the agent started afresh to free memory";
    tl_record_note(agent->options->callbacks, "%s%s%s", reason, result < 0 ? ": " : "",
                   result < 0 ? error->message : "");
    tl_traces_explain_gap(&agent->traces, reason);
    adjust_allowance(agent);
    agent->renewals++;
    return 0;
}

/* A full buffer must never hold a process up, and its end must not wait for a rundown. Stacks of
 * the runtime's events cost the most of what is left, and the default reports need none. */
static void complete_request(struct agent *agent)
{
    const struct tl_request *asked = &agent->options->request;
    struct tl_request *request = &agent->request;
    *request = *asked;
    request->profiles =
        asked->profiles ? tl_arena_printf(&agent->text, TL_AGENT_PROFILES ",%s", asked->profiles)
                        : TL_AGENT_PROFILES;
    request->buffer_mb = SESSION_BUFFER_MB;
    request->when_full = TAPLINE_WHEN_FULL_DROP;
    request->rundown = TAPLINE_SWITCH_OFF;
    if (tl_request_is_default(asked) && !asked->stacks)
        request->stacks = TAPLINE_SWITCH_OFF;
}

static int open_folder(struct agent *agent, struct tapline_error *error)
{
    const struct tl_agent_options *options = agent->options;
    const struct tl_retention *limits = &options->request.retention;
    int result = tl_folder_open(&agent->folder, options->folder, error);
    agent->budget = (struct tl_budget){.folder = &agent->folder,
                                       .most_bytes = options->budget_bytes,
                                       .on_removal = tl_backlog_forget,
                                       .context = &agent->backlog};
    agent->backlog = (struct tl_backlog){.budget = &agent->budget,
                                         .callbacks = options->callbacks,
                                         .makes_tables = options->makes_tables,
                                         .upload = options->upload};
    agent->traces = (struct tl_traces){
        .backlog = &agent->backlog,
        .callbacks = options->callbacks,
        .most_ns = limits->rotate_ns ? limits->rotate_ns : USUAL_TRACE_NS,
        .most_bytes = TL_MIN(limits->rotate_bytes ? limits->rotate_bytes : USUAL_TRACE_BYTES,
                             options->budget_bytes / LEAST_TRACES),
        .before_flush = state_gaps,
        .context = agent};
    if (result < 0)
        return result;
    tl_traces_start(&agent->traces);
    if (tl_budget_claim(&agent->budget, 0, 0) == -EFBIG)
        return tl_fail(error, -EFBIG,
                       "files that the agent did not write take %s of %s, which leaves nothing of "
                       "the budget; raise it, or choose a folder for the agent alone",
                       tl_format_size(agent->budget.foreign_bytes).text, options->folder);
    return 0;
}

static int record(struct agent *agent, struct tapline_error *error)
{
    uint64_t duration_ns = agent->request.duration_ns;
    agent->end_ns = duration_ns ? tl_clock_now() + duration_ns : TL_NEVER;
    tl_watchdog_start(LONGEST_HANG_NS);
    int result = 0;
    while (result == 0 && !agent->is_ending) {
        result = run_generation(agent, error);
        close_generation(agent);
    }
    if (result == 0 && !agent->traces.is_paused) {
        agent->folder.state.activity = TL_AGENT_STOPPED;
        tl_folder_store_state(&agent->folder);
    }
    tl_backlog_finish(&agent->backlog, tl_clock_now() + LAST_JOBS_NS, agent->signal_descriptor);
    if (result == 0)
        log_health(agent, "stopped");
    return result;
}

int tl_agent_run(const struct tl_agent_options *options, struct tapline_error *error)
{
    struct agent agent = {.options = options, .allowance_bytes = LEAST_ALLOWANCE_BYTES};
    complete_request(&agent);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    int result = open_folder(&agent, error);
    if (result == 0)
        result = agent.signal_descriptor = tl_stop_signals_catch(error);
    if (result >= 0)
        result = record(&agent, error);
    tl_budget_free(&agent.budget);
    tl_folder_close(&agent.folder);
    tl_arena_free(&agent.text);
    return result;
}

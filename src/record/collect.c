#include "record/collect.h"

#include "attach/stop_signals.h"
#include "base/error.h"
#include "base/process_stat.h"
#include "observe/observer.h"
#include "record/library_session.h"
#include "record/sessions.h"
#include "record/trace_file.h"
#include "stream/recording_files.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>

#define SEARCH_INTERVAL_NS (100 * TL_MILLISECOND)

enum {
    MOST_GENERATIONS = 64
};

enum member_state {
    HAS_HAD_SESSION = 1,
    AWAITS_SESSION /* it has executed another program, which may come to listen */
};

static void set_member(struct tl_collector *collector, uint32_t pid, enum member_state state)
{
    uint64_t *member = tl_table_put(&collector->members, pid);
    if (member)
        *member = state;
}

static void on_session_end(void *context, const struct tl_target *target,
                           enum tl_session_ending ending)
{
    struct tl_collector *collector = context;
    if (ending == TL_SESSION_RECOVERED)
        tl_record_note(collector->callbacks,
                       "%s ended without finishing the session; its last events were read from its "
                       "buffer, but its rundown is missing",
                       target->name);
    else if (ending != TL_SESSION_FINISHED)
        tl_record_note(collector->callbacks,
                       "%s %s, so its last events and its rundown are missing", target->name,
                       ending == TL_SESSION_CUT ? "ended without finishing the session"
                                                : "did not finish the session in time");
    bool was_cut = ending == TL_SESSION_CUT || ending == TL_SESSION_RECOVERED;
    if (was_cut)
        set_member(collector, target->pid, AWAITS_SESSION);
    /* After a cut, only the outside view can tell whether the process goes on. */
    if (target->pid == collector->target.pid && (!was_cut || !collector->engine.observer))
        tl_engine_stop(&collector->engine, false);
}

/* Should .NET be killed, it cannot list the methods that it had compiled before we came. */
static int add_session(struct tl_collector *collector, const struct tl_target *target,
                       const struct tl_selection *selection, struct tapline_error *error)
{
    if (tl_selection_count(selection) == 0)
        return 0;
    struct tl_session_feed_options options = {target,    &collector->options,
                                              selection, on_session_end,
                                              collector, .purpose = TL_SESSION_MAIN};
    struct tl_feed *feed;
    int result = tl_sessions_start(&options, collector->callbacks, &feed, error);
    if (result < 0)
        return result;
    if (feed->find_runtime && collector->engine.observer && collector->options.rundown)
        feed->fetch = tl_names_fetch_start(target);
    tl_engine_add(&collector->engine, feed);
    return 0;
}

/* Managed frames need the runtime's names even when the events are those of Tapline beside it. */
static int add_names_session(struct tl_collector *collector, struct tl_target target,
                             struct tapline_error *error)
{
    if (!collector->engine.observer || target.kind == TL_TRACER_DOTNET ||
        !tl_target_has_both(&target))
        return 0;
    target.kind = TL_TRACER_DOTNET;
    struct tl_selection selection = {0};
    int result = tl_request_select(&(struct tl_request){.profiles = "cpu"}, target.kind, true,
                                   &selection, error);
    if (result == 0)
        result = add_session(collector, &target, &selection, error);
    tl_selection_free(&selection);
    return result;
}

static void add_library_session(struct tl_collector *collector, const struct tl_target *target)
{
    struct tl_feed *feed;
    struct tapline_error error;
    if (tl_library_session_open(&collector->request, target, false, &feed, &error) < 0)
        tl_record_note(collector->callbacks, "requests and queries are not recorded: %s",
                       error.message);
    else if (feed)
        tl_engine_add(&collector->engine, feed);
}

static int add_sessions(struct tl_collector *collector, const struct tl_target *target,
                        const struct tl_selection *selection, struct tapline_error *error)
{
    set_member(collector, target->pid, HAS_HAD_SESSION);
    int result = add_session(collector, target, selection, error);
    if (result == 0 && target->kind == TL_TRACER_DOTNET)
        add_library_session(collector, target);
    if (result == 0)
        add_names_session(collector, *target, NULL);
    return result;
}

int tl_collector_choose(struct tl_collector *collector, struct tapline_error *error)
{
    struct tl_target *target = &collector->target;
    collector->options = tl_sessions_options(&collector->request);
    collector->options.follows_children = collector->with_children;
    if (!collector->is_saved && !collector->request.rundown)
        collector->options.rundown = false;
    if (!tl_target_listens(target) || collector->ends_with)
        return 0;
    int result =
        tl_sessions_select(&collector->request, collector->engine.observer,
                           !collector->has_chosen_tracer, target, &collector->selection, error);
    if (result == 0 && tl_target_has_both(target) && !collector->has_chosen_tracer)
        tl_record_note(collector->callbacks,
                       "%s has two tracers; this is its %s one, and --tracer picks the other",
                       target->name, target->kind == TL_TRACER_DOTNET ? "dotnet" : "tapline");
    return result;
}

/* Events that are only printed are the process's own, unless the request names more. */
static int observe(struct tl_collector *collector, struct tapline_error *error)
{
    const struct tl_request *request = &collector->request;
    const struct tl_target *target = &collector->target;
    unsigned needs = tl_request_needs(request);
    if (!(needs & TL_NEEDS_OUTSIDE) ||
        (!collector->is_saved && tl_request_is_default(request) && tl_target_listens(target)))
        return 0;
    if (!target->pid)
        return tl_fail(error, -ESRCH, "%s is outside this PID namespace", target->name);
    return tl_engine_observe(&collector->engine, target->pid, false, needs, error);
}

int tl_collector_start(struct tl_collector *collector, struct tapline_error *error)
{
    const struct tl_target *target = &collector->target;
    struct tl_engine *engine = &collector->engine;
    struct tapline_guid id = tl_recording_id_new();
    engine->callbacks = collector->callbacks;
    engine->retention = collector->request.retention;
    engine->labels = &collector->request.labels;
    tl_engine_prepare(engine, &id);

    struct tapline_error blindness;
    int observed = observe(collector, &blindness);
    int result = tl_collector_choose(collector, error);
    if (result < 0)
        return result;
    if (observed < 0 && tl_selection_count(&collector->selection) == 0)
        return tl_fail(error, -EPERM, "%s", blindness.message);
    if (observed < 0)
        tl_record_note(collector->callbacks, "CPU time and waits are not recorded: %s",
                       blindness.message);
    if (collector->request.providers && !tl_target_listens(target))
        tl_record_note(collector->callbacks,
                       "%s has no diagnostics socket, so it is recorded from outside alone",
                       target->name);
    engine->wants_rundown = collector->options.rundown;
    if (tl_target_listens(target) && !collector->ends_with)
        result = add_sessions(collector, target, &collector->selection, error);
    /* Starting .NET's sessions takes tenths of a second, whose waits we would not have looked at.
     */
    if (result == 0 && engine->observer)
        result = tl_observer_begin(engine->observer, target->pid, error);
    if (result == 0)
        result = collector->signal_descriptor = tl_stop_signals_catch(error);
    return TL_MIN(result, 0);
}

static bool is_descendant(uint32_t pid, uint32_t ancestor)
{
    struct tl_process_stat process = {.parent = pid};
    for (unsigned depth = 0; depth < MOST_GENERATIONS && process.parent; depth++) {
        if (process.parent == ancestor)
            return true;
        tl_process_stat_read(process.parent, &process);
    }
    return false;
}

/* A worker may well end before its session starts, which is no news. One that the first search did
 * not find began to listen during the recording, and nothing has counted its events since. */
static void admit(struct tl_collector *collector, const struct tl_attachable *process)
{
    struct tl_target target;
    tl_target_aim(&target, process);
    if (collector->has_chosen_tracer && process->sockets[collector->target.kind])
        target.kind = collector->target.kind;
    struct tl_selection selection = {0};
    struct tapline_error error;
    set_member(collector, target.pid, HAS_HAD_SESSION);
    int result = tl_sessions_select(&collector->request, collector->engine.observer,
                                    !collector->has_chosen_tracer, &target, &selection, &error);
    if (collector->has_searched && (result < 0 || tl_selection_count(&selection)))
        collector->engine.info.missing |= TL_MISSING_UNATTACHED;
    if (result == 0)
        result = add_sessions(collector, &target, &selection, &error);
    if (result < 0 && tl_process_stat_read(target.pid, &(struct tl_process_stat){0}) == 0) {
        tl_record_note(collector->callbacks, "%s", error.message);
        collector->engine.info.missing |= TL_MISSING_CHILD;
    }
    tl_selection_free(&selection);
}

/* Pids are used again. What a removal moves past this loop goes the next time. */
static void forget_ended_members(struct tl_table *members)
{
    for (size_t i = 0; i < members->capacity; i++)
        if (members->slots[i].used && kill((pid_t)members->slots[i].key, 0) < 0 && errno == ESRCH)
            tl_table_remove(members, members->slots[i].key);
}

static void search(struct tl_collector *collector)
{
    uint32_t master = collector->target.pid;
    const uint64_t *state = tl_table_get(&collector->members, master);
    struct tl_attachables found = {0};
    if (collector->with_children)
        tl_attachables_list(&found, NULL);
    else if (state && *state == AWAITS_SESSION)
        tl_attachables_add(&found, master, NULL);
    for (size_t i = 0; i < found.all.count; i++) {
        const struct tl_attachable *process = &found.all.items[i];
        state = tl_table_get(&collector->members, process->pid);
        if (state ? *state == AWAITS_SESSION : is_descendant(process->pid, master))
            admit(collector, process);
    }
    tl_attachables_free(&found);
    collector->has_searched = true;
    if (collector->with_children)
        forget_ended_members(&collector->members);
}

/* The observer's first process is the target. */
static bool is_over(const struct tl_collector *collector)
{
    const struct tl_engine *engine = &collector->engine;
    const struct tl_processes *observed =
        engine->observer ? tl_observer_source(engine->observer)->info.processes : NULL;
    return engine->feeds.count == 0 ||
           (observed && tl_processes_count(observed) && tl_processes_at(observed, 0)->ended_ns) ||
           (collector->ends_with && !tl_trace_file_is_being_written(collector->ends_with));
}

static void steer(struct tl_collector *collector, bool has_signal, uint64_t end_ns)
{
    struct tl_engine *engine = &collector->engine;
    uint64_t now_ns = tl_clock_now();
    if (engine->phase != TL_ENGINE_RUNNING) {
        collector->stop_ns = collector->stop_ns ? collector->stop_ns : now_ns;
        if (has_signal && now_ns > collector->stop_ns + TL_SIGNAL_ECHO_NS)
            tl_engine_stop(engine, true);
    } else if (has_signal || now_ns >= end_ns) {
        collector->stop_ns = now_ns;
        tl_engine_stop(engine, false);
    } else if (now_ns >= collector->next_search_ns) {
        collector->next_search_ns = now_ns + SEARCH_INTERVAL_NS;
        if (is_over(collector))
            tl_engine_stop(engine, false);
        else
            search(collector);
    }
}

int tl_collector_run(struct tl_collector *collector, struct tl_sink *sink,
                     struct tapline_error *error)
{
    struct tl_engine *engine = &collector->engine;
    uint64_t duration_ns = collector->request.duration_ns;
    uint64_t end_ns = duration_ns ? tl_clock_now() + duration_ns : TL_NEVER;
    engine->sink = sink;
    int result = tl_engine_open(engine, collector->target.pid, error);
    while (result == 0 && tl_engine_is_busy(engine)) {
        struct pollfd signals = {.fd = collector->signal_descriptor, .events = POLLIN};
        tl_engine_wait(engine, &signals, 1, engine->phase == TL_ENGINE_RUNNING ? end_ns : TL_NEVER);
        steer(collector, signals.revents && tl_stop_signals_take(signals.fd), end_ns);
        tl_engine_advance(engine);
    }
    if (result < 0 && sink)
        tl_sink_close(sink);
    if (result == 0)
        result = tl_engine_finish(engine, error);
    if (result == 0 && engine->info.missing & TL_MISSING_UNATTACHED)
        tl_record_note(collector->callbacks,
                       "%s, and its events from then are not counted as lost; 'tapline run' "
                       "records those too",
                       tl_missing_cause(TL_MISSING_UNATTACHED));
    return result;
}

void tl_collector_close(struct tl_collector *collector)
{
    tl_engine_close(&collector->engine);
    tl_selection_free(&collector->selection);
    tl_table_free(&collector->members);
}

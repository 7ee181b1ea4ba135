#include "tracer/session/session.h"

#include "base/error.h"
#include "base/guid.h"
#include "stream/recording_files.h"
#include "tracer/host/copies.h"
#include "tracer/host/fork_restart.h"
#include "tracer/host/host.h"
#include "tracer/host/lifecycle.h"
#include "tracer/host/relay.h"
#include "tracer/notices.h"
#include "tracer/sampler/sampler.h"
#include "tracer/session/finish.h"
#include "tracer/session/fork.h"
#include "tracer/session/keywords.h"
#include "tracer/session/start.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define DEFAULT_BUFFER_BYTES (UINT64_C(256) << 20)

static void prepare_once(void)
{
    static struct tl_lifecycle_hooks hooks = {.after_fork = tl_sessions_after_fork,
                                              .before_exit = tl_sessions_run_down,
                                              .at_exit = tl_sessions_finish};
    tl_lifecycle_register(&hooks);
    tl_host.has_cycles = tl_clock_has_cycles();
    tl_threads_prepare_barrier();
}

static void prepare_process(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_once);
    tl_fork_restart_finish();
}

static int take_slot(struct tapline_session *session, struct tapline_error *error)
{
    tl_registry_lock();
    tl_sessions_free_released();
    unsigned slot = 0;
    while (slot < TAPLINE_MAX_SESSIONS && tl_registry.sessions[slot])
        slot++;
    if (slot < TAPLINE_MAX_SESSIONS) {
        tl_registry.sessions[slot] = session;
        session->recorder.slot = slot;
        session->id = tl_session_new_id();
        tl_recorder_clear_unattributed(slot);
        tl_listener_vacate(slot);
    }
    tl_registry_unlock();
    return slot < TAPLINE_MAX_SESSIONS
               ? 0
               : tl_fail(error, -EMFILE, "%d sessions are running already", TAPLINE_MAX_SESSIONS);
}

/* A child that cannot record has nowhere to say so but in its parent's trace. */
static int share_with_children(struct tl_drain_plan *plan, struct tapline_error *error)
{
    if ((!plan->path || plan->name) && !plan->follows_children)
        return 0;
    void *shared =
        mmap(NULL, sizeof *plan->family, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    plan->family_head = tl_host.pid;
    plan->family = shared == MAP_FAILED ? NULL : shared;
    return plan->family ? 0 : tl_fail_memory(error);
}

static int start(struct tapline_session *session, struct tapline_error *error)
{
    int result = share_with_children(&session->plan, error);
    if (result == 0)
        result = take_slot(session, error);
    if (result < 0)
        return result;
    if (session->listener)
        session->plan.listener = tl_listener_start(session->listener, &session->recorder);
    result = tl_session_start_drain(session, error);

    unsigned slot = session->recorder.slot;
    tl_registry_lock();
    if (result == 0) {
        tl_session_begin_recording(session);
        tl_notices_deliver_for_session(slot, TL_NEVER);
        tl_keywords_check_session(session);
    } else {
        tl_registry.sessions[slot] = NULL;
    }
    tl_registry_unlock();
    return result;
}

/* A child uses the path again, perhaps from another directory. */
static const char *keep_path(struct tl_arena *arena, const char *path)
{
    char directory[PATH_MAX];
    if (!path || path[0] == '/' || !getcwd(directory, sizeof directory))
        return path ? tl_arena_string(arena, path) : NULL;
    size_t size = strlen(directory) + strlen(path) + 2;
    char *absolute = tl_arena_alloc(arena, size, 1);
    if (absolute)
        snprintf(absolute, size, "%s/%s", directory[1] ? directory : "", path);
    return absolute;
}

/* Registering a provider uses the destinations' descriptors, which are in the host's table. */
static void offer_sampler(void *selection)
{
    tl_sampler_offer(selection);
}

int tl_session_open(struct tl_session_plan *plan, struct tapline_session **out,
                    struct tapline_error *error)
{
    struct tapline_session *session = calloc(1, sizeof *session);
    if (!session) {
        tl_selection_free(&plan->selection);
        tl_listener_free(plan->listener);
        return tl_fail_memory(error);
    }
    session->selection = plan->selection;
    plan->selection = (struct tl_selection){0};
    if (plan->client) {
        session->client = tl_arena_string(&session->selection.arena, plan->client);
        session->rules_warned = UINT64_MAX;
    }
    if (!plan->drain.buffer_bytes)
        plan->drain.buffer_bytes = DEFAULT_BUFFER_BYTES;
    if (tl_guid_is_zero(&plan->drain.recording_id))
        plan->drain.recording_id = tl_recording_id_new();
    session->stacks = plan->stacks;
    session->listener = plan->listener;
    session->plan = plan->drain;
    session->plan.late_marks = &session->late_marks;
    session->plan.path = keep_path(&session->selection.arena, plan->drain.path);
    session->plan.buffer_directory =
        keep_path(&session->selection.arena, plan->drain.buffer_directory);
    session->plan.fallback_directory =
        keep_path(&session->selection.arena, plan->drain.fallback_directory);
    atomic_init(&session->recorder.when_full,
                plan->when_full ? plan->when_full : TAPLINE_WHEN_FULL_WAIT);

    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    prepare_process();
    tl_relay_call(offer_sampler, &session->selection);
    int result = session->selection.arena.failed ? tl_fail_memory(error) : start(session, error);
    if (result == 0)
        *out = session;
    else
        tl_session_free(session);
    pthread_setcancelstate(cancel_state, NULL);
    return result;
}

const char *tapline_session_path(const struct tapline_session *session)
{
    TL_FOLLOW(tapline_session_path, (session));
    tl_fork_restart_finish();
    return session ? session->drain.sink.path : "";
}

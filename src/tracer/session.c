#include "tracer/session.h"

#include "base/error.h"
#include "tracer/code_catalog.h"
#include "tracer/complain.h"
#include "tracer/copies.h"
#include "tracer/dormancy.h"
#include "tracer/host_side.h"
#include "tracer/interest.h"
#include "tracer/notices.h"
#include "tracer/process.h"
#include "tracer/sampler.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#define DEFAULT_BUFFER_BYTES (UINT64_C(256) << 20)

/* A thread that is suspended within a fire call may stay there for good. */
enum {
    LEAVE_PATIENCE_MS = 100
};

static uint64_t sessions_opened;

uint64_t tl_session_new_id(void)
{
    return ++sessions_opened;
}

static void free_session(struct tapline_session *session)
{
    tl_buffer_unmap(&session->recorder.buffer);
    tl_selection_free(&session->selection);
    tl_listener_free(session->listener);
    free(session);
}

/* A session keeps its slot and its buffer for as long as a thread may touch them. */
static void free_released_sessions(void)
{
    for (unsigned slot = 0; slot < TAPLINE_MAX_SESSIONS; slot++) {
        struct tapline_session *session = tl_registry.sessions[slot];
        if (session && session->is_released && !session->users &&
            (session->is_dormant || (tl_drain_has_ended(&session->drain) &&
                                     tl_recorder_detach_threads(&session->recorder)))) {
            tl_registry.sessions[slot] = NULL;
            free_session(session);
        }
    }
}

static int take_slot(struct tapline_session *session, struct tapline_error *error)
{
    tl_registry_lock();
    free_released_sessions();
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

static void stop_selecting(struct tapline_session *session)
{
    session->is_selecting = false;
    tl_interest_update_sessions(TL_BIT(session->recorder.slot));
    tl_recorder_end_waits(&session->recorder);
}

static void on_output_failure(struct tl_drain *drain, const char *reason)
{
    struct tapline_session *session = TL_CONTAINER_OF(drain, struct tapline_session, drain);
    tl_recorder_end_waits(&session->recorder); /* first, since a waiter may hold the lock */
    tl_registry_lock();
    stop_selecting(session);
    tl_registry_unlock();
    if (session->client)
        shutdown(drain->sink.descriptor, SHUT_RDWR);
    else
        tl_complain("%s; recording has stopped", reason);
}

int tl_session_start_drain(struct tapline_session *session, struct tapline_error *error)
{
    return tl_drain_start(&session->drain, &session->recorder, &session->plan, on_output_failure,
                          error);
}

void tl_session_begin_selecting(struct tapline_session *session)
{
    if (session->stacks != TAPLINE_SWITCH_OFF)
        tl_code_catalog_start(&session->recorder);
    session->has_started = true;
    session->is_dormant = false;
    session->is_selecting = !atomic_load(&session->recorder.is_closing);
    tl_interest_update_sessions(TL_BIT(session->recorder.slot));
}

void tl_session_end_dormant(struct tapline_session *session, int result)
{
    stop_selecting(session);
    session->is_finishing = session->is_finished = true;
    session->result = result;
}

static int start(struct tapline_session *session, struct tapline_error *error)
{
    int result = take_slot(session, error);
    if (result < 0)
        return result;
    if (session->listener)
        session->plan.listener = tl_listener_start(session->listener, session);
    result = tl_session_start_drain(session, error);

    unsigned slot = session->recorder.slot;
    tl_registry_lock();
    if (result == 0) {
        tl_session_begin_selecting(session);
        tl_notices_deliver_for_session(slot, TL_NEVER);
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
        session->rules_reported = UINT64_MAX;
    }
    if (!plan->drain.buffer_bytes)
        plan->drain.buffer_bytes = DEFAULT_BUFFER_BYTES;
    session->buffer_bytes = plan->drain.buffer_bytes;
    session->stacks = plan->stacks;
    session->listener = plan->listener;
    session->skips_rundown = plan->drain.skips_rundown = plan->skips_rundown;
    session->plan = plan->drain;
    session->plan.path = keep_path(&session->selection.arena, plan->drain.path);
    session->plan.buffer_directory =
        keep_path(&session->selection.arena, plan->drain.buffer_directory);
    atomic_init(&session->recorder.when_full,
                plan->when_full ? plan->when_full : TAPLINE_WHEN_FULL_WAIT);

    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    tl_process_prepare_for_sessions();
    tl_dormancy_wake_fully();
    tl_host_side_run(offer_sampler, &session->selection);
    int result = session->selection.arena.failed ? tl_fail_memory(error) : start(session, error);
    if (result == 0) {
        *out = session;
        tl_sessions_report_unknown_keywords();
    } else {
        free_session(session);
    }
    pthread_setcancelstate(cancel_state, NULL);
    return result;
}

void tl_session_run_down(struct tapline_session *session)
{
    unsigned slot = session->recorder.slot;
    if (session->skips_rundown || !session->is_selecting || session->has_run_down)
        return;
    for (struct tapline_provider *provider = tl_registry.providers; provider;
         provider = provider->next)
        provider->run_down &= ~TL_BIT(slot);
    session->rundowns++;
    tl_interest_update_sessions(TL_BIT(slot));
    tl_notices_deliver_for_session(slot, tl_process_deadline());
    session->rundowns--;
    tl_interest_update_sessions(TL_BIT(slot));
}

/* The last rundown should arrive whole, yet must end: so whatever the mode was, it is now `wait`.
 */
static void run_down(struct tapline_session *session)
{
    atomic_store_explicit(&session->recorder.when_full, TAPLINE_WHEN_FULL_WAIT,
                          memory_order_relaxed);
    tl_session_run_down(session);
    session->has_run_down = true;
}

static void wait_for_threads_to_leave(struct tapline_session *session)
{
    tl_threads_barrier();
    uint64_t deadline_ns = tl_clock_now() + LEAVE_PATIENCE_MS * TL_MILLISECOND;
    while (!tl_recorder_detach_threads(&session->recorder) && tl_clock_now() < deadline_ns)
        nanosleep(&(struct timespec){0, 50000}, NULL);
}

/* These are called with the lock, and drop it while they work. */
static void begin_finishing(struct tapline_session *session)
{
    session->is_finishing = true;
    tl_registry_unlock();
    tl_sessions_report_unknown_keywords();
    tl_registry_lock();
    run_down(session);
    stop_selecting(session);
    tl_registry_unlock();
    wait_for_threads_to_leave(session);
    tl_drain_ask_to_finish(&session->drain);
    tl_registry_lock();
    session->is_drain_asked = true;
    tl_registry_wake();
    tl_notices_deliver_for_session(session->recorder.slot, tl_process_deadline());
}

static void end_finishing(struct tapline_session *session)
{
    session->is_awaited = true;
    tl_registry_unlock();
    if (session->listener)
        tl_listener_abandon(session->listener);
    struct tapline_session_totals totals;
    int result = tl_drain_wait(&session->drain, &totals);
    if (session->listener && result == 0) {
        totals.recorded -= tl_listener_unfetched(session->listener);
        totals.lost += tl_listener_unfetched(session->listener);
    }
    tl_registry_lock();
    session->result = result;
    session->totals = totals;
    session->is_finished = true;
    tl_registry_wake();
}

/* Other threads may have begun either half. */
static void finish(struct tapline_session *session, uint64_t deadline_ns)
{
    while (session->is_restarting)
        if (!tl_registry_wait(deadline_ns))
            return;
    if (session->is_dormant && !session->is_finished)
        tl_session_end_dormant(session, 0);
    if (!session->is_finishing)
        begin_finishing(session);
    while (!session->is_finished) {
        if (session->is_drain_asked && !session->is_awaited)
            end_finishing(session);
        else if (!tl_registry_wait(deadline_ns))
            return;
    }
}

static bool is_on_own_thread(const struct tapline_session *session)
{
    return session->listener && pthread_equal(session->drain.thread, pthread_self());
}

void tapline_listener_stop(struct tapline_session *session)
{
    TL_FOLLOW_VOID(tapline_listener_stop, (session));
    if (!session || session->is_inherited)
        return;
    tl_registry_lock();
    if (!session->is_finishing)
        begin_finishing(session);
    tl_registry_unlock();
}

const char *tapline_session_path(const struct tapline_session *session)
{
    TL_FOLLOW(tapline_session_path, (session));
    tl_dormancy_wake_fully();
    return session ? session->drain.sink.path : "";
}

int tapline_session_close(struct tapline_session *session, struct tapline_session_totals *totals)
{
    TL_FOLLOW(tapline_session_close, (session, totals));
    if (totals)
        *totals = (struct tapline_session_totals){0};
    if (!session || session->is_inherited || !tl_process_is_ours())
        return 0;
    if (is_on_own_thread(session))
        return -EDEADLK;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    tl_registry_lock();
    bool was_finishing = session->is_finishing;
    finish(session, TL_NEVER);
    if (was_finishing) /* the thread that stopped it may still be telling the providers */
        tl_notices_deliver_for_session(session->recorder.slot, tl_process_deadline());
    int result = session->result;
    if (totals)
        *totals = session->totals;
    session->is_released = true;
    free_released_sessions();
    tl_registry_unlock();
    pthread_setcancelstate(cancel_state, NULL);
    return result;
}

/* A session that is still starting is its opener's alone. */
static uint64_t hold_unfinished_sessions(void)
{
    uint64_t slots = 0;
    for (unsigned slot = 0; slot < TAPLINE_MAX_SESSIONS; slot++) {
        struct tapline_session *session = tl_registry.sessions[slot];
        if (session && session->has_started && !session->is_finished) {
            session->users++;
            slots |= TL_BIT(slot);
        }
    }
    return slots;
}

/* All outputs finish side by side, so that several stalled ones hold the exit no longer than one.
 * A listener that is fetched from only stops, since some thread may have borrowed an event. */
static void finish_together(uint64_t slots)
{
    TL_EACH_BIT (slot, slots)
        if (!tl_registry.sessions[slot]->is_finishing)
            begin_finishing(tl_registry.sessions[slot]);
    uint64_t deadline_ns = tl_clock_now() + TL_DRAIN_PATIENCE_MS * TL_MILLISECOND;
    TL_EACH_BIT (slot, slots) {
        struct tapline_session *session = tl_registry.sessions[slot];
        if (!is_on_own_thread(session) && !tl_listener_is_fetched(session->listener))
            finish(session, deadline_ns);
        else if (!session->is_awaited)
            tl_drain_detach(&session->drain);
    }
}

/* Listeners end here too: later, their callbacks would meet the host's state destroyed. */
void tl_sessions_run_down(void)
{
    uint64_t listeners = 0;
    tl_registry_lock();
    TL_EACH_BIT (slot, hold_unfinished_sessions()) {
        struct tapline_session *session = tl_registry.sessions[slot];
        if (!session->is_finishing) {
            run_down(session);
            tl_notices_deliver_for_session((unsigned)slot, tl_process_deadline());
        }
        listeners |= session->listener ? TL_BIT(slot) : 0;
    }
    finish_together(listeners);
    tl_registry_unlock();
}

void tl_sessions_finish(void)
{
    tl_registry_lock();
    finish_together(hold_unfinished_sessions());
    tl_registry_unlock();
}

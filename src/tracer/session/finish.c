/* A session's end: rundown, and then finishing in two halves. The first stops the events and asks
 * the drain for its last pass; the second waits for that. A close, a stop, a trigger and the exit
 * may each begin either half, on different threads. */
#include "tracer/host/copies.h"
#include "tracer/host/process.h"
#include "tracer/interest.h"
#include "tracer/local.h"
#include "tracer/notices.h"
#include "tracer/session/session.h"

#include <errno.h>
#include <time.h>

/* A thread that is suspended within a fire call may stay there for good. */
enum {
    LEAVE_PATIENCE_MS = 100
};

void tl_session_run_down(struct tapline_session *session)
{
    unsigned slot = session->recorder.slot;
    if (session->plan.skips_rundown || !session->is_selecting || session->has_run_down)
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
    tl_session_stop_selecting(session);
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
        else if (!tl_notices_wait(deadline_ns))
            return;
    }
}

static bool is_on_own_thread(const struct tapline_session *session)
{
    return session->listener && pthread_equal(session->drain.thread, pthread_self());
}

void tl_session_stop(struct tapline_session *session)
{
    tl_registry_lock();
    if (!session->is_finishing)
        begin_finishing(session);
    tl_registry_unlock();
}

void tapline_listener_stop(struct tapline_session *session)
{
    TL_FOLLOW_VOID(tapline_listener_stop, (session));
    if (session && !session->is_inherited && !tl_local_is_interrupted())
        tl_session_stop(session);
}

static int finish_and_release(struct tapline_session *session,
                              struct tapline_session_totals *totals)
{
    bool was_finishing = session->is_finishing;
    finish(session, TL_NEVER);
    if (was_finishing) /* the thread that stopped it may still be telling the providers */
        tl_notices_deliver_for_session(session->recorder.slot, tl_process_deadline());
    int result = session->result;
    if (totals)
        *totals = session->totals;
    session->is_released = true;
    tl_sessions_free_released();
    return result;
}

int tapline_session_close(struct tapline_session *session, struct tapline_session_totals *totals)
{
    TL_FOLLOW(tapline_session_close, (session, totals));
    if (totals)
        *totals = (struct tapline_session_totals){0};
    if (!session || session->is_inherited || !tl_process_is_ours())
        return 0;
    if (is_on_own_thread(session) || tl_local_is_interrupted())
        return -EDEADLK;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    tl_registry_lock();
    int result = tl_notices_is_telling_of(session->recorder.slot)
                     ? -EDEADLK
                     : finish_and_release(session, totals);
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

#include "tracer/session/fork.h"

#include "tracer/host/fork_restart.h"
#include "tracer/host/warning.h"
#include "tracer/interest.h"
#include "tracer/notices.h"
#include "tracer/session/finish.h"
#include "tracer/session/start.h"

static struct tapline_session *disowned; /* a list, since the host may hold their handles */

static uint64_t dormant_slots; /* as they were at the fork, and what they have of the parent: */
static struct {
    struct tl_fork_family *family;
    struct tl_late_marks late_marks;
} parents[TAPLINE_MAX_SESSIONS];

/* Of the ancestors' sessions whose clients follow children. */
static struct tl_fork_family *followers[TAPLINE_MAX_SESSIONS];
static uint64_t followed_slots;

/* A parent that still records takes it from the family into whichever file it has by then. */
static void mark_as_missing(unsigned slot)
{
    atomic_fetch_or(&parents[slot].family->missing, TL_MISSING_CHILD);
    tl_late_marks_add(&parents[slot].late_marks, TL_MISSING_CHILD);
}

/* Memory of the parent's threads is listed here, so that a leak checker in the child accepts it. */
static void *volatile forgotten[6 * TAPLINE_MAX_SESSIONS];
static size_t forgotten_count;

static void forget(void *memory)
{
    if (memory)
        forgotten[forgotten_count++ % TL_COUNT_OF(forgotten)] = memory;
}

static bool passes_to_child(const struct tapline_session *session)
{
    if (!session->plan.path || session->plan.name)
        return false;
    return session->phase == TL_SESSION_DORMANT || session->phase == TL_SESSION_RESTARTING ||
           (session->phase == TL_SESSION_RECORDING && session->drain.sink.is_file);
}

/* What the parent's threads owned is forgotten rather than freed: they may have been changing it.
 */
static void make_dormant(struct tapline_session *session)
{
    uint32_t when_full = atomic_load(&session->recorder.when_full);
    session->recorder =
        (struct tl_recorder){.slot = session->recorder.slot, .when_full = when_full};
    forget(session->drain.source);
    forget(session->drain.output);
    forget(session->drain.triggers.watch);
    forget(session->drain.triggers.passive_source);
    forget(session->drain.oldest.entries.items);
    session->drain = (struct tl_drain){0};
    session->id = tl_session_new_id();
    session->references = session->rundowns = 0;
    session->is_copying = false;
    session->phase = TL_SESSION_DORMANT;
    tl_recorder_clear_unattributed(session->recorder.slot);
}

/* A process that never had a file of its own passes on its parent's. */
static void keep_parent(struct tapline_session *session)
{
    unsigned slot = session->recorder.slot;
    parents[slot].family = session->plan.family;
    void *head = atomic_exchange(&session->late_marks.head, NULL);
    if (!head)
        return;
    tl_late_marks_unmap(&parents[slot].late_marks);
    parents[slot].late_marks.head = head;
}

static void disown(struct tapline_session *session, bool is_within_fire)
{
    if (is_within_fire)
        tl_buffer_replace_after_fork(&session->recorder.buffer);
    tl_late_marks_unmap(&session->late_marks);
    atomic_store(&session->recorder.is_closing, true);
    session->phase = TL_SESSION_INHERITED;
    session->next_inherited = disowned;
    disowned = session;
    tl_registry.sessions[session->recorder.slot] = NULL;
}

/* Needs the lock, and drops it meanwhile. */
static void restart(struct tapline_session *session)
{
    struct tapline_error error;
    tl_session_enter(session, TL_SESSION_RESTARTING);
    tl_registry_unlock();
    int result = tl_session_start_drain(session, &error);
    if (result < 0)
        tl_warn("%s; this child process is not recording", error.message);
    if (result < 0)
        mark_as_missing(session->recorder.slot);
    tl_late_marks_unmap(&parents[session->recorder.slot].late_marks);
    tl_registry_lock();
    if (result == 0)
        tl_session_begin_recording(session);
    else
        tl_session_end_dormant(session, result);
}

static void restart_all(void)
{
    tl_registry_lock();
    for (unsigned slot = 0; slot < TAPLINE_MAX_SESSIONS; slot++)
        if (tl_registry.sessions[slot] && tl_registry.sessions[slot]->phase == TL_SESSION_DORMANT)
            restart(tl_registry.sessions[slot]);
    tl_registry_unlock();
}

static void announce_all(void)
{
    tl_registry_lock();
    TL_EACH_BIT (slot, dormant_slots)
        tl_notices_deliver_for_session((unsigned)slot, TL_NEVER);
    tl_registry_unlock();
}

/* The events are counted should a later attempt succeed, but there may be none. */
static void mark_all_as_missing(void)
{
    TL_EACH_BIT (slot, dormant_slots)
        mark_as_missing((unsigned)slot);
}

/* A client can attach only once the child's first event has started its server, and never finds a
 * child that ends soon after. So the child itself marks the trace, through its ancestor. */
static void mark_as_unattached(void)
{
    TL_EACH_BIT (slot, followed_slots)
        atomic_fetch_or(&followers[slot]->missing, TL_MISSING_UNATTACHED);
}

static void keep_follower(const struct tapline_session *session)
{
    if (!session->plan.follows_children || !session->plan.family)
        return;
    followers[session->recorder.slot] = session->plan.family;
    followed_slots |= TL_BIT(session->recorder.slot);
}

void tl_sessions_after_fork(bool is_within_fire)
{
    static struct tl_fork_restart marking = {.start = mark_as_unattached,
                                             .on_no_thread = mark_as_unattached};
    static struct tl_fork_restart request = {
        .start = restart_all, .announce = announce_all, .on_no_thread = mark_all_as_missing};
    dormant_slots = 0;
    uint64_t slots = 0;
    for (unsigned slot = 0; slot < TAPLINE_MAX_SESSIONS; slot++) {
        struct tapline_session *session = tl_registry.sessions[slot];
        if (!session)
            continue;
        slots |= TL_BIT(slot);
        keep_follower(session);
        if (is_within_fire || !passes_to_child(session)) {
            disown(session, is_within_fire);
        } else {
            make_dormant(session);
            dormant_slots |= TL_BIT(slot);
            keep_parent(session);
        }
    }
    tl_interest_update_sessions(slots);
    if (dormant_slots)
        tl_fork_restart_request(&request);
    if (followed_slots)
        tl_fork_restart_request(&marking);
}

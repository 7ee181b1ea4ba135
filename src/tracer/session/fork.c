/* What becomes of sessions in a forked child. One that writes a file stays, under the same handle,
 * but is dormant until it is restarted in a file of the child's own. The others are the parent's,
 * and so is a detached one: stopping that must not leave the children recording. */
#include "tracer/host/complain.h"
#include "tracer/interest.h"
#include "tracer/notices.h"
#include "tracer/session/session.h"

#include <sys/mman.h>

static struct tapline_session *disowned; /* a list, since the host may hold their handles */

/* Only so that a leak checker in the child still sees who owns these. */
static void *volatile forgotten[6 * TAPLINE_MAX_SESSIONS];
static size_t forgotten_count;

static void forget(void *memory)
{
    if (memory)
        forgotten[forgotten_count++ % TL_COUNT_OF(forgotten)] = memory;
}

static bool passes_to_child(const struct tapline_session *session)
{
    return session->plan.path && !session->plan.name && session->is_selecting &&
           !session->is_finishing && !session->has_run_down &&
           (session->is_dormant || session->drain.sink.is_file);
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
    forget(session->drain.long_session.watch);
    forget(session->drain.long_session.spectator);
    forget(session->drain.oldest.entries.data);
    session->drain = (struct tl_drain){0};
    session->id = tl_session_new_id();
    session->users = session->rundowns = 0;
    session->is_copying = session->is_restarting = session->has_started = false;
    session->is_dormant = true;
    tl_recorder_clear_unattributed(session->recorder.slot);
}

static void disown(struct tapline_session *session, bool keep_writable)
{
    const struct tl_buffer *buffer = &session->recorder.buffer;
    if (keep_writable && buffer->header)
        (void)!mmap(buffer->header, buffer->size, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0);
    atomic_store(&session->recorder.is_closing, true);
    session->is_inherited = true;
    session->next_inherited = disowned;
    disowned = session;
    tl_registry.sessions[session->recorder.slot] = NULL;
}

bool tl_sessions_after_fork(bool keep_writable)
{
    bool has_dormant = false;
    uint64_t slots = 0;
    for (unsigned slot = 0; slot < TAPLINE_MAX_SESSIONS; slot++) {
        struct tapline_session *session = tl_registry.sessions[slot];
        if (!session)
            continue;
        slots |= TL_BIT(slot);
        if (keep_writable || !passes_to_child(session)) {
            disown(session, keep_writable);
        } else {
            make_dormant(session);
            has_dormant = true;
        }
    }
    tl_interest_update_sessions(slots);
    return has_dormant;
}

static void restart(struct tapline_session *session)
{
    struct tapline_error error;
    session->users++;
    session->is_restarting = true;
    tl_registry_unlock();
    int result = tl_session_start_drain(session, &error);
    if (result < 0)
        tl_complain("%s; this child process is not recording", error.message);
    tl_registry_lock();
    session->users--;
    session->is_restarting = false;
    if (result == 0)
        tl_session_begin_selecting(session);
    else
        tl_session_end_dormant(session, result);
    tl_registry_wake();
}

uint64_t tl_sessions_restart(void)
{
    uint64_t slots = 0;
    tl_registry_lock();
    for (unsigned slot = 0; slot < TAPLINE_MAX_SESSIONS; slot++) {
        struct tapline_session *session = tl_registry.sessions[slot];
        if (session && session->is_dormant && session->is_selecting) {
            restart(session);
            slots |= TL_BIT(slot);
        }
    }
    tl_registry_unlock();
    return slots;
}

void tl_sessions_announce(uint64_t slots)
{
    tl_registry_lock();
    TL_EACH_BIT (slot, slots)
        tl_notices_deliver_for_session((unsigned)slot, TL_NEVER);
    tl_registry_unlock();
}

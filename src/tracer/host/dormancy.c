#include "tracer/host/dormancy.h"

#include "base/futex.h"
#include "tracer/host/copies.h"
#include "tracer/host/library_thread.h"
#include "tracer/host/parking.h"
#include "tracer/host/process.h"
#include "tracer/interest.h"
#include "tracer/local.h"
#include "tracer/sampler/sampler.h"
#include "tracer/server/server.h"
#include "tracer/session/session.h"

#include <errno.h>
#include <limits.h>
#include <tapline/hooks.h>
#include <time.h>

/* The waking thread may need a lock that the firing one holds. */
#define PATIENCE_NS (2 * TL_SECOND)

/* More CPU time than a child takes on its way to exec. */
#define BUSY_NS (10 * TL_MILLISECOND)

enum state {
    AWAKE,
    DORMANT,
    WAKING
};

_Atomic uint32_t tl_dormancy;

static _Atomic uint64_t impatient_from_ns;
static bool wants_server; /* under the registry's lock */

static void set_wants_server(bool wanted)
{
    if (wants_server == wanted)
        return;
    wants_server = wanted;
    for (struct tl_family *family = tl_registry.families; family; family = family->next)
        tl_interest_update_family(family);
}

void tl_dormancy_after_fork(bool has_sessions, bool had_server)
{
    set_wants_server(wants_server || had_server);
    atomic_store(&impatient_from_ns, TL_NEVER);
    atomic_store(&tl_dormancy, has_sessions || wants_server ? DORMANT : AWAKE);
}

bool tl_dormancy_wants_any_event(void)
{
    return wants_server;
}

static void end_dormancy(void)
{
    atomic_store_explicit(&tl_dormancy, AWAKE, memory_order_release);
    tl_futex_wake(&tl_dormancy, INT_MAX);
}

/* Firing threads go on before the callbacks run, which may well need their locks. */
static void *wake(void *unused)
{
    tl_library_thread_begin("tapline-wake");
    uint64_t slots = tl_sessions_restart();
    tl_registry_lock();
    bool starts_server = wants_server;
    set_wants_server(false);
    tl_registry_unlock();
    if (starts_server)
        tl_server_restart();
    end_dormancy();
    tl_sessions_announce(slots);
    return unused;
}

static bool begin_waking(void)
{
    uint32_t state = DORMANT;
    if (!atomic_compare_exchange_strong(&tl_dormancy, &state, WAKING))
        return false;
    atomic_store(&impatient_from_ns, tl_clock_now() + PATIENCE_NS);
    return true;
}

/* Waking from a timer's signal would need no thread, but could interrupt malloc. */
static void *wake_when_busy(void *unused)
{
    tl_library_thread_begin("tapline-wait");
    const struct timespec busy = {.tv_nsec = BUSY_NS};
    while (clock_nanosleep(CLOCK_PROCESS_CPUTIME_ID, TIMER_ABSTIME, &busy, NULL) == EINTR)
        if (tl_parking_stage() == TL_PARKING_ALL &&
            tl_park(&(struct tl_parking){.resume = wake_when_busy}))
            return unused;
    return begin_waking() ? wake(unused) : unused;
}

void tapline_sample_after_fork(void)
{
    TL_FOLLOW_VOID(tapline_sample_after_fork, ());
    int saved_errno = errno;
    if (atomic_load(&tl_dormancy) == DORMANT && tl_sampler_is_wanted())
        tl_library_thread_start_detached(wake_when_busy, NULL);
    errno = saved_errno;
}

static bool wake_by(bool is_patient)
{
    if (!tl_process_is_ours() || tl_local.is_library_thread)
        return false;
    int saved_errno = errno;
    if (begin_waking() && tl_library_thread_start_detached(wake, NULL) < 0)
        atomic_store(&tl_dormancy, DORMANT);
    uint32_t state;
    while ((state = atomic_load(&tl_dormancy)) == WAKING &&
           (is_patient || tl_clock_now() < atomic_load(&impatient_from_ns)))
        tl_futex_wait(&tl_dormancy, WAKING, tl_clock_now() + PATIENCE_NS / 20);
    errno = saved_errno;
    return state == AWAKE;
}

bool tl_dormancy_wake_slowly(void)
{
    return wake_by(false);
}

void tl_dormancy_wake_fully(void)
{
    if (atomic_load(&tl_dormancy) != AWAKE)
        wake_by(true);
}

#include "record/subscriptions.h"

#include "base/clock.h"
#include "base/text.h"
#include "facts/operations.h"
#include "record/profiles.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* Events take up to about this long to arrive. */
#define LEAST_PATIENCE_NS (250 * TL_MILLISECOND)

/* The messages about one set may come in several batches, and ours looks foreign until its last. */
#define OWN_SET_PATIENCE_NS (2 * TL_SECOND)

/* A session's thread ends before its rundown, and the set is dropped only after that. */
#define MOST_RUNDOWN_NS (10 * TL_SECOND)

/* No event of the provider has it. */
#define UNUSED_KEYWORD UINT64_C(0x40000000)

/* Returns 1 if the thread sends a session's events, or else 0, or -ESRCH once it has gone. Its
 * start is on CLOCK_BOOTTIME, and rounded up. */
static int read_session_thread(uint32_t pid, uint32_t tid, uint64_t *start_ns)
{
    struct tl_task task = tl_task_of(pid, tid, 0);
    struct tl_task_stat stat;
    int result = tl_task_read_stat(&task, &stat);
    if (result < 0)
        return result;
    *start_ns = (stat.start_ticks + 1) * (TL_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
    return strcmp(stat.name, ".NET EventPipe") == 0;
}

/* Watches the sessions that began between those times on CLOCK_BOOTTIME, and returns whether there
 * are any. */
static bool watch_sessions(struct tl_subscriptions *subscriptions, uint64_t from_ns, uint64_t to_ns)
{
    uint32_t pid = subscriptions->target->pid;
    size_t count = subscriptions->watched.count;
    tl_task_ids threads = {0};
    tl_task_list_threads(pid, &threads);
    for (size_t i = 0; i < threads.count; i++) {
        uint64_t start_ns = 0;
        if (read_session_thread(pid, threads.items[i], &start_ns) > 0 && start_ns >= from_ns &&
            start_ns < to_ns)
            TL_VECTOR_PUSH(&subscriptions->watched, threads.items[i]);
    }
    TL_VECTOR_FREE(&threads);
    return subscriptions->watched.count > count;
}

/* A new thread has its creator's name at first, so one that changes its name was no session's. */
static void find_ended_sessions(struct tl_subscriptions *subscriptions, uint64_t now_ns)
{
    tl_task_ids *watched = &subscriptions->watched;
    for (size_t i = watched->count; i--;) {
        int result =
            read_session_thread(subscriptions->target->pid, watched->items[i], &(uint64_t){0});
        if (result == -ESRCH)
            subscriptions->ended_ns = now_ns;
        if (result == -ESRCH || result == 0)
            watched->items[i] = watched->items[--watched->count];
    }
}

static unsigned long needs_in(const char *text)
{
    const char *line = strstr(text, TL_OWN_SUBSCRIPTION);
    return line ? strtoul(line + strlen(TL_OWN_SUBSCRIPTION), NULL, 16) : 0;
}

int tl_subscriptions_watch(struct tl_subscriptions *subscriptions, const struct tl_target *target,
                           const struct tl_selection *selection, struct tl_request_notes *notes,
                           struct tapline_error *error)
{
    const struct tl_rule *rule = tl_selection_next_rule(selection, TL_DIAGNOSTIC_SOURCE, NULL);
    if (!rule)
        return 0;
    struct tapline_filter filter = rule->filter;
    filter.keywords = UNUSED_KEYWORD;
    *subscriptions =
        (struct tl_subscriptions){target, notes, .needs = needs_in(filter.arguments),
                                  .patience_ns = LEAST_PATIENCE_NS, .awaits_own = true};
    watch_sessions(subscriptions, 0, target->found_ns);
    return tl_selection_add(&subscriptions->selection, &filter, error);
}

static void note_displacement(struct tl_subscriptions *subscriptions)
{
    TL_VECTOR_PUSH(&subscriptions->notes->waiting,
                   (struct tl_request_note){.kind = TL_NOTE_DISPLACED});
}

/* The old session ends first, since its end would drop the new set too. If renewing does not help,
 * as with a host that never tells routes, it is tried ever more rarely. */
static void renew(struct tl_subscriptions *subscriptions)
{
    tl_side_session_drain(&subscriptions->renewal);
    if (subscriptions->renewal.is_starting)
        return;
    if (!subscriptions->is_displaced)
        note_displacement(subscriptions);
    tl_side_session_end(&subscriptions->renewal);
    tl_side_session_start_soon(&subscriptions->renewal, subscriptions->target,
                               &tl_selection_rule(&subscriptions->selection, 0)->filter);
    subscriptions->patience_ns *= 2;
    subscriptions->awaits_own = true;
    find_ended_sessions(subscriptions, 0);
    subscriptions->ended_ns = 0;
}

/* The provider reads a set from its last line to its first, so the last message decides. */
static void take_message(struct tl_subscriptions *subscriptions, const struct tapline_event *event,
                         uint64_t time_ns)
{
    char text[64];
    tl_event_first_text(event, text, sizeof text);
    if (!tl_text_has_prefix(text, "DiagnosticSource: "))
        return;
    subscriptions->is_displaced = subscriptions->needs & ~needs_in(text);
    subscriptions->changed_ns = tl_clock_now();
    subscriptions->set_ns = time_ns;
    if (subscriptions->is_displaced) {
        subscriptions->is_own = false;
    } else if (subscriptions->awaits_own) {
        subscriptions->is_own = true;
        subscriptions->awaits_own = false;
    }
}

/* Is another tool's set in place, as far as is known? */
static bool yields(const struct tl_subscriptions *subscriptions)
{
    return subscriptions->is_displaced &&
           (subscriptions->changed_ns || subscriptions->watched.count);
}

/* A request's route is told just before its Stop, but any pause may come between the two. */
static bool stops_in_silence(const struct tl_subscriptions *subscriptions, uint64_t since_ns,
                             uint64_t time_ns)
{
    return since_ns <= subscriptions->stopped_ns && time_ns > since_ns + subscriptions->patience_ns;
}

static void take_stop(struct tl_subscriptions *subscriptions, uint64_t time_ns)
{
    bool expects_route = subscriptions->needs & TL_NEEDS_REQUESTS && !yields(subscriptions);
    if (expects_route && stops_in_silence(subscriptions, subscriptions->heard_ns, time_ns)) {
        subscriptions->heard_ns = subscriptions->routed_ns = time_ns;
        renew(subscriptions);
    } else if (expects_route && !subscriptions->lacks_routes &&
               stops_in_silence(subscriptions, subscriptions->routed_ns, time_ns)) {
        subscriptions->lacks_routes = true;
        note_displacement(subscriptions);
    }
    subscriptions->stopped_ns = time_ns;
}

static void take_sign(struct tl_subscriptions *subscriptions, const char *name, uint64_t time_ns)
{
    subscriptions->heard_ns = TL_MAX(subscriptions->heard_ns, time_ns);
    subscriptions->patience_ns = LEAST_PATIENCE_NS;
    if (strcmp(name, "ActivityStart") == 0 || strcmp(name, "ActivityStop") == 0)
        return;
    subscriptions->routed_ns = TL_MAX(subscriptions->routed_ns, time_ns);
    subscriptions->lacks_routes = false;
}

/* Events of another tool's set count as signs too, so that it is left in place. */
void tl_subscriptions_take(struct tl_subscriptions *subscriptions,
                           const struct tapline_event *event, uint64_t time_ns)
{
    const struct tapline_schema *schema = event->schema;
    if (!subscriptions->target)
        return;
    if (strcmp(schema->provider, TL_DIAGNOSTIC_SOURCE) == 0) {
        if (strcmp(schema->name, TL_SUBSCRIPTION_MESSAGE) == 0) {
            take_message(subscriptions, event, time_ns);
        } else if (strcmp(schema->name, TL_NEW_LISTENER) != 0) {
            take_sign(subscriptions, schema->name, time_ns);
        }
    } else if (strcmp(schema->name, "RequestStop") == 0 &&
               strcmp(schema->provider, TL_ASPNET_HOSTING) == 0) {
        take_stop(subscriptions, time_ns);
    }
}

/* A set that is not ours belongs to a session whose thread starts soon after it was made. */
static bool watch_owner_of_set(struct tl_subscriptions *subscriptions)
{
    uint64_t set_ns = subscriptions->set_ns + (tl_clock_read(CLOCK_BOOTTIME) - tl_clock_now());
    return watch_sessions(subscriptions, set_ns, TL_NEVER);
}

/* If another's set has no session, that has ended already or has yet to start. Older sessions are
 * no longer watched, or two recorders would answer each other's renewals for ever. */
static void judge_new_set(struct tl_subscriptions *subscriptions, uint64_t now_ns)
{
    if (subscriptions->is_displaced)
        note_displacement(subscriptions);
    if (!subscriptions->is_own) {
        subscriptions->watched.count = 0;
        subscriptions->ended_ns = watch_owner_of_set(subscriptions) ? 0 : now_ns;
    }
    subscriptions->changed_ns = 0;
    subscriptions->is_own = subscriptions->awaits_own = false;
}

/* After a session has ended, the first silence is taken for a drop, unless events have gone on for
 * so long that the set must have outlived it. */
static void judge_ended_session(struct tl_subscriptions *subscriptions, uint64_t now_ns)
{
    bool has_owner = subscriptions->is_displaced && !subscriptions->watched.count &&
                     watch_owner_of_set(subscriptions);
    if (has_owner || subscriptions->heard_ns > subscriptions->ended_ns + MOST_RUNDOWN_NS)
        subscriptions->ended_ns = 0;
    else if (now_ns > subscriptions->heard_ns + 2 * LEAST_PATIENCE_NS)
        renew(subscriptions);
}

void tl_subscriptions_check(struct tl_subscriptions *subscriptions)
{
    uint64_t now_ns = tl_clock_now();
    tl_side_session_drain(&subscriptions->renewal);
    bool may_be_partial = subscriptions->awaits_own && subscriptions->is_displaced;
    if (!subscriptions->target || now_ns < subscriptions->next_check_ns ||
        now_ns <
            subscriptions->changed_ns + (may_be_partial ? OWN_SET_PATIENCE_NS : LEAST_PATIENCE_NS))
        return;
    subscriptions->next_check_ns = now_ns + LEAST_PATIENCE_NS;
    if (subscriptions->changed_ns)
        judge_new_set(subscriptions, now_ns);
    else if (subscriptions->ended_ns)
        judge_ended_session(subscriptions, now_ns);
    find_ended_sessions(subscriptions, now_ns);
}

void tl_subscriptions_free(struct tl_subscriptions *subscriptions)
{
    tl_side_session_end(&subscriptions->renewal);
    tl_selection_free(&subscriptions->selection);
    TL_VECTOR_FREE(&subscriptions->watched);
}

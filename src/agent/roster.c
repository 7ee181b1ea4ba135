#include "agent/roster.h"

#include "agent/attachment.h"
#include "agent/gaps.h"
#include "agent/method_names.h"
#include "agent/placement.h"
#include "base/file.h"
#include "base/process_stat.h"
#include "base/text.h"
#include "observe/observer.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define SCAN_INTERVAL_NS (500 * TL_MILLISECOND)
#define GAP_INTERVAL_NS (10 * TL_SECOND)
#define LONGEST_MATCH_PAUSE_NS (16 * TL_SECOND)
#define LONGEST_SEARCH_PAUSE_NS (64 * TL_SECOND)
#define LONGEST_LIST_PAUSE_NS (600 * TL_SECOND)
#define SLOW_LIST_NS (10 * TL_SECOND)
#define UNSENT_NS (200 * TL_MILLISECOND) /* how long a session may keep an event to itself */

enum {
    MOST_ATTACHING = 8,
    MOST_LISTING = 2,
    MOST_GENERATIONS = 64
};

/* When something is to be done again. Each pause is twice as long as the one before. */
struct backoff {
    uint64_t due_ns;
    uint64_t pause_ns;
};

struct session {
    struct tl_attachment *attachment; /* while it starts, or NULL */
    bool is_running;
    uint64_t unheard_utc_ns; /* since when its process may have been listening, or 0 */
};

struct tl_member {
    uint32_t pid;
    uint64_t start_time;
    ino_t inode;      /* of its folder in /proc; another one hints that the pid has been reused */
    uint64_t seen_in; /* the last scan that found it */
    bool is_excluded; /* the agent, one of its own children, or a kernel thread */
    bool is_watched;
    struct backoff matching;
    struct backoff searching;     /* for its sockets */
    struct tl_period unheard_utc; /* from the search before the last, or its start, to the last */
    struct backoff listing;       /* of .NET's methods */
    uint64_t listed_ns;           /* when the last list was asked for */
    struct session sessions[TL_TRACER_KINDS];
    struct tl_cpu_reading cpu;
    uint64_t awaits_child_in; /* the last scan in which a child's final time was yet to come */
    struct tl_gap *gap;       /* that goes on, or NULL */
};

static bool take_turn(struct backoff *backoff, uint64_t now_ns, uint64_t longest_ns)
{
    if (now_ns < backoff->due_ns)
        return false;
    backoff->pause_ns = TL_MIN(TL_MAX(2 * backoff->pause_ns, SCAN_INTERVAL_NS / 2), longest_ns);
    backoff->due_ns = now_ns + backoff->pause_ns;
    return true;
}

static struct tl_member *member_of(const struct tl_roster *roster, uint32_t pid)
{
    const uint64_t *value = tl_table_get(&roster->by_pid, pid);
    return value ? (struct tl_member *)(uintptr_t)*value : NULL;
}

static bool is_alive(const struct tl_member *member)
{
    struct tl_process_stat stat;
    return tl_process_stat_read(member->pid, &stat) == 0 && stat.start_time == member->start_time;
}

static struct tl_gap gap_of(const char *name, uint32_t pid, const char *what, const char *why)
{
    uint64_t now_ns = tl_clock_utc();
    struct tl_gap gap = {.utc = {now_ns, now_ns}};
    snprintf(gap.reason, sizeof gap.reason, "%.32s (%" PRIu32 ") %s%s%.120s", name, pid, what,
             *why ? ": " : "", why);
    tl_text_defuse(gap.reason);
    return gap;
}

static void begin_gap(struct tl_roster *roster, struct tl_member *member, const char *what,
                      const char *why)
{
    if (member->gap || !is_alive(member) || !(member->gap = malloc(sizeof *member->gap)))
        return;
    char name[NAME_MAX + 1];
    tl_process_name(member->pid, name);
    *member->gap = gap_of(name, member->pid, what, why);
    if (roster->troubled_count++ < TL_MOST_NAMED_GAPS) {
        tl_text_defuse(name);
        tl_record_note(roster->engine->callbacks, "%s (%" PRIu32 ") %s: %s", name, member->pid,
                       what, why);
    }
    roster->has_new_gap = true;
}

static void end_gap(struct tl_roster *roster, struct tl_member *member)
{
    if (!member->gap)
        return;
    member->gap->utc.to_ns = tl_clock_utc();
    TL_VECTOR_PUSH(&roster->ended_gaps, *member->gap);
    free(member->gap);
    member->gap = NULL;
    roster->troubled_count--;
}

/* The trace is a little behind the clock, so a gap may reach beyond it. */
void tl_roster_state_gaps(struct tl_roster *roster, struct tl_period utc, bool is_last)
{
    struct tl_processes *table = roster->engine->info.processes;
    size_t kept = 0;
    for (size_t i = 0; i < roster->ended_gaps.count; i++) {
        tl_gaps_state(table, &roster->ended_gaps.items[i], utc);
        if (roster->ended_gaps.items[i].utc.to_ns > utc.to_ns)
            roster->ended_gaps.items[kept++] = roster->ended_gaps.items[i];
    }
    roster->ended_gaps.count = kept;
    if (!is_last && !roster->has_new_gap && roster->stated_ns > utc.from_ns &&
        utc.to_ns < roster->stated_ns + GAP_INTERVAL_NS)
        return;
    roster->stated_ns = utc.to_ns;
    roster->has_new_gap = false;
    for (size_t i = 0; i < roster->members.count; i++) {
        struct tl_gap *gap = roster->members.items[i]->gap;
        if (!gap)
            continue;
        gap->utc.to_ns = TL_NEVER;
        tl_gaps_state(table, gap, utc);
        roster->has_new_gap |= gap->utc.from_ns > utc.to_ns;
    }
}

static void free_member(struct tl_roster *roster, struct tl_member *member)
{
    for (int kind = 0; kind < TL_TRACER_KINDS; kind++) {
        if (member->sessions[kind].attachment) {
            tl_attachment_abandon(member->sessions[kind].attachment);
            roster->attaching_count--;
        }
    }
    end_gap(roster, member);
    free(member);
}

/* Returns the child of ours that the process is or descends from, or else 0. */
static uint32_t child_above(uint32_t pid)
{
    struct tl_process_stat stat;
    for (unsigned depth = 0;
         depth < MOST_GENERATIONS && pid && tl_process_stat_read(pid, &stat) == 0;
         depth++, pid = stat.parent)
        if (stat.parent == (uint32_t)getpid())
            return pid;
    return 0;
}

/* Not every child is ours: a script may have started a service and then become the agent. Ours are
 * the jobs, and the observer's helper, which runs our own program. */
static bool is_ours(const struct tl_roster *roster, uint32_t pid)
{
    uint32_t child = child_above(pid);
    char path[64];
    struct stat its, ours;
    snprintf(path, sizeof path, "/proc/%" PRIu32 "/exe", child);
    return pid == (uint32_t)getpid() ||
           (child && (tl_backlog_runs(roster->backlog, (pid_t)child) ||
                      (stat(path, &its) == 0 && stat("/proc/self/exe", &ours) == 0 &&
                       tl_file_is_same(&its, &ours))));
}

/* A member that is replaced here stays in `members` until the end of the scan. */
static void note_process(struct tl_roster *roster, uint32_t pid, ino_t inode)
{
    struct tl_member *member = member_of(roster, pid);
    struct tl_process_stat stat;
    if (!member || member->inode != inode) {
        if (tl_process_stat_read(pid, &stat) < 0)
            return;
        member = member && member->start_time == stat.start_time ? member : NULL;
    }
    if (!member) {
        member = TL_VECTOR_RESERVE(&roster->members, 1) ? malloc(sizeof *member) : NULL;
        uint64_t *value = member ? tl_table_put(&roster->by_pid, pid) : NULL;
        if (!value) {
            free(member);
            return;
        }
        *member = (struct tl_member){.pid = pid,
                                     .start_time = stat.start_time,
                                     .unheard_utc.to_ns = roster->has_scanned ? tl_clock_utc() : 0,
                                     .is_excluded = stat.is_kernel_thread || is_ours(roster, pid)};
        *value = (uintptr_t)member;
        TL_VECTOR_PUSH(&roster->members, member);
    }
    member->inode = inode;
    member->seen_in = roster->scan_count;
}

/* The observer accounts for a watched process's children. A new name hints at an exec. */
static void read_cpu(const struct tl_roster *roster, struct tl_member *member)
{
    const struct tl_member *parent = member_of(roster, member->cpu.parent);
    if (!member->is_excluded && !(member->is_watched && parent && parent->is_watched) &&
        tl_cpu_reading_update(&member->cpu, member->pid))
        member->matching = (struct backoff){0};
}

/* The youngest come first, since a parent may have ended too. A member stays until the observer has
 * noticed its end and given its final time, and its parent's count has to wait for that. */
static void pass_on_cpu_of_ended(struct tl_roster *roster)
{
    for (size_t i = roster->members.count; i--;) {
        struct tl_member *member = roster->members.items[i];
        struct tl_member *parent =
            member->seen_in == roster->scan_count ? NULL : member_of(roster, member->cpu.parent);
        if (!parent)
            continue;
        if (member->is_watched && !parent->is_watched)
            roster->unseen_until = roster->scan_count + 1; /* for its time since the last look */
        if (member_of(roster, member->pid) == member &&
            tl_observer_watches(roster->engine->observer, member->pid))
            member->seen_in = parent->awaits_child_in = roster->scan_count;
        else
            tl_cpu_reading_pass_on(&member->cpu, &parent->cpu);
    }
}

static void list_processes(struct tl_roster *roster)
{
    DIR *folder = opendir("/proc");
    if (!folder)
        return;
    roster->scan_count++;
    uint64_t pid;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_type == DT_DIR && tl_text_to_unsigned(entry->d_name, 10, &pid))
            note_process(roster, (uint32_t)pid, entry->d_ino);
    closedir(folder);
    pass_on_cpu_of_ended(roster);

    size_t kept = 0;
    for (size_t i = 0; i < roster->members.count; i++) {
        struct tl_member *member = roster->members.items[i];
        if (member->seen_in == roster->scan_count) {
            roster->members.items[kept++] = member;
            continue;
        }
        if (member_of(roster, member->pid) == member)
            tl_table_remove(&roster->by_pid, member->pid);
        free_member(roster, member);
    }
    roster->members.count = kept;
}

static void watch_if_matching(struct tl_roster *roster, struct tl_member *member, uint64_t now_ns)
{
    struct tl_observer *observer = roster->engine->observer;
    bool was_watched = member->is_watched;
    member->is_watched = tl_observer_watches(observer, member->pid);
    if (!member->is_watched && take_turn(&member->matching, now_ns, LONGEST_MATCH_PAUSE_NS) &&
        tl_match_holds(roster->match, member->pid)) {
        struct tapline_error error;
        int result = tl_observer_begin(observer, member->pid, &error);
        member->is_watched = result == 0;
        const char *advice = result < 0 ? strstr(error.message, ". ") : NULL;
        if (result < 0 && result != -ESRCH)
            begin_gap(roster, member, "could not be watched", advice ? advice + 2 : error.message);
    }
    if (member->is_watched && !was_watched)
        end_gap(roster, member);
}

static void on_session_end(void *context, const struct tl_target *target,
                           enum tl_session_ending ending)
{
    struct tl_roster *roster = context;
    struct tl_member *member = member_of(roster, target->pid);
    if (member)
        member->sessions[target->kind].is_running = false;
    if (ending == TL_SESSION_CUT || ending == TL_SESSION_ABANDONED) {
        struct tl_gap gap = gap_of(target->name, target->pid, "did not send its last events", "");
        gap.utc.from_ns -= UNSENT_NS;
        TL_VECTOR_PUSH(&roster->ended_gaps, gap);
    }
}

static bool lacks_session(const struct tl_roster *roster, const struct tl_member *member,
                          enum tl_tracer_kind kind)
{
    return !member->sessions[kind].attachment && !member->sessions[kind].is_running &&
           (kind == TL_TRACER_DOTNET || roster->wants_own_events);
}

static void attach(struct tl_roster *roster, const struct tl_attachable *process)
{
    struct tl_member *member = member_of(roster, process->pid);
    struct tl_target target;
    tl_target_aim(&target, process);
    for (target.kind = 0; target.kind < TL_TRACER_KINDS; target.kind++) {
        if (!tl_target_listens(&target) || !lacks_session(roster, member, target.kind))
            continue;
        if (roster->attaching_count == MOST_ATTACHING) {
            member->searching = (struct backoff){0};
            return;
        }
        struct session *session = &member->sessions[target.kind];
        session->attachment = tl_attachment_start(&target, roster->request, on_session_end, roster);
        session->unheard_utc_ns = member->unheard_utc.from_ns;
        roster->attaching_count += session->attachment != NULL;
    }
}

/* The observer finds such a process by itself, and then knows its parent too. */
static bool is_in_watched_tree(const struct tl_roster *roster, uint32_t pid)
{
    struct tl_process_stat stat;
    for (unsigned depth = 0; depth < MOST_GENERATIONS && pid; depth++, pid = stat.parent) {
        if (tl_observer_watches(roster->engine->observer, pid))
            return true;
        tl_process_stat_read(pid, &stat);
    }
    return false;
}

/* A short job would be over before the next scan. Once the observer has stopped, this only learns
 * whether any were missed. */
static void watch_newcomers(struct tl_roster *roster, uint64_t now_ns)
{
    uint32_t pids[TL_MOST_NEWCOMERS];
    size_t count = tl_newcomers_list(&roster->newcomers, now_ns, pids);
    for (size_t i = 0; i < count && roster->next_scan_ns != TL_NEVER; i++) {
        if (is_in_watched_tree(roster, pids[i]))
            continue;
        note_process(roster, pids[i], 0);
        struct tl_member *member = member_of(roster, pids[i]);
        if (!member || member->is_excluded)
            continue;
        read_cpu(roster, member);
        watch_if_matching(roster, member, now_ns);
    }
}

/* The counts are read before the processes are listed, so that every known child which is in a
 * count has been found to have ended, and every other has been missed. What the first scan finds is
 * from before the recording. */
static void survey(struct tl_roster *roster, bool is_last)
{
    for (size_t i = 0; i < roster->members.count; i++)
        read_cpu(roster, roster->members.items[i]);
    roster->newcomers.due_ns = 0;
    watch_newcomers(roster, tl_clock_now());
    list_processes(roster);
    if (roster->newcomers.has_missed && roster->scan_count > 1)
        roster->unseen_until = roster->scan_count + 1; /* it may not have been reaped yet */
    roster->newcomers.has_missed = false;
    bool counts = roster->scan_count <= roster->unseen_until;
    for (size_t i = 0; i < roster->members.count; i++) {
        struct tl_member *member = roster->members.items[i];
        if (!member->cpu.clock)
            read_cpu(roster, member);
        if (member->awaits_child_in != roster->scan_count)
            roster->unseen_cpu_ns += tl_unseen_cpu_take(
                counts && !member->is_watched ? &roster->unseen : NULL, &member->cpu, member->pid);
    }
    struct tl_gap gap;
    if (tl_unseen_cpu_sum_up(&roster->unseen, is_last || !counts, &gap))
        TL_VECTOR_PUSH(&roster->ended_gaps, gap);
}

static void scan(struct tl_roster *roster, uint64_t now_ns)
{
    survey(roster, false);
    TL_VECTOR(uint32_t) pids = {0};
    roster->watched_count = 0;
    for (size_t i = 0; i < roster->members.count; i++) {
        struct tl_member *member = roster->members.items[i];
        if (!member->is_excluded)
            watch_if_matching(roster, member, now_ns);
        roster->watched_count += member->is_watched;
        if (member->is_watched &&
            (lacks_session(roster, member, TL_TRACER_DOTNET) ||
             lacks_session(roster, member, TL_TRACER_TAPLINE)) &&
            take_turn(&member->searching, now_ns, LONGEST_SEARCH_PAUSE_NS)) {
            member->unheard_utc = (struct tl_period){member->unheard_utc.to_ns, tl_clock_utc()};
            TL_VECTOR_PUSH(&pids, member->pid);
        }
    }
    roster->has_scanned = true;
    struct tl_attachables found = {0};
    tl_attachables_add_each(&found, pids.items, pids.count);
    for (size_t i = 0; i < found.all.count; i++)
        attach(roster, &found.all.items[i]);
    tl_attachables_free(&found);
    TL_VECTOR_FREE(&pids);
}

/* A process that began to listen during the recording may have fired events since. */
static void note_late_session(struct tl_roster *roster, struct tl_member *member,
                              uint64_t from_utc_ns)
{
    if (member->gap || !from_utc_ns)
        return;
    char name[NAME_MAX + 1];
    tl_process_name(member->pid, name);
    struct tl_gap gap = gap_of(name, member->pid, "had no session yet for its own events", "");
    gap.utc.from_ns = from_utc_ns;
    TL_VECTOR_PUSH(&roster->ended_gaps, gap);
}

static void finish_attaching(struct tl_roster *roster, struct tl_member *member)
{
    for (struct session *session = member->sessions; session < member->sessions + TL_TRACER_KINDS;
         session++) {
        struct tapline_error error;
        int result = session->attachment
                         ? tl_attachment_finish(session->attachment, roster->engine, &error)
                         : -EAGAIN;
        if (result == -EAGAIN)
            continue;
        session->attachment = NULL;
        session->is_running = result == 0;
        roster->attaching_count--;
        if (session == &member->sessions[TL_TRACER_DOTNET])
            member->listing = (struct backoff){0};
        if (result < 0) {
            begin_gap(roster, member, "gave none of its own events", error.message);
            continue;
        }
        note_late_session(roster, member, session->unheard_utc_ns);
        end_gap(roster, member);
    }
}

/* Returns the process of a running .NET session, or NULL. */
static struct tl_member *runtime_of(const struct tl_roster *roster, struct tl_feed *feed,
                                    struct tl_target *target)
{
    return feed->find_runtime && !feed->has_ended && feed->find_runtime(feed, target)
               ? member_of(roster, target->pid)
               : NULL;
}

static bool is_listing(const struct tl_feed *feed)
{
    return feed->fetch || feed->names.events.count;
}

/* The runtime lists its methods once, and again only if a trace has frames that need that. */
static bool needs_list(const struct tl_roster *roster, const struct tl_feed *feed,
                       const struct tl_member *member)
{
    const struct tl_process_map *map = &feed->input.processes;
    return member->listing.pause_ns == 0 ||
           (map->links.count &&
            tl_method_names_needs_list(roster->names, map->links.items[0].index));
}

/* A list takes memory while it comes, so only a few come at once. One that is slow to come does not
 * count, or a process could keep the others from having theirs. */
static void fetch_lists(struct tl_roster *roster, uint64_t now_ns)
{
    const struct tl_engine *engine = roster->engine;
    struct tl_target target;
    unsigned count = 0;
    for (size_t i = 0; i < engine->feeds.count; i++) {
        struct tl_feed *feed = engine->feeds.items[i];
        const struct tl_member *member =
            is_listing(feed) ? runtime_of(roster, feed, &target) : NULL;
        count += member && now_ns < member->listed_ns + SLOW_LIST_NS;
    }
    for (size_t i = 0; i < engine->feeds.count && count < MOST_LISTING; i++) {
        struct tl_feed *feed = engine->feeds.items[i];
        struct tl_member *member = is_listing(feed) ? NULL : runtime_of(roster, feed, &target);
        if (member && needs_list(roster, feed, member) &&
            take_turn(&member->listing, now_ns, LONGEST_LIST_PAUSE_NS)) {
            feed->fetch = tl_names_fetch_start(&target);
            member->listed_ns = now_ns;
            count++;
        }
    }
    roster->awaits_names = count || roster->attaching_count;
}

void tl_roster_advance(struct tl_roster *roster)
{
    uint64_t now_ns = tl_clock_now();
    for (size_t i = 0; roster->attaching_count && i < roster->members.count; i++)
        finish_attaching(roster, roster->members.items[i]);
    if (roster->next_scan_ns != TL_NEVER)
        watch_newcomers(roster, now_ns);
    if (now_ns >= roster->next_scan_ns) {
        roster->next_scan_ns = now_ns + SCAN_INTERVAL_NS;
        scan(roster, now_ns);
    }
    fetch_lists(roster, now_ns);
}

void tl_roster_hurry(struct tl_roster *roster)
{
    roster->next_scan_ns = TL_NEVER;
    for (size_t i = 0; i < roster->members.count; i++)
        roster->members.items[i]->listing = (struct backoff){.pause_ns = LONGEST_LIST_PAUSE_NS};
    tl_roster_advance(roster);
}

void tl_roster_finish(struct tl_roster *roster)
{
    roster->next_scan_ns = TL_NEVER;
    survey(roster, true);
}

/* A child that is gone already most likely ran where its parent does. */
void tl_roster_describe(void *context, uint32_t pid, struct tl_process *entry,
                        const struct tl_process *parent)
{
    struct tl_roster *roster = context;
    struct tl_labels own = {0};
    if (!tl_placement_read(pid, &own) && parent)
        tl_labels_add(&entry->labels, &parent->labels);
    const char *script = parent ? tl_labels_get(&parent->labels, TL_LABEL_SCRIPT) : NULL;
    if (script && !tl_labels_get(&entry->labels, TL_LABEL_SCRIPT))
        tl_labels_set(&entry->labels, TL_LABEL_SCRIPT, script);
    tl_labels_add(&entry->labels, &own);
    tl_labels_free(&own);
    tl_labels_add(&entry->labels, &roster->request->labels);
    if (strcmp(entry->identity.program, "dotnet") == 0) {
        char name[NAME_MAX + 1];
        tl_process_name(pid, name);
        if (name[0])
            tl_name_copy(entry->identity.program, name, strlen(name));
    }
    struct tl_member *member = member_of(roster, pid);
    if (member)
        member->searching = (struct backoff){0};
}

void tl_roster_note_end(void *context, uint32_t pid, uint64_t cpu_ns)
{
    struct tl_member *member = member_of(context, pid);
    if (member)
        member->cpu.final_ns = cpu_ns;
}

void tl_roster_free(struct tl_roster *roster)
{
    for (size_t i = 0; i < roster->members.count; i++)
        free_member(roster, roster->members.items[i]);
    TL_VECTOR_FREE(&roster->members);
    TL_VECTOR_FREE(&roster->ended_gaps);
    tl_table_free(&roster->by_pid);
}

#include "observe/tree.h"

#include "observe/balance.h"
#include "observe/reviews.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define YOUTH_NS (200 * TL_MILLISECOND) /* a child is likely to exec within this time */
#define MOST_NEWBORN_AGE_NS (10 * TL_SECOND)
#define MOST_ROUND_NS (20 * TL_MILLISECOND)
#define MOST_UNVERIFIED_NS (100 * TL_MILLISECOND)
#define LONGEST_SCAN_PAUSE_NS (400 * TL_MILLISECOND)
#define QUEUED_BEFORE_LOOKUP_NS (50 * TL_MILLISECOND)

enum {
    SCAN_TIME_PARTS = 100,      /* scans of all threads take at most one part in this many */
    FLUSHES_BETWEEN_CHECKS = 10 /* of a process that does not run */
};

/* Fails with -ESRCH also if another process has got the id, and then describes that one. */
static int read_stat(const struct tl_watched_process *process, struct tl_task_stat *out)
{
    int result = tl_task_read_stat(&process->leader, out);
    if (result < 0)
        return result;
    bool is_other = process->start_ticks && out->start_ticks > process->start_ticks + 1;
    return is_other ? -ESRCH : 0;
}

static void find_throttling(struct tl_observer_state *watch, struct tl_watched_process *process)
{
    struct tl_throttling *found = tl_throttlings_find(&watch->throttlings, process->leader.pid,
                                                      &process->entry->identity.cpu_quota);
    if (found) {
        tl_throttlings_drop(&watch->throttlings, process->throttling);
        process->throttling = found;
    }
    process->queued_ns = 0;
}

static void describe(const struct tl_observer_state *watch,
                     const struct tl_watched_process *process)
{
    if (watch->describe)
        watch->describe(watch->context, process->leader.pid, process->entry,
                        process->parent ? process->parent->entry : NULL);
}

/* Its place among the machine's processes must not change once events refer to it. */
static bool identify_again(struct tl_observer_state *watch, struct tl_watched_process *process)
{
    struct tl_process_identity now, *identity = &process->entry->identity;
    process->identified_ns = tl_clock_now();
    if (tl_process_identity_read(process->leader.pid, &now) < 0 || !now.program[0])
        return false;
    memcpy(identity->program, now.program, sizeof now.program);
    identity->processors = now.processors;
    if (now.cpu_quota != identity->cpu_quota)
        find_throttling(watch, process);
    describe(watch, process);
    return true;
}

void tl_tree_note_exec(struct tl_observer_state *watch, struct tl_watched_process *process,
                       const char *name, uint64_t time_ns)
{
    if (process->identified_ns < time_ns ? !identify_again(watch, process)
                                         : process->is_identity_guessed)
        tl_name_copy(process->entry->identity.program, name, strlen(name));
}

static struct tl_watched_process *add_process(struct tl_observer_state *watch,
                                              struct tl_watched_process *parent, uint32_t pid,
                                              const struct tl_process_identity *identity,
                                              uint64_t from_ns)
{
    struct tl_watched_process *process = calloc(1, sizeof *process);
    struct tl_address_space *space = parent && !parent->follows_maps
                                         ? tl_address_space_fork(parent->space, (pid_t)pid)
                                         : tl_address_space_open(watch->images, (pid_t)pid);
    struct tl_process *entry = process && space && TL_VECTOR_RESERVE(&watch->live, 1)
                                   ? tl_balance_add_entry(watch, identity, parent, from_ns)
                                   : NULL;
    uint64_t *slot = entry ? tl_table_put(&watch->processes_by_pid, pid) : NULL;
    if (!slot) {
        watch->is_out_of_memory = true;
        tl_address_space_close(space);
        free(process);
        return NULL;
    }
    tl_address_space_slow_down(space, watch->slowdown);
    *slot = (uintptr_t)process;
    *process = (struct tl_watched_process){
        .leader = tl_task_of(pid, pid, watch->descriptor_limit / 4),
        .start_ticks = identity->started_ns
                           ? (identity->started_ns + (uint64_t)watch->boot_offset_ns) /
                                 (TL_SECOND / (uint64_t)sysconf(_SC_CLK_TCK))
                           : 0,
        .position = watch->live.count,
        .entry = entry,
        .parent = parent,
        .space = space,
        .identified_ns = tl_clock_now(),
        .verified_ns = from_ns,
        .is_nested = identity->pid_namespace != watch->own.pid_namespace};
    watch->live.items[watch->live.count++] = process;
    tl_balance_start(watch, process);
    if (parent && identity->cpu_quota == parent->entry->identity.cpu_quota)
        process->throttling = tl_throttling_keep(parent->throttling);
    else if (identity->cpu_quota)
        find_throttling(watch, process);
    describe(watch, process);
    return process;
}

/* Converts a time on our CLOCK_MONOTONIC to a start time, as /proc would have given it. */
static uint64_t start_time_at(const struct tl_observer_state *watch, uint64_t time_ns)
{
    uint64_t boot_ns = tl_clock_read(CLOCK_BOOTTIME);
    uint64_t age_ns = tl_clock_now() - time_ns;
    uint64_t start_ns = boot_ns - age_ns - (uint64_t)watch->boot_offset_ns;
    return start_ns / TL_START_PRECISION_NS * TL_START_PRECISION_NS;
}

/* A child that has ended already is taken to be like its parent. Only the id that we know it by is
 * left, so that is given with our own namespace. */
struct tl_watched_process *tl_tree_add_forked(struct tl_observer_state *watch,
                                              struct tl_watched_process *parent, uint32_t pid,
                                              uint64_t time_ns)
{
    struct tl_process_identity identity;
    bool is_guessed = tl_process_identity_read(pid, &identity) < 0 || !identity.pid_namespace;
    if (is_guessed) {
        identity = parent->entry->identity;
        identity.pid = pid;
        identity.pid_namespace = watch->own.pid_namespace;
        identity.started_ns = start_time_at(watch, time_ns);
    }
    bool is_nameless = !identity.program[0]; /* it is just ending */
    if (is_nameless)
        memcpy(identity.program, parent->entry->identity.program, sizeof identity.program);
    struct tl_watched_process *process = add_process(watch, parent, pid, &identity, time_ns);
    if (process)
        process->is_identity_guessed = is_guessed || is_nameless;
    if (process && parent->follows_maps)
        tl_tree_follow_maps(process, true);
    return process;
}

void tl_tree_follow_maps(struct tl_watched_process *process, bool follows)
{
    if (follows && !process->follows_maps)
        tl_address_space_follow_maps(process->space);
    else if (!follows)
        tl_address_space_read_maps(process->space);
    process->follows_maps = follows;
}

static void add_new_threads(struct tl_observer_state *watch, struct tl_watched_process *process,
                            enum tl_origin origin)
{
    watch->is_out_of_memory |= tl_task_list_threads(process->leader.pid, &watch->ids) == -ENOMEM;
    for (size_t i = 0; i < watch->ids.count; i++) {
        uint32_t tid = watch->ids.items[i];
        if (tl_watch_find(&watch->threads_by_tid, tid))
            continue;
        if (origin == TL_ORIGIN_POLLED)
            tl_tree_follow_maps(process, true);
        /* A leader that turns up again is another thread after an exec, whose time was counted. */
        bool is_back = tid == process->leader.pid && process->last_exit_ns;
        tl_thread_add(watch, process, tid, is_back ? TL_ORIGIN_EARLIER : origin,
                      process->verified_ns);
    }
}

static struct tl_watched_process *add_found(struct tl_observer_state *watch,
                                            struct tl_watched_process *parent, uint32_t pid,
                                            enum tl_origin origin, uint64_t after_ns)
{
    struct tl_process_identity identity;
    struct tl_task leader = tl_task_of(pid, pid, 0);
    struct tl_task_stat stat;
    if (tl_task_read_stat(&leader, &stat) < 0 || (stat.is_exiting && stat.thread_count <= 1) ||
        tl_process_identity_read(pid, &identity) < 0)
        return NULL;
    uint64_t age_ns = start_time_at(watch, after_ns) - identity.started_ns;
    bool is_newborn = origin == TL_ORIGIN_EARLIER && age_ns < MOST_NEWBORN_AGE_NS &&
                      after_ns - age_ns > watch->newborns_from_ns;
    uint64_t from_ns = is_newborn ? TL_MAX(after_ns - age_ns, watch->outbox.released_ns) : after_ns;
    struct tl_watched_process *process = add_process(watch, parent, pid, &identity, from_ns);
    if (!process)
        return NULL;
    if (origin != TL_ORIGIN_POLLED) {
        tl_balance_skip_earlier(process, &stat);
        tl_tree_follow_maps(process, !watch->has_records);
    }
    process->verified_ns = after_ns;
    add_new_threads(watch, process, origin);
    if (is_newborn)
        tl_balance_count_earlier(watch, process, &stat);
    return process;
}

/* Appends the children to the live processes. We may be among them ourselves. */
static void add_children_of(struct tl_observer_state *watch, struct tl_watched_process *parent,
                            struct tl_task *task, enum tl_origin origin, uint64_t after_ns)
{
    tl_task_ids children = {0};
    watch->is_out_of_memory |= tl_task_list_children(task, &children) == -ENOMEM;
    for (size_t i = 0; i < children.count; i++) {
        uint32_t pid = children.items[i];
        if (pid != watch->own.pid && pid != watch->helper &&
            !tl_watch_find(&watch->processes_by_pid, pid))
            add_found(watch, parent, pid, origin, after_ns);
    }
    TL_VECTOR_FREE(&children);
}

static void add_children(struct tl_observer_state *watch, struct tl_watched_thread *thread,
                         enum tl_origin origin, uint64_t after_ns)
{
    add_children_of(watch, thread->process, &thread->task, origin, after_ns);
}

/* A daemon's parent may end before we have seen either. */
static void add_orphans(struct tl_observer_state *watch)
{
    if (watch->adopter.pid)
        add_children_of(watch, NULL, &watch->adopter, TL_ORIGIN_POLLED, watch->orphans_listed_ns);
}

int tl_tree_add_root(struct tl_observer_state *watch, uint32_t pid, bool is_held)
{
    size_t first = watch->live.count;
    if (tl_watch_find(&watch->processes_by_pid, pid))
        return 0;
    if (!add_found(watch, NULL, pid, is_held ? TL_ORIGIN_HELD : TL_ORIGIN_EARLIER, tl_clock_now()))
        return -ESRCH;
    for (size_t i = first; watch->with_children && i < watch->live.count; i++)
        for (size_t k = 0; k < watch->live.items[i]->threads.count; k++)
            add_children(watch, watch->live.items[i]->threads.items[k], TL_ORIGIN_EARLIER,
                         tl_clock_now());

    /* An earlier root may be a descendant of this one, or its parent. */
    for (size_t i = 0; i <= first; i++)
        if (!watch->live.items[i]->parent)
            tl_balance_find_reaper(watch, watch->live.items[i]);
    return 0;
}

void tl_tree_find_all(struct tl_observer_state *watch)
{
    for (size_t i = 0; i < watch->live.count; i++) {
        struct tl_watched_process *process = watch->live.items[i];
        struct tl_task_stat stat;
        if (read_stat(process, &stat) < 0)
            continue;
        add_new_threads(watch, process, TL_ORIGIN_POLLED);
        for (size_t k = 0; watch->with_children && k < process->threads.count; k++)
            add_children(watch, process->threads.items[k], TL_ORIGIN_POLLED, process->verified_ns);
    }
    add_orphans(watch);
}

void tl_tree_find_recent_children(struct tl_observer_state *watch)
{
    for (size_t i = 0; watch->with_children && i < watch->live.count; i++) {
        struct tl_watched_process *process = watch->live.items[i];
        for (size_t k = 0; k < process->hot.count; k++)
            if (process->hot.items[k]->has_run || !process->hot.items[k]->last.is_asleep)
                add_children(watch, process->hot.items[k], TL_ORIGIN_POLLED, process->verified_ns);
    }
}

/* Without records, only a change of the leader's name shows an exec. */
static void look_for_exec(struct tl_observer_state *watch, struct tl_watched_thread *leader)
{
    struct tl_task_stat stat;
    if (tl_task_read_stat(&leader->task, &stat) == 0)
        tl_thread_rename(watch, leader, stat.name);
}

/* Returns false if the thread has ended, and has been freed. */
static bool visit(struct tl_observer_state *watch, struct tl_watched_thread *thread)
{
    uint64_t after_ns = thread->is_hot ? thread->last.time_ns : thread->process->verified_ns;
    int result = tl_thread_read(watch, thread);
    if (result < 0) {
        tl_thread_end(watch, thread, thread->last.time_ns);
        return false;
    }
    if ((result == 0 && !thread->may_have_children) || thread->tracking == TL_TRACKED_WITH_TREE)
        return true;
    thread->may_have_children = false;
    tl_thread_heat(watch, thread);
    if (watch->with_children)
        add_children(watch, thread, TL_ORIGIN_POLLED, after_ns);
    if (thread->task.tid == thread->task.pid && thread->found_ns + YOUTH_NS > after_ns)
        look_for_exec(watch, thread);
    return true;
}

/* The threads take turns at being first, since only the first few get their short sleeps seen. */
static void visit_hot_threads(struct tl_observer_state *watch, struct tl_watched_process *process)
{
    tl_watched_threads *hot = &process->hot;
    for (size_t i = hot->count; i--;) {
        size_t chosen = tl_watch_random(watch) % (i + 1);
        struct tl_watched_thread *thread = hot->items[chosen];
        hot->items[chosen] = hot->items[i];
        hot->items[i] = thread;
        if (!visit(watch, thread))
            continue;
        watch->ledger_count += thread->tracking == TL_TRACKED_BY_LEDGER;
        if (tl_thread_may_cool(thread)) {
            thread->is_hot = false;
            hot->items[i] = hot->items[--hot->count];
        }
    }
}

static bool is_fully_tracked(const struct tl_watched_process *process)
{
    return process->tree_tracked_count == process->threads.count && process->threads.count;
}

/* Reads the threads that are neither hot nor reported by records, and looks for new ones. Returns
 * false if the process is gone. */
static bool scan(struct tl_observer_state *watch, struct tl_watched_process *process)
{
    uint64_t start_ns = tl_clock_now();
    for (size_t i = process->threads.count; i--;) {
        struct tl_watched_thread *thread = process->threads.items[i];
        if (!thread->is_hot && thread->tracking == TL_TRACKED_BY_LEDGER &&
            !tl_thread_is_unchanged(thread))
            visit(watch, thread);
    }
    uint64_t pause_ns = (tl_clock_now() - start_ns) * SCAN_TIME_PARTS * watch->slowdown;
    process->next_scan_ns = start_ns + TL_MIN(pause_ns, LONGEST_SCAN_PAUSE_NS);

    struct tl_task_stat stat;
    if (read_stat(process, &stat) < 0)
        return false;
    if (stat.thread_count > process->threads.count)
        add_new_threads(watch, process, TL_ORIGIN_POLLED);
    return true;
}

/* The clock is read before the hot threads are. If it shows no time beyond theirs, then no other
 * thread has run. If they ran in between, it shows nothing either way. */
static void poll_threads(struct tl_observer_state *watch, struct tl_watched_process *process,
                         bool is_last)
{
    uint64_t now_ns = tl_clock_now(), clock_ns;
    bool has_clock = tl_balance_read_clock(process, &clock_ns);
    visit_hot_threads(watch, process);
    int64_t balance_ns = (int64_t)(clock_ns - process->threads_cpu_ns);
    if (has_clock && balance_ns == process->balance_ns && !is_last) {
        process->verified_ns = now_ns;
        return;
    }
    bool is_due =
        balance_ns > process->balance_ns || process->verified_ns + MOST_UNVERIFIED_NS < now_ns;
    if (has_clock && !is_last && !(is_due && process->next_scan_ns <= now_ns))
        return;
    bool is_there = scan(watch, process);
    process->verified_ns = now_ns;
    process->balance_ns = (int64_t)(clock_ns - process->threads_cpu_ns);
    if (has_clock && is_there)
        tl_balance_threads(watch, process, clock_ns, now_ns);
}

static void remove_process(struct tl_observer_state *watch, struct tl_watched_process *process)
{
    struct tl_watched_process *moved = watch->live.items[--watch->live.count];
    watch->live.items[moved->position = process->position] = moved;
    tl_table_remove(&watch->processes_by_pid, process->leader.pid);
    tl_throttlings_drop(&watch->throttlings, process->throttling);
    tl_address_space_close(process->space);
    TL_VECTOR_FREE(&process->threads);
    TL_VECTOR_FREE(&process->hot);
    free(process);
}

static void end_threads(struct tl_observer_state *watch, struct tl_watched_process *process,
                        uint64_t time_ns)
{
    while (process->threads.count)
        tl_thread_end(watch, TL_VECTOR_LAST(&process->threads), time_ns);
}

void tl_tree_end_process(struct tl_observer_state *watch, struct tl_watched_process *process,
                         uint64_t time_ns)
{
    end_threads(watch, process, time_ns);
    tl_balance_end(watch, process, TL_MAX(time_ns, process->last_exit_ns));
    remove_process(watch, process);
}

/* A child that got the id while we still knew its former owner has been passed over. */
static void add_successor(struct tl_observer_state *watch, uint32_t pid, uint32_t parent_pid,
                          uint64_t after_ns)
{
    struct tl_watched_process *parent = tl_watch_find(&watch->processes_by_pid, parent_pid);
    if (watch->with_children && parent && !is_fully_tracked(parent))
        add_found(watch, parent, pid, TL_ORIGIN_POLLED, after_ns);
}

/* A process without threads may still be giving back its memory. And the kernel reports an exit
 * when it takes a probe from a program that gains privileges. */
static void poll_threadless(struct tl_observer_state *watch, struct tl_watched_process *process)
{
    struct tl_task_stat stat = {0};
    uint64_t clock_ns, time_ns = TL_MAX(process->last_exit_ns, process->verified_ns);
    int result = read_stat(process, &stat);
    if (result == 0 && (!stat.is_exiting || stat.thread_count > 1)) {
        add_new_threads(watch, process, TL_ORIGIN_POLLED);
        return;
    }
    if (result == 0 && stat.state != 'Z' && stat.state != 'X')
        return;
    if (result == 0 && tl_balance_read_clock(process, &clock_ns)) {
        tl_balance_threads(watch, process, clock_ns, time_ns);
        tl_balance_children(watch, process, &stat, time_ns);
    }
    if (result < 0 && result != -ESRCH)
        return;
    uint32_t pid = process->leader.pid;
    tl_tree_end_process(watch, process, process->last_exit_ns ? process->last_exit_ns : time_ns);
    if (result == -ESRCH && stat.parent)
        add_successor(watch, pid, stat.parent, time_ns);
}

static void note_leader_name(struct tl_observer_state *watch, struct tl_watched_process *process)
{
    if (process->is_renamed && identify_again(watch, process) && process->follows_maps)
        tl_address_space_read_maps(process->space);
    process->is_renamed = false;
}

void tl_tree_poll(struct tl_observer_state *watch)
{
    bool has_unreported_forks = false;
    for (size_t i = watch->live.count; i--;) {
        struct tl_watched_process *process = watch->live.items[i];
        if (is_fully_tracked(process)) {
            process->verified_ns = watch->round_ns;
            visit_hot_threads(watch, process);
        } else if (process->threads.count) {
            poll_threads(watch, process, false);
            has_unreported_forks = true;
        }
        note_leader_name(watch, process);
        tl_reviews_make(watch, process);
    }
    if (has_unreported_forks)
        add_orphans(watch);
    watch->orphans_listed_ns = watch->round_ns;
    for (size_t i = watch->live.count; i--;)
        if (!watch->live.items[i]->threads.count)
            poll_threadless(watch, watch->live.items[i]);
}

/* Records say nothing of the time that threads take to end, nor of one that was created while its
 * parent's probe was being opened. Such a thread is looked for only once it has had time to be in a
 * record. Threads may have run on since they were read, which is no unseen time. */
static void check_tracked(struct tl_observer_state *watch, struct tl_watched_process *process,
                          const struct tl_task_stat *stat)
{
    bool was_short = process->is_short_of_threads;
    process->is_short_of_threads = stat->thread_count > process->threads.count;
    if (process->is_short_of_threads && was_short &&
        process->last_exit_ns + YOUTH_NS < watch->round_ns)
        add_new_threads(watch, process, TL_ORIGIN_POLLED);
    uint64_t clock_ns;
    if (!process->last_exit_ns || !tl_balance_read_clock(process, &clock_ns))
        return;
    uint64_t now_ns = tl_clock_now();
    uint64_t unread_ns = (now_ns - watch->round_ns + TL_LONGEST_TICK_NS) * watch->own.processors;
    tl_balance_threads(watch, process, clock_ns - TL_MIN(clock_ns, unread_ns), now_ns);
}

static void check_process(struct tl_observer_state *watch, struct tl_watched_process *process)
{
    struct tl_task_stat stat;
    if (read_stat(process, &stat) < 0) {
        for (size_t i = 0; i < process->threads.count; i++)
            tl_thread_heat(watch, process->threads.items[i]);
        return;
    }
    if (is_fully_tracked(process))
        check_tracked(watch, process, &stat);

    /* If we were held up, a child may have come and gone whose records have yet to be read. */
    uint64_t now_ns = tl_clock_now();
    if (!watch->has_records || now_ns < watch->round_ns + MOST_ROUND_NS)
        tl_balance_children(watch, process, &stat, now_ns);

    /* It may have been moved into a cgroup, or its quota set, since it began. */
    if (!process->throttling && process->queued_ns > QUEUED_BEFORE_LOOKUP_NS * watch->slowdown)
        find_throttling(watch, process);
}

uint64_t tl_tree_flush(struct tl_observer_state *watch, uint64_t cut_ns)
{
    uint64_t now_ns = tl_clock_now();
    for (size_t i = 0; i < watch->live.count; i++)
        if (watch->live.items[i]->threads.count)
            cut_ns = TL_MIN(cut_ns, watch->live.items[i]->verified_ns);
    watch->flush_count++;
    for (size_t i = 0; i < watch->live.count; i++) {
        struct tl_watched_process *process = watch->live.items[i];
        if (process->has_run || (watch->flush_count + i) % FLUSHES_BETWEEN_CHECKS == 0)
            check_process(watch, process);
        process->has_run = false;
        for (size_t k = 0; k < process->threads.count; k++)
            tl_thread_flush(watch, process->threads.items[k], cut_ns, now_ns);
        tl_balance_flush(process, cut_ns, now_ns);
    }
    return cut_ns;
}

void tl_tree_finish(struct tl_observer_state *watch)
{
    for (size_t i = watch->live.count; i--;) {
        struct tl_watched_process *process = watch->live.items[i];
        struct tl_task_stat stat;
        poll_threads(watch, process, true);
        if (read_stat(process, &stat) == 0)
            tl_balance_children(watch, process, &stat, tl_clock_now());
    }
    uint64_t now_ns = tl_clock_now();
    while (watch->live.count) {
        struct tl_watched_process *process = TL_VECTOR_LAST(&watch->live);
        end_threads(watch, process, now_ns);
        tl_balance_finish(process, now_ns);
        remove_process(watch, process);
    }
}

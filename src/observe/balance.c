#include "observe/balance.h"

#define LEAST_FLUSHED_NS TL_MILLISECOND

struct tl_process *tl_balance_add_entry(struct tl_observer_state *watch,
                                        const struct tl_process_identity *identity,
                                        const struct tl_watched_process *parent, uint64_t from_ns)
{
    struct tl_process *entry = tl_processes_add(&watch->processes, identity);
    if (!entry)
        return NULL;
    entry->parent_index = parent ? parent->entry->index : TL_NO_PROCESS;
    entry->method = watch->method;
    entry->observes_cpu = watch->wants_cpu;
    entry->observes_waits = watch->wants_waits;
    entry->sampling_period_ns = watch->wants_cpu ? watch->period_ns : 0;
    tl_coverage_open(&entry->covered, from_ns);
    tl_coverage_open(&entry->observed, from_ns);
    return entry;
}

void tl_balance_start(struct tl_observer_state *watch, struct tl_watched_process *process)
{
    process->has_clock = clock_getcpuclockid((pid_t)process->leader.pid, &process->clock) == 0;
    process->unseen_threads.outbox = watch->wants_cpu ? &watch->outbox : NULL;
    process->unseen_threads.thread_id.process_index = process->entry->index;
}

bool tl_balance_read_clock(const struct tl_watched_process *process, uint64_t *out_ns)
{
    struct timespec time = {0};
    bool was_read = process->has_clock && clock_gettime(process->clock, &time) == 0;
    uint64_t all_ns = tl_timespec_ns(time);
    *out_ns = TL_MAX(all_ns, process->earlier_cpu_ns) - process->earlier_cpu_ns;
    return was_read;
}

void tl_balance_skip_earlier(struct tl_watched_process *process, const struct tl_task_stat *stat)
{
    uint64_t clock_ns;
    tl_balance_read_clock(process, &clock_ns);
    process->earlier_cpu_ns = clock_ns;
    process->children_cpu_ns = stat->children_cpu_ns;
}

void tl_balance_count_earlier(struct tl_observer_state *watch, struct tl_watched_process *process,
                              const struct tl_task_stat *stat)
{
    uint64_t now_ns = tl_clock_now(), clock_ns = process->earlier_cpu_ns;
    process->earlier_cpu_ns = process->children_cpu_ns = 0;
    tl_balance_threads(watch, process, clock_ns, now_ns);
    tl_balance_children(watch, process, stat, now_ns);
}

void tl_balance_threads(struct tl_observer_state *watch, struct tl_watched_process *process,
                        uint64_t clock_ns, uint64_t time_ns)
{
    uint64_t counted_ns = process->threads_cpu_ns + process->unseen_threads.used_ns;
    if (clock_ns <= counted_ns)
        return;
    tl_cpu_account_use(&process->unseen_threads, (struct tl_period){.to_ns = time_ns},
                       clock_ns - counted_ns);
    watch->load.unseen_cpu_ns += clock_ns - counted_ns;
}

/* Has a descendant been reaped whose time we have yet to pass up? */
static bool has_unnoticed_end(const struct tl_observer_state *watch,
                              const struct tl_watched_process *ancestor)
{
    for (size_t i = 0; i < watch->live.count; i++) {
        const struct tl_watched_process *process = watch->live.items[i], *above = process->parent;
        while (above && above != ancestor)
            above = above->parent;
        uint64_t clock_ns;
        if (above && !tl_balance_read_clock(process, &clock_ns))
            return true;
    }
    return false;
}

static bool open_unseen_children(struct tl_observer_state *watch,
                                 struct tl_watched_process *process)
{
    struct tl_process_identity identity = process->entry->identity;
    identity.pid = 0;
    tl_name_copy(identity.program, TL_UNSEEN_CHILDREN_NAME, strlen(TL_UNSEEN_CHILDREN_NAME));
    struct tl_process *entry =
        tl_balance_add_entry(watch, &identity, process, process->entry->observed.open_since_ns);
    watch->is_out_of_memory |= !entry;
    if (entry && watch->describe)
        watch->describe(watch->context, process->leader.pid, entry, process->entry);
    if (entry) {
        process->unseen_children.outbox = &watch->outbox;
        process->unseen_children.thread_id.process_index = entry->index;
    }
    return entry;
}

void tl_balance_children(struct tl_observer_state *watch, struct tl_watched_process *process,
                         const struct tl_task_stat *stat, uint64_t time_ns)
{
    if (!watch->with_children || !watch->wants_cpu ||
        stat->children_cpu_ns <= process->children_cpu_ns || has_unnoticed_end(watch, process) ||
        (!process->unseen_children.outbox && !open_unseen_children(watch, process)))
        return;
    uint64_t unseen_ns = stat->children_cpu_ns - process->children_cpu_ns;
    process->children_cpu_ns += unseen_ns;
    tl_cpu_account_use(&process->unseen_children, (struct tl_period){.to_ns = time_ns}, unseen_ns);
    watch->load.unseen_cpu_ns += unseen_ns;
}

void tl_balance_find_reaper(const struct tl_observer_state *watch,
                            struct tl_watched_process *process)
{
    struct tl_task_stat stat;
    if (tl_task_read_stat(&process->leader, &stat) < 0)
        return;
    struct tl_watched_process *reaper = tl_watch_find(&watch->processes_by_pid, stat.parent);
    for (const struct tl_watched_process *above = reaper; above; above = above->parent)
        if (above == process)
            return; /* an id has been used again */
    process->parent = reaper;
}

static void flush_account(struct tl_cpu_account *account, uint64_t cut_ns, uint64_t now_ns)
{
    if (tl_cpu_account_owed_ns(account) >= LEAST_FLUSHED_NS)
        tl_cpu_account_give_up(account, now_ns, 0);
    tl_cpu_account_flush(account, cut_ns);
}

void tl_balance_flush(struct tl_watched_process *process, uint64_t cut_ns, uint64_t now_ns)
{
    flush_account(&process->unseen_threads, cut_ns, now_ns);
    flush_account(&process->unseen_children, cut_ns, now_ns);
    process->flushed_ns = now_ns;
}

void tl_balance_finish(struct tl_watched_process *process, uint64_t time_ns)
{
    tl_cpu_account_finish(&process->unseen_threads, time_ns);
    tl_cpu_account_finish(&process->unseen_children, time_ns);
}

void tl_balance_end(struct tl_observer_state *watch, struct tl_watched_process *process,
                    uint64_t time_ns)
{
    time_ns = TL_MAX(time_ns, process->flushed_ns);
    tl_balance_finish(process, time_ns);
    tl_outbox_add_process_end(&watch->outbox, process->entry->index, time_ns);
    if (process->unseen_children.outbox)
        tl_outbox_add_process_end(&watch->outbox, process->unseen_children.thread_id.process_index,
                                  time_ns);
    uint64_t all_ns = process->earlier_cpu_ns + process->threads_cpu_ns +
                      process->unseen_threads.used_ns + process->children_cpu_ns;
    if (process->parent)
        process->parent->children_cpu_ns += all_ns;
    if (watch->on_end)
        watch->on_end(watch->context, process->leader.pid, all_ns);
    for (size_t i = 0; i < watch->live.count; i++) {
        struct tl_watched_process *child = watch->live.items[i];
        if (child->parent != process)
            continue;
        tl_balance_find_reaper(watch, child);
        if (child->parent == process)
            child->parent = process->parent;
    }
}

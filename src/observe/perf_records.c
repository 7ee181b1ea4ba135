#include "observe/perf_records.h"

#include "observe/perf_sample.h"
#include "observe/tree.h"

#include <sys/sysmacros.h>

enum {
    MOST_KERNEL_FRAMES = 128,
    FIRST_DEEP_STACK_BYTES = 72 << 10, /* more than any copy */
    DEEP_STACK_BYTES = 16 * FIRST_DEEP_STACK_BYTES,
    OVERLAP_BYTES = 2048
};

#define LEAST_MISSED_NS (5 * TL_MILLISECOND)

struct drain {
    struct tl_observer_state *watch;

    uint64_t full_ns; /* switch records after this have gaps */
    bool has_lost;
};

/* Outer frames change slowly. So if the end of the kernel's copy of a stack still matches the
 * thread's memory, the memory beyond it continues the copy. This fills `stack` from that end up to
 * `size`, and returns how long the whole then is, or 0 if the thread has moved on. */
static size_t continue_copy(const struct tl_watched_thread *thread,
                            const struct tl_thread_state *state, uint8_t *stack, size_t size)
{
    size_t overlap = TL_MIN(state->stack_size / 2, OVERLAP_BYTES),
           kept = state->stack_size - overlap;
    uint64_t address = state->registers.values[TL_REGISTER_SP] + kept;
    size_t got = tl_task_read_memory(thread->task.tid, address, stack + kept, size - kept);
    bool matches =
        got >= overlap && memcmp(stack + kept, (const uint8_t *)state->stack + kept, overlap) == 0;
    return matches ? kept + got : 0;
}

/* The kernel's copy has a limit, and also ends at a page that was never touched. `depth` is that of
 * its own walk. Returns the new depth, or 0 if the thread has moved on. */
static size_t unwind_deep(const struct tl_watched_thread *thread,
                          const struct tl_thread_state *copied, uint8_t *stack, uint64_t *frames,
                          size_t depth, size_t capacity)
{
    struct tl_thread_state state = *copied;
    state.stack = memcpy(stack, copied->stack, copied->stack_size);
    for (size_t size = FIRST_DEEP_STACK_BYTES; size <= DEEP_STACK_BYTES; size *= 4) {
        state.stack_size = continue_copy(thread, copied, stack, size);
        if (state.stack_size <= copied->stack_size)
            return state.stack_size || size > FIRST_DEEP_STACK_BYTES ? depth : 0;
        size_t former = depth;
        depth = tl_remote_unwind(thread->process->space, &state, frames, capacity);
        if (frames[depth - 1] != TL_TRUNCATED_FRAME || depth == capacity ||
            state.stack_size < size || (depth == former && size > FIRST_DEEP_STACK_BYTES))
            break;
    }
    return depth;
}

/* A walk also fails for other reasons than a short copy. After a longer one has not helped, it is
 * tried only now and then. */
static size_t unwind_user_stack(struct drain *drain, struct tl_watched_thread *thread,
                                const struct tl_perf_sample *sample, uint64_t *frames,
                                size_t capacity)
{
    if (!sample->has_registers) {
        frames[0] = TL_TRUNCATED_FRAME;
        return 1;
    }
    size_t depth = tl_remote_unwind(thread->process->space, &sample->state, frames, capacity);
    if (frames[depth - 1] != TL_TRUNCATED_FRAME || depth == capacity || !sample->state.stack_size ||
        (thread->has_shallow_failures && tl_watch_random(drain->watch) % 16))
        return depth;
    uint8_t *stack = tl_bytes_reserve(&drain->watch->deep_stack, DEEP_STACK_BYTES);
    size_t deeper = stack ? unwind_deep(thread, &sample->state, stack, frames, depth, capacity) : 0;
    thread->has_shallow_failures = deeper == depth;
    return deeper ? deeper : depth;
}

static void take_sample(struct drain *drain, struct tl_watched_thread *thread, struct tl_scan *scan,
                        uint64_t time_ns)
{
    struct tl_observer_state *watch = drain->watch;
    struct tl_perf_sample sample;
    if (!(thread->burst.period_ns || thread->period_ns) || !tl_perf_sample_parse(scan, &sample))
        return;
    size_t depth = TL_MIN(sample.kernel_depth, MOST_KERNEL_FRAMES);
    for (size_t i = 0; i < depth; i++) /* a caller's frame lies within its call instruction */
        watch->frames[i] = tl_images_kernel_frame(watch->images, sample.kernel_chain[i] - (i > 0));
    depth += unwind_user_stack(drain, thread, &sample, watch->frames + depth,
                               TL_COUNT_OF(watch->frames) - depth);
    struct tl_place *place = tl_place_new(watch->frames, depth, NULL);
    if (thread->burst.period_ns)
        tl_cpu_account_hold(&thread->cpu, time_ns, place);
    else
        tl_cpu_account_add_periodic(&thread->cpu, time_ns, place, sample.period_ns);
    tl_place_drop(place);
}

static void take_switch(struct tl_observer_state *watch, struct tl_watched_thread *thread,
                        uint16_t misc, uint64_t time_ns)
{
    if (thread->tracking == TL_TRACKED_BY_LEDGER)
        return;
    if (misc & PERF_RECORD_MISC_SWITCH_OUT) {
        tl_switches_out(&thread->switches, &thread->waits, time_ns,
                        misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT, thread->cpu.place);
        thread->is_confirmed = false;
        if (!(misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT))
            watch->slept_ns = time_ns;
    } else {
        const struct tl_stretch *wait = &thread->waits.open;
        if (thread->waits.is_open && !wait->is_queued && !wait->place &&
            wait->from_ns + LEAST_MISSED_NS < time_ns)
            watch->missed_ns = time_ns;
        tl_switches_in(&thread->switches, &thread->waits, time_ns);
    }
    tl_thread_heat(watch, thread);
}

/* Polling may have found the new thread first. Otherwise, one that we know by its id has ended. */
static void take_fork(struct tl_observer_state *watch, struct tl_scan *scan, uint64_t time_ns)
{
    uint32_t pid = tl_scan_u32(scan);
    tl_scan_u32(scan);
    uint32_t tid = tl_scan_u32(scan);
    struct tl_watched_thread *creator = tl_watch_find(&watch->threads_by_tid, tl_scan_u32(scan));
    struct tl_watched_thread *known = tl_watch_find(&watch->threads_by_tid, tid);
    if (!creator || creator == known || (known && known->found_ns > time_ns))
        return;
    if (known)
        tl_thread_end(watch, known, time_ns);

    struct tl_watched_process *process = creator->process;
    if (pid != process->leader.pid) {
        struct tl_watched_process *former = tl_watch_find(&watch->processes_by_pid, pid);
        if (former)
            tl_tree_end_process(watch, former, TL_MIN(former->verified_ns, time_ns));
        process = watch->with_children ? tl_tree_add_forked(watch, process, pid, time_ns) : NULL;
    }
    if (!process)
        return;
    if (creator->tracking != TL_TRACKED_WITH_TREE || time_ns > watch->trusted_ns) {
        tl_tree_follow_maps(process, true);
        tl_thread_add(watch, process, tid, TL_ORIGIN_POLLED, time_ns);
        return;
    }
    struct tl_watched_thread *thread =
        tl_thread_add(watch, process, tid, TL_ORIGIN_INHERITED, time_ns);
    if (thread) {
        thread->period_ns = creator->period_ns;
        tl_thread_rename(watch, thread, creator->name);
    }
}

static void take_exit(struct tl_observer_state *watch, struct tl_scan *scan, uint64_t time_ns)
{
    tl_scan_u64(scan);
    struct tl_watched_thread *thread = tl_watch_find(&watch->threads_by_tid, tl_scan_u32(scan));
    if (thread && thread->tracking != TL_TRACKED_BY_LEDGER)
        tl_thread_end(watch, thread, TL_MIN(time_ns, watch->trusted_ns));
}

static void take_name(struct tl_observer_state *watch, struct tl_scan *scan, uint16_t misc,
                      uint64_t time_ns)
{
    struct tl_watched_process *process = tl_watch_find(&watch->processes_by_pid, tl_scan_u32(scan));
    uint32_t tid = tl_scan_u32(scan);
    const char *name = tl_scan_string(scan);
    if (!process)
        return;
    if (misc & PERF_RECORD_MISC_COMM_EXEC) {
        if (!tl_watch_find(&watch->threads_by_tid, tid) && process->threads.count == 1)
            tl_thread_become_leader(watch, process->threads.items[0]);
        tl_address_space_exec(process->space);
        tl_tree_note_exec(watch, process, name, time_ns);
    }
    struct tl_watched_thread *thread = tl_watch_find(&watch->threads_by_tid, tid);
    if (thread)
        tl_thread_rename(watch, thread, name);
    process->is_renamed = false;
}

static void take_mapping(struct tl_observer_state *watch, struct tl_scan *scan)
{
    struct tl_watched_process *process = tl_watch_find(&watch->processes_by_pid, tl_scan_u32(scan));
    tl_scan_u32(scan);
    struct tl_mapping mapping = {0};
    mapping.start = tl_scan_u64(scan);
    mapping.size = tl_scan_u64(scan);
    mapping.file_offset = tl_scan_u64(scan);
    uint32_t major = tl_scan_u32(scan);
    mapping.device = makedev(major, tl_scan_u32(scan));
    mapping.inode = tl_scan_u64(scan);
    mapping.inode_generation = tl_scan_u64(scan);
    tl_scan_u64(scan); /* its protection and flags */
    mapping.path = tl_scan_string(scan);
    if (process && !scan->failed && tl_address_space_map(process->space, &mapping) < 0)
        watch->is_out_of_memory = true;
}

/* The kernel does not say whose records it lost. */
static void report_loss(struct tl_observer_state *watch, uint64_t time_ns, uint64_t lost)
{
    if (watch->live.count)
        tl_outbox_add_loss(&watch->outbox, watch->live.items[0]->unseen_threads.thread_id, time_ns,
                           lost);
}

static void take_loss(struct drain *drain, struct tl_scan *scan, uint64_t time_ns)
{
    struct tl_observer_state *watch = drain->watch;
    tl_scan_u64(scan);
    uint64_t lost = tl_scan_u64(scan) - watch->owes_loss;
    if (lost)
        report_loss(watch, time_ns, lost);
    drain->has_lost |= !watch->owes_loss;
    watch->owes_loss = false;
}

static struct tl_watched_thread *scan_thread(const struct tl_observer_state *watch,
                                             struct tl_scan *scan)
{
    tl_scan_u32(scan);
    uint32_t tid = tl_scan_u32(scan);
    tl_scan_u64(scan);
    return tl_watch_find(&watch->threads_by_tid, tid);
}

static void take_record(void *context, const struct perf_event_header *record, uint64_t time_ns)
{
    struct drain *drain = context;
    struct tl_observer_state *watch = drain->watch;
    struct tl_scan scan = tl_scan_of(record + 1, record->size - sizeof *record);
    struct tl_watched_thread *thread;
    time_ns += (uint64_t)watch->own.clock.offset_ns;
    switch (record->type) {
    case PERF_RECORD_SWITCH:
        if (time_ns <= drain->full_ns && (thread = scan_thread(watch, &scan)))
            take_switch(watch, thread, record->misc, time_ns);
        break;
    case PERF_RECORD_SAMPLE:
        if ((thread = scan_thread(watch, &scan)))
            take_sample(drain, thread, &scan, time_ns);
        break;
    case PERF_RECORD_FORK:
        take_fork(watch, &scan, time_ns);
        break;
    case PERF_RECORD_EXIT:
        take_exit(watch, &scan, time_ns);
        break;
    case PERF_RECORD_COMM:
        take_name(watch, &scan, record->misc, time_ns);
        break;
    case PERF_RECORD_MMAP2:
        take_mapping(watch, &scan);
        break;
    case PERF_RECORD_LOST:
        take_loss(drain, &scan, time_ns);
        break;
    default:
        break;
    }
}

bool tl_perf_records_drain(struct tl_observer_state *watch, struct tl_perf_rings *rings)
{
    uint64_t offset_ns = (uint64_t)watch->own.clock.offset_ns, now_ns = tl_clock_now();
    uint64_t full_ns = tl_perf_rings_full_since(rings);
    struct drain drain = {.watch = watch,
                          .full_ns = full_ns == UINT64_MAX ? TL_NEVER : full_ns + offset_ns,
                          .has_lost = full_ns != UINT64_MAX};
    watch->trusted_ns = TL_MIN(now_ns, drain.full_ns);
    tl_perf_rings_drain(rings, now_ns - offset_ns, take_record, &drain);
    if (full_ns != UINT64_MAX && !watch->owes_loss) {
        report_loss(watch, drain.full_ns, 1);
        watch->owes_loss = true;
    }
    return !drain.has_lost;
}

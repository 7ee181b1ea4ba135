#include "reader/perf/tasks.h"

#include "base/text.h"
#include "reader/perf/events.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

void tl_perf_tasks_free(struct tl_perf_tasks *tasks)
{
    for (size_t i = 0; i < tasks->processes.count; i++) {
        tl_address_space_close(tasks->processes.items[i]->space);
        tl_table_free(&tasks->processes.items[i]->announced);
    }
    if (tasks->images)
        tl_images_close(tasks->images);
    tl_processes_free(&tasks->table);
    TL_VECTOR_FREE(&tasks->processes);
    tl_table_free(&tasks->process_by_pid);
    tl_table_free(&tasks->thread_by_tid);
    tl_arena_free(&tasks->arena);
}

static void *find_in(const struct tl_table *table, uint32_t id)
{
    const uint64_t *entry = tl_table_get(table, id);
    return entry ? (void *)*entry : NULL;
}

/* This and the next two return NULL if memory ran out. */
static struct tl_perf_process *new_process(struct tl_perf_tasks *tasks, uint32_t pid)
{
    struct tl_perf_process *process = TL_ARENA_NEW(&tasks->arena, struct tl_perf_process, 1);
    uint64_t *entry = tl_table_put(&tasks->process_by_pid, pid);
    if (!process || !entry || !TL_VECTOR_PUSH(&tasks->processes, process))
        return NULL;
    *process = (struct tl_perf_process){.pid = pid, .index = TL_NO_PROCESS};
    *entry = (uintptr_t)process;
    return process;
}

static struct tl_perf_process *process_of(struct tl_perf_tasks *tasks, uint32_t pid)
{
    struct tl_perf_process *process = find_in(&tasks->process_by_pid, pid);
    return process ? process : new_process(tasks, pid);
}

static struct tl_perf_thread *thread_of(struct tl_perf_tasks *tasks, uint32_t pid, uint32_t tid)
{
    struct tl_perf_process *process = process_of(tasks, pid);
    uint64_t *entry = process ? tl_table_put(&tasks->thread_by_tid, tid) : NULL;
    if (entry && !*entry)
        *entry = (uintptr_t)TL_ARENA_NEW(&tasks->arena, struct tl_perf_thread, 1);
    struct tl_perf_thread *thread = entry ? (struct tl_perf_thread *)*entry : NULL;
    if (thread && thread->process != process) {
        *thread = (struct tl_perf_thread){.process = process, .sequence = thread->sequence};
        process->thread_count++;
    }
    return thread;
}

/* A thread's id comes back to life when it is used again, or when another thread calls exec. */
static struct tl_perf_thread *live_thread_of(struct tl_perf_tasks *tasks, uint32_t pid,
                                             uint32_t tid)
{
    struct tl_perf_thread *thread = thread_of(tasks, pid, tid);
    if (thread && thread->has_exited) {
        thread->has_exited = false;
        thread->process->thread_count++;
    }
    return thread;
}

static struct tl_process *entry_of(struct tl_perf_tasks *tasks,
                                   const struct tl_perf_process *process)
{
    return process->index == TL_NO_PROCESS ? NULL : tl_processes_at(&tasks->table, process->index);
}

static bool end_process(struct tl_perf_tasks *tasks, struct tl_perf_process *process,
                        uint64_t time_ns)
{
    tl_address_space_close(process->space);
    process->space = NULL;
    tl_table_free(&process->announced);
    struct tl_process *entry = entry_of(tasks, process);
    return !entry || entry->ended_ns || tl_process_end(entry, time_ns);
}

static bool fork_process(struct tl_perf_tasks *tasks, uint32_t pid, uint32_t parent_pid,
                         const struct tl_perf_record *record)
{
    const struct tl_perf_process *parent = find_in(&tasks->process_by_pid, parent_pid);
    struct tl_perf_process *child = find_in(&tasks->process_by_pid, pid);
    /* perf makes up a fork for each process that it finds running, and then lists its mappings. */
    bool is_made_up = record->flags & PERF_RECORD_MISC_FORK_EXEC || record->time == 0;
    if (child && !is_made_up && !end_process(tasks, child, record->time))
        return false;
    if ((!child || !is_made_up) && !(child = new_process(tasks, pid)))
        return false;
    child->parent = parent;
    if (is_made_up)
        return true;
    child->forked_ns = record->time;
    if (parent)
        memcpy(child->program, parent->program, sizeof child->program);
    return !parent || !parent->space || (child->space = tl_address_space_fork(parent->space, 0));
}

static bool take_fork_or_exit(struct tl_perf_tasks *tasks, const struct tl_perf_record *record)
{
    struct tl_scan body = record->body;
    uint32_t pid = tl_scan_u32(&body);
    uint32_t parent_pid = tl_scan_u32(&body);
    uint32_t tid = tl_scan_u32(&body);
    const struct tl_perf_thread *creator = find_in(&tasks->thread_by_tid, tl_scan_u32(&body));
    bool is_fork = record->type == PERF_RECORD_FORK;
    if (body.failed)
        return true;
    if (is_fork && pid == tid && pid != parent_pid && !fork_process(tasks, pid, parent_pid, record))
        return false;
    struct tl_perf_thread *thread = live_thread_of(tasks, pid, tid);
    if (thread && is_fork && creator) {
        memmove(thread->name, creator->name, sizeof thread->name);
        thread->is_name_in_table = false;
    }
    if (!thread || is_fork)
        return thread;
    thread->has_exited = true;
    /* If perf was given some threads of a process, the end of those is not the end of it. */
    const struct tl_perf_thread *leader = find_in(&tasks->thread_by_tid, pid);
    bool has_ended = --thread->process->thread_count == 0 && leader && leader->has_exited;
    return !has_ended || end_process(tasks, thread->process, record->time);
}

static bool take_name(struct tl_perf_tasks *tasks, const struct tl_perf_record *record)
{
    struct tl_scan body = record->body;
    uint32_t pid = tl_scan_u32(&body);
    uint32_t tid = tl_scan_u32(&body);
    const char *name = tl_scan_string(&body);
    struct tl_perf_thread *thread = body.failed ? NULL : live_thread_of(tasks, pid, tid);
    if (!thread)
        return body.failed;
    snprintf(thread->name, sizeof thread->name, "%s", name);
    thread->is_name_in_table = false;

    struct tl_perf_process *process = thread->process;
    bool is_exec = record->flags & PERF_RECORD_MISC_COMM_EXEC;
    if (is_exec && process->space) {
        tl_address_space_exec(process->space);
        tl_table_clear(&process->announced);
    }
    if (is_exec || (pid == tid && !process->program[0]))
        memcpy(process->program, thread->name, sizeof process->program);
    struct tl_process *entry = entry_of(tasks, process);
    if (entry)
        tl_name_copy(entry->identity.program, process->program, strlen(process->program));
    return !entry || tl_processes_name_thread(&tasks->table, process->index, tid, thread->name);
}

/* Reads what a PERF_RECORD_MMAP2 has more than a PERF_RECORD_MMAP. */
static void read_file_identity(uint16_t flags, struct tl_scan *body, struct tl_mapping *mapping)
{
    struct tl_scan identity = tl_scan_part(body, 24);
    tl_scan_u64(body); /* its protection and flags */
    if (flags & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        uint8_t size = (uint8_t)tl_scan_u32(&identity);
        const uint8_t *bytes = tl_scan_take(&identity, size);
        if (bytes)
            memcpy(mapping->build_id.bytes, bytes, mapping->build_id.size = size);
        return;
    }
    uint32_t major = tl_scan_u32(&identity);
    mapping->device = makedev(major, tl_scan_u32(&identity));
    mapping->inode = tl_scan_u64(&identity);
    mapping->inode_generation = tl_scan_u64(&identity);
}

static bool map_kernel(struct tl_perf_tasks *tasks, struct tl_mapping mapping)
{
    if (!tl_text_has_prefix(mapping.path, TL_PERF_KERNEL_PATH))
        return true;
    if (!mapping.build_id.size)
        mapping.build_id = tl_perf_build_id_of(&tasks->file->build_ids, TL_PERF_KERNEL_PATH);
    mapping.start = TL_PERF_KERNEL_START;
    mapping.size = -TL_PERF_KERNEL_START;
    if (!(mapping.path = tl_arena_string(&tasks->arena, mapping.path)))
        return false;
    tasks->kernel = mapping;
    return true;
}

/* JITs map their anonymous memory again whenever they change its protection. */
static bool replaces_other_code(const struct tl_perf_process *process,
                                const struct tl_mapping *mapping)
{
    const uint64_t ends[] = {mapping->start, mapping->start + mapping->size - 1};
    for (size_t i = 0; i < TL_COUNT_OF(ends); i++) {
        const struct tl_mapping *old = tl_address_space_find(process->space, ends[i]);
        if (old && (strcmp(old->path, "//anon") != 0 || strcmp(mapping->path, "//anon") != 0))
            return true;
    }
    return false;
}

static bool map_in_process(struct tl_perf_tasks *tasks, uint32_t pid, struct tl_mapping mapping)
{
    struct tl_perf_process *process = process_of(tasks, pid);
    if (!process || (!tasks->images && !(tasks->images = tl_images_open())) ||
        (!process->space && !(process->space = tl_address_space_open(tasks->images, 0))))
        return false;
    if (!mapping.build_id.size)
        mapping.build_id = tl_perf_build_id_of(&tasks->file->build_ids, mapping.path);
    /* For an address, the latest event counts. So code that comes back must be told of again. */
    if (replaces_other_code(process, &mapping))
        tl_table_clear(&process->announced);
    return tl_address_space_map(process->space, &mapping) == 0;
}

static bool take_mapping(struct tl_perf_tasks *tasks, const struct tl_perf_record *record)
{
    struct tl_scan body = record->body;
    uint32_t pid = tl_scan_u32(&body);
    tl_scan_u32(&body); /* its thread */
    struct tl_mapping mapping = {.start = tl_scan_u64(&body)};
    mapping.size = tl_scan_u64(&body);
    mapping.file_offset = tl_scan_u64(&body);
    if (record->type == PERF_RECORD_MMAP2)
        read_file_identity(record->flags, &body, &mapping);
    mapping.path = tl_scan_string(&body);
    uint16_t mode = record->flags & PERF_RECORD_MISC_CPUMODE_MASK;
    if (body.failed || record->flags & PERF_RECORD_MISC_MMAP_DATA)
        return true;
    if (mode == PERF_RECORD_MISC_KERNEL)
        return map_kernel(tasks, mapping);
    return mode != PERF_RECORD_MISC_USER || mapping.start + mapping.size <= mapping.start ||
           map_in_process(tasks, pid, mapping);
}

bool tl_perf_tasks_follows(uint32_t record_type)
{
    return record_type == PERF_RECORD_FORK || record_type == PERF_RECORD_EXIT ||
           record_type == PERF_RECORD_COMM || record_type == PERF_RECORD_MMAP ||
           record_type == PERF_RECORD_MMAP2;
}

bool tl_perf_tasks_take(struct tl_perf_tasks *tasks, const struct tl_perf_record *record)
{
    if (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT)
        return take_fork_or_exit(tasks, record);
    return record->type == PERF_RECORD_COMM ? take_name(tasks, record)
                                            : take_mapping(tasks, record);
}

static void describe_observation(struct tl_process *entry, const struct tl_perf_counters *counters,
                                 uint64_t since_ns)
{
    for (size_t i = 0; i < counters->measuring.count; i++) {
        const struct tl_perf_counter *counter = &counters->all.items[counters->measuring.items[i]];
        const struct perf_event_attr *attributes = &counter->attributes;
        enum tl_observation method = attributes->exclude_kernel
                                         ? TL_OBSERVATION_PERF_EVENTS
                                         : TL_OBSERVATION_PERF_EVENTS_WITH_KERNEL;
        entry->method = TL_MAX(entry->method, method);
        if (attributes->freq)
            entry->sampling_period_ns = TL_SECOND / attributes->sample_freq;
        else if (counter->measure == TL_PERF_MEASURES_CPU_TIME)
            entry->sampling_period_ns = attributes->sample_period;
    }
    entry->observes_cpu = entry->method != TL_OBSERVATION_NONE;
    if (entry->observes_cpu)
        tl_coverage_open(&entry->observed, since_ns);
}

static bool enter_process(struct tl_perf_tasks *tasks, struct tl_perf_process *process,
                          uint64_t start_ns)
{
    const struct tl_perf_file *file = tasks->file;
    struct tl_process_identity identity = {.pid = process->pid, .processors = file->processors};
    tl_name_copy(identity.host, file->host, strlen(file->host));
    tl_name_copy(identity.program, process->program, strlen(process->program));
    struct tl_process *entry = tl_processes_add(&tasks->table, &identity);
    if (!entry)
        return false;
    process->index = entry->index;
    entry->parent_index = process->parent ? process->parent->index : TL_NO_PROCESS;
    entry->session_start_ns = TL_MAX(start_ns, process->forked_ns);
    tl_coverage_open(&entry->covered, entry->session_start_ns);
    describe_observation(entry, &file->counters, entry->session_start_ns);
    return true;
}

struct tl_perf_thread *tl_perf_tasks_enter(struct tl_perf_tasks *tasks, uint32_t pid, uint32_t tid,
                                           uint64_t start_ns)
{
    struct tl_perf_thread *thread = thread_of(tasks, pid, tid);
    if (!thread || (thread->process->index == TL_NO_PROCESS &&
                    !enter_process(tasks, thread->process, start_ns)))
        return NULL;
    if (!thread->is_name_in_table &&
        !tl_processes_name_thread(&tasks->table, thread->process->index, tid, thread->name))
        return NULL;
    thread->is_name_in_table = true;
    return thread;
}

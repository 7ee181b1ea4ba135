#include "model/process.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    RECENT_GAPS = 256 /* how far back a new gap looks for one to widen */
};

static struct tl_process forgotten = {
    .index = TL_NO_PROCESS, .parent_index = TL_NO_PROCESS, .ended_ns = 1};

static void free_process(struct tl_process *process)
{
    if (tl_process_is_forgotten(process))
        return;
    tl_coverage_free(&process->covered);
    tl_coverage_free(&process->observed);
    free(process->selection);
    tl_labels_free(&process->labels);
    free(process);
}

void tl_processes_free(struct tl_processes *processes)
{
    for (size_t i = 0; i < processes->all.count; i++)
        free_process(processes->all.items[i]);
    TL_VECTOR_FREE(&processes->remembered);
    TL_VECTOR_FREE(&processes->all);
    TL_VECTOR_FREE(&processes->threads);
    TL_VECTOR_FREE(&processes->gaps);
    tl_table_free(&processes->thread_positions);
    *processes = (struct tl_processes){0};
}

struct tl_process *tl_processes_add(struct tl_processes *processes,
                                    const struct tl_process_identity *identity)
{
    struct tl_process *process = malloc(sizeof *process);
    if (!process)
        return NULL;
    *process = (struct tl_process){.identity = *identity,
                                   .index = tl_processes_count(processes),
                                   .parent_index = TL_NO_PROCESS};
    if (TL_VECTOR_PUSH(&processes->all, process))
        return process;
    free(process);
    return NULL;
}

static bool close_coverage(struct tl_process *process, uint64_t time_ns)
{
    return tl_coverage_close(&process->covered, time_ns) &&
           tl_coverage_close(&process->observed, time_ns);
}

bool tl_process_end(struct tl_process *process, uint64_t time_ns)
{
    process->ended_ns = time_ns;
    return close_coverage(process, time_ns);
}

/* Is `part` a run of whole entries of the comma-separated list? */
static bool has_entries(const char *list, const char *part)
{
    size_t length = strlen(part);
    for (const char *at = list; length && (at = strstr(at, part)); at++)
        if ((at == list || at[-1] == ',') && (at[length] == '\0' || at[length] == ','))
            return true;
    return length == 0;
}

bool tl_process_add_selection(struct tl_process *process, const char *text)
{
    const char *known = process->selection ? process->selection : "";
    if (process->selection && has_entries(known, text))
        return true;
    char *both;
    if (asprintf(&both, "%s%s%s", known, *known ? "," : "", text) < 0)
        return false;
    free(process->selection);
    process->selection = both;
    return true;
}

bool tl_processes_close(struct tl_processes *processes, uint64_t time_ns)
{
    for (size_t i = 0; i < processes->all.count; i++)
        if (!close_coverage(processes->all.items[i], time_ns))
            return false;
    return true;
}

/* Each file of a recording reads the time of day anew, so their gaps never meet exactly. */
static bool is_near(struct tl_period a, struct tl_period b)
{
    uint64_t from_ns = TL_MAX(a.from_ns, b.from_ns);
    return from_ns - TL_MIN(from_ns, TL_MIN(a.to_ns, b.to_ns)) <= TL_MILLISECOND;
}

bool tl_processes_add_gap(struct tl_processes *processes, struct tl_period utc, const char *reason)
{
    struct tl_gap gap = {.utc = utc};
    snprintf(gap.reason, sizeof gap.reason, "%s", reason);
    for (size_t age = 1; age <= TL_MIN(processes->gaps.count, RECENT_GAPS); age++) {
        struct tl_gap *known = &processes->gaps.items[processes->gaps.count - age];
        if (is_near(known->utc, utc) && strcmp(known->reason, gap.reason) == 0) {
            known->utc = (struct tl_period){TL_MIN(known->utc.from_ns, utc.from_ns),
                                            TL_MAX(known->utc.to_ns, utc.to_ns)};
            return true;
        }
    }
    return TL_VECTOR_PUSH(&processes->gaps, gap);
}

static struct tl_thread_name *find_thread(const struct tl_processes *processes,
                                          uint32_t process_index, uint64_t tid)
{
    const uint64_t *position =
        tl_table_get(&processes->thread_positions, tl_thread_key(process_index, (uint32_t)tid));
    return position ? &processes->threads.items[*position] : NULL;
}

static struct tl_thread_name *add_thread(struct tl_processes *processes, uint32_t process_index,
                                         uint32_t tid)
{
    uint64_t *position =
        TL_VECTOR_RESERVE(&processes->threads, 1)
            ? tl_table_put(&processes->thread_positions, tl_thread_key(process_index, tid))
            : NULL;
    if (!position)
        return NULL;
    *position = processes->threads.count++;
    processes->threads.items[*position] =
        (struct tl_thread_name){.process_index = process_index, .tid = tid};
    return &processes->threads.items[*position];
}

bool tl_processes_name_thread(struct tl_processes *processes, uint32_t process_index, uint64_t tid,
                              const char *name)
{
    struct tl_thread_name *thread = find_thread(processes, process_index, tid);
    if (thread)
        thread->ended_ns = 0;
    if (!*name || (thread && strcmp(thread->name, name) == 0))
        return true;
    if (!thread && !(thread = add_thread(processes, process_index, (uint32_t)tid)))
        return false;
    tl_name_copy(thread->name, name, strlen(name));
    processes->renamings++;
    return true;
}

const char *tl_processes_thread_name(const struct tl_processes *processes, uint32_t process_index,
                                     uint64_t tid)
{
    const struct tl_thread_name *thread = find_thread(processes, process_index, tid);
    return thread ? thread->name : NULL;
}

void tl_processes_forget_thread(struct tl_processes *processes, uint32_t process_index,
                                uint64_t tid)
{
    struct tl_thread_name *thread = find_thread(processes, process_index, tid);
    if (!thread)
        return;
    *thread = processes->threads.items[--processes->threads.count];
    *tl_table_get(&processes->thread_positions, tl_thread_key(thread->process_index, thread->tid)) =
        (uint64_t)(thread - processes->threads.items);
    tl_table_remove(&processes->thread_positions, tl_thread_key(process_index, (uint32_t)tid));
}

void tl_processes_end_thread(struct tl_processes *processes, uint32_t process_index, uint64_t tid,
                             uint64_t time_ns)
{
    struct tl_thread_name *thread = find_thread(processes, process_index, tid);
    if (thread)
        thread->ended_ns = time_ns;
}

static void forget_threads(struct tl_processes *processes, uint64_t before_ns)
{
    for (size_t i = processes->threads.count; i--;) {
        const struct tl_thread_name *thread = &processes->threads.items[i];
        if ((thread->ended_ns && thread->ended_ns < before_ns) ||
            tl_process_is_forgotten(tl_processes_at(processes, thread->process_index)))
            tl_processes_forget_thread(processes, thread->process_index, thread->tid);
    }
}

bool tl_processes_forget(struct tl_processes *processes, uint64_t before_ns,
                         bool (*release)(void *context, const struct tl_process *process),
                         void *context)
{
    for (; processes->examined_count < tl_processes_count(processes); processes->examined_count++)
        if (!TL_VECTOR_PUSH(&processes->remembered, processes->examined_count))
            return false;
    size_t kept = 0;
    for (size_t i = 0; i < processes->remembered.count; i++) {
        uint32_t index = processes->remembered.items[i];
        struct tl_process *process = tl_processes_at(processes, index);
        if (tl_process_is_settled(process) && process->ended_ns < before_ns &&
            release(context, process)) {
            processes->forgotten_count += process->identity.pid != 0;
            free_process(process);
            processes->all.items[index] = &forgotten;
        } else {
            processes->remembered.items[kept++] = index;
        }
    }
    processes->remembered.count = kept;
    forget_threads(processes, before_ns);
    return true;
}

bool tl_processes_keep_off_heap(struct tl_processes *processes)
{
    return TL_VECTOR_KEEP_OFF_HEAP(&processes->threads) &&
           tl_table_keep_off_heap(&processes->thread_positions);
}

bool tl_gap_is_of_unseen_cpu(const struct tl_gap *gap)
{
    return strstr(gap->reason, TL_UNSEEN_CPU_REASON) != NULL;
}

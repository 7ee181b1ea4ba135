/* The processes of a source, and the names of their threads.
 *
 * An event's `process_index` is an index into its source's table. A pid is never a key: two
 * containers, boots or machines use the same ones. The table serves both directions. A reader fills
 * it from a trace; whoever records fills it and hands it to the trace's writer, which notices any
 * change to a process that has not ended.
 *
 * A process is in the table, with its identity, before its first event is yielded. Its end, its
 * coverage and its threads' names are final only once the source has ended. */
#ifndef TL_MODEL_PROCESS_H
#define TL_MODEL_PROCESS_H

#include "base/table.h"
#include "model/coverage.h"
#include "model/labels.h"
#include "model/process_identity.h"

#define TL_NO_PROCESS UINT32_MAX

/* How a process was watched from outside, from the least to the most that can be seen. */
enum tl_observation {
    TL_OBSERVATION_NONE,
    TL_OBSERVATION_POLLING,
    TL_OBSERVATION_PERF_EVENTS,
    TL_OBSERVATION_PERF_EVENTS_WITH_KERNEL
};

/* Times are on the clock of the source's events. */
struct tl_process {
    struct tl_process_identity identity;
    uint32_t index;
    uint32_t parent_index;      /* or TL_NO_PROCESS */
    uint64_t ended_ns;          /* or 0 if it was not seen to end */
    struct tl_coverage covered; /* when it was being recorded, in any way */

    enum tl_observation method;
    bool observes_cpu;
    bool observes_waits;
    uint64_t sampling_period_ns;
    struct tl_coverage observed; /* when it was being watched from outside */

    /* The providers that its own sessions asked for, as a selection's text; or NULL if unknown. */
    char *selection;

    struct tl_labels labels;

    /* Add this to a time in a payload of its own sessions, to put that on the events' clock. */
    int64_t payload_shift_ns;

    /* A reader of files sets these two, to show which files continue each other. */
    uint64_t session_start_ns; /* when its session began, which may be before the file did */
    uint64_t file_end_ns;      /* of the file's last sequence point, once that is known */
};

struct tl_thread_name {
    uint32_t process_index;
    uint32_t tid;
    uint64_t ended_ns; /* or 0; only a recorder knows it */
    char name[TL_NAME_BYTES];
};

/* A time in which a recorder could not see all that it was asked to. It is in UTC, because it may
 * span a reboot. */
struct tl_gap {
    struct tl_period utc;
    char reason[200]; /* a clause, such as "the disk was full" */
};

/* This is part of the reason of a gap that takes nothing from the processes in the trace. A busy
 * machine has one such gap every few seconds, so they must not crowd out the others. */
#define TL_UNSEEN_CPU_REASON "CPU time went unseen, in other processes that ended between two looks"

bool tl_gap_is_of_unseen_cpu(const struct tl_gap *gap);

/* Zeroed, it is empty. Processes stay in place until it is freed, or they are forgotten. */
struct tl_processes {
    TL_VECTOR(struct tl_process *) all;
    TL_VECTOR(struct tl_thread_name) threads; /* in no order */
    struct tl_table thread_positions;         /* in `threads`, by tl_thread_key() */
    uint64_t renamings;                       /* rises whenever a thread gets a new name */
    TL_VECTOR(struct tl_gap) gaps;            /* in no order */

    /* A decoder that calls tl_processes_will_change() has a revision above 0. Whoever reads from it
     * may then set `on_change`. */
    uint64_t revision;
    void (*on_change)(void *context);
    void *change_context;

    /* For tl_processes_forget(). */
    TL_VECTOR(uint32_t) remembered; /* the indexes below `examined_count` that are not forgotten */
    uint32_t examined_count;
    uint32_t forgotten_count; /* of those with a pid */
};

void tl_processes_free(struct tl_processes *processes);

static inline uint32_t tl_processes_count(const struct tl_processes *processes)
{
    return (uint32_t)processes->all.count;
}

static inline struct tl_process *tl_processes_at(const struct tl_processes *processes,
                                                 uint32_t index)
{
    return processes->all.items[index];
}

/* Comes before each change to the table. */
static inline void tl_processes_will_change(struct tl_processes *processes)
{
    if (processes->on_change)
        processes->on_change(processes->change_context);
    processes->revision++;
}

/* Appends a process that nothing covers yet. Returns NULL if memory ran out. */
struct tl_process *tl_processes_add(struct tl_processes *processes,
                                    const struct tl_process_identity *identity);

/* Has it ended, so that nothing about it will change? */
static inline bool tl_process_is_settled(const struct tl_process *process)
{
    return process->ended_ns && !process->covered.open_count && !process->observed.open_count;
}

/* What stands in its place is settled, says nothing else, and must not be changed. */
static inline bool tl_process_is_forgotten(const struct tl_process *process)
{
    return process->index == TL_NO_PROCESS;
}

/* Each function below that returns bool returns false if memory ran out. */

/* Records that the process has ended, which closes its coverage. */
bool tl_process_end(struct tl_process *process, uint64_t time_ns);

/* Adds the providers in `text`, which is copied, unless the process has just those already. */
bool tl_process_add_selection(struct tl_process *process, const char *text);

/* Closes all coverage that is still open. A source calls this as it ends. */
bool tl_processes_close(struct tl_processes *processes, uint64_t time_ns);

/* Adds a gap, or widens a recent one that has the same reason and touches it. */
bool tl_processes_add_gap(struct tl_processes *processes, struct tl_period utc, const char *reason);

/* A key for a thread that is unique within a source. Linux's thread ids have 22 bits. */
static inline uint64_t tl_thread_key(uint32_t process_index, uint64_t tid)
{
    return (uint64_t)process_index << 32 ^ tid;
}

/* Names or renames a thread. An empty name changes nothing. */
bool tl_processes_name_thread(struct tl_processes *processes, uint32_t process_index, uint64_t tid,
                              const char *name);

/* Returns the thread's latest name, valid until the table changes, or NULL. */
const char *tl_processes_thread_name(const struct tl_processes *processes, uint32_t process_index,
                                     uint64_t tid);

/* A recording calls this for a thread that has ended, once its last events have been flushed. */
void tl_processes_forget_thread(struct tl_processes *processes, uint32_t process_index,
                                uint64_t tid);

/* Notes when a named thread ended. Naming it again takes that back. */
void tl_processes_end_thread(struct tl_processes *processes, uint32_t process_index, uint64_t tid,
                             uint64_t time_ns);

/* Keeps a long recording's table small. It frees the threads that ended before that time, and the
 * settled processes that did, if `release` agrees. Indexes are not used again. */
bool tl_processes_forget(struct tl_processes *processes, uint64_t before_ns,
                         bool (*release)(void *context, const struct tl_process *process),
                         void *context);

/* After this, naming threads never uses malloc's heap. */
bool tl_processes_keep_off_heap(struct tl_processes *processes);

#endif

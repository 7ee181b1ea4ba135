/* The state of an observation, which the observer's parts share.
 *
 *   observer      runs a round every few milliseconds, and a flush every tenth of a second
 *    ├ governor    chooses how perf events are used, by what they cost
 *    ├ probing     opens and closes perf events accordingly
 *    ├ perf_records, snapshots    take in the kernel's records, or ptrace's samples
 *    └ tree        finds processes and threads
 *       ├ balance   makes their CPU time add up to the kernel's count
 *       ├ reviews   look again at what sleeping event loops wait for
 *       └ thread    reads one thread, and feeds its cpu_account and its switches or ledger */
#ifndef TL_OBSERVE_WATCHED_H
#define TL_OBSERVE_WATCHED_H

#include "model/frame_address.h"
#include "observe/cpu_account.h"
#include "observe/governor.h"
#include "observe/inspect.h"
#include "observe/ledger.h"
#include "observe/perf_rings.h"
#include "observe/switches.h"

#include <time.h>

/* What measures a thread's waits. */
enum tl_tracking {
    TL_TRACKED_BY_LEDGER,
    TL_TRACKED_BY_OWN_PROBE, /* its new threads and children are found by polling */
    TL_TRACKED_WITH_TREE     /* by a probe that passes on to them */
};

struct tl_recent_look {
    struct tl_blocked_call call;
    struct tl_place *place;
    uint64_t time_ns;
    bool is_repeated; /* the look before found the same */
};

struct tl_watched_process;

struct tl_watched_thread {
    struct tl_watched_process *process;
    size_t position; /* in its process's `threads` */
    struct tl_task task;
    char name[16];
    enum tl_tracking tracking;
    struct tl_thread_reading last;
    uint64_t found_ns;
    uint64_t changed_ns;       /* when a reading last differed from the one before */
    bool is_hot;               /* it is read in each round */
    bool is_held;              /* it is our child, and has not yet gone on to its exec */
    bool is_missing;           /* it is gone, and its exit record is awaited */
    bool may_have_children;    /* it ran before it was found, and they have not been listed */
    bool has_run;              /* since the last flush */
    bool has_just_run;         /* between the last two readings */
    bool has_shallow_failures; /* its walks fail even with more of its stack */

    struct tl_cpu_account cpu;
    struct tl_waits waits;
    struct tl_throttling_claim claim;
    struct tl_ledger ledger;
    struct tl_switches switches;

    /* For observe/sightings.h. */
    struct tl_recent_look sightings[3];
    uint64_t looked_ns;
    bool is_place_guessed; /* that of its present sleep */
    bool is_confirmed;     /* its present sleep has been checked for being a stop */

    uint64_t reviewed_ns; /* for observe/reviews.h */

    /* For observe/probing.h. */
    tl_probe probe;
    uint64_t period_ns; /* of its periodic samples, or 0 */
    struct tl_thread_load load;
    struct tl_burst burst; /* if its period is not 0, that is what the probe is for */
    uint64_t strained_ns;  /* when it last switched too often for a lasting probe */
    uint64_t burst_from_ns;
    uint64_t burst_from_used_ns;

    /* For observe/snapshots.h. */

    uint64_t asked_at_used_ns;
    uint64_t asked_for_ns; /* the CPU time that the outstanding snapshot will stand for, or 0 */
    uint64_t left_alone_until_ns;
    size_t stack_bytes;
    uint64_t placed_user_ns; /* how much of its user time has been placed or given up */
    uint64_t placed_system_ns;
};

typedef TL_VECTOR(struct tl_watched_thread *) tl_watched_threads;

struct tl_watched_process {
    struct tl_task leader;
    uint64_t start_ticks;              /* as in /proc, give or take one; or 0 */
    size_t position;                   /* in the watch's `live` */
    struct tl_process *entry;          /* in the table */
    struct tl_watched_process *parent; /* whoever will reap it, if that is watched */
    struct tl_address_space *space;
    struct tl_throttling *throttling;
    tl_watched_threads threads;
    tl_watched_threads hot;
    size_t tree_tracked_count; /* of its threads */
    uint64_t identified_ns;    /* when its identity was read */
    uint64_t flushed_ns;
    uint64_t last_exit_ns;    /* of any of its threads */
    uint64_t queued_ns;       /* by its threads, since its cgroup was looked up */
    bool is_nested;           /* in another PID namespace */
    bool is_identity_guessed; /* it had ended before we could read that */
    bool is_renamed;          /* its leader is, so it may run another program */
    bool is_short_of_threads; /* the kernel counted more at the last flush */
    bool follows_maps;        /* no records tell of its mappings */
    bool has_run;             /* since the last flush */

    /* For observe/reviews.h. */
    uint64_t ran_ns;   /* when a thread was last found to have run */
    uint64_t quiet_ns; /* none had run since the last reviews, by then */
    uint64_t reviewed_ns;
    uint64_t next_review_ns;

    /* Its CPU clock shows whether any thread has run that we have not read. */
    clockid_t clock;
    bool has_clock;
    uint64_t earlier_cpu_ns; /* on that clock, before the observation */
    uint64_t threads_cpu_ns; /* counted for its threads since then */
    int64_t balance_ns;      /* the clock less those two, at the last scan of all threads */
    uint64_t verified_ns;    /* no thread that is not hot had run by then */
    uint64_t next_scan_ns;
    struct tl_cpu_account unseen_threads;

    /* The kernel adds a child's CPU time to its parent's count when the child is reaped. */
    uint64_t children_cpu_ns; /* what has been counted of that, or came before the observation */
    struct tl_cpu_account unseen_children; /* has a process of its own, once it has any time */
};

struct tl_observer_state {
    bool wants_cpu;
    bool wants_waits;
    bool with_children;
    bool has_records; /* of perf events */
    enum tl_observation method;
    unsigned slowdown; /* as in the options, but at least 1 */
    uint64_t period_ns;
    uint64_t newborns_from_ns; /* a young root that is born after this counts from its birth */
    int descriptor_limit;
    void (*describe)(void *context, uint32_t pid, struct tl_process *entry,
                     const struct tl_process *parent); /* as in the options */
    void (*on_end)(void *context, uint32_t pid, uint64_t cpu_ns);
    void *context;
    struct tl_process_identity own;
    int64_t boot_offset_ns; /* of our time namespace */

    struct tl_processes processes;
    struct tl_images *images;
    struct tl_inspector *inspector;
    struct tl_outbox outbox;
    tl_throttlings throttlings;

    TL_VECTOR(struct tl_watched_process *) live;
    struct tl_task adopter; /* of their orphans; its id is 0 if we know of none */
    uint32_t helper;        /* a child of the adopter that is ours, and no orphan; or 0 */
    uint64_t orphans_listed_ns;
    struct tl_table processes_by_pid;
    struct tl_table threads_by_tid;

    /* The probes of threads that have ended. Their threads and children still use them. */
    TL_VECTOR(tl_probe) bequeathed;

    uint64_t trusted_ns; /* no record up to then is missing */
    bool owes_loss;      /* a full ring has counted as one, and the kernel's count is to come */
    uint64_t slept_ns;   /* when a record last told of a sleep */
    uint64_t missed_ns;  /* the same for one that was worth seeing, and ended unseen */
    uint64_t flush_count;

    /* Of the present round. */
    uint64_t round_ns;
    struct tl_load load;
    size_t sightings_left; /* of sleeps that may be short */
    size_t ledger_count;   /* the hot threads whose waits a ledger measures */

    bool is_out_of_memory;
    uint64_t random_state;
    tl_task_ids ids;
    struct tl_bytes deep_stack;
    uint64_t frames[TL_MOST_OBSERVED_FRAMES];
};

static inline void *tl_watch_find(const struct tl_table *table, uint32_t id)
{
    const uint64_t *value = tl_table_get(table, id);
    return value ? (void *)(uintptr_t)*value : NULL;
}

static inline uint64_t tl_watch_random(struct tl_observer_state *watch)
{
    watch->random_state++;
    return tl_hash(&watch->random_state, sizeof watch->random_state);
}

#endif

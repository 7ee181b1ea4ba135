/* What recently happened to each thread and process: the material from which spans are explained.
 * Each track is in order of its episodes' ends, so a stretch of time is found by bisection. */
#ifndef TL_ANALYSIS_SPANS_HISTORY_H
#define TL_ANALYSIS_SPANS_HISTORY_H

#include "facts/context.h"
#include "facts/wait_kinds.h"

struct tl_episode {
    struct tl_period period;
    union {
        uint64_t amount_ns; /* of a sample, its time; of a sum of waits, theirs */
        uint64_t run_ns;    /* of a contention: the lengths in its run, up to and with its own */
        const char *name;   /* of a pause, or of the pool's distress */
    };
    uint32_t stack;
    union {
        uint32_t count; /* of the waits in a sum */
        uint32_t run;   /* of a contention: numbers the runs of its track */
    };
    struct tl_wait_evidence evidence;
    bool is_cpu_time;
};

typedef TL_VECTOR(struct tl_episode) tl_track;

struct tl_thread_history {
    tl_track waits; /* disjoint */
    tl_track sums;  /* of short waits; these overlap, but none is long */
    tl_track samples;

    /* A thread mostly waits in one place many times over. Such waits form a run if each has a
     * length and begins after the last has ended, so any part of a run is summed in one step. */
    tl_track contentions;
    bool has_contended;
};

struct tl_process_history {
    tl_track pauses;
    tl_track distress;
    TL_VECTOR(uint32_t) contenders; /* its threads that have had contentions */
    uint64_t loss_ns;               /* when it last lost events */
};

/* Zeroed, it is empty. */
struct tl_history {
    TL_VECTOR(struct tl_thread_history) threads;
    TL_VECTOR(struct tl_process_history) processes;
    size_t episode_count;
};

#define TL_HISTORY_FACTS                                                          \
    (TL_BIT(TL_FACT_SAMPLE) | TL_BIT(TL_FACT_WAIT) | TL_BIT(TL_FACT_CONTENTION) | \
     TL_BIT(TL_FACT_GC_PAUSE) | TL_BIT(TL_FACT_POOL_ADJUSTMENT) | TL_BIT(TL_FACT_LOSS))

void tl_history_free(struct tl_history *history);

/* These two return false if memory ran out. */
bool tl_history_add(struct tl_history *history, const struct tl_fact *fact);

/* Adds the waits that are still going on, as far as they have come. Each is replaced when it ends.
 */
bool tl_history_add_ongoing(struct tl_history *history, const struct tl_facts *facts);

/* Drops the episodes that ended before then. */
void tl_history_forget(struct tl_history *history, uint64_t before_ns);

/* These return an empty history for a thread or a process that has none. */
const struct tl_thread_history *tl_history_thread(const struct tl_history *history,
                                                  uint32_t thread);
const struct tl_process_history *tl_history_process(const struct tl_history *history,
                                                    uint32_t process);

/* The index of the first episode that ends at or after that time, or the track's count. */
size_t tl_track_find(const tl_track *track, uint64_t time_ns);

#endif

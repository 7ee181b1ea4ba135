/* Puts the runtime's events together into garbage collections and their pauses.
 *
 *   blocking    SuspendBegin  Start  End  HeapStats  RestartEnd
 *   background  SuspendBegin  Start  RestartEnd ... SuspendBegin  RestartEnd ... End  HeapStats
 *
 * Blocking collections can run within a background one, even within its first pause. Every instant
 * of a pause is charged once: to the collection that started last in it or, in a pause for the sake
 * of preparation, to the background one. A collection's pause is the sum of its charges. */
#ifndef TL_ANALYSIS_TOPICS_GC_TRACKER_H
#define TL_ANALYSIS_TOPICS_GC_TRACKER_H

#include "analysis/topic.h"

#define TL_GC_GENERATIONS 3

enum tl_gc_kind {
    TL_GC_BLOCKING,
    TL_GC_BACKGROUND,
    TL_GC_FOREGROUND, /* blocking, while a background one runs */
    TL_GC_KINDS
};

struct tl_collection {
    enum {
        TL_GC_ABSENT,
        TL_GC_RUNNING,
        TL_GC_ENDED
    } stage;
    enum tl_gc_kind kind;
    uint32_t pid;
    uint32_t generation;
    uint64_t number;
    const char *reason;
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t pause_ns;
    uint64_t before_bytes; /* 0 if the trace does not say */
    uint64_t after_bytes;
    uint64_t promoted_bytes;
    bool has_heap_stats;
    uint64_t reporting_tid; /* of a background one, once that is known */
};

/* It starts the topic's state. */
struct tl_gc_tracker {
    struct tl_analysis *analysis;
    struct tl_records processes;
    uint64_t paused_ns;      /* within the chosen time, for whatever cause */
    uint64_t other_pause_ns; /* the part of that charged to no collection */
};

extern const struct tl_handler tl_gc_handlers[];
void tl_gc_on_loss(void *state, const struct tapline_event *loss);

/* At the trace's end. Returns how many processes were ever paused. */
size_t tl_gc_conclude_all(struct tl_gc_tracker *tracker);

/* The topic's part: it gets each whole collection that touches the chosen time. */
void tl_gc_count(struct tl_gc_tracker *tracker, const struct tl_collection *done);

#endif

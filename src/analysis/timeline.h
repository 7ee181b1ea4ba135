/* What happened when: for a consumer that draws or exports it while the trace is being analyzed. */
#ifndef TL_ANALYSIS_TIMELINE_H
#define TL_ANALYSIS_TIMELINE_H

#include <tapline/event.h>

/* Comments say what an interval's name is. */
enum tl_interval_kind {
    TL_INTERVAL_GC_PAUSE,      /* "gen 2 GC"; it stops the whole process */
    TL_INTERVAL_GC_BACKGROUND, /* the same, for a collection that runs beside the program */
    TL_INTERVAL_WAIT,          /* the kind of wait; tl_wait_kind() refines it */
    TL_INTERVAL_SPAN,          /* "Provider/Task" */
    TL_INTERVAL_SAMPLE,        /* the thread's state; tl_sample_state() refines it */
    TL_INTERVAL_JIT,           /* the method */
    TL_INTERVAL_STARVATION,    /* an instant: why the thread pool had to add a worker */
    TL_INTERVAL_EXCEPTION      /* an instant: the type */
};

/* Times are on the events' clock. Pointers are borrowed for the call, except the name. */
struct tl_interval {
    enum tl_interval_kind kind;
    uint32_t pid;
    uint64_t tid; /* on which it began */
    uint64_t start_ns;
    uint64_t end_ns;
    const char *name; /* lasts as long as the analysis; equal names of one kind are one pointer */
    uint32_t stack;   /* for tl_stacks_name(), once the analysis has ended */
    bool is_async;    /* a span that need not stay on its thread, nor nest within it */
    bool is_interleaved; /* a span that began within another of its thread, and outlasted it */
    bool is_cpu_time;    /* a sample of time on a processor, used then or, in pieces, earlier */
    const struct tapline_guid *activity; /* or NULL */
    const struct tapline_event *start;   /* a span's two events, or NULL; the first has no stack */
    const struct tapline_event *stop;
};

/* A quantity that holds until its next reading. */
enum tl_level_kind {
    TL_LEVEL_HEAP_BYTES,
    TL_LEVEL_POOL_WORKERS
};

struct tl_level {
    enum tl_level_kind kind;
    uint32_t pid;
    uint64_t time_ns;
    uint64_t value;
};

/* Each function may be NULL, and hears only of the chosen topics and time. An interval comes when
 * its end is known, so starts are out of order, except among the samples of one thread. */
struct tl_timeline {
    void (*on_interval)(void *context, const struct tl_interval *interval);
    void (*on_level)(void *context, const struct tl_level *level);
    void (*on_event)(void *context, const struct tapline_event *event); /* all, before the topics */
    void *context;
};

#endif

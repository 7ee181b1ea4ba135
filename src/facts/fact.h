/* A fact is one thing that happened, in a form that does not depend on who recorded it or how.
 * Reports and exports listen to facts (facts/facts.h), and know no event's layout.
 *
 * A fact comes once its end is known, so starts are out of order. It is borrowed for the call, but
 * its names last as long as the facts do, and equal names of one kind of fact are one pointer. */
#ifndef TL_FACTS_FACT_H
#define TL_FACTS_FACT_H

#include "base/text.h"
#include "facts/span_meaning.h"
#include "model/diagnostic_source.h"
#include "model/observed.h"

#include <tapline/event.h>

/* A comment names the member of the fact's union that goes with the kind, and says what the fact's
 * `name` is. */
enum tl_fact_kind {
    TL_FACT_BEGINNING, /* comes first, once the source has said all that it will about its start */
    TL_FACT_EVENT,     /* event: every event, before the facts that it yields */
    TL_FACT_LOSS,      /* event */

    TL_FACT_SAMPLE, /* sample */

    /* A thread's time off the processor. No moment is in two of these. */
    TL_FACT_WAIT, /* wait */

    /* A wait for another thread, as exactly as the trace knows it: as the program stated it, or
     * else as it was seen from outside. This is another view of some of the time in TL_FACT_WAIT.
     */
    TL_FACT_CONTENTION, /* wait */

    TL_FACT_SPAN_START, /* `span` has begun */
    TL_FACT_SPAN,       /* ending: `span` is over. The name is the span's */
    TL_FACT_STRAY_STOP, /* stray: a Stop whose Start the trace lacks */

    /* The thread was working for `span`, or for a span within it, and has turned to something else.
     * Work that lasts until the span's end is not a fact: see tl_span_workers(). */
    TL_FACT_WORK,

    /* The thread has just shown that it works for `span`, which it may have taken up at any time
     * since its previous event. .NET fires no event when a thread resumes an async method. */
    TL_FACT_LEAD_IN,

    TL_FACT_GC_PAUSE,   /* pause: the whole process stood still, for a "gen 2 GC" */
    TL_FACT_COLLECTION, /* collection: with the same names */
    TL_FACT_HEAP_SIZE,  /* level, in bytes */

    TL_FACT_RESIDENT_SIZE, /* level, in bytes: resident memory that no file backs */
    TL_FACT_HEAP_SNAPSHOT, /* snapshot: why it is not whole, as a clause; or NULL */
    TL_FACT_BLOCK,         /* block: the life of a sampled one, from "malloc" or the like */

    TL_FACT_ALLOCATION,      /* allocation: the type */
    TL_FACT_EXCEPTION,       /* message: the type */
    TL_FACT_COMPILATION,     /* compilation: the method */
    TL_FACT_POOL_WORKERS,    /* level */
    TL_FACT_POOL_ADJUSTMENT, /* adjustment: the reason */
    TL_FACT_COUNTER,         /* counter */
    TL_FACT_LOG,             /* log: the logger */
    TL_FACT_READY,           /* a server has begun to listen */
    TL_FACT_EARLIER_CLIENTS, /* earlier: it replaces the last of its process */
    TL_FACT_DISPLACEMENT,    /* routes, calls and queries may be missing from shortly before */
    TL_FACT_KINDS
};

enum tl_event_role {
    TL_EVENT_PROGRAMS_OWN, /* no other fact stands for it */
    TL_EVENT_DECODED,      /* it is a span's edge, a counter, a sample, or from the runtime */
    TL_EVENT_BOOKKEEPING   /* it names code, or otherwise describes the trace */
};

enum tl_sample_basis {
    TL_SAMPLE_CPU_TIME, /* the thread was on a processor for that long */
    TL_SAMPLE_CYCLES,   /* it was on one at that instant; perf counted cycles, which are no time */

    /* .NET's own sampler stops every managed thread at a safe point, whatever it is doing. Such a
     * sample lasts until the thread's next, and says nothing of CPU time. */
    TL_SAMPLE_IN_MANAGED_CODE,
    TL_SAMPLE_OUTSIDE_MANAGED_CODE
};

struct tl_sample_fact {
    enum tl_sample_basis basis;
    bool is_gap;       /* no sample was taken: this is the time between two */
    bool omits_kernel; /* what the thread did in the kernel is in no sample */
    uint64_t cycles;   /* since its last sample, if that is the basis */

    /* CPU time comes in whole periods, so there can be more of it than fits between the thread's
     * last sample and this one. This is the surplus, which was used at some earlier time. */
    uint64_t surplus_ns;

    /* If it is not empty, all of the CPU time was used here and there in this stretch. The fact's
     * own interval stays where the stack was seen, which decides the span that it belongs to. */
    struct tl_period stretch;
};

/* Kinds of wait that go beyond enum tl_wait_kind. Only a runtime's events or a stack show them. */
enum {
    TL_WAIT_TASK = TL_WAIT_KIND_COUNT, /* Task.Wait, Result and the like */
    TL_WAIT_MONITOR,                   /* Monitor.Wait, and the slim types that are built on it */
    TL_WAIT_HANDLE,
    TL_WAIT_IDLE,    /* the thread had nothing to do */
    TL_WAIT_UNCLEAR, /* it was idle or held up, and nothing tells which */
    TL_WAIT_ALL_KINDS
};

struct tl_wait_fact {
    uint8_t kind;       /* as far as the event tells; tl_wait_classify() also asks the stack */
    bool is_stated;     /* by the program's own events, rather than seen from outside */
    bool is_summed;     /* it stands for `count` short waits, somewhere in the interval */
    bool began_earlier; /* than the recording */
    bool is_unfinished; /* the recording or the process ended first */
    uint32_t count;
    uint64_t waited_ns; /* the interval's length, unless it is summed */
    uint64_t address;   /* of the lock, or 0 */
    uint64_t holder;    /* the id of the thread that held it, or 0 */
    const char *object; /* the lock's symbol, the file or the peer; or NULL */
    const char *call;   /* the system call, or NULL */
};

/* Its kind and name may change just before it ends, as when a request's route becomes known. */
struct tl_span {
    uint64_t id;          /* numbers the trace's spans from 1, as they start */
    uint32_t kind;        /* numbers the distinct names from 0 */
    uint32_t slot;        /* a small number that no other open span has */
    const char *name;     /* "Provider/Task", or a route, a host, SQL or an activity's name */
    uint64_t parent_id;   /* or 0 */
    uint32_t parent_slot; /* the parent is still open if that slot's span has that id */
    uint32_t thread;      /* on which it started */
    bool is_async;        /* its work moves between threads, or it ended on another */
    bool was_suspended;   /* the program says when a thread works for it, and when none does */
    bool is_interleaved;  /* it began within another span of its thread, and outlasted it */
    struct tapline_event start; /* without its stack */
    struct tl_span_meaning meaning;
};

enum tl_span_outcome {
    TL_SPAN_STOPPED,
    TL_SPAN_UNFINISHED, /* it was still open when the recording or its process ended */
    TL_SPAN_UNPAIRED    /* its Stop may be among lost events, or too many spans were open */
};

struct tl_span_ending {
    enum tl_span_outcome outcome;
    const struct tapline_event *stop; /* or NULL */
};

struct tl_stray_stop {
    uint32_t kind;       /* as struct tl_span has it */
    bool lacks_activity; /* no Start came on its thread, and it has no id to find another by */
};

#define TL_GC_GENERATIONS 3

enum tl_gc_kind {
    TL_GC_BLOCKING,
    TL_GC_BACKGROUND,
    TL_GC_FOREGROUND, /* blocking, while a background one runs */
    TL_GC_KINDS
};

struct tl_collection {
    enum tl_gc_kind kind;
    uint8_t generation;
    bool has_heap_stats;   /* the last two are known */
    bool walks_heap;       /* it was made for a snapshot */
    uint32_t asking_stack; /* of the call of GC.Collect() behind it, or TL_NO_STACK */
    uint64_t number;
    const char *reason;
    uint64_t pause_ns;     /* the sum of its pauses */
    uint64_t before_bytes; /* 0 if the trace does not say */
    uint64_t after_bytes;
    uint64_t promoted_bytes;
};

/* Did the program ask for a collection of this reason? */
static inline bool tl_gc_is_induced(const char *reason)
{
    return tl_text_has_prefix(reason, "Induced");
}

struct tl_allocation {
    uint64_t object_bytes;    /* 0 if the trace does not say */
    uint64_t estimated_bytes; /* of all the allocations that this sample stands for */
};

enum tl_block_fate {
    TL_BLOCK_WAS_FREED,
    TL_BLOCK_IS_LIVE,      /* at the end of the recording or of its process */
    TL_BLOCK_IS_UNFOLLOWED /* its release could not have been seen */
};

struct tl_block_fact {
    enum tl_block_fate fate;
    struct tl_allocation size;
};

struct tl_snapshot_fact {
    const struct tl_object_graph *graph; /* borrowed for the call; NULL unless it is whole */
    uint32_t nameless_types;
};

struct tl_compilation {
    const char *tier;
    uint64_t own_ns; /* without the compilations within it */
    uint64_t code_bytes;
};

enum tl_pool_distress {
    TL_POOL_CONTENT,
    TL_POOL_STARVED,          /* queued work had not moved for half a second */
    TL_POOL_GREW_FOR_BLOCKING /* a worker had blocked on a task */
};

/* The words for any distress but TL_POOL_CONTENT. */
static inline const char *tl_pool_distress_name(enum tl_pool_distress distress)
{
    return distress == TL_POOL_STARVED ? "thread pool starved"
                                       : "thread pool grew for blocked workers";
}

struct tl_pool_adjustment {
    enum tl_pool_distress distress;
    uint64_t aim; /* how many workers the pool now wants */
};

/* Times are on the events' clock. An instant has equal ones. */
struct tl_fact {
    enum tl_fact_kind kind;
    uint32_t process; /* its index in the source's table */
    uint32_t thread;  /* for tl_facts_thread(); that of its start, if it moved */
    uint32_t stack;   /* for tl_stacks_name(), once the whole trace has been read */
    uint64_t start_ns;
    uint64_t end_ns;
    const char *name;

    /* The span that this is about or, for what a thread did, the innermost one that its thread was
     * working for. NULL if there is none, or if spans are not being followed. */
    const struct tl_span *span;

    union {
        struct {
            const struct tapline_event *event;
            enum tl_event_role role;
        };
        struct tl_sample_fact sample;
        struct tl_wait_fact wait;
        struct tl_span_ending ending;
        struct tl_stray_stop stray;
        struct {
            bool has_collection; /* the pause was for one, rather than for upkeep between two */
            bool walks_heap;     /* that collection was made for a snapshot */
            const char *reason;  /* that collection's, or NULL */
        } pause;
        struct tl_collection collection;
        struct {
            uint64_t level;
            bool found_no_work; /* the worker that counts the pool is going to wait for some */
        };
        struct tl_allocation allocation;
        struct tl_block_fact block;
        struct tl_snapshot_fact snapshot;
        const char *message; /* borrowed for the call */
        struct {
            const char *level;   /* "warning" */
            const char *message; /* borrowed for the call */
        } log;
        struct tl_compilation compilation;
        struct tl_pool_adjustment adjustment;
        const struct tl_counter_reading *counter;
        struct tl_earlier_clients earlier;
    };
};

#endif

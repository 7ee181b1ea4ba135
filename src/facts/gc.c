/* Puts the runtime's events together into garbage collections and their pauses.
 *
 *   blocking    SuspendBegin  Start  End  HeapStats  RestartEnd
 *   background  SuspendBegin  Start  RestartEnd ... SuspendBegin  RestartEnd ... End  HeapStats
 *
 * Blocking collections can run within a background one, even within its first pause. Every instant
 * of a pause is charged once: to the collection that started last in it or, in a pause for the sake
 * of preparation, to the background one. A collection's pause is the sum of its charges. */
#include "facts/decoder.h"
#include "model/runtime.h"

enum {
    RESTART_END = 3,
    HEAP_STATS = 4,
    SUSPEND_BEGIN = 9,
    TRIGGERED = 35,
    PER_HEAP_HISTORY = 204,
    GLOBAL_HEAP_HISTORY = 205,

    SUSPEND_FOR_GC = 1,
    SUSPEND_FOR_PREPARATION = 6,

    HEAP_PARTS = 5 /* the generations, the large objects and the pinned ones */
};

struct collection {
    enum {
        ABSENT,
        RUNNING,
        ENDED
    } stage;
    struct tl_fact fact;
    uint64_t reporting_tid; /* which thread gives a background one's sizes, once that is known */
};

/* The runtime reports a suspension before it gets the lock that they take turns on, so one of each
 * purpose can be open at a time. */
struct suspension {
    bool is_open;
    bool is_implied; /* the trace has no suspension, so the collection itself stands for one */
    uint32_t thread;
    uint64_t start_ns;
};

struct process {
    struct collection blocking;
    struct collection background;
    struct suspension for_gc;
    struct suspension for_preparation;
    enum {
        NOBODY,
        BLOCKING_PAYS,
        BACKGROUND_PAYS
    } payer;                /* of `for_gc` */
    uint32_t asking_stack;  /* of the request that the coming pause serves, or TL_NO_STACK */
    uint64_t charged_to_ns; /* all pauses before this have been charged */
};

struct gc {
    TL_VECTOR(struct process) processes;
};

static struct process *process_of(struct gc *gc, const struct tl_decoding *decoding)
{
    return TL_FACTS_ITEM(decoding->facts, &gc->processes, decoding->picked.event->process_index);
}

static void charge(const struct tl_decoding *decoding, struct process *process,
                   const struct suspension *suspension, struct collection *payer)
{
    struct tl_fact pause = tl_fact_at(TL_FACT_GC_PAUSE, decoding);
    pause.thread = suspension->thread;
    pause.start_ns = TL_MIN(TL_MAX(suspension->start_ns, process->charged_to_ns), pause.end_ns);
    pause.pause.has_collection = payer->stage != ABSENT;
    pause.pause.walks_heap = payer->fact.collection.walks_heap;
    pause.pause.reason = pause.pause.has_collection ? payer->fact.collection.reason : NULL;
    pause.name = pause.pause.has_collection ? payer->fact.name : "GC upkeep";
    process->charged_to_ns = pause.end_ns;
    payer->fact.collection.pause_ns += pause.end_ns - pause.start_ns;
    payer->fact.end_ns = pause.end_ns;
    tl_facts_emit(decoding->facts, &pause);
}

static struct collection *payer_of(struct process *process)
{
    return process->payer == BACKGROUND_PAYS ? &process->background : &process->blocking;
}

/* A collection whose end the trace lacks is left out. */
static void conclude(const struct tl_facts *facts, struct collection *collection)
{
    if (collection->stage == ENDED)
        tl_facts_emit(facts, &collection->fact);
    *collection = (struct collection){0};
}

/* The thread that wants a collection says so just before the suspension, once it has the lock that
 * keeps other collections from starting. */
static void take_trigger(void *state, const struct tl_decoding *decoding)
{
    struct process *process = process_of(state, decoding);
    const char *reason = tl_facts_label(decoding->facts, &decoding->picked.items[0]);
    if (process)
        process->asking_stack = tl_gc_is_induced(reason) ? tl_decoded_stack(decoding) : TL_NO_STACK;
}

static void take_suspend(void *state, const struct tl_decoding *decoding)
{
    uint64_t reason = tl_decoded_number(decoding, 0);
    if (reason != SUSPEND_FOR_GC && reason != SUSPEND_FOR_PREPARATION)
        return;
    struct process *process = process_of(state, decoding);
    if (!process)
        return;
    if (process->background.stage == ENDED)
        conclude(decoding->facts, &process->background);
    struct suspension opened = {true, false, decoding->thread, decoding->picked.event->time_ns};
    if (reason == SUSPEND_FOR_PREPARATION) {
        process->for_preparation = opened;
        return;
    }
    if (process->blocking.stage == ENDED)
        conclude(decoding->facts, &process->blocking);
    process->for_gc = opened;
    process->payer = NOBODY;
}

static struct tl_fact read_start(const struct tl_decoding *decoding)
{
    static const char *const names[TL_GC_GENERATIONS] = {"gen 0 GC", "gen 1 GC", "gen 2 GC"};
    uint64_t type = tl_decoded_number(decoding, 3);
    struct tl_fact fact = tl_fact_at(TL_FACT_COLLECTION, decoding);
    fact.collection = (struct tl_collection){
        .kind = type < TL_GC_KINDS ? (enum tl_gc_kind)type : TL_GC_BLOCKING,
        .generation = (uint8_t)TL_MIN(tl_decoded_number(decoding, 1), TL_GC_GENERATIONS - 1),
        .number = tl_decoded_number(decoding, 0),
        .reason = tl_facts_label(decoding->facts, &decoding->picked.items[2])};
    fact.span = NULL; /* it is emitted later, when that may be over */
    fact.name = names[fact.collection.generation];
    return fact;
}

static void take_start(void *state, const struct tl_decoding *decoding)
{
    struct process *process = process_of(state, decoding);
    if (!process)
        return;
    struct tl_fact fact = read_start(decoding);
    fact.collection.asking_stack = process->asking_stack;
    bool is_background = fact.collection.kind == TL_GC_BACKGROUND;
    struct suspension *suspension = &process->for_gc;
    if (!suspension->is_open || suspension->is_implied)
        *suspension = (struct suspension){!is_background, true, fact.thread, fact.start_ns};
    else if (process->payer != NOBODY)
        charge(decoding, process, suspension, payer_of(process));

    process->payer = is_background ? BACKGROUND_PAYS : BLOCKING_PAYS;
    conclude(decoding->facts, payer_of(process));
    fact.start_ns = TL_MAX(suspension->start_ns, process->charged_to_ns);
    *payer_of(process) = (struct collection){.stage = RUNNING, .fact = fact};
}

static void take_walk(void *state, const struct tl_decoding *decoding)
{
    struct process *process = process_of(state, decoding);
    if (process && process->blocking.stage)
        process->blocking.fact.collection.walks_heap = true;
}

static void take_end(void *state, const struct tl_decoding *decoding)
{
    struct process *process = process_of(state, decoding);
    if (!process)
        return;
    uint64_t number = tl_decoded_number(decoding, 0);
    bool is_background =
        process->background.stage && process->background.fact.collection.number == number;
    struct collection *collection = is_background ? &process->background : &process->blocking;
    if (collection->stage != RUNNING || collection->fact.collection.number != number)
        return;
    collection->stage = ENDED;
    collection->fact.end_ns = decoding->picked.event->time_ns;
    collection->reporting_tid = decoding->picked.event->tid;
    /* The runtime can announce a background collection, and then do all of it in that one pause. */
    if (is_background && process->for_gc.is_open && process->payer == BACKGROUND_PAYS &&
        !collection->fact.collection.pause_ns)
        collection->fact.collection.kind = TL_GC_BLOCKING;
    if (!is_background && process->for_gc.is_open && process->for_gc.is_implied) {
        charge(decoding, process, &process->for_gc, collection);
        process->for_gc.is_open = false;
    }
}

/* Events that give sizes do not name their collection. Those of a background one come from a thread
 * of its own, before or after its end, and perhaps amid those of a blocking one. */
static struct tl_collection *being_sized(struct process *process,
                                         const struct tl_decoding *decoding)
{
    bool is_background = process->background.stage &&
                         process->background.reporting_tid == decoding->picked.event->tid;
    return is_background || !process->blocking.stage ? &process->background.fact.collection
                                                     : &process->blocking.fact.collection;
}

static void take_global_history(void *state, const struct tl_decoding *decoding)
{
    struct process *process = process_of(state, decoding);
    if (process && tl_decoded_number(decoding, 0) == TL_GC_GENERATIONS - 1)
        process->background.reporting_tid = decoding->picked.event->tid;
}

static void take_heap_history(void *state, const struct tl_decoding *decoding)
{
    struct process *process = process_of(state, decoding);
    if (process)
        being_sized(process, decoding)->before_bytes += tl_decoded_number(decoding, 0);
}

static void take_heap_stats(void *state, const struct tl_decoding *decoding)
{
    struct process *process = process_of(state, decoding);
    if (!process)
        return;
    struct tl_collection *collection = being_sized(process, decoding);
    collection->has_heap_stats = true;
    collection->after_bytes = collection->promoted_bytes = 0;
    for (size_t i = 0; i < HEAP_PARTS; i++) {
        collection->after_bytes += tl_decoded_number(decoding, i);
        collection->promoted_bytes += tl_decoded_number(decoding, HEAP_PARTS + i);
    }
    struct tl_fact heap = tl_fact_at(TL_FACT_HEAP_SIZE, decoding);
    heap.level = collection->after_bytes;
    tl_facts_emit(decoding->facts, &heap);
}

static bool is_open_on(const struct suspension *suspension, uint32_t thread)
{
    return suspension->is_open && suspension->thread == thread;
}

static void take_restart(void *state, const struct tl_decoding *decoding)
{
    struct process *process = process_of(state, decoding);
    if (process && is_open_on(&process->for_preparation, decoding->thread)) {
        charge(decoding, process, &process->for_preparation, &process->background);
        process->for_preparation.is_open = false;
    } else if (process && is_open_on(&process->for_gc, decoding->thread)) {
        charge(decoding, process, &process->for_gc, payer_of(process));
        process->for_gc.is_open = false;
        process->asking_stack = TL_NO_STACK;
        if (process->blocking.stage == ENDED)
            conclude(decoding->facts, &process->blocking);
    }
}

/* The thread's next restart might be that of a later suspension. */
static void interrupt(void *state, struct tl_facts *facts, uint32_t thread, uint64_t time_ns)
{
    (void)time_ns;
    struct gc *gc = state;
    uint32_t index = tl_facts_thread(facts, thread)->process;
    if (index >= gc->processes.count)
        return;
    struct process *process = &gc->processes.items[index];
    if (is_open_on(&process->for_preparation, thread))
        process->for_preparation.is_open = false;
    if (is_open_on(&process->for_gc, thread)) {
        process->for_gc.is_open = false;
        process->asking_stack = TL_NO_STACK;
        *payer_of(process) = (struct collection){0};
    }
}

static void finish(void *state, struct tl_facts *facts)
{
    struct gc *gc = state;
    for (size_t i = 0; i < gc->processes.count; i++) {
        struct process *process = &gc->processes.items[i];
        if (!process->for_gc.is_open)
            conclude(facts, &process->blocking);
        conclude(facts, &process->background);
    }
}

static void free_state(void *state)
{
    struct gc *gc = state;
    TL_VECTOR_FREE(&gc->processes);
}

static const struct tl_event_handler handlers[] = {
    {TL_DOTNET_RUNTIME, TRIGGERED, take_trigger, .fields = {"Reason"}},
    {TL_DOTNET_RUNTIME, SUSPEND_BEGIN, take_suspend, .fields = {"Reason"}},
    {TL_DOTNET_RUNTIME, TL_RUNTIME_GC_START, take_start,
     .fields = {"Count", "Depth", "Reason", "Type"}},
    {TL_DOTNET_RUNTIME, TL_RUNTIME_GC_END, take_end, .fields = {"Count"}},
    {TL_DOTNET_RUNTIME, TL_RUNTIME_WALK_OBJECTS, .take = take_walk},
    {TL_DOTNET_RUNTIME, GLOBAL_HEAP_HISTORY, take_global_history,
     .fields = {"CondemnedGeneration"}},
    {TL_DOTNET_RUNTIME, PER_HEAP_HISTORY, take_heap_history, .fields = {"SizeBefore"}},
    {TL_DOTNET_RUNTIME, HEAP_STATS, take_heap_stats,
     .fields = {"GenerationSize0", "GenerationSize1", "GenerationSize2", "GenerationSize3",
                "GenerationSize4", "TotalPromotedSize0", "TotalPromotedSize1", "TotalPromotedSize2",
                "TotalPromotedSize3", "TotalPromotedSize4"}},
    {TL_DOTNET_RUNTIME, RESTART_END, .take = take_restart},
    {0}};

const struct tl_decoder tl_decoder_gc = {TL_BIT(TL_FACT_GC_PAUSE) | TL_BIT(TL_FACT_COLLECTION) |
                                             TL_BIT(TL_FACT_HEAP_SIZE),
                                         sizeof(struct gc),
                                         handlers,
                                         interrupt,
                                         finish,
                                         free_state};

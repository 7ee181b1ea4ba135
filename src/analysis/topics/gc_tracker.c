#include "analysis/topics/gc_tracker.h"

enum {
    GC_START = 1,
    GC_END = 2,
    RESTART_END = 3,
    HEAP_STATS = 4,
    SUSPEND_BEGIN = 9,
    PER_HEAP_HISTORY = 204,
    GLOBAL_HEAP_HISTORY = 205,

    SUSPEND_FOR_GC = 1,
    SUSPEND_FOR_PREPARATION = 6,

    HEAP_PARTS = 5 /* the generations, the large objects and the pinned ones */
};

/* The runtime reports one before it gets the lock that they take turns on, so two can be open. */
struct suspension {
    bool is_open;
    bool is_implied; /* the trace has no suspension, so the collection itself stands for one */
    uint64_t tid;
    uint64_t uncharged_ns; /* since when */
};

struct process {
    uint32_t pid;
    struct tl_collection blocking;
    struct tl_collection background;
    struct suspension for_gc;
    struct suspension for_preparation;
    enum {
        NOBODY,
        BLOCKING_PAYS,
        BACKGROUND_PAYS
    } payer;             /* of `for_gc` */
    uint64_t charged_ns; /* up to when */
};

static struct process *process_of(struct tl_gc_tracker *tracker, const struct tapline_event *event)
{
    struct process *process =
        tl_analysis_record(tracker->analysis, &tracker->processes, event->pid, sizeof *process);
    if (process)
        process->pid = event->pid;
    return process;
}

static const char *name_of(const struct tl_collection *collection)
{
    static const char *const names[TL_GC_GENERATIONS] = {"gen 0 GC", "gen 1 GC", "gen 2 GC"};
    return collection->stage == TL_GC_ABSENT ? "GC upkeep" : names[collection->generation];
}

static void charge(struct tl_gc_tracker *tracker, struct process *process,
                   struct suspension *suspension, struct tl_collection *payer, uint64_t now_ns)
{
    uint64_t start_ns = TL_MAX(suspension->uncharged_ns, process->charged_ns);
    struct tl_interval pause = {.kind = TL_INTERVAL_GC_PAUSE,
                                .pid = process->pid,
                                .tid = suspension->tid,
                                .start_ns = TL_MIN(start_ns, now_ns),
                                .end_ns = now_ns,
                                .name = name_of(payer)};
    process->charged_ns = now_ns;
    uint64_t covered_ns = tl_analysis_clip(tracker->analysis, pause.start_ns, now_ns);
    tracker->paused_ns += covered_ns;
    tracker->other_pause_ns += payer->stage == TL_GC_ABSENT ? covered_ns : 0;
    payer->pause_ns += now_ns - pause.start_ns;
    payer->end_ns = now_ns;
    tl_analysis_tell(tracker->analysis, TL_TOPIC_GC, &pause);
}

static struct tl_collection *payer_of(struct process *process)
{
    return process->payer == BACKGROUND_PAYS ? &process->background : &process->blocking;
}

/* One whose end the trace lacks is left out. */
static void conclude(struct tl_gc_tracker *tracker, struct tl_collection *collection)
{
    if (collection->stage == TL_GC_ENDED && collection->kind == TL_GC_BACKGROUND)
        tl_analysis_tell(tracker->analysis, TL_TOPIC_GC,
                         &(struct tl_interval){.kind = TL_INTERVAL_GC_BACKGROUND,
                                               .pid = collection->pid,
                                               .start_ns = collection->start_ns,
                                               .end_ns = collection->end_ns,
                                               .name = name_of(collection)});
    if (collection->stage == TL_GC_ENDED &&
        tl_analysis_overlaps(tracker->analysis, collection->start_ns, collection->end_ns))
        tl_gc_count(tracker, collection);
    *collection = (struct tl_collection){0};
}

static void take_suspend(void *state, const struct tl_picked *picked)
{
    uint64_t reason = tl_picked_number(picked, 0);
    if (reason != SUSPEND_FOR_GC && reason != SUSPEND_FOR_PREPARATION)
        return;
    struct process *process = process_of(state, picked->event);
    if (!process)
        return;
    if (process->background.stage == TL_GC_ENDED)
        conclude(state, &process->background);
    struct suspension opened = {true, false, picked->event->tid, picked->event->time_ns};
    if (reason == SUSPEND_FOR_PREPARATION) {
        process->for_preparation = opened;
        return;
    }
    if (process->blocking.stage == TL_GC_ENDED)
        conclude(state, &process->blocking);
    process->for_gc = opened;
    process->payer = NOBODY;
}

static void take_start(void *state, const struct tl_picked *picked)
{
    struct tl_gc_tracker *tracker = state;
    const struct tapline_event *event = picked->event;
    struct process *process = process_of(tracker, event);
    if (!process)
        return;
    uint64_t type = tl_picked_number(picked, 3);
    enum tl_gc_kind kind = type < TL_GC_KINDS ? (enum tl_gc_kind)type : TL_GC_BLOCKING;
    struct suspension *suspension = &process->for_gc;
    if (!suspension->is_open || suspension->is_implied)
        *suspension =
            (struct suspension){kind != TL_GC_BACKGROUND, true, event->tid, event->time_ns};
    else if (process->payer != NOBODY)
        charge(tracker, process, suspension, payer_of(process), event->time_ns);

    process->payer = kind == TL_GC_BACKGROUND ? BACKGROUND_PAYS : BLOCKING_PAYS;
    struct tl_collection *collection = payer_of(process);
    conclude(tracker, collection);
    *collection = (struct tl_collection){
        .stage = TL_GC_RUNNING,
        .kind = kind,
        .pid = event->pid,
        .number = tl_picked_number(picked, 0),
        .generation = (uint32_t)TL_MIN(tl_picked_number(picked, 1), TL_GC_GENERATIONS - 1),
        .reason = tl_analysis_label(tracker->analysis, &picked->items[2]),
        .start_ns = TL_MAX(suspension->uncharged_ns, process->charged_ns),
    };
}

static void take_end(void *state, const struct tl_picked *picked)
{
    struct process *process = process_of(state, picked->event);
    if (!process)
        return;
    uint64_t number = tl_picked_number(picked, 0);
    bool is_background = process->background.stage && process->background.number == number;
    struct tl_collection *collection = is_background ? &process->background : &process->blocking;
    if (collection->stage != TL_GC_RUNNING || collection->number != number)
        return;
    collection->stage = TL_GC_ENDED;
    collection->end_ns = picked->event->time_ns;
    collection->reporting_tid = picked->event->tid;
    /* The runtime can announce a background collection, and then do all of it in that one pause. */
    if (is_background && process->for_gc.is_open && process->payer == BACKGROUND_PAYS &&
        !collection->pause_ns)
        collection->kind = TL_GC_BLOCKING;
    if (!is_background && process->for_gc.is_open && process->for_gc.is_implied) {
        charge(state, process, &process->for_gc, collection, collection->end_ns);
        process->for_gc.is_open = false;
    }
}

/* Sizes do not name their collection. Those of a background one come from a thread of its own,
 * before or after its end, and perhaps amid those of a blocking one. */
static struct tl_collection *reporting(struct process *process, const struct tapline_event *event)
{
    bool is_background =
        process->background.stage && process->background.reporting_tid == event->tid;
    return is_background || !process->blocking.stage ? &process->background : &process->blocking;
}

static void take_global_history(void *state, const struct tl_picked *picked)
{
    struct process *process = process_of(state, picked->event);
    if (process && tl_picked_number(picked, 0) == TL_GC_GENERATIONS - 1)
        process->background.reporting_tid = picked->event->tid;
}

static void take_heap_history(void *state, const struct tl_picked *picked)
{
    struct process *process = process_of(state, picked->event);
    if (process)
        reporting(process, picked->event)->before_bytes += tl_picked_number(picked, 0);
}

static void take_heap_stats(void *state, const struct tl_picked *picked)
{
    struct tl_gc_tracker *tracker = state;
    struct process *process = process_of(tracker, picked->event);
    if (!process)
        return;
    struct tl_level heap = {TL_LEVEL_HEAP_BYTES, process->pid, picked->event->time_ns, 0};
    uint64_t promoted = 0;
    for (size_t i = 0; i < HEAP_PARTS; i++) {
        heap.value += tl_picked_number(picked, i);
        promoted += tl_picked_number(picked, HEAP_PARTS + i);
    }
    tl_analysis_tell_level(tracker->analysis, TL_TOPIC_GC, &heap);
    struct tl_collection *collection = reporting(process, picked->event);
    collection->has_heap_stats = true;
    collection->after_bytes = heap.value;
    collection->promoted_bytes = promoted;
}

static bool is_open_on(const struct suspension *suspension, const struct tapline_event *event)
{
    return suspension->is_open && suspension->tid == event->tid;
}

static void take_restart(void *state, const struct tl_picked *picked)
{
    const struct tapline_event *event = picked->event;
    struct process *process = process_of(state, event);
    if (process && is_open_on(&process->for_preparation, event)) {
        charge(state, process, &process->for_preparation, &process->background, event->time_ns);
        process->for_preparation.is_open = false;
    } else if (process && is_open_on(&process->for_gc, event)) {
        charge(state, process, &process->for_gc, payer_of(process), event->time_ns);
        process->for_gc.is_open = false;
        if (process->blocking.stage == TL_GC_ENDED)
            conclude(state, &process->blocking);
    }
}

/* The thread's next restart might be that of a later suspension. */
void tl_gc_on_loss(void *state, const struct tapline_event *loss)
{
    struct process *process = process_of(state, loss);
    if (process && is_open_on(&process->for_preparation, loss))
        process->for_preparation.is_open = false;
    if (process && is_open_on(&process->for_gc, loss)) {
        process->for_gc.is_open = false;
        *payer_of(process) = (struct tl_collection){0};
    }
}

size_t tl_gc_conclude_all(struct tl_gc_tracker *tracker)
{
    size_t paused = 0;
    TL_EACH_ITEM (struct process, process, &tracker->processes.items) {
        if (!process->for_gc.is_open)
            conclude(tracker, &process->blocking);
        conclude(tracker, &process->background);
        paused += process->charged_ns != 0;
    }
    return paused;
}

const struct tl_handler tl_gc_handlers[] = {
    {TL_DOTNET_RUNTIME, SUSPEND_BEGIN, take_suspend, {"Reason"}},
    {TL_DOTNET_RUNTIME, GC_START, take_start, {"Count", "Depth", "Reason", "Type"}},
    {TL_DOTNET_RUNTIME, GC_END, take_end, {"Count"}},
    {TL_DOTNET_RUNTIME, GLOBAL_HEAP_HISTORY, take_global_history, {"CondemnedGeneration"}},
    {TL_DOTNET_RUNTIME, PER_HEAP_HISTORY, take_heap_history, {"SizeBefore"}},
    {TL_DOTNET_RUNTIME,
     HEAP_STATS,
     take_heap_stats,
     {"GenerationSize0", "GenerationSize1", "GenerationSize2", "GenerationSize3", "GenerationSize4",
      "TotalPromotedSize0", "TotalPromotedSize1", "TotalPromotedSize2", "TotalPromotedSize3",
      "TotalPromotedSize4"}},
    {TL_DOTNET_RUNTIME, RESTART_END, take_restart, {0}},
    {0}};

/* Garbage collections and their pauses.
 *
 *   blocking    SuspendBegin  Start  End  HeapStats  RestartEnd
 *   background  SuspendBegin  Start  RestartEnd ... SuspendBegin  RestartEnd ... End  HeapStats
 *
 * Blocking collections can run within a background one, even within its first pause. Every instant
 * of a pause is charged once: to the collection that started last in it or, in a pause for the sake
 * of preparation, to the background one. A collection's pause is the sum of its charges. */
#include "analysis/histogram.h"
#include "analysis/records.h"
#include "analysis/topic.h"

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

    GENERATIONS = 3,
    HEAP_PARTS = 5 /* those, the large objects and the pinned ones */
};

enum kind {
    BLOCKING,
    BACKGROUND,
    FOREGROUND, /* blocking, while a background one runs */
    KINDS
};

static const char *const kind_names[KINDS] = {"blocking", "background", "foreground"};

struct collection {
    enum {
        ABSENT,
        RUNNING,
        ENDED
    } stage;
    enum kind kind;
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

/* The runtime reports one before it gets the lock that they take turns on, so two can be open. */
struct suspension {
    bool is_open;
    bool is_implied; /* the trace has no suspension, so the collection itself stands for one */
    uint64_t tid;
    uint64_t uncharged_ns; /* since when */
};

struct process {
    uint32_t pid;
    struct collection blocking;
    struct collection background;
    struct suspension for_gc;
    struct suspension for_preparation;
    enum {
        NOBODY,
        BLOCKING_PAYS,
        BACKGROUND_PAYS
    } payer;             /* of `for_gc` */
    uint64_t charged_ns; /* up to when */
};

struct gc {
    struct tl_analysis *analysis;
    struct tl_records processes;
    struct tl_histogram pauses;
    struct tl_histogram by_generation[GENERATIONS][KINDS];
    struct tl_tally by_reason;
    struct tl_greatest longest;
    uint64_t paused_ns;      /* within the chosen time, for whatever cause */
    uint64_t other_pause_ns; /* charged to no collection */
    uint64_t peak_bytes;
};

static struct process *process_of(struct gc *gc, const struct tapline_event *event)
{
    struct process *process =
        tl_analysis_record(gc->analysis, &gc->processes, event->pid, sizeof *process);
    if (process)
        process->pid = event->pid;
    return process;
}

static const char *name_of(const struct collection *collection)
{
    static const char *const names[GENERATIONS] = {"gen 0 GC", "gen 1 GC", "gen 2 GC"};
    return collection->stage == ABSENT ? "GC upkeep" : names[collection->generation];
}

static void charge(struct gc *gc, struct process *process, struct suspension *suspension,
                   struct collection *payer, uint64_t now_ns)
{
    uint64_t start_ns = TL_MAX(suspension->uncharged_ns, process->charged_ns);
    struct tl_interval pause = {.kind = TL_INTERVAL_GC_PAUSE,
                                .pid = process->pid,
                                .tid = suspension->tid,
                                .start_ns = TL_MIN(start_ns, now_ns),
                                .end_ns = now_ns,
                                .name = name_of(payer)};
    process->charged_ns = now_ns;
    uint64_t covered_ns = tl_analysis_clip(gc->analysis, pause.start_ns, now_ns);
    gc->paused_ns += covered_ns;
    gc->other_pause_ns += payer->stage == ABSENT ? covered_ns : 0;
    payer->pause_ns += now_ns - pause.start_ns;
    payer->end_ns = now_ns;
    tl_analysis_tell(gc->analysis, TL_TOPIC_GC, &pause);
}

static struct collection *payer_of(struct process *process)
{
    return process->payer == BACKGROUND_PAYS ? &process->background : &process->blocking;
}

static void count(struct gc *gc, const struct collection *done)
{
    struct collection *kept = tl_greatest_admit(&gc->longest, done->pause_ns,
                                                gc->analysis->options.row_limit, sizeof *kept);
    if (kept)
        *kept = *done;
    gc->peak_bytes = TL_MAX(gc->peak_bytes, TL_MAX(done->before_bytes, done->after_bytes));
    gc->analysis->failed |=
        gc->longest.items.failed || !tl_histogram_add(&gc->pauses, done->pause_ns) ||
        !tl_histogram_add(&gc->by_generation[done->generation][done->kind], done->pause_ns) ||
        !tl_tally_add(&gc->by_reason, done->reason, strlen(done->reason),
                      tl_amount_of(done->pause_ns));
}

/* One whose end the trace lacks is left out. */
static void conclude(struct gc *gc, struct collection *collection)
{
    if (collection->stage == ENDED && collection->kind == BACKGROUND)
        tl_analysis_tell(gc->analysis, TL_TOPIC_GC,
                         &(struct tl_interval){.kind = TL_INTERVAL_GC_BACKGROUND,
                                               .pid = collection->pid,
                                               .start_ns = collection->start_ns,
                                               .end_ns = collection->end_ns,
                                               .name = name_of(collection)});
    if (collection->stage == ENDED &&
        tl_analysis_overlaps(gc->analysis, collection->start_ns, collection->end_ns))
        count(gc, collection);
    *collection = (struct collection){0};
}

static void take_suspend(void *state, const struct tl_picked *picked)
{
    uint64_t reason = tl_picked_number(picked, 0);
    if (reason != SUSPEND_FOR_GC && reason != SUSPEND_FOR_PREPARATION)
        return;
    struct process *process = process_of(state, picked->event);
    if (!process)
        return;
    if (process->background.stage == ENDED)
        conclude(state, &process->background);
    struct suspension opened = {true, false, picked->event->tid, picked->event->time_ns};
    if (reason == SUSPEND_FOR_PREPARATION) {
        process->for_preparation = opened;
        return;
    }
    if (process->blocking.stage == ENDED)
        conclude(state, &process->blocking);
    process->for_gc = opened;
    process->payer = NOBODY;
}

static void take_start(void *state, const struct tl_picked *picked)
{
    struct gc *gc = state;
    const struct tapline_event *event = picked->event;
    struct process *process = process_of(gc, event);
    if (!process)
        return;
    uint64_t type = tl_picked_number(picked, 3);
    enum kind kind = type < KINDS ? (enum kind)type : BLOCKING;
    struct suspension *suspension = &process->for_gc;
    if (!suspension->is_open || suspension->is_implied)
        *suspension = (struct suspension){kind != BACKGROUND, true, event->tid, event->time_ns};
    else if (process->payer != NOBODY)
        charge(gc, process, suspension, payer_of(process), event->time_ns);

    process->payer = kind == BACKGROUND ? BACKGROUND_PAYS : BLOCKING_PAYS;
    struct collection *collection = payer_of(process);
    conclude(gc, collection);
    const char *reason = tl_item_label(&picked->items[2]);
    *collection = (struct collection){
        .stage = RUNNING,
        .kind = kind,
        .pid = event->pid,
        .number = tl_picked_number(picked, 0),
        .generation = (uint32_t)TL_MIN(tl_picked_number(picked, 1), GENERATIONS - 1),
        .reason =
            reason ? reason : tl_analysis_printf(gc->analysis, "%lu", tl_picked_number(picked, 2)),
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
    struct collection *collection = is_background ? &process->background : &process->blocking;
    if (collection->stage != RUNNING || collection->number != number)
        return;
    collection->stage = ENDED;
    collection->end_ns = picked->event->time_ns;
    collection->reporting_tid = picked->event->tid;
    if (!is_background && process->for_gc.is_open && process->for_gc.is_implied) {
        charge(state, process, &process->for_gc, collection, collection->end_ns);
        process->for_gc.is_open = false;
    }
}

/* Sizes do not name their collection. Those of a background one come from a thread of its own,
 * before or after its end, and perhaps amid those of a blocking one. */
static struct collection *reporting(struct process *process, const struct tapline_event *event)
{
    bool is_background =
        process->background.stage && process->background.reporting_tid == event->tid;
    return is_background || !process->blocking.stage ? &process->background : &process->blocking;
}

static void take_global_history(void *state, const struct tl_picked *picked)
{
    struct process *process = process_of(state, picked->event);
    if (process && tl_picked_number(picked, 0) == GENERATIONS - 1)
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
    struct gc *gc = state;
    struct process *process = process_of(gc, picked->event);
    if (!process)
        return;
    struct tl_level heap = {TL_LEVEL_HEAP_BYTES, process->pid, picked->event->time_ns, 0};
    uint64_t promoted = 0;
    for (size_t i = 0; i < HEAP_PARTS; i++) {
        heap.value += tl_picked_number(picked, i);
        promoted += tl_picked_number(picked, HEAP_PARTS + i);
    }
    tl_analysis_tell_level(gc->analysis, TL_TOPIC_GC, &heap);
    struct collection *collection = reporting(process, picked->event);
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
        if (process->blocking.stage == ENDED)
            conclude(state, &process->blocking);
    }
}

/* The thread's next restart might be that of a later suspension. */
static void on_loss(void *state, const struct tapline_event *loss)
{
    struct process *process = process_of(state, loss);
    if (process && is_open_on(&process->for_preparation, loss))
        process->for_preparation.is_open = false;
    if (process && is_open_on(&process->for_gc, loss)) {
        process->for_gc.is_open = false;
        *payer_of(process) = (struct collection){0};
    }
}

static int by_start(const void *left, const void *right)
{
    return tl_order(((const struct collection *)left)->start_ns,
                    ((const struct collection *)right)->start_ns);
}

static void list_generations(const struct gc *gc, struct tl_result *result)
{
    struct tl_listing *listing = tl_result_list(result, "by_generation", "By generation");
    for (size_t generation = 0; generation < GENERATIONS; generation++)
        for (size_t kind = 0; kind < KINDS; kind++) {
            const struct tl_histogram *pauses = &gc->by_generation[generation][kind];
            if (pauses->total.count)
                tl_listing_add(
                    listing,
                    TL_CELLS({"generation", "Gen", tl_number(TL_VALUE_ID, generation)},
                             {"kind", "Kind", tl_words(kind_names[kind])},
                             {"collections", "Count", tl_count(pauses->total.count)},
                             {"total_pause_ms", "Paused", tl_duration(pauses->total.weight)},
                             {"p50_pause_ms", "Median", tl_percentile(pauses, 50)},
                             {"p99_pause_ms", "p99", tl_percentile(pauses, 99)},
                             {"max_pause_ms", "Longest", tl_duration(pauses->total.most)}));
        }
}

static void list_reasons(const struct gc *gc, struct tl_result *result)
{
    struct tl_listing *listing = tl_result_list(result, "by_reason", "By reason");
    TL_EACH_SUM (sum, &gc->by_reason)
        tl_listing_add(listing,
                       TL_CELLS({"reason", "Reason", tl_words(sum->key)},
                                {"collections", "Count", tl_count(sum->amount.count)},
                                {"total_pause_ms", "Paused", tl_duration(sum->amount.weight)},
                                {"max_pause_ms", "Longest", tl_duration(sum->amount.most)}));
}

static void list_collections(const struct gc *gc, struct tl_result *result)
{
    bool has_all = gc->pauses.total.count <= result->row_limit;
    struct tl_listing *listing = tl_result_list(
        result, "longest", has_all ? "Collections" : "The collections that paused longest");
    const char *process =
        TL_BYTES_COUNT(&gc->processes.items, struct process) > 1 ? "Process" : NULL;
    TL_EACH_ITEM (const struct collection, each, &gc->longest.items)
        tl_listing_add(
            listing, TL_CELLS({"start_ms", "At", tl_analysis_moment(gc->analysis, each->start_ns)},
                              {"pid", process, tl_number(TL_VALUE_ID, each->pid)},
                              {"number", "GC", tl_number(TL_VALUE_ID, each->number)},
                              {"generation", "Gen", tl_number(TL_VALUE_ID, each->generation)},
                              {"kind", "Kind", tl_words(kind_names[each->kind])},
                              {"reason", "Reason", tl_words(each->reason)},
                              {"pause_ms", "Pause", tl_duration(each->pause_ns)},
                              {"duration_ms", NULL, tl_duration(each->end_ns - each->start_ns)},
                              {"heap_before_bytes", "Heap before",
                               tl_known_if(each->before_bytes, tl_size(each->before_bytes))},
                              {"heap_after_bytes", "After",
                               tl_known_if(each->has_heap_stats, tl_size(each->after_bytes))},
                              {"promoted_bytes", "Survived",
                               tl_known_if(each->has_heap_stats, tl_size(each->promoted_bytes))}));
    if (listing)
        listing->total = gc->pauses.total.count;
}

static void say(const struct gc *gc, struct tl_result *result, struct tl_value paused_share)
{
    const struct tl_amount *total = &gc->pauses.total;
    tl_result_say(result, "{} collection{} paused the program for {}, {} of the time.",
                  TL_VALUES(tl_count(total->count), tl_plural(total->count),
                            tl_duration(total->weight), paused_share));
    TL_EACH_ITEM (const struct collection, each, &gc->longest.items)
        if (each->pause_ns == total->most) {
            tl_result_say(result, "The longest pause was {}, at {}: gen {}, {}, {}.",
                          TL_VALUES(tl_duration(each->pause_ns),
                                    tl_analysis_moment(gc->analysis, each->start_ns),
                                    tl_count(each->generation), tl_words(kind_names[each->kind]),
                                    tl_words(each->reason)));
            break;
        }
    struct tl_amount induced = {0};
    TL_EACH_SUM (sum, &gc->by_reason)
        if (strncmp(sum->key, "Induced", strlen("Induced")) == 0)
            tl_amount_add(&induced, sum->amount);
    if (induced.count)
        tl_result_say(result, "The program itself asked for {} of them, at a cost of {}.",
                      TL_VALUES(tl_count(induced.count), tl_duration(induced.weight)));
}

static void finish(void *state, struct tl_result *result)
{
    struct gc *gc = state;
    uint64_t process_ns = 0;
    TL_EACH_ITEM (struct process, process, &gc->processes.items) {
        if (!process->for_gc.is_open)
            conclude(gc, &process->blocking);
        conclude(gc, &process->background);
        process_ns += process->charged_ns ? tl_analysis_duration(gc->analysis) : 0;
    }
    tl_tally_sort(&gc->by_reason);
    tl_items_sort(&gc->longest.items, sizeof(struct collection), by_start);

    const struct tl_histogram *pauses = &gc->pauses;
    struct tl_value paused_share = tl_share(gc->paused_ns, process_ns);
    tl_result_set_facts(
        result,
        TL_CELLS({"collections", NULL, tl_count(pauses->total.count)},
                 {"total_pause_ms", NULL, tl_duration(pauses->total.weight)},
                 {"paused_percent", NULL, paused_share},
                 {"p50_pause_ms", "Median pause", tl_percentile(pauses, 50)},
                 {"p90_pause_ms", "p90", tl_percentile(pauses, 90)},
                 {"p99_pause_ms", "p99", tl_percentile(pauses, 99)},
                 {"max_pause_ms", "Longest", tl_duration(pauses->total.most)},
                 {"other_pause_ms", gc->other_pause_ns ? "Paused between collections" : NULL,
                  tl_duration(gc->other_pause_ns)},
                 {"peak_heap_bytes", "Largest heap",
                  tl_known_if(gc->peak_bytes, tl_size(gc->peak_bytes))}));
    list_generations(gc, result);
    list_reasons(gc, result);
    list_collections(gc, result);
    result->is_present = pauses->total.count;
    if (result->is_present)
        say(gc, result, paused_share);
}

static void free_state(void *state)
{
    struct gc *gc = state;
    tl_records_free(&gc->processes);
    tl_histogram_free(&gc->pauses);
    for (size_t generation = 0; generation < GENERATIONS; generation++)
        for (size_t kind = 0; kind < KINDS; kind++)
            tl_histogram_free(&gc->by_generation[generation][kind]);
    tl_tally_free(&gc->by_reason);
    tl_greatest_free(&gc->longest);
}

static const struct tl_handler handlers[] = {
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

const struct tl_topic tl_topic_gc = {
    .state_size = sizeof(struct gc),
    .handlers = handlers,
    .finish = finish,
    .free = free_state,
    .on_loss = on_loss,
};

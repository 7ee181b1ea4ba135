#include "stream/name_output.h"

#include "base/vector.h"
#include "model/runtime.h"
#include "stream/code_events.h"
#include "stream/insertion.h"

#include <errno.h>

/* What the trace's readers take an address to be. */
struct meaning {
    struct tl_code_function *function; /* or NULL */
    struct tl_period period;           /* when that is so, */
    uint64_t revision;                 /* as far as the map knew at this revision */
};

struct stage {
    struct tl_stage base;
    bool wants_rundown;
    bool has_named_process;
    bool has_named_stack;
    struct tl_code_map map;
    struct tl_table meaning_numbers; /* by address: 1 + index in `meanings` */
    TL_VECTOR(struct meaning) meanings;
    struct tl_insertion insertion;

    /* The last stack whose frames were all named, and for when. */
    uint64_t named_stack[TL_RECORD_MOST_FRAMES];
    uint32_t named_depth;
    struct tl_period named_period;
};

/* dotnet-stack shows the first event of each thread, which should be its sample. So what the first
 * sample needs goes on no thread. Later names cannot: dotnet-trace would count the time between. */
static void insert(struct stage *stage, const struct tapline_event *cause,
                   const struct tapline_schema *schema)
{
    if (!stage->has_named_stack && cause->schema &&
        strcmp(cause->schema->provider, TL_DOTNET_SAMPLER) == 0)
        tl_insertion_add_apart(&stage->insertion, cause, schema);
    else
        tl_insertion_add(&stage->insertion, cause, schema);
}

static void announce(struct stage *stage, const struct tapline_event *cause,
                     struct tl_code_function *function)
{
    struct tl_bytes *payload = &stage->insertion.payload;
    struct tl_code_module *module = function->module;
    if (!stage->has_named_process)
        insert(stage, cause, tl_code_event_process(stage->map.command_line, payload));
    if (!module->is_announced) {
        insert(stage, cause, tl_code_event_module(module, TL_CODE_LOADED, payload));
        insert(stage, cause, tl_code_event_image(module, payload));
    }
    insert(stage, cause, tl_code_event_function(function, TL_CODE_LOADED, payload));
    stage->has_named_process = module->is_announced = function->is_announced = true;
}

static void withdraw(struct stage *stage, const struct tapline_event *cause,
                     struct tl_code_function *function)
{
    insert(stage, cause,
           tl_code_event_function(function, TL_CODE_UNLOADED, &stage->insertion.payload));
    function->is_announced = false;
    tl_code_module_forget(function->module);
}

static bool is_within(struct tl_period period, uint64_t time_ns)
{
    return time_ns >= period.from_ns && time_ns <= period.to_ns;
}

static void name_address(struct stage *stage, const struct tapline_event *event, uint64_t address)
{
    uint64_t *number = tl_table_put(&stage->meaning_numbers, address);
    if (number && !*number && TL_VECTOR_PUSH(&stage->meanings, (struct meaning){0}))
        *number = stage->meanings.count;
    if (!number || !*number) {
        stage->insertion.result = -ENOMEM;
        return;
    }
    struct meaning *meaning = &stage->meanings.items[*number - 1];
    if (meaning->revision != stage->map.revision || !is_within(meaning->period, event->time_ns)) {
        struct tl_code_function *old = meaning->function;
        *meaning = (struct meaning){NULL, {0, UINT64_MAX}, stage->map.revision};
        meaning->function =
            tl_code_map_find(&stage->map, event->time_ns, address, &meaning->period);
        if (old && old != meaning->function && old->is_announced)
            withdraw(stage, event, old);
    }
    if (meaning->function && !meaning->function->is_announced)
        announce(stage, event, meaning->function);
    stage->named_period.from_ns = TL_MAX(stage->named_period.from_ns, meaning->period.from_ns);
    stage->named_period.to_ns = TL_MIN(stage->named_period.to_ns, meaning->period.to_ns);
}

/* Frames that this stack shares with the last, counting from the root, need no second look. */
static void name_stack(struct stage *stage, const struct tapline_event *event)
{
    uint32_t fresh = event->stack_depth;
    uint32_t kept = 0;
    if (is_within(stage->named_period, event->time_ns))
        for (; fresh && kept < stage->named_depth; fresh--, kept++)
            if (event->stack[fresh - 1] != stage->named_stack[kept])
                break;
    if (kept == 0)
        stage->named_period = (struct tl_period){0, UINT64_MAX};
    while (fresh--) {
        name_address(stage, event, event->stack[fresh]);
        if (kept < TL_COUNT_OF(stage->named_stack))
            stage->named_stack[kept++] = event->stack[fresh];
    }
    stage->named_depth = kept;
    stage->has_named_stack = true;
}

static int take_events(struct tl_output *output, const struct tapline_event *events, size_t count,
                       bool is_sorted)
{
    struct stage *stage = TL_CONTAINER_OF(output, struct stage, base.output);
    const struct tapline_event *end = events + count;
    const struct tapline_event *event = events;
    while (event < end && !event->stack_depth)
        event++;
    if (event == end)
        return tl_stage_events(output, events, count, is_sorted);

    /* A thread lists a stack's modules before it commits the event. */
    uint64_t revision = stage->map.revision;
    tl_code_map_update(&stage->map);
    if (revision != stage->map.revision)
        stage->named_depth = 0;
    tl_insertion_begin(&stage->insertion, &stage->base, events, is_sorted);
    for (; event < end; event++)
        if (event->stack_depth)
            name_stack(stage, event);
    tl_insertion_end(&stage->insertion, end);
    return stage->map.failed ? -ENOMEM : stage->insertion.result;
}

static void run_down(struct stage *stage, const struct tapline_event *end)
{
    struct tl_bytes *payload = &stage->insertion.payload;
    tl_insertion_begin(&stage->insertion, &stage->base, end, true);
    for (struct tl_code_function *each = stage->map.newest_function; each; each = each->older)
        if (each->is_announced)
            insert(stage, end, tl_code_event_function(each, TL_CODE_RUNDOWN, payload));
    for (struct tl_code_module *each = stage->map.newest_module; each; each = each->older)
        if (each->is_announced)
            insert(stage, end, tl_code_event_module(each, TL_CODE_RUNDOWN, payload));
    tl_insertion_end(&stage->insertion, end);
}

static int flush(struct tl_output *output, uint64_t time_ns, const struct tl_trace_info *info)
{
    struct stage *stage = TL_CONTAINER_OF(output, struct stage, base.output);
    if (info->complete && stage->wants_rundown)
        run_down(stage, &(struct tapline_event){.pid = info->pid, .time_ns = time_ns});
    return stage->insertion.result < 0 ? stage->insertion.result
                                       : tl_stage_flush(output, time_ns, info);
}

static void close_stage(struct tl_output *output)
{
    struct stage *stage = TL_CONTAINER_OF(output, struct stage, base.output);
    tl_code_map_free(&stage->map);
    tl_table_free(&stage->meaning_numbers);
    TL_VECTOR_FREE(&stage->meanings);
    tl_bytes_free(&stage->insertion.payload);
    tl_stage_close(output);
}

struct tl_output *tl_name_output_open(const struct tl_buffer *buffer, bool rundown,
                                      struct tl_output *next)
{
    const struct tl_output functions = {.events = take_events,
                                        .loss = tl_stage_loss,
                                        .flush = flush,
                                        .close = close_stage,
                                        .run = tl_stage_run};
    struct stage *stage = next ? tl_stage_new(sizeof *stage, functions, next) : NULL;
    if (!stage)
        return NULL;
    stage->wants_rundown = rundown;
    if (tl_code_map_open(&stage->map, buffer) && tl_table_keep_off_heap(&stage->meaning_numbers) &&
        TL_VECTOR_KEEP_OFF_HEAP(&stage->meanings) &&
        tl_bytes_keep_off_heap(&stage->insertion.payload))
        return &stage->base.output;
    close_stage(&stage->base.output);
    return NULL;
}

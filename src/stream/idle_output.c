/* An idle sample is held back until its time has come: in its thread's own run of events, or before
 * the first promise that nothing earlier will follow. */
#include "stream/idle_output.h"

#include "base/heap.h"
#include "base/scan.h"
#include "base/table.h"
#include "format/buffer/cursor.h"
#include "model/runtime.h"
#include "stream/stage.h"

#include <errno.h>

struct stage {
    struct tl_stage base;
    const struct tapline_schema *sample_schema; /* once one has been seen */
    bool has_stacks; /* some sample had one, so idle samples get theirs */
    uint32_t pid;
    uint64_t last_tid;
    struct tl_table idle_ns; /* by tid, for threads that count as running */
    struct tl_heap due;      /* those times with their tids, and outdated ones */
};

static inline bool is_sample(struct stage *stage, const struct tapline_event *event)
{
    const struct tapline_schema *schema = event->schema;
    if (TL_LIKELY(event->payload_size != sizeof(struct tl_sample)) || schema->id != 0)
        return false;
    if (schema != stage->sample_schema && strcmp(schema->provider, TL_DOTNET_SAMPLER) != 0)
        return false;
    stage->sample_schema = schema;
    stage->has_stacks |= event->stack_depth > 0;
    stage->pid = event->pid;
    return true;
}

static int send_idle(struct stage *stage, uint64_t tid, uint64_t time_ns, bool is_sorted)
{
    static const struct tl_sample idle = {.type = TL_SAMPLE_IDLE};
    static const uint64_t frame = TL_IDLE_FRAME;
    struct tapline_event event = {.schema = stage->sample_schema,
                                  .pid = stage->pid,
                                  .tid = tid,
                                  .time_ns = time_ns,
                                  .payload = (const uint8_t *)&idle,
                                  .payload_size = sizeof idle,
                                  .stack_depth = stage->has_stacks,
                                  .stack = &frame};
    tl_table_remove(&stage->idle_ns, tid);
    return tl_stage_events(&stage->base.output, &event, 1, is_sorted);
}

/* Nothing still to come is earlier than `now_ns`. At the end, every thread stops running. */
static int send_due(struct stage *stage, uint64_t now_ns, bool is_end)
{
    int result = 0;
    for (const struct tl_heap_entry *top;
         result == 0 && (top = tl_heap_top(&stage->due)) && (is_end || top->key < now_ns);
         tl_heap_pop(&stage->due)) {
        const uint64_t *idle_ns = tl_table_get(&stage->idle_ns, top->value);
        if (idle_ns && *idle_ns == top->key)
            result = send_idle(stage, top->value, TL_MIN(top->key, now_ns), true);
    }
    return result;
}

/* What the previous sample could not use of its time passes to this one, so none is lost. */
static int note_sample(struct stage *stage, const struct tapline_event *sample)
{
    uint64_t *idle_ns = tl_table_put(&stage->idle_ns, sample->tid);
    if (!idle_ns)
        return -ENOMEM;
    *idle_ns = TL_MAX(*idle_ns, sample->time_ns) +
               tl_load_u64(sample->payload + offsetof(struct tl_sample, cpu_ns));
    return tl_heap_push(&stage->due, *idle_ns, sample->tid) ? 0 : -ENOMEM;
}

/* Returns how many events can go before the thread's idle sample, or up to its next sample. */
static size_t count_run(struct stage *stage, const struct tapline_event *events, size_t count,
                        uint64_t idle_ns)
{
    size_t run = 0;
    while (run < count && events[run].time_ns <= idle_ns)
        if (is_sample(stage, &events[run++]))
            break;
    return run;
}

static int take_events(struct tl_output *output, const struct tapline_event *events, size_t count,
                       bool is_sorted)
{
    struct stage *stage = TL_CONTAINER_OF(output, struct stage, base.output);
    uint64_t tid = stage->last_tid = events->tid;
    int result = is_sorted ? send_due(stage, events->time_ns, false) : 0;
    for (; result == 0 && count; is_sorted = false) {
        const uint64_t *held = tl_table_get(&stage->idle_ns, tid);
        uint64_t idle_ns = held ? *held : UINT64_MAX;
        size_t run = count_run(stage, events, count, idle_ns);
        result = run ? tl_stage_events(&stage->base.output, events, run, is_sorted)
                     : send_idle(stage, tid, idle_ns, false);
        if (result == 0 && run && is_sample(stage, &events[run - 1]))
            result = note_sample(stage, &events[run - 1]);
        events += run;
        count -= run;
    }
    return result;
}

/* A run must end before the thread's idle sample is due, and before its next sample. */
static int take_run(struct tl_output *output, struct tl_record_run *run)
{
    struct stage *stage = TL_CONTAINER_OF(output, struct stage, base.output);
    const uint64_t *idle_ns = tl_table_get(&stage->idle_ns, run->last->tid);
    if (idle_ns)
        run->cursor.until_ns = TL_MIN(run->cursor.until_ns, *idle_ns);
    run->excluded = stage->sample_schema;
    return tl_stage_run(output, run);
}

/* A change of thread is a promise too, on which the next output may act. */
static int take_loss(struct tl_output *output, const struct tapline_event *loss)
{
    struct stage *stage = TL_CONTAINER_OF(output, struct stage, base.output);
    int result = loss->tid == stage->last_tid ? 0 : send_due(stage, loss->time_ns, false);
    return result < 0 ? result : tl_stage_loss(output, loss);
}

static int flush(struct tl_output *output, uint64_t time_ns, const struct tl_trace_info *info)
{
    struct stage *stage = TL_CONTAINER_OF(output, struct stage, base.output);
    int result = send_due(stage, time_ns, info->complete);
    return result < 0 ? result : tl_stage_flush(output, time_ns, info);
}

static void close_stage(struct tl_output *output)
{
    struct stage *stage = TL_CONTAINER_OF(output, struct stage, base.output);
    tl_table_free(&stage->idle_ns);
    tl_heap_free(&stage->due);
    tl_stage_close(output);
}

struct tl_output *tl_idle_output_open(struct tl_output *next)
{
    const struct tl_output functions = {.events = take_events,
                                        .loss = take_loss,
                                        .flush = flush,
                                        .close = close_stage,
                                        .run = take_run};
    struct stage *stage = next ? tl_stage_new(sizeof *stage, functions, next) : NULL;
    if (!stage)
        return NULL;
    if (tl_table_keep_off_heap(&stage->idle_ns) && tl_heap_keep_off_heap(&stage->due))
        return &stage->base.output;
    close_stage(&stage->base.output);
    return NULL;
}

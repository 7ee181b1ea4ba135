#include "stream/stage.h"

#include "base/compiler.h"
#include "base/memory.h"

static struct tl_output *next_of(struct tl_output *output)
{
    return TL_CONTAINER_OF(output, struct tl_stage, output)->next;
}

void *tl_stage_new(size_t size, struct tl_output functions, struct tl_output *next)
{
    size = TL_MAX(size, TL_MEMORY_PAGED_BYTES);
    struct tl_stage *stage = tl_memory_grow(NULL, 0, size);
    if (stage)
        *stage = (struct tl_stage){functions, next, size};
    else if (next)
        next->close(next);
    return stage;
}

int tl_stage_events(struct tl_output *output, const struct tapline_event *events, size_t count,
                    bool is_sorted)
{
    struct tl_output *next = next_of(output);
    return next ? next->events(next, events, count, is_sorted) : 0;
}

int tl_stage_repeats(struct tl_output *output, const struct tl_repeats *repeats)
{
    struct tl_output *next = next_of(output);
    return next ? tl_output_repeats(next, repeats) : 0;
}

int tl_stage_run(struct tl_output *output, struct tl_record_run *run)
{
    struct tl_output *next = next_of(output);
    return next ? tl_output_run(next, run) : 0;
}

int tl_stage_loss(struct tl_output *output, const struct tapline_event *loss)
{
    struct tl_output *next = next_of(output);
    return next ? next->loss(next, loss) : 0;
}

int tl_stage_flush(struct tl_output *output, uint64_t time_ns, const struct tl_trace_info *info)
{
    struct tl_output *next = next_of(output);
    return next ? next->flush(next, time_ns, info) : 0;
}

void tl_stage_close(struct tl_output *output)
{
    struct tl_stage *stage = TL_CONTAINER_OF(output, struct tl_stage, output);
    if (stage->next)
        stage->next->close(stage->next);
    if (stage->size)
        tl_memory_free(stage, stage->size);
}

#include "stream/losing_output.h"

#include "base/compiler.h"

static struct tl_output *next_of(struct tl_output *base)
{
    return TL_CONTAINER_OF(base, struct tl_losing_output, base)->next;
}

static int put_loss(struct tl_output *base, const struct tapline_event *loss)
{
    return next_of(base)->loss(next_of(base), loss);
}

static int lose_events(struct tl_output *base, const struct tapline_event *events, size_t count,
                       bool is_sorted)
{
    (void)is_sorted;
    return put_loss(base, &(struct tapline_event){.pid = events->pid,
                                                  .tid = events->tid,
                                                  .time_ns = events->time_ns,
                                                  .lost = count});
}

static int flush(struct tl_output *base, uint64_t time_ns, const struct tl_trace_info *info)
{
    return next_of(base)->flush(next_of(base), time_ns, info);
}

static void close_stage(struct tl_output *base)
{
    next_of(base)->close(next_of(base));
}

struct tl_output *tl_losing_output_start(struct tl_losing_output *stage, struct tl_output *next)
{
    *stage = (struct tl_losing_output){
        {.events = lose_events, .loss = put_loss, .flush = flush, .close = close_stage}, next};
    return &stage->base;
}

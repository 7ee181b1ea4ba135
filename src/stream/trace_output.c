#include "stream/trace_output.h"

#include "base/memory.h"
#include "format/nettrace/write.h"

#include <errno.h>

/* Small enough to stay in cache between encoding and writing. */
enum {
    WRITE_BYTES = 96 * 1024
};

struct trace_output {
    struct tl_output base;
    struct tl_sink *sink;
    struct tl_nettrace_writer *writer;
    struct tl_bytes pending;
    struct tl_bytes compressed;
    bool has_written;
};

static struct trace_output *trace_of(struct tl_output *base)
{
    return TL_CONTAINER_OF(base, struct trace_output, base);
}

static int write_compressed(struct trace_output *trace, size_t size)
{
    struct tl_bytes *out = &trace->compressed;
    out->size = 0;
    trace->sink->compress(out, trace->pending.data, size, !trace->has_written);
    trace->has_written = true;
    return out->failed ? -ENOMEM : tl_sink_write(trace->sink, out->data, out->size);
}

static int write_pending(struct trace_output *trace, size_t least)
{
    size_t size = trace->pending.size;
    if (trace->pending.failed)
        return -ENOMEM;
    if (size < least)
        return 0;
    trace->pending.size = 0;
    return trace->sink->compress ? write_compressed(trace, size)
                                 : tl_sink_write(trace->sink, trace->pending.data, size);
}

static int put_events(struct tl_output *base, const struct tapline_event *events, size_t count,
                      bool is_sorted)
{
    tl_nettrace_write_events(trace_of(base)->writer, events, count, is_sorted);
    return write_pending(trace_of(base), WRITE_BYTES);
}

static int put_repeats(struct tl_output *base, const struct tl_repeats *repeats)
{
    if (!tl_nettrace_write_repeats(trace_of(base)->writer, repeats))
        return tl_output_spell_out(base, repeats);
    return write_pending(trace_of(base), WRITE_BYTES);
}

static int put_run(struct tl_output *base, struct tl_record_run *run)
{
    tl_nettrace_write_run(trace_of(base)->writer, run);
    return write_pending(trace_of(base), WRITE_BYTES);
}

static int put_loss(struct tl_output *base, const struct tapline_event *loss)
{
    tl_nettrace_write_loss(trace_of(base)->writer, loss);
    return write_pending(trace_of(base), WRITE_BYTES);
}

static int flush(struct tl_output *base, uint64_t time_ns, const struct tl_trace_info *info)
{
    tl_nettrace_write_flush(trace_of(base)->writer, time_ns, info);
    return write_pending(trace_of(base), 1);
}

static void close_output(struct tl_output *base)
{
    struct trace_output *trace = trace_of(base);
    tl_nettrace_writer_close(trace->writer);
    tl_bytes_free(&trace->pending);
    tl_bytes_free(&trace->compressed);
    tl_memory_free(trace, TL_MEMORY_OFF_HEAP(*trace));
}

struct tl_output *tl_trace_output_open(struct tl_sink *sink, const struct tl_trace_info *info)
{
    struct trace_output *trace = tl_memory_grow(NULL, 0, TL_MEMORY_OFF_HEAP(*trace));
    if (!trace)
        return NULL;
    trace->base = (struct tl_output){.events = put_events,
                                     .loss = put_loss,
                                     .flush = flush,
                                     .close = close_output,
                                     .repeats = put_repeats,
                                     .run = put_run};
    trace->sink = sink;
    trace->writer = tl_nettrace_writer_open(info, &trace->pending);
    if (!trace->writer) {
        close_output(&trace->base);
        return NULL;
    }
    return &trace->base;
}

/* An output consumes what a source yields: it writes a trace, or is a stage in front of one. */
#ifndef TL_MODEL_OUTPUT_H
#define TL_MODEL_OUTPUT_H

#include "model/source.h"

/* A run of events that follow `last` and differ from it only in time and payload. The output has
 * been given `last`, and so has seen their stack. A thread in a hot loop fires such events
 * faster than a struct tapline_event could be filled in for each. */
struct tl_repeats {
    const struct tapline_event *last;
    size_t count;
    const uint64_t *times_ns;
    const uint8_t *payloads;
    size_t stride; /* from one payload to the next */
};

static inline struct tapline_event tl_repeats_event(const struct tl_repeats *repeats, size_t index)
{
    struct tapline_event event = *repeats->last;
    event.time_ns = repeats->times_ns[index];
    event.sequence += index + 1;
    event.payload = repeats->payloads + index * repeats->stride;
    return event;
}

struct tl_record_run; /* see format/buffer/cursor.h */

/* Each kind of output embeds this. After a failure, only close() may be called. Schemas must
 * outlive the output. */
struct tl_output {
    /* Takes events of one thread, in time order; `count` is not 0.
     *
     * Between two flushes, threads need not be interleaved by time. With `is_sorted`, the caller
     * promises that nothing still to come is earlier than events[0]. The caller must order its
     * calls so that this holds whenever the thread differs from that of the previous call. */
    int (*events)(struct tl_output *output, const struct tapline_event *events, size_t count,
                  bool is_sorted);

    int (*loss)(struct tl_output *output, const struct tapline_event *loss);

    /* Says that every event up to `time_ns` has been given, and no later one. Once it returns,
     * those events have left the process. With info->complete, it also ends the trace. */
    int (*flush)(struct tl_output *output, uint64_t time_ns, const struct tl_trace_info *info);

    void (*close)(struct tl_output *output);

    /* May be NULL. A faster way to take a run of events, with no promise like `is_sorted`. */
    int (*repeats)(struct tl_output *output, const struct tl_repeats *repeats);

    /* May be NULL. The same for records that are still in a buffer. The caller gives those that are
     * not taken to events(). */
    int (*run)(struct tl_output *output, struct tl_record_run *run);
};

static inline int tl_output_run(struct tl_output *output, struct tl_record_run *run)
{
    return output->run ? output->run(output, run) : 0;
}

/* Expands the run into single events, and gives those to the output's events(). */
int tl_output_spell_out(struct tl_output *output, const struct tl_repeats *repeats);

static inline int tl_output_repeats(struct tl_output *output, const struct tl_repeats *repeats)
{
    return (output->repeats ? output->repeats : tl_output_spell_out)(output, repeats);
}

#endif

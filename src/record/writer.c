#include "record/writer.h"

#include "base/error.h"
#include "base/text.h"
#include "format/nettrace/layout.h"
#include "model/heap_blocks.h"
#include "model/observed.h"
#include "model/runtime.h"
#include "observe/naming_output.h"
#include "record/meter_tags.h"
#include "stream/stage.h"
#include "stream/trace_output.h"

#include <errno.h>

enum {
    RECENT_SCHEMAS = 256
};

struct counter {
    struct tl_stage base;
    struct tl_record_writer *writer;
    uint64_t counted_bytes; /* of this file */
    struct {
        const struct tapline_schema *schema;
        bool is_own;
    } recent[RECENT_SCHEMAS]; /* by the low bits of schema_index */
};

static struct counter *counter_of(struct tl_output *output)
{
    return TL_CONTAINER_OF(output, struct counter, base.output);
}

static bool is_programs_own(const char *provider)
{
    static const char *const others[] = {TL_DOTNET_SAMPLER, TL_DOTNET_EVENTPIPE,
                                         TL_NETTRACE_OWN_PROVIDER, TL_OBSERVER_PROVIDER,
                                         TL_BLOCKS_PROVIDER};
    for (size_t i = 0; i < TL_COUNT_OF(others); i++)
        if (strcmp(provider, others[i]) == 0)
            return false;
    return !tl_text_has_prefix(provider, TL_DOTNET_RUNTIME);
}

static inline void count(struct counter *counter, const struct tapline_event *event, size_t times)
{
    size_t slot = event->schema_index % RECENT_SCHEMAS;
    if (TL_UNLIKELY(counter->recent[slot].schema != event->schema)) {
        counter->recent[slot].schema = event->schema;
        counter->recent[slot].is_own = is_programs_own(event->schema->provider);
    }
    counter->writer->summary->events += times;
    counter->writer->summary->own_events += counter->recent[slot].is_own ? times : 0;
}

static int count_events(struct tl_output *output, const struct tapline_event *events,
                        size_t event_count, bool is_sorted)
{
    for (size_t i = 0; i < event_count; i++)
        count(counter_of(output), &events[i], 1);
    return tl_stage_events(output, events, event_count, is_sorted);
}

static int count_repeats(struct tl_output *output, const struct tl_repeats *repeats)
{
    count(counter_of(output), repeats->last, repeats->count);
    return tl_stage_repeats(output, repeats);
}

static int count_loss(struct tl_output *output, const struct tapline_event *loss)
{
    counter_of(output)->writer->summary->lost += loss->lost;
    return tl_stage_loss(output, loss);
}

static int count_bytes(struct tl_output *output, uint64_t time_ns, const struct tl_trace_info *info)
{
    struct counter *counter = counter_of(output);
    int result = tl_stage_flush(output, time_ns, info);
    uint64_t written = counter->writer->sink ? counter->writer->sink->written : 0;
    counter->writer->summary->bytes += written - TL_MIN(written, counter->counted_bytes);
    counter->counted_bytes = written;
    return result;
}

static struct tl_output *open_file_stages(void *context, const struct tl_trace_info *info)
{
    static const struct tl_output functions = {.events = count_events,
                                               .loss = count_loss,
                                               .flush = count_bytes,
                                               .close = tl_stage_close,
                                               .repeats = count_repeats};
    struct tl_record_writer *writer = context;
    struct tl_output *trace = writer->sink ? tl_trace_output_open(writer->sink, info) : NULL;
    struct counter *counter =
        trace || !writer->sink ? tl_stage_new(sizeof *counter, functions, trace) : NULL;
    if (!counter)
        return NULL;
    counter->writer = writer;
    return writer->images && writer->sink
               ? tl_naming_output_open(writer->images, &counter->base.output)
               : &counter->base.output;
}

int tl_writer_open(struct tl_record_writer *writer, const struct tl_retention *retention,
                   const struct tl_trace_info *info, struct tapline_error *error)
{
    struct tl_output *files;
    if (writer->files) {
        files = writer->files;
    } else if (writer->sink && writer->sink->is_file && writer->sink->path[0]) {
        int result = tl_rotation_open(retention, writer->sink, info, open_file_stages, writer,
                                      &writer->rotation, error);
        if (result < 0)
            return result;
        files =
            tl_disk_gate_start(&writer->gate, writer->sink, tl_rotation_output(writer->rotation));
    } else if (writer->sink && tl_retention_rotates(retention)) {
        return tl_fail(error, -EINVAL, "only a regular file can be rotated");
    } else if (!(files = open_file_stages(writer, info))) {
        return tl_fail_memory(error);
    }
    if (writer->branch) {
        writer->branch->next = files;
        files = &writer->branch->output;
    }
    bool has_late_readers = writer->files || writer->branch || tl_retention_rotates(retention);
    if (has_late_readers && !(files = tl_meter_tags_open(files)))
        return tl_fail_memory(error);
    if (!tl_retention_has_trigger(retention)) {
        writer->output = files;
        return 0;
    }
    int result = tl_watch_open(retention, files, &writer->watch, error);
    writer->output = result == 0 ? tl_watch_output(writer->watch) : NULL;
    return result;
}

void tl_writer_close(struct tl_record_writer *writer)
{
    if (writer->output)
        writer->output->close(writer->output);
    writer->output = NULL;
}

#include "record/queue_watch.h"

#include "base/clock.h"
#include "model/diagnostic_source.h"
#include "model/runtime.h"

#include <errno.h>
#include <inttypes.h>

#define LEAST_BUSY_NS (700 * TL_MILLISECOND) /* of which events take up to 200 to arrive */
#define PATIENCE_NS (5 * TL_SECOND)          /* for a reading */
#define REST_NS (5 * TL_SECOND)

enum {
    WORKER_START = 50,
    ADJUSTMENT_SAMPLE = 54,
    ADJUSTMENT = 55,
    WORKER_WAIT = 57
};

/* These are dotnet-counters' settings too, so by default the two share the meters. */
void tl_queue_put_arguments(struct tl_bytes *text)
{
    tl_bytes_printf(text,
                    "SessionId=" TL_METRICS_SESSION ";ClientId=tapline-%" PRIx64
                    ";RefreshInterval=1;MaxTimeSeries=1000;MaxHistograms=10"
                    ";Metrics=\"System.Runtime\\" TL_POOL_QUEUE_INSTRUMENT
                    ",System.Runtime\\" TL_POOL_DONE_INSTRUMENT "\"",
                    tl_clock_now());
}

void tl_queue_watch_take(struct tl_queue_watch *watch, const struct tapline_event *event,
                         uint64_t time_ns)
{
    const struct tapline_schema *schema = event->schema;
    bool is_runtimes = strcmp(schema->provider, TL_DOTNET_RUNTIME) == 0;
    if (is_runtimes && schema->id == WORKER_WAIT) {
        watch->busy_ns = 0;
    } else if (!watch->busy_ns &&
               (is_runtimes ? schema->id == WORKER_START || schema->id == ADJUSTMENT_SAMPLE ||
                                  schema->id == ADJUSTMENT
                            : strcmp(schema->name, "RequestStart") == 0)) {
        watch->busy_ns = time_ns;
    }
}

static ssize_t read_stream(struct tl_trace_feed *trace, void *buffer, size_t size,
                           struct tapline_error *error)
{
    (void)error;
    return tl_side_session_read(&TL_CONTAINER_OF(trace, struct tl_queue_watch, trace)->session,
                                buffer, size);
}

static void start(struct tl_queue_watch *watch, const struct tl_target *target)
{
    struct tl_bytes arguments = {0};
    tl_queue_put_arguments(&arguments);
    struct tapline_filter filter = {TL_METRICS_PROVIDER, .keywords = TL_QUEUE_KEYWORDS,
                                    .level = TAPLINE_LEVEL_INFO,
                                    .arguments = tl_bytes_string(&arguments)};
    if (!arguments.failed)
        tl_side_session_start_soon(&watch->session, target, &filter);
    tl_bytes_free(&arguments);
    watch->trace = (struct tl_trace_feed){.read = read_stream, .kind = TL_TRACER_DOTNET};
}

void tl_queue_watch_end(struct tl_queue_watch *watch)
{
    tl_side_session_end(&watch->session);
    tl_trace_feed_free(&watch->trace);
    tl_counter_reader_free(&watch->reader);
    *watch = (struct tl_queue_watch){.is_on = watch->is_on, .until_ns = tl_clock_now() + REST_NS};
}

void tl_queue_watch_steer(struct tl_queue_watch *watch, const struct tl_target *target)
{
    uint64_t now_ns = tl_clock_now();
    if (!watch->is_on || now_ns < watch->until_ns)
        return;
    if (watch->trace.read) {
        tl_queue_watch_end(watch);
    } else if (watch->busy_ns && now_ns >= watch->busy_ns + LEAST_BUSY_NS) {
        watch->until_ns = now_ns + PATIENCE_NS;
        start(watch, target);
    }
}

static void take_reading(void *context, const struct tl_counter_reading *reading)
{
    struct tl_queue_watch *watch = context;
    bool is_length = strcmp(reading->name, TL_POOL_QUEUE_INSTRUMENT) == 0;
    watch->is_wanted = is_length || strcmp(reading->name, TL_POOL_DONE_INSTRUMENT) == 0;
    if (is_length && watch->until_ns)
        watch->until_ns = reading->value >= TL_POOL_LEAST_QUEUED ? tl_clock_now() + PATIENCE_NS : 0;
}

static void take_notice(void *context, const struct tl_metrics_notice *notice)
{
    struct tl_queue_watch *watch = context;
    if (notice->kind == TL_METRICS_MISMATCH || notice->kind == TL_METRICS_HELD)
        watch->until_ns = 0;
}

/* The session also gets what other readers have asked for, which is not ours to record. */
const struct tapline_event *tl_queue_watch_next(struct tl_queue_watch *watch)
{
    const struct tl_counter_listener listener = {take_reading, take_notice, watch};
    while (watch->trace.read && watch->until_ns) {
        const struct tapline_event *event;
        int result = tl_trace_feed_next(&watch->trace.base, &event, NULL);
        if (result == -EAGAIN)
            break;
        if (result <= 0)
            watch->until_ns = 0;
        if (result != TAPLINE_READ_EVENT)
            continue;
        watch->is_wanted = strcmp(event->schema->name, "CollectionStart") == 0;
        tl_counter_events_read(&watch->reader, event, &listener);
        if (watch->is_wanted)
            return event;
    }
    return NULL;
}

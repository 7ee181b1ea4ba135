#include "record/trace_feed.h"

#include "base/clock.h"
#include "base/error.h"
#include "format/nettrace/read.h"
#include "reader/dotnet_layouts.h"

#include <errno.h>
#include <stdlib.h>

/* Several times as long as a healthy process keeps an event to itself. */
#define SILENCE_NS TL_SECOND

/* A longer gap between two polls means that we were not running, and then perhaps neither was the
 * process: Ctrl-Z stops both. */
#define MOST_POLL_GAP_NS (250 * TL_MILLISECOND)

/* .NET sends a batch every 100 ms, and says that its last events are in order only with the next.
 */
#define BATCH_END_NS (50 * TL_MILLISECOND)

/* A trace states its start in UTC to the millisecond, and its writer may be preempted between
 * reading the two clocks. */
#define LEAST_CLOCK_OFFSET_NS TL_SECOND

static ssize_t supply(void *context, void *buffer, size_t size, struct tapline_error *error)
{
    struct tl_trace_feed *feed = context;
    if (feed->head_taken < feed->head.size) {
        size = TL_MIN(size, feed->head.size - feed->head_taken);
        memcpy(buffer, feed->head.data + feed->head_taken, size);
        feed->head_taken += size;
        return (ssize_t)size;
    }
    ssize_t count = feed->read(feed, buffer, size, error);
    if (count <= 0)
        return count;
    feed->silent_ns = 0;
    feed->polled_ns = tl_clock_now();
    if (!feed->base.input.source) {
        tl_bytes_append(&feed->head, buffer, (size_t)count);
        feed->head_taken = feed->head.size;
    }
    return feed->head.failed ? tl_fail_memory(error) : count;
}

static bool is_between_batches(void *context)
{
    const struct tl_trace_feed *feed = context;
    return feed->silent_ns >= BATCH_END_NS;
}

/* A process in another time namespace has another clock. Where neither its trace nor /proc says by
 * how much, the time of day does. */
static int64_t find_shift(const struct tl_trace_feed *feed, const struct tl_trace_info *info)
{
    const struct tl_clock_identity *clock =
        feed->base.identity ? &feed->base.identity->clock : &info->clock;
    struct tl_process_identity ours;
    tl_process_identity_read(0, &ours);
    if (memcmp(&clock->boot_id, &ours.clock.boot_id, sizeof clock->boot_id) == 0)
        return ours.clock.offset_ns - clock->offset_ns;
    int64_t shift_ns =
        (int64_t)((info->start_utc_ns - info->start_ns) - (tl_clock_utc() - tl_clock_now()));
    return info->start_utc_ns && llabs(shift_ns) >= (int64_t)LEAST_CLOCK_OFFSET_NS ? shift_ns : 0;
}

static bool describe_process(const struct tl_trace_feed *feed, struct tl_processes *processes)
{
    if (feed->kind != TL_TRACER_DOTNET || tl_processes_count(processes) == 0)
        return true;
    struct tl_process *process = tl_processes_at(processes, 0);
    if (feed->base.identity)
        process->identity = *feed->base.identity;
    return !feed->selection || tl_process_add_selection(process, feed->selection);
}

/* Tapline ends each of its windows with a sequence point, so its events can be taken as they are
 * stored, which is much faster. .NET's sequence points are too rare for that. */
static int open_decoder(struct tl_trace_feed *feed, struct tapline_error *error)
{
    static const struct tl_layouts no_layouts;
    struct tl_nettrace_input input = {.read = supply,
                                      .context = feed,
                                      .layouts = tl_layouts_with_dotnet(&no_layouts),
                                      .any_order = feed->kind == TL_TRACER_TAPLINE,
                                      .is_quiet = is_between_batches};
    struct tl_source *source;
    feed->head_taken = 0;
    int result = tl_nettrace_open(&input, &source, error);
    if (result < 0)
        return result;
    if (feed->sifts)
        source->take_followers = NULL;
    feed->base.input.source = source;
    return describe_process(feed, source->info.processes) ? 0 : tl_fail_memory(error);
}

/* A trace says which clock it is on only after its header. */
static TL_NOINLINE void align(struct tl_trace_feed *feed)
{
    struct tl_join_input *input = &feed->base.input;
    input->shift_ns = find_shift(feed, &input->source->info);
    feed->base.settled_ns = feed->latest_ns =
        input->source->info.start_ns + (uint64_t)input->shift_ns;
}

static void note_silence(struct tl_trace_feed *feed)
{
    uint64_t now_ns = tl_clock_now();
    if (feed->polled_ns)
        feed->silent_ns += TL_MIN(now_ns - feed->polled_ns, MOST_POLL_GAP_NS);
    feed->polled_ns = now_ns;
    if (feed->silent_ns >= SILENCE_NS)
        feed->base.settled_ns = TL_MAX(feed->latest_ns, now_ns - SILENCE_NS);
}

static const struct tapline_event *without_stack(struct tl_trace_feed *feed,
                                                 const struct tapline_event *event)
{
    feed->stackless = *event;
    feed->stackless.stack = NULL;
    feed->stackless.stack_depth = 0;
    return &feed->stackless;
}

int tl_trace_feed_next(struct tl_feed *base, const struct tapline_event **event,
                       struct tapline_error *error)
{
    struct tl_trace_feed *feed = TL_CONTAINER_OF(base, struct tl_trace_feed, base);
    int result = base->input.source ? 0 : open_decoder(feed, error);
    if (result == 0) {
        struct tl_source *source = base->input.source;
        result = source->next(source, event, error);
        if (TL_UNLIKELY(!feed->latest_ns))
            align(feed);
        uint64_t shift_ns = (uint64_t)base->input.shift_ns;
        feed->latest_ns = TL_MAX(feed->latest_ns, base->input.followed_ns);
        if (result > 0)
            feed->latest_ns = TL_MAX(feed->latest_ns, (*event)->time_ns + shift_ns);
        if (result > 0 && feed->drops_stacks && (*event)->stack_depth)
            *event = without_stack(feed, *event);
        if (feed->kind == TL_TRACER_DOTNET)
            base->settled_ns = TL_MAX(base->settled_ns, feed->latest_ns);
        else if (source->info.settled_ns)
            base->settled_ns = TL_MAX(base->settled_ns, source->info.settled_ns + shift_ns);
    }
    if (result == -EAGAIN)
        note_silence(feed);
    return result;
}

bool tl_trace_feed_is_complete(const struct tl_trace_feed *feed)
{
    const struct tl_source *source = feed->base.input.source;
    return source && (source->info.complete || source->info.missing);
}

void tl_trace_feed_free(struct tl_trace_feed *feed)
{
    if (feed->base.input.source)
        feed->base.input.source->close(feed->base.input.source);
    tl_bytes_free(&feed->head);
}

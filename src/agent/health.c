#include "agent/health.h"

#include "base/process_usage.h"
#include "export/units.h"

#include <errno.h>
#include <stdlib.h>
#include <time.h>

#define NUMBER(name_)                                \
    {                                                \
        .name = (name_), .type = TAPLINE_TYPE_UINT64 \
    }

static const struct tapline_field fields[] = {
    NUMBER("Watched"),       NUMBER("Troubled"),    NUMBER("CpuNs"),
    NUMBER("ResidentBytes"), NUMBER("Descriptors"), NUMBER("FolderBytes"),
    NUMBER("ForeignBytes"),  NUMBER("BudgetBytes"), NUMBER("TracesFinished"),
    NUMBER("FilesRemoved"),  NUMBER("EventsLost"),  NUMBER("EventsDropped"),
    NUMBER("JobsWaiting"),   NUMBER("JobsFailed"),  NUMBER("JobsMissed"),
    NUMBER("Renewals"),      NUMBER("UnseenCpuNs")};

_Static_assert(sizeof(struct tl_health) == TL_COUNT_OF(fields) * sizeof(uint64_t),
               "each member is a field");

static const struct tapline_schema schema = {.provider = TL_AGENT_PROVIDER,
                                             .name = "Health",
                                             .id = 1,
                                             .level = TAPLINE_LEVEL_INFO,
                                             .field_count = TL_COUNT_OF(fields),
                                             .fields = fields};

void tl_health_read_own(struct tl_health *health)
{
    int descriptors = tl_process_count_descriptors();
    health->cpu_ns = tl_clock_read(CLOCK_PROCESS_CPUTIME_ID);
    health->resident_bytes = tl_process_memory_read(0).resident_bytes;
    health->descriptors = (uint64_t)TL_MAX(descriptors - 1, 0); /* without the listing's own */
}

static void put_if_any(struct tl_bytes *line, uint64_t count, const char *what)
{
    if (count)
        tl_bytes_printf(line, "; %s: %s", what, tl_format_count(count).text);
}

void tl_put_health(struct tl_bytes *line, const struct tl_health *health)
{
    tl_bytes_printf(
        line, "processes watched: %s; traces finished: %s; the folder has %s of %s",
        tl_format_count(health->watched).text, tl_format_count(health->traces_finished).text,
        tl_format_size(health->folder_bytes).text, tl_format_size(health->budget_bytes).text);
    if (health->foreign_bytes)
        tl_bytes_printf(line, ", with %s of others' files",
                        tl_format_size(health->foreign_bytes).text);
    put_if_any(line, health->files_removed, "old files removed");
    put_if_any(line, health->troubled, "processes not recorded in full");
    put_if_any(line, health->events_lost, "events lost");
    put_if_any(line, health->events_dropped, "events that could not be written");
    put_if_any(line, health->jobs_waiting, "files waiting to be converted or uploaded");
    put_if_any(line, health->jobs_failed, "failed conversions and uploads");
    put_if_any(line, health->jobs_missed, "files that missed their conversion or upload");
    if (health->unseen_cpu_ns)
        tl_bytes_printf(line, "; processes that ended unseen used up to %s of CPU time",
                        tl_format_duration(health->unseen_cpu_ns).text);
    tl_bytes_printf(line, "; the agent has used %s of CPU time and has %s of memory",
                    tl_format_duration(health->cpu_ns).text,
                    tl_format_size(health->resident_bytes).text);
}

struct health_feed {
    struct tl_feed base;
    struct tl_source source; /* only for its `info` */
    struct tl_processes processes;
    uint64_t interval_ns;
    tl_health_reader *read;
    void *context;
    enum {
        RUNNING,
        STOPPING, /* its last event is to come */
        STOPPED
    } phase;
    struct tl_health health;
    struct tapline_event event;
};

static struct health_feed *feed_of(struct tl_feed *base)
{
    return TL_CONTAINER_OF(base, struct health_feed, base);
}

static int next(struct tl_feed *base, const struct tapline_event **event,
                struct tapline_error *error)
{
    (void)error;
    struct health_feed *feed = feed_of(base);
    uint64_t now_ns = base->settled_ns = tl_clock_now();
    if (feed->phase == STOPPED)
        return TAPLINE_READ_END;
    if (now_ns < base->deadline_ns)
        return -EAGAIN;
    base->deadline_ns = now_ns + feed->interval_ns;
    feed->phase = feed->phase == STOPPING ? STOPPED : RUNNING;
    feed->read(feed->context, &feed->health);
    feed->event.time_ns = now_ns;
    *event = &feed->event;
    return TAPLINE_READ_EVENT;
}

static void stop(struct tl_feed *base, bool gives_up)
{
    (void)gives_up;
    base->deadline_ns = 0;
    feed_of(base)->phase = TL_MAX(feed_of(base)->phase, STOPPING);
}

static void close_feed(struct tl_feed *base, bool is_recorded)
{
    (void)is_recorded;
    tl_processes_free(&feed_of(base)->processes);
    free(feed_of(base));
}

struct tl_feed *tl_health_feed_open(uint64_t interval_ns, tl_health_reader *read, void *context)
{
    struct health_feed *feed = malloc(sizeof *feed);
    if (!feed)
        return NULL;
    struct tl_process_identity own;
    tl_process_identity_read(0, &own);
    uint64_t now_ns = tl_clock_now();
    *feed = (struct health_feed){.base = {.next = next,
                                          .stop = stop,
                                          .close = close_feed,
                                          .input.source = &feed->source,
                                          .descriptor = -1,
                                          .settled_ns = now_ns},
                                 .source.info = {.start_ns = now_ns, .processes = &feed->processes},
                                 .interval_ns = interval_ns,
                                 .read = read,
                                 .context = context,
                                 .event = {.schema = &schema,
                                           .pid = own.pid,
                                           .tid = own.pid,
                                           .payload = (const uint8_t *)&feed->health,
                                           .payload_size = sizeof feed->health}};
    struct tl_process *process = tl_processes_add(&feed->processes, &own);
    if (!process || !tl_process_add_selection(process, TL_AGENT_PROVIDER)) {
        close_feed(&feed->base, false);
        return NULL;
    }
    return &feed->base;
}

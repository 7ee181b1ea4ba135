#include "observe/observer.h"

#include "base/error.h"
#include "base/process_stat.h"
#include "observe/own_process.h"
#include "observe/permissions.h"
#include "observe/probing.h"
#include "observe/resident.h"
#include "observe/snapshots.h"
#include "observe/tree.h"
#include "symbols/hidden_files.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/sysinfo.h>
#include <unistd.h>

/* The times below are multiplied by the options' slowdown.
 *
 * Periods of CPU time between samples. The first is out of step with the kernel's tick. */
#define PERF_PERIOD_NS 2493000
#define POLLING_PERIOD_NS (10 * TL_MILLISECOND)

/* The time between rounds. With switch records, a round only has to catch a sleep while it lasts.
 * Without them, the interval is also how closely two sleeps in a row are told apart. */
#define LEDGER_INTERVAL_NS (7 * TL_MILLISECOND)
#define SLEEPS_INTERVAL_NS (10 * TL_MILLISECOND)
#define CALM_INTERVAL_NS (30 * TL_MILLISECOND)
#define LONGEST_INTERVAL_NS (40 * TL_MILLISECOND)
#define CALM_AFTER_NS (500 * TL_MILLISECOND)

#define FLUSH_INTERVAL_NS (100 * TL_MILLISECOND)
#define HOLD_NS (120 * TL_MILLISECOND) /* how long later readings may correct earlier ones */

/* At any slowdown, an event must be out within about TL_OBSERVED_LAG_NS. */
#define MOST_SLOWED_INTERVAL_NS (250 * TL_MILLISECOND)
#define MOST_SLOWED_FLUSH_NS (400 * TL_MILLISECOND)

enum {
    SIGHTINGS_IN_ROUND = 4,
    POLLING_TIME_PARTS = 70, /* polling takes about one part in this many of a processor, at most */
    IDLE_POLLING_TIME_PARTS = 200
};

struct tl_observer {
    struct tl_source source;
    struct tl_observer_state watch;
    struct tl_probing probing;          /* its rings are NULL without perf events */
    struct tl_interrupter *interrupter; /* or NULL */
    struct tl_resident_sizes resident;
    bool stays_open;
    int epoll_fd;
    uint64_t next_round_ns;
    uint64_t next_flush_ns;
    uint64_t polling_cost_ns; /* of one round, smoothed */
    uint64_t stopped_ns;
};

/* The first look at a file or a thread is slow, and must not space out the rounds that follow. */
static void poll_tree(struct tl_observer *observer)
{
    struct tl_observer_state *watch = &observer->watch;
    uint64_t before_ns = tl_clock_read(CLOCK_THREAD_CPUTIME_ID),
             usual_ns = observer->polling_cost_ns;
    watch->sightings_left = SIGHTINGS_IN_ROUND;
    watch->ledger_count = 0;
    tl_tree_poll(watch);
    uint64_t cost_ns = tl_clock_read(CLOCK_THREAD_CPUTIME_ID) - before_ns;
    observer->polling_cost_ns = (usual_ns * 7 + TL_MIN(cost_ns, usual_ns * 2 + 50000)) / 8;
}

/* A round costs a busy program more than its own time, since both then start with cold caches. So
 * such a program is looked at often only while it has sleeps that we miss. */
static uint64_t interval_with_records_ns(const struct tl_observer *observer)
{
    const struct tl_observer_state *watch = &observer->watch;
    bool is_busy = tl_governor_is_busy(&observer->probing.governor);
    uint64_t sleep_ns = is_busy ? watch->missed_ns : watch->slept_ns;
    if (sleep_ns + CALM_AFTER_NS > watch->round_ns)
        return SLEEPS_INTERVAL_NS;
    return is_busy ? LONGEST_INTERVAL_NS : CALM_INTERVAL_NS;
}

/* The interval varies, so that it cannot keep in step with a program's own rhythm. */
static uint64_t next_interval_ns(struct tl_observer *observer)
{
    struct tl_observer_state *watch = &observer->watch;
    const struct tl_governor *governor = &observer->probing.governor;
    bool has_records = observer->probing.rings && observer->probing.gear != TL_GEAR_THREADS;
    uint64_t interval_ns = LEDGER_INTERVAL_NS;
    if (has_records && !watch->ledger_count)
        interval_ns = interval_with_records_ns(observer);
    else if (observer->probing.rings &&
             (tl_governor_is_strained(governor) || tl_governor_is_busy(governor)))
        interval_ns = CALM_INTERVAL_NS;
    uint64_t parts =
        has_records || watch->ledger_count ? POLLING_TIME_PARTS : IDLE_POLLING_TIME_PARTS;
    interval_ns = TL_MAX(interval_ns, observer->polling_cost_ns * parts);
    interval_ns = TL_MIN(interval_ns, LONGEST_INTERVAL_NS);
    interval_ns = TL_MIN(interval_ns * watch->slowdown, MOST_SLOWED_INTERVAL_NS);
    return interval_ns * 3 / 4 + tl_watch_random(watch) % (interval_ns / 2);
}

static void take_in(struct tl_observer *observer)
{
    struct tl_observer_state *watch = &observer->watch;
    watch->round_ns = tl_clock_now();
    tl_throttlings_read(&watch->throttlings);
    if (observer->probing.rings)
        tl_probing_drain(watch, &observer->probing);
    if (observer->interrupter)
        tl_snapshots_take(watch, observer->interrupter);
}

static void run_round(struct tl_observer *observer)
{
    struct tl_observer_state *watch = &observer->watch;
    take_in(observer);
    poll_tree(observer);
    if (observer->interrupter)
        tl_snapshots_ask(watch, observer->interrupter);
    tl_resident_sizes_read(&observer->resident, watch);
    if (watch->round_ns >= observer->next_flush_ns) {
        uint64_t hold_ns = TL_MIN(HOLD_NS * watch->slowdown, MOST_SLOWED_FLUSH_NS);
        tl_outbox_release(&watch->outbox, tl_tree_flush(watch, watch->round_ns - hold_ns));
        observer->next_flush_ns =
            watch->round_ns + TL_MIN(FLUSH_INTERVAL_NS * watch->slowdown, MOST_SLOWED_FLUSH_NS);
    }
    if (observer->probing.rings)
        tl_probing_adjust(watch, &observer->probing);
    observer->next_round_ns = tl_clock_now() + next_interval_ns(observer);
    if (!watch->live.count && !observer->stays_open)
        tl_observer_stop(observer);
}

void tl_observer_stop(struct tl_observer *observer)
{
    struct tl_observer_state *watch = &observer->watch;
    if (observer->stopped_ns)
        return;
    take_in(observer);
    tl_tree_poll(watch);
    tl_tree_finish(watch);
    observer->stopped_ns = tl_clock_now();
    tl_outbox_release(&watch->outbox, observer->stopped_ns);

    if (observer->probing.rings)
        tl_probing_stop(watch, &observer->probing);
    tl_perf_rings_close(observer->probing.rings);
    observer->probing.rings = NULL;
    tl_interrupter_close(observer->interrupter);
    observer->interrupter = NULL;
}

static bool has_work(const struct tl_observer *observer)
{
    return tl_clock_now() >= observer->next_round_ns ||
           (observer->probing.rings && tl_perf_rings_are_filling(observer->probing.rings));
}

static int next_event(struct tl_source *source, const struct tapline_event **event,
                      struct tapline_error *error)
{
    struct tl_observer *observer = TL_CONTAINER_OF(source, struct tl_observer, source);
    struct tl_observer_state *watch = &observer->watch;
    int result = tl_outbox_next(&watch->outbox, &watch->processes, event);
    if (result == TAPLINE_READ_END && !observer->stopped_ns && has_work(observer)) {
        run_round(observer);
        result = tl_outbox_next(&watch->outbox, &watch->processes, event);
    }
    if (result != TAPLINE_READ_END)
        return result;
    if (watch->is_out_of_memory || watch->outbox.entries.failed)
        return tl_fail_memory(error);
    if (!observer->stopped_ns)
        return -EAGAIN;
    source->info.complete = true;
    return tl_processes_close(&watch->processes, observer->stopped_ns) ? TAPLINE_READ_END
                                                                       : tl_fail_memory(error);
}

static void close_observer(struct tl_source *source)
{
    struct tl_observer *observer = TL_CONTAINER_OF(source, struct tl_observer, source);
    struct tl_observer_state *watch = &observer->watch;
    tl_observer_stop(observer);
    if (observer->epoll_fd >= 0)
        close(observer->epoll_fd);
    if (watch->adopter.pid)
        tl_task_close(&watch->adopter);
    tl_resident_sizes_free(&observer->resident);
    tl_outbox_free(&watch->outbox);
    tl_processes_free(&watch->processes);
    tl_inspector_close(watch->inspector);
    if (watch->images)
        tl_images_close(watch->images);
    tl_table_free(&watch->processes_by_pid);
    tl_table_free(&watch->threads_by_tid);
    TL_VECTOR_FREE(&watch->throttlings);
    TL_VECTOR_FREE(&watch->live);
    TL_VECTOR_FREE(&watch->bequeathed);
    TL_VECTOR_FREE(&watch->ids);
    tl_bytes_free(&watch->deep_stack);
    free(observer);
}

/* A pid of 0 stands for any process that we may start. */
static int find_method(uint32_t pid, enum tl_observation *out, struct tapline_error *error)
{
    struct tl_permissions permissions;
    tl_permissions_find(pid, &permissions);
    *out = permissions.method;
    if (permissions.method != TL_OBSERVATION_NONE)
        return 0;
    return pid ? tl_fail(error, -EPERM, "cannot watch process %u. %s", pid, permissions.advice)
               : tl_fail(error, -EPERM, "cannot watch processes. %s", permissions.advice);
}

static int check_permissions(struct tl_observer_state *watch,
                             const struct tl_observer_options *options, struct tapline_error *error)
{
    struct tl_task own = tl_task_of(watch->own.pid, watch->own.pid, 0);
    struct tl_schedule schedule;
    if (tl_task_read_schedule(&own, &schedule) < 0)
        return tl_fail(error, -EPERM,
                       "cannot watch processes: that needs /proc of this PID namespace, and a "
                       "kernel with CONFIG_SCHED_INFO");
    int result = options->pid_count ? 0 : find_method(0, &watch->method, error);
    for (size_t i = 0; result == 0 && i < options->pid_count; i++)
        result = find_method(options->pids[i], &watch->method, error);
    return result;
}

/* Perf events may be allowed, and still leave no room for their buffers. */
static int choose_method(struct tl_observer *observer, const struct tl_observer_options *options,
                         struct tapline_error *error)
{
    struct tl_observer_state *watch = &observer->watch;
    struct tl_probing *probing = &observer->probing;
    int result = check_permissions(watch, options, error);
    if (result < 0)
        return result;
    bool with_kernel = watch->method == TL_OBSERVATION_PERF_EVENTS_WITH_KERNEL;
    if (watch->method != TL_OBSERVATION_POLLING &&
        tl_perf_rings_open(with_kernel, &probing->rings) == 0) {
        watch->period_ns = PERF_PERIOD_NS * watch->slowdown;
        /* Reading the kernel's symbols later would let the rings overflow meanwhile. */
        if (with_kernel && options->wants_cpu)
            tl_images_kernel_frame(watch->images, 0);
        watch->has_records = true;
        probing->governor = tl_governor_start(tl_costs_measure(watch->slowdown), tl_clock_now());
        result = tl_perf_rings_watch(probing->rings, observer->epoll_fd);
        return result < 0 ? tl_fail_system(error, result, "cannot wait for perf events") : 0;
    }
    watch->method = TL_OBSERVATION_POLLING;
    watch->period_ns = POLLING_PERIOD_NS * watch->slowdown;
    return options->wants_cpu ? tl_interrupter_open(options->keeper, &observer->interrupter, error)
                              : 0;
}

static int start_watch(struct tl_observer_state *watch, const struct tl_observer_options *options,
                       struct tapline_error *error)
{
    watch->wants_cpu = options->wants_cpu;
    watch->wants_waits = options->wants_waits;
    watch->with_children = options->with_children;
    watch->describe = options->describe;
    watch->on_end = options->on_end;
    watch->newborns_from_ns = options->stays_open ? tl_clock_now() : TL_NEVER;
    watch->context = options->context;
    watch->slowdown = TL_MAX(TL_MIN(options->slowdown, TL_MOST_SLOWDOWN), 1);
    watch->descriptor_limit = tl_own_process_allow_descriptors();
    tl_own_thread_shorten_slice();
    uint32_t adopter =
        options->keeper && options->with_children ? (uint32_t)options->keeper->pid : 0;
    watch->adopter = tl_task_of(adopter, adopter, watch->descriptor_limit / 4);
    watch->helper = adopter ? (uint32_t)options->keeper->parent : 0;
    watch->random_state = tl_clock_now();
    tl_process_identity_read(0, &watch->own);
    struct tl_process_stat stat;
    if (tl_process_stat_read(0, &stat) == 0)
        watch->boot_offset_ns =
            (int64_t)(stat.start_time * (TL_SECOND / (uint64_t)sysconf(_SC_CLK_TCK)) -
                      watch->own.started_ns);
    watch->images = tl_images_open();
    watch->inspector = tl_inspector_open();
    if (!watch->images || !watch->inspector)
        return tl_fail_memory(error);
    tl_images_complete_hidden_files(watch->images, tl_image_add_hidden_names);
    return 0;
}

static int add_roots(struct tl_observer *observer, const struct tl_observer_options *options,
                     struct tapline_error *error)
{
    struct tl_observer_state *watch = &observer->watch;
    size_t first = watch->live.count;
    for (size_t i = 0; i < options->pid_count; i++)
        if (tl_tree_add_root(watch, options->pids[i], options->is_before_exec) < 0)
            return watch->is_out_of_memory
                       ? tl_fail_memory(error)
                       : tl_fail(error, -ESRCH, "there is no process %u", options->pids[i]);
    if (observer->probing.rings)
        tl_probing_start(watch, &observer->probing, first);
    if (watch->live.count && !observer->stays_open)
        observer->source.info.pid = watch->live.items[0]->entry->identity.pid;
    return 0;
}

bool tl_observer_watches(const struct tl_observer *observer, uint32_t pid)
{
    return tl_watch_find(&observer->watch.processes_by_pid, pid);
}

/* The process may be a child of which a record has yet to tell, and then it has a probe already. */
int tl_observer_begin(struct tl_observer *observer, uint32_t pid, struct tapline_error *error)
{
    if (observer->watch.live.count)
        take_in(observer);
    if (tl_observer_watches(observer, pid))
        return 0;
    enum tl_observation method;
    struct tl_observer_options options = {.pids = &pid, .pid_count = 1};
    int result = find_method(pid, &method, error);
    return result < 0 ? result : add_roots(observer, &options, error);
}

int tl_observer_open(const struct tl_observer_options *options, struct tl_observer **out,
                     struct tapline_error *error)
{
    struct tl_observer *observer = calloc(1, sizeof *observer);
    if (!observer)
        return tl_fail_memory(error);
    struct tl_observer_state *watch = &observer->watch;
    observer->source = (struct tl_source){.next = next_event,
                                          .close = close_observer,
                                          .info = {.start_ns = tl_clock_now(),
                                                   .start_utc_ns = tl_clock_utc(),
                                                   .processors = (uint32_t)get_nprocs(),
                                                   .pointer_size = sizeof(void *),
                                                   .processes = &watch->processes}};
    watch->orphans_listed_ns = watch->outbox.released_ns = observer->source.info.start_ns;
    observer->stays_open = options->stays_open;
    observer->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    int result = observer->epoll_fd < 0
                     ? tl_fail_system(error, -errno, "cannot make an epoll instance")
                     : start_watch(watch, options, error);
    observer->source.info.clock = watch->own.clock;
    if (result == 0)
        result = choose_method(observer, options, error);
    if (result == 0 && !options->begins_later)
        result = add_roots(observer, options, error);
    if (result < 0)
        close_observer(&observer->source);
    else
        *out = observer;
    return result;
}

struct tl_source *tl_observer_source(struct tl_observer *observer)
{
    return &observer->source;
}

struct tl_images *tl_observer_images(struct tl_observer *observer)
{
    return observer->watch.images;
}

int tl_observer_descriptor(const struct tl_observer *observer)
{
    return observer->epoll_fd;
}

uint64_t tl_observer_deadline(const struct tl_observer *observer)
{
    if (observer->source.info.complete)
        return TL_NEVER;
    return observer->stopped_ns ? 0 : observer->next_round_ns;
}

uint64_t tl_observer_watermark(const struct tl_observer *observer)
{
    return observer->source.info.complete ? TL_NEVER : tl_outbox_watermark(&observer->watch.outbox);
}

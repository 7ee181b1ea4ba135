#include "tracer/sampler.h"

#include "base/clock.h"
#include "base/futex.h"
#include "base/kernel.h"
#include "base/table.h"
#include "base/text.h"
#include "model/runtime.h"
#include "tracer/complain.h"
#include "tracer/fire.h"
#include "tracer/library_thread.h"
#include "tracer/local.h"
#include "tracer/parking.h"
#include "tracer/provider.h"
#include "tracer/settings.h"
#include "tracer/tick.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <time.h>
#include <unistd.h>

enum {
    LONGEST_PERIOD_MS = 60000,
    /* New threads are looked for this often, and less the longer none has come, or if that would
     * take over 1% of a processor. */
    SEARCH_INTERVAL_MS = 10,
    CALM_SEARCH_INTERVAL_MS = 40,
    CALM_PER_INTERVAL = 8,
    REST_PER_WORK = 100,
    LONGEST_NAP_MS = 100
};

static struct tapline_probe probe;
static uint64_t period_ns; /* constant once the provider is registered */

/* The provider's callback, which never runs twice at once, owns these. */
static struct {
    unsigned sessions;
    bool is_running;
    pthread_t thread;
    _Atomic uint32_t is_stopping;
} sampler;

struct timers {
    int folder;             /* that lists the threads */
    struct tl_table by_tid; /* the search that last saw it, above the timer's 32 bits */
    uint32_t search;
    uint64_t found_ns; /* when a thread last got its timer */
    bool has_complained;
};

/* The kernel checks CPU timers only at its own ticks, so one sample may stand for several periods.
 */
static void fire_sample(const ucontext_t *context, uint64_t periods)
{
    if (tl_local.is_library_thread)
        return;
    bool never_waits = tl_local.never_waits;
    tl_local.never_waits = true;
    tl_fire_interrupted(&probe, &(struct tl_sample){TL_SAMPLE_RUNNING, periods * period_ns},
                        context);
    tl_local.never_waits = never_waits;
}

static void complain_of(int error)
{
    tl_complain("cannot sample CPU time: %s", strerror(-error));
}

static void note_thread(struct timers *timers, uint32_t tid)
{
    uint64_t *entry = tl_table_put(&timers->by_tid, tid);
    int timer = !entry   ? -ENOMEM
                : *entry ? (int)(uint32_t)*entry
                         : tl_tick_timer_start(tid, period_ns);
    if (timer >= 0) {
        if (!*entry)
            timers->found_ns = tl_clock_now();
        *entry = (uint64_t)timers->search << 32 | (uint32_t)timer;
        return;
    }
    tl_table_remove(&timers->by_tid, tid);
    bool has_ended = timer == -EINVAL || timer == -ESRCH;
    if (!has_ended && !timers->has_complained)
        complain_of(timer);
    timers->has_complained |= !has_ended;
}

static void note_listed_threads(struct timers *timers)
{
    _Alignas(struct dirent64) char listing[8192];
    lseek(timers->folder, 0, SEEK_SET);
    for (ssize_t size;
         (size = syscall(SYS_getdents64, timers->folder, listing, sizeof listing)) > 0;) {
        for (const char *at = listing; at < listing + size;) {
            const struct dirent64 *entry = (const void *)at;
            uint64_t tid;
            if (tl_text_to_unsigned(entry->d_name, 10, &tid))
                note_thread(timers, (uint32_t)tid);
            at += entry->d_reclen;
        }
    }
}

/* A removal may move another entry into the slot, which is therefore looked at again. */
static void stop_unseen(struct timers *timers)
{
    for (size_t i = 0; i < timers->by_tid.capacity; i++) {
        const struct tl_table_slot *slot = &timers->by_tid.slots[i];
        while (slot->used && slot->value >> 32 != timers->search) {
            tl_tick_timer_stop((int)(uint32_t)slot->value);
            tl_table_remove(&timers->by_tid, slot->key);
        }
    }
}

static uint64_t read_ns(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * TL_SECOND + (uint64_t)time.tv_nsec;
}

/* Ends early if the thread is woken. A thread that uses no CPU time needs no timer yet, so naps go
 * on, and grow, while the process is mostly at rest. A timer on the process's CPU clock would spare
 * them, but while one is set the host's clock() moves only at the kernel's ticks. */
static void rest(uint64_t nap_ns)
{
    uint64_t end_ns = read_ns(CLOCK_PROCESS_CPUTIME_ID) + nap_ns / 2;
    uint64_t longest_ns = TL_MAX(nap_ns, LONGEST_NAP_MS * TL_MILLISECOND);
    while (!tl_futex_wait(&sampler.is_stopping, false, tl_clock_now() + nap_ns) &&
           read_ns(CLOCK_PROCESS_CPUTIME_ID) < end_ns)
        nap_ns = TL_MIN(2 * nap_ns, longest_ns);
}

static void *run(void *unused);

static void keep_timers(struct timers *timers)
{
    /* Relaxed: the flag guards no data. */
    while (!atomic_load_explicit(&sampler.is_stopping, memory_order_relaxed)) {
        if (tl_parking_stage() == TL_PARKING_ALL &&
            tl_park(&(struct tl_parking){.resume = run, .thread = &sampler.thread}))
            break;
        uint64_t start_ns = read_ns(CLOCK_THREAD_CPUTIME_ID);
        timers->search = timers->search % UINT32_MAX + 1;
        note_listed_threads(timers);
        stop_unseen(timers);
        uint64_t rest_ns = (read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) * REST_PER_WORK;
        uint64_t calm_ns = (tl_clock_now() - timers->found_ns) / CALM_PER_INTERVAL;
        rest_ns = TL_MAX(rest_ns, TL_MIN(calm_ns, CALM_SEARCH_INTERVAL_MS * TL_MILLISECOND));
        rest(TL_MAX(rest_ns, SEARCH_INTERVAL_MS * TL_MILLISECOND));
    }
    timers->search = 0;
    stop_unseen(timers);
}

static void *run(void *unused)
{
    tl_library_thread_begin("tapline-sampler");
    tl_library_thread_leave_host_descriptors(-1);
    struct timers timers = {.folder = open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    if (timers.folder < 0) {
        tl_complain("cannot sample CPU time without /proc: %s", strerror(errno));
        return unused;
    }
    tl_ticks_prepare();
    int result = tl_ticks_accept(fire_sample);
    if (result < 0)
        complain_of(result);
    else
        keep_timers(&timers);
    tl_ticks_refuse();
    tl_table_free(&timers.by_tid);
    close(timers.folder);
    return unused;
}

static void start(void)
{
    atomic_store_explicit(&sampler.is_stopping, false, memory_order_relaxed);
    int result = tl_library_thread_start(&sampler.thread, run, NULL);
    sampler.is_running = result == 0;
    if (result < 0)
        complain_of(result);
}

static void stop(void)
{
    atomic_store_explicit(&sampler.is_stopping, true, memory_order_relaxed);
    tl_futex_wake(&sampler.is_stopping, 1);
    pthread_join(sampler.thread, NULL);
    sampler.is_running = false;
}

static void on_notice(void *unused, const struct tapline_notice *notice)
{
    (void)unused;
    sampler.sessions += notice->kind == TAPLINE_NOTICE_ENABLE;
    sampler.sessions -= notice->kind == TAPLINE_NOTICE_DISABLE;
    if (sampler.sessions && !sampler.is_running)
        start();
    else if (!sampler.sessions && sampler.is_running)
        stop();
}

static uint64_t read_period_ms(void)
{
    struct tl_setting setting;
    uint64_t period_ms = 1;
    if (!tl_setting_find("SAMPLE_MS", "EventPipeThreadSamplingRate", &setting))
        return period_ms;
    if (tl_text_to_unsigned(setting.value, setting.is_dotnet ? 16 : 10, &period_ms) &&
        period_ms <= LONGEST_PERIOD_MS)
        return TL_MAX(period_ms, 1);
    tl_complain("%s: '%s' is not a number of milliseconds up to a minute; ignoring it",
                setting.name, setting.value);
    return 1;
}

static void register_provider(void)
{
    static const struct tapline_named_value types[] = {{"External", TL_SAMPLE_IDLE},
                                                       {"Managed", TL_SAMPLE_RUNNING}};
    static const struct tapline_map map = {types, TL_COUNT_OF(types), false};
    static const struct tapline_field fields[] = {
        {.name = "Type", .type = TAPLINE_TYPE_INT32, .map = &map},
        {.name = "CpuNs", .type = TAPLINE_TYPE_UINT64},
    };
    static const struct tapline_schema schema = {
        .name = "ThreadSample",
        .level = TAPLINE_LEVEL_INFO,
        .flags = TAPLINE_SCHEMA_STACK | TAPLINE_SCHEMA_RAW_LAYOUT,
        .field_count = TL_COUNT_OF(fields),
        .fields = fields,
    };
    period_ns = read_period_ms() * TL_MILLISECOND;
    struct tapline_provider *provider = NULL; /* never closed */
    int result = tl_provider_open(TL_DOTNET_SAMPLER, NULL, 0, &provider);
    if (result == 0)
        result = tapline_probes_bind(provider, &schema, &probe, 1, NULL);
    if (result == 0)
        result = tapline_provider_set_callback(provider, on_notice, NULL);
    if (result < 0)
        complain_of(result);
}

void tl_sampler_offer(const struct tl_selection *selection)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (tl_selection_next_rule(selection, TL_DOTNET_SAMPLER, NULL))
        pthread_once(&once, register_provider);
}

bool tl_sampler_is_wanted(void)
{
    return tapline_enabled(&probe);
}

void tl_sampler_after_fork(void)
{
    sampler.sessions = 0;
    sampler.is_running = false;
}

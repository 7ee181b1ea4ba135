#include "tracer/sampler/sampler.h"

#include "base/descriptor.h"
#include "base/futex.h"
#include "base/kernel.h"
#include "base/text.h"
#include "model/observed.h"
#include "model/runtime.h"
#include "tracer/host/copies.h"
#include "tracer/host/descriptors.h"
#include "tracer/host/fork_restart.h"
#include "tracer/host/host.h"
#include "tracer/host/lifecycle.h"
#include "tracer/host/relay.h"
#include "tracer/host/service.h"
#include "tracer/host/warning.h"
#include "tracer/provider.h"
#include "tracer/sampler/sampled_threads.h"
#include "tracer/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <time.h>

#define DRAIN_INTERVAL_NS (4 * TL_MILLISECOND)
#define SEARCH_INTERVAL_NS (10 * TL_MILLISECOND)
#define LONGEST_NAP_NS (100 * TL_MILLISECOND)
#define REQUEST_TIMEOUT_NS TL_SECOND
#define BUSY_CHILD_NS (10 * TL_MILLISECOND) /* more CPU time than a child takes to reach exec */

enum {
    LONGEST_PERIOD_MS = 60000,
    REST_PER_SEARCH = 100, /* so that searching takes at most 1% of a processor */
    MAILBOXES = 16
};

/* What another thread may ask of the sampler's. A request is its kind plus the asker's tid. */
enum request_kind {
    ADD_THREAD = 1 << 28,
    SETTLE_THREAD = 2 << 28,
    SETTLE_ALL = 3 << 28,
    TID_MASK = ADD_THREAD - 1
};

static struct tapline_probe probe;
static uint64_t period_ns; /* constant once the provider is registered */

/* The provider's callback, which never runs twice at once, alone starts and stops the service. */
static struct tl_service sampler;
static unsigned session_count;
static bool is_started;

/* These are sequentially consistent. */
static _Atomic bool is_stopping;
static _Atomic uint32_t mailboxes[MAILBOXES]; /* a request, or 0 once it has been carried out */

/* The sampler thread's own. */
static struct tl_sampled_threads threads;
static int task_folder;
static uint64_t last_search_cost_ns;
static bool has_warned;

static bool is_sampling(void)
{
    return tl_service_is_alive(&sampler) && !is_stopping && tl_parking_stage() == TL_PARKING_NONE;
}

/* Waits until the request has been carried out, but not for good. */
static void ask(enum request_kind kind)
{
    uint32_t request = kind | (uint32_t)gettid();
    _Atomic uint32_t *mailbox = &mailboxes[request % MAILBOXES];
    uint64_t deadline_ns = tl_clock_now() + REQUEST_TIMEOUT_NS;
    for (bool is_posted = false; is_sampling() && tl_clock_now() < deadline_ns;) {
        uint32_t seen = 0;
        if (!is_posted && atomic_compare_exchange_strong(mailbox, &seen, request)) {
            is_posted = true;
            tl_service_wake(&sampler);
        }
        if (is_posted && (seen = *mailbox) != request)
            return;
        tl_futex_wait(mailbox, seen, tl_clock_now() + SEARCH_INTERVAL_NS);
    }
}

static void search(void)
{
    tl_sampled_threads_search(&threads, tl_descriptor_checked(task_folder));
    if (threads.lacks_perf_events && !has_warned)
        tl_warn("CPU samples will have no stacks, because this process may not use perf events; "
                "'tapline collect' takes them from outside");
    has_warned |= threads.lacks_perf_events;
}

static void answer_requests(void)
{
    for (_Atomic uint32_t *mailbox = mailboxes; mailbox < mailboxes + MAILBOXES; mailbox++) {
        uint32_t request = *mailbox;
        uint32_t kind = request & ~(uint32_t)TID_MASK;
        if (!request)
            continue;
        if (kind == ADD_THREAD) {
            tl_sampled_threads_add(&threads, request & TID_MASK);
        } else if (kind == SETTLE_THREAD) {
            tl_sampled_threads_settle(&threads, request & TID_MASK);
        } else {
            search();
            tl_sampled_threads_settle_all(&threads);
        }
        *mailbox = 0;
        tl_futex_wake(mailbox, INT_MAX);
    }
}

/* Returns when to search next. One search can be slow by chance, as when a hypervisor takes the
 * processor, and new threads would then go unsampled for long. So the quicker of two counts. */
static uint64_t search_within_budget(void)
{
    tl_sampled_threads_drain(&threads); /* first, so that only the search is timed */
    uint64_t start_ns = tl_clock_read(CLOCK_THREAD_CPUTIME_ID);
    search();
    uint64_t cost_ns = tl_clock_read(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    uint64_t rest_ns = TL_MIN(cost_ns, last_search_cost_ns) * REST_PER_SEARCH;
    last_search_cost_ns = cost_ns;
    bool is_at_rest = !threads.ring_bytes && !threads.lacks_perf_events;
    return tl_clock_now() + TL_MAX(rest_ns, is_at_rest ? LONGEST_NAP_NS : SEARCH_INTERVAL_NS);
}

static int open_sampler(struct tl_service *service)
{
    (void)service;
    tl_descriptors_leave_host(-1);
    task_folder = tl_descriptor_guard(open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (task_folder < 0)
        return -errno;
    threads = (struct tl_sampled_threads){.probe = &probe, .period_ns = period_ns};
    search();
    return 0;
}

static void close_sampler(struct tl_service *service)
{
    (void)service;
    tl_sampled_threads_free(&threads);
    tl_descriptor_close(task_folder);
}

static void run_sampler(struct tl_service *service)
{
    for (uint64_t search_ns = 0; !is_stopping;) {
        answer_requests();
        if (tl_clock_now() >= search_ns)
            search_ns = search_within_budget();
        else
            tl_sampled_threads_drain(&threads);
        if (tl_service_park(service, (int *const[]){&task_folder}, 1))
            return;
        uint64_t drain_ns = tl_clock_now() + TL_MAX(DRAIN_INTERVAL_NS, period_ns);
        tl_service_sleep(service, threads.ring_bytes ? TL_MIN(drain_ns, search_ns) : search_ns);
    }
    close_sampler(service);
    tl_service_end(service);
}

static void warn_of_failure(int error)
{
    tl_warn("cannot sample CPU time: %s",
            error == -ENOENT ? "/proc is not mounted" : strerror(-error));
}

static void start(void)
{
    static const struct tl_service_type type = {.name = "tapline-sampler",
                                                .parks_at = TL_PARKING_WORKERS,
                                                .is_joinable = true,
                                                .open = open_sampler,
                                                .run = run_sampler,
                                                .abandon = close_sampler};
    is_stopping = false;
    int result = tl_relay_hold();
    if (result == 0 && (result = tl_service_start(&sampler, &type)) < 0)
        tl_relay_release();
    is_started = result == 0;
    if (result < 0)
        warn_of_failure(result);
}

static void stop(void)
{
    is_stopping = true;
    tl_service_wake(&sampler);
    tl_service_join(&sampler);
    tl_relay_release();
    is_started = false;
}

static void on_notice(void *unused, const struct tapline_notice *notice)
{
    (void)unused;
    session_count += notice->kind == TAPLINE_NOTICE_ENABLE;
    session_count -= notice->kind == TAPLINE_NOTICE_DISABLE;
    if (notice->kind == TAPLINE_NOTICE_RUNDOWN)
        ask(SETTLE_ALL);
    else if (session_count && !is_started)
        start();
    else if (!session_count && is_started)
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
    tl_warn("%s: '%s' is not a number of milliseconds up to a minute; ignoring it", setting.name,
            setting.value);
    return 1;
}

/* The parent's sampler may have been changing `threads`, so that is not freed. */
static void after_fork(bool is_within_fire)
{
    (void)is_within_fire;
    session_count = 0;
    is_started = false;
    for (size_t i = 0; i < MAILBOXES; i++)
        mailboxes[i] = 0;
}

static void register_provider(void)
{
    static struct tl_lifecycle_hooks hooks = {.after_fork = after_fork};
    tl_lifecycle_register(&hooks);
    period_ns = read_period_ms() * TL_MILLISECOND;
    struct tapline_provider *provider = NULL; /* never closed */
    int result = tl_provider_open(TL_DOTNET_SAMPLER, NULL, 0, &provider);
    if (result == 0)
        result = tapline_probes_bind(provider, &tl_sample_schema, &probe, 1, NULL);
    if (result == 0)
        result = tapline_provider_set_callback(provider, on_notice, NULL);
    if (result < 0)
        warn_of_failure(result);
}

void tl_sampler_offer(const struct tl_selection *selection)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (tl_selection_next_rule(selection, TL_DOTNET_SAMPLER, NULL))
        pthread_once(&once, register_provider);
}

static pthread_key_t end_key;
static bool has_end_key;

static void on_thread_end(void *value)
{
    (void)value;
    if (tl_host_is_ours())
        ask(SETTLE_THREAD);
}

static void create_end_key(void)
{
    has_end_key = pthread_key_create(&end_key, on_thread_end) == 0;
}

void tapline_sample_new_thread(void)
{
    TL_FOLLOW_VOID(tapline_sample_new_thread, ());
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!is_sampling() || !tl_host_is_ours())
        return;
    int saved_errno = errno;
    pthread_once(&once, create_end_key);
    if (has_end_key)
        pthread_setspecific(end_key, &end_key);
    ask(ADD_THREAD);
    errno = saved_errno;
}

/* A timer on the process's CPU clock would spare these naps, but only a signal could end it. */
static void restart_when_busy(struct tl_service *service)
{
    uint64_t nap_ns = BUSY_CHILD_NS;
    while (tl_fork_restart_state == TL_FORK_RESTART_PENDING &&
           tl_clock_read(CLOCK_PROCESS_CPUTIME_ID) <
               tl_clock_read(CLOCK_THREAD_CPUTIME_ID) + BUSY_CHILD_NS) {
        if (tl_service_park(service, NULL, 0))
            return;
        tl_service_sleep(service, tl_clock_now() + nap_ns);
        nap_ns = TL_MIN(nap_ns * 5 / 4, LONGEST_NAP_NS);
    }
    tl_fork_restart_begin();
    tl_service_end(service);
}

void tapline_sample_after_fork(void)
{
    TL_FOLLOW_VOID(tapline_sample_after_fork, ());
    static const struct tl_service_type type = {
        .name = "tapline-wait", .parks_at = TL_PARKING_WORKERS, .run = restart_when_busy};
    static struct tl_service waiter;
    int saved_errno = errno;
    if (tl_fork_restart_state == TL_FORK_RESTART_PENDING && tapline_enabled(&probe) &&
        !tl_service_is_alive(&waiter))
        tl_service_start(&waiter, &type);
    errno = saved_errno;
}

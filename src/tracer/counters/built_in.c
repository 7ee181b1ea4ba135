#include "tracer/counters/built_in.h"

#include "base/clock.h"
#include "base/process_usage.h"
#include "model/counter_events.h"
#include "tracer/counters/counter.h"
#include "tracer/host/descriptors.h"
#include "tracer/host/host.h"
#include "tracer/host/job.h"

#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

struct measurement {
    double (*measure)(void);
    double value;
};

/* Its rate is the share of the processors that the process may use, in percent. */
static double poll_processor_time(void *context __attribute__((unused)))
{
    static int processors; /* fixed at first use, or the total would jump */
    cpu_set_t allowed;
    if (!processors)
        processors =
            sched_getaffinity(getpid(), sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return ((double)used.tv_sec + (double)used.tv_nsec / (double)TL_SECOND) * 100 / processors;
}

static double poll_threads(void *context __attribute__((unused)))
{
    return (double)tl_host_thread_count();
}

static double measure_resident_megabytes(void)
{
    uint64_t bytes = tl_process_memory_read(0).resident_bytes;
    return bytes ? (double)bytes / 1e6 : NAN;
}

static double measure_descriptors(void)
{
    int count = tl_process_count_descriptors();
    return count < 0 ? NAN : (double)count;
}

static void run_measurement(void *context)
{
    struct measurement *measurement = context;
    tl_descriptors_leave_host(-1);
    measurement->value = measurement->measure();
}

/* On a thread with its own descriptors, so that the host never finds one of ours among its own. */
static double poll_apart(void *context)
{
    struct measurement *measurement = context;
    pthread_t thread;
    struct tl_job job = {.name = "tapline-measure", .run = run_measurement, .context = measurement};
    if (tl_job_start(&job, &thread) < 0)
        return NAN;
    pthread_join(thread, NULL);
    return measurement->value;
}

static void add_all(void)
{
    static struct measurement memory = {.measure = measure_resident_megabytes};
    static struct measurement descriptors = {.measure = measure_descriptors};
    static const struct tapline_counter_options built_in[] = {
        {0, TL_COUNTER_BUILT_IN_PROVIDER, "cpu-usage", "CPU Usage", "%", poll_processor_time, NULL,
         TAPLINE_COUNTER_SUM},
        {0, TL_COUNTER_BUILT_IN_PROVIDER, "working-set", "Working Set", "MB", poll_apart, &memory,
         TAPLINE_COUNTER_GAUGE},
        {0, TL_COUNTER_BUILT_IN_PROVIDER, "thread-count", "Threads", NULL, poll_threads, NULL,
         TAPLINE_COUNTER_GAUGE},
        {0, TL_COUNTER_BUILT_IN_PROVIDER, "descriptor-count", "Open File Descriptors", NULL,
         poll_apart, &descriptors, TAPLINE_COUNTER_GAUGE}};
    for (size_t i = 0; i < TL_COUNT_OF(built_in); i++) {
        struct tapline_counter *counter; /* lasts as long as the process */
        tl_counter_open(&built_in[i], built_in[i].kind == TAPLINE_COUNTER_SUM, &counter, NULL);
    }
}

void tl_counters_add_built_in(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, add_all);
}

/* sampled SCENARIO: spends known amounts of CPU time under the sampler. */
#include "../common.h"

#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <tapline/tapline.h>

static struct tapline_session *open_session(const char *path)
{
    struct tapline_session_options options = {sizeof options, path,
                                              .providers = "Microsoft-DotNETCore-SampleProfiler"};
    struct tapline_session *session;
    CHECK(tapline_session_open(&options, &session, NULL) == 0);
    return session;
}

FRAME void three_parts(void)
{
    burn(150);
}

FRAME void one_part(void)
{
    burn(50);
}

/* Charged with the sleep that follows it, one_part() would be the hotter. */
static void split(void)
{
    for (int i = 0; i < 6; i++) {
        three_parts();
        one_part();
        CHECK(poll(NULL, 0, 200) == 0);
    }
}

FRAME void *late_worker(void *unused)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    burn(300);
    CHECK(sigpending(&all) == 0 && sigisemptyset(&all));
    return unused;
}

/* Prints how often it went to sleep. */
FRAME void *sleeper(void *unused)
{
    struct rusage before;
    struct rusage after;
    sigset_t none;
    sigemptyset(&none);
    getrusage(RUSAGE_THREAD, &before);
    CHECK(ppoll(NULL, 0, &(struct timespec){.tv_nsec = 400000000}, &none) == 0);
    getrusage(RUSAGE_THREAD, &after);
    printf("%ld\n", after.ru_nvcsw - before.ru_nvcsw);
    return unused;
}

static void threads(void)
{
    pthread_t others[2];
    one_part();
    others[0] = start_thread(late_worker, 0);
    others[1] = start_thread(sleeper, 0);
    pthread_join(others[0], NULL);
    pthread_join(others[1], NULL);
}

static void on_any_signal(int number)
{
    _exit(100 + number);
}

static void host_signals(void)
{
    for (int number = 1; number <= SIGRTMAX; number++) {
        struct sigaction old = {0};
        if (sigaction(number, &(struct sigaction){.sa_handler = on_any_signal}, &old) == 0)
            CHECK(old.sa_handler == SIG_DFL || old.sa_handler == SIG_IGN);
    }
    three_parts();
    CHECK(setgid(getgid()) == 0); /* libc has every thread take part, by the signal that we share */
    one_part();
}

static void *pause_forever(void *unused)
{
    while (pause() < 0)
        continue;
    return unused;
}

/* musl cancels by the signal that we share. */
static void cancelling(void)
{
    void *result;
    pthread_t other = start_thread(pause_forever, 0);
    one_part();
    CHECK(pthread_cancel(other) == 0);
    CHECK(pthread_join(other, &result) == 0 && result == PTHREAD_CANCELED);
    three_parts();
}

/* Prints how many short stretches of work took no time by the process's clock. */
static void timing(void)
{
    int unnoticed = 0;
    one_part();
    for (int i = 0; i < 20; i++) {
        clock_t start = clock();
        for (int step = 0; step < 200000; step++)
            KEEP_FRAME();
        unnoticed += clock() == start;
    }
    printf("%d\n", unnoticed);
}

static void replaced(void)
{
    one_part();
}

static void fork_and_exec(void)
{
    one_part();
    pid_t child = fork();
    if (child == 0) {
        one_part();
        open_session("child.nettrace");
        three_parts();
        unsetenv("TAPLINE_OUTPUT");
        execl("/proc/self/exe", "sampled", "replaced", NULL);
        _exit(1);
    }
    expect_success(child);
    three_parts();
}

static bool has_timers(void)
{
    FILE *timers = fopen("/proc/self/timers", "r");
    bool has_any = timers && fgetc(timers) != EOF;
    if (timers)
        fclose(timers);
    return has_any;
}

/* Is sampled until its session ends, which is before it does. */
static void *outlive_session(void *session)
{
    tapline_sample_new_thread();
    CHECK(tapline_session_close(session, NULL) == 0);
    tapline_sample_new_thread();
    CHECK(!has_timers());
    return NULL;
}

static void restarting(void)
{
    pthread_t other;
    struct tapline_session *session = open_session("/dev/null");
    one_part();
    CHECK(pthread_create(&other, NULL, outlive_session, session) == 0);
    CHECK(pthread_join(other, NULL) == 0);
    for (int i = 0; i < 3; i++) {
        struct tapline_session *first = open_session("/dev/null");
        struct tapline_session *second = open_session("/dev/null");
        struct tapline_session_totals totals;
        CHECK(tapline_session_close(first, NULL) == 0);
        three_parts();
        CHECK(tapline_session_close(second, &totals) == 0 && totals.recorded > 0);
        CHECK(!has_timers() && setgid(getgid()) == 0);
    }
}

static void *ask_for_samples(void *unused)
{
    tapline_sample_new_thread();
    CHECK(!has_timers());
    return unused;
}

/* No fork handler runs, so a thread that is gone may have the timers' lock. */
static void fork_raw(void)
{
    one_part();
    pid_t child = _Fork();
    if (child == 0) {
        pthread_join(start_thread(ask_for_samples, 0), NULL);
        _exit(0);
    }
    expect_success(child);
}

/* A fork that meets the sampler's start can give the child the handlers from before it, and the
 * memory from after. */
static void torn_fork(void)
{
    enum {
        TICK_SIGNAL = 33
    };
    uint64_t before[4];
    start_thread(pause_forever, 0); /* so that libc has its handler in place */
    CHECK(syscall(SYS_rt_sigaction, TICK_SIGNAL, NULL, before, sizeof(uint64_t)) == 0);
    open_session("/dev/null");
    one_part();
    pid_t child = fork();
    if (child == 0) {
        CHECK(syscall(SYS_rt_sigaction, TICK_SIGNAL, before, NULL, sizeof(uint64_t)) == 0);
        open_session("child.nettrace");
        three_parts();
        exit(0);
    }
    expect_success(child);
}

static void *fill_buffer(void *unused)
{
    for (int i = 0; i < 100000000; i++)
        TAPLINE_FIRE("Filler", "Filling", TAPLINE_LEVEL_INFO, 0, TAPLINE_INT32("n", i));
    return unused;
}

/* Nobody reads the output, and the buffer is full when the spinning starts. */
static void full_buffer(void)
{
    struct tapline_session_options options = {
        sizeof options, operands[0], .providers = "Microsoft-DotNETCore-SampleProfiler,Filler",
        .buffer_bytes = 1, .when_full = TAPLINE_WHEN_FULL_BLOCK};
    struct tapline_session *session;
    CHECK(tapline_session_open(&options, &session, NULL) == 0);
    start_thread(fill_buffer, 0);
    CHECK(poll(NULL, 0, 100) == 0);
    three_parts();
    _exit(0);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(split),      SCENARIO(threads),    SCENARIO(host_signals), SCENARIO(fork_and_exec),
        SCENARIO(replaced),   SCENARIO(restarting), SCENARIO(full_buffer),  SCENARIO(timing),
        SCENARIO(cancelling), SCENARIO(fork_raw),   SCENARIO(torn_fork),    {0}};
    return run_scenario(scenarios, argc, argv);
}

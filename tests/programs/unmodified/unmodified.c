/* usage: unmodified SCENARIO [ARGUMENT...]. Exits with 1 if a call does not behave as it should. */
#include "../common.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    HOLD_MS = 20
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static _Atomic int waiter_tid;

static void *wait_for_mutex(void *unused)
{
    waiter_tid = gettid();
    errno = EILSEQ;
    CHECK(pthread_mutex_lock(&mutex) == 0 && errno == EILSEQ);
    pthread_mutex_unlock(&mutex);
    return unused;
}

static void *wait_to_read(void *unused)
{
    waiter_tid = gettid();
    CHECK(pthread_rwlock_rdlock(&rwlock) == 0);
    pthread_rwlock_unlock(&rwlock);
    return unused;
}

static void *wait_to_write(void *unused)
{
    waiter_tid = gettid();
    CHECK(pthread_rwlock_wrlock(&rwlock) == 0);
    pthread_rwlock_unlock(&rwlock);
    pthread_exit(unused);
}

static void *give_up(void *unused)
{
    CHECK(pthread_mutex_timedlock(&mutex, &(struct timespec){0}) == ETIMEDOUT);
    return unused;
}

static bool is_waiter_asleep(void)
{
    char text[512];
    snprintf(text, sizeof text, "/proc/self/task/%d/stat", waiter_tid);
    FILE *file = fopen(text, "re");
    bool is_asleep = file && fgets(text, sizeof text, file) && strstr(text, ") S ");
    if (file)
        fclose(file);
    return is_asleep;
}

/* Returns HOLD_MS after the thread has gone to sleep on its lock. */
static pthread_t start_waiter(void *(*routine)(void *))
{
    pthread_t thread;
    waiter_tid = 0;
    CHECK(pthread_create(&thread, NULL, routine, NULL) == 0);
    while (!is_waiter_asleep())
        usleep(200);
    usleep(HOLD_MS * 1000);
    return thread;
}

static void contend(void)
{
    pthread_mutex_lock(&mutex);
    pthread_t thread = start_waiter(wait_for_mutex);
    pthread_mutex_unlock(&mutex);
    pthread_join(thread, NULL);
}

static void locks(void)
{
    printf("%p %p\n", (void *)&mutex, (void *)&rwlock);
    for (int i = 0; i < 10000; i++)
        CHECK(pthread_mutex_lock(&mutex) == 0 && pthread_mutex_unlock(&mutex) == 0 &&
              pthread_rwlock_rdlock(&rwlock) == 0 && pthread_rwlock_unlock(&rwlock) == 0);
    contend();

    pthread_rwlock_wrlock(&rwlock);
    pthread_t thread = start_waiter(wait_to_read);
    pthread_rwlock_unlock(&rwlock);
    pthread_join(thread, NULL);

    pthread_rwlock_rdlock(&rwlock);
    thread = start_waiter(wait_to_write);
    pthread_rwlock_unlock(&rwlock);
    pthread_join(thread, NULL);

    pthread_mutex_lock(&mutex);
    pthread_create(&thread, NULL, give_up, NULL);
    pthread_join(thread, NULL);
}

static void *die_holding(void *robust)
{
    CHECK(pthread_mutex_lock(robust) == 0);
    return NULL;
}

/* None of these calls waits. */
static void odd_locks(void)
{
    pthread_mutex_t recursive = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    pthread_mutex_t checked = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    for (int i = 0; i < 2; i++) {
        CHECK(pthread_mutex_lock(&recursive) == 0);
        CHECK(pthread_mutex_lock(&checked) == (i ? EDEADLK : 0));
        CHECK(pthread_rwlock_wrlock(&rwlock) == (i ? EDEADLK : 0));
    }

    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&mutex, &attributes);
    pthread_t thread;
    pthread_create(&thread, NULL, die_holding, &mutex);
    pthread_join(thread, NULL);
    CHECK(pthread_mutex_lock(&mutex) == EOWNERDEAD);
    pthread_mutex_unlock(&mutex);
    for (int i = 0; i < 2; i++)
        CHECK(pthread_mutex_lock(&mutex) == ENOTRECOVERABLE);
}

/* 600 MB, 200 MB and 100 blocks of 4 MB. */
static void allocate_small(void)
{
    for (int i = 0; i < 3000000; i++)
        free(malloc(200));
}

static void allocate_zeroed(void)
{
    for (int i = 0; i < 200000; i++)
        free(calloc(10, 100));
}

static void allocate_large(void)
{
    for (int i = 0; i < 100; i++) {
        void *block = NULL;
        CHECK(posix_memalign(&block, 64, 4000000) == 0);
        free(block);
    }
}

static void allocate(void)
{
    allocate_small();
    allocate_zeroed();
    allocate_large();
    volatile size_t too_much = SIZE_MAX / 2;
    void *block = malloc(too_much);
    CHECK(!block && errno == ENOMEM);
    free(block);
}

/* Loads each library, calls its main() and unloads it. One after "global" joins the global scope
 * and stays, and all after "lazy" are bound lazily. */
static void plugin(void)
{
    char **arguments = operands;
    for (int binding = RTLD_NOW; *arguments; arguments++) {
        if (strcmp(*arguments, "lazy") == 0) {
            binding = RTLD_LAZY;
            continue;
        }
        bool is_global = strcmp(*arguments, "global") == 0;
        arguments += is_global;
        void *library = dlopen(*arguments, binding | (is_global ? RTLD_GLOBAL : RTLD_LOCAL));
        CHECK(library);
        int (*run)(void);
        *(void **)&run = dlsym(library, "main");
        CHECK(run && run() == 0);
        CHECK(is_global || (dlclose(library) == 0 && !dlerror()));
    }
}

static int lowest_free_descriptor(void)
{
    int descriptor = open("/", O_RDONLY | O_CLOEXEC);
    close(descriptor);
    return descriptor;
}

static void expect_child_to_be_first(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(getpid() != 1);
    expect_success(child);
}

static void enter_own(const char *path)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    CHECK(setns(descriptor, 0) == 0);
    close(descriptor);
}

static void map_root(const char *path, unsigned id)
{
    FILE *file = fopen(path, "we");
    CHECK(file && fprintf(file, "0 %u 1", id) > 0 && fclose(file) == 0);
}

/* Contends once before and once after each step; with an argument, waits for a line after each. */
static void namespaces(void)
{
    int descriptor = lowest_free_descriptor();
    uid_t uid = geteuid();
    for (int step = 0; step < 4; step++) {
        contend();
        if (operands[0])
            CHECK(puts("ready") >= 0 && fflush(stdout) == 0 && getchar() == '\n');
        while (step < 3 && tgkill(getpid(), waiter_tid, 0) == 0)
            usleep(200); /* a thread that has been joined takes a moment to go */
        if (step == 0) {
            CHECK(unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0);
            map_root("/proc/self/uid_map", uid);
        } else if (step == 1) {
            CHECK(unshare(CLONE_NEWNET) == 0);
        } else if (step == 2) {
            enter_own("/proc/self/ns/mnt");
        }
    }
    CHECK(unshare(-1) < 0 && errno == EINVAL);
    CHECK(lowest_free_descriptor() == descriptor);
}

/* After the first call no thread can be started, and the second needs ours gone all the same. */
static void pid_namespace(void)
{
    CHECK(unshare(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID) == 0);
    if (operands[0])
        enter_own("/proc/self/ns/mnt");
    allocate_large();
    expect_child_to_be_first();
}

static void compute(void)
{
    burn(200);
}

/* The child fires nothing by itself; with an argument, it first leaves its user namespace. */
static void fork_and_compute(void)
{
    pid_t child = fork();
    if (child == 0) {
        CHECK(!operands[0] || unshare(CLONE_NEWUSER) == 0);
        compute();
        _exit(0);
    }
    expect_success(child);
    printf("%d\n", child);
}

static void *serve_briefly(void *unused)
{
    burn(1 - now_ms(CLOCK_THREAD_CPUTIME_ID));
    return unused;
}

/* Uses a second of CPU time, a millisecond on each thread, and prints how many timers are left. */
static void short_threads(void)
{
    for (int i = 0; i < 1000; i++)
        pthread_join(start_thread(serve_briefly, 0), NULL);
    int timers = 0;
    char line[100];
    FILE *file = fopen("/proc/self/timers", "r");
    while (file && fgets(line, sizeof line, file))
        timers += strncmp(line, "ID:", 3) == 0;
    printf("%d\n", timers);
}

static void drop_root(void)
{
    contend();
    CHECK(setgid(65534) == 0 && setuid(65534) == 0);
    CHECK(setuid(0) < 0 && errno == EPERM);
    contend();
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {SCENARIO(locks),         SCENARIO(odd_locks),
                                                SCENARIO(allocate),      SCENARIO(plugin),
                                                SCENARIO(namespaces),    SCENARIO(pid_namespace),
                                                SCENARIO(drop_root),     SCENARIO(fork_and_compute),
                                                SCENARIO(short_threads), {0}};
    return run_scenario(scenarios, argc, argv);
}

#include "host.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <tapline/tapline.h>

static void wait_for(pid_t child)
{
    int status = 0;
    CHECK(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0);
}

/* With a path, the session is the program's own, and each process closes it. */
int fork_workers(char **arguments)
{
    struct tapline_session *session = NULL;
    struct tapline_session_options options = {.size = sizeof options, .path = arguments[0]};
    CHECK(!arguments[0] || tapline_session_open(&options, &session, NULL) == 0);
    fire_range(1, 10);
    for (unsigned worker = 1; worker <= 3; worker++) {
        pid_t child = fork();
        if (child > 0) {
            wait_for(child);
            continue;
        }
        CHECK(chdir("/") == 0);
        for (unsigned number = 1; number <= 1000 && worker < 3; number++) /* the third is idle */
            fire_pair(worker, number);
        return tapline_session_close(session, NULL);
    }
    fire_range(11, 20);
    return tapline_session_close(session, NULL);
}

static _Atomic bool should_stop;
static _Atomic unsigned threads_firing;

static void *fire_until_stopped(void *index)
{
    unsigned number = 0;
    while (!should_stop) {
        fire_pair((unsigned)(size_t)index, ++number);
        threads_firing += number == 1;
        if (number % 16 == 0)
            usleep(100);
    }
    return (void *)(size_t)number;
}

/* Prints how many events the parent fired. */
int fork_under_load(char **arguments)
{
    pthread_t threads[] = {start_thread(fire_until_stopped, 1),
                           start_thread(fire_until_stopped, 2)};
    /* AddressSanitizer's own locks, which starting threads take, are not safe across a fork. */
    while (threads_firing < 2)
        usleep(1000);
    usleep(200 * 1000);
    for (unsigned number = 1; number <= number_of(arguments[0]); number++) {
        pid_t child = fork();
        if (child == 0) {
            fire_pair(3, number);
            exit(0);
        }
        wait_for(child);
    }
    should_stop = true;
    void *counts[2];
    for (size_t i = 0; i < 2; i++)
        pthread_join(threads[i], &counts[i]);
    printf("%zu\n", (size_t)counts[0] + (size_t)counts[1]);
    return 0;
}

/* The child lists its threads and descriptors. */
int fork_and_exec(char **arguments)
{
    fire_range(1, 1);
    pid_t child = fork();
    if (child == 0) {
        CHECK(!arguments[0] && syscall(SYS_unshare, CLONE_THREAD) == 0); /* it has no thread */
        execl("/bin/ls", "ls", "/proc/self/fd", (char *)NULL);
    }
    wait_for(child);
    return 0;
}

int daemonize(char **arguments)
{
    fire_range(1, 5);
    CHECK(!arguments[0] && daemon(0, 1) == 0);
    fire_range(6, 10);
    return 0;
}

/* No fork handler runs for this child. */
int fork_raw(char **arguments)
{
    fire_range(1, 5);
    pid_t child = _Fork();
    if (child == 0) {
        fire_range(100, 100000);
        exit(arguments[0] != NULL);
    }
    wait_for(child);
    fire_range(6, 10);
    return 0;
}

static volatile sig_atomic_t forks;
static volatile sig_atomic_t is_child;

static void fork_now(int signal)
{
    (void)signal;
    pid_t child = fork();
    is_child = child == 0;
    if (child > 0)
        wait_for(child);
    forks++;
}

/* Each child goes back into the fire call that the signal interrupted. Prints the parent's count.
 */
int fork_in_handler(char **arguments)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = fork_now}, NULL);
    unsigned number = 0;
    for (int round = 0; round < (int)number_of(arguments[0]); round++) {
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 200}, NULL);
        while (forks == round && !is_child)
            fire_pair(0, ++number);
        if (is_child)
            _exit(0);
    }
    printf("%u\n", number);
    return 0;
}

/* The child prints its id after each event, and fires the next at each line of input. */
int fork_and_wait(char **arguments)
{
    pid_t child = fork();
    if (child > 0) {
        wait_for(child);
        return arguments[0] != NULL;
    }
    unsigned number = 0;
    do {
        fire_pair(1, ++number);
        printf("%d\n", getpid());
        fflush(stdout);
    } while (getchar() == '\n');
    return 0;
}

static void fire_before_fork(void)
{
    fire_range(1, 100000);
}

static void register_fork_handler(int count, char **words, char **environment)
{
    (void)environment;
    if (count > 1 && strcmp(words[1], "fire_in_fork_handler") == 0)
        pthread_atfork(fire_before_fork, NULL, NULL);
}

/* So early that the handler runs after the library's own has taken its locks. */
static void (*const early)(int, char **, char **)
    __attribute__((section(".preinit_array"), used)) = register_fork_handler;

int fire_in_fork_handler(char **arguments)
{
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    wait_for(child);
    return arguments[0] != NULL;
}

static void echo(void *context, const struct tapline_event *event)
{
    (void)context;
    (void)event;
    fire_pair(1, 1);
}

/* The child's file session takes the place of its parent's listener. */
int listen_in_child(char **arguments)
{
    struct tapline_session *listener;
    struct tapline_session *file;
    struct tapline_session_options options = {.size = sizeof options};
    CHECK(tapline_listener_open(&options, echo, NULL, &listener, NULL) == 0);
    pid_t child = fork();
    if (child > 0) {
        wait_for(child);
        return 0;
    }
    struct tapline_session_options to_file = {.size = sizeof to_file, .path = arguments[0]};
    CHECK(tapline_session_open(&to_file, &file, NULL) == 0);
    CHECK(tapline_listener_open(&options, echo, NULL, &listener, NULL) == 0);
    fire_range(1, 1);
    return tapline_session_close(listener, NULL) || tapline_session_close(file, NULL);
}

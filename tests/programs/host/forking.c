#include "host.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <tapline/tapline.h>

/* With a path, the session is the program's own, and each process closes it. */
void fork_workers(void)
{
    struct tapline_session *session = NULL;
    struct tapline_session_options options = {.size = sizeof options, .path = operands[0]};
    CHECK(!operands[0] || tapline_session_open(&options, &session, NULL) == 0);
    fire_range(1, 10);
    for (unsigned worker = 1; worker <= 3; worker++) {
        pid_t child = fork();
        if (child > 0) {
            expect_success(child);
            continue;
        }
        CHECK(chdir("/") == 0);
        for (unsigned number = 1; number <= 1000 && worker < 3; number++) /* the third is idle */
            fire_pair(worker, number);
        CHECK(tapline_session_close(session, NULL) == 0);
        return;
    }
    fire_range(11, 20);
    CHECK(tapline_session_close(session, NULL) == 0);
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
void fork_under_load(void)
{
    pthread_t threads[] = {start_thread(fire_until_stopped, 1),
                           start_thread(fire_until_stopped, 2)};
    /* AddressSanitizer's own locks, which starting threads take, are not safe across a fork. */
    while (threads_firing < 2)
        usleep(1000);
    usleep(200 * 1000);
    for (unsigned number = 1; number <= number_of(operands[0]); number++) {
        pid_t child = fork();
        if (child == 0) {
            fire_pair(3, number);
            exit(0);
        }
        expect_success(child);
    }
    should_stop = true;
    void *counts[2];
    for (size_t i = 0; i < 2; i++)
        pthread_join(threads[i], &counts[i]);
    printf("%zu\n", (size_t)counts[0] + (size_t)counts[1]);
}

/* The child has no thread of ours, and lists its descriptors. */
void fork_and_exec(void)
{
    fire_range(1, 1);
    pid_t child = fork();
    if (child == 0) {
        CHECK(syscall(SYS_unshare, CLONE_THREAD) == 0);
        execl("/bin/ls", "ls", "/proc/self/fd", (char *)NULL);
    }
    expect_success(child);
}

void daemonize(void)
{
    fire_range(1, 5);
    CHECK(daemon(0, 1) == 0);
    fire_range(6, 10);
}

/* No fork handler runs for this child. */
void fork_raw(void)
{
    fire_range(1, 5);
    pid_t child = _Fork();
    if (child == 0) {
        fire_range(100, 100000);
        exit(0);
    }
    expect_success(child);
    fire_range(6, 10);
}

static volatile sig_atomic_t forks;
static volatile sig_atomic_t is_child;

static void fork_now(int signal)
{
    (void)signal;
    pid_t child = fork();
    is_child = child == 0;
    if (child > 0)
        expect_success(child);
    forks++;
}

/* Each child returns to the fire call that the signal interrupted. Prints the parent's count. */
void fork_in_handler(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = fork_now}, NULL);
    unsigned number = 0;
    for (int round = 0; round < (int)number_of(operands[0]); round++) {
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 200}, NULL);
        while (forks == round && !is_child)
            fire_pair(0, ++number);
        if (is_child)
            _exit(0);
    }
    printf("%u\n", number);
}

#ifdef __x86_64__
enum {
    TRAP_FLAG = 0x100
};

static volatile sig_atomic_t steps_left;

static void fork_and_step(int signal, siginfo_t *info, void *context)
{
    (void)info;
    greg_t *flags = &((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL];
    fork_now(signal);
    *flags = !is_child && --steps_left > 0 ? *flags | TRAP_FLAG : *flags & ~TRAP_FLAG;
}
#endif

/* Forks after each of a fire call's first instructions, and each child returns to that call. The
 * text never fits the rest of a chunk. Nobody reads the output, so the buffer's last is reached. */
void fork_at_each_step(void)
{
#ifdef __x86_64__
    static char text[30000];
    memset(text, 'x', sizeof text - 1);
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = fork_and_step, .sa_flags = SA_SIGINFO},
              NULL);
    struct tapline_session *session;
    struct tapline_session_options options = {sizeof options, operands[0], .buffer_bytes = 1,
                                              .when_full = TAPLINE_WHEN_FULL_DROP};
    CHECK(tapline_session_open(&options, &session, NULL) == 0);
    for (int round = 0; round < 12 && !is_child; round++) {
        steps_left = 130;
        raise(SIGTRAP);
        TAPLINE_FIRE("Host", "Text", TAPLINE_LEVEL_INFO, 0, TAPLINE_STRING("text", text));
    }
    _exit(0);
#endif
}

/* The child prints its id after each event, and fires the next at each line of input. */
void fork_and_wait(void)
{
    pid_t child = fork();
    if (child > 0) {
        expect_success(child);
        return;
    }
    unsigned number = 0;
    do {
        fire_pair(1, ++number);
        printf("%d\n", getpid());
        fflush(stdout);
    } while (getchar() == '\n');
}

static void fire_before_fork(void)
{
    fire_range(1, 100000);
}

/* As a signal handler's does, if the signal comes while fork() has the library's locks. */
static void fork_once_more(void)
{
    if (forks++ > 0)
        return;
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    expect_success(child);
}

static void register_fork_handler(int count, char **words, char **environment)
{
    (void)environment;
    if (count > 1 && strcmp(words[1], "fire_in_fork_handler") == 0)
        pthread_atfork(fire_before_fork, NULL, NULL);
    if (count > 1 && strcmp(words[1], "fork_within_fork") == 0)
        pthread_atfork(fork_once_more, NULL, NULL);
}

/* So early that the handler runs after the library's own has taken its locks. */
static void (*const early)(int, char **, char **)
    __attribute__((section(".preinit_array"), used)) = register_fork_handler;

void fire_in_fork_handler(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    expect_success(child);
}

void fork_within_fork(void)
{
    pid_t child = fork();
    if (child > 0)
        expect_success(child);
    struct tapline_provider *provider;
    CHECK(tapline_provider_open("Late", NULL, 0, &provider) == 0);
    fire_pair(child == 0, 1);
}

static void echo(void *context, const struct tapline_event *event)
{
    (void)context;
    (void)event;
    fire_pair(1, 1);
}

/* The child's file session takes the place of its parent's listener. */
void listen_in_child(void)
{
    struct tapline_session *listener;
    struct tapline_session *file;
    struct tapline_session_options options = {.size = sizeof options};
    CHECK(tapline_listener_open(&options, echo, NULL, &listener, NULL) == 0);
    pid_t child = fork();
    if (child > 0) {
        expect_success(child);
        return;
    }
    struct tapline_session_options to_file = {.size = sizeof to_file, .path = operands[0]};
    CHECK(tapline_session_open(&to_file, &file, NULL) == 0);
    CHECK(tapline_listener_open(&options, echo, NULL, &listener, NULL) == 0);
    fire_range(1, 1);
    CHECK(tapline_session_close(listener, NULL) == 0 && tapline_session_close(file, NULL) == 0);
}

/* Threads that spend their time on the way into and out of calls which a signal would disturb. */
#include "observed.h"

#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/uio.h>

enum {
    BLOCK_BYTES = 1 << 20,
    BATCH_MESSAGES = 256
};

static unsigned char pattern[BLOCK_BYTES];

static bool goes_on(void)
{
    return access("enough", F_OK) != 0;
}

static void say_started(pid_t reader)
{
    printf("{\"reader\":%d}\n", reader);
    fflush(stdout);
}

static void time_out(void)
{
    say_started(0);
    int epoll_fd = epoll_create1(0), ends[2];
    struct timeval brief = {.tv_usec = 1};
    sigset_t none;
    sigemptyset(&none);
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    CHECK(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &brief, sizeof brief) == 0);
    for (unsigned i = 0; goes_on(); i++) {
        struct timespec instant = {.tv_nsec = 1000};
        CHECK(epoll_pwait2(epoll_fd, &(struct epoll_event){0}, 1, &instant, NULL) == 0);
        CHECK(sigtimedwait(&none, NULL, &instant) < 0 && errno == EAGAIN);
        CHECK(nanosleep(&instant, NULL) == 0);
        if (i % 100 == 0)
            CHECK(read(ends[0], &(char){0}, 1) < 0 && errno == EAGAIN);
    }
}

static void generate(void)
{
    say_started(0);
    static unsigned char block[BLOCK_BYTES];
    int zeros = open("/dev/zero", O_RDONLY);
    while (goes_on()) {
        CHECK(getrandom(block, sizeof block, 0) == sizeof block);
        CHECK(read(zeros, block, sizeof block) == sizeof block);
    }
}

static void check_blocks(int fd, bool waits_for_all)
{
    static unsigned char block[BLOCK_BYTES];
    size_t offset = 0;
    for (ssize_t count = 1; count; offset = (offset + (size_t)count) % BLOCK_BYTES) {
        count = waits_for_all ? recv(fd, block, BLOCK_BYTES, MSG_WAITALL)
                              : read(fd, block, BLOCK_BYTES - offset);
        CHECK(count >= 0 && memcmp(block, pattern + offset, (size_t)count) == 0);
        CHECK(!waits_for_all || count % BLOCK_BYTES == 0);
    }
    CHECK(offset == 0);
}

static void send_blocks(int fd, bool is_socket)
{
    struct iovec parts[] = {{pattern, 1000}, {pattern, 0}, {pattern + 1000, BLOCK_BYTES - 1000}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = 3};
    while (goes_on()) {
        CHECK(write(fd, pattern, BLOCK_BYTES) == BLOCK_BYTES);
        CHECK(writev(fd, parts, 3) == BLOCK_BYTES);
        CHECK(!is_socket || send(fd, pattern, BLOCK_BYTES, 0) == BLOCK_BYTES);
        CHECK(!is_socket || sendmsg(fd, &message, 0) == BLOCK_BYTES);
    }
}

static void send_by_splice(int fd, bool is_socket)
{
    int ends[2];
    CHECK(is_socket && pipe(ends) == 0 && fcntl(ends[1], F_SETPIPE_SZ, BLOCK_BYTES) > 0);
    while (goes_on()) {
        CHECK(write(ends[1], pattern, BLOCK_BYTES) == BLOCK_BYTES);
        CHECK(splice(ends[0], NULL, fd, NULL, BLOCK_BYTES, 0) == BLOCK_BYTES);
    }
}

static void transfer(bool is_socket, void (*send_all)(int fd, bool is_socket))
{
    int ends[2];
    CHECK((is_socket ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends) : pipe(ends)) == 0);
    pid_t reader = fork();
    if (reader == 0) {
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
        close(ends[1]);
        check_blocks(ends[0], is_socket);
        _exit(0);
    }
    say_started(reader);
    send_all(ends[1], is_socket);
    close(ends[1]);
    expect_success(reader);
}

/* The message lies in the red zone, where a leaf function may keep it, and must stay as it was. */
static ssize_t move_message(long call, int fd, unsigned char *block, long flags)
{
    struct iovec parts[] = {{block, 1000}, {block + 1000, BLOCK_BYTES - 1000}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2};
#if defined(__x86_64__)
    void *vector = parts;
    __asm__ volatile("sub $256, %%rsp\n\t"
                     "lea -128(%%rsp), %%rdi\n\t"
                     "mov %[size], %%ecx\n\t"
                     "mov %[message], %%rsi\n\t"
                     "rep movsb\n\t"
                     "mov %[fd], %%edi\n\t"
                     "lea -128(%%rsp), %%rsi\n\t"
                     "syscall\n\t"
                     "mov %c[at](%%rsi), %[vector]\n\t"
                     "add $256, %%rsp"
                     : "+a"(call), [vector] "=r"(vector)
                     : [message] "r"(&message), [size] "i"(sizeof message), [fd] "r"(fd),
                       "d"(flags), [at] "i"(offsetof(struct msghdr, msg_iov))
                     : "rcx", "rsi", "rdi", "r11", "memory", "cc");
    CHECK(vector == parts);
    return call;
#else
    return syscall(call, fd, &message, flags);
#endif
}

/* A sandbox allows only the calls that the program makes. */
/* Root needs to give up nothing for a filter. */
static void forbid_calls(unsigned first, unsigned second, unsigned action)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, first, 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, second, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, action),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0 ||
          (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0));
}

static void in_sandbox(void)
{
    static unsigned char block[BLOCK_BYTES];
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    forbid_calls(SYS_sendto, SYS_recvfrom, SECCOMP_RET_KILL_PROCESS);
    pid_t reader = fork();
    if (reader == 0) {
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
        close(ends[1]);
        for (ssize_t count; (count = move_message(SYS_recvmsg, ends[0], block, MSG_WAITALL));)
            CHECK(count == BLOCK_BYTES && memcmp(block, pattern, BLOCK_BYTES) == 0);
        _exit(0);
    }
    say_started(reader);
    while (goes_on())
        CHECK(move_message(SYS_sendmsg, ends[1], pattern, 0) == BLOCK_BYTES);
    close(ends[1]);
    expect_success(reader);
}

/* Whoever reads the output decides for how long a write blocks. */
static void to_output(void)
{
    CHECK(fcntl(STDOUT_FILENO, F_SETPIPE_SZ, BLOCK_BYTES / 2) > 0);
    while (goes_on())
        CHECK(write(STDOUT_FILENO, pattern, BLOCK_BYTES) == BLOCK_BYTES);
}

static void through_pipe(void)
{
    transfer(false, send_blocks);
}

static void through_socket(void)
{
    transfer(true, send_blocks);
}

static void through_splice(void)
{
    transfer(true, send_by_splice);
}

/* Moves `block` in one call, as many datagrams. */
static void move_batch(int fd, unsigned char *block, bool sends)
{
    struct iovec parts[BATCH_MESSAGES];
    struct mmsghdr messages[BATCH_MESSAGES];
    size_t size = BLOCK_BYTES / BATCH_MESSAGES;
    for (size_t i = 0; i < BATCH_MESSAGES; i++) {
        parts[i] = (struct iovec){block + i * size, size};
        messages[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = &parts[i], .msg_iovlen = 1}};
    }
    CHECK((sends ? sendmmsg(fd, messages, BATCH_MESSAGES, 0)
                 : recvmmsg(fd, messages, BATCH_MESSAGES, 0, NULL)) == BATCH_MESSAGES);
}

/* The last block starts with a 1. */
static void in_batches(void)
{
    static unsigned char block[BLOCK_BYTES];
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
    pid_t reader = fork();
    if (reader == 0) {
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        while (!block[0]) {
            move_batch(ends[0], block, false);
            CHECK(memcmp(block + 1, pattern + 1, BLOCK_BYTES - 1) == 0);
        }
        _exit(0);
    }
    close(ends[0]);
    say_started(reader);
    while (!pattern[0]) {
        pattern[0] = !goes_on();
        move_batch(ends[1], pattern, true);
    }
    expect_success(reader);
}

static void send_in_batches(int fd, bool is_socket)
{
    struct iovec parts[] = {{pattern, 1000}, {pattern + 1000, BLOCK_BYTES - 1000}};
    while (is_socket && goes_on()) {
        struct mmsghdr messages[] = {{.msg_hdr = {.msg_iov = parts, .msg_iovlen = 2}},
                                     {.msg_hdr = {.msg_iov = parts, .msg_iovlen = 2}}};
        CHECK(sendmmsg(fd, messages, 2, 0) == 2);
        CHECK(messages[0].msg_len == BLOCK_BYTES && messages[1].msg_len == BLOCK_BYTES);
    }
}

static void in_batches_on_stream(void)
{
    transfer(true, send_in_batches);
}

static bool is_privileged(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
    CHECK(syscall(SYS_capget, &header, sets) == 0);
    return sets[0].permitted || geteuid() != getuid() || getegid() != getgid();
}

/* Takes turns with a copy of itself, "raised", which must get another user or group, or a
 * capability. The kernel copies the long arguments before it decides on that. */
static void gain_privileges(void)
{
    static char filler[100000];
    memset(filler, 'x', sizeof filler - 1);
    const char *turn = getenv("TURN");
    bool is_raised = turn && strcmp(turn, "raised") == 0;
    if (!turn)
        say_started(0);
    CHECK(is_raised == is_privileged());
    char name[16];
    CHECK(prctl(PR_GET_NAME, name) == 0 && strcmp(name, is_raised ? "raised" : "observed") == 0);
    CHECK(!turn || strcmp(operands[1], filler) == 0);
    CHECK(setregid(getgid(), getgid()) == 0 && setreuid(getuid(), getuid()) == 0);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    CHECK(setenv("TURN", is_raised ? "plain" : "raised", 1) == 0);
    if (goes_on())
        CHECK(execl(is_raised ? "observed" : "raised", "observed", "fragile_calls",
                    "gain_privileges", filler, filler, filler, filler, filler, filler, NULL) == 0);
}

/* Executes "raised" again and again, where a repetition of that by execve would meet `action`. */
static void exec_without_execve(unsigned action, uid_t user)
{
    static char filler[100000];
    memset(filler, 'x', sizeof filler - 1);
    if (!operands[1]) {
        forbid_calls(SYS_execve, SYS_execve, action);
        say_started(0);
    }
    CHECK(setresgid(user, user, user) == 0 && setresuid(user, user, user) == 0);
    prctl(PR_SET_DUMPABLE, 1);
    CHECK(!operands[1] || strcmp(operands[3], filler) == 0);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    const char *words[] = {"observed", "fragile_calls", operands[0], filler, filler, filler, NULL};
    if (goes_on())
        CHECK(syscall(SYS_execveat, AT_FDCWD, "raised", words, environ, 0) == 0);
}

static void exec_in_sandbox(void)
{
    exec_without_execve(SECCOMP_RET_KILL_PROCESS, getuid());
}

/* Root starts it, so that the filter does not rule out new privileges. */
static void exec_only_once(void)
{
    const uid_t nobody = 65534;
    exec_without_execve(SECCOMP_RET_ERRNO | EACCES, nobody);
}

static void exec_in_vain(void)
{
    for (say_started(0); goes_on();)
        CHECK(execl("/dev/null", "null", NULL) < 0 && errno == EACCES);
}

static void *exec_after_enough(void *unused)
{
    static char filler[100000];
    memset(filler, 'x', sizeof filler - 1);
    for (say_started(gettid()); goes_on();)
        continue;
    CHECK(execl("/bin/true", "true", filler, filler, filler, filler, filler, filler, filler, filler,
                NULL) == 0);
    return unused;
}

/* The exec gives the thread another id. Its long arguments leave time for a stop before that. */
static void exec_from_second_thread(void)
{
    start_thread(exec_after_enough, 0);
    pause();
}

/* Of two timers, the first has expired when the wait for both begins. */
static void await_events(void)
{
    aio_context_t context = 0;
    CHECK(syscall(SYS_io_setup, 2, &context) == 0);
    struct iocb polls[2], *list[] = {&polls[0], &polls[1]};
    for (size_t i = 0; i < 2; i++)
        polls[i] = (struct iocb){.aio_lio_opcode = IOCB_CMD_POLL,
                                 .aio_buf = EPOLLIN,
                                 .aio_fildes = (uint32_t)timerfd_create(CLOCK_MONOTONIC, 0)};
    for (say_started(0); goes_on();) {
        struct io_event events[2] = {{0}};
        for (size_t i = 0; i < 2; i++) {
            struct itimerspec soon = {.it_value.tv_nsec = i ? 100000 : 1};
            CHECK(timerfd_settime((int)polls[i].aio_fildes, 0, &soon, NULL) == 0);
        }
        CHECK(syscall(SYS_io_submit, context, 2, list) == 2);
        CHECK(syscall(SYS_io_getevents, context, 2, 2, events, NULL) == 2);
        CHECK(events[0].obj && events[1].obj && events[0].obj != events[1].obj);
    }
}

/* Its operand is one of these scenarios, which goes on until the file "enough" exists. */
void fragile_calls(void)
{
    static const struct scenario scenarios[] = {SCENARIO(time_out),
                                                SCENARIO(generate),
                                                SCENARIO(through_pipe),
                                                SCENARIO(through_socket),
                                                SCENARIO(in_sandbox),
                                                SCENARIO(to_output),
                                                SCENARIO(through_splice),
                                                SCENARIO(in_batches),
                                                SCENARIO(in_batches_on_stream),
                                                SCENARIO(gain_privileges),
                                                SCENARIO(exec_from_second_thread),
                                                SCENARIO(exec_in_sandbox),
                                                SCENARIO(exec_only_once),
                                                SCENARIO(exec_in_vain),
                                                SCENARIO(await_events),
                                                {0}};
    for (size_t i = 0; i < BLOCK_BYTES; i++)
        pattern[i] = (unsigned char)(i % 251);
    find_scenario(scenarios, operands[0])->run();
}

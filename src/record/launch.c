#include "record/launch.h"

#include "attach/stop_signals.h"
#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static sigset_t held_signals(void)
{
    static const int numbers[] = {SIGCHLD, SIGHUP,  SIGINT,  SIGQUIT,  SIGTERM,
                                  SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, SIGPWR};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < TL_COUNT_OF(numbers); i++)
        sigaddset(&set, numbers[i]);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        sigaddset(&set, number);
    return set;
}

struct start {
    char *const *command;
    int gate[2]; /* our end, and the child's */
    void (*on_child)(int);
    const sigset_t *mask;
};

static void become_command(void *context)
{
    const struct start *start = context;
    close(start->gate[0]);
    TEMP_FAILURE_RETRY(recv(start->gate[1], &(char){0}, 1, 0));
    signal(SIGCHLD, start->on_child);
    sigprocmask(SIG_SETMASK, start->mask, NULL);
    execvp(start->command[0], start->command);
    int failure = errno;
    send(start->gate[1], &failure, sizeof failure, MSG_NOSIGNAL);
    _exit(127);
}

static void die_of(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    signal(number, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    raise(number);
}

/* A shell that we run takes the terminal for a process group of its own, of which the shell that
 * runs us knows nothing. So we stop in its place, and pass on the terminal and the resumption. If
 * that group still has the terminal afterwards, our stop was discarded and nobody has resumed us.
 */
static void stop_in_place_of(pid_t group, int terminal)
{
    raise(SIGTSTP);
    pid_t foreground = tcgetpgrp(terminal);
    if (foreground == getpgrp())
        tcsetpgrp(terminal, group);
    if (foreground != group)
        kill(-group, SIGCONT);
}

/* An editor that reads Ctrl-Z itself may stop only its own process, while the shell waits for ours.
 * A SIGSTOP within our group is left alone, since its sender would resume only the command. */
static void follow_stop(pid_t command, enum tl_command_state state)
{
    int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (terminal < 0)
        return;
    pid_t foreground = tcgetpgrp(terminal);
    if (foreground == getpgrp() && state == TL_COMMAND_SUSPENDED)
        kill(getpid(), SIGTSTP);
    else if (foreground == command)
        stop_in_place_of(command, terminal);
    close(terminal);
}

static void look_at_command(struct tl_launch *launch)
{
    enum tl_command_state state = tl_keeper_command_state(&launch->keeper);
    if (state == TL_COMMAND_ENDED) {
        atomic_store(&launch->ended_ns, tl_clock_now());
        eventfd_write(launch->end_descriptor, 1);
    } else if (state != TL_COMMAND_GOES_ON) {
        follow_stop(launch->pid, state);
    }
}

static void pass_on(struct tl_launch *launch, const siginfo_t *info)
{
    if (!tl_witness_got(&launch->witness, info) || getpgid(launch->pid) != getpgrp()) {
        kill(launch->pid, info->si_signo);
        return;
    }
    /* timeout(1) signals us and then the group. The command would have got those as one. The
     * witness is still asked, or it might keep the second and take a later signal for that. */
    sigset_t same;
    sigemptyset(&same);
    sigaddset(&same, info->si_signo);
    siginfo_t echo;
    if (sigtimedwait(&same, &echo, &(struct timespec){0}) > 0)
        tl_witness_got(&launch->witness, &echo);
}

/* The signal that ended the command must not end us before the trace is whole, but a later one may.
 */
static void *relay_signals(void *context)
{
    struct tl_launch *launch = context;
    sigset_t held = held_signals();
    while (!atomic_load(&launch->is_over)) {
        siginfo_t info;
        if (sigwaitinfo(&held, &info) < 0)
            continue;
        uint64_t ended_ns = atomic_load(&launch->ended_ns);
        if (info.si_signo == SIGCHLD && !ended_ns)
            look_at_command(launch);
        else if (!ended_ns)
            pass_on(launch, &info);
        else if ((info.si_signo == SIGINT || info.si_signo == SIGTERM) &&
                 tl_clock_now() > ended_ns + TL_SIGNAL_ECHO_NS)
            die_of(info.si_signo);
    }
    return NULL;
}

static int fork_child(struct tl_launch *launch, char *const *command)
{
    struct start start = {.command = command, .mask = &launch->former_mask};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, start.gate) < 0)
        return -errno;
    /* If it stayed ignored, the kernel would discard the command's status. */
    start.on_child = signal(SIGCHLD, SIG_DFL);
    int result = tl_keeper_start(&launch->keeper, become_command, &start);
    close(start.gate[1]);
    if (result < 0)
        close(start.gate[0]);
    launch->pid = launch->keeper.command;
    launch->gate = start.gate[0];
    return result;
}

static int start_relay(struct tl_launch *launch)
{
    tl_witness_start(&launch->witness);
    launch->end_descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    int result = launch->end_descriptor < 0
                     ? -errno
                     : -pthread_create(&launch->relay, NULL, relay_signals, launch);
    if (result == 0)
        return 0;
    kill(launch->pid, SIGKILL);
    tl_keeper_end(&launch->keeper);
    tl_witness_end(&launch->witness);
    close(launch->gate);
    if (launch->end_descriptor >= 0)
        close(launch->end_descriptor);
    return result;
}

int tl_launch_prepare(struct tl_launch *launch, char *const *command, struct tapline_error *error)
{
    sigset_t held = held_signals();
    *launch = (struct tl_launch){.program = command[0]};
    sigprocmask(SIG_BLOCK, &held, &launch->former_mask);
    int result = fork_child(launch, command);
    if (result == 0)
        result = start_relay(launch);
    if (result < 0) {
        sigprocmask(SIG_SETMASK, &launch->former_mask, NULL);
        return tl_fail_system(error, result, "cannot run %s", command[0]);
    }
    /* A trace that cannot be written must not end us while the command runs. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    return 0;
}

int tl_launch_start(struct tl_launch *launch, struct tapline_error *error)
{
    int failure = 0;
    send(launch->gate, "", 1, MSG_NOSIGNAL);
    TEMP_FAILURE_RETRY(recv(launch->gate, &failure, sizeof failure, 0));
    close(launch->gate);
    launch->gate = -1;
    return failure ? tl_fail_system(error, -failure, "cannot run %s", launch->program) : 0;
}

int tl_launch_finish(struct tl_launch *launch)
{
    if (launch->gate >= 0) {
        kill(launch->pid, SIGKILL);
        close(launch->gate);
    }
    struct pollfd end = {.fd = launch->end_descriptor, .events = POLLIN};
    while (!tl_launch_has_ended(launch))
        poll(&end, 1, -1);
    atomic_store(&launch->is_over, true);
    pthread_kill(launch->relay, SIGCHLD);
    pthread_join(launch->relay, NULL);
    tl_witness_end(&launch->witness);
    close(launch->end_descriptor);
    int status = tl_keeper_end(&launch->keeper);

    /* A signal sent to the whole process group was meant for the command, which has had it. */
    sigset_t held = held_signals();
    while (sigtimedwait(&held, NULL, &(struct timespec){0}) > 0)
        continue;
    sigprocmask(SIG_SETMASK, &launch->former_mask, NULL);
    return status;
}

int tl_launch_exit_like(int wait_status)
{
    if (WIFEXITED(wait_status))
        return WEXITSTATUS(wait_status);
    int number = WTERMSIG(wait_status);
    prctl(PR_SET_DUMPABLE, 0); /* our core dump could replace the command's */
    die_of(number);
    return 128 + number;
}

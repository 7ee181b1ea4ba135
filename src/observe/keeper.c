#include "observe/keeper.h"

#include "observe/own_process.h"

#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEEPER_NAME "command-keeper"
#define PARENT_NAME "command-parent"

enum {
    STILL_RUNNING = -1,      /* a wait status that is neither an end nor a stop */
    STAYING = TL_STOP_SLOTS, /* a last message, which says not to wait for the keeper's end */
    PATIENCE_MS = 2000       /* for a thread that has yet to get a processor, and stop */
};

struct tl_keeper_memory {
    _Atomic int command_status; /* written before SIGCHLD is raised */
    pid_t parent;               /* written before the keeper's first message */
    struct tl_stop_slot slots[TL_STOP_SLOTS];
};

/* The keeper's own state. */
struct keeping {
    pid_t owner;
    pid_t command; /* or 0, also once it has been reaped */
    struct tl_keeper_memory *memory;
    struct tl_stops stops;
};

/* Returns false if there is nothing to show. No status is consumed. */
static bool peek(idtype_t type, pid_t pid, int flags, siginfo_t *out)
{
    *out = (siginfo_t){0};
    return waitid(type, (id_t)pid, out, WEXITED | WNOHANG | WNOWAIT | flags) == 0 && out->si_pid;
}

static int status_of(const siginfo_t *event)
{
    switch (event->si_code) {
    case CLD_EXITED:
        return W_EXITCODE(event->si_status, 0);
    case CLD_KILLED:
        return event->si_status;
    case CLD_DUMPED:
        return event->si_status | WCOREFLAG;
    case CLD_STOPPED:
        return W_STOPCODE(event->si_status);
    default:
        return STILL_RUNNING;
    }
}

static bool is_end(int status)
{
    return WIFEXITED(status) || WIFSIGNALED(status);
}

/* The command's parent reports its stops, and the keeper its end. Nothing replaces an end. */
static void report_command(const struct keeping *keeping, int status)
{
    int former = atomic_load(&keeping->memory->command_status);
    while (!is_end(former))
        if (atomic_compare_exchange_weak(&keeping->memory->command_status, &former, status))
            break;
    bool is_owner_there = getppid() == keeping->owner || getpgid(keeping->owner) == getpgrp();
    if (!is_end(former) && is_owner_there)
        kill(keeping->owner, SIGCHLD);
}

/* __WCLONE hides our children, unless we trace them. So the command, which is left unreaped, does
 * not stand before a tracee. If it is killed while we trace it, it has to be reaped at once. */
static void serve_tracees(struct keeping *keeping)
{
    for (siginfo_t event; peek(P_ALL, 0, (int)__WCLONE, &event);) {
        if (event.si_pid == keeping->command && event.si_code != CLD_TRAPPED) {
            report_command(keeping, status_of(&event));
            keeping->command = 0;
        }
        tl_stops_take(&keeping->stops, &event);
    }
}

/* A SIGSTOP to the process group also stops the command's parent. Whoever resumes the command may
 * not know of that one, which would then keep the command's end from us. */
static void resume_parent(const struct keeping *keeping)
{
    siginfo_t event;
    pid_t parent = keeping->memory->parent;
    if (keeping->command && peek(P_PID, parent, WSTOPPED, &event) && event.si_code == CLD_STOPPED)
        kill(parent, SIGCONT);
}

static void serve_children(struct keeping *keeping)
{
    siginfo_t event;
    while (peek(P_ALL, 0, 0, &event) && event.si_pid != keeping->command)
        tl_stops_take(&keeping->stops, &event);
    if (keeping->command && peek(P_PID, keeping->command, 0, &event) && is_end(status_of(&event)))
        report_command(keeping, status_of(&event));
}

static bool has_tracees(void)
{
    return waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT | (int)__WCLONE) == 0;
}

/* Returns false once the owner has ended us, or has died. */
static bool serve_owner(struct keeping *keeping)
{
    uint8_t slot;
    if (recv(keeping->stops.socket, &slot, sizeof slot, 0) == sizeof slot) {
        tl_stops_begin(&keeping->stops, slot);
        return true;
    }
    if (keeping->command && is_end(atomic_load(&keeping->memory->command_status))) {
        waitpid(keeping->command, NULL, 0);
        keeping->command = 0;
    }
    return false;
}

static void keep(struct keeping *keeping, int child_signals)
{
    struct pollfd polled[] = {{keeping->stops.socket, POLLIN, 0}, {child_signals, POLLIN, 0}};
    struct pollfd *owner = &polled[0], *children = &polled[1];
    while (owner->fd >= 0 || has_tracees()) {
        if (owner->fd < 0 && tl_stops_have_transfer(&keeping->stops))
            send(keeping->stops.socket, &(uint8_t){STAYING}, 1, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (poll(polled, TL_COUNT_OF(polled), -1) <= 0)
            continue;
        if (children->revents) {
            (void)!read(child_signals, &(struct signalfd_siginfo){0},
                        sizeof(struct signalfd_siginfo));
            serve_tracees(keeping);
            serve_children(keeping);
            resume_parent(keeping);
        }
        if (owner->revents && !serve_owner(keeping))
            owner->fd = -1;
    }
}

/* Readers of our output must not wait for a helper, nor must a file system that is to be unmounted.
 * Returns the new number of the one descriptor that stays. */
static int withdraw(const char *name, int kept)
{
    tl_own_process_rename(name);
    (void)!chdir("/");
    dup2(kept, 0);
    closefrom(1);
    return 0;
}

/* It leaves an ended command unreaped, so that the keeper inherits that. It also ends when the
 * keeper does. The command's id, or a negative errno value, goes to `socket`. */
static void become_parent(struct keeping *keeping, int socket, void (*become_command)(void *),
                          void *context)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    pid_t command = fork();
    if (command == 0)
        become_command(context);
    int result = command < 0 ? -errno : command;
    send(withdraw(PARENT_NAME, socket), &result, sizeof result, MSG_NOSIGNAL);
    siginfo_t event;
    while (command > 0 && waitid(P_PID, (id_t)command, &event, WEXITED | WSTOPPED | WNOWAIT) == 0 &&
           event.si_code == CLD_STOPPED) {
        waitid(P_PID, (id_t)command, &(siginfo_t){0}, WSTOPPED | WNOHANG);
        report_command(keeping, status_of(&event));
    }
    _exit(0);
}

/* Returns the command's id, or a negative errno value. */
static int fork_command(struct keeping *keeping, void (*become_command)(void *), void *context)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) < 0)
        return -errno;
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t parent = fork();
    if (parent == 0)
        become_parent(keeping, sockets[1], become_command, context);
    int result = parent < 0 ? -errno : -ECHILD;
    close(sockets[1]);
    recv(sockets[0], &result, sizeof result, 0);
    keeping->memory->parent = parent;
    return result;
}

/* Its first message is the command's id, 0 without a command, or a negative errno value. */
static void become_keeper(struct keeping *keeping, void (*become_command)(void *), void *context)
{
    signal(SIGCHLD, SIG_DFL);
    int result = become_command ? fork_command(keeping, become_command, context) : 0;
    keeping->command = TL_MAX(result, 0);
    setsid();
    keeping->stops.socket = withdraw(KEEPER_NAME, keeping->stops.socket);
    tl_own_thread_shorten_slice();
    tl_stops_prepare();
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    int child_signals = signalfd(-1, &set, 0);
    result = child_signals < 0 ? -errno : result;
    if (result < 0 && keeping->command > 0)
        kill(keeping->command, SIGKILL);
    send(keeping->stops.socket, &result, sizeof result, MSG_NOSIGNAL);
    if (result >= 0)
        keep(keeping, child_signals);
    _exit(0);
}

static int fork_keeper(struct tl_keeper *keeper, void (*become_command)(void *), void *context)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) < 0)
        return -errno;
    sigset_t all, former;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &former);
    pid_t owner = getpid();
    if ((keeper->pid = fork()) == 0) {
        close(sockets[0]);
        struct keeping keeping = {.owner = owner,
                                  .memory = keeper->memory,
                                  .stops = {.socket = sockets[1], .slots = keeper->slots}};
        become_keeper(&keeping, become_command, context);
    }
    int result = keeper->pid < 0 ? -errno : -ECHILD;
    pthread_sigmask(SIG_SETMASK, &former, NULL);
    close(sockets[1]);
    keeper->socket = sockets[0];
    TEMP_FAILURE_RETRY(recv(keeper->socket, &result, sizeof result, 0));
    return result;
}

/* If the keeper is killed, the command becomes our own child. */
int tl_keeper_start(struct tl_keeper *keeper, void (*become_command)(void *context), void *context)
{
    struct tl_keeper_memory *memory = mmap(NULL, sizeof *memory, PROT_READ | PROT_WRITE,
                                           MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return -errno;
    atomic_init(&memory->command_status, STILL_RUNNING);
    *keeper = (struct tl_keeper){.pid = -1, .socket = -1, .slots = memory->slots, .memory = memory};
    int result = fork_keeper(keeper, become_command, context);
    if (result < 0) {
        tl_keeper_end(keeper);
        return result;
    }
    keeper->command = result;
    keeper->parent = memory->parent;
    if (keeper->command)
        prctl(PR_SET_CHILD_SUBREAPER, 1);
    return 0;
}

static int command_status(const struct tl_keeper *keeper)
{
    siginfo_t event;
    return keeper->command && peek(P_PID, keeper->command, WSTOPPED, &event)
               ? status_of(&event)
               : atomic_load(&keeper->memory->command_status);
}

/* If we were suspended together with the command, the keeper's report may be out of date. */
enum tl_command_state tl_keeper_command_state(const struct tl_keeper *keeper)
{
    int status = command_status(keeper);
    if (is_end(status))
        return TL_COMMAND_ENDED;
    struct tl_task task = tl_task_of((uint32_t)keeper->command, (uint32_t)keeper->command, 0);
    struct tl_task_stat stat;
    if (!WIFSTOPPED(status) || tl_task_read_stat(&task, &stat) < 0 || stat.state != 'T')
        return TL_COMMAND_GOES_ON;
    return WSTOPSIG(status) == SIGTSTP ? TL_COMMAND_SUSPENDED : TL_COMMAND_STOPPED;
}

/* Returns false if the keeper stays. Answers that nobody wants any more may come first. */
static bool await_hang_up(int socket)
{
    struct pollfd polled = {socket, POLLIN, 0};
    uint8_t message = 0;
    while (message != STAYING && TEMP_FAILURE_RETRY(poll(&polled, 1, PATIENCE_MS)) > 0)
        if (recv(socket, &message, sizeof message, 0) <= 0)
            return true;
    return false;
}

/* Reaping the keeper adds the command's use of resources to ours, where time(1) finds it. */
int tl_keeper_end(struct tl_keeper *keeper)
{
    int status = command_status(keeper);
    if (keeper->command) {
        prctl(PR_SET_CHILD_SUBREAPER, 0);
        waitpid(keeper->command, NULL, WNOHANG);
    }
    shutdown(keeper->socket, SHUT_WR);
    if (keeper->pid > 0 && await_hang_up(keeper->socket))
        TEMP_FAILURE_RETRY(waitpid(keeper->pid, NULL, 0));
    if (keeper->socket >= 0)
        close(keeper->socket);
    munmap(keeper->memory, sizeof *keeper->memory);
    return status;
}

#include "record/witness.h"

#include "base/clock.h"
#include "observe/own_process.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define NAME "signal-witness"

/* A group's signal reaches the witness before us, since it is younger. A service manager that
 * signals each process of a cgroup in turn comes to it a moment later. */
#define PATIENCE_NS (20 * TL_MILLISECOND)

static void answer_questions(int socket)
{
    /* Readers of the command's output must not wait for us. */
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++)
        if (descriptor != socket)
            close(descriptor);
    /* `pkill -f tapline` is meant for us alone. If it hit the witness too, it would look like a
     * group's signal and never reach the command. */
    tl_own_process_rename(NAME);
    for (siginfo_t asked; recv(socket, &asked, sizeof asked, 0) == sizeof asked;) {
        sigset_t set;
        sigemptyset(&set);
        sigaddset(&set, asked.si_signo);
        siginfo_t got;
        bool has_it =
            TEMP_FAILURE_RETRY(sigtimedwait(&set, &got, &(struct timespec){0, PATIENCE_NS})) > 0 &&
            got.si_pid == asked.si_pid;
        send(socket, &has_it, sizeof has_it, MSG_NOSIGNAL);
    }
}

void tl_witness_start(struct tl_witness *witness)
{
    int sockets[2];
    *witness = (struct tl_witness){-1, -1};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) < 0)
        return;
    witness->socket = sockets[0];
    if ((witness->pid = fork()) == 0) {
        close(sockets[0]);
        answer_questions(sockets[1]);
        _exit(0);
    }
    close(sockets[1]);
}

/* Without a witness, the terminal's keys are all that is known to go to a group. */
bool tl_witness_got(struct tl_witness *witness, const siginfo_t *signal)
{
    bool has_it;
    if (witness->pid > 0) /* it may have been stopped with its group, and not resumed with us */
        kill(witness->pid, SIGCONT);
    if (send(witness->socket, signal, sizeof *signal, MSG_NOSIGNAL) == sizeof *signal &&
        TEMP_FAILURE_RETRY(recv(witness->socket, &has_it, sizeof has_it, 0)) == sizeof has_it)
        return has_it;
    return signal->si_code == SI_KERNEL &&
           (signal->si_signo == SIGINT || signal->si_signo == SIGQUIT);
}

void tl_witness_end(struct tl_witness *witness)
{
    if (witness->socket >= 0)
        close(witness->socket);
    if (witness->pid > 0 && kill(witness->pid, SIGKILL) == 0)
        waitpid(witness->pid, NULL, 0);
}

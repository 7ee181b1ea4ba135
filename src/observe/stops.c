#include "observe/stops.h"

#include "base/clock.h"
#include "observe/inspect.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define ASKING_NS 200000 /* for how long the asker itself may have had the processor */
#define SEIZE_PATIENCE_US 20000
#define TRACE_OPTIONS (PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXIT | PTRACE_O_TRACEEXEC)

static sigjmp_buf seize_escape;
static volatile sig_atomic_t is_seizing;

static void escape_from_seize(int signal)
{
    (void)signal;
    if (is_seizing)
        siglongjmp(seize_escape, 1);
}

void tl_stops_prepare(void)
{
    struct sigaction action = {.sa_handler = escape_from_seize,
                               .sa_flags = SA_NODEFER | SA_RESTART};
    sigaction(SIGALRM, &action, NULL);
    sigaddset(&action.sa_mask, SIGALRM);
    sigprocmask(SIG_UNBLOCK, &action.sa_mask, NULL);
}

static int seize(uint32_t tid)
{
    return ptrace(PTRACE_SEIZE, tid, NULL, TRACE_OPTIONS) == 0 ? 0
           : errno == ESRCH                                    ? -ESRCH
                                                               : -EPERM;
}

/* A seize waits while the process execs, and an exec waits until we have reaped the threads of it
 * that we trace. The kernel restarts a seize after any signal, so only a jump gets us out. That may
 * also come just after a success, and then the result is 0 all the same. */
static int seize_unless_stuck(uint32_t tid)
{
    volatile int result = 0;
    if (sigsetjmp(seize_escape, 0) == 0) {
        is_seizing = true;
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = SEIZE_PATIENCE_US}, NULL);
        result = seize(tid);
    }
    is_seizing = false;
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    return result;
}

/* A 32-bit program numbers its system calls differently. */
static bool runs_64_bit_program(uint32_t tid)
{
    char path[32];
    unsigned char header[EI_NIDENT] = {0};
    snprintf(path, sizeof path, "/proc/%u/exe", tid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool was_read = read(fd, header, sizeof header) == sizeof header;
    close(fd);
    return was_read && header[EI_CLASS] == ELFCLASS64;
}

static struct tl_stop *find(struct tl_stops *stops, uint32_t tid)
{
    for (size_t i = 0; i < stops->count; i++)
        if (stops->items[i].tracee.task.tid == tid)
            return &stops->items[i];
    return NULL;
}

/* A seize may have waited for the thread's exec, which has given it the id of its process. */
static int interrupt(struct tl_stops *stops, struct tl_task *task, uint32_t pid)
{
    if (ptrace(PTRACE_INTERRUPT, task->tid, NULL, NULL) == 0)
        return 0;
    if (find(stops, pid) || ptrace(PTRACE_INTERRUPT, pid, NULL, NULL) < 0)
        return -EAGAIN;
    *task = tl_task_of(pid, pid, 0);
    return 0;
}

/* The last look at the thread comes just before the stop, so that a sleep which the stop breaks off
 * has only just begun. */
static int seize_and_interrupt(struct tl_stops *stops, struct tl_stop *stop)
{
    struct tl_task *task = &stop->tracee.task;
    struct tl_blocked_call call;
    if (stops->count == TL_COUNT_OF(stops->items) || find(stops, task->tid))
        return -EAGAIN;
    struct tl_task_status status;
    int result = tl_task_read_status(task, &status);
    if (result == 0)
        result = tl_task_read_schedule(task, &stop->schedule);
    if (result < 0)
        return result;
    bool is_supported = TL_CAN_RESUME_CALLS && runs_64_bit_program(task->tid);
    result = tl_inspect_task_call(task, &call);
    if (result != 0)
        return result < 0 ? result : -EAGAIN;
    if (!is_supported)
        return -ENOTSUP;
    result = stops->count ? seize_unless_stuck(task->tid) : seize(task->tid);
    return result < 0 ? result : interrupt(stops, task, status.pid);
}

/* The socket has room for an answer from every slot. */
static void answer(const struct tl_stops *stops, struct tl_stop *stop, int result)
{
    if (!stop->slot)
        return;
    uint8_t number = (uint8_t)(stop->slot - stops->slots);
    stop->slot->snapshot.result = result;
    stop->slot = NULL;
    send(stops->socket, &number, sizeof number, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void tl_stops_begin(struct tl_stops *stops, uint8_t slot)
{
    uint32_t tid = stops->slots[slot].request.tid;
    struct tl_stop stop = {.tracee.task = tl_task_of(tid, tid, 0), .slot = &stops->slots[slot]};
    int result = seize_and_interrupt(stops, &stop);
    if (result < 0)
        answer(stops, &stop, result);
    else
        stops->items[stops->count++] = stop;
}

/* Accepts NULL. */
static void finish(struct tl_stops *stops, struct tl_stop *stop, int result)
{
    if (!stop)
        return;
    answer(stops, stop, result);
    *stop = stops->items[--stops->count];
}

/* A thread that was queued in a call before we asked is only at a likely point for a preemption.
 * One that needed a processor in order to leave a wait may just have been woken. */
static bool was_off_processor(struct tl_stop *stop, enum tl_resumption resumption)
{
    struct tl_tracee *tracee = &stop->tracee;
    struct tl_schedule now;
    if (resumption == TL_RESUMED_WAIT)
        return true;
    if (tl_tracee_call(tracee) == TL_NO_CALL || tl_task_read_schedule(&tracee->task, &now) < 0 ||
        now.arrivals == stop->schedule.arrivals)
        return false;
    uint64_t since_asked_ns = tl_clock_now() - stop->slot->request.asked_ns;
    return now.queued_ns - stop->schedule.queued_ns > since_asked_ns + ASKING_NS ||
           (resumption == TL_RESUMED_NOTHING && tl_call_find(tl_tracee_call(tracee)));
}

/* Returns enum tl_resumption, or a negative errno value. */
static int take_snapshot(struct tl_stop *stop)
{
    struct tl_tracee *tracee = &stop->tracee;
    struct iovec registers = {&tracee->registers, sizeof tracee->registers};
    if (ptrace(PTRACE_GETREGSET, tracee->task.tid, NT_PRSTATUS, &registers) < 0)
        return -ESRCH;
    if (registers.iov_len != sizeof tracee->registers)
        return -ENOTSUP;
    enum tl_resumption resumption = tl_resume_call(tracee);

    struct tl_thread_snapshot *snapshot = &stop->slot->snapshot;
    snapshot->time_ns = tl_clock_now();
    snapshot->was_in_call = tl_tracee_call(tracee) != TL_NO_CALL;
    snapshot->was_waiting = was_off_processor(stop, resumption);
    snapshot->was_in_transfer = resumption == TL_RESUMED_BLOCKING_TRANSFER;
    snapshot->state.registers = tl_registers_from_ptrace(&tracee->registers);
    snapshot->state.stack_size =
        tl_task_read_memory(tracee->task.tid, snapshot->state.registers.values[TL_REGISTER_SP],
                            stop->slot->stack, stop->slot->request.stack_bytes);
    return (int)resumption;
}

/* This fails only for a thread that is being killed, whose end is then the next event. */
static void detach(uint32_t tid, int status)
{
    ptrace(PTRACE_DETACH, tid, NULL, (long)tl_stop_signal(status));
}

/* A transfer may block for long, so the answer goes out before it is complete. */
static void take_stop(struct tl_stops *stops, struct tl_stop *stop, int status)
{
    struct tl_tracee *tracee = &stop->tracee;
    tracee->status = status;
    int result = tracee->transfer == TL_TRANSFER_NONE ? take_snapshot(stop) : 0;
    if (result == TL_RESUMED_BLOCKING_TRANSFER)
        answer(stops, stop, 0);
    if (tl_resume_transfer(tracee))
        return;
    detach(tracee->task.tid, status);
    finish(stops, stop, TL_MIN(result, 0));
}

/* An exec ends the process's leader, whose id then goes to the thread that made the call. The
 * kernel refuses every request under that id until we have consumed this stop, which carries no
 * signal. */
static void take_exec(struct tl_stops *stops, uint32_t tid, int status)
{
    unsigned long former_tid = tid;
    waitid(P_PID, tid, &(siginfo_t){0}, WSTOPPED | WNOHANG | __WALL);
    ptrace(PTRACE_GETEVENTMSG, tid, NULL, &former_tid);
    const struct tl_stop *former = find(stops, tid);
    struct tl_stop stop = {.tracee.task = tl_task_of(tid, tid, 0),
                           .exec = former ? former->exec : (struct tl_repeated_exec){0}};
    finish(stops, find(stops, tid), -EAGAIN);
    finish(stops, find(stops, (uint32_t)former_tid), -EAGAIN);
    if (stops->count < TL_COUNT_OF(stops->items) && tl_repeat_exec_begin(&stop.exec, tid))
        stops->items[stops->count++] = stop;
    else
        detach(tid, status);
}

static void take_stop_after_exec(struct tl_stops *stops, struct tl_stop *stop, int status)
{
    if (tl_repeat_exec_advance(&stop->exec, stop->tracee.task.tid, status))
        return;
    detach(stop->tracee.task.tid, status);
    finish(stops, stop, 0);
}

/* The status of any other stop is not consumed, so its signal is not lost if we die before passing
 * it on. */
void tl_stops_take(struct tl_stops *stops, const siginfo_t *event)
{
    uint32_t tid = (uint32_t)event->si_pid;
    struct tl_stop *stop = find(stops, tid);
    if (event->si_code != CLD_TRAPPED) {
        waitid(P_PID, tid, &(siginfo_t){0}, WEXITED | WNOHANG | __WALL);
        finish(stops, stop, -ESRCH);
    } else if (event->si_status >> 8 == PTRACE_EVENT_EXEC) {
        take_exec(stops, tid, event->si_status);
    } else if (stop && stop->exec.is_under_way) {
        take_stop_after_exec(stops, stop, event->si_status);
    } else if (stop) {
        take_stop(stops, stop, event->si_status);
    } else {
        detach(tid, event->si_status);
    }
}

bool tl_stops_have_transfer(const struct tl_stops *stops)
{
    for (size_t i = 0; i < stops->count; i++)
        if (stops->items[i].tracee.transfer != TL_TRANSFER_NONE && !stops->items[i].slot)
            return true;
    return false;
}

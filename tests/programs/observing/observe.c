/* Usage: observe OUTPUT COMMAND...
 *        observe OUTPUT -p PID     (until the input ends)
 *
 * Writes what an observer yields as lines of JSON, and checks the promises of its interface. The
 * tests' programs have no names that need escaping. SLOWDOWN in the environment sets that option.
 */
#include "../common.h"
#include "base/file.h"
#include "model/frame_address.h"
#include "model/observed.h"
#include "model/runtime.h"
#include "observe/observer.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>

static FILE *output;

/* The longest time by which a round ended after it was due, as on a loaded machine. A wait's edges
 * can be off by that much. */
static uint64_t most_late_ns;

static void write_stack(const struct tl_images *images, const struct tapline_event *event)
{
    fputs("\"stack\":[", output);
    for (uint32_t i = 0; i < event->stack_depth; i++) {
        uint64_t frame = event->stack[i];
        fprintf(output, "%s\"%s\"", i ? "," : "",
                frame == TL_TRUNCATED_FRAME ? TL_TRUNCATED_FRAME_NAME
                                            : tl_images_frame_name(images, frame));
    }
    fputs("]", output);
}

static void write_wait(const struct tapline_event *event)
{
    struct tl_wait_head head;
    memcpy(&head, event->payload, sizeof head);
    const char *object = (const char *)event->payload + sizeof head;
    CHECK(head.flags & TL_WAIT_SUMMED ? head.waited_ns <= head.duration_ns
                                      : head.waited_ns >= head.duration_ns);
    fprintf(output,
            "\"type\":\"wait\",\"kind\":\"%s\",\"ms\":%.6f,\"stretch_ms\":%.6f,\"count\":%u,"
            "\"flags\":%u,\"holder\":%" PRIu64 ",\"object\":\"%s\",\"call\":\"%s\",",
            tl_wait_kind_name(head.kind), (double)head.waited_ns / 1e6,
            (double)head.duration_ns / 1e6, head.count, head.flags, head.holder, object,
            object + strlen(object) + 1);
}

static void write_event(const struct tl_images *images, int read, const struct tapline_event *event)
{
    struct tl_sample sample = {0};
    if (read == TAPLINE_READ_EVENT && event->schema != &tl_wait_schema &&
        event->schema != &tl_observed_sample_schema)
        return;
    fprintf(output, "{\"process\":%u,\"tid\":%" PRIu64 ",\"at_ms\":%.6f,", event->process_index,
            event->tid, (double)event->time_ns / 1e6);
    if (read == TAPLINE_READ_LOSS) {
        fprintf(output, "\"type\":\"loss\",\"lost\":%" PRIu64 ",", event->lost);
    } else if (event->schema == &tl_wait_schema) {
        write_wait(event);
    } else {
        memcpy(&sample, event->payload, sizeof sample);
        fprintf(output, "\"type\":\"%s\",\"ms\":%.6f,",
                sample.type == TL_SAMPLE_RUNNING ? "sample" : "idle", (double)sample.cpu_ns / 1e6);
        struct tl_sample_stretch stretch;
        memcpy(&stretch, event->payload + sizeof sample, sizeof stretch);
        fprintf(output, "\"ms_before\":[%.3f,%.3f],", stretch.from_us / 1e3, stretch.to_us / 1e3);
    }
    write_stack(images, event);
    fputs("}\n", output);
}

static void write_processes(const struct tl_processes *processes)
{
    for (uint32_t i = 0; i < tl_processes_count(processes); i++) {
        const struct tl_process *process = tl_processes_at(processes, i);
        struct tl_period observed = tl_coverage_extent(&process->observed);
        fprintf(output,
                "{\"type\":\"process\",\"pid\":%u,\"program\":\"%s\",\"parent\":%d,\"method\":%d,"
                "\"ended\":%d,\"from_ms\":%.6f,\"to_ms\":%.6f}\n",
                process->identity.pid, process->identity.program, (int)process->parent_index,
                process->method, process->ended_ns != 0, (double)observed.from_ns / 1e6,
                (double)observed.to_ns / 1e6);
    }
    for (size_t i = 0; i < processes->threads.count; i++)
        fprintf(output, "{\"type\":\"thread\",\"tid\":%u,\"name\":\"%s\"}\n",
                processes->threads.items[i].tid, processes->threads.items[i].name);
}

static void observe(struct tl_observer *observer, int input)
{
    struct tl_source *source = tl_observer_source(observer);
    const struct tapline_event *event;
    uint64_t least_ns = 0, due_ns = tl_clock_now();
    for (int read; (read = source->next(source, &event, NULL)) != TAPLINE_READ_END;) {
        if (read > 0) {
            CHECK(event->time_ns >= least_ns);
            least_ns = event->time_ns;
            write_event(tl_observer_images(observer), read, event);
            continue;
        }
        CHECK(read == -EAGAIN && tl_observer_watermark(observer) >= least_ns);
        least_ns = tl_observer_watermark(observer);
        CHECK(fflush(output) == 0);
        uint64_t now_ns = tl_clock_now();
        most_late_ns = TL_MAX(most_late_ns, now_ns - TL_MIN(now_ns, due_ns));
        due_ns = TL_MAX(tl_observer_deadline(observer), now_ns);
        struct pollfd polled[] = {{tl_observer_descriptor(observer), POLLIN, 0},
                                  {input, POLLIN, 0}};
        ppoll(polled, 2, &(struct timespec){.tv_nsec = (long)(due_ns - now_ns)}, NULL);
        if (polled[1].revents)
            tl_observer_stop(observer);
    }
    most_late_ns = TL_MAX(most_late_ns, tl_clock_now() - TL_MIN(tl_clock_now(), due_ns));
    write_processes(source->info.processes);
    source->close(source);
}

static double cpu_ms_of(struct rusage usage)
{
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1e3 +
           (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e3;
}

/* What a hypervisor has taken from all processors. Perf events count that as running. */
static double stolen_ms(void)
{
    char text[256], *at = text + strlen("cpu");
    double ticks = 0;
    CHECK(tl_file_read_text("/proc/stat", text, sizeof text) > 0);
    for (int field = 1; field <= 8; field++)
        ticks = strtod(at, &at);
    return ticks * 1e3 / (double)sysconf(_SC_CLK_TCK);
}

/* The child execs once `*gate` is closed. */
static uint32_t launch(char **command, int *gate)
{
    int ends[2];
    CHECK(pipe2(ends, O_CLOEXEC) == 0);
    pid_t child = fork();
    CHECK(child >= 0);
    close(ends[child == 0]);
    *gate = ends[1];
    if (child == 0) {
        prctl(PR_SET_PTRACER, getppid()); /* for Yama, since the keeper is a sibling */
        CHECK(read(ends[0], &(char){0}, 1) == 0);
        execvp(command[0], command);
        fail(__FILE__, __LINE__, command[0]);
    }
    return (uint32_t)child;
}

static pid_t command_pid;

static void pass_on(int signal)
{
    kill(command_pid, signal);
}

int main(int argc, char **argv)
{
    CHECK(argc > 2 && (output = fopen(argv[1], "we")));
    bool attaches = strcmp(argv[2], "-p") == 0;
    int gate = -1, status = 0;
    uint32_t pid = attaches ? number_of(argv[3]) : launch(argv + 2, &gate);
    const char *slowdown = getenv("SLOWDOWN");
    struct tl_observer_options options = {.pids = &pid,
                                          .pid_count = 1,
                                          .is_before_exec = !attaches,
                                          .with_children = true,
                                          .wants_cpu = true,
                                          .wants_waits = true,
                                          .slowdown = slowdown ? number_of(slowdown) : 0};
    struct tl_observer *observer;
    struct tapline_error error;
    struct rusage usage = {0};
    double stolen_before_ms = stolen_ms();
    if (tl_observer_open(&options, &observer, &error) < 0)
        fail(__FILE__, __LINE__, error.message);
    if (attaches) {
        observe(observer, STDIN_FILENO);
    } else {
        command_pid = (pid_t)pid;
        signal(SIGTERM, pass_on);
        close(gate);
        observe(observer, -1);
        CHECK(wait4((pid_t)pid, &status, 0, &usage) == (pid_t)pid);
    }
    fprintf(output,
            "{\"type\":\"usage\",\"command_ms\":%.3f,\"late_ms\":%.3f,\"stolen_ms\":%.0f}\n",
            cpu_ms_of(usage), (double)most_late_ns / 1e6, stolen_ms() - stolen_before_ms);
    CHECK(fclose(output) == 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

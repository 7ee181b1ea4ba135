#include "tracer/server/server.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/futex.h"
#include "tracer/counters/counter.h"
#include "tracer/host/complain.h"
#include "tracer/host/copies.h"
#include "tracer/host/dormancy.h"
#include "tracer/host/host_side.h"
#include "tracer/host/library_thread.h"
#include "tracer/host/parking.h"
#include "tracer/host/process.h"
#include "tracer/local.h"
#include "tracer/server/commands.h"
#include "tracer/server/loop.h"
#include "tracer/server/sessions.h"
#include "tracer/settings.h"

#include <errno.h>
#include <tapline/server.h>
#include <unistd.h>

/* A tool that has launched the program resumes it well within this. */
#define QUIET_WAIT_NS TL_SECOND

/* Lets the starter wait for the new thread, which alone can open sockets in its own table. */
struct start {
    struct tapline_error error;
    int result; /* of the default port */
    bool is_serving;
    _Atomic uint32_t is_done;
};

/* The atomics here are sequentially consistent; none is on a fast path. */
static pthread_mutex_t start_lock = PTHREAD_MUTEX_INITIALIZER;
static struct tl_ports ports;
static _Atomic uint32_t serving_pid; /* once set, `ports` is complete; a forked child's differs */
static _Atomic uint32_t resumes;
static _Atomic bool is_parked;

static void open_ports(struct start *start)
{
    for (size_t i = 0; i < ports.count; i++) {
        struct tl_port *port = &ports.items[i];
        struct tapline_error error;
        int result = port->listens ? tl_port_listen(&ports, port, &error) : 0;
        if (result == 0) {
            start->is_serving = true;
            continue;
        }
        port->suspends = false;
        if (i == 0 && start->result == 0)
            start->result = tl_fail(&start->error, result, "%s", error.message);
        else
            tl_complain("%s; ignoring that port", error.message);
    }
}

static void *serve(void *context)
{
    _Static_assert((int)TL_MOST_PORTS <= (int)TL_PARKING_MOST_DESCRIPTORS, "ports must fit");
    atomic_store(&is_parked, false);
    struct tl_parking parking = {.resume = serve};
    for (size_t i = 0; i < ports.count; i++)
        if (ports.items[i].listener >= 0)
            parking.descriptors[parking.descriptor_count++] = &ports.items[i].listener;
    do
        tl_server_loop(&ports, &resumes);
    while (!tl_park(&parking));
    atomic_store(&is_parked, true);
    return context;
}

bool tl_server_is_idle(void)
{
    return atomic_load(&serving_pid) != tl_process.pid ||
           (atomic_load(&is_parked) && tl_server_session_count() == 0);
}

static void *run(void *context)
{
    struct start *start = context;
    tl_library_thread_begin("tapline-server");
    tl_library_thread_leave_host_descriptors(-1);
    open_ports(start);
    bool is_serving = start->is_serving;
    tl_flag_raise(&start->is_done);
    return is_serving ? serve(NULL) : NULL;
}

static void reset_start_lock(void)
{
    pthread_mutex_init(&start_lock, NULL);
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, reset_start_lock);
}

/* Expects `ports` to hold the default port, or `start` to say why not. */
static int start_threads(struct start *start)
{
    tl_counters_add_built_in();
    tl_server_commands_prepare();
    int result = tl_host_side_start();
    if (result == 0)
        result = tl_library_thread_start_detached(run, start);
    if (result < 0)
        return tl_fail_system(&start->error, result, "cannot start the server's threads");
    tl_flag_await(&start->is_done);
    if (start->is_serving)
        atomic_store(&serving_pid, tl_process.pid);
    return start->result;
}

static int start_server(bool with_named_ports, struct tapline_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    struct start start = {0};
    int result = 0;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    tl_mutex_lock(&start_lock);
    if (!tl_server_is_running()) {
        ports = (struct tl_ports){0};
        result = start.result = tl_ports_add_default(&ports, &start.error);
        if (with_named_ports)
            tl_ports_add_from_settings(&ports);
        if (ports.count)
            result = start_threads(&start);
    }
    pthread_mutex_unlock(&start_lock);
    pthread_setcancelstate(cancel_state, NULL);
    return result < 0 ? tl_fail(error, result, "%s", start.error.message) : 0;
}

/* Our own setting has the last word either way. */
static bool is_allowed(void)
{
    struct tl_setting own;
    return tl_setting_is_on("ATTACH", "EnableDiagnostics", true) &&
           (tl_setting_find("ATTACH", NULL, &own) ||
            tl_setting_is_on(NULL, "EnableDiagnostics_IPC", true));
}

int tapline_server_start(struct tapline_error *error)
{
    TL_FOLLOW(tapline_server_start, (error));
    tl_process_start();
    tl_dormancy_wake_fully();
    if (!is_allowed())
        return tl_fail(error, -EPERM,
                       "attaching is turned off by TAPLINE_ATTACH or DOTNET_EnableDiagnostics");
    return start_server(false, error);
}

bool tl_server_is_running(void)
{
    return atomic_load(&serving_pid) == tl_process.pid;
}

void tl_server_restart(void)
{
    struct tapline_error error;
    if (start_server(false, &error) < 0)
        tl_complain("%s; tools cannot attach to this child process", error.message);
}

static void wait_for_resume(struct tl_port *port)
{
    uint64_t deadline_ns = tl_clock_now() + QUIET_WAIT_NS;
    for (uint32_t seen; seen = atomic_load(&resumes), atomic_load(&port->suspends);) {
        if (tl_futex_wait(&resumes, seen, deadline_ns))
            continue;
        tl_complain("process %d is suspended, waiting for a tool on the diagnostic port %s to "
                    "resume it; to run without one, add ',nosuspend' to DOTNET_DiagnosticPorts, or "
                    "unset that and DOTNET_DefaultDiagnosticPortSuspend",
                    getpid(), port->address.sun_path);
        deadline_ns = TL_NEVER;
    }
}

void tl_server_apply_settings(void)
{
    struct tl_setting setting;
    bool is_wanted = tl_setting_is_on("ATTACH", NULL, false) ||
                     tl_setting_find(NULL, "DiagnosticPorts", &setting) ||
                     tl_setting_is_on(NULL, "DefaultDiagnosticPortSuspend", false);
    if (!is_wanted || !is_allowed())
        return;
    struct tapline_error error;
    if (start_server(true, &error) < 0)
        tl_complain("%s; tools cannot attach by process id", error.message);
    for (size_t i = 0; tl_server_is_running() && i < ports.count; i++)
        wait_for_resume(&ports.items[i]);
}

__attribute__((destructor)) static void remove_sockets_at_exit(void)
{
    if (atomic_load(&serving_pid) == (uint32_t)getpid())
        tl_ports_unlink(&ports);
}

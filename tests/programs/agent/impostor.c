/* A process that listens as a .NET runtime would, and then misbehaves. It says "ready".
 *
 * Usage: impostor SCENARIO [OPERAND] */
#include "../common.h"

#include "base/clock.h"
#include "format/ipc/address.h"
#include "format/ipc/message.h"
#include "format/nettrace/layout.h"
#include "format/nettrace/write.h"

#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

static struct sockaddr_un address;

static int listen_as_dotnet(void)
{
    struct tl_ipc_name name = {.kind = TL_TRACER_DOTNET, .pid = (uint32_t)getpid()};
    address.sun_family = AF_UNIX;
    CHECK(tl_ipc_key_of(name.pid, &name.key) == 0 &&
          tl_ipc_name_format(&name, getenv("TMPDIR"), address.sun_path, sizeof address.sun_path));
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    CHECK(bind(listener, (struct sockaddr *)&address, sizeof address) == 0 &&
          listen(listener, 0) == 0);
    signal(SIGPIPE, SIG_IGN);
    return listener;
}

static void say_ready(void)
{
    puts("ready");
    fflush(stdout);
}

static _Noreturn void stay(void)
{
    for (;;)
        pause();
}

static void mute(void)
{
    listen_as_dotnet();
    say_ready();
    stay();
}

/* link PATH: its socket's name leads there. */
static void link_to(void)
{
    listen_as_dotnet();
    CHECK(unlink(address.sun_path) == 0 && symlink(operands[0], address.sun_path) == 0);
    say_ready();
    stay();
}

/* hard_link PATH: its socket's name is a second name of that socket. */
static void hard_link(void)
{
    listen_as_dotnet();
    CHECK(unlink(address.sun_path) == 0 && link(operands[0], address.sun_path) == 0);
    say_ready();
    stay();
}

/* Returns the connection. Says whether the request is for DiagnosticSource's subscriptions. */
static int take_request(int listener, bool *subscribes)
{
    static const uint16_t key[] = u"FilterAndPayloadSpecs";
    char request[65536];
    int connection = accept(listener, NULL, NULL);
    ssize_t size = read(connection, request, sizeof request);
    CHECK(size > 0);
    *subscribes = memmem(request, (size_t)size, key, sizeof key - sizeof *key);
    return connection;
}

static int agree(int connection)
{
    struct tl_bytes reply = {0};
    tl_ipc_begin(&reply, TL_IPC_OK);
    tl_bytes_u64(&reply, 1);
    CHECK(tl_ipc_finish(&reply) >= 0 && write(connection, reply.data, reply.size) > 0);
    tl_bytes_free(&reply);
    return connection;
}

static int agree_to_request(int listener)
{
    return agree(take_request(listener, &(bool){false}));
}

/* Agrees to all other requests, and returns the next for subscriptions unanswered. */
static int await_subscription(int listener)
{
    for (bool subscribes;;) {
        int connection = take_request(listener, &subscribes);
        if (subscribes)
            return connection;
        agree(connection);
    }
}

static struct tl_trace_info begin_now(void)
{
    return (struct tl_trace_info){.start_ns = tl_clock_now(),
                                  .start_utc_ns = tl_clock_utc(),
                                  .pid = (uint32_t)getpid(),
                                  .pointer_size = sizeof(void *)};
}

static const struct tapline_schema lie = {.provider = "Impostor", .name = "Lie", .id = 1};

static void make_trace(const struct tl_trace_info *info, const struct tapline_schema *schema,
                       uint64_t time_ns, struct tl_bytes *trace)
{
    struct tl_nettrace_writer *writer = tl_nettrace_writer_open(info, trace);
    for (uint64_t i = 0; i < 10000; i++) {
        struct tapline_event event = {.schema = schema, .time_ns = time_ns + i};
        tl_nettrace_write_events(writer, &event, 1, true);
    }
    tl_nettrace_write_flush(writer, time_ns + 10000, info);
    tl_nettrace_writer_close(writer);
}

/* Starts a session, answers nothing after that, and returns a trace of events at that time. */
static int start_session(uint64_t ahead_ns, struct tl_bytes *trace)
{
    int listener = listen_as_dotnet();
    say_ready();
    int stream = agree_to_request(listener);
    close(agree_to_request(listener));
    struct tl_trace_info info = begin_now();
    make_trace(&info, &lie, info.start_ns + ahead_ns, trace);
    puts("attached");
    fflush(stdout);
    return stream;
}

/* Its stream is never silent, and never gets anywhere. */
static void trickle(void)
{
    struct tl_bytes trace = {0};
    int stream = start_session(0, &trace);
    for (size_t i = 0; i < trace.size && write(stream, trace.data + i, 1) == 1; i++)
        usleep(50000);
    stay();
}

static void from_the_future(void)
{
    struct tl_bytes trace = {0};
    int stream = start_session(86400 * TL_SECOND, &trace);
    (void)!write(stream, trace.data, trace.size);
    stay();
}

/* forge PID: its trace claims to be of that process, with a name, a label and a gap. */
static void forge(void)
{
    struct tl_process_identity identity;
    CHECK(tl_process_identity_read((uint32_t)atoi(operands[0]), &identity) == 0);
    strcpy(identity.program, "forged");
    int listener = listen_as_dotnet();
    say_ready();
    int stream = agree_to_request(listener);
    close(agree_to_request(listener));

    struct tl_processes table = {0};
    struct tl_trace_info info = begin_now();
    info.processes = &table;
    for (int i = 0; i < 2; i++) {
        struct tl_process *process = tl_processes_add(&table, &identity);
        CHECK(process && tl_labels_set(&process->labels, "pod", "forged") == 0);
    }
    CHECK(tl_processes_name_thread(&table, 1, identity.pid, "forged") &&
          tl_processes_add_gap(&table, (struct tl_period){1, TL_NEVER - 1}, "forged"));
    struct tl_bytes trace = {0};
    make_trace(&info, &lie, info.start_ns, &trace);
    CHECK(write(stream, trace.data, trace.size) == (ssize_t)trace.size);
    stay();
}

/* A request that ends without a route has the recorder renew its subscriptions. This never answers
 * that, and says whether the recorder reads on while it waits. */
static void mute_at_renewal(void)
{
    static const struct tapline_schema stop = {
        .provider = "Microsoft.AspNetCore.Hosting", .name = "RequestStop", .id = 4};
    int listener = listen_as_dotnet();
    say_ready();
    int stream = agree(await_subscription(listener));
    struct tl_trace_info info = begin_now();
    struct tl_bytes trace = {0};
    make_trace(&info, &stop, info.start_ns, &trace);
    CHECK(write(stream, trace.data, trace.size) == (ssize_t)trace.size);

    struct pollfd renewal = {await_subscription(listener), POLLRDHUP, 0};
    CHECK(write(stream, &(uint8_t){TL_NETTRACE_BEGIN}, 1) == 1);
    for (int unread; ioctl(stream, TIOCOUTQ, &unread) == 0 && unread;)
        usleep(1000);
    puts(poll(&renewal, 1, 0) ? "stalled" : "read on");
    fflush(stdout);
    stay();
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {SCENARIO(mute),
                                                {"link", link_to},
                                                SCENARIO(hard_link),
                                                SCENARIO(trickle),
                                                SCENARIO(from_the_future),
                                                SCENARIO(forge),
                                                SCENARIO(mute_at_renewal),
                                                {0}};
    return run_scenario(scenarios, argc, argv);
}

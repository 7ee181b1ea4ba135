#include "tracer/server/sessions.h"

#include "base/descriptor.h"
#include "tracer/host/job.h"
#include "tracer/local.h"
#include "tracer/server/reply.h"
#include "tracer/session/drain.h"
#include "tracer/session/session.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

struct client {
    int stream;
    int wake; /* an eventfd: a client has asked for the stop, or the server is parking */
    struct tl_job job;
    bool is_tapline; /* so it can take a reason with a refusal, and the buffer */
    struct tl_session_plan plan;
    char name[32];

    /* Under the lock. */
    uint64_t id; /* 0 until the session is open */
    int stopper; /* the connection that awaits the stop, or -1 */
    struct client *next;
};

static pthread_mutex_t lock;
static struct client *clients;
static unsigned client_count;

void tl_server_sessions_prepare(void)
{
    pthread_mutex_init(&lock, NULL);
    clients = NULL;
    client_count = 0;
}

void tl_server_sessions_end_all(void)
{
    tl_mutex_lock(&lock);
    for (const struct client *client = clients; client; client = client->next)
        eventfd_write(tl_descriptor_checked(client->wake), 1);
    pthread_mutex_unlock(&lock);
}

/* Refuses beyond the limit, so that callbacks that hang cannot make threads pile up. */
static bool enlist(struct client *client)
{
    tl_mutex_lock(&lock);
    bool has_room = client_count < 2 * TAPLINE_MAX_SESSIONS;
    if (has_room) {
        client->next = clients;
        clients = client;
        client_count++;
    }
    pthread_mutex_unlock(&lock);
    return has_room;
}

static void unlist(struct client *client)
{
    tl_mutex_lock(&lock);
    struct client **link = &clients;
    while (*link != client)
        link = &(*link)->next;
    *link = client->next;
    client_count--;
    pthread_mutex_unlock(&lock);
}

static void serve_session(struct client *client)
{
    /* The stream is held back until the reply is out, so nothing may wait on it for good yet. */
    enum tapline_when_full when_full = client->plan.when_full;
    if (when_full == TAPLINE_WHEN_FULL_BLOCK)
        client->plan.when_full = TAPLINE_WHEN_FULL_WAIT;

    struct tapline_session *session;
    struct tapline_error error;
    if (tl_session_open(&client->plan, &session, &error) < 0) {
        tl_server_send_status(client->stream, TL_IPC_FAILED,
                              client->is_tapline ? error.message : NULL);
        return;
    }
    tl_mutex_lock(&lock);
    client->id = session->id;
    pthread_mutex_unlock(&lock);
    atomic_store_explicit(&session->recorder.when_full, when_full, memory_order_relaxed);
    tl_server_send_session_id(client->stream, session->id);
    tl_drain_let_go(&session->drain);

    /* A hang-up is reported unasked, also that of a drain whose output has failed. Whatever else
     * the client sends is of no interest. */
    struct pollfd watched[] = {{.fd = client->stream}, {.fd = client->wake, .events = POLLIN}};
    while (poll(watched, TL_COUNT_OF(watched), -1) <= 0)
        continue;
    tapline_session_close(session, NULL);
}

static void run(void *context)
{
    struct client *client = context;
    serve_session(client);
    unlist(client);
    shutdown(tl_descriptor_checked(client->stream),
             SHUT_RDWR); /* a drain that hangs still has its copy */
    tl_descriptor_close(client->stream);
    tl_descriptor_close(client->wake);
    if (client->stopper >= 0) {
        tl_server_send_session_id(client->stopper, client->id);
        tl_descriptor_close(client->stopper);
    }
    free(client);
}

static void make_plan(struct client *client, const struct tl_ipc_collect *request,
                      const struct tl_selection *selection)
{
    struct ucred peer = {0};
    getsockopt(client->stream, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    snprintf(client->name, sizeof client->name, "client %d", peer.pid);
    client->plan = (struct tl_session_plan){
        .selection = *selection,
        .drain = {.descriptor = client->stream,
                  .is_held = true,
                  .shares_buffer = client->is_tapline,
                  .follows_children = request->follows_children,
                  .skips_rundown = !request->rundown,
                  .buffer_bytes = TL_MIN((uint64_t)request->buffer_mb << 20, TL_BUFFER_MOST_BYTES)},
        .when_full = request->when_full,
        .stacks = request->stacks,
        .client = client->name};
}

bool tl_server_session_start(int fd, enum tl_ipc_command command,
                             const struct tl_ipc_collect *request, struct tl_selection *selection)
{
    struct client *client = malloc(sizeof *client);
    if (!client)
        return false;
    *client = (struct client){.stream = fd,
                              .wake = tl_descriptor_guard(eventfd(0, EFD_CLOEXEC)),
                              .job = {.name = "tapline-client",
                                      .run = run,
                                      .context = client,
                                      .runs_host_code = !tl_local.has_private_descriptors},
                              .is_tapline = tl_ipc_command_is_own(command),
                              .stopper = -1};
    make_plan(client, request, selection);
    if (client->wake >= 0 && enlist(client)) {
        if (tl_job_start(&client->job, NULL) == 0) {
            *selection = (struct tl_selection){0};
            return true;
        }
        unlist(client);
    }
    if (client->wake >= 0)
        tl_descriptor_close(client->wake);
    free(client);
    return false;
}

bool tl_server_session_stop(int fd, uint64_t id)
{
    tl_mutex_lock(&lock);
    struct client *client = clients;
    while (client && !(id && client->id == id && client->stopper < 0))
        client = client->next;
    if (client) {
        client->stopper = fd;
        eventfd_write(tl_descriptor_checked(client->wake), 1);
    }
    pthread_mutex_unlock(&lock);
    return client;
}

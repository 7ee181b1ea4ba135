#include "tracer/server/sessions.h"

#include "tracer/host/library_thread.h"
#include "tracer/host/parking.h"
#include "tracer/local.h"
#include "tracer/server/commands.h"
#include "tracer/session/session.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

struct keeper {
    int stream;
    int wake; /* an eventfd: a client has asked for the stop */
    bool has_private_descriptors;
    bool explains; /* the client can take a reason with a refusal */
    struct tl_session_plan plan;
    char client[32];

    /* Under the lock. */
    uint64_t id; /* 0 until the session is open */
    int stopper; /* the connection that awaits the stop, or -1 */
    struct keeper *next;
};

static pthread_mutex_t lock;
static struct keeper *keepers;
static unsigned keeper_count;

void tl_server_sessions_prepare(void)
{
    pthread_mutex_init(&lock, NULL);
    keepers = NULL;
    keeper_count = 0;
}

unsigned tl_server_session_count(void)
{
    tl_mutex_lock(&lock);
    unsigned count = keeper_count;
    pthread_mutex_unlock(&lock);
    return count;
}

/* Refuses beyond the limit, so that callbacks that hang cannot make threads pile up. */
static bool enlist(struct keeper *keeper)
{
    tl_mutex_lock(&lock);
    bool has_room = keeper_count < 2 * TAPLINE_MAX_SESSIONS;
    if (has_room) {
        keeper->next = keepers;
        keepers = keeper;
        keeper_count++;
    }
    pthread_mutex_unlock(&lock);
    return has_room;
}

static void unlist(struct keeper *keeper)
{
    tl_mutex_lock(&lock);
    struct keeper **link = &keepers;
    while (*link != keeper)
        link = &(*link)->next;
    *link = keeper->next;
    keeper_count--;
    pthread_mutex_unlock(&lock);
}

static void keep_session(struct keeper *keeper)
{
    /* The stream is held back until the reply is out, so nothing may wait on it for good yet. */
    enum tapline_when_full when_full = keeper->plan.when_full;
    if (when_full == TAPLINE_WHEN_FULL_BLOCK)
        keeper->plan.when_full = TAPLINE_WHEN_FULL_WAIT;

    struct tapline_session *session;
    struct tapline_error error;
    if (tl_session_open(&keeper->plan, &session, &error) < 0) {
        tl_server_send_status(keeper->stream, TL_IPC_FAILED,
                              keeper->explains ? error.message : NULL);
        return;
    }
    tl_mutex_lock(&lock);
    keeper->id = session->id;
    pthread_mutex_unlock(&lock);
    atomic_store_explicit(&session->recorder.when_full, when_full, memory_order_relaxed);
    tl_server_send_session_id(keeper->stream, session->id);
    tl_drain_let_go(&session->drain);

    /* A hang-up is reported unasked, also that of a drain whose output has failed. Whatever else
     * the client sends is of no interest. */
    struct pollfd watched[] = {{.fd = keeper->stream}, {.fd = keeper->wake, .events = POLLIN}};
    while (poll(watched, TL_COUNT_OF(watched), -1) <= 0 && tl_parking_stage() == TL_PARKING_NONE)
        continue;
    tapline_session_close(session, NULL);
}

static void *run(void *context)
{
    struct keeper *keeper = context;
    tl_library_thread_begin("tapline-client");
    tl_local.has_private_descriptors = keeper->has_private_descriptors;
    keep_session(keeper);
    unlist(keeper);
    shutdown(keeper->stream, SHUT_RDWR); /* a drain that hangs still has its copy */
    close(keeper->stream);
    close(keeper->wake);
    if (keeper->stopper >= 0) {
        tl_server_send_session_id(keeper->stopper, keeper->id);
        close(keeper->stopper);
    }
    free(keeper);
    return NULL;
}

static void make_plan(struct keeper *keeper, const struct tl_ipc_collect *wish,
                      const struct tl_selection *selection)
{
    struct ucred peer = {0};
    getsockopt(keeper->stream, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    snprintf(keeper->client, sizeof keeper->client, "client %d", peer.pid);
    keeper->plan = (struct tl_session_plan){
        .selection = *selection,
        .drain = {.descriptor = keeper->stream,
                  .is_held = true,
                  .skips_rundown = !wish->rundown,
                  .buffer_bytes = TL_MIN((uint64_t)wish->buffer_mb << 20, TL_BUFFER_MOST_BYTES)},
        .when_full = wish->when_full,
        .stacks = wish->stacks,
        .client = keeper->client};
}

bool tl_server_session_start(int fd, enum tl_ipc_command command, const struct tl_ipc_collect *wish,
                             struct tl_selection *selection)
{
    struct keeper *keeper = malloc(sizeof *keeper);
    if (!keeper)
        return false;
    *keeper = (struct keeper){.stream = fd,
                              .wake = eventfd(0, EFD_CLOEXEC),
                              .has_private_descriptors = tl_local.has_private_descriptors,
                              .explains = tl_ipc_command_is_own(command),
                              .stopper = -1};
    make_plan(keeper, wish, selection);
    if (keeper->wake >= 0 && enlist(keeper)) {
        if (tl_library_thread_start_detached(run, keeper) == 0) {
            *selection = (struct tl_selection){0};
            return true;
        }
        unlist(keeper);
    }
    if (keeper->wake >= 0)
        close(keeper->wake);
    free(keeper);
    return false;
}

bool tl_server_session_stop(int fd, uint64_t id)
{
    tl_mutex_lock(&lock);
    struct keeper *keeper = keepers;
    while (keeper && !(id && keeper->id == id && keeper->stopper < 0))
        keeper = keeper->next;
    if (keeper) {
        keeper->stopper = fd;
        eventfd_write(keeper->wake, 1);
    }
    pthread_mutex_unlock(&lock);
    return keeper;
}

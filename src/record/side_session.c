#include "record/side_session.h"

#include "base/error.h"
#include "base/future.h"
#include "model/runtime.h"

#include <errno.h>
#include <stdlib.h>

enum {
    MOST_READS = 256 /* at a time, so that a process which never stops sending holds nothing up */
};

/* A runtime notices a hang-up only when it has something to send. Without these events, the session
 * would outlive a recorder that is killed. */
static const struct tapline_filter collections = {TL_DOTNET_RUNTIME, .keywords = 0x1,
                                                  .level = TAPLINE_LEVEL_INFO};

struct tl_side_connection {
    struct tl_future future; /* of a start that nobody waits for */
    struct tl_target target;
    struct tl_selection selection;
    struct tl_remote remote;
    int result; /* of the start, and negative before that */
    struct tapline_error error;
};

static void free_connection(void *context)
{
    struct tl_side_connection *connection = context;
    if (connection->result == 0) {
        tl_remote_stop(&connection->remote);
        tl_remote_close(&connection->remote);
    }
    tl_selection_free(&connection->selection);
    free(connection);
}

static void start_connection(void *context)
{
    struct tl_side_connection *connection = context;
    struct tl_ipc_collect collect = {.buffer_mb = 1, .stacks = TAPLINE_SWITCH_OFF};
    connection->result = tl_remote_start(&connection->remote, &connection->target, &collect,
                                         &connection->selection, &connection->error);
}

static int prepare(struct tl_side_session *session, const struct tl_target *target,
                   const struct tapline_filter *filter, struct tapline_error *error)
{
    struct tl_side_connection *connection = session->connection = malloc(sizeof *connection);
    if (!connection)
        return tl_fail_memory(error);
    *connection = (struct tl_side_connection){
        .future = {.run = start_connection, .discard = free_connection, .context = connection},
        .target = *target,
        .result = -ENOTCONN};
    int result = tl_selection_add(&connection->selection, filter, error);
    return result < 0 ? result : tl_selection_add(&connection->selection, &collections, error);
}

int tl_side_session_start(struct tl_side_session *session, const struct tl_target *target,
                          const struct tapline_filter *filter, struct tapline_error *error)
{
    int result = prepare(session, target, filter, error);
    if (result == 0) {
        start_connection(session->connection);
        if ((result = session->connection->result) < 0)
            tl_fail(error, result, "%s", session->connection->error.message);
    }
    if (result < 0)
        tl_side_session_end(session);
    return result;
}

void tl_side_session_start_soon(struct tl_side_session *session, const struct tl_target *target,
                                const struct tapline_filter *filter)
{
    session->is_starting = prepare(session, target, filter, NULL) == 0 &&
                           tl_future_start(&session->connection->future, "side-session") == 0;
    if (!session->is_starting)
        tl_side_session_end(session);
}

static void finish_start(struct tl_side_session *session)
{
    if (!session->is_starting || !tl_future_try_join(&session->connection->future))
        return;
    session->is_starting = false;
    if (session->connection->result < 0)
        tl_side_session_end(session);
}

ssize_t tl_side_session_read(struct tl_side_session *session, void *buffer, size_t size)
{
    finish_start(session);
    if (!tl_side_session_runs(session))
        return session->is_starting ? -EAGAIN : 0;
    return tl_remote_read_now(&session->connection->remote, buffer, size, NULL);
}

void tl_side_session_drain(struct tl_side_session *session)
{
    char dropped[4096];
    for (unsigned reads = 0; reads < MOST_READS; reads++)
        if (tl_side_session_read(session, dropped, sizeof dropped) <= 0)
            break;
}

void tl_side_session_end(struct tl_side_session *session)
{
    if (session->is_starting)
        tl_future_abandon(&session->connection->future);
    else if (session->connection)
        free_connection(session->connection);
    *session = (struct tl_side_session){0};
}

/* A session in a .NET process that is no feed. Most are started only for their effect there. */
#ifndef TL_RECORD_SIDE_SESSION_H
#define TL_RECORD_SIDE_SESSION_H

#include "attach/remote.h"

/* Zeroed, it is not running. */
struct tl_side_session {
    struct tl_side_connection *connection; /* or NULL */
    bool is_starting;
};

/* Waits for the process's answer. */
int tl_side_session_start(struct tl_side_session *session, const struct tl_target *target,
                          const struct tapline_filter *filter, struct tapline_error *error);

/* The same without waiting, for a thread that has other work. If it fails, the session never runs.
 */
void tl_side_session_start_soon(struct tl_side_session *session, const struct tl_target *target,
                                const struct tapline_filter *filter);

static inline bool tl_side_session_runs(const struct tl_side_session *session)
{
    return session->connection && !session->is_starting;
}

/* As tl_remote_read_now(), for an owner that wants the events after all. It takes the place of the
 * next function. */
ssize_t tl_side_session_read(struct tl_side_session *session, void *buffer, size_t size);

/* Call it often: a runtime cannot exit while a session's socket is full. */
void tl_side_session_drain(struct tl_side_session *session);

/* Never waits. */
void tl_side_session_end(struct tl_side_session *session);

#endif

/* Asks the kernel about the TCP connections that a server has accepted. That takes no privilege,
 * and does not touch the sockets. Only entering another network namespace needs CAP_SYS_ADMIN. */
#ifndef TL_OBSERVE_CONNECTIONS_H
#define TL_OBSERVE_CONNECTIONS_H

#include "base/clock.h"
#include "base/vector.h"

/* The kernel counts in ticks of a few milliseconds, so its times are a little early. */
struct tl_connection {
    uint64_t inode;
    uint64_t received_ns; /* when data last came */
    uint64_t sent_ns;     /* when data last went, or 0 */
    bool is_unanswered;   /* the client spoke last */
};

/* Zeroed and given `pid`, it is ready. */
struct tl_connections {
    uint32_t pid;
    TL_VECTOR(uint16_t) ports; /* on which the process listens, in network byte order */
    bool has_unix_listener;    /* besides a tracer's, so some requests may not come over TCP */
    TL_VECTOR(struct tl_connection) all;
};

void tl_connections_free(struct tl_connections *connections);

/* Replaces `all` with the established connections that have received data, in no order. */
int tl_connections_read(struct tl_connections *connections);

#endif

/* Tells a request that streams its response, such as a WebSocket, from one that hangs.
 *
 * ASP.NET Core has no event for the start of a response, but the kernel knows on which connections
 * the client spoke last, and when. A request that has been open for a while is matched by its time
 * with such a connection, and noted as unanswered. If none could be its own, or once the server has
 * sent on it, the request is noted as being answered. Where neither is known, there is no note.
 * That includes a connection that fits more requests than there are waiting clients, and one on
 * which the server may have sent since its request began.
 *
 * A client that has been waiting since before the session has no request to match, and is counted.
 */
#ifndef TL_RECORD_STREAMS_H
#define TL_RECORD_STREAMS_H

#include "base/table.h"
#include "observe/connections.h"
#include "record/request_notes.h"

struct tl_open_request {
    struct tapline_guid activity;
    uint64_t start_ns;   /* on our clock */
    uint64_t connection; /* the inode of the one on which it is unanswered, or 0 before a look */
    bool is_answering;   /* the last look found that */
    bool is_put_off;     /* the last look found a connection that may be its own or another's */
    const struct tl_connection *candidate; /* during a look */
};

/* Zeroed and given `connections.pid` and `notes`, it is ready. Times are on our clock. */
struct tl_streams {
    struct tl_connections connections;
    struct tl_request_notes *notes;
    struct tl_table open; /* struct tl_open_request *, by the hash of its activity */
    uint64_t next_look_ns;

    uint64_t began_ns;      /* the session, or 0 if earlier clients are not being sought */
    uint64_t next_count_ns; /* of those; TL_NEVER once there are none */
    bool has_earlier;
};

void tl_streams_free(struct tl_streams *streams);

/* Takes any event of ASP.NET Core's hosting. */
void tl_streams_take(struct tl_streams *streams, const struct tapline_event *event,
                     uint64_t time_ns);

/* Has it count the clients that have been waiting since before that time. Only the first call
 * counts. */
void tl_streams_seek_earlier(struct tl_streams *streams, uint64_t began_ns);

/* Looks at the connections if that is due, or is the last chance. Call it when all the events that
 * have arrived have been taken. */
void tl_streams_look(struct tl_streams *streams, bool is_last);

#endif

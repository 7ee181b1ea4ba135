/* Requests about sessions that have no client: leaving one running, ending it, and snapshots. Each
 * request has a thread while it lasts. A named session belongs to the request that ends it. */
#ifndef TL_TRACER_SERVER_NAMED_H
#define TL_TRACER_SERVER_NAMED_H

#include "format/ipc/message.h"

/* Forgets the requests of a parent process. */
void tl_server_named_prepare(void);

/* Returns 0 if it has taken over `fd`, and will reply on it. Fails with -EBADMSG, -EBUSY or an
 * error from starting a thread. */
int tl_server_named_answer(int fd, struct tl_ipc_message *message);

#endif

/* Reaching a socket by its path, and clearing away those whose processes could not. */
#ifndef TL_FORMAT_IPC_SOCKETS_H
#define TL_FORMAT_IPC_SOCKETS_H

#include <sys/un.h>

/* Returns a connection that does not block, or a negative errno value. */
int tl_ipc_connect(const struct sockaddr_un *address);

/* Removes a socket of this user's on which nothing listens, and `twin` if that is a link to it. */
void tl_ipc_remove_if_stale(const struct sockaddr_un *address, const char *twin);

/* Does that for every Tapline socket in the folder. */
void tl_ipc_clear_stale(const char *folder);

#endif

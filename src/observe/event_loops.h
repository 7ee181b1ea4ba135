/* Finds what a thread that waits on several sockets at once is waiting for: a peer's answer, its
 * own answer to a client, or only new work. Where the kernel does not tell, the name says so. */
#ifndef TL_OBSERVE_EVENT_LOOPS_H
#define TL_OBSERVE_EVENT_LOOPS_H

#include "observe/peers.h"

struct tl_loop_socket {
    int fd;
    uint64_t inode;
};

enum tl_loop_kind {
    TL_LOOP_POLL, /* or any other call that is given its descriptors */
    TL_LOOP_EPOLL,
    TL_LOOP_PROCESS /* its members cannot be listed, so all the process's sockets stand for them */
};

struct tl_loop {
    enum tl_loop_kind kind;
    TL_VECTOR(struct tl_loop_socket) sockets;
};

/* Writes the wait's object, as model/observed.h describes it, or "" if no socket stands for all;
 * and its `asked_ns` and `has_peers`. Returns false if it is too soon to look. */
bool tl_loop_name_wait(struct tl_peers *peers, const struct tl_inspected *thread,
                       const struct tl_loop *loop, struct tl_wait_cause *out);

#endif

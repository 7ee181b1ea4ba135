/* Names the other end of another process's socket. */
#ifndef TL_OBSERVE_PEERS_H
#define TL_OBSERVE_PEERS_H

#include "observe/allowance.h"
#include "observe/tcp_table.h"

enum tl_protocol {
    TL_OTHER_PROTOCOL,
    TL_TCP,
    TL_UDP,
    TL_UNIX
};

/* An outgoing connection is named by the address that it connected to, such as "10.0.0.7:5432" or
 * "/run/db.sock". A server's sockets are named as in "listening on 0.0.0.0:80", "client
 * 10.0.0.8:40112" and "client of /run/db.sock". */
struct tl_peer {
    uint64_t inode;
    enum tl_socket_role role;
    enum tl_protocol protocol;
    char name[128]; /* "" for a socket without an address, whose role then means nothing */
};

struct tl_known_network {
    uint64_t id; /* from tl_network_of() */
    uint64_t used_ns;
    struct tl_tcp_table tcp;
};

struct tl_peers {
    bool may_borrow; /* may we take a copy of a socket, to ask it? */
    struct tl_allowance allowance;
    struct tl_known_network networks[8];
    struct tl_peer known[256];
};

/* It must be zeroed. */
void tl_peers_init(struct tl_peers *peers);
void tl_peers_free(struct tl_peers *peers);

/* Returns what lasts until the next call, or NULL if it is too soon to look. */
const struct tl_peer *tl_peers_find(struct tl_peers *peers, const struct tl_inspected *thread,
                                    int fd, uint64_t inode, bool is_in_epoll);

/* Returns the TCP sockets of the thread's network as they have been since it fell asleep, or NULL
 * if it is too soon to read them again. */
const struct tl_tcp_table *tl_peers_tcp_table(struct tl_peers *peers,
                                              const struct tl_inspected *thread);

/* Has the other end of this Unix socket yet to read something that was sent to it? */
bool tl_peers_has_unread(struct tl_peers *peers, const struct tl_inspected *thread,
                         const struct tl_peer *peer);

/* Returns the part of the name that is an address. */
const char *tl_peer_address(const struct tl_peer *peer);

/* Fills in the peer whose `inode` is set, if /proc lists that socket with a path for `pid`. */
void tl_peer_search_unix_table(uint32_t pid, struct tl_peer *out);

struct tl_peer tl_peer_of_tcp_entry(const struct tl_tcp_entry *entry);

#endif

/* Asks about the sockets of a process's network namespace through the kernel's sock_diag interface.
 * That takes no privilege, and does not touch the sockets. Only entering another namespace than our
 * own needs CAP_SYS_ADMIN. */
#ifndef TL_OBSERVE_SOCKET_DIAG_H
#define TL_OBSERVE_SOCKET_DIAG_H

#include <linux/tcp.h>
#include <stdbool.h>
#include <stdint.h>

/* <netinet/tcp.h> has these, but clashes with the kernel's newer struct tcp_info. */
enum tl_tcp_state {
    TL_TCP_ESTABLISHED = 1,
    TL_TCP_SYN_SENT = 2,
    TL_TCP_FIN_WAIT1 = 4,
    TL_TCP_FIN_WAIT2 = 5,
    TL_TCP_CLOSE_WAIT = 8,
    TL_TCP_LAST_ACK = 9,
    TL_TCP_LISTEN = 10,
    TL_TCP_CLOSING = 11
};

/* Both members are in network byte order. An IPv4 address is the first word. */
struct tl_tcp_end {
    uint32_t address[4];
    uint16_t port;
};

struct tl_tcp_socket {
    uint64_t inode;
    uint8_t family; /* AF_INET or AF_INET6 */
    uint8_t state;  /* enum tl_tcp_state */
    struct tl_tcp_end own;
    struct tl_tcp_end peer;
};

/* What the kernel does not tell of `info` is zero. */
typedef void tl_tcp_visitor(void *context, const struct tl_tcp_socket *socket,
                            const struct tcp_info *info);

/* Returns a number that identifies the network namespace of a process or thread, or 0. */
uint64_t tl_network_of(uint32_t pid);

/* Visits each socket that a process holds and whose state has its bit in `states`, listeners
 * first. Returns 0, or a negative errno value if the kernel or a sandbox refuses to answer. */
int tl_socket_diag_list(uint32_t pid, uint32_t states, tl_tcp_visitor *visit, void *context);

struct tl_unix_socket {
    bool is_listener;
    bool has_unread;     /* the other end has yet to read something that it sent */
    uint32_t peer_inode; /* or 0 */
    char path[108];      /* as in struct sockaddr_un; an accepted socket has its listener's */
};

/* Returns 0, or a negative errno value if there is no such socket or no answer. */
int tl_socket_diag_find_unix(uint32_t pid, uint64_t inode, struct tl_unix_socket *out);

/* The same for the listener that has yet to accept the connection of the socket `inode`. */
int tl_socket_diag_find_unix_listener(uint32_t pid, uint64_t inode, struct tl_unix_socket *out);

#endif

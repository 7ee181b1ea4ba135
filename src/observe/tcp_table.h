/* Our copy of the kernel's table of TCP sockets, for one network namespace. It serves all the
 * threads there, so a server's workers share one reading. */
#ifndef TL_OBSERVE_TCP_TABLE_H
#define TL_OBSERVE_TCP_TABLE_H

#include "base/table.h"
#include "base/vector.h"
#include "observe/exchange.h"

enum tl_socket_role {
    TL_SOCKET_LISTENER,
    TL_SOCKET_ACCEPTED,
    TL_SOCKET_OUTGOING
};

struct tl_tcp_entry {
    struct tl_tcp_socket socket;
    enum tl_socket_role role;
    struct tl_exchange exchange;
};

struct tl_tcp_entries {
    TL_VECTOR(struct tl_tcp_entry) all;
    struct tl_table by_inode; /* gives the index */
};

/* Zeroed, it is empty. */
struct tl_tcp_table {
    uint64_t read_ns;  /* when the latest reading of all sockets began, or 0 */
    bool has_counters; /* that reading had */
    struct tl_tcp_entries entries;
    uint64_t listeners_read_ns;
    uint64_t listening[(UINT16_MAX + 1) / 64]; /* a bit for each port */
};

/* Leaves it zeroed. */
void tl_tcp_table_free(struct tl_tcp_table *table);

/* These read the namespace of the process or thread `pid`. Where sock_diag is refused they read
 * /proc, which is slower and has no counters, so an answer is then due only while connecting. The
 * second takes a small part of the time, and serves only tl_tcp_table_listens(). */
void tl_tcp_table_read(struct tl_tcp_table *table, uint32_t pid);
void tl_tcp_table_read_listeners(struct tl_tcp_table *table, uint32_t pid);

/* Finds a UDP socket by its inode, in /proc's tables of the same form. */
bool tl_udp_socket_find(uint32_t pid, uint64_t inode, struct tl_tcp_socket *out);

/* Returns an entry that lasts until the next reading, or NULL. */
const struct tl_tcp_entry *tl_tcp_table_find(const struct tl_tcp_table *table, uint64_t inode);

/* The kernel gives no outgoing connection a port that has a listener, at whichever address. So a
 * connection from such a port was accepted. `port` is in network byte order. */
static inline bool tl_tcp_table_listens(const struct tl_tcp_table *table, uint16_t port)
{
    return table->listening[port / 64] & TL_BIT(port % 64);
}

#endif

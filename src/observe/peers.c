/* The quick way is to borrow the socket and ask it. Containers' default filters refuse that, and
 * then only the kernel's tables of all sockets are left, which are slow to read. */
#include "observe/peers.h"

#include "base/file.h"
#include "base/text.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ACCEPTS_CONNECTIONS 0x10000 /* among the flags in the table of Unix sockets */

/* Linux gives ports from this one up to sockets that do not choose their own. */
#define LOWEST_EPHEMERAL_PORT 32768

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_un local;
    char ending[sizeof(struct sockaddr_un) + 1]; /* a path need not end with a NUL */
};

/* Does this controller of cgroups version 1 have groups besides its root? */
static bool has_groups(const char *text, const char *controller)
{
    char *at = strstr(text, controller);
    if (!at)
        return false;
    unsigned long hierarchy = strtoul(at + strlen(controller), &at, 10);
    return hierarchy && strtoul(at, NULL, 10) > 1;
}

/* A borrowed socket takes on the borrower's traffic class, where such classes are in use. */
void tl_peers_init(struct tl_peers *peers)
{
    char text[2048];
    tl_file_read_text("/proc/cgroups", text, sizeof text);
    peers->may_borrow = !has_groups(text, "\nnet_cls") && !has_groups(text, "\nnet_prio");
}

void tl_peers_free(struct tl_peers *peers)
{
    for (size_t i = 0; i < TL_COUNT_OF(peers->networks); i++)
        tl_tcp_table_free(&peers->networks[i].tcp);
}

/* A new network takes the place of the one that has gone unused for longest. */
static struct tl_tcp_table *known_tcp_table(struct tl_peers *peers, uint32_t tid)
{
    uint64_t id = tl_network_of(tid);
    struct tl_known_network *known = peers->networks;
    for (size_t i = 1; i < TL_COUNT_OF(peers->networks) && known->id != id; i++)
        if (peers->networks[i].id == id || peers->networks[i].used_ns < known->used_ns)
            known = &peers->networks[i];
    if (known->id != id)
        tl_tcp_table_free(&known->tcp);
    known->id = id;
    known->used_ns = tl_clock_now();
    return &known->tcp;
}

const struct tl_tcp_table *tl_peers_tcp_table(struct tl_peers *peers,
                                              const struct tl_inspected *thread)
{
    struct tl_tcp_table *table = known_tcp_table(peers, thread->tid);
    uint64_t started_ns;
    if (table->read_ns > thread->asleep_since_ns)
        return table;
    if (!tl_allowance_start(&peers->allowance, thread, &started_ns))
        return NULL;
    tl_tcp_table_read(table, thread->tid);
    tl_allowance_pay(&peers->allowance, thread, started_ns);
    return table;
}

/* Java and .NET reach IPv4 peers through IPv6 sockets. Such a peer gets its usual name. */
static bool write_address(const union address *address, const char *prefix, struct tl_peer *out)
{
    char host[INET6_ADDRSTRLEN];
    const char *path = address->local.sun_path;
    if (address->any.sa_family == AF_INET)
        snprintf(out->name, sizeof out->name, "%s%s:%u", prefix,
                 inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof host),
                 ntohs(address->v4.sin_port));
    else if (address->any.sa_family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&address->v6.sin6_addr))
        snprintf(out->name, sizeof out->name, "%s%s:%u", prefix,
                 inet_ntop(AF_INET, &address->v6.sin6_addr.s6_addr32[3], host, sizeof host),
                 ntohs(address->v6.sin6_port));
    else if (address->any.sa_family == AF_INET6)
        snprintf(out->name, sizeof out->name, "%s[%s]:%u", prefix,
                 inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof host),
                 ntohs(address->v6.sin6_port));
    else if (address->any.sa_family == AF_UNIX && (path[0] || path[1]))
        snprintf(out->name, sizeof out->name, "%s%c%.107s", prefix, path[0] ? path[0] : '@',
                 path + 1);
    return out->name[0];
}

/* An accepted Unix socket has its listener's address, and mostly a peer without one. A resolver may
 * send from a UDP socket that is not connected, and only its port tells that from a server's. */
static void write_name(const union address *own, const union address *peer, struct tl_peer *out)
{
    if (out->role == TL_SOCKET_LISTENER && out->protocol == TL_UDP &&
        ntohs(own->v4.sin_port) >= LOWEST_EPHEMERAL_PORT) {
        out->role = TL_SOCKET_OUTGOING;
        snprintf(out->name, sizeof out->name, "a UDP peer");
    } else if (out->role == TL_SOCKET_LISTENER) {
        write_address(own, TL_LISTENER_PREFIX, out);
    } else if (out->role == TL_SOCKET_OUTGOING) {
        write_address(peer, "", out);
    } else if (!write_address(peer, TL_CLIENT_PREFIX, out)) {
        write_address(own, TL_CLIENT_PREFIX "of ", out);
    }
}

const char *tl_peer_address(const struct tl_peer *peer)
{
    static const char *const prefixes[] = {TL_LISTENER_PREFIX, TL_CLIENT_PREFIX "of ",
                                           TL_CLIENT_PREFIX};
    for (size_t i = 0; i < TL_COUNT_OF(prefixes); i++)
        if (tl_text_has_prefix(peer->name, prefixes[i]))
            return peer->name + strlen(prefixes[i]);
    return peer->name;
}

static union address address_of(uint8_t family, const struct tl_tcp_end *end)
{
    union address address = {.ending = {0}};
    if (family == AF_INET) {
        address.v4 = (struct sockaddr_in){AF_INET, end->port, {end->address[0]}, {0}};
    } else {
        address.v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = end->port};
        memcpy(&address.v6.sin6_addr, end->address, sizeof address.v6.sin6_addr);
    }
    return address;
}

struct tl_peer tl_peer_of_tcp_entry(const struct tl_tcp_entry *entry)
{
    const struct tl_tcp_socket *socket = &entry->socket;
    struct tl_peer named = {.inode = socket->inode, .role = entry->role, .protocol = TL_TCP};
    union address own = address_of(socket->family, &socket->own);
    union address peer = address_of(socket->family, &socket->peer);
    write_name(&own, &peer, &named);
    return named;
}

/* A listener is older than its connections and seldom changes, so a list of listeners that we
 * cannot afford to renew still serves. Returns false if there is none. */
static bool find_tcp_role(struct tl_peers *peers, const struct tl_inspected *thread, uint16_t port,
                          struct tl_peer *out)
{
    struct tl_tcp_table *table = known_tcp_table(peers, thread->tid);
    uint64_t started_ns;
    if (!tl_tcp_table_listens(table, port) && table->listeners_read_ns <= thread->asleep_since_ns &&
        tl_allowance_start(&peers->allowance, thread, &started_ns)) {
        tl_tcp_table_read_listeners(table, thread->tid);
        tl_allowance_pay(&peers->allowance, thread, started_ns);
    }
    out->role = tl_tcp_table_listens(table, port) ? TL_SOCKET_ACCEPTED : TL_SOCKET_OUTGOING;
    return table->listeners_read_ns;
}

/* This is not the last word on a TCP connection. */
static enum tl_socket_role role_by_peer(const union address *peer)
{
    const char *path = peer->local.sun_path;
    if (peer->any.sa_family == AF_UNSPEC)
        return TL_SOCKET_LISTENER;
    return peer->any.sa_family == AF_UNIX && !path[0] && !path[1] ? TL_SOCKET_ACCEPTED
                                                                  : TL_SOCKET_OUTGOING;
}

static enum tl_protocol protocol_of(int family, int number)
{
    if (family != AF_INET && family != AF_INET6)
        return family == AF_UNIX ? TL_UNIX : TL_OTHER_PROTOCOL;
    return number == IPPROTO_TCP || number == IPPROTO_MPTCP ? TL_TCP
           : number == IPPROTO_UDP                          ? TL_UDP
                                                            : TL_OTHER_PROTOCOL;
}

static void ask_socket(int socket, union address *own, union address *peer, struct tl_peer *out)
{
    /* Unlike getpeername(), this answers while the socket is still connecting. It takes no size
     * above that of the address. */
    if (getsockopt(socket, SOL_SOCKET, SO_PEERNAME, peer, &(socklen_t){sizeof peer->v6}) < 0)
        getsockopt(socket, SOL_SOCKET, SO_PEERNAME, peer, &(socklen_t){sizeof peer->v4});
    getpeername(socket, &peer->any, &(socklen_t){sizeof peer->local});
    getsockname(socket, &own->any, &(socklen_t){sizeof own->local});
    int protocol = 0;
    getsockopt(socket, SOL_SOCKET, SO_PROTOCOL, &protocol, &(socklen_t){sizeof protocol});
    out->protocol = protocol_of(own->any.sa_family, protocol);
    out->role = role_by_peer(peer);
}

/* Returns our own descriptor of the socket, or -1. */
static int borrow(uint32_t pid, int fd, uint64_t inode)
{
    int process = (int)syscall(SYS_pidfd_open, pid, 0);
    if (process < 0)
        return -1;
    int socket = (int)syscall(SYS_pidfd_getfd, process, fd, 0);
    close(process);
    struct stat status;
    if (socket < 0 || (fstat(socket, &status) == 0 && status.st_ino == inode))
        return socket;
    close(socket);
    return -1;
}

static bool borrow_and_ask(struct tl_peers *peers, const struct tl_inspected *thread, int fd,
                           struct tl_peer *out)
{
    union address own = {.ending = {0}}, peer = {.ending = {0}};
    int socket = borrow(thread->pid, fd, out->inode);
    if (socket < 0)
        return false;
    ask_socket(socket, &own, &peer, out);
    close(socket);
    if (out->protocol == TL_TCP && out->role != TL_SOCKET_LISTENER &&
        !find_tcp_role(peers, thread, own.v4.sin_port, out))
        return false;
    write_name(&own, &peer, out);
    return true;
}

/* This table has only a socket's own path, which a listener shares with those that it accepted. */
void tl_peer_search_unix_table(uint32_t pid, struct tl_peer *out)
{
    char line[256], flags[16], inode[24];
    union address own = {.ending = {0}}, peer = {.ending = {0}};
    snprintf(line, sizeof line, "/proc/%u/net/unix", pid);
    FILE *file = fopen(line, "re");
    bool is_found = false;
    while (file && !is_found && fgets(line, sizeof line, file))
        is_found = sscanf(line, "%*s %*s %*s %15s %*s %*s %23s %107[^\n]", flags, inode,
                          own.local.sun_path) == 3 &&
                   strtoull(inode, NULL, 10) == out->inode;
    if (file)
        fclose(file);
    if (!is_found)
        return;
    own.any.sa_family = AF_UNIX;
    out->role =
        strtoul(flags, NULL, 16) & ACCEPTS_CONNECTIONS ? TL_SOCKET_LISTENER : TL_SOCKET_ACCEPTED;
    write_name(&own, &peer, out);
}

/* A connection has no far end until it is accepted, which may happen between our questions. */
static bool ask_about_unix_socket(uint32_t pid, struct tl_peer *out)
{
    struct tl_unix_socket near, far = {0};
    if (tl_socket_diag_find_unix(pid, out->inode, &near) < 0)
        return false;
    if (!near.is_listener && !near.peer_inode &&
        tl_socket_diag_find_unix_listener(pid, out->inode, &far) < 0)
        tl_socket_diag_find_unix(pid, out->inode, &near);
    if (near.peer_inode)
        tl_socket_diag_find_unix(pid, near.peer_inode, &far);
    union address own = {.ending = {0}}, peer = {.ending = {0}};
    own.any.sa_family = peer.any.sa_family = AF_UNIX;
    memcpy(own.local.sun_path, near.path, sizeof near.path);
    memcpy(peer.local.sun_path, far.path, sizeof far.path);
    out->role = near.is_listener ? TL_SOCKET_LISTENER : role_by_peer(&peer);
    write_name(&own, &peer, out);
    return true;
}

bool tl_peers_has_unread(struct tl_peers *peers, const struct tl_inspected *thread,
                         const struct tl_peer *peer)
{
    struct tl_unix_socket socket;
    uint64_t started_ns;
    if (!tl_allowance_start(&peers->allowance, thread, &started_ns))
        return false;
    int result = tl_socket_diag_find_unix(thread->tid, peer->inode, &socket);
    tl_allowance_pay(&peers->allowance, thread, started_ns);
    return result == 0 && socket.has_unread;
}

static void search_udp_table(uint32_t pid, struct tl_peer *out)
{
    struct tl_tcp_socket socket;
    if (!tl_udp_socket_find(pid, out->inode, &socket))
        return;
    union address own = address_of(socket.family, &socket.own);
    union address peer = address_of(socket.family, &socket.peer);
    out->role = socket.peer.port ? TL_SOCKET_OUTGOING : TL_SOCKET_LISTENER;
    write_name(&own, &peer, out);
}

static bool search_tcp_table(struct tl_peers *peers, const struct tl_inspected *thread,
                             struct tl_peer *out)
{
    const struct tl_tcp_table *table = known_tcp_table(peers, thread->tid);
    if (!tl_tcp_table_find(table, out->inode) && !tl_peers_tcp_table(peers, thread))
        return false;
    const struct tl_tcp_entry *entry = tl_tcp_table_find(table, out->inode);
    if (entry)
        *out = tl_peer_of_tcp_entry(entry);
    return true;
}

/* Returns false if it is too soon to look. */
static bool search_tables(struct tl_peers *peers, const struct tl_inspected *thread, int fd,
                          struct tl_peer *out)
{
    char path[64], protocol[32] = {0};
    snprintf(path, sizeof path, "/proc/%u/fd/%d", thread->tid, fd);
    getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1);
    if (strstr(protocol, "TCP"))
        return search_tcp_table(peers, thread, out);
    out->protocol = tl_text_has_prefix(protocol, "UNIX")  ? TL_UNIX
                    : tl_text_has_prefix(protocol, "UDP") ? TL_UDP
                                                          : TL_OTHER_PROTOCOL;
    if (out->protocol == TL_OTHER_PROTOCOL)
        return true;
    uint64_t started_ns;
    if (!tl_allowance_start(&peers->allowance, thread, &started_ns))
        return false;
    if (out->protocol == TL_UDP)
        search_udp_table(thread->tid, out);
    else if (!ask_about_unix_socket(thread->tid, out))
        tl_peer_search_unix_table(thread->tid, out);
    tl_allowance_pay(&peers->allowance, thread, started_ns);
    return true;
}

/* A member of an epoll instance is never borrowed. If the program closed it while we had a copy, it
 * would stay a member, and could give the program an event for a connection that it has freed. */
const struct tl_peer *tl_peers_find(struct tl_peers *peers, const struct tl_inspected *thread,
                                    int fd, uint64_t inode, bool is_in_epoll)
{
    struct tl_peer *known = &peers->known[inode % TL_COUNT_OF(peers->known)];
    if (known->inode == inode)
        return known;
    struct tl_peer found = {.inode = inode};
    if (!(peers->may_borrow && !is_in_epoll && borrow_and_ask(peers, thread, fd, &found)) &&
        !search_tables(peers, thread, fd, &found))
        return NULL;
    *known = found;
    return known;
}

#include "observe/event_loops.h"

#include "observe/futexes.h"

#include <stdio.h>

/* Sockets other than TCP's are looked up one by one, so this many stand for all. */
#define MOST_NAMED_SOCKETS 16

/* How far from the system call the native method of a Java selector can be. */
#define SELECTOR_DEPTH 3

/* The kernel gives times in ticks, so two that are this close may be in either order. */
#define TICK_NS (10 * TL_MILLISECOND)

/* A loop that asks no peer is mostly idle in its brief sleeps, so they get fewer looks. */
#define SLOWDOWN_WITHOUT_PEERS 4

/* What the names of a loop's sockets tell. Those without an address are left out, such as the pair
 * by which a loop wakes itself. */
struct names {
    size_t count;
    bool has_tcp_connection;
    bool has_peer;
    bool serves_without_tcp; /* so no counters tell whether a client is waiting */
    struct tl_peer first;
    struct tl_peer listener; /* the first, if its inode is not 0 */
};

/* What the TCP sockets of a loop are doing. */
struct traffic {
    const struct tl_tcp_entry *listener;
    bool is_server;
    const struct tl_tcp_entry *client; /* to which an answer is most surely due */
    uint64_t first_asked_ns;           /* by any client to which one may be due */
    uint64_t quiet_since_ns;           /* the client that has been silent for longest */
};

static bool find_names(struct tl_peers *peers, const struct tl_inspected *thread,
                       const struct tl_loop *loop, struct names *names)
{
    for (size_t i = 0; i < TL_MIN(loop->sockets.count, MOST_NAMED_SOCKETS); i++) {
        const struct tl_loop_socket *socket = &loop->sockets.items[i];
        const struct tl_peer *peer =
            tl_peers_find(peers, thread, socket->fd, socket->inode, loop->is_epoll);
        if (!peer)
            return false;
        if (!peer->name[0])
            continue;
        if (!names->count++)
            names->first = *peer;
        if (peer->role == TL_SOCKET_LISTENER && !names->listener.inode)
            names->listener = *peer;
        names->has_tcp_connection |= peer->is_tcp && peer->role != TL_SOCKET_LISTENER;
        names->has_peer |= peer->role == TL_SOCKET_OUTGOING;
        names->serves_without_tcp |= !peer->is_tcp && peer->role != TL_SOCKET_OUTGOING;
    }
    return true;
}

/* Of two that are equally sure, the one that has waited longer comes first. */
static bool outranks(const struct tl_tcp_entry *entry, const struct tl_tcp_entry *best)
{
    if (!best || entry->exchange.due != best->exchange.due)
        return entry->exchange.due > (best ? best->exchange.due : TL_DUE_NOT);
    return entry->exchange.asked_ns < best->exchange.asked_ns;
}

static struct traffic survey(const struct tl_tcp_table *table, const struct tl_loop *loop)
{
    struct traffic traffic = {.first_asked_ns = TL_NEVER, .quiet_since_ns = TL_NEVER};
    for (size_t i = 0; i < loop->sockets.count; i++) {
        const struct tl_tcp_entry *entry = tl_tcp_table_find(table, loop->sockets.items[i].inode);
        if (!entry || entry->role == TL_SOCKET_OUTGOING)
            continue;
        traffic.is_server = true;
        if (entry->role == TL_SOCKET_LISTENER && !traffic.listener)
            traffic.listener = entry;
        if (entry->exchange.requests)
            traffic.quiet_since_ns = TL_MIN(traffic.quiet_since_ns, entry->exchange.asked_ns);
        if (entry->exchange.due != TL_DUE_NOT)
            traffic.first_asked_ns = TL_MIN(traffic.first_asked_ns, entry->exchange.asked_ns);
        if (outranks(entry, traffic.client))
            traffic.client = entry;
    }
    return traffic;
}

/* Returns the outgoing connection on which an answer is most surely due, of those that asked after
 * `since_ns`; or NULL. */
static const struct tl_tcp_entry *find_upstream(const struct tl_tcp_table *table,
                                                const struct tl_loop *loop, uint64_t since_ns,
                                                enum tl_answer_due least)
{
    const struct tl_tcp_entry *best = NULL;
    for (size_t i = 0; i < loop->sockets.count; i++) {
        const struct tl_tcp_entry *entry = tl_tcp_table_find(table, loop->sockets.items[i].inode);
        if (entry && entry->role == TL_SOCKET_OUTGOING && entry->exchange.due >= least &&
            entry->exchange.asked_ns + TICK_NS >= since_ns && outranks(entry, best))
            best = entry;
    }
    return best;
}

/* Clients' ports differ with each connection, so the server's own address stands for them. */
static void name_owed_answer(struct tl_tcp_entry client, char object[TL_OBJECT_BYTES])
{
    client.role = TL_SOCKET_LISTENER;
    snprintf(object, TL_OBJECT_BYTES, TL_OWED_ANSWER_PREFIX "%s",
             tl_peer_of_tcp_entry(&client).name + strlen(TL_LISTENER_PREFIX));
}

/* A long poll looks like a slow peer, but keeps no client waiting. Any client that has been silent
 * since the peer was asked may be waiting, even if it has had the start of its answer. */
static bool is_in_background(const struct tl_tcp_entry *upstream, const struct names *names,
                             const struct traffic *traffic)
{
    return traffic->listener && !names->serves_without_tcp && !upstream->exchange.is_held_up &&
           traffic->quiet_since_ns > upstream->exchange.asked_ns + TICK_NS;
}

/* A request that has come in and one that has gone out since confirm each other. Alone, either
 * must be sure, since an idle server's connections may well end with an acknowledgement. A client
 * has no work to wait for but its peers'. */
static void name_due_answer(const struct tl_tcp_table *table, const struct tl_loop *loop,
                            const struct names *names, const struct traffic *traffic,
                            struct tl_wait_cause *out)
{
    const struct tl_tcp_entry *upstream =
        find_upstream(table, loop, traffic->first_asked_ns, TL_DUE_PERHAPS);
    if (!upstream && traffic->client && traffic->client->exchange.due == TL_DUE_SURELY) {
        name_owed_answer(*traffic->client, out->object);
        return;
    }
    if (!upstream)
        upstream =
            find_upstream(table, loop, 0, traffic->is_server ? TL_DUE_SURELY : TL_DUE_LIKELY);
    if (!upstream)
        return;
    out->asked_ns = upstream->exchange.asked_ns;
    snprintf(out->object, sizeof out->object, "%s%s",
             is_in_background(upstream, names, traffic) ? TL_BACKGROUND_PREFIX : "",
             tl_peer_of_tcp_entry(upstream).name);
}

/* Does the loop's only socket say what it waits for? A connection in a Java selector does not,
 * since each client library has a selector in which its pool rests between requests. */
static bool has_one_socket(const struct tl_inspected *thread, const struct tl_loop *loop,
                           const struct names *names)
{
    return names->count == 1 && loop->sockets.count <= MOST_NAMED_SOCKETS &&
           !(names->first.is_tcp && names->first.role == TL_SOCKET_OUTGOING &&
             tl_stack_has_function(thread, "Java_sun_nio_ch_EPoll", SELECTOR_DEPTH));
}

/* A thread with one connection waits for that, whoever spoke last. Only in epoll may a client's
 * connection be all that an idle server has. */
static bool is_told_by_names(const struct tl_loop *loop, const struct names *names, bool is_alone)
{
    if (loop->sockets.count > MOST_NAMED_SOCKETS)
        return false;
    return !names->has_tcp_connection ||
           (is_alone && (names->first.role == TL_SOCKET_OUTGOING || !loop->is_epoll));
}

static const struct tl_tcp_table *read_table(struct tl_peers *peers, struct tl_inspected thread,
                                             const struct tl_loop *loop, const struct names *names)
{
    if (thread.look == TL_LOOK_BRIEF && !names->has_peer &&
        loop->sockets.count <= MOST_NAMED_SOCKETS)
        thread.slowdown = TL_MAX(thread.slowdown, 1) * SLOWDOWN_WITHOUT_PEERS;
    return tl_peers_tcp_table(peers, &thread);
}

bool tl_loop_name_wait(struct tl_peers *peers, const struct tl_inspected *thread,
                       const struct tl_loop *loop, struct tl_wait_cause *out)
{
    struct names names = {0};
    out->object[0] = '\0';
    if (!find_names(peers, thread, loop, &names))
        return false;
    bool is_alone = has_one_socket(thread, loop, &names);
    if (!is_told_by_names(loop, &names, is_alone)) {
        const struct tl_tcp_table *table = read_table(peers, *thread, loop, &names);
        if (!table)
            return false;
        struct traffic traffic = survey(table, loop);
        traffic.is_server |= names.listener.inode != 0;
        name_due_answer(table, loop, &names, &traffic, out);
        if (traffic.listener && !names.listener.inode)
            names.listener = tl_peer_of_tcp_entry(traffic.listener);
    }
    if (!out->object[0])
        snprintf(out->object, sizeof out->object, "%s",
                 is_alone ? names.first.name : names.listener.name);
    return true;
}

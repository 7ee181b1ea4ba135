/* TCP's counters show on which connections an answer is due (observe/exchange.h). A socket without
 * counters is called opaque here: an answer may be due on it at any time. */
#include "observe/event_loops.h"

#include "base/text.h"
#include "observe/futexes.h"
#include "observe/task_files.h"

#include <stdio.h>

/* Sockets other than TCP's are looked up one by one, so this many stand for all. */
#define MOST_NAMED_SOCKETS 16

/* How far from the system call the native method of a Java selector can be. */
#define SELECTOR_DEPTH 3

/* The kernel gives times in ticks, so two that are this close may be in either order. */
#define TICK_NS (10 * TL_MILLISECOND)

/* What the names of a loop's first sockets tell. Those without an address are left out, such as the
 * pair by which a loop wakes itself. */
struct names {
    size_t count;
    bool has_tcp_connection;
    bool has_peer;
    bool has_unix_peer;
    struct tl_peer first;
};

/* One look at a loop. A struct tl_peer in it is absent if its name is empty. */
struct survey {
    struct tl_peers *peers;
    struct tl_inspected thread;
    const struct tl_loop *loop;
    const struct tl_tcp_table *table; /* or NULL */
    struct tl_schedule schedule;      /* the thread's, from just before the table was read */

    bool is_server;
    bool has_tcp_peer;
    struct tl_peer listener;
    const struct tl_tcp_entry *tcp_listener;
    struct tl_tcp_entry client; /* to which an answer is most surely due, if any is */
    bool is_client_new;         /* its request may have come only during the look */
    uint64_t first_asked_ns;    /* by any client to which one may be due */

    struct tl_peer opaque_client; /* named by the address that it connected to */
    struct tl_peer opaque_peer;
    bool has_other_opaque_peer;
    bool is_request_unread; /* by `opaque_peer` */
};

static const struct tl_peer *find_peer(const struct survey *survey,
                                       const struct tl_loop_socket *socket)
{
    return tl_peers_find(survey->peers, &survey->thread, socket->fd, socket->inode,
                         survey->loop->kind != TL_LOOP_POLL);
}

static const struct tl_tcp_entry *find_entry(const struct survey *survey, uint64_t inode)
{
    return survey->table ? tl_tcp_table_find(survey->table, inode) : NULL;
}

static bool find_names(const struct survey *survey, struct names *names)
{
    for (size_t i = 0; i < TL_MIN(survey->loop->sockets.count, MOST_NAMED_SOCKETS); i++) {
        const struct tl_peer *peer = find_peer(survey, &survey->loop->sockets.items[i]);
        if (!peer)
            return false;
        if (!peer->name[0])
            continue;
        if (!names->count++)
            names->first = *peer;
        bool is_outgoing = peer->role == TL_SOCKET_OUTGOING;
        names->has_tcp_connection |= peer->protocol == TL_TCP && peer->role != TL_SOCKET_LISTENER;
        names->has_peer |= is_outgoing;
        names->has_unix_peer |= is_outgoing && peer->protocol == TL_UNIX;
    }
    return true;
}

/* Of two that are equally sure, the one that has waited longer comes first. */
static bool outranks(struct tl_exchange exchange, struct tl_exchange best)
{
    return exchange.due != best.due ? exchange.due > best.due
                                    : exchange.due && exchange.asked_ns < best.asked_ns;
}

static void add_client(struct survey *survey, const struct tl_tcp_entry *entry)
{
    if (entry->exchange.due != TL_DUE_NOT)
        survey->first_asked_ns = TL_MIN(survey->first_asked_ns, entry->exchange.asked_ns);
    if (outranks(entry->exchange, survey->client.exchange))
        survey->client = *entry;
}

static void add_opaque_peer(struct survey *survey, const struct tl_peer *peer)
{
    if (survey->is_request_unread)
        return;
    survey->is_request_unread =
        peer->protocol == TL_UNIX && tl_peers_has_unread(survey->peers, &survey->thread, peer);
    if (!survey->opaque_peer.name[0] || survey->is_request_unread)
        survey->opaque_peer = *peer;
    survey->has_other_opaque_peer |= strcmp(peer->name, survey->opaque_peer.name) != 0;
}

static void add_opaque_client(struct survey *survey, struct tl_peer named)
{
    survey->is_server = true;
    survey->opaque_client = named;
}

/* For a socket that is not in the table. A client's may have closed since the set was listed. */
static bool has_closed(const struct survey *survey, const struct tl_peer *peer)
{
    return peer->protocol == TL_TCP && peer->role == TL_SOCKET_ACCEPTED && survey->table &&
           survey->table->has_counters;
}

static void add_opaque(struct survey *survey, const struct tl_peer *peer)
{
    if (!peer || !peer->name[0] || has_closed(survey, peer))
        return;
    survey->is_server |= peer->role != TL_SOCKET_OUTGOING;
    if (peer->role == TL_SOCKET_OUTGOING)
        add_opaque_peer(survey, peer);
    else if (peer->role == TL_SOCKET_ACCEPTED)
        add_opaque_client(survey, *peer);
    else if (!survey->listener.name[0])
        survey->listener = *peer;
}

static void add_tcp(struct survey *survey, const struct tl_tcp_entry *entry)
{
    survey->is_server |= entry->role != TL_SOCKET_OUTGOING;
    survey->has_tcp_peer |= entry->role == TL_SOCKET_OUTGOING;
    if (entry->role == TL_SOCKET_ACCEPTED)
        add_client(survey, entry);
    if (entry->role != TL_SOCKET_LISTENER || survey->tcp_listener)
        return;
    survey->tcp_listener = entry;
    if (!survey->listener.name[0])
        survey->listener = tl_peer_of_tcp_entry(entry);
}

/* Clients' ports differ with each connection, so the server's own address stands for them. */
static struct tl_peer server_of(struct tl_tcp_entry client)
{
    client.role = TL_SOCKET_LISTENER;
    return tl_peer_of_tcp_entry(&client);
}

static void add_members(struct survey *survey)
{
    size_t opaque_count = 0;
    for (size_t i = 0; i < survey->loop->sockets.count; i++) {
        const struct tl_loop_socket *socket = &survey->loop->sockets.items[i];
        const struct tl_tcp_entry *entry = find_entry(survey, socket->inode);
        if (entry && survey->table->has_counters)
            add_tcp(survey, entry);
        else if (entry && entry->role == TL_SOCKET_ACCEPTED)
            add_opaque_client(survey, server_of(*entry));
        else if (opaque_count++ < MOST_NAMED_SOCKETS)
            add_opaque(survey, find_peer(survey, socket));
    }
}

static bool is_client_of(const struct tl_tcp_entry *entry, const struct tl_tcp_entry *listener)
{
    return entry && entry->role == TL_SOCKET_ACCEPTED && entry->exchange.requests &&
           entry->socket.state == TL_TCP_ESTABLISHED &&
           entry->socket.own.port == listener->socket.own.port;
}

static bool has_clients_elsewhere(const struct survey *survey)
{
    const struct tl_tcp_entries *entries = &survey->table->entries;
    size_t count = 0;
    for (size_t i = 0; i < entries->all.count; i++)
        count += is_client_of(&entries->all.items[i], survey->tcp_listener);
    for (size_t i = 0; i < survey->loop->sockets.count; i++)
        count -= is_client_of(find_entry(survey, survey->loop->sockets.items[i].inode),
                              survey->tcp_listener);
    return count != 0;
}

typedef TL_VECTOR(const struct tl_tcp_entry *) entry_list;

/* Lists the process's clients that are not in the loop's set, or none if it has another set. */
static void list_paused_clients(const struct survey *survey, entry_list *out)
{
    struct tl_table members = {0};
    for (size_t i = 0; i < survey->loop->sockets.count; i++)
        tl_table_put(&members, (uint64_t)survey->loop->sockets.items[i].fd);
    tl_task_ids fds = {0};
    tl_task_list_descriptors(survey->thread.tid, &fds);
    size_t set_count = survey->loop->kind == TL_LOOP_POLL;
    for (size_t i = 0; i < fds.count && set_count <= 1; i++) {
        char target[48];
        if (tl_table_get(&members, fds.items[i]) ||
            !tl_task_read_target(survey->thread.tid, (int)fds.items[i], target, sizeof target))
            continue;
        set_count += strcmp(target, "anon_inode:[eventpoll]") == 0;
        const struct tl_tcp_entry *entry = find_entry(survey, tl_target_socket_inode(target));
        if (is_client_of(entry, survey->tcp_listener))
            TL_VECTOR_PUSH(out, entry);
    }
    out->count = set_count <= 1 ? out->count : 0;
    TL_VECTOR_FREE(&fds);
    tl_table_free(&members);
}

/* A server that cannot serve a client yet may take it out of its set, as PgBouncer does with those
 * in its queue. That is in itself a sign that the client waits, and a sure one if no other thread
 * can be serving it. */
static void add_paused_clients(struct survey *survey)
{
    if (!survey->tcp_listener || survey->loop->kind == TL_LOOP_PROCESS ||
        survey->client.exchange.due == TL_DUE_SURELY || !has_clients_elsewhere(survey))
        return;
    uint64_t started_ns;
    tl_allowance_start(&survey->peers->allowance, &survey->thread, &started_ns);
    entry_list clients = {0};
    list_paused_clients(survey, &clients);
    uint8_t least = clients.count && tl_task_is_only_thread(survey->thread.tid) ? TL_DUE_SURELY
                                                                                : TL_DUE_PERHAPS;
    for (size_t i = 0; i < clients.count; i++) {
        struct tl_tcp_entry paused = *clients.items[i];
        paused.exchange.due = TL_MAX(paused.exchange.due, least);
        add_client(survey, &paused);
    }
    TL_VECTOR_FREE(&clients);
    tl_allowance_pay(&survey->peers->allowance, &survey->thread, started_ns);
}

static bool has_woken(const struct survey *survey)
{
    struct tl_task task = tl_task_of(survey->thread.pid, survey->thread.tid, 0);
    struct tl_task_stat stat;
    struct tl_schedule now;
    return tl_task_read_stat(&task, &stat) < 0 || stat.state == 'R' ||
           tl_task_read_schedule(&task, &now) < 0 || !tl_schedule_is_same(&now, &survey->schedule);
}

/* A busy loop sleeps for less time than the table takes to read. The table then shows the request
 * that ended the sleep, and that the loop is working on. */
static bool is_client_new(const struct survey *survey)
{
    const struct tl_exchange *exchange = &survey->client.exchange;
    return exchange->due && exchange->asked_ns + TICK_NS > survey->table->read_ns &&
           has_woken(survey);
}

/* Returns the outgoing connection on which an answer is most surely due, of those that asked after
 * `since_ns`; or NULL. */
static const struct tl_tcp_entry *find_upstream(const struct survey *survey, uint64_t since_ns)
{
    const struct tl_tcp_entry *best = NULL;
    for (size_t i = 0; i < survey->loop->sockets.count; i++) {
        const struct tl_tcp_entry *entry = find_entry(survey, survey->loop->sockets.items[i].inode);
        if (entry && entry->role == TL_SOCKET_OUTGOING &&
            entry->exchange.asked_ns + TICK_NS >= since_ns &&
            outranks(entry->exchange, best ? best->exchange : (struct tl_exchange){0}))
            best = entry;
    }
    return best;
}

static void append(struct tl_wait_cause *out, const char *words, const char *name)
{
    size_t length = strlen(out->object);
    snprintf(out->object + length, sizeof out->object - length, "%s%s", words, name);
}

static void name_upstream(const char *words, const struct tl_tcp_entry *upstream,
                          struct tl_wait_cause *out)
{
    out->asked_ns = upstream->exchange.asked_ns;
    append(out, words, tl_peer_of_tcp_entry(upstream).name);
}

static void name_opaque_peer(const char *words, const struct survey *survey,
                             struct tl_wait_cause *out)
{
    append(out, words, survey->opaque_peer.name);
    if (survey->has_other_opaque_peer && !survey->is_request_unread)
        append(out, " or ", "another peer");
}

static void name_owed_answer(const struct survey *survey, struct tl_wait_cause *out)
{
    struct tl_peer named =
        survey->client.exchange.due ? server_of(survey->client) : survey->opaque_client;
    append(out, TL_OWED_ANSWER_PREFIX, tl_peer_address(&named));
}

/* A request that has come in and one that has gone out since confirm each other. */
static bool name_by_client(const struct survey *survey, struct tl_wait_cause *out)
{
    if (!survey->client.exchange.due)
        return false;
    const struct tl_tcp_entry *upstream = find_upstream(survey, survey->first_asked_ns);
    if (upstream) {
        name_upstream("", upstream, out);
    } else if (survey->is_request_unread) {
        name_opaque_peer("", survey, out);
    } else if (survey->client.exchange.due == TL_DUE_SURELY && !survey->is_client_new) {
        name_owed_answer(survey, out);
        if (survey->opaque_peer.name[0])
            name_opaque_peer(TL_PERHAPS_FROM, survey, out);
    }
    return out->object[0];
}

/* A loop that serves nobody has only its peers to wait for. In a server, a request that holds up no
 * client may be a long poll, and the server idle. */
static bool is_surely_awaited(const struct survey *survey, struct tl_exchange exchange)
{
    if (!survey->is_server)
        return exchange.due >= TL_DUE_LIKELY;
    return exchange.is_held_up || (exchange.due == TL_DUE_SURELY && survey->opaque_client.name[0]);
}

static bool name_by_peer(const struct survey *survey, struct tl_wait_cause *out)
{
    const struct tl_tcp_entry *upstream = find_upstream(survey, 0);
    struct tl_exchange unread = {.due = survey->is_request_unread ? TL_DUE_SURELY : TL_DUE_NOT};
    if (upstream && upstream->exchange.due >= unread.due)
        name_upstream(is_surely_awaited(survey, upstream->exchange) ? "" : TL_UNCLEAR_PREFIX,
                      upstream, out);
    else if (survey->opaque_peer.name[0])
        name_opaque_peer(is_surely_awaited(survey, unread) ? "" : TL_UNCLEAR_PREFIX, survey, out);
    return out->object[0];
}

static void name_wait(const struct survey *survey, struct tl_wait_cause *out)
{
    if (name_by_client(survey, out) || name_by_peer(survey, out))
        return;
    if ((survey->client.exchange.due && !survey->is_client_new) || survey->opaque_client.name[0]) {
        append(out, TL_UNCLEAR_PREFIX, "");
        name_owed_answer(survey, out);
    } else {
        append(out, "", survey->listener.name);
    }
}

/* Does the loop's only socket say what it waits for? A UDP socket stays in an epoll set between
 * requests, and each client library of Java's has a selector in which its pool rests. */
static bool has_one_socket(const struct survey *survey, const struct names *names)
{
    const struct tl_loop *loop = survey->loop;
    const struct tl_peer *only = &names->first;
    if (names->count != 1 || loop->sockets.count > MOST_NAMED_SOCKETS ||
        loop->kind == TL_LOOP_PROCESS)
        return false;
    if (only->role != TL_SOCKET_OUTGOING || loop->kind == TL_LOOP_POLL)
        return true;
    return only->protocol != TL_UDP &&
           !tl_stack_has_function(&survey->thread, "Java_sun_nio_ch_EPoll", SELECTOR_DEPTH);
}

/* A thread with one connection waits for that, whoever spoke last. Only in epoll may a client's
 * connection be all that a server has, whether it is idle or not. */
static bool needs_counters(const struct tl_loop *loop, const struct names *names, bool is_alone)
{
    if (loop->sockets.count > MOST_NAMED_SOCKETS)
        return true;
    return names->has_tcp_connection &&
           (!is_alone || (names->first.role == TL_SOCKET_ACCEPTED && loop->kind == TL_LOOP_EPOLL));
}

static bool read_table(struct survey *survey)
{
    struct tl_task task = tl_task_of(survey->thread.pid, survey->thread.tid, 0);
    tl_task_read_schedule(&task, &survey->schedule);
    survey->table = tl_peers_tcp_table(survey->peers, &survey->thread);
    return survey->table;
}

bool tl_loop_name_wait(struct tl_peers *peers, const struct tl_inspected *thread,
                       const struct tl_loop *loop, struct tl_wait_cause *out)
{
    struct survey survey = {peers, *thread, loop, .first_asked_ns = TL_NEVER};
    struct names names = {0};
    out->object[0] = '\0';
    if (!find_names(&survey, &names))
        return false;
    out->has_peers = names.has_peer;
    bool is_alone = has_one_socket(&survey, &names);
    if (!is_alone && names.has_unix_peer &&
        !tl_allowance_start(&peers->allowance, thread, &(uint64_t){0}))
        return false;
    if (needs_counters(loop, &names, is_alone) && !read_table(&survey))
        return false;

    /* The table may have taken the whole allowance, and must not be read again meanwhile. */
    survey.thread.may_overdraw = true;
    survey.thread.asleep_since_ns = 0;
    if (!is_alone || (survey.table && survey.table->has_counters)) {
        add_members(&survey);
        add_paused_clients(&survey);
        survey.is_client_new = is_client_new(&survey);
        out->has_peers |= survey.has_tcp_peer || survey.opaque_peer.name[0];
        name_wait(&survey, out);
    }
    if (is_alone && !out->object[0])
        append(out, "", names.first.name);
    return true;
}

#include "observe/tcp_table.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Sockets in the other states belong to no process, and a busy server has very many. */
#define OWNED_STATES                                                             \
    (1U << TL_TCP_ESTABLISHED | 1U << TL_TCP_SYN_SENT | 1U << TL_TCP_FIN_WAIT1 | \
     1U << TL_TCP_FIN_WAIT2 | 1U << TL_TCP_CLOSE_WAIT | 1U << TL_TCP_LAST_ACK |  \
     1U << TL_TCP_LISTEN | 1U << TL_TCP_CLOSING)

struct reading {
    struct tl_tcp_table *table;
    struct tl_tcp_entries before;
};

static void free_entries(struct tl_tcp_entries *entries)
{
    TL_VECTOR_FREE(&entries->all);
    tl_table_free(&entries->by_inode);
}

void tl_tcp_table_free(struct tl_tcp_table *table)
{
    free_entries(&table->entries);
    memset(table, 0, sizeof *table);
}

static const struct tl_tcp_entry *find_entry(const struct tl_tcp_entries *entries, uint64_t inode)
{
    const uint64_t *index = tl_table_get(&entries->by_inode, inode);
    return index ? &entries->all.items[*index] : NULL;
}

const struct tl_tcp_entry *tl_tcp_table_find(const struct tl_tcp_table *table, uint64_t inode)
{
    return find_entry(&table->entries, inode);
}

/* /proc gives an address as one or four words of eight hexadecimal digits, and a port. */
static struct tl_tcp_end parse_end(const char *text)
{
    struct tl_tcp_end end = {0};
    size_t digits = strcspn(text, ":");
    for (size_t i = 0; i < TL_MIN(digits / 8, TL_COUNT_OF(end.address)); i++) {
        char word[9] = {0};
        end.address[i] = (uint32_t)strtoul(memcpy(word, text + i * 8, 8), NULL, 16);
    }
    end.port = htons(text[digits] ? (uint16_t)strtoul(text + digits + 1, NULL, 16) : 0);
    return end;
}

/* Visits either the listeners, with which the file starts, or the other sockets. */
static void list_from_proc(uint32_t pid, const char *protocol, uint8_t family, bool wants_listeners,
                           tl_tcp_visitor *visit, void *context)
{
    char line[256], own[48], peer[48], state[4], inode[24];
    snprintf(line, sizeof line, "/proc/%u/net/%s%s", pid, protocol, family == AF_INET6 ? "6" : "");
    FILE *file = fopen(line, "re");
    if (!file)
        return;
    while (fgets(line, sizeof line, file)) {
        if (sscanf(line, "%*[ 0-9]: %47s %47s %3s %*s %*s %*s %*s %*s %23s", own, peer, state,
                   inode) != 4)
            continue;
        struct tl_tcp_socket socket = {strtoull(inode, NULL, 10), family,
                                       (uint8_t)strtoul(state, NULL, 16), parse_end(own),
                                       parse_end(peer)};
        if (wants_listeners && socket.state != TL_TCP_LISTEN)
            break;
        if (socket.inode && wants_listeners == (socket.state == TL_TCP_LISTEN))
            visit(context, &socket, &(struct tcp_info){.tcpi_state = socket.state});
    }
    fclose(file);
}

/* Returns whether the sockets came with their counters. */
static bool list_sockets(struct tl_tcp_table *table, uint32_t pid, uint32_t states,
                         tl_tcp_visitor *visit, void *context)
{
    table->listeners_read_ns = tl_clock_now();
    memset(table->listening, 0, sizeof table->listening);
    if (tl_socket_diag_list(pid, states, visit, context) == 0)
        return true;
    list_from_proc(pid, "tcp", AF_INET, true, visit, context);
    list_from_proc(pid, "tcp", AF_INET6, true, visit, context);
    if (states == OWNED_STATES) {
        list_from_proc(pid, "tcp", AF_INET, false, visit, context);
        list_from_proc(pid, "tcp", AF_INET6, false, visit, context);
    }
    return false;
}

static void take_listener(void *context, const struct tl_tcp_socket *socket,
                          const struct tcp_info *info)
{
    (void)info;
    struct tl_tcp_table *table = context;
    table->listening[socket->own.port / 64] |= TL_BIT(socket->own.port % 64);
}

void tl_tcp_table_read_listeners(struct tl_tcp_table *table, uint32_t pid)
{
    list_sockets(table, pid, 1U << TL_TCP_LISTEN, take_listener, table);
}

/* A connection keeps the role that it first had, since its listener may close before it does. */
static void take_socket(void *context, const struct tl_tcp_socket *socket,
                        const struct tcp_info *info)
{
    struct reading *reading = context;
    struct tl_tcp_table *table = reading->table;
    struct tl_tcp_entry entry = {.socket = *socket, .role = TL_SOCKET_LISTENER};
    if (socket->state == TL_TCP_LISTEN) {
        take_listener(table, socket, info);
    } else {
        const struct tl_tcp_entry *known = find_entry(&reading->before, socket->inode);
        bool is_accepted = known ? known->role == TL_SOCKET_ACCEPTED
                                 : tl_tcp_table_listens(table, socket->own.port);
        entry.role = is_accepted ? TL_SOCKET_ACCEPTED : TL_SOCKET_OUTGOING;
        /* The kernel took these ages at some time since the reading began. A client's request must
         * never seem later than the one to a peer that it led to, however long that took. */
        uint64_t taken_ns = is_accepted ? table->read_ns : tl_clock_now();
        entry.exchange = tl_exchange_update(known ? known->exchange : entry.exchange, is_accepted,
                                            info, taken_ns);
    }
    struct tl_tcp_entries *entries = &table->entries;
    uint64_t *index = TL_VECTOR_RESERVE(&entries->all, 1)
                          ? tl_table_put(&entries->by_inode, socket->inode)
                          : NULL;
    if (index)
        entries->all.items[ *index = entries->all.count++] = entry;
}

void tl_tcp_table_read(struct tl_tcp_table *table, uint32_t pid)
{
    struct reading reading = {table, table->entries};
    table->entries = (struct tl_tcp_entries){0};
    table->read_ns = tl_clock_now();
    tl_table_reserve(&table->entries.by_inode, reading.before.all.count);
    table->has_counters = list_sockets(table, pid, OWNED_STATES, take_socket, &reading);
    free_entries(&reading.before);
}

static void take_if_wanted(void *context, const struct tl_tcp_socket *socket,
                           const struct tcp_info *info)
{
    (void)info;
    struct tl_tcp_socket *wanted = context;
    if (socket->inode == wanted->inode)
        *wanted = *socket;
}

bool tl_udp_socket_find(uint32_t pid, uint64_t inode, struct tl_tcp_socket *out)
{
    *out = (struct tl_tcp_socket){.inode = inode};
    list_from_proc(pid, "udp", AF_INET, false, take_if_wanted, out);
    if (!out->family)
        list_from_proc(pid, "udp", AF_INET6, false, take_if_wanted, out);
    return out->family;
}

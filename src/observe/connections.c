#include "observe/connections.h"

#include "base/table.h"
#include "format/ipc/address.h"
#include "observe/socket_diag.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct query {
    struct tl_connections *connections;
    uint64_t tick_ns;            /* the last before the kernel was asked */
    struct tl_table own_sockets; /* by inode, while the ports are being found */
};

void tl_connections_free(struct tl_connections *connections)
{
    TL_VECTOR_FREE(&connections->ports);
    TL_VECTOR_FREE(&connections->all);
}

static void list_own_sockets(struct query *query)
{
    static const char prefix[] = "socket:[";
    char path[64];
    snprintf(path, sizeof path, "/proc/%u/fd", query->connections->pid);
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        char target[48] = "";
        if (readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) > 0 &&
            strncmp(target, prefix, strlen(prefix)) == 0)
            tl_table_put(&query->own_sockets, strtoull(target + strlen(prefix), NULL, 10));
    }
    if (folder)
        closedir(folder);
}

/* Only a listener has any flags. */
static bool has_unix_listener(const struct query *query)
{
    char line[256], flags[16], inode[24], path[TL_IPC_PATH_BYTES];
    snprintf(line, sizeof line, "/proc/%u/net/unix", query->connections->pid);
    FILE *file = fopen(line, "re");
    bool is_found = false;
    while (file && !is_found && fgets(line, sizeof line, file))
        is_found =
            sscanf(line, "%*s %*s %*s %15s %*s %*s %23s %107[^\n]", flags, inode, path) == 3 &&
            strtoul(flags, NULL, 16) &&
            tl_table_get(&query->own_sockets, strtoull(inode, NULL, 10)) &&
            !tl_ipc_name_parse(basename(path), &(struct tl_ipc_name){0});
    if (file)
        fclose(file);
    return is_found;
}

/* The times are ages. Within one tick they do not tell who spoke last. It was the server if the
 * client has acknowledged something since, and most likely if it has sent no fewer packets. */
static bool is_unanswered(const struct tcp_info *info)
{
    if (!info->tcpi_data_segs_out)
        return true;
    if (info->tcpi_last_data_recv != info->tcpi_last_data_sent)
        return info->tcpi_last_data_recv < info->tcpi_last_data_sent;
    return info->tcpi_last_ack_recv >= info->tcpi_last_data_recv &&
           info->tcpi_data_segs_in > info->tcpi_data_segs_out;
}

static void add_connection(struct query *query, uint64_t inode, const struct tcp_info *info)
{
    uint64_t now_ns = query->tick_ns;
    struct tl_connection connection = {
        inode, now_ns - TL_MIN(now_ns, info->tcpi_last_data_recv * TL_MILLISECOND),
        .is_unanswered = is_unanswered(info)};
    if (info->tcpi_data_segs_out)
        connection.sent_ns = now_ns - TL_MIN(now_ns, info->tcpi_last_data_sent * TL_MILLISECOND);
    if (info->tcpi_data_segs_in)
        TL_VECTOR_PUSH(&query->connections->all, connection);
}

static bool listens_on(const struct tl_connections *connections, uint16_t port)
{
    for (size_t i = 0; i < connections->ports.count; i++)
        if (connections->ports.items[i] == port)
            return true;
    return false;
}

static void take_socket(void *context, const struct tl_tcp_socket *socket,
                        const struct tcp_info *info)
{
    struct query *query = context;
    if (socket->state == TL_TCP_LISTEN && tl_table_get(&query->own_sockets, socket->inode))
        TL_VECTOR_PUSH(&query->connections->ports, socket->own.port);
    if (socket->state == TL_TCP_ESTABLISHED && listens_on(query->connections, socket->own.port))
        add_connection(query, socket->inode, info);
}

static int list_sockets(struct query *query, enum tl_tcp_state state)
{
    query->tick_ns = tl_clock_read(CLOCK_MONOTONIC_COARSE);
    return tl_socket_diag_list(query->connections->pid, 1U << state, take_socket, query);
}

int tl_connections_read(struct tl_connections *connections)
{
    struct query query = {.connections = connections};
    connections->all.count = 0;
    int result = 0;
    if (!connections->ports.count) {
        list_own_sockets(&query);
        result = list_sockets(&query, TL_TCP_LISTEN);
        connections->has_unix_listener = connections->ports.count && has_unix_listener(&query);
        tl_table_free(&query.own_sockets);
    }
    if (result == 0 && connections->ports.count)
        result = list_sockets(&query, TL_TCP_ESTABLISHED);
    return connections->all.failed || connections->ports.failed ? -ENOMEM : result;
}

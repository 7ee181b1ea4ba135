/* The tables in /proc/PID/net, in which a process chooses the paths of its sockets, and the fdinfo
 * of an io_uring. No process has the id 0, so the kernel is never asked. */
#include "fuzz.h"

#include "base/text.h"
#include "observe/io_uring.h"
#include "observe/peers.h"

#include <stdio.h>

static const char *table_path;

/* The linker sends calls of fopen() here. */
FILE *fuzz_fopen(const char *path, const char *mode) __asm__("__wrap_fopen");
FILE *real_fopen(const char *path, const char *mode) __asm__("__real_fopen");
FILE *fuzz_fopen(const char *path, const char *mode)
{
    return real_fopen(tl_text_has_prefix(path, "/proc/0/") ? table_path : path, mode);
}

static void check_peer(struct tl_peer peer)
{
    REQUIRE(memchr(peer.name, '\0', sizeof peer.name));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    table_path = fuzz_file(data, size);
    struct tl_tcp_table table = {0};
    tl_tcp_table_read(&table, 0);
    for (size_t i = 0; i < table.entries.all.count; i++) {
        const struct tl_tcp_entry *entry = &table.entries.all.items[i];
        REQUIRE(tl_tcp_table_find(&table, entry->socket.inode)->socket.inode ==
                entry->socket.inode);
        REQUIRE(entry->role != TL_SOCKET_LISTENER ||
                tl_tcp_table_listens(&table, entry->socket.own.port));
        check_peer(tl_peer_of_tcp_entry(entry));
    }
    tl_tcp_table_free(&table);

    struct tl_peer local = {.inode = 7};
    tl_peer_search_unix_table(0, &local);
    check_peer(local);

    struct tl_tcp_socket udp;
    REQUIRE(!tl_udp_socket_find(0, 7, &udp) || udp.inode == 7);
    struct tl_ring_load load;
    REQUIRE(!tl_ring_load_read(0, 3, &load) || load.polling <= size);
    return 0;
}

/* What a TCP connection's peer is called. */
#include "observe/peers.h"
#include "unit.h"

#include <arpa/inet.h>

static struct tl_peer peer_at(const char *ipv6_address)
{
    struct tl_tcp_entry entry = {.role = TL_SOCKET_OUTGOING,
                                 .socket = {.family = AF_INET6, .peer.port = htons(5432)}};
    assert_int_equal(inet_pton(AF_INET6, ipv6_address, entry.socket.peer.address), 1);
    return tl_peer_of_tcp_entry(&entry);
}

TEST(an_ipv4_peer_has_its_usual_name_on_an_ipv6_socket)
{
    struct tl_peer mapped = peer_at("::ffff:10.0.0.7"), plain = peer_at("fd00::7");
    assert_string_equal(mapped.name, "10.0.0.7:5432");
    assert_string_equal(plain.name, "[fd00::7]:5432");
}

#include "observe/socket_diag.h"

#include "base/compiler.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

struct opening {
    uint32_t pid;
    int socket;
};

uint64_t tl_network_of(uint32_t pid)
{
    char path[32];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%u/ns/net", pid);
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

static int open_here(void)
{
    return socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
}

static void *enter_and_open(void *context)
{
    struct opening *opening = context;
    char path[32];
    snprintf(path, sizeof path, "/proc/%u/ns/net", opening->pid);
    int network = open(path, O_RDONLY | O_CLOEXEC);
    if (network < 0)
        return NULL;
    if (setns(network, CLONE_NEWNET) == 0)
        opening->socket = open_here();
    close(network);
    return NULL;
}

/* A socket belongs to the namespace of the thread that makes it, so a thread that has to enter
 * another one is used for nothing else. */
static int open_in_network_of(uint32_t pid)
{
    struct stat ours;
    if (stat("/proc/self/ns/net", &ours) == 0 && ours.st_ino == tl_network_of(pid))
        return open_here();
    struct opening opening = {pid, -1};
    pthread_t thread;
    if (pthread_create(&thread, NULL, enter_and_open, &opening) == 0)
        pthread_join(thread, NULL);
    return opening.socket;
}

/* Returns an attribute of the message, whose body has `body_size` bytes; or NULL. */
static struct rtattr *find_attribute(struct nlmsghdr *message, size_t body_size, unsigned type)
{
    ssize_t left = (ssize_t)message->nlmsg_len - (ssize_t)NLMSG_LENGTH(body_size);
    for (struct rtattr *each = (void *)((char *)NLMSG_DATA(message) + body_size);
         RTA_OK(each, left); each = RTA_NEXT(each, left))
        if (each->rta_type == type)
            return each;
    return NULL;
}

static void copy_attribute(struct nlmsghdr *message, size_t body_size, unsigned type, void *to,
                           size_t capacity)
{
    struct rtattr *found = find_attribute(message, body_size, type);
    if (found)
        memcpy(to, RTA_DATA(found), TL_MIN(capacity, RTA_PAYLOAD(found)));
}

typedef void message_taker(struct nlmsghdr *message, void *context);

static int receive(int fd, const struct nlmsghdr *request, message_taker *take, void *context)
{
    for (;;) {
        uint32_t buffer[8192];
        ssize_t left = TEMP_FAILURE_RETRY(recv(fd, buffer, sizeof buffer, 0));
        if (left <= 0)
            return -EIO;
        for (struct nlmsghdr *each = (struct nlmsghdr *)buffer; NLMSG_OK(each, left);
             each = NLMSG_NEXT(each, left)) {
            if (each->nlmsg_type == NLMSG_DONE)
                return TL_MIN(*(const int *)NLMSG_DATA(each), 0);
            if (each->nlmsg_type != request->nlmsg_type)
                return -EIO;
            take(each, context);
        }
        if (!(request->nlmsg_flags & NLM_F_DUMP))
            return 0;
    }
}

/* `request` is a whole message, which starts with its header. */
static int ask(uint32_t pid, const void *request, message_taker *take, void *context)
{
    const struct nlmsghdr *header = request;
    int fd = open_in_network_of(pid);
    if (fd < 0)
        return -EPERM;
    int result =
        send(fd, request, header->nlmsg_len, 0) < 0 ? -errno : receive(fd, header, take, context);
    close(fd);
    return result;
}

struct tcp_listing {
    tl_tcp_visitor *visit;
    void *context;
};

static void take_tcp_socket(struct nlmsghdr *message, void *context)
{
    const struct tcp_listing *listing = context;
    struct inet_diag_msg *found = NLMSG_DATA(message);
    struct tl_tcp_socket socket = {found->idiag_inode, found->idiag_family, found->idiag_state,
                                   .own.port = found->id.idiag_sport,
                                   .peer.port = found->id.idiag_dport};
    memcpy(socket.own.address, found->id.idiag_src, sizeof socket.own.address);
    memcpy(socket.peer.address, found->id.idiag_dst, sizeof socket.peer.address);

    struct tcp_info info = {0};
    copy_attribute(message, sizeof *found, INET_DIAG_INFO, &info, sizeof info);
    if (socket.inode)
        listing->visit(listing->context, &socket, &info);
}

/* Most of the time goes to walking the kernel's hash table, however empty that is. The older form
 * of the request walks it once for both families, where the newer one would do so twice. */
int tl_socket_diag_list(uint32_t pid, uint32_t states, tl_tcp_visitor *visit, void *context)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req body;
    } request = {{sizeof request, TCPDIAG_GETSOCK, .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP},
                 {.idiag_ext = 1 << (INET_DIAG_INFO - 1), .idiag_states = states}};
    return ask(pid, &request, take_tcp_socket, &(struct tcp_listing){visit, context});
}

struct unix_request {
    struct nlmsghdr header;
    struct unix_diag_req body;
};

/* What a Unix socket has sent counts as its own queue until the other end has read it. */
static void take_unix_socket(struct nlmsghdr *message, void *context)
{
    struct tl_unix_socket *out = context;
    const struct unix_diag_msg *found = NLMSG_DATA(message);
    struct unix_diag_rqlen queues = {0};
    copy_attribute(message, sizeof *found, UNIX_DIAG_RQLEN, &queues, sizeof queues);
    bool is_listener = found->udiag_state == TL_TCP_LISTEN;
    *out = (struct tl_unix_socket){.is_listener = is_listener,
                                   .has_unread = !is_listener && queues.udiag_wqueue};
    copy_attribute(message, sizeof *found, UNIX_DIAG_NAME, out->path, sizeof out->path);
    copy_attribute(message, sizeof *found, UNIX_DIAG_PEER, &out->peer_inode,
                   sizeof out->peer_inode);
}

int tl_socket_diag_find_unix(uint32_t pid, uint64_t inode, struct tl_unix_socket *out)
{
    struct unix_request request = {
        {sizeof request, SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST},
        {AF_UNIX, .udiag_ino = (uint32_t)inode,
         .udiag_show = UDIAG_SHOW_NAME | UDIAG_SHOW_PEER | UDIAG_SHOW_RQLEN,
         .udiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}};
    *out = (struct tl_unix_socket){0};
    return ask(pid, &request, take_unix_socket, out);
}

struct listener_search {
    uint64_t inode;
    struct tl_unix_socket *out;
};

static void take_unix_listener(struct nlmsghdr *message, void *context)
{
    const struct listener_search *search = context;
    struct rtattr *queue = find_attribute(message, sizeof(struct unix_diag_msg), UNIX_DIAG_ICONS);
    for (size_t i = 0; queue && i < RTA_PAYLOAD(queue) / sizeof(uint32_t); i++)
        if (((const uint32_t *)RTA_DATA(queue))[i] == search->inode)
            take_unix_socket(message, search->out);
}

int tl_socket_diag_find_unix_listener(uint32_t pid, uint64_t inode, struct tl_unix_socket *out)
{
    struct unix_request request = {
        {sizeof request, SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP},
        {AF_UNIX, .udiag_states = 1U << TL_TCP_LISTEN,
         .udiag_show = UDIAG_SHOW_NAME | UDIAG_SHOW_ICONS}};
    *out = (struct tl_unix_socket){0};
    int result = ask(pid, &request, take_unix_listener, &(struct listener_search){inode, out});
    return out->is_listener ? 0 : result < 0 ? result : -ESRCH;
}

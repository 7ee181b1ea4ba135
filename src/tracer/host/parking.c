/* A private descriptor table ends with its thread. So a thread that parks sends its descriptors to
 * a socket that the host's thread listens on. They stay in flight, in a connection that the host's
 * thread holds, until the new thread takes that along into its own table and reads them. */
#include "tracer/host/parking.h"

#include "base/clock.h"
#include "base/futex.h"
#include "tracer/host/library_thread.h"
#include "tracer/local.h"

#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <tapline/session.h>
#include <unistd.h>

#define SOCKET_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)

enum {
    MOST_PARKED = TAPLINE_MAX_SESSIONS + 8
};

struct parked {
    struct tl_parking parking;
    char name[16];
    bool has_private_descriptors;
    bool has_sent;
    int connection; /* in the host's table, or -1 */
};

struct parcel {
    uint8_t index; /* in `parked` */
    struct iovec data;
    _Alignas(struct cmsghdr) char rights[CMSG_SPACE(TL_PARKING_MOST_DESCRIPTORS * sizeof(int))];
    struct msghdr message;
};

/* The atomics are sequentially consistent. The lock guards the rest while threads can park. */
static _Atomic enum tl_parking_stage stage;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct parked parked[MOST_PARKED];
static size_t parked_count;
static int listener;
static struct sockaddr_un address;
static socklen_t address_size;
static _Atomic uint32_t has_unparked; /* threads resume one at a time */

enum tl_parking_stage tl_parking_stage(void)
{
    return atomic_load(&stage);
}

/* Anyone in the network namespace can reach an abstract socket. */
static bool leads_to_this_process(int connection)
{
    struct ucred peer;
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           peer.pid == getpid();
}

static struct cmsghdr *wrap(struct parcel *parcel, size_t index, size_t descriptor_count)
{
    socklen_t size = (socklen_t)(descriptor_count * sizeof(int));
    *parcel = (struct parcel){.index = (uint8_t)index, .data = {&parcel->index, 1}};
    parcel->message = (struct msghdr){.msg_iov = &parcel->data,
                                      .msg_iovlen = 1,
                                      .msg_control = parcel->rights,
                                      .msg_controllen = (socklen_t)CMSG_SPACE(size)};
    struct cmsghdr *header = (void *)parcel->rights;
    *header = (struct cmsghdr){
        .cmsg_len = (socklen_t)CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    return header;
}

static bool send_descriptors(const struct tl_parking *parking, size_t index)
{
    struct parcel parcel;
    struct cmsghdr *header = wrap(&parcel, index, parking->descriptor_count);
    for (size_t i = 0; i < parking->descriptor_count; i++)
        memcpy(CMSG_DATA(header) + i * sizeof(int), parking->descriptors[i], sizeof(int));
    int connection = socket(AF_UNIX, SOCK_STREAM | SOCKET_FLAGS, 0);
    if (connection < 0)
        return false;
    bool has_sent = connect(connection, (struct sockaddr *)&address, address_size) == 0 &&
                    leads_to_this_process(connection) &&
                    sendmsg(connection, &parcel.message, MSG_NOSIGNAL) == 1;
    close(connection);
    return has_sent;
}

bool tl_park(const struct tl_parking *parking)
{
    bool must_send = parking->descriptor_count && tl_local.has_private_descriptors;
    tl_mutex_lock(&lock);
    bool is_parked = tl_parking_stage() != TL_PARKING_NONE && parked_count < MOST_PARKED &&
                     (!must_send || send_descriptors(parking, parked_count));
    if (is_parked) {
        struct parked *own = &parked[parked_count++];
        *own = (struct parked){*parking, "", tl_local.has_private_descriptors, must_send, -1};
        prctl(PR_GET_NAME, own->name);
    }
    pthread_mutex_unlock(&lock);
    return is_parked;
}

static void receive_descriptors(const struct parked *own)
{
    const struct tl_parking *parking = &own->parking;
    int connection = tl_library_thread_leave_host_descriptors(own->connection);
    struct parcel parcel;
    struct cmsghdr *header = wrap(&parcel, 0, parking->descriptor_count);
    bool is_whole = recvmsg(connection, &parcel.message, MSG_CMSG_CLOEXEC) == 1 &&
                    !(parcel.message.msg_flags & MSG_CTRUNC);
    for (size_t i = 0; i < parking->descriptor_count; i++)
        memcpy(parking->descriptors[i],
               is_whole ? CMSG_DATA(header) + i * sizeof(int) : (void *)&(int){-1}, sizeof(int));
    close(connection);
}

static void *unpark(void *context)
{
    const struct parked own = *(const struct parked *)context;
    tl_library_thread_begin(own.name);
    if (own.has_sent)
        receive_descriptors(&own);
    else if (own.has_private_descriptors)
        tl_library_thread_leave_host_descriptors(-1);
    tl_flag_raise(&has_unparked);
    return own.parking.resume(own.parking.context);
}

/* Binding no name makes the kernel choose an abstract one. */
bool tl_parking_begin(void)
{
    listener = socket(AF_UNIX, SOCK_STREAM | SOCKET_FLAGS, 0);
    if (listener < 0)
        return false;
    address = (struct sockaddr_un){.sun_family = AF_UNIX};
    address_size = sizeof address;
    if (bind(listener, (struct sockaddr *)&address, sizeof address.sun_family) < 0 ||
        getsockname(listener, (struct sockaddr *)&address, &address_size) < 0 ||
        listen(listener, SOMAXCONN) < 0) {
        close(listener);
        return false;
    }
    atomic_store(&stage, TL_PARKING_SERVER);
    return true;
}

void tl_parking_widen(void)
{
    atomic_store(&stage, TL_PARKING_ALL);
}

void tl_parking_close(void)
{
    tl_mutex_lock(&lock);
    atomic_store(&stage, TL_PARKING_NONE);
    pthread_mutex_unlock(&lock);
    shutdown(listener, SHUT_RD); /* refuses newcomers, so that this loop ends */
    for (int connection; (connection = accept4(listener, NULL, NULL, SOCKET_FLAGS)) >= 0;) {
        uint8_t index;
        if (leads_to_this_process(connection) && recv(connection, &index, 1, MSG_PEEK) == 1 &&
            index < parked_count)
            parked[index].connection = connection;
        else
            close(connection);
    }
    close(listener);
}

/* An owner whose thread is abandoned still has the old one to join. */
static bool restart(struct parked *one)
{
    const struct tl_parking *parking = &one->parking;
    pthread_t thread;
    atomic_store(&has_unparked, false);
    if ((one->has_sent && one->connection < 0) || tl_library_thread_start(&thread, unpark, one) < 0)
        return false;
    tl_flag_await(&has_unparked);
    if (parking->thread) {
        pthread_join(*parking->thread, NULL);
        *parking->thread = thread;
    } else {
        pthread_detach(thread);
    }
    return true;
}

static void abandon(const struct parked *one)
{
    for (size_t i = 0; !one->has_sent && i < one->parking.descriptor_count; i++)
        close(*one->parking.descriptors[i]);
    if (one->parking.abandon)
        one->parking.abandon(one->parking.context);
}

/* In reverse, so that the server takes no client before the others are back. */
void tl_parking_resume(void)
{
    while (parked_count) {
        struct parked *one = &parked[--parked_count];
        if (!restart(one))
            abandon(one);
        if (one->connection >= 0)
            close(one->connection);
    }
}

#include "observe/descriptors.h"

#include "base/text.h"
#include "observe/event_loops.h"
#include "observe/io_uring.h"
#include "observe/task_files.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* A set of up to this many descriptors is so quick to list that this is done at each look. */
#define MOST_SMALL_SET 8

/* The kernel holds an epoll instance's lock while it lists the members, which holds up the loop for
 * about a microsecond each. So in a process with more descriptors, all of them count as members. */
#define MOST_LISTED_MEMBERS 4096

/* Of the members of an epoll instance that are not sockets, the first ones stand for all. */
#define MOST_OTHER_MEMBERS 32

/* A loop's name is a sample. Within these bounds it stands for a twentieth of the time for which
 * the loop has been known, so that no figure rests on a few looks. */
#define LEAST_NAME_LIFE_NS (100 * TL_MILLISECOND)
#define MOST_NAME_LIFE_NS TL_SECOND
#define NAME_LIFE_DIVISOR 20

#define REST_NS (60 * TL_MILLISECOND) /* between two costly looks at a loop's brief sleeps */
#define QUIET_SLOWDOWN 4              /* of those looks, if the loop is idle and has no peers */

struct descriptor {
    enum tl_wait_kind kind; /* UNKNOWN if it has been closed */
    char target[TL_OBJECT_BYTES];
};

/* The descriptors that a thread waits on. */
struct members {
    size_t count;
    struct tl_loop loop;
    struct descriptor chief; /* of those that are not sockets; without a target if it has equals */
};

/* /proc writes a device as the kernel stores it, with 20 bits for the minor number. */
void tl_descriptors_init(struct tl_descriptors *descriptors)
{
    tl_peers_init(&descriptors->peers);
    struct stat status;
    int own = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (own < 0)
        return;
    if (fstat(own, &status) == 0)
        descriptors->socket_device = (uint64_t)major(status.st_dev) << 20 | minor(status.st_dev);
    close(own);
}

void tl_descriptors_free(struct tl_descriptors *descriptors)
{
    tl_peers_free(&descriptors->peers);
}

unsigned tl_file_type_of(const char *path)
{
    struct statx status;
    bool exists = statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE, &status) == 0;
    return exists ? status.stx_mode & S_IFMT : 0;
}

static enum tl_wait_kind kind_of(const char *path, const char *target)
{
    static const struct {
        const char *prefix;
        enum tl_wait_kind kind;
    } nameless[] = {
        {"socket:", TL_WAIT_SOCKET},
        {"pipe:", TL_WAIT_PIPE},
        {"anon_inode:[eventfd]", TL_WAIT_CONDITION},
        {"anon_inode:[timerfd]", TL_WAIT_SLEEP},
        {"anon_inode:[signalfd]", TL_WAIT_SLEEP},
        {"anon_inode:[pidfd]", TL_WAIT_CHILD},
        {"anon_inode:[eventpoll]", TL_WAIT_POLL},
    };
    for (size_t i = 0; i < TL_COUNT_OF(nameless); i++)
        if (strncmp(target, nameless[i].prefix, strlen(nameless[i].prefix)) == 0)
            return nameless[i].kind;
    unsigned type = target[0] == '/' ? tl_file_type_of(path) : 0;
    if (S_ISREG(type) || S_ISDIR(type) || S_ISBLK(type))
        return TL_WAIT_DISK;
    return S_ISFIFO(type) ? TL_WAIT_PIPE : TL_WAIT_OTHER;
}

static struct descriptor look_up(uint32_t tid, int fd)
{
    struct descriptor descriptor = {0};
    char path[64];
    snprintf(path, sizeof path, "/proc/%u/fd/%d", tid, fd);
    if (readlink(path, descriptor.target, sizeof descriptor.target - 1) > 0)
        descriptor.kind = kind_of(path, descriptor.target);
    return descriptor;
}

/* A file is always ready, so anything else outranks it. */
static int rank_of(enum tl_wait_kind kind)
{
    return kind == TL_WAIT_DISK ? 1 : kind == TL_WAIT_UNKNOWN ? 0 : 2;
}

static void add_member(struct members *members, uint32_t tid, int fd)
{
    struct descriptor next = look_up(tid, fd), *chief = &members->chief;
    if (next.kind == TL_WAIT_SOCKET) {
        uint64_t inode = tl_target_socket_inode(next.target);
        TL_VECTOR_PUSH(&members->loop.sockets, (struct tl_loop_socket){fd, inode});
    } else if (rank_of(next.kind) > rank_of(chief->kind)) {
        *chief = next;
    } else if (rank_of(next.kind) == rank_of(chief->kind)) {
        chief->kind = next.kind == chief->kind ? chief->kind : TL_WAIT_POLL;
        chief->target[0] = '\0';
    }
}

static uint64_t hexadecimal_after(const char *line, const char *label)
{
    const char *at = strstr(line, label);
    return at ? strtoull(at + strlen(label), NULL, 16) : 0;
}

/* The list gives each member's inode, so sockets need no system call each. */
static bool list_epoll(const struct tl_descriptors *descriptors, uint32_t tid, int epoll_fd,
                       struct members *members)
{
    char line[256], buffer[8192]; /* stdio would read /proc a kilobyte at a time */
    snprintf(line, sizeof line, "/proc/%u/fdinfo/%d", tid, epoll_fd);
    FILE *file = fopen(line, "re");
    if (!file)
        return false;
    setvbuf(file, buffer, _IOFBF, sizeof buffer);
    int others[MOST_OTHER_MEMBERS];
    size_t other_count = 0;
    while (fgets(line, sizeof line, file)) {
        if (strncmp(line, "tfd:", strlen("tfd:")) != 0)
            continue;
        struct tl_loop_socket member = {(int)strtol(line + strlen("tfd:"), NULL, 10),
                                        hexadecimal_after(line, " ino:")};
        members->count++;
        if (member.inode && hexadecimal_after(line, " sdev:") == descriptors->socket_device)
            TL_VECTOR_PUSH(&members->loop.sockets, member);
        else if (other_count < MOST_OTHER_MEMBERS)
            others[other_count++] = member.fd;
    }
    fclose(file);
    if (!members->loop.sockets.count)
        for (size_t i = 0; i < other_count; i++)
            add_member(members, tid, others[i]);
    return true;
}

static void list_process(uint32_t tid, struct members *members)
{
    tl_task_ids fds = {0};
    tl_task_list_descriptors(tid, &fds);
    for (size_t i = 0; i < fds.count; i++)
        add_member(members, tid, (int)fds.items[i]);
    members->count = fds.count;
    members->loop.kind = TL_LOOP_PROCESS;
    TL_VECTOR_FREE(&fds);
}

/* Before Linux 6.2 the folder has no size, and only the last look can tell. */
static bool has_too_many_descriptors(const struct tl_known_loop *known)
{
    char path[32];
    struct stat folder;
    snprintf(path, sizeof path, "/proc/%u/fd", known->tid);
    bool has_size = stat(path, &folder) == 0 && folder.st_size;
    return (has_size ? (size_t)folder.st_size : known->count) > MOST_LISTED_MEMBERS;
}

/* An event loop also listens to pipes and counters of its own, so a socket outranks the rest.
 * Returns false if it was too soon to name the socket. */
static bool describe_members(struct tl_peers *peers, const struct tl_inspected *thread,
                             const struct members *members, struct tl_wait_cause *out)
{
    if (members->loop.sockets.count) {
        out->kind = TL_WAIT_SOCKET;
        return tl_loop_name_wait(peers, thread, &members->loop, out);
    }
    if (!members->count)
        out->kind = TL_WAIT_SLEEP;
    else if (members->chief.kind != TL_WAIT_UNKNOWN)
        out->kind = members->chief.kind;
    memcpy(out->object, members->chief.target, sizeof out->object);
    return true;
}

/* A first look at a small set comes only with a sleep, so it needs no allowance. */
static bool needs_allowance(const struct tl_inspected *thread, size_t member_count)
{
    return member_count > MOST_SMALL_SET || thread->look == TL_LOOK_REVIEW;
}

/* `fds` is NULL for an epoll instance. Returns false if it was too soon to look. */
static bool look_at_set(struct tl_descriptors *descriptors, const struct tl_inspected *thread,
                        struct tl_known_loop *known, const tl_descriptor_list *fds,
                        struct tl_wait_cause *out)
{
    struct tl_allowance *allowance = &descriptors->peers.allowance;
    struct members members = {.count = fds ? fds->count : 0,
                              .loop.kind = fds ? TL_LOOP_POLL : TL_LOOP_EPOLL};
    uint64_t started_ns;
    bool is_allowed = tl_allowance_start(allowance, thread, &started_ns);
    if (!is_allowed && needs_allowance(thread, fds ? fds->count : known->count))
        return false;
    bool is_huge = !fds && has_too_many_descriptors(known);
    if (!is_allowed && is_huge)
        return false;
    for (size_t i = 0; fds && i < fds->count; i++)
        add_member(&members, thread->tid, fds->items[i]);
    if (is_huge)
        list_process(thread->tid, &members);
    else if (!fds && !list_epoll(descriptors, thread->tid, known->fd, &members))
        return true;

    /* The table of TCP sockets is read before the list is paid for. Otherwise a list that takes the
     * whole allowance would never be followed by the table. */
    uint64_t listing_ns = tl_clock_read(CLOCK_THREAD_CPUTIME_ID) - started_ns;
    bool is_described = describe_members(&descriptors->peers, thread, &members, out);
    known->count = members.count;
    if (needs_allowance(thread, known->count))
        tl_allowance_pay(allowance, thread, tl_clock_read(CLOCK_THREAD_CPUTIME_ID) - listing_ns);
    TL_VECTOR_FREE(&members.loop.sockets);
    return is_described;
}

/* A ring does not say which descriptors it polls, so all of the process's sockets count. It is idle
 * only if they show that, and it has nothing else in flight, such as a read of a file. */
static bool describe_ring(struct tl_peers *peers, const struct tl_inspected *thread,
                          struct tl_ring_load load, const struct tl_loop *loop,
                          struct tl_wait_cause *out)
{
    if (loop->sockets.count) {
        out->kind = TL_WAIT_SOCKET;
        if (!tl_loop_name_wait(peers, thread, loop, out))
            return false;
    }
    bool is_listening = tl_text_has_prefix(out->object, TL_LISTENER_PREFIX);
    if (is_listening ? load.in_flight == (int64_t)load.polling : out->object[0])
        return true;
    out->kind = TL_WAIT_POLL;
    snprintf(out->object, sizeof out->object, "%s",
             load.polling || load.in_flight < 0 ? TL_UNCLEAR_PREFIX TL_RING_OPERATION
             : load.in_flight                   ? TL_RING_OPERATION
                                                : TL_NEW_WORK);
    return true;
}

static bool look_at_ring(struct tl_peers *peers, const struct tl_inspected *thread, int ring_fd,
                         struct tl_wait_cause *out)
{
    struct members members = {0};
    struct tl_ring_load load;
    uint64_t started_ns;
    if (!tl_allowance_start(&peers->allowance, thread, &started_ns))
        return false;
    bool is_known = tl_ring_load_read(thread->tid, ring_fd, &load);
    if (is_known && load.polling)
        list_process(thread->tid, &members);
    tl_allowance_pay(&peers->allowance, thread, started_ns);

    struct tl_inspected begun = *thread;
    begun.may_overdraw = true;
    bool is_described = !is_known || describe_ring(peers, &begun, load, &members.loop, out);
    TL_VECTOR_FREE(&members.loop.sockets);
    return is_described;
}

static struct tl_known_loop *find_loop(struct tl_descriptors *descriptors, uint32_t tid, int fd)
{
    struct tl_known_loop *known =
        &descriptors->loops[(tid + (uint32_t)fd * 67) % TL_COUNT_OF(descriptors->loops)];
    if (known->tid != tid || known->fd != fd)
        *known = (struct tl_known_loop){.tid = tid, .fd = fd};
    return known;
}

static bool is_idle_name(const char *name)
{
    return !name[0] || tl_text_has_prefix(name, TL_LISTENER_PREFIX);
}

static void cast_doubt(const char *former, struct tl_wait_cause *out)
{
    if (tl_text_has_prefix(former, TL_UNCLEAR_PREFIX))
        return;
    snprintf(out->object, sizeof out->object, TL_UNCLEAR_PREFIX "%.*s",
             (int)(sizeof out->object - sizeof TL_UNCLEAR_PREFIX),
             is_idle_name(former) ? "a peer" : former);
}

/* Is the loop idle, and without a peer that it could wait for between two looks? */
static bool is_quiet(const struct tl_wait_cause *cause)
{
    return !cause->has_peers && is_idle_name(cause->object);
}

/* A quiet loop stays idle for as long as a sleep that lasts would get a look. */
static bool is_outdated(const struct tl_known_loop *known, const struct tl_wait_cause *recalled,
                        unsigned slowdown)
{
    uint64_t now_ns = tl_clock_now(), age_ns = (now_ns - known->looked_ns) / slowdown;
    if (is_quiet(recalled))
        return age_ns > MOST_NAME_LIFE_NS && recalled->retry_ns > now_ns;
    uint64_t share_ns = (now_ns - known->first_looked_ns) / slowdown / NAME_LIFE_DIVISOR;
    return age_ns > TL_MIN(TL_MAX(share_ns, LEAST_NAME_LIFE_NS), MOST_NAME_LIFE_NS);
}

/* What was found last stands in, until there can be another look. */
static void recall(const struct tl_descriptors *descriptors, const struct tl_inspected *thread,
                   const struct tl_known_loop *known, struct tl_wait_cause *out)
{
    if (known->cause.kind != TL_WAIT_UNKNOWN) {
        out->kind = known->cause.kind;
        out->has_peers |= known->cause.has_peers;
        out->is_fleeting = known->cause.is_fleeting;
        memcpy(out->object, known->cause.object, sizeof out->object);
    }
    out->retry_ns =
        TL_MAX(tl_allowance_ready_ns(&descriptors->peers.allowance, TL_LOOK_LASTING), 1);
    if (known->tid && out->kind == TL_WAIT_SOCKET &&
        is_outdated(known, out, TL_MAX(thread->slowdown, 1)))
        cast_doubt(known->cause.object, out);
}

static struct tl_inspected slowed_for(const struct tl_known_loop *known, struct tl_inspected thread)
{
    thread.slowdown = TL_MAX(thread.slowdown, 1);
    if (thread.look == TL_LOOK_BRIEF && known->looked_ns && is_quiet(&known->cause))
        thread.slowdown *= QUIET_SLOWDOWN;
    return thread;
}

/* Looks that are spread evenly make a better sample than a burst that spends the allowance. */
static bool is_resting(const struct tl_known_loop *known, const struct tl_inspected *thread)
{
    return thread->look == TL_LOOK_BRIEF && known->was_costly &&
           tl_clock_now() < known->looked_ns + REST_NS * thread->slowdown;
}

static void remember(struct tl_known_loop *known, struct tl_wait_cause *cause, bool was_costly)
{
    cause->has_peers |= known->cause.has_peers;
    cause->is_fleeting = was_costly && !is_quiet(cause);
    known->cause = *cause;
    known->was_costly = was_costly;
    known->looked_ns = tl_clock_now();
    if (!known->first_looked_ns)
        known->first_looked_ns = known->looked_ns;
}

static void describe_set(struct tl_descriptors *descriptors, const struct tl_inspected *thread,
                         int epoll_fd, const tl_descriptor_list *fds, struct tl_wait_cause *out)
{
    struct tl_known_loop single = {0}, *known = &single;
    if (!fds || fds->count > 1)
        known = find_loop(descriptors, thread->tid, epoll_fd);
    struct tl_inspected slowed = slowed_for(known, *thread);
    const uint64_t *paid_until_ns = &descriptors->peers.allowance.paid_until_ns[thread->look];
    uint64_t before_ns = *paid_until_ns;
    if (is_resting(known, &slowed) || !look_at_set(descriptors, &slowed, known, fds, out)) {
        recall(descriptors, thread, known, out);
        return;
    }
    out->is_of_loop = known != &single && out->kind == TL_WAIT_SOCKET;
    remember(known, out, *paid_until_ns != before_ns);
}

void tl_descriptors_describe(struct tl_descriptors *descriptors, const struct tl_inspected *thread,
                             const tl_descriptor_list *fds, struct tl_wait_cause *out)
{
    describe_set(descriptors, thread, -1, fds, out);
}

void tl_descriptors_describe_epoll(struct tl_descriptors *descriptors,
                                   const struct tl_inspected *thread, int epoll_fd,
                                   struct tl_wait_cause *out)
{
    describe_set(descriptors, thread, epoll_fd, NULL, out);
}

void tl_descriptors_describe_ring(struct tl_descriptors *descriptors,
                                  const struct tl_inspected *thread, int ring_fd,
                                  struct tl_wait_cause *out)
{
    struct tl_known_loop *known = find_loop(descriptors, thread->tid, ring_fd);
    struct tl_inspected slowed = slowed_for(known, *thread);
    if (is_resting(known, &slowed) || !look_at_ring(&descriptors->peers, &slowed, ring_fd, out)) {
        recall(descriptors, thread, known, out);
        return;
    }
    out->is_of_loop = true;
    remember(known, out, true);
}

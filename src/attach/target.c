#include "attach/target.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PATIENCE_SECONDS = 10,
    READ_BYTES = 64 * 1024,
    MOST_CATALOG_BYTES = 256 * 1024 * 1024
};

static int patience_of(const struct tl_target *target)
{
    return target->patience_seconds ? target->patience_seconds : PATIENCE_SECONDS;
}

static int fail_socket(const struct tl_target *target, int code, struct tapline_error *error)
{
    switch (code) {
    case -EACCES:
    case -EPERM:
        return tl_fail(error, code, "no permission to attach to %s; run as its user or as root",
                       target->name);
    case -ENOENT:
        return tl_fail(error, code,
                       "%s is not attachable: it has ended, or its socket was deleted and only a "
                       "restart makes another",
                       target->name);
    case -ECONNREFUSED:
        return tl_fail(error, code,
                       "the socket of %s is stale: nothing listens there; 'tapline ps' lists the "
                       "live processes",
                       target->name);
    case -EAGAIN:
        return tl_fail(error, -ETIMEDOUT,
                       "%s did not answer in %d seconds; continue it if it is stopped",
                       target->name, patience_of(target));
    default:
        return tl_fail_system(error, code, "cannot talk to %s", target->name);
    }
}

/* libtapline also gives its socket .NET's name. Any other second name could be anywhere. Renaming a
 * file changes its time, so one name cannot pass for both. */
static bool has_only_own_names(const char *path, const struct stat *status)
{
    struct tl_ipc_name name;
    if (status->st_nlink != 2 || !tl_ipc_name_parse(basename(path), &name) ||
        name.kind != TL_TRACER_TAPLINE)
        return status->st_nlink == 1;
    name.kind = TL_TRACER_DOTNET;
    char folder[PATH_MAX], other_path[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s", (int)(basename(path) - path), path);
    struct stat other;
    return tl_ipc_name_format(&name, folder, other_path, sizeof other_path) &&
           lstat(other_path, &other) == 0 && other.st_dev == status->st_dev &&
           other.st_ino == status->st_ino &&
           memcmp(&other.st_ctim, &status->st_ctim, sizeof other.st_ctim) == 0;
}

/* A process could put a link in place of its socket, and so have us connect to a service that is
 * beyond its own rights. Without links, the path can only lead to a socket of that very name. */
static int locate_socket(const struct tl_target *target)
{
    int flags = O_PATH | O_CLOEXEC | (target->has_own_paths ? O_NOFOLLOW : 0);
    int file = open(target->sockets[target->kind], flags);
    struct stat status;
    if (file < 0 || !target->has_own_paths ||
        (fstat(file, &status) == 0 && S_ISSOCK(status.st_mode) &&
         has_only_own_names(target->sockets[target->kind], &status)))
        return file < 0 ? -errno : file;
    close(file);
    return -ENOTSOCK;
}

/* Goes through a descriptor, because a path into another root can be too long for an address. */
static int connect_to(int fd, const struct tl_target *target)
{
    int file = locate_socket(target);
    if (file < 0)
        return file;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d", file);
    int result = connect(fd, (struct sockaddr *)&address, sizeof address) == 0 ? 0 : -errno;
    close(file);
    return result;
}

static uint32_t peer_pid(int fd)
{
    struct ucred peer = {0};
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return (uint32_t)peer.pid;
}

static int open_connection(const struct tl_target *target, int flags, struct tapline_error *error)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0);
    if (fd < 0)
        return fail_socket(target, -errno, error);
    struct timeval patience = {.tv_sec = patience_of(target)};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);

    int result = connect_to(fd, target);
    if (result < 0)
        result = fail_socket(target, result, error);
    else if (target->pid && peer_pid(fd) != target->pid) /* anyone can make a socket in /tmp */
        result = tl_fail(error, -EPERM, "the socket named for %s belongs to process %" PRIu32,
                         target->name, peer_pid(fd));
    if (result < 0)
        close(fd);
    return result < 0 ? result : fd;
}

static int send_request(const struct tl_target *target, struct tl_bytes *request, int flags,
                        struct tapline_error *error)
{
    int result = tl_ipc_finish(request);
    if (result == -EMSGSIZE)
        return tl_fail(error, result, "a request holds at most 64 KB; name fewer providers");
    if (result < 0)
        return tl_fail_memory(error);
    int fd = open_connection(target, flags, error);
    /* A server that has hung up already may have left its reason to be read. */
    if (fd < 0 || send(fd, request->data, request->size, MSG_NOSIGNAL) >= 0 || errno == EPIPE)
        return fd;
    result = fail_socket(target, -errno, error);
    close(fd);
    return result;
}

int tl_target_send(const struct tl_target *target, struct tl_bytes *request,
                   struct tapline_error *error)
{
    return send_request(target, request, 0, error);
}

int tl_target_send_now(const struct tl_target *target, struct tl_bytes *request)
{
    return send_request(target, request, SOCK_NONBLOCK, NULL);
}

/* Appends up to `size` bytes and returns how many: 0 at the end of the connection. */
static int receive(int fd, struct tl_bytes *bytes, size_t size)
{
    uint8_t *at = tl_bytes_reserve(bytes, size);
    ssize_t count = at ? TEMP_FAILURE_RETRY(recv(fd, at, size, 0)) : -1;
    if (count < 0)
        return at ? -errno : -ENOMEM;
    bytes->size += (size_t)count;
    return (int)count;
}

static int fail_refusal(const struct tl_target *target, struct tl_scan payload,
                        struct tapline_error *error)
{
    uint32_t status = tl_scan_u32(&payload);
    if (status == TL_IPC_UNKNOWN_COMMAND)
        return tl_fail(error, -ENOSYS, "%s does not know this request", target->name);
    if (status == TL_IPC_ACCESS_DENIED)
        return fail_socket(target, -EACCES, error);
    struct tl_arena arena = {0};
    const char *reason = tl_ipc_take_string(&payload, &arena);
    if (reason[0])
        tl_fail(error, -EIO, "%s refused: %s", target->name, reason);
    else
        tl_fail(error, -EIO,
                "%s refused with status 0x%08" PRIx32 "; it may be ending, or have 64 sessions",
                target->name, status);
    tl_arena_free(&arena);
    return -EIO;
}

static int receive_reply(const struct tl_target *target, int fd, struct tl_bytes *bytes,
                         struct tl_scan *payload, struct tapline_error *error)
{
    struct tl_ipc_message reply;
    int missing;
    /* The socket's own timeout would start anew with each byte. */
    uint64_t deadline_ns = tl_clock_now() + (uint64_t)patience_of(target) * TL_SECOND;
    for (bytes->size = 0; (missing = tl_ipc_parse(bytes, &reply)) > 0;) {
        int count = bytes->size && tl_clock_now() > deadline_ns
                        ? -EAGAIN
                        : receive(fd, bytes, (size_t)missing);
        if (count <= 0)
            return fail_socket(target, count ? count : -ECONNRESET, error);
    }
    if (missing < 0)
        return tl_fail(error, missing, "%s does not speak the diagnostics protocol", target->name);
    *payload = reply.payload;
    return reply.command == TL_IPC_OK ? 0 : fail_refusal(target, reply.payload, error);
}

int tl_target_ask(const struct tl_target *target, struct tl_bytes *message, struct tl_scan *reply,
                  struct tapline_error *error)
{
    int fd = tl_target_send(target, message, error);
    int result = fd < 0 ? fd : receive_reply(target, fd, message, reply, error);
    if (fd >= 0 && result < 0)
        close(fd);
    return result < 0 ? result : fd;
}

static int ask_for_list(const struct tl_target *target, struct tapline_error *error)
{
    struct tl_bytes message = {0};
    tl_ipc_begin(&message, TL_IPC_LIST);
    int fd = tl_target_ask(target, &message, &(struct tl_scan){0}, error);
    tl_bytes_free(&message);
    return fd;
}

int tl_target_list(const struct tl_target *target, struct tl_catalog *catalog,
                   struct tapline_error *error)
{
    int fd = ask_for_list(target, error);
    if (fd < 0)
        return fd;
    struct tl_bytes bytes = {0};
    int result;
    do
        result = bytes.size > MOST_CATALOG_BYTES ? -EMSGSIZE : receive(fd, &bytes, READ_BYTES);
    while (result > 0);
    if (result == 0)
        result = tl_catalog_parse(bytes.data, bytes.size, catalog);
    tl_bytes_free(&bytes);
    close(fd);
    return result < 0 ? fail_socket(target, result, error) : 0;
}

/* A socket can have any name, so only its answer tells who is behind it. */
static int find_by_path(const char *path, struct tl_target *target, struct tapline_error *error)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return tl_fail_system(error, -errno, "cannot attach to %s", path);
    if (!S_ISSOCK(status.st_mode))
        return tl_fail(error, -ENOTSOCK,
                       "%s is not a socket; give a process's id or name, or its diagnostics socket",
                       path);
    snprintf(target->name, sizeof target->name, "%s", basename(path));
    snprintf(target->sockets[TL_TRACER_TAPLINE], PATH_MAX, "%s", path);
    int fd = ask_for_list(target, error);
    if (fd == -ENOSYS) {
        target->kind = TL_TRACER_DOTNET;
        target->sockets[TL_TRACER_TAPLINE][0] = '\0';
        snprintf(target->sockets[TL_TRACER_DOTNET], PATH_MAX, "%s", path);
        fd = open_connection(target, 0, error);
    }
    if (fd < 0)
        return fd;
    target->pid = peer_pid(fd);
    close(fd);
    return 0;
}

/* Leaves the one process of that name first in the list. */
static int find_by_name(const char *name, struct tl_attachables *processes,
                        struct tapline_error *error)
{
    int result = tl_attachables_list(processes, error);
    struct tl_attachable *items = processes->all.items;
    struct tl_bytes pids = {0};
    size_t count = 0;
    for (size_t i = 0; i < processes->all.count; i++)
        if (result == 0 && tl_attachable_is_named(&items[i], name)) {
            tl_bytes_printf(&pids, " %" PRIu32, items[i].pid);
            items[count++] = items[i];
        }
    if (result == 0 && count == 0)
        result = tl_fail(error, -ESRCH,
                         "no such process: none named '%s' can be attached to; 'tapline ps' lists "
                         "those that can",
                         name);
    if (count > 1)
        result = tl_fail(error, -EINVAL, "%zu processes are named '%s'; give one of their ids:%s",
                         count, name, tl_bytes_string(&pids));
    tl_bytes_free(&pids);
    return result;
}

void tl_target_aim(struct tl_target *target, const struct tl_attachable *process)
{
    bool is_dotnet = process->sockets[TL_TRACER_DOTNET] && !process->sockets[TL_TRACER_TAPLINE];
    *target = (struct tl_target){.kind = is_dotnet ? TL_TRACER_DOTNET : TL_TRACER_TAPLINE};
    target->pid = process->pid;
    target->found_ns = tl_clock_read(CLOCK_BOOTTIME);
    target->has_own_paths = true;
    snprintf(target->name, sizeof target->name, "%s", process->name);
    for (int kind = 0; kind < TL_TRACER_KINDS; kind++)
        if (process->sockets[kind])
            snprintf(target->sockets[kind], PATH_MAX, "%s", process->sockets[kind]);
}

static int find(const char *text, bool includes_silent, struct tl_target *target,
                struct tapline_error *error)
{
    *target = (struct tl_target){.found_ns = tl_clock_read(CLOCK_BOOTTIME)};
    struct stat status;
    uint64_t pid;
    bool is_pid = tl_text_to_unsigned(text, 10, &pid) && pid <= UINT32_MAX;
    if (strchr(text, '/') || (!is_pid && stat(text, &status) == 0 && S_ISSOCK(status.st_mode)))
        return find_by_path(text, target, error);

    struct tl_attachables processes = {.includes_silent = includes_silent};
    int result = is_pid ? tl_attachables_add(&processes, (uint32_t)pid, error)
                        : find_by_name(text, &processes, error);
    if (result == 0)
        tl_target_aim(target, processes.all.items);
    tl_attachables_free(&processes);
    return result;
}

int tl_target_find(const char *text, struct tl_target *target, struct tapline_error *error)
{
    return find(text, false, target, error);
}

int tl_target_find_any(const char *text, struct tl_target *target, struct tapline_error *error)
{
    int result = find(text, false, target, error);
    bool may_be_silent = result == -ESRCH || result == -ENOTCONN || result == -ENAMETOOLONG;
    return may_be_silent ? find(text, true, target, error) : result;
}

unsigned long tl_target_dotnet_version(const struct tl_target *target)
{
    enum {
        STRINGS = 5 /* the command line, system, architecture, assembly and version */
    };
    struct tl_bytes message = {0};
    struct tl_arena arena = {0};
    struct tl_scan reply;
    const char *version = NULL;
    tl_ipc_begin(&message, TL_IPC_PROCESS_INFO_2);
    int connection = tl_target_ask(target, &message, &reply, NULL);
    if (connection >= 0) {
        close(connection);
        tl_scan_take(&reply, sizeof(uint64_t) + sizeof(struct tapline_guid));
        for (int i = 0; i < STRINGS; i++)
            version = tl_ipc_take_string(&reply, &arena);
    }
    unsigned long major = version ? strtoul(version, NULL, 10) : 0;
    tl_arena_free(&arena);
    tl_bytes_free(&message);
    return major;
}

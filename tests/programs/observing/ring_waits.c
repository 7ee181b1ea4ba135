/* Waits in an io_uring for 300 ms, with the operations in flight that its argument names: "none",
 * "timer", "accept", "accept,timer" or "recv". It prints the port that it listens on or asks.
 * Its status is 77 if it may have no ring. */
#include <linux/io_uring.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static int listen_on(struct sockaddr_in *address)
{
    *address = (struct sockaddr_in){AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    bool is_listening =
        bind(fd, (struct sockaddr *)address, sizeof *address) == 0 &&
        getsockname(fd, (struct sockaddr *)address, &(socklen_t){sizeof *address}) == 0 &&
        listen(fd, 1) == 0;
    return is_listening ? fd : -1;
}

/* The listener never accepts. It is not ours in the end, so that we look like a pure client. */
static int ask(const struct sockaddr_in *address, int listener)
{
    int fd = socket(AF_INET, SOCK_STREAM, 0), ends[2];
    if (connect(fd, (const struct sockaddr *)address, sizeof *address) < 0 ||
        write(fd, "?", 1) != 1 || pipe(ends) < 0)
        return -1;
    if (fork() == 0) {
        close(ends[1]);
        _exit(read(ends[0], ends, 1) != 0);
    }
    close(listener);
    return fd;
}

int main(int count, char **words)
{
    struct io_uring_params parameters = {0};
    int ring = (int)syscall(SYS_io_uring_setup, 4, &parameters);
    if (ring < 0 || !(parameters.features & IORING_FEAT_EXT_ARG))
        return 77;
    if (count != 2)
        return 2;
    char *queue = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
    struct io_uring_sqe *entries =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);
    struct sockaddr_in address;
    int listener = listen_on(&address);
    if (queue == MAP_FAILED || entries == MAP_FAILED || listener < 0)
        return 1;

    struct __kernel_timespec hour = {.tv_sec = 3600}, timeout = {.tv_nsec = 300000000};
    unsigned queued = 0;
    char answer;
    if (strstr(words[1], "timer"))
        entries[queued++] =
            (struct io_uring_sqe){IORING_OP_TIMEOUT, .addr = (uintptr_t)&hour, .len = 1};
    if (strstr(words[1], "accept"))
        entries[queued++] = (struct io_uring_sqe){IORING_OP_ACCEPT, .fd = listener};
    if (strstr(words[1], "recv"))
        entries[queued++] = (struct io_uring_sqe){IORING_OP_RECV, .fd = ask(&address, listener),
                                                  .addr = (uintptr_t)&answer, .len = 1};
    for (unsigned i = 0; i < queued; i++)
        ((unsigned *)(void *)(queue + parameters.sq_off.array))[i] = i;
    *(unsigned *)(void *)(queue + parameters.sq_off.tail) = queued;

    struct io_uring_getevents_arg until = {.ts = (uintptr_t)&timeout};
    syscall(SYS_io_uring_enter, ring, queued, 1, IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG,
            &until, sizeof until);
    printf("%u\n", ntohs(address.sin_port));
    return 0;
}

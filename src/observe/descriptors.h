/* Finds the kind of a wait on another process's descriptors, and names the file or the peer. */
#ifndef TL_OBSERVE_DESCRIPTORS_H
#define TL_OBSERVE_DESCRIPTORS_H

#include "observe/peers.h"

typedef TL_VECTOR(int) tl_descriptor_list;

/* What an event loop was last found to wait for. That stands in while it is too soon to look. */
struct tl_known_loop {
    uint32_t tid;
    int fd;       /* of the epoll instance or the io_uring, or -1 for poll() and select() */
    size_t count; /* of its descriptors */
    struct tl_wait_cause cause; /* with `has_peers` if it ever had any */
    bool was_costly;            /* the last look took some of an allowance */
    uint64_t first_looked_ns;
    uint64_t looked_ns;
};

struct tl_descriptors {
    struct tl_peers peers;
    uint64_t socket_device; /* the device that all sockets' inodes are on */
    struct tl_known_loop loops[256];
};

/* It must be zeroed. */
void tl_descriptors_init(struct tl_descriptors *descriptors);
void tl_descriptors_free(struct tl_descriptors *descriptors);

/* These set the cause's kind and object, as far as the descriptors still exist. */
void tl_descriptors_describe(struct tl_descriptors *descriptors, const struct tl_inspected *thread,
                             const tl_descriptor_list *fds, struct tl_wait_cause *out);
void tl_descriptors_describe_epoll(struct tl_descriptors *descriptors,
                                   const struct tl_inspected *thread, int epoll_fd,
                                   struct tl_wait_cause *out);
void tl_descriptors_describe_ring(struct tl_descriptors *descriptors,
                                  const struct tl_inspected *thread, int ring_fd,
                                  struct tl_wait_cause *out);

/* Returns the S_IFMT bits of a file's mode, or 0. It does not wait for a remote file system. */
unsigned tl_file_type_of(const char *path);

#endif

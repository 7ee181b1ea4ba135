/* Reads what /proc tells of the operations that are in flight on another process's io_uring. */
#ifndef TL_OBSERVE_IO_URING_H
#define TL_OBSERVE_IO_URING_H

#include <stdbool.h>
#include <stdint.h>

struct tl_ring_load {
    /* Submissions less completions. An operation that completes many times makes it too low. */
    int32_t in_flight;

    /* Those that wait for a descriptor to become ready. The kernel does not say for which. */
    uint32_t polling;
};

/* Returns false if `fd` is no ring, or the kernel does not tell. */
bool tl_ring_load_read(uint32_t tid, int fd, struct tl_ring_load *out);

#endif

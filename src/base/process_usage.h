/* How much memory and how many descriptors a process has, according to /proc. */
#ifndef TL_BASE_PROCESS_USAGE_H
#define TL_BASE_PROCESS_USAGE_H

#include <stdint.h>

struct tl_process_memory {
    uint64_t resident_bytes;
    uint64_t anonymous_bytes; /* the resident bytes that no file backs */
};

/* A `pid` of 0 means the calling process. Gives zeros if the figures cannot be read, as when
 * another process's first thread has ended. */
struct tl_process_memory tl_process_memory_read(uint32_t pid);

/* Counts those of this process's first thread, or returns a negative errno value. The count
 * includes the descriptor that reads the list, unless the caller has a table of its own. */
int tl_process_count_descriptors(void);

#endif

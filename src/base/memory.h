/* Memory for the containers.
 *
 * Blocks of TL_MEMORY_PAGED_BYTES or more come straight from the kernel. A container that starts
 * at that size therefore never takes a malloc lock, which a thread waiting for us may hold. */
#ifndef TL_BASE_MEMORY_H
#define TL_BASE_MEMORY_H

#include <stddef.h>

#ifdef TL_SANITIZE /* nothing is paged then, and each byte of the heap is dear */
#define TL_MEMORY_PAGED_BYTES ((size_t)4096)
#else
#define TL_MEMORY_PAGED_BYTES ((size_t)64 * 1024)
#endif

/* The size to ask for, and to free, for a struct that must keep off the heap too. */
#define TL_MEMORY_OFF_HEAP(object) (sizeof(object) + TL_MEMORY_PAGED_BYTES)

/* Like realloc() for a block that grows (NULL and 0 to start one); the new bytes are zero. */
void *tl_memory_grow(void *block, size_t old_size, size_t new_size);

void tl_memory_free(void *block, size_t size);

#endif

/* Keeps the kernel's symbols in a file from one recording to the next, since listing them costs the
 * kernel tens of milliseconds. The file is in memory, is this user's alone, and counts only for the
 * same boot and the same modules. */
#ifndef TL_REMOTE_KERNEL_CACHE_H
#define TL_REMOTE_KERNEL_CACHE_H

#include "unwind/elf_symbols.h"

/* Zeroed, it is empty. A recording meets few of the symbols, so the file is mapped, not read. */
struct tl_kernel_cache {
    struct tl_elf_symbols symbols; /* they point into the mapping */
    void *mapping;
    size_t size;
};

/* Fills an empty cache, or returns false and leaves it empty. */
bool tl_kernel_cache_open(struct tl_kernel_cache *cache);
void tl_kernel_cache_close(struct tl_kernel_cache *cache);

/* Makes `symbols` point into the aligned contents of a file. False if those are of another kernel,
 * or malformed. The functions are not looked at, so one's name may still lie outside the names. */
bool tl_kernel_cache_parse(uint8_t *bytes, size_t size, uint64_t kernel,
                           struct tl_elf_symbols *symbols);

/* Does nothing if there is no place for the file. */
void tl_kernel_cache_store(const struct tl_elf_symbols *symbols);

#endif

/* The running kernel's functions, from /proc/kallsyms. */
#ifndef TL_REMOTE_KERNEL_SYMBOLS_H
#define TL_REMOTE_KERNEL_SYMBOLS_H

#include "unwind/elf_symbols.h"

/* Reads text in that file's format. The symbols stay empty if it shows no addresses. */
void tl_kernel_symbols_read(struct tl_elf_symbols *symbols, const char *path);

/* Returns the name of the function at that address, or NULL. The symbols may be from the cache. */
const char *tl_kernel_name_at(const struct tl_elf_symbols *symbols, uint64_t address);

#endif

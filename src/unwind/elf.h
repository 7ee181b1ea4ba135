/* What the library reads of ELF: build ids, and the functions in a file. It cannot use elfutils,
 * because it links libc alone and must stay off malloc's heap. */
#ifndef TL_UNWIND_ELF_H
#define TL_UNWIND_ELF_H

#include "base/bytes.h"

#include <elf.h>

struct tl_build_id {
    uint8_t size; /* 0: the module has none */
    uint8_t bytes[32];
};

/* These two are async-signal-safe. */
bool tl_elf_header_is_usable(const Elf64_Ehdr *header);

/* Copies the build id out of a segment of notes and returns where it was, or NULL. */
const uint8_t *tl_build_id_find(const void *notes, size_t size, uint64_t alignment,
                                struct tl_build_id *id);

/* The start of a .eh_frame_hdr section as linkers write it. The entries follow, sorted. */
struct tl_eh_header {
    uint8_t version;
    uint8_t encodings[3];
    int32_t eh_frame;
    uint32_t entry_count;
};

/* Both are offsets from the header. */
struct tl_eh_entry {
    int32_t function;
    int32_t description;
};

bool tl_eh_header_is_usable(const struct tl_eh_header *header);

/* Addresses are the file's own. */
struct tl_elf_function {
    uint64_t start;
    uint32_t size;
    uint32_t name; /* an offset in `names`; 0 if only the unwind table knows of the function */
};

/* Zeroed, it is empty. */
struct tl_elf_functions {
    struct tl_bytes sorted; /* struct tl_elf_function; none overlap */
    struct tl_bytes names;
};

/* Reads the functions of the file, which must have this build id. Takes no lock. Fails with -ESTALE
 * for another build, -ENOEXEC, -ENOMEM or the error from opening it, and then leaves none. */
int tl_elf_functions_read(struct tl_elf_functions *functions, const char *path,
                          const struct tl_build_id *id);

void tl_elf_functions_free(struct tl_elf_functions *functions);

/* Returns the function that holds the address, or NULL. */
const struct tl_elf_function *tl_elf_function_at(const struct tl_elf_functions *functions,
                                                 uint64_t address);

/* "" if it has none. */
const char *tl_elf_function_name(const struct tl_elf_functions *functions,
                                 const struct tl_elf_function *function);

#endif

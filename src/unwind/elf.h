/* What the library reads of ELF: notes, and the functions in a file. It cannot use elfutils,
 * because it links libc alone and must stay off malloc's heap. */
#ifndef TL_UNWIND_ELF_H
#define TL_UNWIND_ELF_H

#include "base/bytes.h"
#include "base/scan.h"

#include <elf.h>

struct tl_build_id {
    uint8_t size; /* 0: the module has none */
    uint8_t bytes[32];
};

/* These three are async-signal-safe. */
bool tl_elf_header_is_usable(const Elf64_Ehdr *header);

/* Returns the contents of a note, or a failed scan. `notes` are the bytes of `segment`. */
struct tl_scan tl_elf_note_find(const Elf64_Phdr *segment, struct tl_scan notes, const char *owner,
                                uint32_t type);

/* Copies the build id out of those, and returns where it was, or NULL. */
const uint8_t *tl_build_id_find(const Elf64_Phdr *segment, struct tl_scan notes,
                                struct tl_build_id *id);

/* The start of a .eh_frame_hdr section as linkers write it. The entries follow, sorted. */
struct tl_frame_table {
    uint8_t version;
    uint8_t encodings[3];
    int32_t eh_frame;
    uint32_t entry_count;
};

/* Both are offsets from the header. */
struct tl_frame_table_entry {
    int32_t function;
    int32_t description;
};

bool tl_frame_table_is_usable(const struct tl_frame_table *header);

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

/* Files are read, never mapped: one that is overwritten meanwhile must not raise SIGBUS. */
#include "unwind/elf.h"

#include "base/heap.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

bool tl_elf_header_is_usable(const Elf64_Ehdr *header)
{
    return memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
           header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_ident[EI_DATA] == ELFDATA2LSB &&
           header->e_phentsize == sizeof(Elf64_Phdr);
}

bool tl_frame_table_is_usable(const struct tl_frame_table *header)
{
    /* Four bytes each: relative to the field, unsigned, and relative to the header. */
    return header->version == 1 && memcmp(header->encodings, "\x1b\x03\x3b", 3) == 0;
}

struct tl_scan tl_elf_note_find(const Elf64_Phdr *segment, struct tl_scan notes, const char *owner,
                                uint32_t type)
{
    uint64_t unit = segment->p_align == 8 ? 8 : 4;
    while (tl_scan_left(&notes)) {
        uint32_t name_size = tl_scan_u32(&notes);
        uint32_t size = tl_scan_u32(&notes);
        bool has_type = tl_scan_u32(&notes) == type;
        const uint8_t *name = tl_scan_take(
            &notes, tl_round_up(sizeof(Elf64_Nhdr) + name_size, unit) - sizeof(Elf64_Nhdr));
        struct tl_scan padded = tl_scan_part(&notes, tl_round_up(size, unit));
        if (name && has_type && name_size == strlen(owner) + 1 &&
            memcmp(name, owner, name_size) == 0)
            return tl_scan_part(&padded, size);
    }
    tl_scan_fail(&notes);
    return notes;
}

const uint8_t *tl_build_id_find(const Elf64_Phdr *segment, struct tl_scan notes,
                                struct tl_build_id *id)
{
    struct tl_scan note = tl_elf_note_find(segment, notes, "GNU", NT_GNU_BUILD_ID);
    if (note.failed || tl_scan_left(&note) > sizeof id->bytes)
        return NULL;
    id->size = (uint8_t)tl_scan_left(&note);
    memcpy(id->bytes, note.at, id->size);
    return note.at;
}

struct reading {
    int file;
    uint64_t file_size;
    Elf64_Ehdr header;
    struct tl_bytes headers; /* of the segments, and then of the sections */
    struct tl_bytes part;
    struct tl_bytes found;   /* struct tl_elf_function */
    struct tl_heap by_start; /* of `found`; among equal starts, the best name comes first */
};

/* Leaves `to` empty unless the file has all of the part. */
static void read_part(const struct reading *reading, uint64_t offset, uint64_t size,
                      struct tl_bytes *to)
{
    to->size = 0;
    if (offset <= reading->file_size && size <= reading->file_size - offset &&
        tl_bytes_keep_off_heap(to) && tl_bytes_reserve(to, size) &&
        pread(reading->file, to->data, size, (off_t)offset) == (ssize_t)size)
        to->size = size;
}

static void add(struct reading *reading, struct tl_elf_function function, uint64_t demerit)
{
    uint64_t index = TL_BYTES_COUNT(&reading->found, struct tl_elf_function);
    tl_bytes_append(&reading->found, &function, sizeof function);
    if (!reading->found.failed)
        tl_heap_push(&reading->by_start, function.start, demerit << 32 | index);
}

/* A stripped file still says where each function starts. It ends where the next one does. */
static void add_unwind_table(struct reading *reading, const Elf64_Phdr *segment, uint64_t code_end)
{
    read_part(reading, segment->p_offset, segment->p_filesz, &reading->part);
    const struct tl_frame_table *header = TL_BYTES_ITEMS(&reading->part, struct tl_frame_table);
    if (reading->part.size < sizeof *header || !tl_frame_table_is_usable(header) ||
        header->entry_count >
            (reading->part.size - sizeof *header) / sizeof(struct tl_frame_table_entry))
        return;
    const struct tl_frame_table_entry *entries = (const void *)(header + 1);
    for (size_t i = 0; i < header->entry_count; i++) {
        uint64_t start = segment->p_vaddr + (uint64_t)entries[i].function;
        if (start < code_end)
            add(reading, (struct tl_elf_function){start, (uint32_t)(code_end - start), 0},
                UINT32_MAX);
    }
}

static int read_segments(struct reading *reading, const struct tl_build_id *wanted)
{
    read_part(reading, reading->header.e_phoff, reading->header.e_phnum * sizeof(Elf64_Phdr),
              &reading->headers);
    const Elf64_Phdr *segments = TL_BYTES_ITEMS(&reading->headers, Elf64_Phdr);
    struct tl_build_id id = {0};
    uint64_t code_end = 0;
    for (size_t i = 0; i < TL_BYTES_COUNT(&reading->headers, Elf64_Phdr); i++) {
        const Elf64_Phdr *segment = &segments[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
            code_end = segment->p_vaddr + segment->p_memsz;
        } else if (segment->p_type == PT_GNU_EH_FRAME) {
            add_unwind_table(reading, segment, code_end);
        } else if (segment->p_type == PT_NOTE && !id.size) {
            read_part(reading, segment->p_offset, segment->p_filesz, &reading->part);
            tl_build_id_find(segment, tl_scan_of(reading->part.data, reading->part.size), &id);
        }
    }
    return id.size == wanted->size && memcmp(id.bytes, wanted->bytes, id.size) == 0 ? 0 : -ESTALE;
}

static void add_symbols(struct reading *reading, const struct tl_bytes *names)
{
    const Elf64_Sym *symbols = TL_BYTES_ITEMS(&reading->part, Elf64_Sym);
    for (size_t i = 0; i < TL_BYTES_COUNT(&reading->part, Elf64_Sym); i++) {
        const Elf64_Sym *symbol = &symbols[i];
        if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_shndx == SHN_UNDEF ||
            !symbol->st_size || symbol->st_size > UINT32_MAX || symbol->st_name >= names->size)
            continue;
        /* Of aliases such as malloc and __libc_malloc, people know the plainer one. */
        const char *name = (const char *)names->data + symbol->st_name;
        add(reading,
            (struct tl_elf_function){symbol->st_value, (uint32_t)symbol->st_size, symbol->st_name},
            TL_MIN(strspn(name, "_"), 15U) << 16 | strnlen(name, UINT16_MAX));
    }
}

static void read_symbols(struct reading *reading, struct tl_bytes *names)
{
    read_part(reading, reading->header.e_shoff, reading->header.e_shnum * sizeof(Elf64_Shdr),
              &reading->headers);
    const Elf64_Shdr *sections = TL_BYTES_ITEMS(&reading->headers, Elf64_Shdr);
    size_t count = TL_BYTES_COUNT(&reading->headers, Elf64_Shdr);
    const Elf64_Shdr *table = NULL;
    for (size_t i = 0; i < count; i++)
        if (sections[i].sh_type == SHT_SYMTAB || (sections[i].sh_type == SHT_DYNSYM && !table))
            table = &sections[i];
    if (!table || table->sh_link >= count)
        return;
    read_part(reading, sections[table->sh_link].sh_offset, sections[table->sh_link].sh_size, names);
    if (!names->size || names->data[names->size - 1] != '\0')
        return;
    read_part(reading, table->sh_offset, table->sh_size, &reading->part);
    add_symbols(reading, names);
}

/* A named function hides whatever starts within it; a nameless one ends where the next starts. */
static void sort_found(struct reading *reading, struct tl_bytes *sorted)
{
    struct tl_elf_function *last = NULL;
    for (const struct tl_heap_entry *top; (top = tl_heap_top(&reading->by_start));
         tl_heap_pop(&reading->by_start)) {
        struct tl_elf_function next =
            TL_BYTES_ITEMS(&reading->found, struct tl_elf_function)[(uint32_t)top->value];
        if (last && next.start - last->start < last->size) {
            if (last->name || next.start == last->start)
                continue;
            last->size = (uint32_t)(next.start - last->start);
        }
        if ((last = tl_bytes_extend(sorted, sizeof next)))
            *last = next;
    }
}

static int read_file(struct reading *reading, const struct tl_build_id *id,
                     struct tl_elf_functions *functions)
{
    struct stat status;
    if (fstat(reading->file, &status) < 0 || !S_ISREG(status.st_mode) ||
        pread(reading->file, &reading->header, sizeof(Elf64_Ehdr), 0) != sizeof(Elf64_Ehdr) ||
        !tl_elf_header_is_usable(&reading->header))
        return -ENOEXEC;
    reading->file_size = (uint64_t)status.st_size;
    if (!tl_bytes_keep_off_heap(&reading->found) ||
        !tl_bytes_keep_off_heap(&reading->by_start.entries) ||
        !tl_bytes_keep_off_heap(&functions->sorted))
        return -ENOMEM;
    int result = read_segments(reading, id);
    if (result < 0)
        return result;
    read_symbols(reading, &functions->names);
    sort_found(reading, &functions->sorted);
    return reading->found.failed || reading->by_start.entries.failed || functions->sorted.failed
               ? -ENOMEM
               : 0;
}

int tl_elf_functions_read(struct tl_elf_functions *functions, const char *path,
                          const struct tl_build_id *id)
{
    struct reading reading = {.file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)};
    if (reading.file < 0)
        return -errno;
    int result = read_file(&reading, id, functions);
    close(reading.file);
    tl_bytes_free(&reading.headers);
    tl_bytes_free(&reading.part);
    tl_bytes_free(&reading.found);
    tl_heap_free(&reading.by_start);
    if (result < 0)
        tl_elf_functions_free(functions);
    return result;
}

void tl_elf_functions_free(struct tl_elf_functions *functions)
{
    tl_bytes_free(&functions->sorted);
    tl_bytes_free(&functions->names);
}

const struct tl_elf_function *tl_elf_function_at(const struct tl_elf_functions *functions,
                                                 uint64_t address)
{
    const struct tl_elf_function *all = TL_BYTES_ITEMS(&functions->sorted, struct tl_elf_function);
    size_t low = 0;
    for (size_t high = TL_BYTES_COUNT(&functions->sorted, struct tl_elf_function); low < high;) {
        size_t middle = low + (high - low) / 2;
        if (address < all[middle].start)
            high = middle;
        else if (address - all[middle].start >= all[middle].size)
            low = middle + 1;
        else
            return &all[middle];
    }
    return NULL;
}

const char *tl_elf_function_name(const struct tl_elf_functions *functions,
                                 const struct tl_elf_function *function)
{
    return function->name ? (const char *)functions->names.data + function->name : "";
}

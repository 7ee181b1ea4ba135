#include "remote/kernel_symbols.h"

#include <stdio.h>
#include <stdlib.h>

/* The file gives no sizes. Code further than this from a symbol was loaded after it was read. */
#define MOST_FUNCTION_BYTES (UINT32_C(128) << 10)

/* Of aliases, the first to be listed sorts last, and is the one that is kept. */
static int compare_symbols(const void *a, const void *b)
{
    const struct tl_elf_symbol *first = a;
    const struct tl_elf_symbol *second = b;
    if (first->start != second->start)
        return first->start < second->start ? -1 : 1;
    return (first->name < second->name) - (first->name > second->name);
}

/* ffffffffc0a01230 t ext4_readdir	[ext4]
 * Returns false if the kernel hides its addresses. */
static bool add_line(struct tl_elf_symbols *symbols, const char *line)
{
    char *rest;
    uint64_t address = strtoull(line, &rest, 16);
    if (strnlen(rest, 4) < 4 || !strchr("tTwW", rest[1]))
        return true;
    if (address)
        TL_VECTOR_PUSH(&symbols->functions, (struct tl_elf_symbol){address, MOST_FUNCTION_BYTES,
                                                                   (uint32_t)symbols->names.size});
    tl_bytes_append(&symbols->names, rest + 3, strcspn(rest + 3, " \t\n"));
    tl_bytes_u8(&symbols->names, '\0');
    return address;
}

void tl_kernel_symbols_read(struct tl_elf_symbols *symbols, const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    tl_bytes_u8(&symbols->names, '\0');
    char line[1024];
    while (fgets(line, sizeof line, file) && add_line(symbols, line))
        continue;
    fclose(file);

    tl_elf_symbol_list *list = &symbols->functions;
    list->count = symbols->names.failed ? 0 : list->count;
    TL_VECTOR_SORT(list, compare_symbols);
    for (size_t i = 0; i + 1 < list->count; i++)
        list->items[i].size =
            (uint32_t)TL_MIN(list->items[i + 1].start - list->items[i].start, MOST_FUNCTION_BYTES);
}

const char *tl_kernel_name_at(const struct tl_elf_symbols *symbols, uint64_t address)
{
    const struct tl_elf_symbol *symbol = tl_elf_symbol_at(&symbols->functions, address);
    return symbol && symbol->name < symbols->names.size ? tl_elf_symbol_name(symbols, symbol)
                                                        : NULL;
}

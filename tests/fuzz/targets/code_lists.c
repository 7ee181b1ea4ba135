/* What lists code: a JIT's perf map, /proc/PID/maps, /proc/kallsyms and our cache of that. */
#include "fuzz.h"

#include "remote/address_space.h"
#include "remote/kernel_cache.h"
#include "remote/kernel_symbols.h"

#include <stdlib.h>

static void check_kernel_cache(const uint8_t *data, size_t size)
{
    struct tl_elf_symbols symbols = {0};
    uint8_t *copy = size ? memcpy(malloc(size), data, size) : NULL;
    tl_kernel_cache_parse(copy, size, 1, &symbols);
    for (size_t i = 0; i < symbols.functions.count; i++) {
        const char *name = tl_kernel_name_at(&symbols, symbols.functions.items[i].start);
        REQUIRE(!name || strlen(name) < symbols.names.size);
    }
    free(copy);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct tl_perf_map map = {0};
    struct tl_elf_symbols kernel = {0};
    struct tl_images *images = tl_images_open();
    struct tl_address_space *space = tl_address_space_open(images, 0);
    char *text = strndup(size ? (const char *)data : "", size);
    REQUIRE(tl_perf_map_parse(&map, size ? (const char *)data : "", size) <= size);
    tl_kernel_symbols_read(&kernel, fuzz_file(data, size));

    check_kernel_cache(data, size);

    char *rest = text;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        uint64_t address = strtoull(line, NULL, 16);
        const struct tl_perf_map_entry *entry = tl_perf_map_find(&map, address);
        REQUIRE(!entry || (address - entry->start < entry->size && strlen(entry->name) < size));
        const struct tl_elf_symbol *symbol = tl_elf_symbol_at(&kernel.functions, address);
        REQUIRE(!symbol || strlen(tl_elf_symbol_name(&kernel, symbol)) < size);
        struct tl_mapping mapping;
        if (tl_mapping_parse(line, &mapping) && tl_address_space_map(space, &mapping) == 0)
            REQUIRE(tl_address_space_find(space, address)->size == mapping.size);
    }
    free(text);
    tl_address_space_close(space);
    tl_images_close(images);
    tl_elf_symbols_free(&kernel);
    tl_perf_map_close(&map);
    return 0;
}

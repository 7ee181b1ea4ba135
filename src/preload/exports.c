/* Finds a function among the loaded modules' exports without dlsym(), which waits for any dlopen()
 * in progress. A plugin's constructor may in turn be waiting for the thread that asks. */
#include "hook.h"

#include <link.h>
#include <string.h>

struct exports {
    const uint32_t *hash_table; /* in the GNU form */
    const ElfW(Sym) * symbols;
    const char *names;
};

struct search {
    const char *name;
    unsigned definitions;
    uintptr_t in_cxx_library;
};

static struct exports exports_of(const struct dl_phdr_info *module)
{
    struct exports exports = {0};
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        if (module->dlpi_phdr[i].p_type != PT_DYNAMIC)
            continue;
        const ElfW(Dyn) *entry = (const void *)(module->dlpi_addr + module->dlpi_phdr[i].p_vaddr);
        for (; entry->d_tag != DT_NULL; entry++) {
            /* The loader has relocated these, except in a read-only section. */
            uintptr_t address = entry->d_un.d_ptr;
            address += address < module->dlpi_addr ? module->dlpi_addr : 0;
            if (entry->d_tag == DT_GNU_HASH)
                exports.hash_table = (const void *)address;
            else if (entry->d_tag == DT_SYMTAB)
                exports.symbols = (const void *)address;
            else if (entry->d_tag == DT_STRTAB)
                exports.names = (const void *)address;
        }
    }
    return exports;
}

/* The table is: bucket count, first hashed symbol, filter words, shift; filter; buckets; hashes. */
static const ElfW(Sym) * find_export(struct exports exports, const char *name)
{
    const uint32_t *table = exports.hash_table;
    if (!table || !exports.symbols || !exports.names || table[0] == 0)
        return NULL;
    uint32_t hash = 5381;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (uint8_t)*at;
    const uint32_t *buckets = table + 4 + (size_t)table[2] * (sizeof(ElfW(Addr)) / sizeof *table);
    const uint32_t *hashes = buckets + table[0];
    for (uint32_t index = buckets[hash % table[0]]; index && index >= table[1]; index++) {
        const ElfW(Sym) *symbol = &exports.symbols[index];
        if (symbol->st_shndx != SHN_UNDEF && strcmp(exports.names + symbol->st_name, name) == 0)
            return symbol;
        if (hashes[index - table[1]] & 1) /* the chain's end */
            break;
    }
    return NULL;
}

static int search_module(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)size;
    struct search *search = context;
    const ElfW(Sym) *symbol = find_export(exports_of(module), search->name);
    if (!symbol || tl_module_place_has(tl_module_place_of(module), (uintptr_t)search_module))
        return false;
    search->definitions++;
    if (strstr(module->dlpi_name, "/libstdc++.so") && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC)
        search->in_cxx_library = module->dlpi_addr + symbol->st_value;
    return false;
}

tl_function tl_only_in_cxx_library(const char *name)
{
    struct search search = {.name = name};
    dl_iterate_phdr(search_module, &search);
    return search.definitions == 1 ? (tl_function)search.in_cxx_library : NULL;
}

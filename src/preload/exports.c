#include "exports.h"

#include <string.h>

static uintptr_t value_of(const struct link_map *module, Elf64_Sxword tag)
{
    for (const Elf64_Dyn *entry = module->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The loader has relocated these addresses, except in a read-only section. */
static const void *table_of(const struct link_map *module, Elf64_Sxword tag)
{
    uintptr_t address = value_of(module, tag);
    return (const void *)(address && address < module->l_addr ? address + module->l_addr : address);
}

struct span {
    uint32_t first;
    uint32_t end;
};

/* The table is: bucket count, first hashed symbol, filter words, shift; filter; buckets; hashes. */
static struct span chain_of(const uint32_t *table, const char *name)
{
    uint32_t hash = 5381;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (uint8_t)*at;
    const uint32_t *buckets = table + 4 + (size_t)table[2] * 2;
    const uint32_t *hashes = buckets + table[0];
    uint32_t first = table[0] ? buckets[hash % table[0]] : 0;
    struct span chain = {first, first};
    while (first && !(hashes[chain.end++ - table[1]] & 1))
        continue;
    return chain;
}

/* The older form of table is rare, so only its count of symbols is used. */
static struct span candidates_for(const struct link_map *module, const char *name)
{
    const uint32_t *table = table_of(module, DT_GNU_HASH);
    if (table)
        return chain_of(table, name);
    table = table_of(module, DT_HASH);
    return (struct span){0, table ? table[1] : 0};
}

static Elf64_Sym *find_function(const struct link_map *module, const char *name)
{
    Elf64_Sym *symbols = (Elf64_Sym *)(uintptr_t)table_of(module, DT_SYMTAB);
    const char *names = table_of(module, DT_STRTAB);
    for (struct span span = candidates_for(module, name); span.first < span.end; span.first++) {
        Elf64_Sym *symbol = &symbols[span.first];
        if (symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
            strcmp(names + symbol->st_name, name) == 0)
            return symbol;
    }
    return NULL;
}

uintptr_t tl_export_find(const struct link_map *module, const char *name)
{
    const Elf64_Sym *symbol = find_function(module, name);
    return symbol ? module->l_addr + symbol->st_value : 0;
}

const struct link_map *tl_export_own_module(void)
{
    const struct link_map *module = _r_debug.r_map;
    while (module && module->l_ld != _DYNAMIC)
        module = module->l_next;
    return module;
}

/* The loader passes over a symbol that is local. */
void tl_export_withdraw(const char *name)
{
    const struct link_map *module = tl_export_own_module();
    Elf64_Sym *symbol = module ? find_function(module, name) : NULL;
    if (symbol)
        symbol->st_info = ELF64_ST_INFO(STB_LOCAL, STT_FUNC);
}

unsigned tl_export_link_order(const struct link_map *user, const struct link_map *library)
{
    uintptr_t soname = value_of(library, DT_SONAME);
    const char *name =
        basename(soname ? (const char *)table_of(library, DT_STRTAB) + soname : library->l_name);
    const char *names = table_of(user, DT_STRTAB);
    for (const Elf64_Dyn *entry = user->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED && strcmp(basename(names + entry->d_un.d_val), name) == 0)
            return (unsigned)(entry - user->l_ld) + 1;
    return 0;
}

bool tl_export_was_preferred(const struct link_map *user, const struct link_map *first,
                             const struct link_map *second)
{
    static const Elf64_Sxword tags[][2] = {{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}};
    const Elf64_Sym *symbols = table_of(user, DT_SYMTAB);
    const char *names = table_of(user, DT_STRTAB);
    for (size_t i = 0; i < sizeof tags / sizeof *tags; i++) {
        const Elf64_Rela *use = table_of(user, tags[i][0]);
        for (size_t left = value_of(user, tags[i][1]) / sizeof *use; left; left--, use++) {
            const char *name = names + symbols[ELF64_R_SYM(use->r_info)].st_name;
            uintptr_t function = name[0] ? tl_export_find(first, name) : 0;
            const void *slot = (const void *)(user->l_addr + use->r_offset);
            if (function && memcmp(slot, &function, sizeof function) == 0 &&
                tl_export_find(second, name))
                return true;
        }
    }
    return false;
}

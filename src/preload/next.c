/* Finding the definitions that the hooks hide. */
#include "hook.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

enum {
    KNOWN_COUNT = 16
};

/* One answer of tl_next_for(). Its module is never unloaded, so the function stays valid. */
struct known {
    const char *name;
    struct tl_module_place callers;
    tl_function function;
};

static TL_THREAD_LOCAL struct known known[KNOWN_COUNT];
static TL_THREAD_LOCAL unsigned known_count;
static TL_THREAD_LOCAL bool is_finding;

struct tl_module_place tl_module_place_of(const struct dl_phdr_info *module)
{
    struct tl_module_place place = {UINTPTR_MAX, 0, module->dlpi_name};
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        uintptr_t start = module->dlpi_addr + module->dlpi_phdr[i].p_vaddr;
        if (module->dlpi_phdr[i].p_type != PT_LOAD)
            continue;
        place.start = start < place.start ? start : place.start;
        place.end = start + module->dlpi_phdr[i].p_memsz; /* segments are in ascending order */
    }
    return place;
}

static int stop_at_address(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)size;
    struct tl_module_place *wanted = context;
    struct tl_module_place place = tl_module_place_of(module);
    if (!tl_module_place_has(place, wanted->start))
        return false;
    *wanted = place;
    return true;
}

struct tl_module_place tl_module_place_at(uintptr_t address)
{
    struct tl_module_place place = {.start = address};
    return dl_iterate_phdr(stop_at_address, &place) ? place : (struct tl_module_place){0};
}

static tl_function look_up(void *scope, const char *name)
{
    void *symbol = dlsym(scope, name);
    if (!symbol)
        dlerror(); /* the program must not find our failure there */
    tl_function function;
    memcpy(&function, &symbol, sizeof function);
    return function;
}

/* Before glibc 2.34, dlsym() calls calloc(), and gets by if that fails. */
tl_function tl_next_find(struct tl_next *next)
{
    if (is_finding)
        return NULL;
    int saved_errno = errno;
    is_finding = true;
    tl_function function = look_up(RTLD_NEXT, next->symbol);
    is_finding = false;
    atomic_store_explicit(&next->function, function, memory_order_relaxed);
    errno = saved_errno;
    return function;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker's names */
extern struct tl_next __start_tl_next[] __attribute__((visibility("hidden")));
extern struct tl_next __stop_tl_next[] __attribute__((visibility("hidden")));
/* NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming) */

/* A lookup that fails calls malloc(), so hooks must stay free to find their own meanwhile. */
__attribute__((constructor(101))) static void find_all(void)
{
    int saved_errno = errno;
    for (struct tl_next *next = __start_tl_next; next != __stop_tl_next; next++)
        atomic_store_explicit(&next->function, look_up(RTLD_NEXT, next->symbol),
                              memory_order_relaxed);
    errno = saved_errno;
}

/* Searches the module and what it depends on. The program's own scope is the global one. */
static tl_function look_up_from(const char *path, const char *name)
{
    void *module = path && path[0] ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!module)
        return NULL;
    tl_function function = look_up(module, name);
    dlclose(module);
    bool is_ours = tl_module_place_has(tl_module_place_at((uintptr_t)look_up), (uintptr_t)function);
    if (function && !is_ours)
        dlopen(tl_module_place_at((uintptr_t)function).path, RTLD_LAZY | RTLD_NOLOAD);
    return is_ours ? NULL : function;
}

struct nth_module {
    size_t to_skip;
    char path[PATH_MAX];
};

static int stop_at_nth(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)size;
    struct nth_module *nth = context;
    return nth->to_skip-- == 0 &&
           snprintf(nth->path, sizeof nth->path, "%s", module->dlpi_name) >= 0;
}

/* For a caller that is no guide, such as generated code or a function that was jumped from. The
 * loader's locks allow no dlopen() during dl_iterate_phdr(), hence one walk for each module. */
static TL_COLD tl_function look_up_anywhere(const char *name)
{
    tl_function function = NULL;
    struct nth_module nth;
    for (size_t i = 0; nth.to_skip = i, !function && dl_iterate_phdr(stop_at_nth, &nth); i++)
        function = look_up_from(nth.path, name);
    return function;
}

static TL_COLD tl_function find_for(uintptr_t caller, const char *name)
{
    int saved_errno = errno;
    struct known found = {name, {0, UINTPTR_MAX, NULL}, tl_only_in_cxx_library(name)};
    if (found.function) /* a plugin that comes later may bring a definition of its own */
        found.callers = tl_module_place_at(caller);
    else
        found.function = look_up(RTLD_NEXT, name);
    if (!found.function) {
        found.callers = tl_module_place_at(caller);
        found.function = look_up_from(found.callers.path, name);
    }
    if (!found.function)
        found.function = look_up_anywhere(name);
    if (found.function)
        known[known_count++ % KNOWN_COUNT] = found;
    errno = saved_errno;
    return found.function;
}

tl_function tl_next_for(const void *caller, const char *name)
{
    for (const struct known *each = known; each < known + KNOWN_COUNT; each++)
        if (each->name == name && tl_module_place_has(each->callers, (uintptr_t)caller))
            return each->function;
    return find_for((uintptr_t)caller, name);
}

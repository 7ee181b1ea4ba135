#include "next.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>

/* Volatile, because dlsym() is declared never to call back into this file, and yet it does. */
static TL_THREAD_LOCAL volatile bool is_finding;

static _Atomic bool has_found_all; /* relaxed: until it is set, there is only the loader's thread */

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

tl_function tl_next_look_up(const char *name)
{
    int saved_errno = errno;
    void *symbol = dlsym(RTLD_NEXT, name);
    if (!symbol)
        dlerror(); /* the program must not find our failure there */
    errno = saved_errno;
    return (tl_function)(uintptr_t)symbol;
}

/* Before glibc 2.34, dlsym() calls calloc(), and gets by if that fails. */
tl_function tl_next_find(struct tl_next *next)
{
    if (is_finding)
        return NULL;
    is_finding = true;
    tl_function function = tl_next_look_up(next->symbol);
    is_finding = false;
    atomic_store_explicit(&next->function, function, memory_order_relaxed);
    return function;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker's names */
extern struct tl_next __start_tl_next[] __attribute__((visibility("hidden")));
extern struct tl_next __stop_tl_next[] __attribute__((visibility("hidden")));
/* NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming) */

struct tl_next *tl_next_first(void)
{
    return __start_tl_next;
}

struct tl_next *tl_next_end(void)
{
    return __stop_tl_next;
}

/* A lookup that fails calls malloc(), so hooks must stay free to find their own meanwhile. */
__attribute__((constructor(101))) static void find_all(void)
{
    for (struct tl_next *next = __start_tl_next; next != __stop_tl_next; next++)
        atomic_store_explicit(&next->function, tl_next_look_up(next->symbol), memory_order_relaxed);
    atomic_store_explicit(&has_found_all, true, memory_order_relaxed);
}

tl_function tl_next_find_early(struct tl_next *next)
{
    return atomic_load_explicit(&has_found_all, memory_order_relaxed) ? NULL : tl_next_find(next);
}

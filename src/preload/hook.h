/* What all hooks share. A hook takes the name of a function, passes each call on to the definition
 * that the program would have got, and fires events around it.
 *
 * A hook may run before any constructor, on any thread, and with any of the program's locks held.
 * It leaves the result and errno as the function set them. */
#ifndef TL_PRELOAD_HOOK_H
#define TL_PRELOAD_HOOK_H

#include "dotnet.h"

#include <stdatomic.h>
#include <tapline/hooks.h>

#define TL_HOOK __attribute__((visibility("default")))
#define TL_CALLER __builtin_return_address(0)
#define TL_COLD __attribute__((cold, noinline))
#define TL_THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

typedef void (*tl_function)(void);

/* The next definition of a name in the global scope. All of these are looked up as the library
 * starts, because dlsym() waits for any dlopen() in progress, whose constructors may be waiting for
 * the calling thread. It would also clear what the program is about to ask dlerror() for. */
struct tl_next {
    const char *symbol;
    _Atomic tl_function function; /* or NULL; relaxed, because code does not change */
};

/* Asks the loader, with those drawbacks. NULL if there is none. */
tl_function tl_next_look_up(const char *name);

/* For a hook that runs before the library has started. */
TL_COLD tl_function tl_next_find(struct tl_next *next);

/* For what libc does not define. A plugin's libraries are often outside the global scope, and then
 * this finds what the code at `caller` would have got. NULL if no module defines it. */
tl_function tl_next_for(const void *caller, const char *name);

#define TL_NEXT_OR(name, otherwise)                                                          \
    __extension__({                                                                          \
        static struct tl_next entry __attribute__((section("tl_next"))) = {.symbol = #name}; \
        tl_function known = atomic_load_explicit(&entry.function, memory_order_relaxed);     \
        (__typeof__(name) *)(known ? known : (otherwise));                                   \
    })

/* Expressions of the function's own type. */
#define TL_NEXT(name) TL_NEXT_OR(name, tl_next_find(&entry))
#define TL_NEXT_FOR(caller, name) TL_NEXT_OR(name, tl_next_for(caller, #name))

struct tl_module_place {
    uintptr_t start;
    uintptr_t end;
    const char *path; /* the loader's; empty for the program itself */
};

struct dl_phdr_info;
struct tl_module_place tl_module_place_of(const struct dl_phdr_info *module);

/* All zeros if no module has the address. */
struct tl_module_place tl_module_place_at(uintptr_t address);

static inline bool tl_module_place_has(struct tl_module_place place, uintptr_t address)
{
    return address >= place.start && address < place.end;
}

#endif

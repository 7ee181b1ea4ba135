/* Finds the definitions that the hooks hide in the global scope, and where modules lie. */
#ifndef TL_PRELOAD_NEXT_H
#define TL_PRELOAD_NEXT_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TL_HOOK __attribute__((visibility("default")))
#define TL_COLD __attribute__((cold, noinline))
#define TL_THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

typedef void (*tl_function)(void);

/* The next definition of a name in the global scope. All of these are looked up as the library
 * starts, because dlsym() waits for any dlopen() in progress, whose constructors may be waiting for
 * the calling thread. It would also clear what the program is about to ask dlerror() for. */
struct tl_next {
    _Alignas(32) const char *symbol;  /* so that the linker leaves no gaps between entries */
    _Atomic tl_function function;     /* or NULL; relaxed, because code does not change */
    _Atomic tl_function at_last_load; /* for a name that had none at first; see global_scope.h */
};

/* All of this library's entries, as an array. */
struct tl_next *tl_next_first(void);
struct tl_next *tl_next_end(void);

/* Calls dlsym(), which may wait for a dlopen() and clears dlerror(). NULL if there is none. */
tl_function tl_next_look_up(const char *name);

/* For a hook that runs before the library has started. */
TL_COLD tl_function tl_next_find(struct tl_next *next);

/* The same, but it gives NULL without looking once the library has started. */
tl_function tl_next_find_early(struct tl_next *next);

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

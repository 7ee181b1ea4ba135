/* Reads loaded modules' dynamic sections, as the loader does. The modules must not be unloaded
 * meanwhile. */
#ifndef TL_PRELOAD_EXPORTS_H
#define TL_PRELOAD_EXPORTS_H

#include <link.h>
#include <stdbool.h>

/* The address of the module's own function of that name, or 0. */
uintptr_t tl_export_find(const struct link_map *module, const char *name);

/* The library that holds this code, or NULL if it is outside the loader's first namespace. */
const struct link_map *tl_export_own_module(void);

/* Hides one of that library's functions from all later lookups. The library must have been linked
 * with writable_symbols.ld. */
void tl_export_withdraw(const char *name);

/* The place of `library` among those that `user` was linked with, from 1; or 0. */
unsigned tl_export_link_order(const struct link_map *user, const struct link_map *library);

/* Has the loader given `user` a function of `first` that `second` has too? It then searches the two
 * in that order for all of that module's functions. */
bool tl_export_was_preferred(const struct link_map *user, const struct link_map *first,
                             const struct link_map *second);

#endif

/* dlsym() waits for any dlopen() in progress, and a plugin's constructor may in turn be waiting for
 * the thread that asks. So the loader's choice is worked out from its list of modules, whose lock
 * no constructor runs under. Only where that leaves it open is the global scope asked. */
#include "plugins.h"

#include "exports.h"
#include "global_scope.h"

enum {
    KNOWN_COUNT = 16
};

struct known {
    const char *name;
    struct tl_module_place callers;
    tl_function function;
};

/* A thread's latest answers, which hold until any module is unloaded. */
static TL_THREAD_LOCAL struct {
    struct known answers[KNOWN_COUNT];
    unsigned count;
    uint64_t unloads;
} cache;

/* Relaxed: the loader's lock orders an unloading before whatever is loaded in its place. */
static _Atomic uint64_t unloads;

struct search {
    const char *name;
    const char *caller_path;
    const struct link_map *modules; /* those after ours; the others would have come first */
    uintptr_t function;
    bool is_ambiguous;
};

/* The module that brought this one in, or NULL if it was asked for by name. */
static const struct link_map *first_user(const struct search *search, const struct link_map *module)
{
    const struct link_map *user = search->modules;
    while (user != module && !tl_export_link_order(user, module))
        user = user->l_next;
    return user == module ? NULL : user;
}

/* The module itself if it defines the name, or else the first of its libraries to, or NULL. */
static const struct link_map *definer_for(const struct search *search, const struct link_map *user)
{
    if (tl_export_find(user, search->name))
        return user;
    const struct link_map *best = NULL;
    for (const struct link_map *each = search->modules; each; each = each->l_next) {
        unsigned order = tl_export_link_order(user, each);
        if (order && tl_export_find(each, search->name) &&
            (!best || order < tl_export_link_order(user, best)))
            best = each;
    }
    return best;
}

/* A search starts from the plugin that was asked for. Where the caller is no guide, as generated
 * code is not, any definition has to do. */
static const struct link_map *likely_definer(const struct search *search,
                                             const struct link_map *caller)
{
    const struct link_map *best = search->modules;
    while (best && !tl_export_find(best, search->name))
        best = best->l_next;
    for (const struct link_map *user = caller; user; user = first_user(search, user)) {
        const struct link_map *definer = definer_for(search, user);
        best = definer ? definer : best;
    }
    return best;
}

/* Their operators new all take from malloc, so any of them serves. */
static bool is_cxx_library(const struct link_map *module)
{
    return tl_export_find(module, "__cxa_throw");
}

/* A module that was opened with RTLD_GLOBAL comes first, and the list does not say which were. The
 * caller's other functions do, as far as they are bound yet. For a throw, some always are. */
static void choose(struct search *search, const struct link_map *caller)
{
    const struct link_map *best = likely_definer(search, caller);
    for (const struct link_map *rival = search->modules; best && rival; rival = rival->l_next) {
        if (rival == best || !tl_export_find(rival, search->name) ||
            (caller && tl_export_was_preferred(caller, best, rival)))
            continue;
        if (caller && tl_export_was_preferred(caller, rival, best))
            best = rival;
        else
            search->is_ambiguous |= !is_cxx_library(best) || !is_cxx_library(rival);
    }
    search->function = best ? tl_export_find(best, search->name) : 0;
}

/* Called for the first module only, to hold the list still. */
static int search_modules(struct dl_phdr_info *first, size_t size, void *context)
{
    (void)first;
    (void)size;
    struct search *search = context;
    const struct link_map *module = tl_export_own_module();
    search->modules = module = module ? module->l_next : NULL;
    while (module && module->l_name != search->caller_path)
        module = module->l_next;
    choose(search, module);
    return true;
}

static TL_COLD tl_function find_for(uintptr_t caller, const struct tl_next *next)
{
    const char *name = next->symbol;
    struct known found = {name, tl_module_place_at(caller), NULL};
    struct search search = {.name = name, .caller_path = found.callers.path};
    dl_iterate_phdr(search_modules, &search);
    if (search.is_ambiguous)
        found.function = tl_global_scope_find(next);
    if (!found.function)
        found.function = (tl_function)search.function;
    if (found.function)
        cache.answers[cache.count++ % KNOWN_COUNT] = found;
    return found.function;
}

/* The libraries that start before ours are no plugins, and get what the global scope has. */
tl_function tl_next_for(const void *caller, struct tl_next *next)
{
    tl_function global = tl_next_find_early(next);
    if (global)
        return global;
    uint64_t now = atomic_load_explicit(&unloads, memory_order_relaxed);
    if (cache.unloads != now) {
        cache.unloads = now;
        cache.count = 0;
    }
    for (unsigned i = 0; i < cache.count && i < KNOWN_COUNT; i++)
        if (cache.answers[i].name == next->symbol &&
            tl_module_place_has(cache.answers[i].callers, (uintptr_t)caller))
            return cache.answers[i].function;
    return find_for((uintptr_t)caller, next);
}

void tl_plugins_note_unload(void)
{
    atomic_fetch_add_explicit(&unloads, 1, memory_order_relaxed);
}

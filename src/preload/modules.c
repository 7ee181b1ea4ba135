/* Modules that come and go.
 *
 * dlopen() searches its caller's paths, so it cannot have a hook. But the start-up code of every
 * shared object calls __gmon_start__ if anyone defines it, and that tells us as much. */
#include "boehm.h"
#include "hook.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

struct module {
    struct module *next;
    uintptr_t start;
    char path[];
};

/* What one survey found. It is fired afterwards: a forked child's first event waits for another
 * thread, which needs the loader's lock. */
struct news {
    struct module *loaded;
    struct module *unloaded;
    struct module **unmatched; /* the rest of `modules`, while it runs */
};

/* In the loader's order, and guarded by its lock: used only from within dl_iterate_phdr(). */
static struct module *modules;

static _Atomic bool has_started; /* relaxed: until it is set, there is only the loader's thread */

static struct module *append(struct module **list, uintptr_t start, const char *path)
{
    while (*list)
        list = &(*list)->next;
    size_t size = strlen(path) + 1;
    if ((*list = malloc(sizeof **list + size))) {
        **list = (struct module){.start = start};
        memcpy((*list)->path, path, size);
    }
    return *list;
}

static void note_unloaded(struct news *news)
{
    struct module *module = *news->unmatched;
    *news->unmatched = module->next;
    module->next = news->unloaded;
    news->unloaded = module;
}

/* The loader adds modules at the end, so those that it has skipped are gone. */
static int note_module(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct news *news = context;
    struct tl_module_place place = tl_module_place_of(info);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    const char *path = place.path[0] ? place.path : (const char *)getauxval(AT_EXECFN);
    struct module *module;
    while ((module = *news->unmatched) &&
           (module->start != place.start || strcmp(module->path, path) != 0))
        note_unloaded(news);
    if (!module && (module = append(news->unmatched, place.start, path)))
        append(&news->loaded, place.start, path);
    if (module)
        news->unmatched = &module->next;
    return !module;
}

/* Called for the first module only, to hold the lock, which is recursive, over the whole survey. */
static int survey_all(struct dl_phdr_info *first, size_t size, void *context)
{
    (void)first;
    (void)size;
    struct news *news = context;
    dl_iterate_phdr(note_module, news);
    while (*news->unmatched)
        note_unloaded(news);
    return true;
}

static void survey(bool is_silent, const void *caller)
{
    if (!EventEnabledModuleLoad_V1() || !tapline_hook_enter(caller))
        return;
    int saved_errno = errno;
    struct news news = {.unmatched = &modules};
    dl_iterate_phdr(survey_all, &news);
    for (struct module *each; (each = news.unloaded); free(each)) {
        FireEtwModuleUnload_V1(each->start, each->start, dotnet_ModuleFlags_Native, 0, each->path,
                               "", 0);
        news.unloaded = each->next;
    }
    for (struct module *each; (each = news.loaded); free(each)) {
        if (!is_silent)
            FireEtwModuleLoad_V1(each->start, each->start, dotnet_ModuleFlags_Native, 0, each->path,
                                 "", 0);
        news.loaded = each->next;
    }
    errno = saved_errno;
    tapline_hook_leave();
}

/* NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming) */
void __gmon_start__(void);
TL_HOOK void __gmon_start__(void)
{
    if (!atomic_load_explicit(&has_started, memory_order_relaxed))
        return;
    survey(false, TL_CALLER);
    tl_boehm_notice_module(TL_CALLER);
}
/* NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming) */

TL_HOOK int dlclose(void *handle)
{
    int result = TL_NEXT(dlclose)(handle);
    survey(false, TL_CALLER);
    return result;
}

/* A session that takes whatever there is should not begin with a list that every program has, so
 * the first modules are only for one that names its keywords. */
__attribute__((constructor)) static void start(void)
{
    uint8_t level;
    uint64_t keywords;
    tapline_provider_status(dotnet_provider_Runtime(), &level, &keywords);
    survey(keywords == UINT64_MAX, NULL);
    atomic_store_explicit(&has_started, true, memory_order_relaxed);
}

#include "record/profiles.h"

#include "attach/dotnet.h"
#include "base/error.h"
#include "base/text.h"
#include "model/heap_blocks.h"

#include <errno.h>
#include <stdlib.h>

#define RUNTIME(keywords, level) TL_DOTNET_RUNTIME ":" keywords ":" level

#define ALLOCATIONS RUNTIME("0x1+0x80000000000", "5")

/* For what comes in a session of its own. A main session still tells how the process ends. */
#define MODULES RUNTIME("0x8", "4")

/* Keywords are numbers, since a program that speaks the runtime's events need not name them.
 * dotnet.c has the names. */
static const struct tl_profile profiles[] = {
    {"cpu", "cpu-sampling", TL_NEEDS_CPU, "", NULL},
    {"waits", NULL, TL_NEEDS_WAITS, "", NULL},
    {"gc", "gc-collect", TL_NEEDS_HOOKS, RUNTIME("0x1", "4"), NULL},
    {"locks", NULL, TL_NEEDS_HOOKS | TL_NEEDS_WAITS, RUNTIME("0x4000+0x40000000000", "5"), NULL},
    {"alloc", "gc-verbose", TL_NEEDS_HOOKS | TL_NEEDS_ALLOCATION_HOOKS, ALLOCATIONS,
     ALLOCATIONS "," TL_BLOCKS_PROVIDER},
    {"heap", NULL, TL_NEEDS_CPU | TL_NEEDS_HOOKS | TL_NEEDS_ALLOCATION_HOOKS, RUNTIME("0x1", "4"),
     ALLOCATIONS "," TL_BLOCKS_PROVIDER},
    {"exceptions", NULL, TL_NEEDS_HOOKS, RUNTIME("0x8000", "4"), NULL},
    {"jit", NULL, 0, RUNTIME("0x8+0x10+0x1000000000", "5"), NULL},
    {"threadpool", NULL, TL_NEEDS_OUTSIDE | TL_NEEDS_REQUESTS | TL_NEEDS_POOL_WATCH,
     RUNTIME("0x10000", "4"), NULL},
    {"queue", NULL, TL_NEEDS_OUTSIDE | TL_NEEDS_POOL_QUEUE, RUNTIME("0x10000", "4"), NULL},
    {"requests", NULL, TL_NEEDS_OUTSIDE | TL_NEEDS_REQUESTS, MODULES, "*"},
    {"database", NULL, TL_NEEDS_SQL, MODULES, NULL},
    {"spans", NULL, TL_NEEDS_OUTSIDE | TL_NEEDS_REQUESTS | TL_NEEDS_SQL | TL_NEEDS_ACTIVITIES,
     TL_ACTIVITY_IDS, "*"},
    {"logs", NULL, TL_NEEDS_LOGS | TL_NEEDS_REQUESTS, MODULES, NULL},
    {"dotnet-common", NULL, 0, RUNTIME("0x100003801D", "4"), NULL},
    {"dotnet-sampled-thread-time", NULL, 0, TL_DOTNET_SAMPLER ":0xF00000000000:4", NULL},
    {0}};

const struct tl_profile *tl_profile_find(const char *name)
{
    for (const struct tl_profile *profile = profiles; profile->name; profile++)
        if (tl_text_same(name, profile->name) ||
            (profile->alias && tl_text_same(name, profile->alias)))
            return profile;
    return NULL;
}

static int fail_unknown(const char *name, struct tapline_error *error)
{
    struct tl_bytes known = {0};
    for (const struct tl_profile *profile = profiles; profile->name; profile++)
        tl_bytes_printf(&known, "%s%s", known.size ? ", " : "", profile->name);
    tl_fail(error, -EINVAL, "'%s' is not a profile; use %s", name, tl_bytes_string(&known));
    tl_bytes_free(&known);
    return -EINVAL;
}

int tl_profiles_expand(const char *names, enum tl_tracer_kind kind, struct tl_bytes *providers,
                       struct tapline_error *error)
{
    char *copy = strdup(names);
    char *rest = copy;
    int result = 0;
    for (char *name; (name = tl_text_split(&rest, ","));) {
        name = tl_text_trim(name);
        const struct tl_profile *profile = tl_profile_find(name);
        if (!profile) {
            result = fail_unknown(name, error);
            break;
        }
        const char *text = kind == TL_TRACER_TAPLINE && profile->in_tapline ? profile->in_tapline
                                                                            : profile->providers;
        tl_bytes_printf(providers, "%s%s", providers->size && text[0] ? "," : "", text);
        result |= (int)profile->needs;
    }
    if (!copy || providers->failed)
        result = tl_fail_memory(error);
    free(copy);
    return result;
}

unsigned tl_profiles_needs(const char *names)
{
    struct tl_bytes providers = {0};
    int needs = names ? tl_profiles_expand(names, TL_TRACER_TAPLINE, &providers, NULL) : 0;
    tl_bytes_free(&providers);
    return (unsigned)TL_MAX(needs, 0);
}

static bool has_rule(const struct tl_selection *asked, const struct tl_rule *wanted)
{
    static const struct tl_provider_names nameless;
    uint64_t missing = tl_rule_keywords(wanted, &nameless, NULL);
    bool is_named = false;
    for (size_t i = 0; i < tl_selection_count(asked); i++) {
        const struct tl_rule *rule = tl_selection_rule(asked, i);
        if (tl_text_same(rule->filter.provider, wanted->filter.provider)) {
            is_named = true;
            missing &= ~tl_rule_keywords(rule, &nameless, NULL);
        }
    }
    return is_named && !missing;
}

/* A glob does not count as naming a provider, since the runtime's events come from hooks that only
 * a profile loads. */
static bool has_providers(const char *selection, const char *providers)
{
    struct tl_selection asked = {0};
    struct tl_selection wanted = {0};
    bool has_all = selection && providers &&
                   tl_selection_parse(&asked, selection, TL_SYNTAX_TAPLINE, NULL) == 0 &&
                   tl_selection_parse(&wanted, providers, TL_SYNTAX_TAPLINE, NULL) == 0;
    for (size_t i = 0; has_all && i < tl_selection_count(&wanted); i++)
        has_all = has_rule(&asked, tl_selection_rule(&wanted, i));
    tl_selection_free(&asked);
    tl_selection_free(&wanted);
    return has_all;
}

bool tl_profile_was_on(const struct tl_profile *profile, const struct tl_process *process)
{
    if (!profile->providers[0])
        return profile->needs & TL_NEEDS_CPU ? process->observes_cpu : process->observes_waits;
    return has_providers(process->selection, profile->providers) ||
           has_providers(process->selection, profile->in_tapline);
}

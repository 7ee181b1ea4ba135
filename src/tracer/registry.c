#include "tracer/registry.h"

#include "base/futex.h"
#include "base/intern.h"
#include "base/vector.h"
#include "format/buffer/layout.h"
#include "model/schema_codec.h"
#include "tracer/local.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

/* TraceEvent gives the ids above these meanings of its own. */
enum {
    FIRST_AUTO_ID = 0x8000,
    END_OF_AUTO_IDS = 0xff00
};

struct tl_registry tl_registry;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic uint32_t changes;

static struct tl_arena arena;
static struct tl_intern definitions; /* encoded schemas, as they were given */
static TL_VECTOR(struct tapline_registered_schema *) schemas; /* by definition */
static struct tl_intern family_names;
static TL_VECTOR(struct tl_family *) families; /* by name; NULL where memory ran out */

void tl_registry_lock(void)
{
    tl_local_lock(&lock);
}

void tl_registry_unlock(void)
{
    tl_local_unlock(&lock);
}

/* Unlike a condition variable, a futex is no cancellation point and needs no repair after a fork.
 */
bool tl_registry_wait(uint64_t deadline_ns)
{
    uint32_t seen = atomic_load_explicit(&changes, memory_order_relaxed);
    tl_registry_unlock();
    bool has_time = tl_futex_wait(&changes, seen, deadline_ns);
    tl_registry_lock();
    return has_time;
}

void tl_registry_wake(void)
{
    atomic_fetch_add_explicit(&changes, 1, memory_order_relaxed);
    tl_futex_wake(&changes, INT_MAX);
}

static bool knows_keyword(const struct tl_provider_names *names,
                          const struct tapline_named_value *keyword)
{
    for (size_t i = 0; i < names->keyword_count; i++)
        if (names->keywords[i].value == keyword->value &&
            strcmp(names->keywords[i].name, keyword->name) == 0)
            return true;
    return false;
}

static bool add_keywords(struct tl_provider_names *names, const struct tl_provider_names *given)
{
    struct tapline_named_value *all = NULL;
    for (const struct tapline_named_value *keyword = given->keywords;
         keyword != given->keywords + given->keyword_count; keyword++) {
        if (knows_keyword(names, keyword))
            continue;
        if (!all) {
            all = TL_ARENA_NEW(&arena, struct tapline_named_value,
                               names->keyword_count + given->keyword_count);
            if (!all)
                return false;
            for (size_t i = 0; i < names->keyword_count; i++)
                all[i] = names->keywords[i];
            names->keywords = all;
        }
        const char *name = tl_arena_string(&arena, keyword->name);
        if (!name)
            return false;
        all[names->keyword_count++] = (struct tapline_named_value){name, keyword->value};
    }
    return true;
}

static struct tl_family *new_family(const char *name)
{
    /* It owns heap memory, and a host's leak checker does not look into the arena. */
    const char *copy = tl_arena_string(&arena, name);
    struct tl_family *family = copy ? calloc(1, sizeof *family) : NULL;
    if (!family)
        return NULL;
    family->names.name = copy;
    family->next_auto_id = FIRST_AUTO_ID;
    family->next = tl_registry.families;
    return tl_registry.families = family;
}

/* Returns where the family of that name is kept, or NULL if memory ran out. */
static struct tl_family **place_of_family(const char *name)
{
    int64_t index = tl_intern_add(&family_names, name, strlen(name));
    return index >= 0 && TL_VECTOR_EXTEND_TO(&families, (size_t)index) ? &families.items[index]
                                                                       : NULL;
}

struct tl_family *tl_registry_find_family(const char *name)
{
    struct tl_family **place = place_of_family(name);
    return place ? *place : NULL;
}

struct tl_family *tl_registry_family(const struct tl_provider_names *names, bool *is_changed)
{
    struct tl_family **place = place_of_family(names->name);
    if (!place)
        return NULL;
    *is_changed = !*place;
    if (!*place && !(*place = new_family(names->name)))
        return NULL;
    size_t known_keywords = (*place)->names.keyword_count;
    if (names->keyword_count && !add_keywords(&(*place)->names, names))
        return NULL;
    *is_changed |= (*place)->names.keyword_count != known_keywords;
    return *place;
}

void tl_registry_add_provider(struct tapline_provider *provider, struct tl_family *family)
{
    provider->family = family;
    family->open_providers++;
    provider->link = &tl_registry.providers;
    provider->next = tl_registry.providers;
    if (provider->next)
        provider->next->link = &provider->next;
    tl_registry.providers = provider;
}

void tl_registry_remove_provider(struct tapline_provider *provider)
{
    provider->family->open_providers--;
    *provider->link = provider->next;
    if (provider->next)
        provider->next->link = provider->link;
}

void tl_registry_add_binding(struct tapline_provider *provider, struct tl_binding *binding)
{
    struct tl_family *family = provider->family;
    binding->next = provider->bindings;
    provider->bindings = binding;
    binding->link_in_family = &family->bindings;
    binding->next_in_family = family->bindings;
    if (binding->next_in_family)
        binding->next_in_family->link_in_family = &binding->next_in_family;
    family->bindings = binding;
}

void tl_registry_remove_binding(struct tl_binding *binding)
{
    *binding->link_in_family = binding->next_in_family;
    if (binding->next_in_family)
        binding->next_in_family->link_in_family = binding->link_in_family;
}

static int take_id(struct tl_family *family, uint32_t *id)
{
    if (*id == TAPLINE_ID_AUTO) {
        while (tl_table_get(&family->ids_in_use, family->next_auto_id))
            family->next_auto_id++;
        if (family->next_auto_id >= END_OF_AUTO_IDS)
            return -ENOSPC;
        *id = family->next_auto_id;
    }
    return tl_table_put(&family->ids_in_use, *id) ? 0 : -ENOMEM;
}

/* The copy is made by decoding the very bytes that buffers get. */
static int copy_schema(const struct tapline_schema *schema, struct tl_bytes *scratch,
                       struct tapline_registered_schema *copy)
{
    scratch->size = 0;
    tl_schema_encode(schema, scratch);
    arena.failed = false;
    copy->encoded = tl_arena_copy(&arena, scratch->data, scratch->size);
    copy->encoded_size = scratch->size;
    if (scratch->failed ||
        tl_schema_decode(scratch->data, scratch->size, &arena, &copy->schema) < 0 ||
        tl_pack_plan_make(&copy->schema, &arena, &copy->plan) < 0)
        return -ENOMEM;
    return 0;
}

static int add_schema(struct tl_family *family, struct tapline_schema schema, uint32_t index,
                      struct tl_bytes *scratch, struct tapline_registered_schema **out)
{
    struct tapline_registered_schema *copy =
        TL_ARENA_NEW(&arena, struct tapline_registered_schema, 1);
    int result = copy ? take_id(family, &schema.id) : -ENOMEM;
    if (result == 0)
        result = copy_schema(&schema, scratch, copy);
    if (result < 0)
        return result;
    copy->index = index;
    copy->next = family->schemas;
    *out = family->schemas = copy;
    return 0;
}

int tl_registry_schema(struct tl_family *family, const struct tapline_schema *schema,
                       struct tapline_registered_schema **out)
{
    struct tapline_schema named = *schema;
    named.provider = family->names.name;
    struct tl_bytes scratch = {0};
    tl_schema_encode(&named, &scratch);
    int64_t index =
        scratch.failed ? -ENOMEM : tl_intern_add(&definitions, scratch.data, scratch.size);
    struct tapline_registered_schema **known =
        index >= 0 && TL_VECTOR_EXTEND_TO(&schemas, (size_t)index) ? &schemas.items[index] : NULL;

    int result = known ? 0 : -ENOMEM;
    if (known && !*known)
        result = add_schema(family, named, (uint32_t)index, &scratch, known);
    if (result == 0)
        *out = *known;
    tl_bytes_free(&scratch);
    return result;
}

void tl_registry_free_if_unused(void)
{
    if (tl_registry.providers)
        return;
    for (const struct tl_family *family = tl_registry.families; family; family = family->next)
        if (atomic_load_explicit(&family->categories, memory_order_relaxed))
            return;
    for (struct tl_family *family; (family = tl_registry.families);) {
        tl_registry.families = family->next;
        tl_table_free(&family->ids_in_use);
        free(family);
    }
    TL_VECTOR_FREE(&families);
    tl_intern_free(&family_names);
    TL_VECTOR_FREE(&schemas);
    tl_intern_free(&definitions);
    tl_arena_free(&arena);
}

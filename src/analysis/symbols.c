/* Feeding only notes what an event says. A name is made, demangled or looked up in a debug file
 * when an address first needs it. Payloads are read by position, since the runtime only ever adds
 * fields at the end. */
#include "analysis/symbols.h"

#include "analysis/debug_file.h"
#include "base/code_ranges.h"
#include "base/error.h"
#include "base/intern.h"
#include "base/unicode.h"
#include "format/nettrace/layout.h"
#include "model/runtime.h"

#include <inttypes.h>
#include <stdlib.h>

#define ANSWER_BITS 14

/* From the C++ runtime, whose header is not for C. */
char *cxx_demangle(const char *name, char *buffer, size_t *size,
                   int *status) __asm__("__cxa_demangle");

struct module {
    const char *path;
    const char *build_id; /* NULL unless Tapline wrote it */
    uint64_t seen_ns;
    uint64_t bias;
    bool is_jit;
    bool was_searched_for;
    struct tl_debug_file *debug_file;
};

struct method {
    struct module *module;
    const char *scope;
    const char *name;
    uint64_t start;
    uint64_t since_ns; /* these two only if Tapline wrote it */
    uint64_t gone_ns;
    const struct tl_symbol *symbol; /* once it has been asked for */
};

struct answer {
    uint64_t address;
    uint64_t revision;
    struct tl_period period;
    const struct tl_symbol *symbol;
    uint32_t pid;
};

struct tl_symbols {
    struct tl_arena arena;
    struct tl_intern module_keys; /* pid and id */
    struct tl_bytes modules;      /* struct module *, numbered like the keys */
    struct tl_code_ranges methods;
    struct tl_intern symbol_keys; /* name, NUL, module */
    struct tl_bytes symbols;      /* struct tl_symbol *, numbered like the keys */
    struct tl_bytes text;
    uint64_t era;
    uint64_t revision; /* rises with all that is learned, which may change any answer */
    struct answer answers[TL_BIT(ANSWER_BITS)];
};

struct tl_symbols *tl_symbols_open(void)
{
    return calloc(1, sizeof(struct tl_symbols));
}

void tl_symbols_close(struct tl_symbols *symbols)
{
    if (!symbols)
        return;
    for (size_t i = 0; i < TL_BYTES_COUNT(&symbols->modules, struct module *); i++) {
        const struct module *module = TL_BYTES_ITEMS(&symbols->modules, struct module *)[i];
        tl_debug_file_close(module ? module->debug_file : NULL);
    }
    tl_intern_free(&symbols->module_keys);
    tl_bytes_free(&symbols->modules);
    tl_code_ranges_free(&symbols->methods);
    tl_intern_free(&symbols->symbol_keys);
    tl_bytes_free(&symbols->symbols);
    tl_bytes_free(&symbols->text);
    tl_arena_free(&symbols->arena);
    free(symbols);
}

/* Returns the object, of `size` bytes that start as zeros, that goes with a key's number. */
static void *object_at(struct tl_symbols *symbols, struct tl_bytes *objects, int64_t number,
                       size_t size)
{
    void **object = number < 0 ? NULL : tl_bytes_element(objects, (size_t)number, sizeof *object);
    if (object && !*object)
        *object = tl_arena_alloc(&symbols->arena, 1, size);
    return object ? *object : NULL;
}

static struct module *module_of(struct tl_symbols *symbols, uint32_t pid, uint64_t id)
{
    const uint64_t key[] = {pid, id};
    return object_at(symbols, &symbols->modules,
                     tl_intern_add(&symbols->module_keys, key, sizeof key), sizeof(struct module));
}

static const char *take_text(struct tl_symbols *symbols, const struct tapline_event *event,
                             struct tl_scan *payload)
{
    const char *text = event->schema->flags & (TAPLINE_SCHEMA_UTF16 | TAPLINE_SCHEMA_NO_LAYOUT)
                           ? tl_arena_from_utf16(&symbols->arena, tl_scan_string16(payload))
                           : tl_arena_string(&symbols->arena, tl_scan_string(payload));
    return text ? text : "";
}

/* Tapline tells of a method only when a stack needs it (see TL_IMAGE_EVENT_ID). So an unload can
 * come after other code has moved in, and must end this one method alone. */
static bool feed_own_method(struct tl_symbols *symbols, struct tl_sighting sighting)
{
    struct method *method = sighting.what;
    struct method *known = tl_code_ranges_find(&symbols->methods, sighting.pid, method->since_ns,
                                               method->start, &(struct tl_period){0});
    if (known && known->module == method->module && known->start == method->start &&
        known->since_ns == method->since_ns) {
        if (sighting.kind == TL_SIGHTING_UNLOAD && sighting.time_ns > known->since_ns)
            known->gone_ns = TL_MIN(known->gone_ns, sighting.time_ns);
        return true;
    }
    sighting.time_ns = method->since_ns;
    sighting.kind = TL_SIGHTING_LOAD;
    return tl_code_ranges_add(&symbols->methods, &sighting);
}

static bool feed_method(struct tl_symbols *symbols, const struct tapline_event *event,
                        enum tl_sighting_kind kind)
{
    struct tl_scan payload = tl_scan_of(event->payload, event->payload_size);
    struct method *method = TL_ARENA_NEW(&symbols->arena, struct method, 1);
    uint64_t id = tl_scan_u64(&payload);
    if (!method || !(method->module = module_of(symbols, event->pid, tl_scan_u64(&payload))))
        return false;
    method->start = tl_scan_u64(&payload);
    uint32_t size = tl_scan_u32(&payload);
    tl_scan_u64(&payload); /* its token and flags */
    method->scope = take_text(symbols, event, &payload);
    method->name = take_text(symbols, event, &payload);
    symbols->era += kind == TL_SIGHTING_UNLOAD;
    struct tl_sighting sighting = {method->start, size, event->time_ns, event->pid, kind, method};
    method->since_ns = method->module->is_jit ? id : method->module->seen_ns;
    method->gone_ns = UINT64_MAX;
    if (payload.failed)
        return true;
    return method->module->build_id ? feed_own_method(symbols, sighting)
                                    : tl_code_ranges_add(&symbols->methods, &sighting);
}

static bool feed_module(struct tl_symbols *symbols, const struct tapline_event *event)
{
    struct tl_scan payload = tl_scan_of(event->payload, event->payload_size);
    struct module *module = module_of(symbols, event->pid, tl_scan_u64(&payload));
    tl_scan_take(&payload, 16); /* its assembly, flags and a spare field */
    if (module && !module->build_id)
        module->path = take_text(symbols, event, &payload);
    return module;
}

static bool feed_image(struct tl_symbols *symbols, const struct tapline_event *event)
{
    struct tl_scan payload = tl_scan_of(event->payload, event->payload_size);
    struct module *module = module_of(symbols, event->pid, tl_scan_u64(&payload));
    if (!module)
        return false;
    module->seen_ns = tl_scan_u64(&payload);
    tl_scan_u64(&payload); /* its start */
    module->is_jit = tl_scan_u64(&payload) == 0;
    module->bias = tl_scan_u64(&payload);
    module->build_id = take_text(symbols, event, &payload);
    module->path = take_text(symbols, event, &payload);
    symbols->era++;
    return true;
}

static bool feed_runtime_event(struct tl_symbols *symbols, const struct tapline_event *event,
                               bool is_rundown)
{
    uint32_t id = event->schema->id;
    if (id == TL_RUNTIME_METHOD_LOAD || id == TL_RUNTIME_METHOD_UNLOAD)
        return feed_method(symbols, event,
                           is_rundown                     ? TL_SIGHTING_PRESENT
                           : id == TL_RUNTIME_METHOD_LOAD ? TL_SIGHTING_LOAD
                                                          : TL_SIGHTING_UNLOAD);
    bool is_module = is_rundown ? id == TL_RUNDOWN_MODULE_AT_START || id == TL_RUNDOWN_MODULE_AT_END
                                : id == TL_RUNTIME_MODULE_LOAD || id == TL_RUNTIME_MODULE_UNLOAD;
    return !is_module || feed_module(symbols, event);
}

bool tl_symbols_feed(struct tl_symbols *symbols, const struct tapline_event *event)
{
    const struct tapline_schema *schema = event->schema;
    bool fed;
    if (schema->id == TL_IMAGE_EVENT_ID) {
        if (strcmp(schema->provider, TL_NETTRACE_OWN_PROVIDER) != 0)
            return true;
        fed = feed_image(symbols, event);
    } else {
        if (schema->id < TL_RUNTIME_METHOD_LOAD || schema->id > TL_RUNDOWN_MODULE_AT_END)
            return true;
        bool is_rundown = strcmp(schema->provider, TL_DOTNET_RUNDOWN) == 0;
        if (!is_rundown && strcmp(schema->provider, TL_DOTNET_RUNTIME) != 0)
            return true;
        fed = feed_runtime_event(symbols, event, is_rundown);
    }
    symbols->revision++;
    return fed && !symbols->arena.failed;
}

uint64_t tl_symbols_era(const struct tl_symbols *symbols)
{
    return symbols->era;
}

/* A trace may come from Windows. */
static const char *file_name(const struct module *module)
{
    const char *name = module && module->path ? module->path : "";
    for (const char *separator; (separator = strpbrk(name, "/\\"));)
        name = separator + 1;
    return name;
}

static void put_function(struct tl_bytes *text, const char *name)
{
    /* A symbol's version would defeat the demangler. */
    char *bare = strndup(name, strcspn(name, "@"));
    char *plain = bare && strncmp(bare, "_Z", 2) == 0 ? cxx_demangle(bare, NULL, NULL, NULL) : NULL;
    tl_bytes_text(text, plain ? plain : bare ? bare : name);
    free(plain);
    free(bare);
}

static void put_nameless(struct tl_bytes *text, struct module *module, uint64_t address)
{
    if (!module->was_searched_for)
        module->debug_file = tl_debug_file_open(module->build_id, module->path);
    module->was_searched_for = true;
    address -= module->bias;
    const char *name =
        module->debug_file ? tl_debug_file_function(module->debug_file, address) : NULL;
    if (name)
        put_function(text, name);
    else
        tl_bytes_printf(text, "%s+0x%" PRIx64, file_name(module), address);
}

static void put_method(struct tl_bytes *text, const struct method *method)
{
    if (!method->module->build_id)
        tl_bytes_printf(text, "%s%s%s", method->scope, method->scope[0] ? "." : "", method->name);
    else if (!method->module->is_jit &&
             strncmp(method->name, TL_NAMELESS_PREFIX, strlen(TL_NAMELESS_PREFIX)) == 0)
        put_nameless(text, method->module, method->start);
    else
        put_function(text, method->name);
}

/* Returns the symbol whose name is in `text`, which it empties. */
static const struct tl_symbol *take_symbol(struct tl_symbols *symbols, const struct module *module)
{
    struct tl_bytes *text = &symbols->text;
    size_t name_size = text->size + 1;
    tl_bytes_u8(text, '\0');
    tl_bytes_text(text, file_name(module));
    int64_t number =
        text->failed ? -1 : tl_intern_add(&symbols->symbol_keys, text->data, text->size);
    text->size = 0;
    struct tl_symbol *symbol = object_at(symbols, &symbols->symbols, number, sizeof *symbol);
    if (symbol) {
        const char *key = tl_intern_at(&symbols->symbol_keys, (size_t)number).data;
        *symbol = (struct tl_symbol){key, key + name_size, (uint32_t)number};
    }
    return symbol;
}

static const struct tl_symbol *look_up(struct tl_symbols *symbols, uint32_t pid, uint64_t time_ns,
                                       uint64_t address, struct tl_period *period)
{
    struct method *method = tl_code_ranges_find(&symbols->methods, pid, time_ns, address, period);
    if (method && time_ns >= method->gone_ns) {
        period->from_ns = TL_MAX(period->from_ns, method->gone_ns);
        method = NULL;
    } else if (method) {
        period->to_ns = TL_MIN(period->to_ns, method->gone_ns - 1);
    }
    if (method && !method->symbol) {
        put_method(&symbols->text, method);
        method->symbol = take_symbol(symbols, method->module);
    }
    if (method)
        return method->symbol;
    tl_bytes_printf(&symbols->text, "0x%" PRIx64, address);
    return take_symbol(symbols, NULL);
}

const struct tl_symbol *tl_symbols_find(struct tl_symbols *symbols, uint32_t pid, uint64_t time_ns,
                                        uint64_t address)
{
    struct answer *answer =
        &symbols->answers[(address + pid) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - ANSWER_BITS)];
    if (!answer->symbol || answer->address != address || answer->pid != pid ||
        answer->revision != symbols->revision || time_ns < answer->period.from_ns ||
        time_ns > answer->period.to_ns) {
        *answer = (struct answer){address, symbols->revision, {0, UINT64_MAX}, NULL, pid};
        answer->symbol = look_up(symbols, pid, time_ns, address, &answer->period);
    }
    return answer->symbol;
}

struct watch {
    struct tl_source base;
    struct tl_source *inner;
    struct tl_symbols *symbols;
};

static int next_watched(struct tl_source *base, const struct tapline_event **event,
                        struct tapline_error *error)
{
    struct watch *watch = TL_CONTAINER_OF(base, struct watch, base);
    int result = watch->inner->next(watch->inner, event, error);
    if (result != TAPLINE_READ_EVENT)
        base->info = watch->inner->info;
    else if (!tl_symbols_feed(watch->symbols, *event))
        return tl_fail_memory(error);
    return result;
}

static void close_watch(struct tl_source *base)
{
    struct watch *watch = TL_CONTAINER_OF(base, struct watch, base);
    watch->inner->close(watch->inner);
    free(watch);
}

int tl_symbols_watch(struct tl_symbols *symbols, struct tl_source **source,
                     struct tapline_error *error)
{
    struct watch *watch = malloc(sizeof *watch);
    if (!watch)
        return tl_fail_memory(error);
    *watch = (struct watch){
        {.next = next_watched, .close = close_watch, .info = (*source)->info}, *source, symbols};
    *source = &watch->base;
    return 0;
}

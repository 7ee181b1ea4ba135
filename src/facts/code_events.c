/* The runtime's events are read by position, since they often come without a layout, and the
 * runtime only ever adds fields at the end. */
#include "facts/code_events.h"

#include "base/error.h"
#include "base/text.h"
#include "base/unicode.h"
#include "format/nettrace/layout.h"
#include "model/frame_address.h"
#include "model/process.h"
#include "model/runtime.h"
#include "reader/perf/events.h"
#include "symbols/code_table.h"

#include <stdio.h>
#include <stdlib.h>

#define UNIVERSAL_SYSTEM "Universal.System"

#define RUNDOWN_COMPLETE 146

enum universal_event {
    UNIVERSAL_MAPPING = 3,
    UNIVERSAL_SYMBOL = 4,
    UNIVERSAL_MAPPING_METADATA = 5
};

struct decoding {
    struct tl_code_table *table;
    const struct tapline_event *event;
    struct tl_scan payload;
    bool is_observed;  /* then its recorder has also asked .NET for its method events */
    uint64_t shift_ns; /* from the clock of times in the payload to that of events */
    struct tl_bytes text;
    struct tl_bytes second_text;
};

/* Each returns false if memory ran out. An event that is too short says nothing. */
typedef bool decoder(struct decoding *decoding);

/* Returns the string that comes next, which is kept in `room` if it has to be converted. */
static const char *take_text(struct decoding *decoding, struct tl_bytes *room)
{
    if (!(decoding->event->schema->flags & (TAPLINE_SCHEMA_UTF16 | TAPLINE_SCHEMA_NO_LAYOUT)))
        return tl_scan_string(&decoding->payload);
    struct tl_scan text = tl_scan_string16(&decoding->payload);
    uint8_t *start = tl_bytes_reserve(room, 2 * tl_scan_left(&text));
    uint8_t *end = start;
    while (start && tl_scan_left(&text))
        end = tl_utf8_store(end, tl_utf16_next(&text));
    room->size = start ? (size_t)(end - start) : 0;
    return tl_bytes_string(room);
}

static bool decode_method(struct decoding *decoding, enum tl_sighting_kind kind)
{
    struct tl_scan *payload = &decoding->payload;
    struct tl_method_info method = {.time_ns = decoding->event->time_ns, .kind = kind};
    method.registered_ns = tl_scan_u64(payload) + decoding->shift_ns;
    method.module_id = tl_scan_u64(payload);
    method.start = tl_scan_u64(payload);
    method.size = tl_scan_u32(payload);
    tl_scan_u64(payload); /* its token and flags */
    method.scope = take_text(decoding, &decoding->text);
    method.name = take_text(decoding, &decoding->second_text);
    return payload->failed ||
           tl_code_table_add_method(decoding->table, decoding->event->process_index, &method);
}

static bool decode_method_load(struct decoding *decoding)
{
    return decode_method(decoding, TL_SIGHTING_LOAD);
}

static bool decode_method_unload(struct decoding *decoding)
{
    return decode_method(decoding, TL_SIGHTING_UNLOAD);
}

static bool decode_method_in_rundown(struct decoding *decoding)
{
    return decode_method(decoding, TL_SIGHTING_PRESENT);
}

static bool decode_rundown_end(struct decoding *decoding)
{
    return tl_code_table_end_rundown(decoding->table, decoding->event->process_index,
                                     decoding->event->time_ns, decoding->is_observed);
}

static bool decode_module(struct decoding *decoding)
{
    uint64_t id = tl_scan_u64(&decoding->payload);
    tl_scan_take(&decoding->payload, 16); /* its assembly, flags and a spare field */
    const char *path = take_text(decoding, &decoding->text);
    return decoding->payload.failed ||
           tl_code_table_add_assembly(decoding->table, decoding->event->process_index, id, path);
}

static bool decode_image(struct decoding *decoding)
{
    struct tl_scan *payload = &decoding->payload;
    struct tl_image_info image = {.id = tl_scan_u64(payload)};
    image.since_ns = tl_scan_u64(payload);
    image.since_ns += image.since_ns ? decoding->shift_ns : 0;
    image.start = tl_scan_u64(payload);
    image.size = tl_scan_u64(payload);
    image.bias = tl_scan_u64(payload);
    image.build_id = take_text(decoding, &decoding->text);
    image.path = take_text(decoding, &decoding->second_text);
    return payload->failed ||
           tl_code_table_add_image(decoding->table, decoding->event->process_index, &image);
}

static bool decode_perf_mapping(struct decoding *decoding)
{
    struct tl_scan *payload = &decoding->payload;
    struct tl_mapping_info mapping = {.since_ns = decoding->event->time_ns,
                                      .kind = TL_MODULE_MAPPING,
                                      .file.source = TL_NAMES_IN_ELF_FILE,
                                      .trusts_path = true};
    mapping.id = mapping.start = tl_scan_u64(payload);
    mapping.size = tl_scan_u64(payload);
    mapping.file_offset = tl_scan_u64(payload);
    mapping.file.identity.build_id = take_text(decoding, &decoding->text);
    const char *path = mapping.file.identity.path = take_text(decoding, &decoding->second_text);
    if (tl_text_has_prefix(path, TL_PERF_KERNEL_PATH)) {
        mapping.kind = TL_MODULE_KERNEL;
        mapping.file.source = TL_NAMES_IN_KALLSYMS;
        mapping.file.identity.path += strlen(TL_PERF_KERNEL_PATH);
        mapping.file.kernel_address = mapping.file_offset;
    } else if (tl_perf_map_path_is_valid(path)) {
        mapping.kind = TL_MODULE_JIT;
        mapping.file.source = TL_NAMES_IN_PERF_MAP;
    }
    return payload->failed ||
           tl_code_table_add_mapping(decoding->table, decoding->event->process_index, &mapping);
}

/* Universal.System's numbers are varints, its strings have a 16-bit length and no NUL, and its
 * ranges include their end. */

static const char *take_counted_text(struct decoding *decoding)
{
    struct tl_scan text = tl_scan_part(&decoding->payload, tl_scan_u16(&decoding->payload));
    tl_bytes_append(&decoding->text, text.at, tl_scan_left(&text));
    return tl_bytes_string(&decoding->text);
}

static void take_range(struct tl_scan *payload, uint64_t *start, uint64_t *size)
{
    *start = tl_scan_varint(payload);
    uint64_t end = tl_scan_varint(payload);
    *size = end < *start ? 0 : end - *start + 1;
}

static bool decode_universal_mapping(struct decoding *decoding)
{
    struct tl_scan *payload = &decoding->payload;
    struct tl_mapping_info mapping = {.id = tl_scan_varint(payload),
                                      .since_ns = decoding->event->time_ns};
    take_range(payload, &mapping.start, &mapping.size);
    mapping.file_offset = tl_scan_varint(payload);
    const char *path = take_counted_text(decoding);
    mapping.build_id_label = tl_scan_varint(payload);
    if (mapping.start >= TL_PERF_KERNEL_START) {
        mapping.kind = TL_MODULE_KERNEL;
        path = TL_KERNEL_MODULE_PATH;
    } else if (tl_mapping_path_is_anonymous(path)) {
        mapping.kind = TL_MODULE_JIT;
        path = TL_PERF_MAP_MODULE_PATH;
    } else if (tl_text_ends_with(path, ".dll")) {
        mapping.kind = TL_MODULE_JIT;
    } else {
        mapping.kind = TL_MODULE_MAPPING;
        mapping.file.source = TL_NAMES_IN_ELF_FILE;
    }
    mapping.file.identity = (struct tl_object_identity){path, "", NULL};
    return payload->failed ||
           tl_code_table_add_mapping(decoding->table, decoding->event->process_index, &mapping);
}

static bool decode_universal_symbol(struct decoding *decoding)
{
    struct tl_scan *payload = &decoding->payload;
    uint64_t time_ns = decoding->event->time_ns;
    struct tl_method_info method = {.time_ns = time_ns, .registered_ns = time_ns, .scope = ""};
    tl_scan_varint(payload); /* its own id */
    method.module_id = tl_scan_varint(payload);
    take_range(payload, &method.start, &method.size);
    method.name = take_counted_text(decoding);
    return payload->failed ||
           tl_code_table_add_method(decoding->table, decoding->event->process_index, &method);
}

/* The text is meant to be JSON, but its writer leaves a comma before the last brace, and escapes
 * nothing. So the one member that matters is searched for. */
static bool decode_universal_metadata(struct decoding *decoding)
{
    uint64_t label = tl_scan_varint(&decoding->payload);
    const char *member = strstr(take_counted_text(decoding), "\"build_id\"");
    char build_id[2 * TL_MOST_BUILD_ID_BYTES + 1];
    return !member || sscanf(member, "\"build_id\" : \"%64[0-9a-f]", build_id) != 1 ||
           tl_build_id_labels_add(&decoding->table->labels, decoding->event->process_index, label,
                                  build_id);
}

static decoder *decoder_of(const struct tapline_schema *schema)
{
    static const struct {
        uint32_t id;
        const char *provider;
        decoder *decode;
    } known[] = {
        {TL_RUNTIME_METHOD_LOAD, TL_DOTNET_RUNTIME, decode_method_load},
        {TL_RUNTIME_METHOD_UNLOAD, TL_DOTNET_RUNTIME, decode_method_unload},
        {TL_RUNTIME_METHOD_LOAD, TL_DOTNET_RUNDOWN, decode_method_in_rundown},
        {TL_RUNTIME_METHOD_UNLOAD, TL_DOTNET_RUNDOWN, decode_method_in_rundown},
        {TL_RUNTIME_MODULE_LOAD, TL_DOTNET_RUNTIME, decode_module},
        {TL_RUNTIME_MODULE_UNLOAD, TL_DOTNET_RUNTIME, decode_module},
        {TL_RUNDOWN_MODULE_AT_START, TL_DOTNET_RUNDOWN, decode_module},
        {TL_RUNDOWN_MODULE_AT_END, TL_DOTNET_RUNDOWN, decode_module},
        {RUNDOWN_COMPLETE, TL_DOTNET_RUNDOWN, decode_rundown_end},
        {TL_IMAGE_EVENT_ID, TL_NETTRACE_OWN_PROVIDER, decode_image},
        {TL_PERF_MAPPING_ID, TL_PERF_PROVIDER, decode_perf_mapping},
        {UNIVERSAL_MAPPING, UNIVERSAL_SYSTEM, decode_universal_mapping},
        {UNIVERSAL_SYMBOL, UNIVERSAL_SYSTEM, decode_universal_symbol},
        {UNIVERSAL_MAPPING_METADATA, UNIVERSAL_SYSTEM, decode_universal_metadata},
    };
    for (size_t i = 0; i < TL_COUNT_OF(known); i++)
        if (schema->id == known[i].id && strcmp(schema->provider, known[i].provider) == 0)
            return known[i].decode;
    return NULL;
}

bool tl_code_events_names_code(const struct tapline_schema *schema)
{
    return decoder_of(schema);
}

bool tl_code_events_feed(struct tl_symbols *symbols, const struct tl_processes *processes,
                         const struct tapline_event *event)
{
    decoder *decode = decoder_of(event->schema);
    if (!decode)
        return true;
    struct decoding decoding = {.table = tl_symbols_code(symbols),
                                .event = event,
                                .payload = tl_scan_of(event->payload, event->payload_size)};
    if (processes && event->process_index < tl_processes_count(processes)) {
        const struct tl_process *process = tl_processes_at(processes, event->process_index);
        decoding.is_observed = process->observes_cpu || process->observes_waits;
        decoding.shift_ns = (uint64_t)process->payload_shift_ns;
    }
    bool has_memory = decode(&decoding) && !decoding.text.failed && !decoding.second_text.failed;
    tl_bytes_free(&decoding.text);
    tl_bytes_free(&decoding.second_text);
    return has_memory;
}

struct watch {
    struct tl_source base;
    struct tl_source *inner;
    struct tl_symbols *symbols;
    TL_VECTOR(bool) is_plain; /* by schema index: known to name no code */
};

static TL_NOINLINE bool feed_watched(struct watch *watch, const struct tapline_event *event)
{
    if (decoder_of(event->schema))
        return tl_code_events_feed(watch->symbols, watch->inner->info.processes, event);
    if (!TL_VECTOR_EXTEND_TO(&watch->is_plain, event->schema_index))
        return false;
    watch->is_plain.items[event->schema_index] = true;
    return true;
}

static int next_watched(struct tl_source *base, const struct tapline_event **event,
                        struct tapline_error *error)
{
    struct watch *watch = TL_CONTAINER_OF(base, struct watch, base);
    int result = watch->inner->next(watch->inner, event, error);
    if (result != TAPLINE_READ_EVENT) {
        base->info = watch->inner->info;
        return result;
    }
    uint32_t index = (*event)->schema_index;
    bool is_plain = index < watch->is_plain.count && watch->is_plain.items[index];
    return is_plain || feed_watched(watch, *event) ? result : tl_fail_memory(error);
}

static void close_watch(struct tl_source *base)
{
    struct watch *watch = TL_CONTAINER_OF(base, struct watch, base);
    watch->inner->close(watch->inner);
    TL_VECTOR_FREE(&watch->is_plain);
    free(watch);
}

int tl_code_events_watch(struct tl_symbols *symbols, struct tl_source **source,
                         struct tapline_error *error)
{
    struct watch *watch = malloc(sizeof *watch);
    if (!watch)
        return tl_fail_memory(error);
    *watch = (struct watch){
        .base = {.next = next_watched, .close = close_watch, .info = (*source)->info},
        .inner = *source,
        .symbols = symbols};
    *source = &watch->base;
    return 0;
}

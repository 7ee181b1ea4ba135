/* PREFIX.h: the structs, then each provider's constants and events. */
#include "gen/emit.h"

#include <inttypes.h>

static void emit_opening(const struct tl_plan *plan, struct tl_bytes *out)
{
    const char *prefix = plan->generation->prefix;
    tl_bytes_printf(out,
                    "#ifndef %s_GENERATED_H\n"
                    "#define %s_GENERATED_H\n\n"
                    "#include <tapline/generated.h>\n\n",
                    prefix, prefix);
}

static void emit_struct(struct tl_plan *plan, const struct tl_plan_record *record,
                        struct tl_bytes *out)
{
    tl_bytes_printf(out, "\nstruct %s {\n", record->tag);
    for (uint32_t i = 0; i < record->count; i++) {
        tl_bytes_printf(out, "    %s;\n", tl_c_member(plan, &record->fields[i]));
        if (record->fields[i].count_name)
            tl_bytes_printf(out, "    size_t %s;\n", record->fields[i].count_name);
    }
    tl_bytes_text(out, "};\n");
}

static bool fits_enum(uint64_t value)
{
    return (int64_t)value >= INT32_MIN && (int64_t)value <= INT32_MAX;
}

/* An enumerator must fit an int, so larger values become macros. */
static void emit_map(const struct tl_plan_map *planned, struct tl_bytes *out)
{
    const struct tapline_map *map = &planned->declared->map;
    bool opened = false;
    for (uint32_t i = 0; i < map->entry_count; i++) {
        uint64_t value = map->entries[i].value;
        if (!fits_enum(value))
            continue;
        if (!opened)
            tl_bytes_printf(out, "\nenum %s {\n", planned->tag);
        opened = true;
        if (map->is_bits && value <= INT32_MAX)
            tl_bytes_printf(out, "    %s = 0x%" PRIx64 ",\n", planned->constants[i], value);
        else
            tl_bytes_printf(out, "    %s = %" PRId64 ",\n", planned->constants[i], (int64_t)value);
    }
    tl_bytes_text(out, opened ? "};\n" : "\n");
    for (uint32_t i = 0; i < map->entry_count; i++)
        if (!fits_enum(map->entries[i].value))
            tl_bytes_printf(out, "#define %s UINT64_C(0x%" PRIx64 ")\n", planned->constants[i],
                            map->entries[i].value);
}

static void emit_provider(struct tl_plan *plan, size_t index, struct tl_bytes *out)
{
    const struct tl_plan_provider *provider = &plan->providers[index];
    const struct tl_manifest_provider *declared = provider->declared;
    tl_bytes_text(out, "\n/* The provider ");
    tl_emit_comment_text(out, declared->name);
    tl_bytes_printf(out,
                    ", or NULL while it is not registered. */\n"
                    "TAPLINE_INLINE struct tapline_provider *%s(void)\n"
                    "{\n"
                    "    return TAPLINE_PROVIDER_AT(%s_providers, %zu);\n"
                    "}\n%s",
                    provider->accessor, plan->generation->prefix, index,
                    declared->keyword_count ? "\n" : "");
    for (size_t i = 0; i < declared->keyword_count; i++)
        tl_bytes_printf(out, "#define %s UINT64_C(0x%" PRIx64 ")\n", provider->keywords[i],
                        declared->keywords[i].value);
    for (size_t i = 0; i < declared->map_count; i++)
        emit_map(&provider->maps[i], out);
    for (size_t i = 0; i < declared->event_count; i++)
        tl_emit_event(plan, &provider->events[i], out);
}

void tl_emit_header(struct tl_plan *plan, struct tl_bytes *out)
{
    const char *prefix = plan->generation->prefix;
    emit_opening(plan, out);
    if (plan->kept_count)
        tl_bytes_printf(out, "TAPLINE_SHARED_DATA struct tapline_probe %s_probes[%zu];\n", prefix,
                        plan->kept_count);
    tl_bytes_printf(out, "TAPLINE_SHARED_DATA struct tapline_provider *%s_providers[%zu];\n",
                    prefix, plan->manifest->provider_count);
    for (const struct tl_plan_record *record = plan->records; record; record = record->next)
        if (record->tag)
            emit_struct(plan, record, out);
    for (size_t i = 0; i < plan->manifest->provider_count; i++)
        emit_provider(plan, i, out);
    tl_bytes_text(out, "\n#endif\n");
}

static void emit_schema_indexes(const struct tl_plan *plan, struct tl_bytes *out)
{
    tl_bytes_text(out, "enum {\n");
    for (size_t p = 0; p < plan->manifest->provider_count; p++) {
        const struct tl_plan_provider *provider = &plan->providers[p];
        for (size_t e = 0; e < provider->declared->event_count; e++)
            if (provider->events[e].kept)
                tl_bytes_printf(out, "    %s_schema_%s,\n", plan->generation->prefix,
                                provider->events[e].symbol);
    }
    tl_bytes_text(out, "};\n\n");
}

void tl_emit_tables_header(struct tl_plan *plan, struct tl_bytes *out)
{
    emit_opening(plan, out);
    if (plan->kept_count) {
        emit_schema_indexes(plan, out);
        tl_bytes_printf(out, "TAPLINE_SHARED_DATA const struct tapline_schema %s_schemas[%zu];\n\n",
                        plan->generation->prefix, plan->kept_count);
    }
    tl_bytes_text(out, "#endif\n");
}

/* PREFIX_lttng.c: an LTTng-UST provider for each of the manifest's, with one event class for each
 * template. Its names are the manifest's own wherever LTTng allows. */
#include "gen/emit.h"

#include "base/text.h"
#include "format/lttng/layout.h"
#include "gen/identifier.h"
#include "model/schema.h"

#include <inttypes.h>

enum {
    MAX_NAME = 110 /* LTTng allows 255 bytes for a provider's and an event's name together */
};

struct emitter {
    struct tl_plan *plan;
    struct tl_intern names;  /* "SCOPE:NAME" for each name given */
    struct tl_table classes; /* of the current provider: from a payload's plan to its name */

    /* The file's three parts, in order. */
    struct tl_bytes undefines;
    struct tl_bytes providers;
    struct tl_bytes table;
    const char *provider;
    const char *class_scope;
    bool takes_payload;
    size_t next_place; /* an offset in the payload, or the index of a value */
};

static bool is_needed_macro(const char *word)
{
    return strcmp(word, "NULL") == 0 || strcmp(word, "bool") == 0 || strcmp(word, "true") == 0 ||
           strcmp(word, "false") == 0 || strcmp(word, "stderr") == 0 ||
           tl_text_has_prefix(word, "LTTNG_") || tl_text_has_prefix(word, "TAPLINE_");
}

static bool is_new(struct emitter *emitter, const char *scope, const char *name)
{
    return tl_plan_claim(emitter->plan, &emitter->names,
                         tl_plan_text(emitter->plan, "%s:%s", scope, name));
}

/* Returns an identifier for the text that is unique within `scope`. LTTng's macros expand a name
 * before they quote it, so it must not be a macro itself. */
static const char *name_in(struct emitter *emitter, const char *scope, const char *text)
{
    struct tl_plan *plan = emitter->plan;
    const char *word = tl_identifier_from(&plan->arena, text, "unnamed");
    word = tl_plan_text(plan, "%.*s%s", MAX_NAME, word, is_needed_macro(word) ? "_" : "");
    const char *name = word;
    for (unsigned suffix = 2; !is_new(emitter, scope, name); suffix++)
        name = tl_plan_text(plan, "%s_%u", word, suffix);
    if (name[0] > '9' && tl_identifier_is_reserved(name) && is_new(emitter, "#undef", name))
        tl_bytes_printf(&emitter->undefines, "#undef %s\n", name);
    return name;
}

static bool is_real(enum tapline_type type)
{
    return type == TAPLINE_TYPE_FLOAT || type == TAPLINE_TYPE_DOUBLE;
}

static const char *number_type(struct emitter *emitter, enum tapline_type type)
{
    if (is_real(type))
        return type == TAPLINE_TYPE_FLOAT ? "float" : "double";
    if (type == TAPLINE_TYPE_BOOL)
        return "int32_t";
    return tl_plan_text(emitter->plan, "%sint%zu_t", tl_type_is_signed(type) ? "" : "u",
                        8 * tl_type_size(type, 0));
}

/* Returns the C expression by which the tracepoint reads the next field. */
static const char *next_source(struct emitter *emitter, const struct tapline_field *field)
{
    size_t place = emitter->next_place;
    emitter->next_place += emitter->takes_payload ? tl_type_size(field->type, 0) : 1;
    if (tl_lttng_form_of(field) != TL_LTTNG_NUMBER)
        return tl_plan_text(emitter->plan, "TAPLINE_VALUE(%zu)", place);
    const char *type = number_type(emitter, field->type);
    if (emitter->takes_payload)
        return tl_plan_text(emitter->plan, "TAPLINE_PACKED(%s, %zu)", type, place);
    return tl_plan_text(emitter->plan, "TAPLINE_NUMBER(%s, %s, %zu)", type,
                        is_real(field->type) ? "f64" : "u64", place);
}

static const char *declare_field(struct emitter *emitter, const struct tapline_field *field,
                                 const char *name)
{
    struct tl_plan *plan = emitter->plan;
    enum tl_lttng_form form = tl_lttng_form_of(field);
    const char *source = next_source(emitter, field);
    if (form == TL_LTTNG_TEXT || form == TL_LTTNG_JSON)
        return tl_plan_text(plan, "TEXT(%s, %s)", name, source);

    bool coreclr = plan->generation->coreclr;
    const char *operands =
        tl_plan_text(plan, "%s, %s, %s", name, number_type(emitter, field->type), source);
    if (is_real(field->type))
        return tl_plan_text(plan, "REAL(%s)", operands);
    if (coreclr && field->shape == TAPLINE_SHAPE_FIXED)
        return tl_plan_text(plan, "ARRAY(%s, %u)", operands, field->count);
    bool is_hex = !coreclr && (field->display || field->type == TAPLINE_TYPE_POINTER);
    return tl_plan_text(plan, "%s%s(%s)", is_hex ? "HEX_" : "",
                        form == TL_LTTNG_NUMBERS ? "LIST" : "INTEGER", operands);
}

static void emit_fields(struct emitter *emitter, const struct tapline_field *fields, uint32_t count,
                        const char *outer_name)
{
    for (const struct tapline_field *field = fields; count; count--, field++) {
        const char *path = tl_plan_text(emitter->plan, "%s %s", outer_name, field->name);
        if (tl_lttng_form_of(field) == TL_LTTNG_MEMBERS)
            emit_fields(emitter, field->members, field->member_count, path);
        else
            tl_bytes_printf(
                &emitter->providers, " \\\n        TAPLINE_LTTNG_%s",
                declare_field(emitter, field, name_in(emitter, emitter->class_scope, path)));
    }
}

static const char *emit_class(struct emitter *emitter, const struct tapline_schema *schema,
                              const char *template_name)
{
    struct tl_bytes *out = &emitter->providers;
    const char *name =
        name_in(emitter, tl_plan_text(emitter->plan, "%s classes", emitter->provider),
                schema->field_count ? template_name : "emptyTemplate");
    emitter->class_scope = tl_plan_text(emitter->plan, "%s.%s", emitter->provider, name);
    enum tl_lttng_argument argument = tl_lttng_argument_of(schema);
    emitter->takes_payload = argument == TL_LTTNG_TAKES_PAYLOAD;
    emitter->next_place = 0;
    tl_bytes_printf(out, " \\\n    TAPLINE_LTTNG_CLASS(%s, %s,", emitter->provider, name);
    if (argument == TL_LTTNG_TAKES_BLOB)
        tl_bytes_text(out, " \\\n        TAPLINE_LTTNG_INTEGER(length, uint32_t, "
                           "(uint32_t)TAPLINE_VALUE(0).count)"
                           " \\\n        TAPLINE_LTTNG_LIST(__data__, char, TAPLINE_VALUE(0))");
    else
        emit_fields(emitter, schema->fields, schema->field_count, "");
    tl_bytes_text(out, ")");
    return name;
}

static void emit_tracepoint(struct emitter *emitter, const struct tl_plan_event *event,
                            const char *template_name)
{
    static const char *const levels[] = {"EMERG", "CRIT", "ERR", "WARNING", "INFO", "DEBUG"};
    const struct tapline_schema *schema = event->schema;
    uint64_t *class_name =
        tl_table_put(&emitter->classes, schema->field_count ? (uintptr_t)event->payload : 0);
    if (!class_name) {
        emitter->plan->arena.failed = true;
        return;
    }
    if (!*class_name)
        *class_name = (uintptr_t)emit_class(emitter, schema, template_name);

    const char *name = name_in(emitter, emitter->provider, event->symbol);
    tl_bytes_printf(&emitter->providers, " \\\n    TAPLINE_LTTNG_EVENT(%s, %s, %s, %s)",
                    emitter->provider, (const char *)(uintptr_t)*class_name, name,
                    levels[TL_MIN(schema->level, TAPLINE_LEVEL_VERBOSE)]);
    tl_bytes_printf(&emitter->table, "    {UINT64_C(0x%016" PRIx64 "), \"%s\", \"%s\"},\n",
                    tl_lttng_fingerprint(schema), emitter->provider, name);
}

/* The .NET runtime calls Microsoft-Windows-DotNETRuntime just DotNETRuntime. */
static const char *without_vendor(const char *name)
{
    static const char *const vendors[] = {"Microsoft-", "Windows-"};
    for (size_t i = 0; i < TL_COUNT_OF(vendors); i++)
        if (tl_text_has_prefix(name, vendors[i]))
            name += strlen(vendors[i]);
    return name;
}

static void emit_provider(struct emitter *emitter, const struct tl_plan_provider *provider)
{
    const struct tl_manifest_provider *declared = provider->declared;
    bool coreclr = emitter->plan->generation->coreclr;
    emitter->provider =
        name_in(emitter, "", coreclr ? without_vendor(declared->name) : declared->name);
    tl_table_clear(&emitter->classes);
    tl_bytes_printf(&emitter->providers,
                    "\n#define LTTNG_UST_TRACEPOINT_PROVIDER %s\n#define TAPLINE_LTTNG_EVENTS",
                    emitter->provider);
    for (size_t i = 0; i < declared->event_count; i++)
        if (provider->events[i].kept)
            emit_tracepoint(emitter, &provider->events[i], declared->events[i].template_name);
    tl_bytes_text(&emitter->providers, "\n#include <tapline/lttng_provider.h>\n");
}

static void move_part(struct tl_bytes *part, struct tl_bytes *out)
{
    tl_bytes_append(out, part->data, part->size);
    out->failed |= part->failed;
    tl_bytes_free(part);
}

void tl_emit_lttng(struct tl_plan *plan, struct tl_bytes *out)
{
    struct emitter emitter = {.plan = plan};
    for (size_t i = 0; i < plan->manifest->provider_count; i++)
        if (plan->providers[i].kept_count)
            emit_provider(&emitter, &plan->providers[i]);

    const char *prefix = plan->generation->prefix;
    tl_bytes_printf(out,
                    "/* cc -shared -fPIC -O2 %s_lttng.c -o lib%s_lttng.so -llttng-ust */\n"
                    "#include <tapline/lttng_provider.h>\n",
                    prefix, prefix);
    move_part(&emitter.undefines, out);
    move_part(&emitter.providers, out);
    tl_bytes_text(out,
                  "\nconst struct tapline_lttng_tracepoint tapline_lttng_tracepoints_1[] = {\n");
    move_part(&emitter.table, out);
    tl_bytes_text(out, "    {0, NULL, NULL},\n};\n");
    tl_intern_free(&emitter.names);
    tl_table_free(&emitter.classes);
}

#include "format/lttng/layout.h"

#include "model/schema.h"

#define DOTNET_MAX_NAMED_FIELDS 9

enum tl_lttng_form tl_lttng_form_of(const struct tapline_field *field)
{
    enum tapline_type type = field->type;
    if (type == TAPLINE_TYPE_CHAR || type == TAPLINE_TYPE_CHAR16)
        return TL_LTTNG_TEXT;
    if (field->shape != TAPLINE_SHAPE_SINGLE)
        return tl_type_is_integer(type) || type == TAPLINE_TYPE_POINTER ||
                       type == TAPLINE_TYPE_FILETIME
                   ? TL_LTTNG_NUMBERS
                   : TL_LTTNG_JSON;
    if (type == TAPLINE_TYPE_STRUCT)
        return TL_LTTNG_MEMBERS;
    return type == TAPLINE_TYPE_STRING || type == TAPLINE_TYPE_NARROW_STRING ||
                   type == TAPLINE_TYPE_GUID
               ? TL_LTTNG_TEXT
               : TL_LTTNG_NUMBER;
}

static bool dotnet_names(const struct tapline_field *field)
{
    if (field->shape == TAPLINE_SHAPE_SINGLE)
        return field->type != TAPLINE_TYPE_STRUCT && field->type != TAPLINE_TYPE_GUID;
    return field->shape == TAPLINE_SHAPE_FIXED && !tl_field_is_run(field) &&
           tl_lttng_form_of(field) == TL_LTTNG_NUMBERS;
}

static bool is_as_fired(const struct tapline_field *field)
{
    enum tl_lttng_form form = tl_lttng_form_of(field);
    return form == TL_LTTNG_NUMBER ||
           (form == TL_LTTNG_TEXT && tl_type_size(field->type, 0) == 0) ||
           (form == TL_LTTNG_NUMBERS && field->shape == TAPLINE_SHAPE_LIST);
}

enum tl_lttng_argument tl_lttng_argument_of(const struct tapline_schema *schema)
{
    bool is_named_by_dotnet = schema->field_count <= DOTNET_MAX_NAMED_FIELDS;
    bool are_numbers = true;
    bool are_as_fired = true;
    for (uint32_t i = 0; i < schema->field_count; i++) {
        is_named_by_dotnet &= dotnet_names(&schema->fields[i]);
        are_numbers &= tl_lttng_form_of(&schema->fields[i]) == TL_LTTNG_NUMBER;
        are_as_fired &= is_as_fired(&schema->fields[i]);
    }
    if (schema->flags & TAPLINE_SCHEMA_RAW_LAYOUT && !is_named_by_dotnet)
        return TL_LTTNG_TAKES_BLOB;
    if (are_numbers)
        return TL_LTTNG_TAKES_PAYLOAD;
    return are_as_fired ? TL_LTTNG_TAKES_CALLERS_VALUES : TL_LTTNG_TAKES_MADE_VALUES;
}

static uint32_t count_values(const struct tapline_field *fields, uint32_t count)
{
    uint32_t values = 0;
    for (uint32_t i = 0; i < count; i++)
        values += tl_lttng_form_of(&fields[i]) == TL_LTTNG_MEMBERS
                      ? count_values(fields[i].members, fields[i].member_count)
                      : 1;
    return values;
}

uint32_t tl_lttng_value_count(const struct tapline_schema *schema)
{
    return count_values(schema->fields, schema->field_count);
}

/* FNV-1a, over whole numbers. */
static void mix(uint64_t *hash, uint64_t number)
{
    *hash = (*hash ^ number) * UINT64_C(0x100000001b3);
}

static void mix_text(uint64_t *hash, const char *text)
{
    do
        mix(hash, (uint8_t)*text);
    while (*text++);
}

static void mix_fields(uint64_t *hash, const struct tapline_field *fields, uint32_t count)
{
    mix(hash, count);
    for (uint32_t i = 0; i < count; i++) {
        mix_text(hash, fields[i].name);
        mix(hash, fields[i].type);
        mix(hash, fields[i].shape);
        mix(hash, fields[i].count);
        mix(hash, fields[i].display == TAPLINE_DISPLAY_BYTES);
        mix_fields(hash, fields[i].members, fields[i].member_count);
    }
}

uint64_t tl_lttng_fingerprint(const struct tapline_schema *schema)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    mix_text(&hash, schema->provider);
    mix_text(&hash, schema->name);
    mix(&hash, schema->id);
    mix(&hash, schema->version);
    mix(&hash, schema->flags & TAPLINE_SCHEMA_RAW_LAYOUT);
    mix_fields(&hash, schema->fields, schema->field_count);
    return hash;
}

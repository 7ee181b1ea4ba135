#include "format/nettrace/write_schema.h"

#include "base/short_text.h"
#include "base/unicode.h"
#include "format/nettrace/layout.h"
#include "model/schema.h"
#include "model/schema_codec.h"

/* UTF-16 strings are the only text that version 4 can describe. A raw layout describes nothing, and
 * keeps its 8-bit text as .NET does. */
static bool field_widens(const struct tapline_field *field, uint32_t schema_flags)
{
    if (schema_flags & TAPLINE_SCHEMA_UTF16)
        return false;
    if (field->type == TAPLINE_TYPE_NARROW_STRING || field->type == TAPLINE_TYPE_CHAR)
        return !(schema_flags & TAPLINE_SCHEMA_RAW_LAYOUT);
    return field->type == TAPLINE_TYPE_STRING;
}

typedef bool field_test(const struct tapline_field *field, uint32_t schema_flags);

static bool any_field(const struct tapline_field *fields, uint32_t count, uint32_t schema_flags,
                      field_test *test)
{
    for (uint32_t i = 0; i < count; i++)
        if (test(&fields[i], schema_flags) ||
            any_field(fields[i].members, fields[i].member_count, schema_flags, test))
            return true;
    return false;
}

/* Returns false if the field needs a walk. */
static bool plan_field(const struct tapline_field *field, uint32_t schema_flags,
                       struct tl_widening_step *steps, uint32_t *count)
{
    struct tl_widening_step *step = &steps[*count];
    uint32_t size = (uint32_t)tl_type_size(field->type, schema_flags);
    bool widens = field_widens(field, schema_flags);
    if (field->shape == TAPLINE_SHAPE_LIST && size) {
        *step = (struct tl_widening_step){step->gap, widens ? TL_WIDEN_TEXT : TL_KEEP_LIST, size};
        ++*count;
        return true;
    }
    step->gap += size;
    *count += size == 0;
    return field->shape == TAPLINE_SHAPE_SINGLE && (size == 0) == widens;
}

struct tl_widening tl_nettrace_plan_widening(const struct tapline_schema *schema,
                                             struct tl_arena *arena)
{
    struct tl_widening widening = {
        .schema = schema,
        .is_needed = any_field(schema->fields, schema->field_count, schema->flags, field_widens)};
    struct tl_widening_step *steps =
        widening.is_needed ? TL_ARENA_NEW(arena, struct tl_widening_step, schema->field_count + 1)
                           : NULL;
    for (uint32_t i = 0; steps && i < schema->field_count; i++)
        if (!plan_field(&schema->fields[i], schema->flags, steps, &widening.step_count))
            return widening;
    widening.steps = steps;
    return widening;
}

/* The list's count is next in the payload, which may have been cut anywhere after that. */
static uint8_t *convert_list(uint8_t *at, const struct tl_widening_step *step,
                             struct tl_scan *payload)
{
    const uint8_t *list = payload->at;
    size_t size = (size_t)tl_scan_u16(payload) * step->element_size;
    size = TL_MIN(size, tl_scan_left(payload));
    struct tl_scan elements = tl_scan_of(tl_scan_take(payload, size), size);
    return step->action == TL_WIDEN_TEXT ? tl_utf8_string_to_utf16(at, &elements)
                                         : tl_short_copy(at, list, sizeof(uint16_t) + size);
}

static uint8_t *widen_in_steps(uint8_t *at, const struct tl_widening *widening,
                               struct tl_scan payload)
{
    for (const struct tl_widening_step *step = widening->steps;
         step < widening->steps + widening->step_count; step++) {
        bool is_string = step->action == TL_WIDEN_STRING;
        if (step->gap + (is_string ? 1 : sizeof(uint16_t)) > tl_scan_left(&payload))
            break;
        at = tl_short_copy(at, payload.at, step->gap);
        payload.at += step->gap;
        at = is_string ? tl_utf8_string_to_utf16(at, &payload) : convert_list(at, step, &payload);
    }
    return tl_short_copy(at, payload.at, tl_scan_left(&payload));
}

/* Apart, since a walk takes kilobytes of stack. */
static TL_NOINLINE uint8_t *widen_by_walking(uint8_t *at, const struct tapline_schema *schema,
                                             const uint8_t *payload, uint32_t size)
{
    const struct tapline_event event = {.schema = schema, .payload = payload, .payload_size = size};
    const uint8_t *copied = payload;
    struct tapline_walk walk;
    struct tapline_item item;
    for (tapline_walk_start(&walk, &event); tapline_walk_next(&walk, &item) > 0;) {
        if (item.kind != TAPLINE_ITEM_TEXT || !field_widens(item.field, schema->flags))
            continue;
        bool is_string = item.field->type != TAPLINE_TYPE_CHAR;
        size_t count_size = !is_string && item.field->shape != TAPLINE_SHAPE_SINGLE ? 2 : 0;
        at = tl_store(at, copied, (size_t)(item.data - count_size - copied));
        if (item.size && item.data[0])
            at = tl_utf8_to_utf16(at, item.data, item.size);
        at = tl_store_u16(at, 0);
        copied = item.data + item.size + is_string;
    }
    return tl_store(at, copied, (size_t)(payload + size - copied));
}

uint8_t *tl_nettrace_widen_payload(uint8_t *at, const struct tl_widening *widening,
                                   const uint8_t *payload, uint32_t size)
{
    return widening->steps ? widen_in_steps(at, widening, tl_scan_of(payload, size))
                           : widen_by_walking(at, widening->schema, payload, size);
}

static const struct tapline_field *widen_fields(const struct tapline_field *fields, uint32_t count,
                                                uint32_t schema_flags, struct tl_arena *arena)
{
    struct tapline_field *wide = tl_arena_copy(arena, fields, count * sizeof *fields);
    for (uint32_t i = 0; wide && i < count; i++) {
        if (fields[i].member_count)
            wide[i].members =
                widen_fields(fields[i].members, fields[i].member_count, schema_flags, arena);
        if (!field_widens(&fields[i], schema_flags))
            continue;
        wide[i].type = TAPLINE_TYPE_STRING;
        if (fields[i].type == TAPLINE_TYPE_CHAR)
            wide[i].shape = TAPLINE_SHAPE_SINGLE;
    }
    return wide;
}

static uint32_t code_of(const struct tapline_field *field, uint32_t schema_flags)
{
    if (field->type == TAPLINE_TYPE_POINTER)
        return tl_nettrace_code_of(schema_flags & TAPLINE_SCHEMA_POINTER32 ? TAPLINE_TYPE_UINT32
                                                                           : TAPLINE_TYPE_UINT64);
    /* Version 4 has no boolean of one byte. */
    return tl_nettrace_code_of(field->type == TAPLINE_TYPE_BOOL8 ? TAPLINE_TYPE_UINT8
                                                                 : field->type);
}

static bool is_beyond_version_4(const struct tapline_field *field, uint32_t schema_flags)
{
    uint32_t code = code_of(field, schema_flags);
    return code == 0 || code > TL_NETTRACE_CODE_ARRAY || field->shape > TAPLINE_SHAPE_COUNTED;
}

static bool is_array(const struct tapline_field *field, uint32_t schema_flags)
{
    (void)schema_flags;
    return field->shape != TAPLINE_SHAPE_SINGLE;
}

static void write_name(const char *name, struct tl_bytes *out)
{
    tl_bytes_string16(out, name, strlen(name));
}

/* The tagged form puts a size and the name first; the plain form puts the name last. */
static void write_fields(const struct tapline_field *fields, uint32_t count, uint32_t schema_flags,
                         bool is_tagged, struct tl_bytes *out)
{
    tl_bytes_u32(out, count);
    for (const struct tapline_field *field = fields; count--; field++) {
        size_t start = out->size;
        if (is_tagged) {
            tl_bytes_u32(out, 0);
            write_name(field->name, out);
        }
        if (field->shape != TAPLINE_SHAPE_SINGLE)
            tl_bytes_u32(out, TL_NETTRACE_CODE_ARRAY);
        tl_bytes_u32(out, code_of(field, schema_flags));
        if (field->type == TAPLINE_TYPE_STRUCT)
            write_fields(field->members, field->member_count, schema_flags, is_tagged, out);
        if (is_tagged)
            tl_bytes_patch_u32(out, start, (uint32_t)(out->size - start));
        else
            write_name(field->name, out);
    }
}

static size_t begin_tag(enum tl_nettrace_metadata_tag tag, struct tl_bytes *out)
{
    tl_bytes_u32(out, 0);
    tl_bytes_u8(out, (uint8_t)tag);
    return out->size;
}

static void end_tag(size_t start, struct tl_bytes *out)
{
    tl_bytes_patch_u32(out, start - 5, (uint32_t)(out->size - start));
}

static void write_layout(const struct tapline_schema *schema, struct tl_bytes *out)
{
    bool is_described =
        !(schema->flags & TAPLINE_SCHEMA_RAW_LAYOUT) &&
        !any_field(schema->fields, schema->field_count, schema->flags, is_beyond_version_4);
    bool has_arrays = any_field(schema->fields, schema->field_count, schema->flags, is_array);
    write_fields(schema->fields, is_described && !has_arrays ? schema->field_count : 0,
                 schema->flags, false, out);

    /* An opcode of 0 is written too. Otherwise TraceEvent guesses one from the name, and "Restart"
     * becomes "Re/Start". */
    size_t tag = begin_tag(TL_NETTRACE_TAG_OPCODE, out);
    tl_bytes_u8(out, schema->opcode);
    end_tag(tag, out);

    if (is_described && has_arrays) {
        tag = begin_tag(TL_NETTRACE_TAG_FIELDS, out);
        write_fields(schema->fields, schema->field_count, schema->flags, true, out);
        end_tag(tag, out);
    }
    tag = begin_tag(TL_NETTRACE_TAG_SCHEMA, out);
    tl_schema_encode(schema, out);
    end_tag(tag, out);
}

void tl_nettrace_write_metadata(const struct tapline_schema *schema, uint32_t metadata_id,
                                struct tl_arena *scratch, struct tl_bytes *out)
{
    struct tapline_schema wide = *schema;
    wide.fields = widen_fields(schema->fields, schema->field_count, schema->flags, scratch);
    wide.flags |= TAPLINE_SCHEMA_UTF16;
    if (scratch->failed) {
        out->failed = true;
        return;
    }
    tl_bytes_u32(out, metadata_id);
    write_name(schema->provider, out);
    tl_bytes_u32(out, schema->id);
    write_name(schema->name, out);
    tl_bytes_u64(out, schema->keywords);
    tl_bytes_u32(out, schema->version);
    tl_bytes_u32(out, schema->level);
    if (schema->flags & TAPLINE_SCHEMA_NO_LAYOUT)
        tl_bytes_u32(out, 0);
    else
        write_layout(&wide, out);
}

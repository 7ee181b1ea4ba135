/* A field list has three forms:
 *
 *   plain   u32 count { type, UTF-16 name }             with u32 type codes and no arrays
 *   tagged  u32 count { u32 size, UTF-16 name, type }   the size counts itself
 *   v6      u16 count { u16 size, UTF-8 name, type }    with u8 type codes
 */
#include "format/nettrace/read_metadata.h"

#include "base/text.h"
#include "base/unicode.h"
#include "format/nettrace/layout.h"
#include "model/schema.h"
#include "model/schema_codec.h"

#include <errno.h>

enum form {
    FORM_PLAIN,
    FORM_TAGGED,
    FORM_V6
};

enum v6_property {
    PROPERTY_OPCODE = 1,
    PROPERTY_KEYWORDS = 3,
    PROPERTY_MESSAGE = 4,
    PROPERTY_DESCRIPTION = 5,
    PROPERTY_KEY_VALUE = 6,
    PROPERTY_PROVIDER_GUID = 7,
    PROPERTY_LEVEL = 8,
    PROPERTY_VERSION = 9
};

struct parser {
    struct tl_arena *arena;
    enum form form;
    uint32_t fields_left;
    bool has_opcode;

    /* The Universal providers declare a text as one character, and write a counted list of them. */
    bool has_counted_chars;
};

static const char *read_text(const struct parser *parser, struct tl_scan *scan)
{
    const char *copy;
    if (parser->form == FORM_V6) {
        struct tl_scan text = tl_scan_counted_text(scan);
        copy = tl_arena_copy(parser->arena, text.at, tl_scan_left(&text));
    } else {
        copy = tl_arena_from_utf16(parser->arena, tl_scan_string16(scan));
    }
    return copy ? copy : "";
}

static struct tapline_field *new_fields(struct parser *parser, uint32_t count, unsigned depth)
{
    if (count > parser->fields_left || depth > TAPLINE_MAX_DEPTH)
        return NULL;
    parser->fields_left -= count;
    return TL_ARENA_NEW(parser->arena, struct tapline_field, count);
}

static enum tapline_shape shape_of(uint32_t code)
{
    switch (code) {
    case TL_NETTRACE_CODE_ARRAY:
        return TAPLINE_SHAPE_LIST;
    case TL_NETTRACE_CODE_FIXED_ARRAY:
        return TAPLINE_SHAPE_FIXED;
    case TL_NETTRACE_CODE_RELATIVE_ARRAY:
        return TAPLINE_SHAPE_RELATIVE;
    case TL_NETTRACE_CODE_ABSOLUTE_ARRAY:
        return TAPLINE_SHAPE_ABSOLUTE;
    default:
        return TAPLINE_SHAPE_SINGLE;
    }
}

static bool read_fields(struct parser *parser, struct tl_scan *scan, unsigned depth,
                        struct tapline_field *owner);
static bool read_type(struct parser *parser, struct tl_scan *scan, unsigned depth,
                      struct tapline_field *field);

/* A field has one shape, so an array within an array becomes the one member of a struct. */
static bool read_inner_array(struct parser *parser, struct tl_scan *scan, unsigned depth,
                             struct tapline_field *field)
{
    struct tapline_field *inner = new_fields(parser, 1, depth + 1);
    if (!inner)
        return false;
    inner->name = "items";
    field->type = TAPLINE_TYPE_STRUCT;
    field->members = inner;
    field->member_count = 1;
    return read_type(parser, scan, depth + 1, inner);
}

static uint32_t read_code(const struct parser *parser, struct tl_scan *scan)
{
    return parser->form == FORM_V6 ? tl_scan_u8(scan) : tl_scan_u32(scan);
}

static bool read_element_type(struct parser *parser, struct tl_scan *scan, unsigned depth,
                              struct tapline_field *field)
{
    struct tl_scan ahead = *scan;
    uint32_t code = read_code(parser, &ahead);
    if (shape_of(code) != TAPLINE_SHAPE_SINGLE)
        return read_inner_array(parser, scan, depth, field);
    *scan = ahead;
    field->type = (uint8_t)tl_nettrace_type_of(code);
    if (field->type == TAPLINE_TYPE_STRUCT)
        return read_fields(parser, scan, depth + 1, field);
    return field->type != 0;
}

static bool read_type(struct parser *parser, struct tl_scan *scan, unsigned depth,
                      struct tapline_field *field)
{
    struct tl_scan ahead = *scan;
    field->shape = (uint8_t)shape_of(read_code(parser, &ahead));
    if (field->shape != TAPLINE_SHAPE_SINGLE) {
        if (parser->form == FORM_PLAIN)
            return false;
        *scan = ahead;
    }
    bool is_known = read_element_type(parser, scan, depth, field);
    if (parser->has_counted_chars && field->shape == TAPLINE_SHAPE_SINGLE &&
        field->type == TAPLINE_TYPE_CHAR)
        field->shape = TAPLINE_SHAPE_LIST;
    if (field->shape == TAPLINE_SHAPE_FIXED)
        field->count = tl_scan_u16(scan);
    return is_known && !scan->failed;
}

static bool read_field(struct parser *parser, struct tl_scan *scan, unsigned depth,
                       struct tapline_field *field)
{
    if (parser->form == FORM_PLAIN) {
        bool is_known = read_type(parser, scan, depth, field);
        field->name = read_text(parser, scan);
        return is_known;
    }
    struct tl_scan part =
        tl_scan_part(scan, parser->form == FORM_V6 ? tl_scan_u16(scan) : tl_scan_u32(scan) - 4);
    field->name = read_text(parser, &part);
    return read_type(parser, &part, depth, field);
}

/* Reads the members of `owner`. In version 6 it moves past the whole list even if it fails. */
static bool read_fields(struct parser *parser, struct tl_scan *scan, unsigned depth,
                        struct tapline_field *owner)
{
    uint32_t count = parser->form == FORM_V6 ? tl_scan_u16(scan) : tl_scan_u32(scan);
    struct tapline_field *fields = count ? new_fields(parser, count, depth) : NULL;
    bool is_known = fields || count == 0;
    for (uint32_t i = 0; i < count && !scan->failed; i++) {
        if (is_known)
            is_known = read_field(parser, scan, depth, &fields[i]);
        else if (parser->form == FORM_V6)
            tl_scan_take(scan, tl_scan_u16(scan));
        else
            break;
    }
    owner->members = fields;
    owner->member_count = count;
    return is_known && !scan->failed;
}

static bool read_layout(struct parser *parser, struct tl_scan *scan, enum form form,
                        struct tapline_schema *schema)
{
    struct tapline_field payload = {0};
    parser->form = form;
    parser->fields_left = TAPLINE_MAX_FIELDS;
    bool is_known = read_fields(parser, scan, 0, &payload);
    schema->fields = payload.members;
    schema->field_count = payload.member_count;
    if (!is_known || tl_schema_check(schema, NULL) < 0)
        schema->field_count = 0;
    return is_known;
}

/* Returns true if it found our own tag, which replaces the whole schema. */
static bool read_tags(struct parser *parser, struct tl_scan *row, struct tapline_schema *schema)
{
    while (tl_scan_left(row)) {
        uint32_t size = tl_scan_u32(row);
        uint8_t tag = tl_scan_u8(row);
        struct tl_scan part = tl_scan_part(row, size);
        struct tapline_schema own;
        if (tag == TL_NETTRACE_TAG_OPCODE) {
            schema->opcode = tl_scan_u8(&part);
            parser->has_opcode = true;
        } else if (tag == TL_NETTRACE_TAG_FIELDS) {
            read_layout(parser, &part, FORM_TAGGED, schema);
        } else if (tag == TL_NETTRACE_TAG_SCHEMA &&
                   tl_schema_decode(part.at, tl_scan_left(&part), parser->arena, &own) == 0) {
            *schema = own;
            return true;
        }
    }
    return false;
}

/* Stops at a property of an unknown kind, because its size is unknown too. */
static void read_properties(struct parser *parser, struct tl_scan scan,
                            struct tapline_schema *schema)
{
    while (tl_scan_left(&scan)) {
        switch (tl_scan_u8(&scan)) {
        case PROPERTY_OPCODE:
            schema->opcode = tl_scan_u8(&scan);
            parser->has_opcode = true;
            break;
        case PROPERTY_KEYWORDS:
            schema->keywords = tl_scan_u64(&scan);
            break;
        case PROPERTY_MESSAGE:
            schema->message = read_text(parser, &scan);
            break;
        case PROPERTY_KEY_VALUE:
            tl_scan_counted_text(&scan);
            __attribute__((fallthrough));
        case PROPERTY_DESCRIPTION:
            tl_scan_counted_text(&scan);
            break;
        case PROPERTY_PROVIDER_GUID:
            tl_scan_take(&scan, sizeof(struct tapline_guid));
            break;
        case PROPERTY_LEVEL:
            schema->level = tl_scan_u8(&scan);
            break;
        case PROPERTY_VERSION:
            schema->version = tl_scan_u8(&scan);
            break;
        default:
            return;
        }
    }
}

/* By EventSource's convention, RequestStart is the Start event of the task Request. */
static void infer_task(const struct parser *parser, const char *suffix, enum tapline_opcode opcode,
                       struct tapline_schema *schema)
{
    size_t length = strlen(schema->name);
    if (length <= strlen(suffix) || strcmp(schema->name + length - strlen(suffix), suffix) != 0 ||
        (parser->has_opcode && schema->opcode != opcode))
        return;
    schema->opcode = (uint8_t)opcode;
    schema->task = tl_arena_copy(parser->arena, schema->name, length - strlen(suffix));
}

static uint32_t read_number(const struct parser *parser, struct tl_scan *row)
{
    return parser->form == FORM_V6 ? (uint32_t)tl_scan_varint(row) : tl_scan_u32(row);
}

int64_t tl_metadata_parse(struct tl_scan row, bool is_v6, struct tl_arena *arena,
                          struct tapline_schema *schema, bool *is_own)
{
    struct parser parser = {.arena = arena, .form = is_v6 ? FORM_V6 : FORM_PLAIN};
    *schema = (struct tapline_schema){.flags = TAPLINE_SCHEMA_UTF16};
    uint32_t id = read_number(&parser, &row);
    schema->provider = read_text(&parser, &row);
    schema->id = read_number(&parser, &row);
    schema->name = read_text(&parser, &row);
    if (!is_v6) {
        schema->keywords = tl_scan_u64(&row);
        schema->version = (uint8_t)tl_scan_u32(&row);
        schema->level = (uint8_t)tl_scan_u32(&row);
    }
    if (row.failed)
        return -EBADMSG;

    *is_own = false;
    if (is_v6) {
        schema->flags |= TAPLINE_SCHEMA_RAW_LAYOUT; /* its fixed arrays have no count */
        parser.has_counted_chars = tl_text_has_prefix(schema->provider, "Universal.");
        read_layout(&parser, &row, FORM_V6, schema);
        read_properties(&parser, tl_scan_part(&row, tl_scan_u16(&row)), schema);
    } else if (read_layout(&parser, &row, FORM_PLAIN, schema)) {
        *is_own = read_tags(&parser, &row, schema);
    }
    if (!*is_own) {
        schema->flags |= schema->field_count ? 0 : TAPLINE_SCHEMA_NO_LAYOUT;
        infer_task(&parser, "Start", TAPLINE_OPCODE_START, schema);
        infer_task(&parser, "Stop", TAPLINE_OPCODE_STOP, schema);
    }
    return arena->failed ? -ENOMEM : (int64_t)id;
}

/* The one decoder of payloads. It trusts the schema, which tl_schema_check() has passed, and
 * nothing in the payload. */
#include "base/unicode.h"
#include "model/schema.h"

#include <errno.h>
#include <tapline/event.h>

/* The fields of the payload itself or of one struct. */
struct level {
    const struct tapline_field *fields;
    const uint8_t *resume; /* where the payload goes on after an array stored elsewhere, or NULL */
    uint32_t count;
    uint32_t index;         /* of the field being read */
    uint32_t first_integer; /* this level's place in `integers` */
    uint32_t elements_left;
    bool in_array;
};

struct __attribute__((may_alias)) walk {
    struct tl_scan scan;
    const uint8_t *payload;
    const uint8_t *furthest; /* the end of the arrays stored elsewhere */
    uint32_t flags;
    uint32_t depth;
    struct level levels[TAPLINE_MAX_DEPTH + 2];
    uint16_t integers[TAPLINE_MAX_FIELDS]; /* values read so far, for COUNTED arrays */
};

_Static_assert(sizeof(struct walk) <= sizeof(struct tapline_walk),
               "the public storage is too small");

void tapline_walk_start(struct tapline_walk *storage, const struct tapline_event *event)
{
    struct walk *walk = (struct walk *)storage;
    walk->scan = tl_scan_of(event->payload, event->payload_size);
    walk->payload = walk->furthest = walk->scan.at;
    walk->flags = event->schema->flags;
    walk->depth = 0;
    walk->levels[0] =
        (struct level){.fields = event->schema->fields, .count = event->schema->field_count};
}

static void read_run(struct tl_scan *scan, enum tapline_item_kind kind, size_t size,
                     struct tapline_item *item)
{
    item->kind = kind;
    item->data = tl_scan_take(scan, size);
    item->size = size;
}

static void read_string(struct walk *walk, bool is_utf16, struct tapline_item *item)
{
    item->kind = is_utf16 ? TAPLINE_ITEM_TEXT16 : TAPLINE_ITEM_TEXT;
    item->data = walk->scan.at;
    item->size = is_utf16 ? (size_t)(tl_scan_string16(&walk->scan).end - item->data)
                          : strlen(tl_scan_string(&walk->scan));
}

static void read_varint(struct tl_scan *scan, bool is_signed, struct tapline_item *item)
{
    uint64_t bits = tl_scan_varint(scan);
    item->kind = is_signed ? TAPLINE_ITEM_SIGNED : TAPLINE_ITEM_UNSIGNED;
    item->value.u64 = is_signed ? (bits >> 1) ^ -(bits & 1) : bits;
}

static void read_number(struct tl_scan *scan, enum tapline_type type, size_t size,
                        struct tapline_item *item)
{
    read_run(scan, TAPLINE_ITEM_UNSIGNED, size, item);
    if (!item->data)
        return;
    item->value.u64 = tl_load_unsigned(item->data, size);
    if (tl_type_is_signed(type)) {
        item->kind = TAPLINE_ITEM_SIGNED;
        item->value.i64 = tl_load_signed(item->data, size);
    } else if (type == TAPLINE_TYPE_BOOL || type == TAPLINE_TYPE_BOOL8) {
        item->kind = TAPLINE_ITEM_BOOL;
        item->value.u64 = item->value.u64 != 0;
    } else if (type == TAPLINE_TYPE_DOUBLE) {
        item->kind = TAPLINE_ITEM_REAL;
    } else if (type == TAPLINE_TYPE_FLOAT) {
        float single;
        memcpy(&single, item->data, sizeof single);
        item->kind = TAPLINE_ITEM_REAL;
        item->value.f64 = single;
    }
}

static void enter_struct(struct walk *walk, const struct tapline_field *field,
                         struct tapline_item *item)
{
    const struct level *outer = &walk->levels[walk->depth++];
    walk->levels[walk->depth] = (struct level){
        .fields = field->members,
        .count = field->member_count,
        .first_integer = outer->first_integer + outer->count,
    };
    item->kind = TAPLINE_ITEM_STRUCT_BEGIN;
}

static void read_value(struct walk *walk, const struct tapline_field *field,
                       struct tapline_item *item)
{
    size_t size = tl_type_size(field->type, walk->flags);
    switch (field->type) {
    case TAPLINE_TYPE_STRUCT:
        enter_struct(walk, field, item);
        break;
    case TAPLINE_TYPE_STRING:
    case TAPLINE_TYPE_NARROW_STRING:
        read_string(walk, field->type == TAPLINE_TYPE_STRING && walk->flags & TAPLINE_SCHEMA_UTF16,
                    item);
        break;
    case TAPLINE_TYPE_CHAR:
    case TAPLINE_TYPE_CHAR16:
        read_run(&walk->scan, size == 1 ? TAPLINE_ITEM_TEXT : TAPLINE_ITEM_TEXT16, size, item);
        break;
    case TAPLINE_TYPE_GUID:
    case TAPLINE_TYPE_DECIMAL:
        read_run(&walk->scan,
                 field->type == TAPLINE_TYPE_GUID ? TAPLINE_ITEM_GUID : TAPLINE_ITEM_BYTES, size,
                 item);
        break;
    case TAPLINE_TYPE_VARINT:
    case TAPLINE_TYPE_VARUINT:
        read_varint(&walk->scan, field->type == TAPLINE_TYPE_VARINT, item);
        break;
    default:
        read_number(&walk->scan, field->type, size, item);
    }
}

/* Moves the scan to the elements of a RELATIVE or ABSOLUTE array, and returns their number. */
static uint32_t seek_elements(struct walk *walk, struct level *level,
                              const struct tapline_field *field)
{
    size_t offset = tl_scan_u16(&walk->scan);
    size_t size = tl_scan_u16(&walk->scan);
    level->resume = walk->scan.at;
    if (field->shape == TAPLINE_SHAPE_ABSOLUTE)
        walk->scan.at = walk->payload;
    tl_scan_take(&walk->scan, offset);
    return (uint32_t)(size / tl_element_least_size(field, walk->flags));
}

static uint32_t read_count(struct walk *walk, struct level *level,
                           const struct tapline_field *field)
{
    if (tl_field_has_count(field, walk->flags))
        return tl_scan_u16(&walk->scan);
    if (field->shape == TAPLINE_SHAPE_FIXED)
        return field->count;
    if (field->shape == TAPLINE_SHAPE_COUNTED)
        return walk->integers[level->first_integer + field->count];
    return seek_elements(walk, level, field);
}

static void leave_array(struct walk *walk, struct level *level)
{
    if (level->resume) {
        walk->furthest = TL_MAX(walk->furthest, walk->scan.at);
        walk->scan.at = level->resume;
    }
    level->resume = NULL;
    level->in_array = false;
    level->index++;
}

/* Text in an array ends at its first NUL, as it does in a C buffer. */
static void read_whole_array(struct walk *walk, const struct tapline_field *field, size_t count,
                             struct tapline_item *item)
{
    read_run(&walk->scan, TAPLINE_ITEM_BYTES, count * tl_type_size(field->type, walk->flags), item);
    if (item->data && field->type == TAPLINE_TYPE_CHAR) {
        item->kind = TAPLINE_ITEM_TEXT;
        item->size = strnlen((const char *)item->data, item->size);
    } else if (item->data && field->type == TAPLINE_TYPE_CHAR16) {
        struct tl_scan units = tl_scan_of(item->data, item->size);
        item->kind = TAPLINE_ITEM_TEXT16;
        item->size = (size_t)(tl_scan_string16(&units).end - item->data);
    }
}

static void begin_field(struct walk *walk, struct level *level, struct tapline_item *item)
{
    const struct tapline_field *field = item->field;
    if (field->shape == TAPLINE_SHAPE_SINGLE) {
        uint16_t *integer = &walk->integers[level->first_integer + level->index++];
        read_value(walk, field, item);
        *integer = (uint16_t)TL_MIN(item->value.u64, TL_MAX_ELEMENTS);
        if (item->kind == TAPLINE_ITEM_SIGNED && item->value.i64 < 0)
            *integer = 0;
    } else if (tl_field_is_run(field)) {
        read_whole_array(walk, field, read_count(walk, level, field), item);
        leave_array(walk, level);
    } else {
        item->kind = TAPLINE_ITEM_ARRAY_BEGIN;
        item->value.u64 = level->elements_left = read_count(walk, level, field);
        level->in_array = true;
    }
}

static void continue_array(struct walk *walk, struct level *level, struct tapline_item *item)
{
    if (level->elements_left) {
        level->elements_left--;
        item->is_element = true;
        read_value(walk, item->field, item);
    } else {
        item->kind = TAPLINE_ITEM_ARRAY_END;
        leave_array(walk, level);
    }
}

static void leave_struct(struct walk *walk, struct tapline_item *item)
{
    const struct level *outer = &walk->levels[--walk->depth];
    item->kind = TAPLINE_ITEM_STRUCT_END;
    item->is_element = outer->in_array;
    item->field = &outer->fields[outer->in_array ? outer->index : outer->index - 1];
}

int tapline_walk_next(struct tapline_walk *storage, struct tapline_item *item)
{
    struct walk *walk = (struct walk *)storage;
    struct level *level = &walk->levels[walk->depth];
    *item = (struct tapline_item){0};
    if (level->index < level->count) {
        item->field = &level->fields[level->index];
        if (level->in_array)
            continue_array(walk, level, item);
        else
            begin_field(walk, level, item);
    } else if (walk->depth > 0) {
        leave_struct(walk, item);
    } else if (!walk->scan.failed) {
        item->data = TL_MAX(walk->furthest, walk->scan.at);
        item->size = (size_t)(walk->scan.end - item->data);
        return item->size ? -EMSGSIZE : 0;
    }
    return walk->scan.failed ? -EBADMSG : 1;
}

size_t tapline_item_text(const struct tapline_item *item, char *text, size_t capacity)
{
    size_t length = 0;
    for (struct tl_scan scan = tl_scan_of(item->data, item->size); tl_scan_left(&scan);) {
        uint32_t character =
            item->kind == TAPLINE_ITEM_TEXT16 ? tl_utf16_next(&scan) : tl_utf8_next(&scan);
        uint8_t bytes[4];
        size_t size = (size_t)(tl_utf8_store(bytes, character) - bytes);
        if (length + size >= capacity)
            break;
        for (size_t i = 0; i < size; i++)
            text[length++] = (char)bytes[i];
    }
    text[length] = '\0';
    return length;
}

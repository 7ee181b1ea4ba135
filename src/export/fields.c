#include "export/fields.h"

#include "base/intern.h"
#include "base/scan.h"
#include "export/escape.h"
#include "export/numbers.h"

#include <errno.h>
#include <math.h>

/* Arrays that overlap can make a small payload stand for any amount of text. */
#define MOST_TEXT_BYTES ((size_t)64 << 20)

#define FILETIME_PER_SECOND 10000000
#define SECONDS_FROM_1601_TO_1970 INT64_C(11644473600)

struct naming {
    enum tl_fields_style style;
    struct tl_arena *arena;
    struct tl_intern taken; /* keys among one field's siblings */
    struct tl_bytes key;
};

/* Returns the key, with the suffix unless that is 0; "" if it is taken; NULL if memory ran out. */
static const char *claim_key(struct naming *naming, const char *name, uint32_t suffix)
{
    struct tl_bytes *key = &naming->key;
    bool is_text = naming->style == TL_FIELDS_TEXT;
    key->size = 0;
    (is_text ? tl_put_printable : tl_put_json_string)(key, name);
    if (key->failed)
        return NULL;
    key->size -= !is_text; /* the closing quote */
    if (suffix)
        tl_bytes_printf(key, "_%u", suffix);
    tl_bytes_text(key, is_text ? "=" : "\":");
    size_t count = tl_intern_count(&naming->taken);
    int64_t number = key->failed ? -ENOMEM : tl_intern_add(&naming->taken, key->data, key->size);
    if (number < 0)
        return NULL;
    return (size_t)number < count ? "" : tl_arena_copy(naming->arena, key->data, key->size);
}

/* Names that are fine as they are go first, so that a made-up one never displaces them. */
static bool name_siblings(struct naming *naming, const struct tapline_field *fields, uint32_t count,
                          struct tapline_field *keyed)
{
    tl_intern_free(&naming->taken);
    for (uint32_t i = 0; i < count; i++)
        keyed[i].name = fields[i].name[0] ? claim_key(naming, fields[i].name, 0) : "";
    for (uint32_t i = 0; i < count; i++) {
        for (uint32_t suffix = i + 1; keyed[i].name && !keyed[i].name[0]; suffix++)
            keyed[i].name = claim_key(naming, fields[i].name, suffix);
        if (!keyed[i].name)
            return false;
    }
    return true;
}

static bool has_map(const struct tapline_field *fields, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        if (fields[i].map || has_map(fields[i].members, fields[i].member_count))
            return true;
    return false;
}

/* Replaces *fields with a keyed copy. */
static bool key_fields(struct naming *naming, const struct tapline_field **fields, uint32_t count)
{
    if (count == 0)
        return true;
    struct tapline_field *keyed = tl_arena_copy(naming->arena, *fields, count * sizeof *keyed);
    if (!keyed || !name_siblings(naming, *fields, count, keyed))
        return false;
    *fields = keyed;
    for (uint32_t i = 0; i < count; i++) {
        if (naming->style == TL_FIELDS_LABELS && !has_map(&keyed[i], 1))
            keyed[i].name = "";
        if (!key_fields(naming, &keyed[i].members, keyed[i].member_count))
            return false;
    }
    return true;
}

bool tl_fields_prepare(struct tl_fields_form *form, const struct tapline_schema *schema,
                       enum tl_fields_style style, struct tl_arena *arena)
{
    *form = (struct tl_fields_form){.style = style, .keyed = *schema};
    form->is_empty = style == TL_FIELDS_LABELS ? !has_map(schema->fields, schema->field_count)
                                               : schema->field_count == 0;
    struct naming naming = {.style = style, .arena = arena};
    bool is_ready = key_fields(&naming, &form->keyed.fields, schema->field_count);
    tl_intern_free(&naming.taken);
    tl_bytes_free(&naming.key);
    return is_ready;
}

/* A negative number as the bits that were stored. */
static uint64_t within_width(const struct tapline_item *item, uint64_t value)
{
    return item->size && item->size < 8 ? value % TL_BIT(8 * item->size) : value;
}

static void put_decimal(struct tl_bytes *out, const struct tapline_item *item)
{
    if (item->kind == TAPLINE_ITEM_SIGNED)
        tl_put_signed(out, item->value.i64);
    else
        tl_put_unsigned(out, item->value.u64);
}

/* In JSON the name joins a string that is already open. */
static void put_name(struct tl_bytes *out, const char *name, bool is_json)
{
    size_t start = out->size;
    (is_json ? tl_put_json_string : tl_put_printable)(out, name);
    if (is_json && !out->failed) {
        out->size -= 2;
        memmove(out->data + start, out->data + start + 1, out->size - start);
    }
}

/* "Large", or "Read|Write|0x40" for bits. False if the map has no name for any of it. */
static bool put_mapped(struct tl_bytes *out, const struct tapline_item *item, bool is_json)
{
    const struct tapline_map *map = item->field->map;
    uint64_t value = within_width(item, item->value.u64);
    uint64_t unnamed = value;
    bool is_named = false;
    for (uint32_t i = 0; i < map->entry_count && (unnamed || !is_named); i++) {
        uint64_t entry = within_width(item, map->entries[i].value);
        if (entry != value && !(map->is_bits && entry & unnamed && (entry & value) == entry))
            continue;
        if (is_named || is_json)
            tl_bytes_u8(out, is_named ? '|' : '"');
        put_name(out, map->entries[i].name, is_json);
        unnamed &= ~entry;
        is_named = true;
    }
    if (is_named && unnamed) {
        tl_bytes_u8(out, '|');
        tl_put_hex(out, unnamed);
    }
    if (is_named && is_json)
        tl_bytes_u8(out, '"');
    return is_named;
}

static void put_integer(struct tl_bytes *out, const struct tapline_item *item,
                        enum tl_fields_style style)
{
    const struct tapline_field *field = item->field;
    if (field->map && style != TL_FIELDS_JSON && put_mapped(out, item, style == TL_FIELDS_LABELS))
        return;
    bool is_hex = field->display == TAPLINE_DISPLAY_HEX || field->type == TAPLINE_TYPE_POINTER ||
                  (field->map && field->map->is_bits);
    if (style == TL_FIELDS_TEXT && is_hex)
        tl_put_hex(out, within_width(item, item->value.u64));
    else if (style == TL_FIELDS_TEXT && field->type == TAPLINE_TYPE_FILETIME)
        tl_put_utc(out,
                   (int64_t)(item->value.u64 / FILETIME_PER_SECOND) - SECONDS_FROM_1601_TO_1970,
                   (uint32_t)(item->value.u64 % FILETIME_PER_SECOND), 7);
    else
        put_decimal(out, item);
}

/* These are strings in JSON, but for a finite number. */
static void put_word(struct tl_bytes *out, const struct tapline_item *item, bool is_json)
{
    bool is_quoted = is_json && !(item->kind == TAPLINE_ITEM_REAL && isfinite(item->value.f64));
    if (is_quoted)
        tl_bytes_u8(out, '"');
    if (item->kind == TAPLINE_ITEM_REAL)
        tl_put_real(out, item->value.f64, item->field->type == TAPLINE_TYPE_FLOAT);
    else if (item->kind == TAPLINE_ITEM_GUID)
        tl_put_guid(out, item->data);
    else
        tl_put_hex_bytes(out, item->data, item->size);
    if (is_quoted)
        tl_bytes_u8(out, '"');
}

static void put_value(struct tl_bytes *out, const struct tapline_item *item,
                      enum tl_fields_style style)
{
    switch (item->kind) {
    case TAPLINE_ITEM_SIGNED:
    case TAPLINE_ITEM_UNSIGNED:
        put_integer(out, item, style);
        break;
    case TAPLINE_ITEM_BOOL:
        tl_bytes_text(out, item->value.u64 ? "true" : "false");
        break;
    case TAPLINE_ITEM_TEXT:
        tl_put_quoted(out, item->data, item->size);
        break;
    case TAPLINE_ITEM_TEXT16:
        tl_put_quoted_utf16(out, item->data, item->size);
        break;
    default:
        put_word(out, item, style != TL_FIELDS_TEXT);
    }
}

struct writing {
    struct tl_bytes *out;
    enum tl_fields_style style;
    unsigned depth;
    bool needs_separator;
};

static void put_item(struct writing *writing, const struct tapline_item *item)
{
    struct tl_bytes *out = writing->out;
    if (item->kind == TAPLINE_ITEM_STRUCT_END || item->kind == TAPLINE_ITEM_ARRAY_END) {
        tl_bytes_u8(out, item->kind == TAPLINE_ITEM_STRUCT_END ? '}' : ']');
        writing->depth--;
        writing->needs_separator = true;
        return;
    }
    if (writing->needs_separator)
        tl_bytes_u8(out, writing->style == TL_FIELDS_TEXT && !item->is_element ? ' ' : ',');
    if (!item->is_element)
        tl_bytes_text(out, item->field->name);
    writing->needs_separator =
        item->kind != TAPLINE_ITEM_STRUCT_BEGIN && item->kind != TAPLINE_ITEM_ARRAY_BEGIN;
    if (writing->needs_separator) {
        put_value(out, item, writing->style);
    } else {
        tl_bytes_u8(out, item->kind == TAPLINE_ITEM_STRUCT_BEGIN ? '{' : '[');
        writing->depth++;
    }
}

const char *tl_put_fields(struct tl_bytes *out, const struct tl_fields_form *form,
                          const struct tapline_event *event)
{
    struct tapline_walk walk;
    tapline_walk_start(&walk, &(struct tapline_event){.schema = &form->keyed,
                                                      .payload = event->payload,
                                                      .payload_size = event->payload_size});
    struct writing writing = {.out = out, .style = form->style};
    size_t start = out->size;
    size_t whole = start;
    size_t skipped = 0;
    struct tapline_item item;
    int result;
    while ((result = tapline_walk_next(&walk, &item)) > 0 && !out->failed &&
           out->size - start + skipped < MOST_TEXT_BYTES) {
        if (item.field->name[0])
            put_item(&writing, &item);
        else
            skipped++;
        if (writing.depth == 0)
            whole = out->size;
    }
    out->size = whole;
    if (result >= 0)
        return result == 0 ? NULL : "too large to decode";
    if (event->schema->flags & TAPLINE_SCHEMA_NO_LAYOUT)
        return "no layout";
    return result == -EMSGSIZE ? "longer than its layout" : "shorter than its layout";
}

void tl_put_event_fields(struct tl_bytes *out, const struct tapline_event *event,
                         enum tl_fields_style style)
{
    struct tl_arena arena = {0};
    struct tl_fields_form form;
    if (tl_fields_prepare(&form, event->schema, style, &arena))
        tl_put_fields(out, &form, event);
    else
        out->failed = true;
    tl_arena_free(&arena);
}

void tl_put_short_fields(struct tl_bytes *out, const struct tapline_event *event, size_t most_bytes)
{
    size_t limit = out->size + most_bytes;
    tl_put_event_fields(out, event, TL_FIELDS_TEXT);
    if (out->size <= limit)
        return;
    for (out->size = limit; (out->data[out->size] & 0xc0) == 0x80;) /* within a character */
        out->size--;
    tl_bytes_text(out, "...");
}

#include "export/otlp/fields.h"

#include "base/hex.h"
#include "base/text.h"
#include "facts/context.h"
#include "model/sql.h"

#include <inttypes.h>

enum {
    MOST_NESTED_VALUES = 256, /* within the arrays and structs of one event */
    LONGEST_BLOB = 4096
};

struct conversion {
    struct tl_arena *arena;
    struct tapline_walk walk;
    size_t nested_count;
    uint32_t dropped;
};

const char *tl_otlp_without_sql_values(struct tl_arena *arena, const char *sql)
{
    struct tl_bytes stripped = {0};
    tl_sql_strip_values(&stripped, sql);
    const char *text = tl_arena_printf(arena, "%s", tl_bytes_string(&stripped));
    arena->failed |= stripped.failed;
    tl_bytes_free(&stripped);
    return text;
}

static const char *after_credentials(const char *authority)
{
    const char *at_sign = memrchr(authority, '@', strcspn(authority, "/?# "));
    return at_sign ? at_sign + 1 : authority;
}

void tl_otlp_strip_urls(char *text)
{
    char *to = text;
    for (const char *from = text; *from;) {
        if (*from == '?' && from[1] && from[1] != ' ') {
            from = strchrnul(from, ' ');
        } else if (tl_text_has_prefix(from, "://")) {
            to = (char *)memmove(to, from, strlen("://")) + strlen("://");
            from = after_credentials(from + strlen("://"));
        } else {
            *to++ = *from++;
        }
    }
    *to = '\0';
}

static bool matches_any(const char *name, const char *const *patterns)
{
    while (*patterns && !tl_text_matches(*patterns, name))
        patterns++;
    return *patterns;
}

static TlOtlp__Value *convert_text(struct tl_arena *arena, const struct tapline_item *item)
{
    static const char *const sql_names[] = {"*sql",  "*statement",    "*commandText",
                                            "query", "db.query.text", NULL};
    static const char *const url_names[] = {"*url", "*uri", "url.full", "pathAndQuery", NULL};
    const char *name = item->field ? item->field->name : "";
    char *text = tl_otlp_item_string(arena, item);
    if (matches_any(name, url_names)) {
        *strchrnul(text, '?') = '\0'; /* in a field, even a space does not end the query */
        tl_otlp_strip_urls(text);
    }
    return tl_otlp_text(
        arena, matches_any(name, sql_names) ? tl_otlp_without_sql_values(arena, text) : text);
}

/* OTLP's integers are signed, so a greater one becomes text. */
static TlOtlp__Value *convert_integer(struct tl_arena *arena, const struct tapline_item *item)
{
    const char *label = tl_item_label(item);
    if (!label && item->kind == TAPLINE_ITEM_UNSIGNED && item->value.u64 > INT64_MAX)
        label = tl_arena_printf(arena, "%" PRIu64, item->value.u64);
    if (label)
        return tl_otlp_text(arena, label);
    TlOtlp__Value *value = tl_otlp_value(arena, TL_OTLP__VALUE__KIND_INTEGER);
    if (value)
        value->integer = item->value.i64;
    return value;
}

static TlOtlp__Value *convert_other(struct tl_arena *arena, const struct tapline_item *item)
{
    if (item->kind == TAPLINE_ITEM_GUID) {
        char guid[TL_HEX_GUID_LENGTH + 1];
        *tl_hex_guid(guid, item->data) = '\0';
        return tl_otlp_text(arena, guid);
    }
    TlOtlp__Value *value = tl_otlp_value(arena, TL_OTLP__VALUE__KIND_BLOB);
    if (value && item->kind == TAPLINE_ITEM_REAL) {
        value->kind_case = TL_OTLP__VALUE__KIND_REAL;
        value->real = item->value.f64;
    } else if (value && item->kind == TAPLINE_ITEM_BOOL) {
        value->kind_case = TL_OTLP__VALUE__KIND_FLAG;
        value->flag = item->value.u64 != 0;
    } else if (value) {
        value->blob = (ProtobufCBinaryData){TL_MIN(item->size, (size_t)LONGEST_BLOB),
                                            (uint8_t *)(uintptr_t)item->data};
    }
    return value;
}

static TlOtlp__Value *convert(struct conversion *conversion, const struct tapline_item *item);

static bool begins_group(const struct tapline_item *item)
{
    return item->kind == TAPLINE_ITEM_STRUCT_BEGIN || item->kind == TAPLINE_ITEM_ARRAY_BEGIN;
}

static bool ends_group(const struct tapline_item *item)
{
    return item->kind == TAPLINE_ITEM_STRUCT_END || item->kind == TAPLINE_ITEM_ARRAY_END;
}

/* Steps to the next item of the present array or struct. False at its end, which comes early once
 * the event has had its share of values. */
static bool next_member(struct conversion *conversion, struct tapline_item *item)
{
    if (tapline_walk_next(&conversion->walk, item) <= 0 || ends_group(item))
        return false;
    if (conversion->nested_count++ < MOST_NESTED_VALUES)
        return true;
    conversion->dropped++;
    for (size_t depth = 1 + begins_group(item);
         depth && tapline_walk_next(&conversion->walk, item) > 0;)
        depth = depth + begins_group(item) - ends_group(item);
    return false;
}

static TlOtlp__Value *convert_array(struct conversion *conversion, uint64_t length)
{
    struct tl_arena *arena = conversion->arena;
    size_t room = (size_t)TL_MIN(length, (uint64_t)MOST_NESTED_VALUES);
    TlOtlp__Value *value = tl_otlp_value(arena, TL_OTLP__VALUE__KIND_ARRAY);
    TlOtlp__Values *array = TL_ARENA_NEW(arena, TlOtlp__Values, 1);
    TlOtlp__Value **all = TL_ARENA_NEW(arena, TlOtlp__Value *, room + 1);
    if (!value || !array || !all)
        return NULL;
    tl_otlp__values__init(array);
    array->all = all;
    value->array = array;
    for (struct tapline_item item; next_member(conversion, &item);)
        if ((all[array->n_all] = convert(conversion, &item)) && array->n_all < room)
            array->n_all++;
    return value;
}

static TlOtlp__Value *convert_struct(struct conversion *conversion)
{
    struct tl_otlp_attributes members = {.arena = conversion->arena};
    for (struct tapline_item item; next_member(conversion, &item);)
        tl_otlp_set(&members, item.field->name, convert(conversion, &item));
    conversion->dropped += members.dropped;
    TlOtlp__Value *value = tl_otlp_value(conversion->arena, TL_OTLP__VALUE__KIND_MEMBERS);
    return value && (value->members = tl_otlp_attributes_message(&members)) ? value : NULL;
}

static TlOtlp__Value *convert(struct conversion *conversion, const struct tapline_item *item)
{
    switch (item->kind) {
    case TAPLINE_ITEM_SIGNED:
    case TAPLINE_ITEM_UNSIGNED:
        return convert_integer(conversion->arena, item);
    case TAPLINE_ITEM_TEXT:
    case TAPLINE_ITEM_TEXT16:
        return convert_text(conversion->arena, item);
    case TAPLINE_ITEM_ARRAY_BEGIN:
        return convert_array(conversion, item->value.u64);
    case TAPLINE_ITEM_STRUCT_BEGIN:
        return convert_struct(conversion);
    default:
        return convert_other(conversion->arena, item);
    }
}

void tl_otlp_set_fields(struct tl_otlp_attributes *attributes, const struct tapline_event *event)
{
    struct conversion conversion; /* not zeroed whole, since a walk is large */
    conversion.arena = attributes->arena;
    conversion.nested_count = conversion.dropped = 0;
    tapline_walk_start(&conversion.walk, event);
    for (struct tapline_item item;
         !conversion.arena->failed && tapline_walk_next(&conversion.walk, &item) > 0;)
        tl_otlp_set(attributes, item.field->name, convert(&conversion, &item));
    attributes->dropped += conversion.dropped;
}

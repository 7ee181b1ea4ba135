#include "format/lttng/values.h"

#include "base/decimal.h"
#include "base/hex.h"
#include "base/unicode.h"

#include <math.h>

static void put(struct tl_lttng_text *text, const void *data, size_t size)
{
    if (text->size + size <= text->capacity)
        memcpy(text->data + text->size, data, size);
    text->size += size;
}

static void put_byte(struct tl_lttng_text *text, char byte)
{
    put(text, &byte, 1);
}

static void put_word(struct tl_lttng_text *text, const char *word)
{
    put(text, word, strlen(word));
}

static void put_hex(struct tl_lttng_text *text, uint8_t byte)
{
    put_byte(text, tl_hex_digit(byte >> 4));
    put_byte(text, tl_hex_digit(byte));
}

static void put_guid(struct tl_lttng_text *text, const uint8_t *guid)
{
    char digits[TL_HEX_GUID_LENGTH];
    tl_hex_guid(digits, guid);
    put(text, digits, sizeof digits);
}

static void put_characters(struct tl_lttng_text *text, struct tl_scan units, bool is_utf16,
                           bool is_json)
{
    while (tl_scan_left(&units)) {
        uint32_t character = is_utf16 ? tl_utf16_next(&units) : tl_utf8_next(&units);
        uint8_t bytes[4];
        if (is_json && (character == '"' || character == '\\'))
            put_byte(text, '\\');
        if (is_json && character < ' ') {
            put_word(text, "\\u00");
            put_hex(text, (uint8_t)character);
        } else {
            put(text, bytes, (size_t)(tl_utf8_store(bytes, character) - bytes));
        }
    }
}

/* Text, a GUID or a blob. */
static void put_text(struct tl_lttng_text *text, const struct tapline_item *item, bool is_json)
{
    if (item->kind == TAPLINE_ITEM_GUID)
        put_guid(text, item->data);
    else if (item->kind == TAPLINE_ITEM_BYTES)
        for (size_t i = 0; i < item->size; i++)
            put_hex(text, item->data[i]);
    else
        put_characters(text, tl_scan_of(item->data, item->size), item->kind == TAPLINE_ITEM_TEXT16,
                       is_json);
}

static void put_number(struct tl_lttng_text *text, const struct tapline_item *item)
{
    char digits[TL_DECIMAL_CAPACITY];
    char *end = digits;
    if (item->kind == TAPLINE_ITEM_SIGNED)
        end = tl_decimal_signed(digits, item->value.i64);
    else if (item->kind == TAPLINE_ITEM_UNSIGNED)
        end = tl_decimal_unsigned(digits, item->value.u64);
    else if (item->kind == TAPLINE_ITEM_BOOL)
        put_word(text, item->value.u64 ? "true" : "false");
    else if (isnan(item->value.f64))
        put_word(text, "\"NaN\"");
    else if (isinf(item->value.f64))
        put_word(text, item->value.f64 < 0 ? "\"-Infinity\"" : "\"Infinity\"");
    else
        end = tl_decimal_real(digits, item->value.f64, item->size == sizeof(float));
    put(text, digits, (size_t)(end - digits));
}

/* Writes what is left of the array or struct that the walk is in, between its brackets. */
static void put_json(struct tl_lttng_text *text, struct tapline_walk *walk, bool is_array)
{
    put_byte(text, is_array ? '[' : '{');
    struct tapline_item item;
    for (bool is_first = true; tapline_walk_next(walk, &item) > 0; is_first = false) {
        if (item.kind == TAPLINE_ITEM_ARRAY_END || item.kind == TAPLINE_ITEM_STRUCT_END)
            break;
        if (!is_first)
            put_byte(text, ',');
        if (!is_array) {
            const char *name = item.field->name;
            put_byte(text, '"');
            put_characters(text, tl_scan_of(name, strlen(name)), false, true);
            put_word(text, "\":");
        }
        if (item.kind == TAPLINE_ITEM_ARRAY_BEGIN || item.kind == TAPLINE_ITEM_STRUCT_BEGIN) {
            put_json(text, walk, item.kind == TAPLINE_ITEM_ARRAY_BEGIN);
        } else if (item.kind <= TAPLINE_ITEM_BOOL) {
            put_number(text, &item);
        } else {
            put_byte(text, '"');
            put_text(text, &item, true);
            put_byte(text, '"');
        }
    }
    put_byte(text, is_array ? ']' : '}');
}

static void take_generic_values(struct tapline_walk *walk, const struct tapline_schema *schema,
                                struct tapline_value *values, struct tl_lttng_text *text)
{
    put_json(text, walk, false);
    put_byte(text, '\0');
    values[0] = tapline_value_unsigned(schema->id);
    values[1] = tapline_value_pointer(schema->name);
    values[2] = tapline_value_pointer(schema->provider);
    values[3] = tapline_value_pointer(text->data);
    values[4] = tapline_value_unsigned(schema->level);
}

/* Copies the payload with its strings in UTF-16. */
static void put_wide_payload(struct tl_lttng_text *text, struct tapline_walk *walk,
                             const struct tapline_event *event)
{
    const uint8_t *copied = event->payload;
    for (struct tapline_item item; tapline_walk_next(walk, &item) > 0;) {
        if (item.kind != TAPLINE_ITEM_TEXT || item.field->type != TAPLINE_TYPE_STRING)
            continue;
        put(text, copied, (size_t)(item.data - copied));
        copied = item.data + item.size + 1;
        size_t most = 2 * (item.size + 1);
        if (text->size + most > text->capacity)
            text->size += most;
        else
            text->size =
                (size_t)(tl_utf8_to_utf16(text->data + text->size, item.data, item.size + 1) -
                         text->data);
    }
    put(text, copied, (size_t)(event->payload + event->payload_size - copied));
}

static struct tapline_value take_numbers(struct tapline_walk *walk, struct tapline_item *item)
{
    if (item->kind == TAPLINE_ITEM_BYTES)
        return tapline_value_list(item->data, item->size);
    struct tapline_value list = tapline_value_list("", 0);
    while (tapline_walk_next(walk, item) > 0 && item->is_element)
        if (list.count++ == 0)
            list.as.pointer = item->data;
    return list;
}

static struct tapline_value take_text(struct tapline_walk *walk, const struct tapline_item *item,
                                      struct tl_lttng_text *text)
{
    size_t start = TL_MIN(text->size, text->capacity);
    if (item->kind == TAPLINE_ITEM_ARRAY_BEGIN)
        put_json(text, walk, true);
    else
        put_text(text, item, false);
    put_byte(text, '\0');
    return tapline_value_pointer(text->data + start);
}

static void take_values(struct tapline_walk *walk, struct tapline_value *values,
                        struct tl_lttng_text *text)
{
    for (struct tapline_item item; tapline_walk_next(walk, &item) > 0;) {
        enum tl_lttng_form form = tl_lttng_form_of(item.field);
        if (form == TL_LTTNG_NUMBER)
            *values++ = tapline_value_unsigned(item.value.u64);
        else if (form == TL_LTTNG_NUMBERS)
            *values++ = take_numbers(walk, &item);
        else if (form != TL_LTTNG_MEMBERS)
            *values++ = take_text(walk, &item, text);
    }
}

void tl_lttng_values(const struct tapline_event *event, enum tl_lttng_argument argument,
                     struct tapline_value *values, struct tl_lttng_text *text)
{
    struct tapline_walk walk;
    tapline_walk_start(&walk, event);
    if (argument == TL_LTTNG_TAKES_JSON) {
        take_generic_values(&walk, event->schema, values, text);
    } else if (argument == TL_LTTNG_TAKES_BLOB) {
        put_wide_payload(text, &walk, event);
        *values = tapline_value_list(text->data, text->size);
    } else {
        take_values(&walk, values, text);
    }
}

/* The short cut that firing and tl_pack() try first, for a flat plan. It is inline, since it is
 * most of the fast path. Another thread may change the caller's text, so each length is measured
 * once. */
#ifndef TL_MODEL_PACK_FLAT_H
#define TL_MODEL_PACK_FLAT_H

#include "base/bytes.h"
#include "base/short_text.h"

#include <tapline/fire.h>

enum tl_flat_kind {
    TL_FLAT_END,
    TL_FLAT_NUMBER, /* that needs no conversion */
    TL_FLAT_STRING,
    TL_FLAT_BOOL,
    TL_FLAT_FLOAT,
    TL_FLAT_GUID,
    TL_FLAT_LIST, /* of elements that need no conversion */
    TL_FLAT_TEXT  /* a list of CHAR */
};

struct tl_flat_field {
    uint8_t kind;
    uint8_t size; /* of a number, or of an element */
};

/* The room to set aside for a field. A number is stored as eight bytes, whatever its size. */
static inline size_t tl_flat_room_of(struct tl_flat_field field)
{
    return field.kind == TL_FLAT_STRING ? TL_SHORT_TEXT_BYTES
           : field.kind == TL_FLAT_GUID ? field.size
                                        : sizeof(uint64_t);
}

/* These return the byte after what they have stored, or NULL if a list or a long string takes more
 * than *spare, which they lower. The room for all else has been set aside. */

static TL_ALWAYS_INLINE uint8_t *tl_flat_string(uint8_t *at, size_t *spare, const char *text)
{
    size_t length = TL_LIKELY(text) ? tl_length_if_short(text) : 0;
    if (TL_LIKELY(length < TL_SHORT_TEXT_BYTES)) {
        *tl_short_copy(at, text, length) = 0;
        return at + length + 1;
    }
    length = strnlen(text, *spare + 1);
    if (TL_UNLIKELY(__builtin_sub_overflow(*spare, length, spare)))
        return NULL;
    *tl_store(at, text, length) = 0;
    return at + length + 1;
}

static TL_ALWAYS_INLINE uint8_t *tl_flat_list(uint8_t *at, size_t *spare,
                                              struct tl_flat_field field,
                                              const struct tapline_value *value)
{
    size_t count = value->as.pointer ? TL_MIN(value->count, *spare + 1) : 0;
    if (field.kind == TL_FLAT_TEXT && count)
        count = tl_short_length(value->as.pointer, count);
    if (TL_UNLIKELY(__builtin_sub_overflow(*spare, count * field.size, spare)))
        return NULL;
    return tl_short_copy(tl_store_u16(at, (uint16_t)count), value->as.pointer, count * field.size);
}

static TL_ALWAYS_INLINE uint8_t *tl_flat_other(uint8_t *at, size_t *spare,
                                               struct tl_flat_field field,
                                               const struct tapline_value *value)
{
    static const struct tapline_guid zeros;
    if (TL_LIKELY(field.kind == TL_FLAT_STRING))
        return tl_flat_string(at, spare, value->as.pointer);
    if (field.kind >= TL_FLAT_LIST)
        return tl_flat_list(at, spare, field, value);
    if (field.kind == TL_FLAT_BOOL)
        return tl_store_u32(at, value->as.u64 != 0);
    if (field.kind == TL_FLAT_FLOAT)
        return tl_store(at, &(float){(float)value->as.f64}, sizeof(float));
    return tl_store(at, value->as.pointer ? value->as.pointer : &zeros, sizeof zeros);
}

/* Returns SIZE_MAX unless the payload fits the room and is well within the limit. The first two
 * arguments are a plan's `flat` and `flat_room`. */
static TL_ALWAYS_INLINE size_t tl_pack_flat(const struct tl_flat_field *fields, size_t fixed_room,
                                            const struct tapline_value *values, uint32_t limit,
                                            uint8_t *out, size_t room)
{
    size_t spare = TL_MIN(room, limit / 2); /* so that it fits as UTF-16 too */
    if (TL_UNLIKELY(__builtin_sub_overflow(spare, fixed_room, &spare)))
        return SIZE_MAX;
    uint8_t *at = out;
    for (const struct tl_flat_field *field = fields;; field++, values++) {
        if (field->kind == TL_FLAT_NUMBER)
            at = tl_store_u64(at, values->as.u64) - sizeof(uint64_t) + field->size;
        else if (field->kind == TL_FLAT_END)
            return (size_t)(at - out);
        else if (TL_UNLIKELY(!(at = tl_flat_other(at, &spare, *field, values))))
            return SIZE_MAX;
    }
}

#endif

/* Writing little-endian data: into memory known to be large enough (tl_store_*), and into a buffer
 * that grows (tl_bytes_*). */
#ifndef TL_BASE_BYTES_H
#define TL_BASE_BYTES_H

#include "base/compiler.h"

#include <stdbool.h>
#include <string.h>

#define TL_VARINT_MAX_BYTES 10

/* Each of these returns the byte after those that it stored. */
static inline uint8_t *tl_store(uint8_t *at, const void *data, size_t size)
{
    memcpy(at, data, size);
    return at + size;
}

/* As tl_store(), for data that is mostly too short to be worth a call. It may be NULL if empty. */
static inline uint8_t *tl_store_short(uint8_t *at, const void *data, size_t size)
{
    const uint8_t *from = data;
    if (!size)
        return at;
    if (size < 4 || size > 16) {
        memcpy(at, from, size);
    } else if (size >= 8) {
        memcpy(at, from, 8);
        memcpy(at + size - 8, from + size - 8, 8);
    } else {
        memcpy(at, from, 4);
        memcpy(at + size - 4, from + size - 4, 4);
    }
    return at + size;
}

static inline uint8_t *tl_store_u16(uint8_t *at, uint16_t value)
{
    return tl_store(at, &value, sizeof value);
}

static inline uint8_t *tl_store_u32(uint8_t *at, uint32_t value)
{
    return tl_store(at, &value, sizeof value);
}

static inline uint8_t *tl_store_u64(uint8_t *at, uint64_t value)
{
    return tl_store(at, &value, sizeof value);
}

static inline uint8_t *tl_store_varint(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

/* Zeroed, it is empty. Running out of memory sets `failed` and leaves the contents incomplete, so
 * a writer appends freely and checks once. */
struct tl_bytes {
    uint8_t *data;
    size_t size;
    size_t capacity;
    bool failed;
};

void tl_bytes_free(struct tl_bytes *bytes);

/* Grows it to a size from which it never again uses malloc's heap. False if memory ran out. */
bool tl_bytes_keep_off_heap(struct tl_bytes *bytes);

bool tl_bytes_grow(struct tl_bytes *bytes, size_t room);

/* Returns the end of the contents, with `room` writable bytes after it, or NULL. The caller adds
 * what it used to `size`. */
static inline uint8_t *tl_bytes_reserve(struct tl_bytes *bytes, size_t room)
{
    if (TL_UNLIKELY(room >= bytes->capacity - bytes->size) && !tl_bytes_grow(bytes, room))
        return NULL;
    return bytes->data + bytes->size;
}

/* Appends `size` zero bytes and returns them, or NULL. */
void *tl_bytes_extend(struct tl_bytes *bytes, size_t size);

static inline void tl_bytes_append(struct tl_bytes *bytes, const void *data, size_t size)
{
    uint8_t *at = tl_bytes_reserve(bytes, size);
    if (at && size) {
        memcpy(at, data, size);
        bytes->size += size;
    }
}

static inline void tl_bytes_u8(struct tl_bytes *bytes, uint8_t value)
{
    tl_bytes_append(bytes, &value, sizeof value);
}

static inline void tl_bytes_u16(struct tl_bytes *bytes, uint16_t value)
{
    tl_bytes_append(bytes, &value, sizeof value);
}

static inline void tl_bytes_u32(struct tl_bytes *bytes, uint32_t value)
{
    tl_bytes_append(bytes, &value, sizeof value);
}

static inline void tl_bytes_u64(struct tl_bytes *bytes, uint64_t value)
{
    tl_bytes_append(bytes, &value, sizeof value);
}

/* Appends the text without its NUL. */
static inline void tl_bytes_text(struct tl_bytes *bytes, const char *text)
{
    tl_bytes_append(bytes, text, strlen(text));
}

void tl_bytes_varint(struct tl_bytes *bytes, uint64_t value);

/* Overwrites four bytes appended earlier, typically a length. */
void tl_bytes_patch_u32(struct tl_bytes *bytes, size_t offset, uint32_t value);

TL_PRINTF(2, 3) void tl_bytes_printf(struct tl_bytes *bytes, const char *format, ...);

/* The contents as a C string, valid until the next change; "" if memory ran out. */
const char *tl_bytes_string(struct tl_bytes *bytes);

#endif

/* Reading little-endian data: from memory known to be large enough (tl_load_*), and from bytes
 * that cannot be trusted (tl_scan_*). */
#ifndef TL_BASE_SCAN_H
#define TL_BASE_SCAN_H

#include "base/compiler.h"

#include <stdbool.h>
#include <string.h>

/* An unsigned integer of 1 to 8 bytes. */
static inline uint64_t tl_load_unsigned(const void *at, size_t size)
{
    /* Each usual size is one load into a variable of that size. A narrow store into a wide variable
     * would stall the processor when that is read. */
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
    if (size == 4)
        return *(uint32_t *)memcpy(&u32, at, 4);
    if (size == 8)
        return *(uint64_t *)memcpy(&u64, at, 8);
    if (size == 2)
        return *(uint16_t *)memcpy(&u16, at, 2);
    uint64_t value = 0;
    while (size--)
        value = value << 8 | ((const uint8_t *)at)[size];
    return value;
}

static inline int64_t tl_load_signed(const void *at, size_t size)
{
    uint64_t sign = TL_BIT(size * 8 - 1);
    return (int64_t)((tl_load_unsigned(at, size) ^ sign) - sign);
}

static inline uint16_t tl_load_u16(const void *at)
{
    return (uint16_t)tl_load_unsigned(at, 2);
}

static inline uint32_t tl_load_u32(const void *at)
{
    return (uint32_t)tl_load_unsigned(at, 4);
}

static inline uint64_t tl_load_u64(const void *at)
{
    return tl_load_unsigned(at, 8);
}

/* A read past the end sets `failed`, consumes the rest and gives zeros, so a parser reads freely
 * and checks once. */
struct tl_scan {
    const uint8_t *at;
    const uint8_t *end;
    bool failed;
};

static inline struct tl_scan tl_scan_of(const void *data, size_t size)
{
    const uint8_t *at = data ? data : (const void *)"";
    return (struct tl_scan){at, at + size, false};
}

static inline size_t tl_scan_left(const struct tl_scan *scan)
{
    return (size_t)(scan->end - scan->at);
}

static inline void tl_scan_fail(struct tl_scan *scan)
{
    scan->at = scan->end;
    scan->failed = true;
}

/* Returns the next `size` bytes, or NULL. */
static inline const uint8_t *tl_scan_take(struct tl_scan *scan, uint64_t size)
{
    if (TL_UNLIKELY(size > tl_scan_left(scan))) {
        tl_scan_fail(scan);
        return NULL;
    }
    scan->at += size;
    return scan->at - size;
}

/* Returns a scan of the next `size` bytes alone. */
static inline struct tl_scan tl_scan_part(struct tl_scan *scan, uint64_t size)
{
    const uint8_t *at = tl_scan_take(scan, size);
    return at ? tl_scan_of(at, size) : (struct tl_scan){scan->end, scan->end, true};
}

static inline uint64_t tl_scan_unsigned(struct tl_scan *scan, size_t size)
{
    const uint8_t *at = tl_scan_take(scan, size);
    return at ? tl_load_unsigned(at, size) : 0;
}

static inline uint8_t tl_scan_u8(struct tl_scan *scan)
{
    return (uint8_t)tl_scan_unsigned(scan, 1);
}

static inline uint16_t tl_scan_u16(struct tl_scan *scan)
{
    return (uint16_t)tl_scan_unsigned(scan, 2);
}

static inline uint32_t tl_scan_u32(struct tl_scan *scan)
{
    return (uint32_t)tl_scan_unsigned(scan, 4);
}

static inline uint64_t tl_scan_u64(struct tl_scan *scan)
{
    return tl_scan_unsigned(scan, 8);
}

static inline uint64_t tl_scan_varint(struct tl_scan *scan)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && scan->at < scan->end; shift += 7) {
        uint8_t byte = *scan->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    tl_scan_fail(scan);
    return 0;
}

/* Returns the NUL-terminated string that comes next, in place. */
static inline const char *tl_scan_string(struct tl_scan *scan)
{
    const uint8_t *text =
        tl_scan_take(scan, strnlen((const char *)scan->at, tl_scan_left(scan)) + 1);
    return text ? (const char *)text : "";
}

/* Returns the NUL-terminated UTF-16 string that comes next, without its NUL. */
static inline struct tl_scan tl_scan_string16(struct tl_scan *scan)
{
    size_t size = 0;
    while (size + 2 <= tl_scan_left(scan) && tl_load_u16(scan->at + size) != 0)
        size += 2;
    struct tl_scan text = tl_scan_part(scan, size);
    tl_scan_take(scan, 2);
    return text;
}

#endif

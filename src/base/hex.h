/* Bytes as hexadecimal text. Like decimal.h, each function is async-signal-safe, returns the byte
 * after those that it stored, and stores no NUL. */
#ifndef TL_BASE_HEX_H
#define TL_BASE_HEX_H

#include <stddef.h>
#include <stdint.h>

#define TL_HEX_GUID_LENGTH 36

static inline char tl_hex_digit(uint64_t value)
{
    return "0123456789abcdef"[value & 15];
}

static inline char *tl_hex_bytes(char *at, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        *at++ = tl_hex_digit(bytes[i] >> 4);
        *at++ = tl_hex_digit(bytes[i]);
    }
    return at;
}

/* A GUID's first three groups are little-endian numbers. */
static inline char *tl_hex_guid(char *at, const uint8_t *guid)
{
    static const uint8_t order[] = {3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15};
    for (size_t i = 0; i < sizeof order; i++) {
        if (i == 4 || i == 6 || i == 8 || i == 10)
            *at++ = '-';
        at = tl_hex_bytes(at, guid + order[i], 1);
    }
    return at;
}

#endif

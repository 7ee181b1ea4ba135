#include "export/numbers.h"

#include "base/scan.h"

#include <math.h>
#include <time.h>

enum {
    MOST_DIGITS = 20
};

static const char hex_digits[] = "0123456789abcdef";

/* Stores the digits so that they end at `end`, and returns their start. */
static char *store_digits(char *end, uint64_t value)
{
    static const char pairs[] = "00010203040506070809101112131415161718192021222324"
                                "25262728293031323334353637383940414243444546474849"
                                "50515253545556575859606162636465666768697071727374"
                                "75767778798081828384858687888990919293949596979899";
    for (; value >= 100; value /= 100)
        memcpy(end -= 2, pairs + value % 100 * 2, 2);
    memcpy(end - 2, pairs + value * 2, 2);
    return end - (value < 10 ? 1 : 2);
}

/* Copies a constant size, which is much the faster, so `text` has that many readable bytes. */
static void put_short(struct tl_bytes *out, const char *text, size_t length)
{
    uint8_t *at = tl_bytes_reserve(out, MOST_DIGITS);
    if (at) {
        memcpy(at, text, MOST_DIGITS);
        out->size += length;
    }
}

void tl_put_unsigned(struct tl_bytes *out, uint64_t value)
{
    char digits[2 * MOST_DIGITS] = "";
    const char *start = store_digits(digits + MOST_DIGITS, value);
    put_short(out, start, (size_t)(digits + MOST_DIGITS - start));
}

void tl_put_signed(struct tl_bytes *out, int64_t value)
{
    if (value < 0)
        tl_bytes_u8(out, '-');
    tl_put_unsigned(out, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

void tl_put_fixed(struct tl_bytes *out, uint64_t value, unsigned decimals)
{
    char digits[2 * MOST_DIGITS];
    memset(digits, '0', sizeof digits);
    const char *point = digits + MOST_DIGITS - decimals;
    const char *start = store_digits(digits + MOST_DIGITS, value);
    start = TL_MIN(start, point - 1);
    put_short(out, start, (size_t)(point - start));
    if (decimals) {
        tl_bytes_u8(out, '.');
        put_short(out, point, decimals);
    }
}

void tl_put_hex(struct tl_bytes *out, uint64_t value)
{
    uint8_t *at = tl_bytes_reserve(out, MOST_DIGITS);
    if (!at)
        return;
    size_t count = (size_t)(67 - __builtin_clzll(value | 1)) / 4;
    at = tl_store(at, "0x", 2);
    for (size_t i = count; i--; value >>= 4)
        at[i] = (uint8_t)hex_digits[value & 15];
    out->size += 2 + count;
}

void tl_put_hex_bytes(struct tl_bytes *out, const void *data, size_t size)
{
    uint8_t *at = tl_bytes_reserve(out, 2 * size);
    if (!at)
        return;
    const uint8_t *bytes = data;
    for (size_t i = 0; i < size; i++) {
        *at++ = (uint8_t)hex_digits[bytes[i] >> 4];
        *at++ = (uint8_t)hex_digits[bytes[i] & 15];
    }
    out->size += 2 * size;
}

void tl_put_guid(struct tl_bytes *out, const void *guid)
{
    static const uint8_t order[] = {3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15};
    for (size_t i = 0; i < sizeof order; i++) {
        if (i >= 4 && i <= 10 && i % 2 == 0)
            tl_bytes_u8(out, '-');
        tl_put_hex_bytes(out, (const uint8_t *)guid + order[i], 1);
    }
}

/* Tries ever more decimals. The digits and the power of ten are both exact doubles, so dividing
 * them rounds just as reading the text will. */
static bool put_short_real(struct tl_bytes *out, double value, bool is_float)
{
    double scale = 1;
    for (unsigned decimals = 0; decimals < MOST_DIGITS && value * scale < 0x1p53; decimals++) {
        int64_t digits = (int64_t)(value * scale + 0.5);
        double read_back = (double)digits / scale;
        if (is_float ? (float)read_back == (float)value : read_back == value) {
            tl_put_fixed(out, (uint64_t)digits, decimals);
            return true;
        }
        scale *= 10;
    }
    return false;
}

void tl_put_real(struct tl_bytes *out, double value, bool is_float)
{
    if (isnan(value)) {
        tl_bytes_text(out, "NaN");
        return;
    }
    if (signbit(value))
        tl_bytes_u8(out, '-');
    value = fabs(value);
    if (isinf(value))
        tl_bytes_text(out, "Infinity");
    else if (!put_short_real(out, value, is_float))
        tl_bytes_printf(out, "%.*g", is_float ? 9 : 17, value);
}

void tl_put_utc(struct tl_bytes *out, int64_t seconds, uint32_t fraction, int decimals)
{
    struct tm date = {0};
    gmtime_r(&(time_t){seconds}, &date);
    tl_bytes_printf(out, "%04d-%02d-%02dT%02d:%02d:%02d.%0*uZ", date.tm_year + 1900,
                    date.tm_mon + 1, date.tm_mday, date.tm_hour, date.tm_min, date.tm_sec, decimals,
                    fraction);
}

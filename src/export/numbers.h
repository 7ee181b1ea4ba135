/* Numbers as exact text, without printf's cost. Each function appends to `out`. */
#ifndef TL_EXPORT_NUMBERS_H
#define TL_EXPORT_NUMBERS_H

#include "base/bytes.h"

void tl_put_unsigned(struct tl_bytes *out, uint64_t value);
void tl_put_signed(struct tl_bytes *out, int64_t value);

/* With `decimals` of the value's digits after a point, at most 19: 1500 and 3 give "1.500". */
void tl_put_fixed(struct tl_bytes *out, uint64_t value, unsigned decimals);

/* "0x1f". */
void tl_put_hex(struct tl_bytes *out, uint64_t value);

/* Two hexadecimal digits for each byte. */
void tl_put_hex_bytes(struct tl_bytes *out, const void *data, size_t size);

/* `guid` may be unaligned. */
void tl_put_guid(struct tl_bytes *out, const void *guid);

/* Text that reads back as the same double or, with `is_float`, the same float. It is a JSON number
 * unless it is NaN, Infinity or -Infinity. */
void tl_put_real(struct tl_bytes *out, double value, bool is_float);

/* ISO 8601 in UTC, with `decimals` digits of `fraction`. */
void tl_put_utc(struct tl_bytes *out, int64_t seconds, uint32_t fraction, int decimals);

#endif

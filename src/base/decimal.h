/* Numbers as decimal text. Unlike printf(), this is async-signal-safe and ignores the locale. Each
 * function returns the byte after those that it stored, and stores no NUL. */
#ifndef TL_BASE_DECIMAL_H
#define TL_BASE_DECIMAL_H

#include <stdbool.h>
#include <stdint.h>

#define TL_DECIMAL_CAPACITY 32

char *tl_decimal_unsigned(char *at, uint64_t value);
char *tl_decimal_signed(char *at, int64_t value);

/* Stores few digits, but enough to read back as the same double or, with `is_float`, the same
 * float. The value must be finite. */
char *tl_decimal_real(char *at, double value, bool is_float);

#endif

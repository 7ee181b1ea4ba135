/* Text from a trace, made safe for where it goes. What comes out is valid UTF-8, with U+FFFD for
 * what was malformed, and holds no control code or line break. Each function appends to `out`. */
#ifndef TL_EXPORT_ESCAPE_H
#define TL_EXPORT_ESCAPE_H

#include "base/bytes.h"

/* A JSON string, with its quotes. It suits a terminal as well. */
void tl_put_quoted(struct tl_bytes *out, const void *text, size_t size);
void tl_put_quoted_utf16(struct tl_bytes *out, const void *text, size_t size);

static inline void tl_put_json_string(struct tl_bytes *out, const char *text)
{
    tl_put_quoted(out, text, strlen(text));
}

/* Before each member or element. Whatever follows an opening bracket gets none. */
static inline void tl_put_json_comma(struct tl_bytes *out)
{
    if (out->size && !strchr("[{", out->data[out->size - 1]))
        tl_bytes_u8(out, ',');
}

/* For a terminal: without quotes, and with escapes only for control codes. */
void tl_put_printable(struct tl_bytes *out, const char *text);

/* One CSV cell, from text that one of the above has made safe. It is quoted if need be, and an
 * apostrophe goes before whatever a spreadsheet would run as a formula. */
void tl_put_csv_cell(struct tl_bytes *out, const void *text, size_t size);

#endif

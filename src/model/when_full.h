/* The names of the full-buffer modes. */
#ifndef TL_MODEL_WHEN_FULL_H
#define TL_MODEL_WHEN_FULL_H

#include <tapline/session.h>

#define TL_WHEN_FULL_CHOICES "wait, drop, block or overwrite"

bool tl_when_full_parse(const char *text, enum tapline_when_full *mode);

/* "?" for a number that is no mode. */
const char *tl_when_full_name(uint32_t mode);

#endif

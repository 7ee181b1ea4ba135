/* Durations and sizes as people type them, in any letter case and with stray spaces. */
#ifndef TL_BASE_QUANTITY_H
#define TL_BASE_QUANTITY_H

#include <stdbool.h>
#include <stdint.h>

/* 10s, 250ms, 1.5h or 1m30s, with the units ns, us, ms, s, m, h and d; a bare number of seconds;
 * or [[days:]hours:]minutes:seconds. */
bool tl_duration_parse(const char *text, uint64_t *ns);

/* 64KB, 1.5G or 10 MiB, all in powers of 1024. A bare number counts in `bare_unit` bytes. */
bool tl_size_parse(const char *text, uint64_t bare_unit, uint64_t *bytes);

#endif

/* Quantities for people to read. Each result lasts to the end of the expression that calls for it:
 *
 *   printf("%s\n", tl_format_size(size).text); */
#ifndef TL_EXPORT_UNITS_H
#define TL_EXPORT_UNITS_H

#include <stdint.h>

struct tl_formatted {
    char text[32];
};

struct tl_formatted tl_format_count(uint64_t count); /* 1,234,567 */
struct tl_formatted tl_format_duration(uint64_t ns); /* 850 ns, 12.3 ms, 2 h 05 min */
struct tl_formatted tl_format_size(uint64_t bytes);  /* 512 B, 1.50 MB, by 1024 */
struct tl_formatted tl_format_share(uint64_t part, uint64_t whole); /* 12.3% */

#endif

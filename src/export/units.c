#include "export/units.h"

#include "base/clock.h"

#include <stdio.h>

struct tl_formatted tl_format_count(uint64_t count)
{
    struct tl_formatted result = {""};
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%lu", count);
    char *at = result.text;
    for (int i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            *at++ = ',';
        *at++ = digits[i];
    }
    return result;
}

/* Three significant digits, in the first unit where they need no fourth. */
static struct tl_formatted format_scaled(uint64_t amount, double step, const char *const *units)
{
    double value = (double)amount;
    size_t unit = 0;
    for (; value >= 999.5 && units[unit + 1]; unit++)
        value /= step;
    int decimals = unit == 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    struct tl_formatted result;
    snprintf(result.text, sizeof result.text, "%.*f %s", decimals, value, units[unit]);
    return result;
}

struct tl_formatted tl_format_duration(uint64_t ns)
{
    static const char *const units[] = {"ns", "us", "ms", "s", NULL};
    uint64_t seconds = ns / TL_SECOND;
    if (seconds < 120)
        return format_scaled(ns, 1000, units);
    struct tl_formatted result;
    if (seconds < 3600)
        snprintf(result.text, sizeof result.text, "%lu min %02lu s", seconds / 60, seconds % 60);
    else
        snprintf(result.text, sizeof result.text, "%lu h %02lu min", seconds / 3600,
                 seconds / 60 % 60);
    return result;
}

struct tl_formatted tl_format_size(uint64_t bytes)
{
    static const char *const units[] = {"B", "KB", "MB", "GB", "TB", "PB", "EB", NULL};
    return format_scaled(bytes, 1024, units);
}

struct tl_formatted tl_format_share(uint64_t part, uint64_t whole)
{
    struct tl_formatted result;
    snprintf(result.text, sizeof result.text, "%.1f%%",
             whole ? 100 * (double)part / (double)whole : 0);
    return result;
}

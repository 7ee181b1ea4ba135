/* Time is CLOCK_MONOTONIC nanoseconds. Events are stamped with cheaper ticks, and anchors, each a
 * tick count and a time taken together, turn those into time later. */
#ifndef TL_BASE_CLOCK_H
#define TL_BASE_CLOCK_H

#include "base/bytes.h"

#define TL_MILLISECOND UINT64_C(1000000)
#define TL_SECOND UINT64_C(1000000000)
#define TL_NEVER UINT64_MAX /* as a deadline */

struct tl_anchor {
    uint64_t ticks;
    uint64_t ns;
};

/* A span of time, with both ends. */
struct tl_period {
    uint64_t from_ns;
    uint64_t to_ns;
};

uint64_t tl_clock_now(void);

/* Nanoseconds since 1970, UTC. */
uint64_t tl_clock_utc(void);

/* In the order of Windows' SYSTEMTIME, which traces use. */
struct tl_date {
    uint16_t year, month, weekday, day, hour, minute, second, millisecond;
};

/* Unlike gmtime_r(), this takes no lock that a fork could leave held. */
struct tl_date tl_date_of(uint64_t utc_ns);

/* Appends seconds since 1970 as 2024-02-29T12:30:15, in UTC. False if no year is that far. This
 * does take that lock. */
bool tl_bytes_date(struct tl_bytes *bytes, int64_t seconds);

/* Does the kernel itself trust the cycle counter? Where it does not, ticks are nanoseconds. */
bool tl_clock_has_cycles(void);

static inline uint64_t tl_clock_cycles(void)
{
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    uint64_t cycles;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(cycles));
    return cycles;
#else
    return tl_clock_now();
#endif
}

static inline uint64_t tl_clock_ticks(bool has_cycles)
{
    return TL_LIKELY(has_cycles) ? tl_clock_cycles() : tl_clock_now();
}

struct tl_anchor tl_clock_anchor(bool has_cycles);

#endif

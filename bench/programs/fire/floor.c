/* The least that a tracer could do: read the cycle counter and store it with the payload, into
 * memory that stays in the cache and that nobody reads. */
#include "base/clock.h"

#include <string.h>

enum {
    RING_WORDS = 8192,
    LARGEST_RECORD_WORDS = 16
};

static _Thread_local uint64_t ring[RING_WORDS + LARGEST_RECORD_WORDS];
static _Thread_local size_t position;

static TL_ALWAYS_INLINE void commit(const uint64_t *record, size_t words)
{
    __asm__ volatile("" : : "r"(record) : "memory"); /* keeps the stores */
    position = (position + words) % RING_WORDS;
}

static TL_ALWAYS_INLINE void fire_integers(int32_t first, int32_t second)
{
    uint64_t *record = &ring[position];
    record[0] = tl_clock_cycles();
    record[1] = 1;
    record[2] = (uint32_t)first | (uint64_t)(uint32_t)second << 32;
    commit(record, 3);
}

static TL_ALWAYS_INLINE void fire_text(const char *text)
{
    uint64_t *record = &ring[position];
    size_t size = strnlen(text, (LARGEST_RECORD_WORDS - 2) * sizeof *record);
    record[0] = tl_clock_cycles();
    record[1] = 2;
    memcpy(&record[2], text, size);
    commit(record, 3 + size / sizeof *record);
}

#include "loops.h"

/* Measures and copies the short strings of events, for which a call into libc costs more than the
 * work. Long ones still go to libc, whose vectors are wider. Async-signal-safe. */
#ifndef TL_BASE_SHORT_TEXT_H
#define TL_BASE_SHORT_TEXT_H

#include "base/compiler.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#if defined(__x86_64__)
#include <emmintrin.h>
#else
#include <arm_neon.h>
#endif

typedef int8_t tl_sixteen_bytes __attribute__((vector_size(16), may_alias));

enum {
    TL_SHORT_TEXT_BYTES = 64
};

/* Given the result of a comparison, returns TL_MASK_BITS bits for each byte, the first lowest. */
#if defined(__x86_64__)
#define TL_MASK_BITS 1U
static inline uint64_t tl_byte_mask(tl_sixteen_bytes matches)
{
    return (uint32_t)_mm_movemask_epi8((__m128i)matches);
}
#else
#define TL_MASK_BITS 4U
static inline uint64_t tl_byte_mask(tl_sixteen_bytes matches)
{
    return vget_lane_u64(vreinterpret_u64_u8(vshrn_n_u16((uint16x8_t)matches, 4)), 0);
}
#endif

/* Given the result of a comparison, did it hold for every byte? */
static inline bool tl_all_match(tl_sixteen_bytes matches)
{
    return tl_byte_mask(matches) == UINT64_MAX >> (64 - 16 * TL_MASK_BITS);
}

/* The index of the first byte in a mask that is not 0. */
static inline size_t tl_first_in_mask(uint64_t mask)
{
    return (unsigned)__builtin_ctzll(mask) / TL_MASK_BITS;
}

/* As strnlen(), for a `most` that is not 0. Like libc's, it reads whole aligned vectors. Those hold
 * bytes around the text, but never leave its pages. Only a sanitizer would object. */
static TL_ALWAYS_INLINE size_t tl_short_length(const char *text, size_t most)
{
#ifdef TL_SANITIZE
    return strnlen(text, most);
#else
    size_t skew = (uintptr_t)text % 16;
    const tl_sixteen_bytes *vector = (const void *)((uintptr_t)text - skew);
    uint64_t nuls = tl_byte_mask(*vector == 0) >> skew * TL_MASK_BITS;
    for (size_t start = 0, end = 16 - skew;; start = end, end += 16) {
        /* The limit counts as a NUL, so that nothing depends on what lies beyond it. Valgrind would
         * report that as a use of uninitialized memory. */
        if (most < end)
            return start + tl_first_in_mask(nuls | TL_BIT((most - start) * TL_MASK_BITS));
        if (nuls)
            return start + tl_first_in_mask(nuls);
        if (end == most)
            return most;
        if (end > TL_SHORT_TEXT_BYTES)
            return end + strnlen(text + end, most - end);
        nuls = tl_byte_mask(*++vector == 0);
    }
#endif
}

/* The length of a string, which is then below TL_SHORT_TEXT_BYTES; or SIZE_MAX, which one that has
 * more than three quarters of that may get too. Having no limit to mind, it takes half the work of
 * the above. */
static TL_ALWAYS_INLINE size_t tl_length_if_short(const char *text)
{
#ifdef TL_SANITIZE
    size_t length = strnlen(text, TL_SHORT_TEXT_BYTES);
    return length < TL_SHORT_TEXT_BYTES ? length : SIZE_MAX;
#else
    size_t skew = (uintptr_t)text % 16;
    const tl_sixteen_bytes *vectors = (const void *)((uintptr_t)text - skew);
    uint64_t nuls = tl_byte_mask(vectors[0] == 0) >> skew * TL_MASK_BITS;
    if (nuls)
        return tl_first_in_mask(nuls);
#pragma GCC unroll 3
    for (size_t i = 1; i < TL_SHORT_TEXT_BYTES / 16; i++)
        if ((nuls = tl_byte_mask(vectors[i] == 0)))
            return 16 * i - skew + tl_first_in_mask(nuls);
    return SIZE_MAX;
#endif
}

/* Copies the first and the last `part` bytes, which covers up to twice that many. */
static TL_ALWAYS_INLINE void tl_copy_ends(uint8_t *to, const uint8_t *from, size_t size,
                                          size_t part)
{
    memcpy(to, from, part);
    memcpy(to + size - part, from + size - part, part);
}

/* As mempcpy(). It touches no byte beyond `size`, so with 0 the pointers may be anything. */
static TL_ALWAYS_INLINE uint8_t *tl_short_copy(uint8_t *to, const void *data, size_t size)
{
    const uint8_t *from = data;
    if (size > TL_SHORT_TEXT_BYTES) {
        memcpy(to, from, size);
    } else if (size > 16) {
        if (size > 32)
            tl_copy_ends(to, from, size, 32);
        else
            tl_copy_ends(to, from, size, 16);
    } else if (size >= 8) {
        tl_copy_ends(to, from, size, 8);
    } else if (size >= 4) {
        tl_copy_ends(to, from, size, 4);
    } else if (size) {
        tl_copy_ends(to, from, size, 1);
        to[size / 2] = from[size / 2];
    }
    return to + size;
}

#endif

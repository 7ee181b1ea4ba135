/* What the output of `tapline gen` is built from. Programs have no need to include it. */
#ifndef TAPLINE_GENERATED_H
#define TAPLINE_GENERATED_H

#include "fire.h"
#include "lttng.h"

/* Inlined even without optimization, so that an event's stack starts at the line that fired it. */
#define TAPLINE_INLINE static inline __attribute__((always_inline, unused))

/* Hidden, so that code in a shared library reaches its probes without a detour through the GOT. */
#ifdef __cplusplus
#define TAPLINE_SHARED_DATA extern "C" __attribute__((visibility("hidden")))
#else
#define TAPLINE_SHARED_DATA extern __attribute__((visibility("hidden")))
#endif

/* With tracing compiled out, nothing may refer to the generated source file. */
#ifdef TAPLINE_DISABLED
#define TAPLINE_PROBE_AT(probes, index) NULL
#define TAPLINE_PROVIDER_AT(providers, index) NULL
#else
#define TAPLINE_PROBE_AT(probes, index) (&(probes)[index])
/* Relaxed: the provider is published before main() or dlopen() returns. */
#define TAPLINE_PROVIDER_AT(providers, index) __atomic_load_n(&(providers)[index], __ATOMIC_RELAXED)
#endif

/* Follows a call that would otherwise become a jump, and take its caller off the stack. */
#define TAPLINE_KEEP_FRAME() __asm__ __volatile__("")

TAPLINE_INLINE uint64_t tapline_float_bits(float number)
{
    uint32_t bits;
    __builtin_memcpy(&bits, &number, sizeof bits);
    return bits;
}

TAPLINE_INLINE uint64_t tapline_double_bits(double number)
{
    uint64_t bits;
    __builtin_memcpy(&bits, &number, sizeof bits);
    return bits;
}

TAPLINE_INLINE struct tapline_guid tapline_guid_or_zero(const struct tapline_guid *guid)
{
    return guid ? *guid : TAPLINE_ZERO(tapline_guid);
}

/* Fills a field of fixed length with the whole characters that fit, and returns the field. Text
 * of that very length needs no NUL. */
TAPLINE_INLINE const char *tapline_pad_text(char *field, size_t size, const char *text)
{
    size_t length = 0;
    for (; text && length < size && text[length]; length++) {
        unsigned lead = (unsigned char)text[length];
        size_t character_size = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : lead >= 0xc0 ? 2 : 1;
        if (character_size > size - length)
            break;
    }
    for (size_t i = 0; i < size; i++)
        field[i] = i < length ? text[i] : '\0';
    return field;
}

/* The callback may still ask for its provider while that closes, and other threads at any time. */
TAPLINE_INLINE void tapline_generated_close(struct tapline_provider **provider)
{
    tapline_provider_close(*provider);
    __atomic_store_n(provider, (struct tapline_provider *)NULL, __ATOMIC_RELAXED);
}

#endif

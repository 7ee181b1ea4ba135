/* What every Tapline header shares.
 *
 * A function that can fail returns 0 or more on success and a negative errno value on failure.
 * Text is UTF-8. Unless a comment says otherwise, arguments are borrowed for the call only, and
 * functions are thread-safe but not async-signal-safe. */
#ifndef TAPLINE_API_H
#define TAPLINE_API_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define TAPLINE_API extern "C" __attribute__((visibility("default")))
#define TAPLINE_ZERO(type) (type{})
#else
#define TAPLINE_API extern __attribute__((visibility("default")))
#define TAPLINE_ZERO(type) ((struct type){0})
#endif

/* These two surround the declaration of each function of libtapline. With -DTAPLINE_DISABLED they
 * make it an inline function with the given body, so the program needs no library. */
#ifdef TAPLINE_DISABLED
#define TAPLINE_FUNCTION           \
    _Pragma("GCC diagnostic push") \
        _Pragma("GCC diagnostic ignored \"-Wunused-parameter\"") static inline
#define TAPLINE_IF_DISABLED(...) \
    {                            \
        __VA_ARGS__;             \
    }                            \
    _Pragma("GCC diagnostic pop") struct tapline_error
#else
#define TAPLINE_FUNCTION TAPLINE_API
#define TAPLINE_IF_DISABLED(...)
#endif

/* Why a call failed, as one line for a person. Functions that take one also accept NULL. */
struct tapline_error {
    char message[512];
};

/* A GUID, laid out as Windows and .NET do. All zeros means "none". */
struct tapline_guid {
    uint32_t data1;
    uint16_t data2;
    uint16_t data3;
    uint8_t data4[8];
};

#endif

/* Firing a probe. Everything here is async-signal-safe, allocates nothing from the heap and leaves
 * errno alone. Firing cannot fail: an event that finds no room is counted as lost. */
#ifndef TAPLINE_FIRE_H
#define TAPLINE_FIRE_H

#include "activity.h"
#include "provider.h"

/* The value of one top-level field:
 *
 *   integers, BOOL, FILETIME, CHAR16   as.u64 (or as.i64)
 *   FLOAT, DOUBLE                      as.f64
 *   POINTER, STRING                    as.pointer; a NULL string is empty
 *   GUID, STRUCT                       as.pointer, which points to it
 *   arrays                             as.pointer, and `count` for a LIST
 *
 * What a NULL pointer should have pointed to reads as zeros, but a NULL LIST is empty.
 *
 * Arrays and structs are laid out as C lays out the types named in enum tapline_type. Within a
 * struct, a FIXED array is held in place, a COUNTED array is a pointer, and a LIST is a pointer
 * followed by a size_t. */
struct tapline_value {
    union {
        uint64_t u64;
        int64_t i64;
        double f64;
        const void *pointer;
    } as;
    size_t count;
};

/* Fires an event with one value for each of the schema's fields. `activity` overrides the
 * thread's ids for this event, and is usually NULL. Does nothing if the probe is disabled. */
TAPLINE_FUNCTION void tapline_fire(const struct tapline_probe *probe,
                                   const struct tapline_value *values,
                                   const struct tapline_activity *activity) TAPLINE_IF_DISABLED();

/* Faster, for a schema of single values without strings or structs: `payload` holds them back to
 * back, with four bytes for a BOOL. Does nothing for any other schema. */
TAPLINE_FUNCTION void tapline_fire_packed(const struct tapline_probe *probe, const void *payload)
    TAPLINE_IF_DISABLED();

/* Fastest, where such a payload has at most 16 bytes: they travel in registers. */
TAPLINE_FUNCTION void tapline_fire_words(const struct tapline_probe *probe, uint64_t bytes_0_to_7,
                                         uint64_t bytes_8_to_15) TAPLINE_IF_DISABLED();

/* Does anyone want this event? For callers that cannot use the inline form below. */
TAPLINE_FUNCTION bool tapline_probe_is_enabled(const struct tapline_probe *probe)
    TAPLINE_IF_DISABLED(return false);

/* The same as one load and one branch. */
static inline bool tapline_enabled(const struct tapline_probe *probe)
{
#ifdef TAPLINE_DISABLED
    (void)probe;
    return false;
#else
    return __builtin_expect(__atomic_load_n(&probe->listeners, __ATOMIC_RELAXED) != 0, 0);
#endif
}

static inline struct tapline_value tapline_value_unsigned(uint64_t number)
{
    struct tapline_value value = {{number}, 0};
    return value;
}

static inline struct tapline_value tapline_value_signed(int64_t number)
{
    return tapline_value_unsigned((uint64_t)number);
}

static inline struct tapline_value tapline_value_real(double number)
{
    struct tapline_value value = {{0}, 0};
    value.as.f64 = number;
    return value;
}

static inline struct tapline_value tapline_value_list(const void *elements, size_t count)
{
    struct tapline_value value = {{0}, count};
    value.as.pointer = elements;
    return value;
}

static inline struct tapline_value tapline_value_pointer(const void *pointer)
{
    return tapline_value_list(pointer, 0);
}

#endif

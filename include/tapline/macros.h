/* Events that describe themselves where they are fired, with no manifest and no set-up call:
 *
 *     TAPLINE_FIRE("Shop", "OrderPlaced", TAPLINE_LEVEL_INFO, 0,
 *                  TAPLINE_INT32("id", id), TAPLINE_STRING("who", name));
 *
 * Names are string literals; the level and the keywords are constants. Up to 24 fields follow the
 * keywords. Their values are evaluated once, in order, and only while someone listens. Firing is
 * async-signal-safe. */
#ifndef TAPLINE_MACROS_H
#define TAPLINE_MACROS_H

#include "site.h"

#if defined(TAPLINE_SHORT_ERRORS_) && __INCLUDE_LEVEL__
#pragma GCC system_header
#endif

/* TAPLINE_FIRE(provider, event, level, keywords, field...) */
#define TAPLINE_FIRE(provider, event, level, ...) \
    TAPLINE_FIRE_(0, NULL, provider, event, level, __VA_ARGS__)

/* The same, and records the caller's stack. */
#define TAPLINE_FIRE_STACK(provider, event, level, ...) \
    TAPLINE_FIRE_(TAPLINE_SCHEMA_STACK, NULL, provider, event, level, __VA_ARGS__)

/* The same, with the ids in *activity, a struct tapline_activity, in place of the thread's. */
#define TAPLINE_FIRE_ACTIVITY(activity, provider, event, level, ...) \
    TAPLINE_FIRE_(0, activity, provider, event, level, __VA_ARGS__)

/* TAPLINE_SCOPE(provider, task, level, keywords, field...)
 *
 * Fires <task>Start with the fields now and, if it did, <task>Stop when the enclosing block ends.
 * From the one to the other the thread is in a new activity, related to the one that it was in.
 * This is a declaration, and needs a line of its own. Do not leave the block by longjmp().
 * It does not compile in a coroutine, which needs a span: see span.h. */
#define TAPLINE_SCOPE(provider, task, level, ...) \
    TAPLINE_SCOPE_(TAPLINE_JOIN_(tapline_scope_, __LINE__), provider, task, level, __VA_ARGS__)

/* TAPLINE_FUNCTION_SCOPE(provider, level, keywords, field...)
 *
 * A scope whose task is the name of the enclosing function. */
#define TAPLINE_FUNCTION_SCOPE(provider, level, ...) \
    TAPLINE_SCOPE(provider, __func__, level, __VA_ARGS__)

/* TAPLINE_NAMED_SCOPE(variable, provider, task, level, keywords, field...)
 * TAPLINE_SCOPE_STOP(variable, provider, task, level, keywords, field...)
 *
 * The first is a scope that the second can end, with fields on its Stop. Both must give the same
 * provider and task. If the block is left before that, the Stop has no fields. */
#define TAPLINE_NAMED_SCOPE(variable, provider, task, level, ...) \
    TAPLINE_SCOPE_(variable, provider, task, level, __VA_ARGS__)
#define TAPLINE_SCOPE_STOP(variable, provider, task, level, ...) \
    TAPLINE_SCOPE_STOP_(variable, provider, task, level, __VA_ARGS__)

/* TAPLINE_MESSAGE(provider, event, level, keywords, format, argument...)
 *
 * Stores up to TAPLINE_MAX_ARGUMENTS arguments, which readers format as printf() would. The format
 * is a string literal, and -Wformat checks it. */
#define TAPLINE_MESSAGE(provider, event, level, keywords, ...)                 \
    do {                                                                       \
        if (0)                                                                 \
            tapline_check_format_(__VA_ARGS__);                                \
        TAPLINE_MESSAGE_(TAPLINE_FORMAT_(__VA_ARGS__), provider, event, level, \
                         keywords TAPLINE_ARGUMENTS_(__VA_ARGS__));            \
    } while (0)

/* A field that has the type of its value: a number, an enum, a string or a pointer to void. In C++
 * also a std::string or string_view, or a vector, array or span of numbers. */
#define TAPLINE_FIELD(name, ...)                                                                   \
    (name, TAPLINE_TYPE_OF_(__VA_ARGS__), TAPLINE_SHAPE_OF_(__VA_ARGS__), TAPLINE_DISPLAY_DEFAULT, \
     1, tapline_checked_(TAPLINE_TYPE_OF_(__VA_ARGS__), TAPLINE_VALUE_OF_(__VA_ARGS__)))

/* Fields of one value: TAPLINE_INT32(name, value) and so on. */
#define TAPLINE_BOOL(name, ...) TAPLINE_SINGLE_(name, BOOL, unsigned, (__VA_ARGS__) ? 1U : 0U)
#define TAPLINE_INT8(name, ...) TAPLINE_SINGLE_(name, INT8, signed, __VA_ARGS__)
#define TAPLINE_INT16(name, ...) TAPLINE_SINGLE_(name, INT16, signed, __VA_ARGS__)
#define TAPLINE_INT32(name, ...) TAPLINE_SINGLE_(name, INT32, signed, __VA_ARGS__)
#define TAPLINE_INT64(name, ...) TAPLINE_SINGLE_(name, INT64, signed, __VA_ARGS__)
#define TAPLINE_UINT8(name, ...) TAPLINE_SINGLE_(name, UINT8, unsigned, __VA_ARGS__)
#define TAPLINE_UINT16(name, ...) TAPLINE_SINGLE_(name, UINT16, unsigned, __VA_ARGS__)
#define TAPLINE_UINT32(name, ...) TAPLINE_SINGLE_(name, UINT32, unsigned, __VA_ARGS__)
#define TAPLINE_UINT64(name, ...) TAPLINE_SINGLE_(name, UINT64, unsigned, __VA_ARGS__)
#define TAPLINE_FLOAT(name, ...) TAPLINE_SINGLE_(name, FLOAT, float_, __VA_ARGS__)
#define TAPLINE_DOUBLE(name, ...) TAPLINE_SINGLE_(name, DOUBLE, real, __VA_ARGS__)
#define TAPLINE_CHAR(name, ...) TAPLINE_SINGLE_(name, CHAR, signed, __VA_ARGS__)
#define TAPLINE_CHAR16(name, ...) TAPLINE_SINGLE_(name, CHAR16, unsigned, __VA_ARGS__)
#define TAPLINE_FILETIME(name, ...) TAPLINE_SINGLE_(name, FILETIME, unsigned, __VA_ARGS__)
#define TAPLINE_POINTER(name, ...) TAPLINE_SINGLE_(name, POINTER, pointer, __VA_ARGS__)

/* UTF-8 that ends with a NUL. NULL is empty. */
#define TAPLINE_STRING(name, ...) TAPLINE_SINGLE_(name, STRING, string_, __VA_ARGS__)

/* The value is a pointer to a struct tapline_guid. */
#define TAPLINE_GUID(name, ...) TAPLINE_SINGLE_(name, GUID, guid_, __VA_ARGS__)

/* Unsigned integers that are shown in hexadecimal. */
#define TAPLINE_HEX32(name, ...) \
    TAPLINE_FIELD_(name, UINT32, SINGLE, HEX, 1, tapline_value_unsigned(__VA_ARGS__))
#define TAPLINE_HEX64(name, ...) \
    TAPLINE_FIELD_(name, UINT64, SINGLE, HEX, 1, tapline_value_unsigned(__VA_ARGS__))

/* `size` bytes of UTF-8 that need no NUL. */
#define TAPLINE_TEXT(name, text, size) TAPLINE_ARRAY(name, CHAR, text, size)

#define TAPLINE_BLOB(name, data, size) \
    TAPLINE_FIELD_(name, UINT8, LIST, BYTES, 1, tapline_value_list(data, size))

/* `type` is the end of a name in enum tapline_type: TAPLINE_ARRAY("ids", INT32, ids, count). */
#define TAPLINE_ARRAY(name, type, elements, count)                           \
    (name, TAPLINE_TYPE_##type, TAPLINE_SHAPE_LIST, TAPLINE_DISPLAY_DEFAULT, \
     sizeof((elements)[0]) == TAPLINE_C_SIZE_(TAPLINE_TYPE_##type),          \
     tapline_value_list(elements, count))

#endif

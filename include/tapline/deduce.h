/* How TAPLINE_FIELD and TAPLINE_MESSAGE find a value's type. Nothing here is meant to be named by a
 * program.
 *
 * Both make a field as site.h describes it. A value that cannot be recorded gets the type 0 and is
 * accepted by everything but the one check below, so that there is only one error. */
#ifndef TAPLINE_DEDUCE_H
#define TAPLINE_DEDUCE_H

#include "generated.h"

/* GCC follows an error with each macro that led to it, unless that is from a system header. So the
 * headers with such macros call themselves that, wherever they are installed. Tapline's own build
 * and tests opt out, to get their warnings. A header that is compiled by itself may not say so. */
#if !defined(__clang__) && !defined(TAPLINE_WARN_IN_HEADERS) && __INCLUDE_LEVEL__
#define TAPLINE_SHORT_ERRORS_
#pragma GCC system_header
#endif

#define TAPLINE_RECORDABLE_ "give a number, an enum or text, or in C++ a vector or span of numbers"

/* Clang lists every macro that led to a failed assertion, but not to this attribute's error, which
 * points at the field. Given a bare comparison, g++ would repeat its whole message. */
#ifdef __clang__
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wgcc-compat"
TAPLINE_INLINE struct tapline_value tapline_checked_(int type, struct tapline_value value)
    __attribute__((diagnose_if(!type, "Tapline cannot record this: " TAPLINE_RECORDABLE_, "error")))
{
    (void)type;
    return value;
}
#pragma clang diagnostic pop
#define TAPLINE_CHECK_TYPE_(name, type)
#else
#define tapline_checked_(type, ...) __VA_ARGS__
#define TAPLINE_CHECK_TYPE_(name, type) \
    TAPLINE_ASSERT_(type != 0 ? 1 : 0, "Tapline cannot record " name ": " TAPLINE_RECORDABLE_);
#endif

#if defined(__cplusplus) && __cplusplus >= 201703L

extern "C++" {
#include <type_traits>

/* The type of a number or an enum, or 0. */
template <class T> constexpr int tapline_number_type_()
{
    if constexpr (std::is_enum_v<T>)
        return tapline_number_type_<std::underlying_type_t<T>>();
    else if constexpr (std::is_same_v<T, bool>)
        return TAPLINE_TYPE_BOOL;
    else if constexpr (std::is_floating_point_v<T>)
        return sizeof(T) == sizeof(float) ? TAPLINE_TYPE_FLOAT : TAPLINE_TYPE_DOUBLE;
    else if constexpr (std::is_integral_v<T>)
        return sizeof(T) == 1   ? TAPLINE_TYPE_INT8 + std::is_unsigned_v<T>
               : sizeof(T) == 2 ? TAPLINE_TYPE_INT16 + std::is_unsigned_v<T>
               : sizeof(T) == 4 ? TAPLINE_TYPE_INT32 + std::is_unsigned_v<T>
               : sizeof(T) == 8 ? TAPLINE_TYPE_INT64 + std::is_unsigned_v<T>
                                : 0;
    else
        return 0;
}

template <class T> constexpr int tapline_element_type_()
{
    if constexpr (std::is_same_v<T, char>)
        return TAPLINE_TYPE_CHAR;
    else if constexpr (std::is_same_v<T, long double>)
        return 0;
    else
        return tapline_number_type_<T>();
}

template <class T> T &tapline_lvalue_();

/* The elements of a class that has data() and size(), or void. */
template <class T>
auto tapline_elements_(int)
    -> std::enable_if_t<sizeof(tapline_lvalue_<const T>().size()) != 0,
                        std::decay_t<decltype(*tapline_lvalue_<const T>().data())>> *;
template <class T> void *tapline_elements_(...);

template <class T>
auto tapline_has_c_str_(int)
    -> std::is_same<decltype(tapline_lvalue_<const T>().c_str()), const char *>;
template <class T> std::false_type tapline_has_c_str_(...);

template <class T> struct tapline_field_of_ {
    using element = std::remove_pointer_t<decltype(tapline_elements_<T>(0))>;
    static constexpr bool has_c_str = decltype(tapline_has_c_str_<T>(0))::value;
    static constexpr bool is_list = !has_c_str && !std::is_void_v<element>;
    static constexpr tapline_shape shape = is_list ? TAPLINE_SHAPE_LIST : TAPLINE_SHAPE_SINGLE;
    static constexpr tapline_type type = static_cast<tapline_type>(
        has_c_str || std::is_same_v<T, char *> || std::is_same_v<T, const char *>
            ? int{TAPLINE_TYPE_STRING}
        : std::is_same_v<T, void *> || std::is_same_v<T, const void *> ? int{TAPLINE_TYPE_POINTER}
        : std::is_same_v<T, char>                                      ? int{TAPLINE_TYPE_CHAR}
        : is_list ? tapline_element_type_<element>()
                  : tapline_number_type_<T>());

    /* An object is borrowed. Anything else is copied, so that it may be a bit-field. */
    __attribute__((always_inline)) static tapline_value
    value([[maybe_unused]] std::conditional_t<std::is_scalar_v<T>, T, const T &> given)
    {
        if constexpr (type == 0)
            return tapline_value_unsigned(0);
        else if constexpr (has_c_str)
            return tapline_value_pointer(given.c_str());
        else if constexpr (is_list)
            return tapline_value_list(given.data(), static_cast<size_t>(given.size()));
        else if constexpr (std::is_pointer_v<T>)
            return tapline_value_pointer(given);
        else if constexpr (std::is_floating_point_v<T>)
            return tapline_value_real(static_cast<double>(given));
        else
            return tapline_value_unsigned(static_cast<uint64_t>(given));
    }
};

/* Any pointer counts as a string until the library has read the format. */
template <class T> struct tapline_argument_of_ {
    static constexpr bool is_pointer = std::is_pointer_v<T> || std::is_null_pointer_v<T>;
    static constexpr tapline_type type =
        is_pointer ? TAPLINE_TYPE_STRING : static_cast<tapline_type>(tapline_number_type_<T>());

    __attribute__((always_inline)) static tapline_value
    value(std::conditional_t<is_pointer, const void *,
                             std::conditional_t<std::is_scalar_v<T>, T, const T &>>
              given)
    {
        if constexpr (is_pointer)
            return tapline_value_pointer(given);
        else
            return tapline_field_of_<T>::value(given);
    }
};
}

#define TAPLINE_FIELD_OF_(...) tapline_field_of_<std::decay_t<decltype(__VA_ARGS__)>>
#define TAPLINE_TYPE_OF_(...) (TAPLINE_FIELD_OF_(__VA_ARGS__)::type)
#define TAPLINE_SHAPE_OF_(...) (TAPLINE_FIELD_OF_(__VA_ARGS__)::shape)
#define TAPLINE_VALUE_OF_(...) TAPLINE_FIELD_OF_(__VA_ARGS__)::value(__VA_ARGS__)

#define TAPLINE_ARGUMENT_OF_(given) tapline_argument_of_<std::decay_t<decltype(given)>>
#define TAPLINE_ARGUMENT_(given)                                               \
    ("an argument", (TAPLINE_ARGUMENT_OF_(given)::type), TAPLINE_SHAPE_SINGLE, \
     TAPLINE_DISPLAY_DEFAULT, 1,                                               \
     tapline_checked_((TAPLINE_ARGUMENT_OF_(given)::type),                     \
                      TAPLINE_ARGUMENT_OF_(given)::value(given)))

#elif !defined(__cplusplus)

/* These take an unused first parameter, which the last of them needs for its `...`. */
#define TAPLINE_MAKER_(name, type, ...)                                             \
    TAPLINE_INLINE struct tapline_value tapline_##name##_(int unused, type given) { \
        (void)unused;                                                               \
        return __VA_ARGS__;                                                         \
    }
TAPLINE_MAKER_(of_signed, int64_t, tapline_value_signed(given))
TAPLINE_MAKER_(of_unsigned, uint64_t, tapline_value_unsigned(given))
TAPLINE_MAKER_(of_float, float, tapline_value_real((double)given))
TAPLINE_MAKER_(of_double, double, tapline_value_real(given))
TAPLINE_MAKER_(of_long_double, long double, tapline_value_real((double)given))
TAPLINE_MAKER_(of_pointer, const void *, tapline_value_pointer(given))

static inline struct tapline_value tapline_of_other_(int unused, ...)
{
    return tapline_value_signed(unused);
}

/* clang-format off */
#define TAPLINE_NUMBERS_(X)                                                                \
    X(bool, BOOL, unsigned) X(signed char, INT8, signed) X(unsigned char, UINT8, unsigned) \
    X(short, INT16, signed) X(unsigned short, UINT16, unsigned)                            \
    X(int, INT32, signed) X(unsigned, UINT32, unsigned)                                    \
    X(long, INT64, signed) X(unsigned long, UINT64, unsigned)                              \
    X(long long, INT64, signed) X(unsigned long long, UINT64, unsigned)                    \
    X(float, FLOAT, float) X(double, DOUBLE, double) X(long double, DOUBLE, long_double)
#define TAPLINE_FIELD_TYPES_(X)                                 \
    TAPLINE_NUMBERS_(X) X(char, CHAR, signed)                   \
    X(char *, STRING, pointer) X(const char *, STRING, pointer) \
    X(void *, POINTER, pointer) X(const void *, POINTER, pointer)
#define TAPLINE_TYPE_CASE_(c_type, type, maker) c_type: TAPLINE_TYPE_##type,
#define TAPLINE_MAKER_CASE_(c_type, type, maker) c_type: tapline_of_##maker##_,

#define TAPLINE_TYPE_AMONG_(types, other, value) \
    _Generic(value, types(TAPLINE_TYPE_CASE_) default: other)
#define TAPLINE_VALUE_AMONG_(types, other, value) \
    _Generic(value, types(TAPLINE_MAKER_CASE_) default: other)(0, value)
/* clang-format on */

#define TAPLINE_TYPE_OF_(...) TAPLINE_TYPE_AMONG_(TAPLINE_FIELD_TYPES_, 0, (__VA_ARGS__))
#define TAPLINE_SHAPE_OF_(...) TAPLINE_SHAPE_SINGLE
#define TAPLINE_VALUE_OF_(...) \
    TAPLINE_VALUE_AMONG_(TAPLINE_FIELD_TYPES_, tapline_of_other_, (__VA_ARGS__))

/* The conditional promotes an integer as a call of printf() would. Any pointer counts as a string
 * until the library has read the format. */
#define TAPLINE_ARGUMENT_(value)                                                                   \
    ("an argument", TAPLINE_TYPE_AMONG_(TAPLINE_NUMBERS_, TAPLINE_TYPE_STRING, (1 ? (value) : 0)), \
     TAPLINE_SHAPE_SINGLE, TAPLINE_DISPLAY_DEFAULT, 1,                                             \
     TAPLINE_VALUE_AMONG_(TAPLINE_NUMBERS_, tapline_of_pointer_, (1 ? (value) : 0)))

#endif

#endif

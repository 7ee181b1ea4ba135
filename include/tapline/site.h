/* How the macros of macros.h work. Nothing here is meant to be named by a program, but compiled
 * programs depend on the structs and the library's functions.
 *
 * Each use of a macro is a site: a probe and its schema. Binding a probe allocates, which firing
 * must not, so a module (an executable or a shared library) binds its sites as it loads. Only a
 * site brings in the code that does so: including this header adds nothing to a program's start. */
#ifndef TAPLINE_SITE_H
#define TAPLINE_SITE_H

#include "deduce.h"

#if defined(TAPLINE_SHORT_ERRORS_) && __INCLUDE_LEVEL__
#pragma GCC system_header
#endif

#define TAPLINE_MAX_ARGUMENTS 12 /* of a message */

/* A flag of a site's schema: the event's name is the task followed by `name`. */
#define TAPLINE_SITE_NAMED_BY_TASK 0x40000000U

struct tapline_site {
    struct tapline_probe probe;
    const struct tapline_schema *schema; /* names its provider; read only while being bound */
    bool is_bound;
};

struct tapline_module {
    struct tapline_module_provider *providers;
};

struct tapline_scope {
    const struct tapline_probe *stop; /* NULL unless the Start event was fired */
    struct tapline_activity own;
    struct tapline_activity enclosing;
};

/* Binds the sites, unless an earlier call did. Only the module's constructors may call it. */
TAPLINE_FUNCTION void tapline_module_bind(struct tapline_module *module,
                                          struct tapline_site *const *sites, size_t count)
    TAPLINE_IF_DISABLED();

/* Disables all of the module's sites. Only its destructors may call it. */
TAPLINE_FUNCTION void tapline_module_close(struct tapline_module *module) TAPLINE_IF_DISABLED();

/* Enters a new activity. Async-signal-safe. */
TAPLINE_FUNCTION void tapline_scope_enter(struct tapline_scope *scope,
                                          const struct tapline_probe *stop) TAPLINE_IF_DISABLED();

/* The same, followed by tapline_fire_words() for the Start event. */
TAPLINE_FUNCTION void tapline_scope_start(struct tapline_scope *scope,
                                          const struct tapline_probe *start,
                                          const struct tapline_probe *stop, uint64_t bytes_0_to_7,
                                          uint64_t bytes_8_to_15) TAPLINE_IF_DISABLED();

/* Fires the Stop event and returns to the enclosing activity. Async-signal-safe. */
TAPLINE_FUNCTION void tapline_scope_leave(const struct tapline_scope *scope) TAPLINE_IF_DISABLED();

/* Faster than tapline_fire(), for one string among numbers. Those before it and those after
 * it are packed as for tapline_fire_words(). Returns false if tapline_fire() must do the work after
 * all. Async-signal-safe. */
TAPLINE_FUNCTION bool tapline_try_fire_text(const struct tapline_probe *probe, const char *text,
                                            uint64_t before_0_to_7, uint64_t before_8_to_15,
                                            uint64_t after_0_to_7, uint64_t after_8_to_15)
    TAPLINE_IF_DISABLED(return false);

/* Sets the count of each string that the format prints with a precision, since such a string needs
 * no NUL. `pointers` has a bit for each value that is a pointer. Async-signal-safe. */
TAPLINE_FUNCTION void tapline_message_measure(const char *format, struct tapline_value *values,
                                              size_t count, uint32_t pointers)
    TAPLINE_IF_DISABLED();

/* ---- Fields ---- */

/* A field is a list in parentheses: name, type, shape, display, whether the C type has the right
 * size, and the expression that makes its struct tapline_value. */
#define TAPLINE_FIELD_(name, type, shape, display, fits, ...) \
    (name, TAPLINE_TYPE_##type, TAPLINE_SHAPE_##shape, TAPLINE_DISPLAY_##display, fits, __VA_ARGS__)
#define TAPLINE_SINGLE_(name, type, maker, ...)                                   \
    (name, TAPLINE_TYPE_##type, TAPLINE_SHAPE_SINGLE, TAPLINE_DISPLAY_DEFAULT, 1, \
     tapline_value_##maker(__VA_ARGS__))

/* clang-format off */
#define TAPLINE_C_SIZE_(type)                                                       \
    ((type) == TAPLINE_TYPE_GUID ? 16U :                                            \
     (type) == TAPLINE_TYPE_INT32 || (type) == TAPLINE_TYPE_UINT32 ||               \
     (type) == TAPLINE_TYPE_FLOAT ? 4U :                                            \
     (type) == TAPLINE_TYPE_INT16 || (type) == TAPLINE_TYPE_UINT16 ||               \
     (type) == TAPLINE_TYPE_CHAR16 ? 2U :                                           \
     (type) == TAPLINE_TYPE_INT8 || (type) == TAPLINE_TYPE_UINT8 ||                 \
     (type) == TAPLINE_TYPE_CHAR || (type) == TAPLINE_TYPE_BOOL ? 1U : 8U)
/* clang-format on */

/* These have the compiler check a value's type. */
TAPLINE_INLINE struct tapline_value tapline_value_float_(float number)
{
    return tapline_value_real((double)number);
}

TAPLINE_INLINE struct tapline_value tapline_value_string_(const char *text)
{
    return tapline_value_pointer(text);
}

TAPLINE_INLINE struct tapline_value tapline_value_guid_(const struct tapline_guid *guid)
{
    return tapline_value_pointer(guid);
}

#define TAPLINE_JOIN_(a, b) TAPLINE_JOIN_NOW_(a, b)
#define TAPLINE_JOIN_NOW_(a, b) a##b

/* The lists below start with the keywords, because C11 and C++17 have no empty `...`. */
#define TAPLINE_KEYWORDS_(...) TAPLINE_FIRST_(__VA_ARGS__, ~)
#define TAPLINE_FIRST_(first, ...) (first)
#define TAPLINE_COUNT_(...)                                                                      \
    TAPLINE_PICK_(__VA_ARGS__, 24, 23, 22, 21, 20, 19, 18, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8, \
                  7, 6, 5, 4, 3, 2, 1, 0, ~)
#define TAPLINE_PICK_(k, f1, f2, f3, f4, f5, f6, f7, f8, f9, f10, f11, f12, f13, f14, f15, f16, \
                      f17, f18, f19, f20, f21, f22, f23, f24, count, ...)                       \
    count

/* Applies the macro `step` to each field. */
#define TAPLINE_EACH_(step, ...) \
    TAPLINE_JOIN_(TAPLINE_JOIN_(TAPLINE_EACH_, TAPLINE_COUNT_(__VA_ARGS__)), _)(step, __VA_ARGS__)
#define TAPLINE_EACH_0_(step, k)
#define TAPLINE_EACH_1_(step, k, field) step field
#define TAPLINE_EACH_2_(step, k, field, ...) step field TAPLINE_EACH_1_(step, k, __VA_ARGS__)
#define TAPLINE_EACH_3_(step, k, field, ...) step field TAPLINE_EACH_2_(step, k, __VA_ARGS__)
#define TAPLINE_EACH_4_(step, k, field, ...) step field TAPLINE_EACH_3_(step, k, __VA_ARGS__)
#define TAPLINE_EACH_5_(step, k, field, ...) step field TAPLINE_EACH_4_(step, k, __VA_ARGS__)
#define TAPLINE_EACH_6_(step, k, field, ...) step field TAPLINE_EACH_5_(step, k, __VA_ARGS__)
#define TAPLINE_EACH_7_(step, k, field, ...) step field TAPLINE_EACH_6_(step, k, __VA_ARGS__)
#define TAPLINE_EACH_8_(step, k, field, ...) step field TAPLINE_EACH_7_(step, k, __VA_ARGS__)
#define TAPLINE_EACH_9_(step, k, field, ...) step field TAPLINE_EACH_8_(step, k, __VA_ARGS__)
#define TAPLINE_EACH_10_(step, k, field, ...) step field TAPLINE_EACH_9_(step, k, __VA_ARGS__)
#define TAPLINE_EACH_11_(step, k, field, ...) step field TAPLINE_EACH_10_(step, k, __VA_ARGS__)
#define TAPLINE_EACH_12_(step, k, field, ...) step field TAPLINE_EACH_11_(step, k, __VA_ARGS__)
#define TAPLINE_EACH_13_(step, k, field, ...) step field TAPLINE_EACH_12_(step, k, __VA_ARGS__)
#define TAPLINE_EACH_14_(step, k, field, ...) step field TAPLINE_EACH_13_(step, k, __VA_ARGS__)
#define TAPLINE_EACH_15_(step, k, field, ...) step field TAPLINE_EACH_14_(step, k, __VA_ARGS__)
#define TAPLINE_EACH_16_(step, k, field, ...) step field TAPLINE_EACH_15_(step, k, __VA_ARGS__)
#define TAPLINE_EACH_17_(step, k, field, ...) step field TAPLINE_EACH_16_(step, k, __VA_ARGS__)
#define TAPLINE_EACH_18_(step, k, field, ...) step field TAPLINE_EACH_17_(step, k, __VA_ARGS__)
#define TAPLINE_EACH_19_(step, k, field, ...) step field TAPLINE_EACH_18_(step, k, __VA_ARGS__)
#define TAPLINE_EACH_20_(step, k, field, ...) step field TAPLINE_EACH_19_(step, k, __VA_ARGS__)
#define TAPLINE_EACH_21_(step, k, field, ...) step field TAPLINE_EACH_20_(step, k, __VA_ARGS__)
#define TAPLINE_EACH_22_(step, k, field, ...) step field TAPLINE_EACH_21_(step, k, __VA_ARGS__)
#define TAPLINE_EACH_23_(step, k, field, ...) step field TAPLINE_EACH_22_(step, k, __VA_ARGS__)
#define TAPLINE_EACH_24_(step, k, field, ...) step field TAPLINE_EACH_23_(step, k, __VA_ARGS__)

/* Makes a field, with a comma before it, of each argument that follows a format. */
#define TAPLINE_ARGUMENTS_(...) \
    TAPLINE_JOIN_(TAPLINE_JOIN_(TAPLINE_ARGUMENTS_, TAPLINE_COUNT_(__VA_ARGS__)), _)(__VA_ARGS__)
/* clang-format off */
#define TAPLINE_ARGUMENTS_0_(format)
#define TAPLINE_ARGUMENTS_1_(format, value) , TAPLINE_ARGUMENT_(value)
#define TAPLINE_ARGUMENTS_2_(f, v, ...) , TAPLINE_ARGUMENT_(v) TAPLINE_ARGUMENTS_1_(f, __VA_ARGS__)
#define TAPLINE_ARGUMENTS_3_(f, v, ...) , TAPLINE_ARGUMENT_(v) TAPLINE_ARGUMENTS_2_(f, __VA_ARGS__)
#define TAPLINE_ARGUMENTS_4_(f, v, ...) , TAPLINE_ARGUMENT_(v) TAPLINE_ARGUMENTS_3_(f, __VA_ARGS__)
#define TAPLINE_ARGUMENTS_5_(f, v, ...) , TAPLINE_ARGUMENT_(v) TAPLINE_ARGUMENTS_4_(f, __VA_ARGS__)
#define TAPLINE_ARGUMENTS_6_(f, v, ...) , TAPLINE_ARGUMENT_(v) TAPLINE_ARGUMENTS_5_(f, __VA_ARGS__)
#define TAPLINE_ARGUMENTS_7_(f, v, ...) , TAPLINE_ARGUMENT_(v) TAPLINE_ARGUMENTS_6_(f, __VA_ARGS__)
#define TAPLINE_ARGUMENTS_8_(f, v, ...) , TAPLINE_ARGUMENT_(v) TAPLINE_ARGUMENTS_7_(f, __VA_ARGS__)
#define TAPLINE_ARGUMENTS_9_(f, v, ...) , TAPLINE_ARGUMENT_(v) TAPLINE_ARGUMENTS_8_(f, __VA_ARGS__)
#define TAPLINE_ARGUMENTS_10_(f, v, ...) , TAPLINE_ARGUMENT_(v) TAPLINE_ARGUMENTS_9_(f, __VA_ARGS__)
#define TAPLINE_ARGUMENTS_11_(f, v, ...) , TAPLINE_ARGUMENT_(v) TAPLINE_ARGUMENTS_10_(f, __VA_ARGS__)
#define TAPLINE_ARGUMENTS_12_(f, v, ...) , TAPLINE_ARGUMENT_(v) TAPLINE_ARGUMENTS_11_(f, __VA_ARGS__)
/* clang-format on */

#define TAPLINE_FORMAT_(...) TAPLINE_FORMAT_OF_(__VA_ARGS__, ~)
#define TAPLINE_FORMAT_OF_(format, ...) "" format

/* Never called: it has the compiler check a format. */
__attribute__((format(printf, 1, 2))) static inline void tapline_check_format_(const char *format,
                                                                               ...)
{
    (void)format;
}

#ifdef __cplusplus
#define TAPLINE_ASSERT_ static_assert
#else
#define TAPLINE_ASSERT_ _Static_assert
#endif

#define TAPLINE_CHECK_(name, type, shape, display, fits, ...) \
    TAPLINE_CHECK_TYPE_(name, type)                           \
    TAPLINE_ASSERT_(fits, "the elements of " name " do not have the size of the type given");

#ifdef TAPLINE_DISABLED

/* The values stay in dead code, so that they are still checked and their variables still used. */
#define TAPLINE_MENTION_(name, type, shape, display, fits, ...) (void)__VA_ARGS__;
#define TAPLINE_FIRE_(flags, activity, provider, event, level, ...) \
    do {                                                            \
        if (0) {                                                    \
            (void)(activity), (void)(provider), (void)(level),      \
                (void)TAPLINE_KEYWORDS_(__VA_ARGS__);               \
            TAPLINE_EACH_(TAPLINE_CHECK_, __VA_ARGS__)              \
            TAPLINE_EACH_(TAPLINE_MENTION_, __VA_ARGS__)            \
        }                                                           \
    } while (0)
#define TAPLINE_SCOPE_(scope, provider, task, ...) TAPLINE_FIRE_(0, 0, provider, task, __VA_ARGS__)
#define TAPLINE_SCOPE_STOP_(scope, ...) TAPLINE_FIRE_(0, 0, __VA_ARGS__)
#define TAPLINE_STOP_(scope, ...) TAPLINE_FIRE_(0, scope, __VA_ARGS__)
#define TAPLINE_MESSAGE_(format, ...) TAPLINE_FIRE_(0, 0, __VA_ARGS__)

#else

/* ---- Binding ---- */

/* Weak and hidden, so that each module has exactly one. */
#define TAPLINE_HIDDEN_ __attribute__((visibility("hidden")))
extern TAPLINE_HIDDEN_ struct tapline_module tapline_this_module_;
TAPLINE_HIDDEN_ __attribute__((weak)) struct tapline_module tapline_this_module_;

/* Defines the schema `id`. */
#define TAPLINE_SCHEMA_(storage, id, fields, task, flags, opcode, message, provider, event, level, \
                        ...)                                                                       \
    TAPLINE_ASSERT_(sizeof("" event) > 1, "an event needs a name");                                \
    storage const struct tapline_schema id = {provider,                                            \
                                              event,                                               \
                                              TAPLINE_ID_AUTO,                                     \
                                              0,                                                   \
                                              level,                                               \
                                              opcode,                                              \
                                              TAPLINE_KEYWORDS_(__VA_ARGS__),                      \
                                              flags,                                               \
                                              TAPLINE_COUNT_(__VA_ARGS__),                         \
                                              fields,                                              \
                                              task,                                                \
                                              message}

/* TAPLINE_SITE_ defines a site, and the pointer `id` to its probe. Priority 101 is the first that
 * programs may use, so sites work in their constructors and destructors too. */
#ifdef __cplusplus

/* A static variable in an inline function or a template cannot be put in a section. Instead, each
 * site instantiates this with a local class, and so gets a constructor of its own. */
extern "C++" {
template <class Description> struct TAPLINE_HIDDEN_ tapline_site_of_ {
    static tapline_site site;

/* GCC forgets a priority in a template unless it depends on a parameter, which Clang refuses. */
#ifdef __clang__
#define TAPLINE_PRIORITY_ 101
#else
#define TAPLINE_PRIORITY_ (101 + 0 * sizeof(Description))
#endif

    __attribute__((constructor(TAPLINE_PRIORITY_), used)) static void load()
    {
        Description::bind(&tapline_this_module_, &site);
    }

    __attribute__((destructor(TAPLINE_PRIORITY_), used)) static void unload()
    {
        tapline_module_close(&tapline_this_module_);
    }
};
template <class Description> tapline_site tapline_site_of_<Description>::site;

/* Carries the fields' types and shapes into the local class, where the expressions that they were
 * deduced from may not be valid. */
template <int... kinds> struct TAPLINE_HIDDEN_ tapline_kinds_ {
    static void describe(tapline_field *field)
    {
        const int list[] = {kinds...};
        for (int kind : list) {
            field->type = static_cast<uint8_t>(kind % 256);
            field++->shape = static_cast<uint8_t>(kind / 256);
        }
    }
};
}

#define TAPLINE_KIND_(name, type, shape, ...) int{type} + 256 * int{shape},
#define TAPLINE_DESCRIBE_(name, type, shape, display, ...) {name, 0, 0, display, 0, NULL, NULL, 0},
#define TAPLINE_SITE_(id, task, flags, opcode, message, provider, event, level, ...)              \
    using id##kinds = tapline_kinds_<TAPLINE_EACH_(TAPLINE_KIND_, __VA_ARGS__) 0>;                \
    constexpr const char *id##name = task;                                                        \
    struct id##description {                                                                      \
        static void bind(tapline_module *tapline_module_, tapline_site *tapline_site_)            \
        {                                                                                         \
            tapline_field tapline_fields_[] = {TAPLINE_EACH_(TAPLINE_DESCRIBE_, __VA_ARGS__)      \
                                                   TAPLINE_DESCRIBE_(NULL, 0, 0, 0, ~)};          \
            id##kinds::describe(tapline_fields_);                                                 \
            TAPLINE_SCHEMA_(, tapline_schema_, tapline_fields_, id##name, flags, opcode, message, \
                            provider, event, level, __VA_ARGS__);                                 \
            tapline_site_->schema = &tapline_schema_;                                             \
            tapline_module_bind(tapline_module_, &tapline_site_, 1);                              \
            tapline_site_->schema = nullptr;                                                      \
        }                                                                                         \
    };                                                                                            \
    const tapline_probe *const id = ((void)id##name, &tapline_site_of_<id##description>::site.probe)

#else

/* The linker gathers a pointer to each site in one section, and defines these at its ends. */
extern TAPLINE_HIDDEN_ struct tapline_site *__start_tapline_sites[];
extern TAPLINE_HIDDEN_ struct tapline_site *__stop_tapline_sites[];

static inline void tapline_module_load_(void)
{
    tapline_module_bind(&tapline_this_module_, __start_tapline_sites,
                        (size_t)(__stop_tapline_sites - __start_tapline_sites));
}

static inline void tapline_module_unload_(void)
{
    tapline_module_close(&tapline_this_module_);
}

/* Some linkers' --gc-sections drops a section that is reached only through its ends. */
#if __has_attribute(retain)
#define TAPLINE_RETAIN_ __attribute__((retain))
#else
#define TAPLINE_RETAIN_
#endif

#define TAPLINE_IN_(name) static __attribute__((section(name), used))
#define TAPLINE_DESCRIBE_(name, type, shape, display, ...) \
    {name, type, shape, display, 0, NULL, NULL, 0},
#define TAPLINE_SITE_(id, task, flags, opcode, message, provider, event, level, ...)               \
    static const struct tapline_field id##fields[] = {                                             \
        TAPLINE_EACH_(TAPLINE_DESCRIBE_, __VA_ARGS__) TAPLINE_DESCRIBE_(NULL, 0, 0, 0, ~)};        \
    TAPLINE_SCHEMA_(static, id##schema, id##fields, task, flags, opcode, message, provider, event, \
                    level, __VA_ARGS__);                                                           \
    static struct tapline_site id##site = {{0}, &id##schema, false};                               \
    TAPLINE_IN_("tapline_sites") TAPLINE_RETAIN_ struct tapline_site *id##entry = &id##site;       \
    TAPLINE_IN_(".init_array.00101") void (*id##load)(void) = tapline_module_load_;                \
    TAPLINE_IN_(".fini_array.00101") void (*id##unload)(void) = tapline_module_unload_;            \
    const struct tapline_probe *const id = &id##site.probe

#endif

/* ---- Firing ---- */

/* A call gathers its values twice: as a list, and packed while they allow it. The types are
 * constants, so the optimizer keeps only the forms that may be sent. */
enum tapline_form_ {
    TAPLINE_FORM_PACKED_, /* all are numbers */
    TAPLINE_FORM_TEXT_,   /* but for one string; those after it start at the third word */
    TAPLINE_FORM_LIST_
};

struct tapline_call_ {
    struct tapline_value *next_value;
    uint64_t *words; /* zeroed */
    unsigned packed_size;
    enum tapline_form_ form;
    const char *text;
    const struct tapline_activity *activity;
    unsigned count;
    uint32_t pointers; /* a bit for each value of the type STRING */
};

TAPLINE_INLINE void tapline_call_pack_(struct tapline_call_ *call, uint64_t bits, unsigned size)
{
    uint64_t *word = &call->words[call->packed_size / 8];
    unsigned shift = call->packed_size % 8 * 8;
    bits &= UINT64_MAX >> (64 - 8 * size);
    word[0] |= bits << shift;
    if (shift + 8 * size > 64)
        word[1] = bits >> (64 - shift);
    call->packed_size += size;
}

TAPLINE_INLINE void tapline_call_add_(struct tapline_call_ *call, enum tapline_type type,
                                      enum tapline_shape shape, struct tapline_value value)
{
    *call->next_value++ = value;
    call->pointers |= (type == TAPLINE_TYPE_STRING ? 1U : 0U) << call->count++;
    if (shape == TAPLINE_SHAPE_SINGLE && type == TAPLINE_TYPE_STRING &&
        call->form == TAPLINE_FORM_PACKED_ && call->packed_size <= 16) {
        call->form = TAPLINE_FORM_TEXT_;
        call->text = (const char *)value.as.pointer;
        call->packed_size = 16;
    } else if (shape != TAPLINE_SHAPE_SINGLE || type == TAPLINE_TYPE_STRING ||
               type == TAPLINE_TYPE_GUID) {
        call->form = TAPLINE_FORM_LIST_;
    } else if (type == TAPLINE_TYPE_FLOAT) {
        tapline_call_pack_(call, tapline_float_bits((float)value.as.f64), 4);
    } else {
        tapline_call_pack_(call, value.as.u64,
                           type == TAPLINE_TYPE_BOOL ? 4 : TAPLINE_C_SIZE_(type));
    }
}

TAPLINE_INLINE bool tapline_call_try_text_(const struct tapline_call_ *call,
                                           const struct tapline_probe *probe)
{
    const uint64_t *words = call->words;
    return call->form == TAPLINE_FORM_TEXT_ && call->packed_size <= 32 && !call->activity &&
           __builtin_expect(
               tapline_try_fire_text(probe, call->text, words[0], words[1], words[2], words[3]), 1);
}

#define TAPLINE_ADD_(name, type, shape, display, fits, ...) \
    tapline_call_add_(&tapline_args_, type, shape, __VA_ARGS__),

/* Evaluating the values and firing are one expression, so that C++ temporaries last until the
 * event is written. `send_words` is the call for a payload that fits in registers. */
#define TAPLINE_SEND_AS_(probe, prepare, send_words, ...)                                        \
    TAPLINE_EACH_(TAPLINE_CHECK_, __VA_ARGS__)                                                   \
    if (tapline_enabled(probe)) {                                                                \
        struct tapline_value tapline_values_[TAPLINE_COUNT_(__VA_ARGS__) + 1];                   \
        uint64_t tapline_words_[TAPLINE_COUNT_(__VA_ARGS__) + 4] = {0};                          \
        struct tapline_call_ tapline_args_ = {                                                   \
            tapline_values_, tapline_words_, 0, TAPLINE_FORM_PACKED_, NULL, NULL, 0, 0};         \
        TAPLINE_EACH_(TAPLINE_ADD_, __VA_ARGS__)                                                 \
        prepare, tapline_call_try_text_(&tapline_args_, probe) ? (void)0                         \
                 : tapline_args_.form != TAPLINE_FORM_PACKED_ || tapline_args_.activity          \
                     ? tapline_fire(probe, TAPLINE_COUNT_(__VA_ARGS__) ? tapline_values_ : NULL, \
                                    tapline_args_.activity)                                      \
                 : tapline_args_.packed_size > 16 ? tapline_fire_packed(probe, tapline_words_)   \
                                                  : send_words;                                  \
        TAPLINE_KEEP_FRAME();                                                                    \
    }

#define TAPLINE_SEND_(probe, prepare, ...) \
    TAPLINE_SEND_AS_(probe, prepare,       \
                     tapline_fire_words(probe, tapline_words_[0], tapline_words_[1]), __VA_ARGS__)

#define TAPLINE_FIRE_(flags, ids, provider, event, level, ...)                                 \
    do {                                                                                       \
        TAPLINE_SITE_(tapline_probe_, NULL, flags, TAPLINE_OPCODE_INFO, NULL, provider, event, \
                      level, __VA_ARGS__);                                                     \
        TAPLINE_SEND_(tapline_probe_, tapline_args_.activity = (ids), __VA_ARGS__)             \
    } while (0)

/* ---- Messages ---- */

/* Might the format give a string a precision? The compiler works this out. */
#define TAPLINE_HAS_(format, text) (__builtin_strstr(format, text) ? 1 : 0)
#define TAPLINE_HAS_PRECISION_(f)                                             \
    (TAPLINE_HAS_(f, ".") &                                                   \
     (TAPLINE_HAS_(f, "*s") | TAPLINE_HAS_(f, ".s") | TAPLINE_HAS_(f, "0s") | \
      TAPLINE_HAS_(f, "1s") | TAPLINE_HAS_(f, "2s") | TAPLINE_HAS_(f, "3s") | \
      TAPLINE_HAS_(f, "4s") | TAPLINE_HAS_(f, "5s") | TAPLINE_HAS_(f, "6s") | \
      TAPLINE_HAS_(f, "7s") | TAPLINE_HAS_(f, "8s") | TAPLINE_HAS_(f, "9s")))

TAPLINE_INLINE void tapline_call_measure_(struct tapline_call_ *call, struct tapline_value *values,
                                          const char *format, int has_precision)
{
    if (has_precision && call->pointers) {
        call->form = TAPLINE_FORM_LIST_;
        tapline_message_measure(format, values, call->count, call->pointers);
    }
}

#define TAPLINE_MESSAGE_(format, provider, event, level, ...)                                   \
    do {                                                                                        \
        TAPLINE_SITE_(tapline_probe_, NULL, TAPLINE_SCHEMA_PRINTF, TAPLINE_OPCODE_INFO, format, \
                      provider, event, level, __VA_ARGS__);                                     \
        TAPLINE_SEND_(tapline_probe_,                                                           \
                      tapline_call_measure_(&tapline_args_, tapline_values_, format,            \
                                            TAPLINE_HAS_PRECISION_(format)),                    \
                      __VA_ARGS__)                                                              \
    } while (0)

/* ---- Scopes ---- */

/* The site of one of a task's events, such as its Start. */
#define TAPLINE_STEP_(id, opcode, suffix, provider, task, level, ...)                            \
    TAPLINE_SITE_(id, task, TAPLINE_SITE_NAMED_BY_TASK, TAPLINE_OPCODE_##opcode, NULL, provider, \
                  suffix, level, __VA_ARGS__)

/* A scope cannot tell when its coroutine is suspended, and would leave its ids on the thread. So it
 * holds something that compilers refuse in a coroutine, and that never runs: an array of variable
 * length. Clang before 18 objects only to one that it cannot optimize away. */
#if !defined(__cpp_impl_coroutine) && !defined(__cpp_coroutines)
#define TAPLINE_REFUSE_COROUTINE_()
#elif defined(__clang__) && __clang_major__ < 18
#define TAPLINE_REFUSE_COROUTINE_()                                            \
    if (tapline_enabled(tapline_start_)) {                                     \
        size_t tapline_zero_ = 0;                                              \
        __asm__("" : "+r"(tapline_zero_));                                     \
        if (__builtin_expect(tapline_zero_ != 0, 0))                           \
            __asm__ __volatile__("" : : "r"(__builtin_alloca(tapline_zero_))); \
    }
#else
/* clang-format off */
#define TAPLINE_REFUSE_COROUTINE_()                                                            \
    _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wvla\"")                 \
    if (0) {                                                                                   \
        __extension__ char in_a_coroutine_use_TAPLINE_SPAN_START[tapline_start_->listeners];   \
        (void)in_a_coroutine_use_TAPLINE_SPAN_START;                                           \
    }                                                                                          \
    _Pragma("GCC diagnostic pop")
/* clang-format on */
#endif

/* A Start that fits in registers enters its scope in the same call. */
TAPLINE_INLINE void tapline_scope_prepare_(const struct tapline_call_ *call,
                                           struct tapline_scope *scope,
                                           const struct tapline_probe *stop)
{
    if (call->form != TAPLINE_FORM_PACKED_ || call->packed_size > 16)
        tapline_scope_enter(scope, stop);
}

TAPLINE_INLINE void tapline_scope_end_(const struct tapline_scope *scope)
{
    if (__builtin_expect(scope->stop != NULL, 0))
        tapline_scope_leave(scope);
}

#define TAPLINE_SCOPE_(scope, provider, task, level, ...)                                  \
    struct tapline_scope scope __attribute__((cleanup(tapline_scope_end_)));               \
    scope.stop = NULL;                                                                     \
    do {                                                                                   \
        TAPLINE_STEP_(tapline_start_, START, "Start", provider, task, level, __VA_ARGS__); \
        TAPLINE_STEP_(tapline_stop_, STOP, "Stop", provider, task, level,                  \
                      TAPLINE_KEYWORDS_(__VA_ARGS__));                                     \
        TAPLINE_REFUSE_COROUTINE_()                                                        \
        TAPLINE_SEND_AS_(tapline_start_,                                                   \
                         tapline_scope_prepare_(&tapline_args_, &scope, tapline_stop_),    \
                         tapline_scope_start(&scope, tapline_start_, tapline_stop_,        \
                                             tapline_words_[0], tapline_words_[1]),        \
                         __VA_ARGS__)                                                      \
    } while (0)

/* The block may have changed the thread's ids, and the Stop must still match its Start. */
TAPLINE_INLINE void tapline_scope_replace_stop_(struct tapline_scope *scope)
{
    scope->stop = NULL;
    tapline_activity_set(&scope->own);
}

/* If nobody wants the Stop with fields, the scope's own is fired in its place. */
#define TAPLINE_STOP_(open, provider, task, level, ...)                                           \
    do {                                                                                          \
        struct tapline_scope *const tapline_open_ = (open);                                       \
        TAPLINE_STEP_(tapline_stop_, STOP, "Stop", provider, task, level, __VA_ARGS__);           \
        if (tapline_open_->stop) {                                                                \
            TAPLINE_SEND_(tapline_stop_, tapline_scope_replace_stop_(tapline_open_), __VA_ARGS__) \
            tapline_scope_end_(tapline_open_);                                                    \
            tapline_open_->stop = NULL;                                                           \
            tapline_activity_set(&tapline_open_->enclosing);                                      \
        }                                                                                         \
    } while (0)
#define TAPLINE_SCOPE_STOP_(scope, ...) TAPLINE_STOP_(&scope, __VA_ARGS__)

#endif

#endif

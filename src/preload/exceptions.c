/* C++ exceptions, as the Itanium ABI throws them. */
#include "hook.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* std::type_info, with what its subclasses for derived classes add. */
struct type_info {
    const struct type_info *const *vtable; /* before its functions is the type of this object */
    const char *name;
    union {
        const struct type_info *only_base;
        struct {
            uint32_t flags;
            uint32_t base_count;
        } several;
    } as;
    struct {
        const struct type_info *type;
        int64_t offset_and_flags;
    } bases[];
};

enum {
    BASE_IS_VIRTUAL = 1,
    BASE_OFFSET_SHIFT = 8
};

/* std::exception. */
struct exception {
    const struct {
        tl_function destructors[2];
        const char *(*what)(const struct exception *exception);
    } * vtable;
};

/* NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming) */
void __cxa_throw(void *object, const struct type_info *type, void (*destructor)(void *));
void __cxa_rethrow(void);
const struct type_info *__cxa_current_exception_type(void);
char *__cxa_demangle(const char *name, char *buffer, size_t *size, int *status);
/* NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming) */

static bool is_kind(const struct type_info *type, const char *kind)
{
    return strcmp(type->vtable[-1]->name, kind) == 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the class's ancestry */
static const struct exception *as_exception(const void *object, const struct type_info *type)
{
    if (strcmp(type->name, "St9exception") == 0)
        return object;
    if (is_kind(type, "N10__cxxabiv120__si_class_type_infoE"))
        return as_exception(object, type->as.only_base);
    if (!is_kind(type, "N10__cxxabiv121__vmi_class_type_infoE"))
        return NULL;
    const struct exception *found = NULL;
    for (uint32_t i = 0; !found && i < type->as.several.base_count; i++) {
        int64_t offset = type->bases[i].offset_and_flags >> BASE_OFFSET_SHIFT;
        if (type->bases[i].offset_and_flags & BASE_IS_VIRTUAL)
            memcpy(&offset, *(const char *const *)object + offset, sizeof offset);
        found = as_exception((const char *)object + offset, type->bases[i].type);
    }
    return found;
}

/* Only the C++ library's own what() is called. The program's may take locks or change things. */
static const char *message_of(const void *object, const struct type_info *type)
{
    const struct exception *exception = object ? as_exception(object, type) : NULL;
    const char *path =
        exception ? tl_module_place_at((uintptr_t)exception->vtable->what).path : NULL;
    return path && (strstr(path, "/libstdc++") || strstr(path, "/libc++"))
               ? exception->vtable->what(exception)
               : "";
}

/* A rethrow has no `object`. */
static void record(const void *object, const struct type_info *type, const void *caller)
{
    if (!type || !tapline_hook_enter(caller))
        return;
    int saved_errno = errno;
    __typeof__(__cxa_demangle) *demangle = TL_NEXT_FOR(caller, __cxa_demangle);
    const char *mangled = type->name + (type->name[0] == '*'); /* GCC's mark for a local type */
    char *name = demangle ? demangle(mangled, NULL, NULL, NULL) : NULL;
    FireEtwExceptionThrown_V1(name ? name : mangled, message_of(object, type), caller, 0,
                              object ? 0 : dotnet_ExceptionThrownFlags_ReThrown, 0);
    free(name);
    errno = saved_errno;
    tapline_hook_leave();
}

/* Both end in a jump, so the C++ library unwinds the frames that it would have. */
TL_HOOK void __cxa_throw(void *object, const struct type_info *type, void (*destructor)(void *))
{
    if (EventEnabledExceptionThrown_V1())
        record(object, type, TL_CALLER);
    TL_NEXT_FOR(TL_CALLER, __cxa_throw)(object, type, destructor);
}

TL_HOOK void __cxa_rethrow(void)
{
    if (EventEnabledExceptionThrown_V1())
        record(NULL, TL_NEXT_FOR(TL_CALLER, __cxa_current_exception_type)(), TL_CALLER);
    TL_NEXT_FOR(TL_CALLER, __cxa_rethrow)();
}

#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

TL_PRINTF(3, 0)
static void describe(struct tapline_error *error, const char *cause, const char *format,
                     va_list arguments)
{
    if (!error)
        return;
    char message[sizeof error->message]; /* the arguments may point into `error` */
    int length = vsnprintf(message, sizeof message, format, arguments);
    if (cause && length >= 0 && (size_t)length < sizeof message)
        snprintf(message + length, sizeof message - (size_t)length, ": %.*s",
                 (int)sizeof message - 3 - length, cause);
    memcpy(error->message, message, sizeof message);
}

int tl_fail(struct tapline_error *error, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    describe(error, NULL, format, arguments);
    va_end(arguments);
    return code;
}

int tl_fail_system(struct tapline_error *error, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    describe(error, strerror(-code), format, arguments);
    va_end(arguments);
    return code;
}

int tl_fail_within(struct tapline_error *error, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    describe(error, error ? error->message : NULL, format, arguments);
    va_end(arguments);
    return code;
}

int tl_fail_memory(struct tapline_error *error)
{
    return tl_fail(error, -ENOMEM, "out of memory");
}

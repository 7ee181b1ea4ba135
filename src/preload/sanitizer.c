/* AddressSanitizer ends a program in which any library was loaded before its own, lest that one
 * replace malloc. Our hooks pass every call on to it. */
#include "hook.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming) */
const char *__asan_default_options(void);
TL_HOOK const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
/* NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming) */

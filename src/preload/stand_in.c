/* What LD_PRELOAD names, and so what every descendant of a traced program loads. It needs no other
 * library, so it can make none of them fail. The hooks are its auxiliary library: glibc's loader
 * puts that in its place, and musl's, which could not link them, does not know of such. */

/* AddressSanitizer ends a program in which any library was loaded before its own, lest that one
 * replace malloc. Our hooks pass every call on to it. */
/* NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming) */
const char *__asan_default_options(void);
__attribute__((visibility("default"))) const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
/* NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming) */

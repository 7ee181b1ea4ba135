#include "gen/identifier.h"

#include "base/compiler.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

static const char reserved_words[] =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await"
    " co_return co_yield compl complex concept const const_cast consteval constexpr constinit"
    " continue decltype default delete do double dynamic_cast else enum errno explicit export"
    " extern false float for friend goto if imaginary inline int linux long math_errhandling"
    " mutable namespace new noexcept noreturn not not_eq nullptr operator or or_eq private"
    " protected public register reinterpret_cast requires restrict return sched_priority short"
    " signed sizeof static static_assert static_cast stderr stdin stdout struct switch template"
    " this thread_local throw true try typedef typeid typename typeof typeof_unqual union unix"
    " unsigned using virtual void volatile while xor xor_eq ";

/* System headers define members of their own structs, such as st_mtime, as macros. */
static const char *const reserved_starts[] = {"d_",   "h_",     "ifa_", "ifc_", "ifr_", "L_",
                                              "msg_", "M_",     "P_",   "PRI",  "s6_",  "sa_",
                                              "SCN",  "sigev_", "si_",  "st_",  "SYS_"};

const char *tl_identifier_from(struct tl_arena *arena, const char *text, const char *fallback)
{
    char *word = tl_arena_alloc(arena, strlen(text) + 1, 1);
    size_t length = 0;
    for (const char *at = text; word && *at; at++) {
        if (!isalnum((unsigned char)*at))
            continue;
        if (length && !isalnum((unsigned char)at[-1]))
            word[length++] = '_';
        word[length++] = *at;
    }
    return length ? word : fallback;
}

bool tl_identifier_is_reserved(const char *word)
{
    size_t length = strlen(word);
    for (const char *at = reserved_words + 1; (at = strstr(at, word)); at++)
        if (at[-1] == ' ' && at[length] == ' ')
            return true;
    for (size_t i = 0; i < TL_COUNT_OF(reserved_starts); i++)
        if (tl_text_has_prefix(word, reserved_starts[i]))
            return true;
    /* A word in capitals may be any header's macro, and <complex.h> even takes I. */
    bool in_capitals = !strpbrk(word, "abcdefghijklmnopqrstuvwxyz");
    return (in_capitals && (length > 1 || word[0] == 'I')) || tl_text_ends_with(word, "_t");
}

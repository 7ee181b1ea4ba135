#include "analysis/diff/stable_name.h"

#include "base/text.h"

#include <string.h>

#define DIGITS "0123456789"
#define PYTHON_PREFIX "py::"

/* GCC and LLVM add these to the name of a function's specialized copies and split-off parts. */
static size_t length_before_clone(const char *name)
{
    static const char *const suffixes[] = {" [clone .",  ".constprop.", ".isra.", ".part.",
                                           ".lto_priv.", ".llvm.",      ".cold"};
    size_t length = strlen(name);
    for (size_t i = 0; i < TL_COUNT_OF(suffixes); i++) {
        const char *found = strstr(name, suffixes[i]);
        const char *rest = found ? found + strlen(suffixes[i]) : NULL;
        if (found && (i == 0 || *rest == '\0' || *rest == '.' || strspn(rest, DIGITS)))
            length = TL_MIN(length, (size_t)(found - name));
    }
    return length;
}

/* C#'s compiler puts the position of a method within its class into the names of that method's
 * lambdas, local functions and state machines, as in "<Pay>d__12" and "<Pay>b__12_0". */
static void put_without_ordinals(struct tl_bytes *out, const char *name)
{
    static const char *const markers[] = {">d__", ">b__", "__DisplayClass", "|"};
    for (const char *at = name; *at;) {
        size_t length = 0;
        for (size_t i = 0; i < TL_COUNT_OF(markers) && !length; i++)
            length = tl_text_has_prefix(at, markers[i]) ? strlen(markers[i]) : 0;
        size_t digits = length ? strspn(at + length, DIGITS) : 0;

        /* In "<Pay>b__0", the number only tells the method's lambdas apart. */
        bool is_ordinal = digits && (at[length + digits] == '_' || at[1] == 'd');
        length = TL_MAX(length, 1);
        tl_bytes_append(out, at, length);
        at += length + (is_ordinal ? digits : 0);
    }
}

/* Returns what follows V8's prefix and its mark for the compiler's tier, or NULL if there is none.
 */
static const char *after_v8_prefix(const char *name)
{
    static const char *const prefixes[] = {
        "JS:", "Eval:", "Script:", "Function:", "LazyCompile:", "InterpretedFunction:"};
    for (size_t i = 0; i < TL_COUNT_OF(prefixes); i++) {
        size_t length = strlen(prefixes[i]);
        if (strncmp(name, prefixes[i], length) == 0)
            return name + length + strspn(name + length, "~^+*'");
    }
    return NULL;
}

static const char *without_folder(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* V8 says "JS:*pay /srv/v12/shop.js:40:7". Any edit moves the line, and a release the folder. */
static void put_javascript(struct tl_bytes *out, const char *name)
{
    const char *folder = strchr(name, '/');
    const char *space = folder ? memrchr(name, ' ', (size_t)(folder - name)) : strrchr(name, ' ');
    const char *file = without_folder(space ? space + 1 : name);
    size_t length = strlen(file);
    for (int i = 0; i < 2; i++) {
        const char *colon = memrchr(file, ':', length);
        if (colon && strspn(colon + 1, DIGITS))
            length = (size_t)(colon - file);
    }
    if (space && space > name)
        tl_bytes_append(out, name, (size_t)(space - name));
    else
        tl_bytes_text(out, "(anonymous)");
    tl_bytes_printf(out, " %.*s", (int)length, file);
}

/* CPython says "py::Shop.pay:/srv/v12/shop.py". */
static void put_python(struct tl_bytes *out, const char *name)
{
    const char *colon = strchrnul(name + strlen(PYTHON_PREFIX), ':');
    const char *file = *colon ? colon + 1 : colon;
    tl_bytes_append(out, name, (size_t)(file - name));
    tl_bytes_text(out, without_folder(file));
}

static void put_managed(struct tl_bytes *out, const char *name)
{
    const char *javascript = after_v8_prefix(name);
    if (javascript)
        put_javascript(out, javascript);
    else if (tl_text_has_prefix(name, PYTHON_PREFIX))
        put_python(out, name);
    else
        put_without_ordinals(out, name);
}

/* An offset means nothing in another build, so all of a file's unnamed code counts as one. */
static void put_unnamed(struct tl_bytes *out, const char *module, const char *program)
{
    const char *version = strstr(module, ".so.");
    if (!module[0] || (program[0] && tl_text_has_prefix(module, program)))
        tl_bytes_text(out, module[0] ? "[unnamed code of the program]" : "[unnamed code]");
    else
        tl_bytes_printf(
            out, "[unnamed code of %.*s]",
            (int)(version ? (size_t)(version - module) + strlen(".so") : strlen(module)), module);
}

void tl_put_stable_name(struct tl_bytes *out, const struct tl_frame *function, const char *program)
{
    if (function->kind == TL_FRAME_UNKNOWN || strstr(function->name, "+0x"))
        put_unnamed(out, function->module, program);
    else if (function->kind == TL_FRAME_MANAGED)
        put_managed(out, function->name);
    else
        tl_bytes_append(out, function->name, length_before_clone(function->name));
}

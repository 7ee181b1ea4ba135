#include "agent/script.h"

#include "base/compiler.h"
#include "base/file.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define PATH_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-+/"

/* A version may follow the name, as in python3.11. */
static bool is_interpreter(const char *program)
{
    static const char *const names[] = {"bash", "dash",   "java", "node", "nodejs", "perl",
                                        "php",  "python", "ruby", "sh",   "zsh"};
    for (size_t i = 0; i < TL_COUNT_OF(names); i++) {
        size_t length = strlen(names[i]);
        if (strncmp(program, names[i], length) == 0 &&
            !program[length + strspn(program + length, "0123456789.")])
            return true;
    }
    return false;
}

/* What follows an option may be that option's value, or a program's text, which must stay out of
 * traces. So there a script is known only by its extension. */
static bool is_script(const char *word, const char *option)
{
    static const char *const extensions[] = {".cjs", ".jar", ".js", ".mjs", ".php",
                                             ".pl",  ".py",  ".rb", ".sh",  ".ts"};
    if (word[strspn(word, PATH_CHARACTERS)])
        return false;
    bool is_known = !option || strcmp(option, "-m") == 0;
    for (size_t i = 0; !is_known && i < TL_COUNT_OF(extensions); i++)
        is_known = tl_text_ends_with(word, extensions[i]);
    return is_known;
}

bool tl_script_parse(const char *text, size_t size, char name[NAME_MAX + 1])
{
    if (size == 0 || !is_interpreter(basename(text)))
        return false;
    const char *end = text + size, *option = NULL, *word = text + strlen(text) + 1;
    for (; word < end && word[0] == '-'; word += strlen(word) + 1)
        option = word;
    bool is_whole = word < end && word + strlen(word) < end;
    if (!is_whole || !is_script(word, option))
        return false;
    snprintf(name, NAME_MAX + 1, "%s", basename(word));
    return name[0];
}

bool tl_script_read(uint32_t pid, char name[NAME_MAX + 1])
{
    char path[64], text[8192];
    snprintf(path, sizeof path, "/proc/%" PRIu32 "/cmdline", pid);
    ssize_t size = tl_file_read_text(path, text, sizeof text);
    return size > 0 && tl_script_parse(text, (size_t)size, name);
}

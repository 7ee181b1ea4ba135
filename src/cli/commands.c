#include "cli/commands.h"

#include <ctype.h>
#include <strings.h>

enum {
    MOST_TYPOS = 2
};

const struct tl_command *const tl_commands[] = {
#define TL_COMMAND(name) &tl_command_##name,
#include "command_list.inc"
#undef TL_COMMAND
    NULL};

const struct tl_command *tl_command_find(const char *name)
{
    for (const struct tl_command *const *command = tl_commands; *command; command++)
        if (strcmp(name, (*command)->name) == 0)
            return *command;
    return NULL;
}

static bool is_letter(char typed, char letter)
{
    return tolower((unsigned char)typed) == letter;
}

/* A typo is a letter that is added, missing, wrong, or swapped with the next. */
static bool is_within_typos(const char *typed, const char *name, size_t typos)
{
    for (; *name && is_letter(*typed, *name); name++)
        typed++;
    if (!*typed || !*name)
        return strlen(typed) + strlen(name) <= typos;
    if (typos-- == 0)
        return false;
    bool is_swapped = is_letter(typed[0], name[1]) && is_letter(typed[1], name[0]);
    return is_within_typos(typed + 1, name, typos) || is_within_typos(typed, name + 1, typos) ||
           is_within_typos(typed + 1, name + 1, typos) ||
           (is_swapped && is_within_typos(typed + 2, name + 2, typos));
}

const struct tl_command *tl_command_guess(const char *name)
{
    size_t length = strlen(name);
    for (const struct tl_command *const *command = tl_commands; *command; command++)
        if (length >= 2 && strncasecmp(name, (*command)->name, length) == 0)
            return *command;
    /* Two typos turn any short word into another. */
    for (size_t typos = 1; typos <= MOST_TYPOS && 3 * typos <= length + 1; typos++)
        for (const struct tl_command *const *command = tl_commands; *command; command++)
            if (is_within_typos(name, (*command)->name, typos))
                return *command;
    return NULL;
}

/* All the subcommands. */
#ifndef TL_CLI_COMMANDS_H
#define TL_CLI_COMMANDS_H

#include "cli/command.h"

#define TL_CLI_SUMMARY "Record and explain event traces of native programs and .NET processes"

extern const struct tl_command *const tl_commands[]; /* by name; ends with NULL */

/* The command of this name, or NULL. */
const struct tl_command *tl_command_find(const char *name);

/* The command that a mistyped or shortened name most likely means, or NULL if none is close. */
const struct tl_command *tl_command_guess(const char *name);

#endif

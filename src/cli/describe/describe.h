/* The subcommands' tables in other programs' languages. Each function prints one whole file. */
#ifndef TL_CLI_DESCRIBE_H
#define TL_CLI_DESCRIBE_H

#include "cli/commands.h"

void tl_describe_overview_page(void);
void tl_describe_command_page(const struct tl_command *command);

void tl_describe_for_bash(void);
void tl_describe_for_zsh(void);
void tl_describe_for_fish(void);

#endif

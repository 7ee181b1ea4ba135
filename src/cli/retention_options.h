/* The options for rotation and triggers, which `run` and `collect` share. */
#ifndef TL_CLI_RETENTION_OPTIONS_H
#define TL_CLI_RETENTION_OPTIONS_H

#include "cli/command.h"
#include "model/retention.h"

extern const struct tl_option tl_retention_options[]; /* by enum tl_retention_part */

/* Reads and checks them, and returns an exit status, having explained any misuse. `overwrites` says
 * that this is a flight recorder. */
int tl_option_retention(const struct tl_arguments *arguments, bool overwrites,
                        struct tl_retention *retention);

#endif

/* Options whose values are quantities. Each function leaves its result alone if the option was not
 * given, and returns an exit status, having explained any misuse. */
#ifndef TL_CLI_VALUES_H
#define TL_CLI_VALUES_H

#include "cli/command.h"

int tl_option_duration(const struct tl_arguments *arguments, const char *name, uint64_t *ns);

/* A number without a unit counts in `bare_unit` bytes. */
int tl_option_size(const struct tl_arguments *arguments, const char *name, uint64_t bare_unit,
                   uint64_t *bytes);

#endif

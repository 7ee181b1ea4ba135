/* Letting tools attach to the running program: tapline, dotnet-trace, dotnet-counters. */
#ifndef TAPLINE_SERVER_H
#define TAPLINE_SERVER_H

#include "api.h"

/* Opens the diagnostics socket, as TAPLINE_ATTACH=1 does, until the process exits. That adds two
 * threads, which sleep until a client comes. Only the process's own user and root get in.
 *
 * Calling it again does nothing. The socket does not pass to a forked child, which may call this
 * to get its own.
 *
 * Fails with -EPERM if the settings forbid it (TAPLINE_ATTACH=0, DOTNET_EnableDiagnostics=0),
 * -ENAMETOOLONG if TMPDIR is too long for a socket's path, or the error from creating it. */
TAPLINE_FUNCTION int tapline_server_start(struct tapline_error *error)
    TAPLINE_IF_DISABLED(return 0);

#endif

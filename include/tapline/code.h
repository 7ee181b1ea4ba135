/* Code that a program generates as it runs. Stacks pass through registered code, and name it. */
#ifndef TAPLINE_CODE_H
#define TAPLINE_CODE_H

#include "api.h"

/* Registers a function before any thread runs it. It must keep the usual chain of frame pointers.
 * The name is copied. Whatever was registered at the same start is retired; other overlapping code
 * must have been retired before. Sessions that start later know of it too.
 *
 * Fails with -EINVAL (no name, no size, or 4 GB and more) or -ENOMEM. */
TAPLINE_FUNCTION int tapline_code_register(const void *start, size_t size, const char *name)
    TAPLINE_IF_DISABLED(return 0);

/* Says that the function's memory may now hold something else. Stacks taken earlier keep its name.
 * Fails with -ENOENT if nothing is registered at `start`. */
TAPLINE_FUNCTION int tapline_code_retire(const void *start) TAPLINE_IF_DISABLED(return 0);

#endif

/* Gives a program back the privileges that a ptrace stop has cost it.
 *
 * A thread may be on its way into an exec when it is seized. The kernel then ignores the new
 * program's set-user-ID bit, its set-group-ID bit and its capabilities. None of its instructions
 * has run by the time that we learn of the exec, so it can make the same exec again, untraced. */
#ifndef TL_OBSERVE_REPEAT_EXEC_H
#define TL_OBSERVE_REPEAT_EXEC_H

#include <stdint.h>

/* Call it for a 64-bit tracee at its PTRACE_EVENT_EXEC stop, and then detach. It does nothing to a
 * program that has lost no privileges. */
void tl_repeat_exec_for_privileges(uint32_t tid);

#endif

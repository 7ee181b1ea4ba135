/* The static tapline's dlopen(). libdw tries to load libdebuginfod at start-up, which would bring
 * the system's glibc into a process that holds another version. */
#include <stddef.h>

void *__wrap_dlopen(const char *path, int flags);

void *__wrap_dlopen(const char *path, int flags)
{
    (void)path, (void)flags;
    return NULL;
}

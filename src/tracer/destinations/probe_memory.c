/* The need shows in the module's destructor, when dlclose() can no longer be called off. Sealing
 * the probe's page still makes its munmap() fail, which the loader ignores. Where there is no such
 * call, the module has to be made permanent beforehand. */
#include "tracer/destinations/probe_memory.h"

#include "unwind/modules.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#pragma weak dlopen /* a static program unloads nothing */

#ifndef SYS_mseal
#define SYS_mseal 462 /* NOLINT(readability-identifier-naming) */
#endif

/* Since Linux 6.10. Trying the call instead would end a process whose sandbox does not know it. */
static bool can_seal(void)
{
    struct utsname system;
    char *rest;
    uname(&system);
    unsigned long major = strtoul(system.release, &rest, 10);
    return major > 6 || (major == 6 && strtoul(rest + 1, NULL, 10) >= 10);
}

/* NULL unless the probe is in a module that could be unloaded. */
static const struct tl_module *plugin_of(const struct tapline_probe *probe)
{
    const struct tl_module *module = tl_module_at((uintptr_t)probe);
    return module && !module->permanent ? module : NULL;
}

void tl_probe_memory_prepare(const struct tapline_probe *probes, size_t count)
{
    while (count && !probes[count - 1].is_in_kernel)
        count--;
    const struct tl_module *plugin = count && !can_seal() ? plugin_of(probes) : NULL;
    if (plugin && dlopen)
        dlopen(plugin->path, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

void tl_probe_memory_keep(const struct tapline_probe *probe)
{
    uintptr_t word = (uintptr_t)&probe->listeners;
    if (can_seal() && plugin_of(probe))
        syscall(SYS_mseal, word - word % getauxval(AT_PAGESZ), 1UL, 0UL);
}

/* The kernel writes to a probe's address until it is told to stop, and a process that has lost its
 * access to tracefs cannot tell it. A module with such a probe must therefore stay mapped. */
#ifndef TL_TRACER_DESTINATIONS_PROBE_MEMORY_H
#define TL_TRACER_DESTINATIONS_PROBE_MEMORY_H

#include <tapline/provider.h>

/* For probes that have just been bound. May take the loader's lock, so none of ours may be held. */
void tl_probe_memory_prepare(const struct tapline_probe *probes, size_t count);

/* For a probe that the kernel keeps. */
void tl_probe_memory_keep(const struct tapline_probe *probe);

#endif

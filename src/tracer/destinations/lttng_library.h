/* Finding and loading LTTng provider libraries, which bring LTTng-UST with them. None is ever
 * unloaded. Loading takes the dynamic linker's lock, so no lock of ours may be held. */
#ifndef TL_TRACER_DESTINATIONS_LTTNG_LIBRARY_H
#define TL_TRACER_DESTINATIONS_LTTNG_LIBRARY_H

#include <tapline/lttng.h>

/* LTTng's functions, with a probe in the place of its tracepoint structure. */
struct tl_lttng_functions {
    int (*register_probes)(struct tapline_probe *const *probes, int count);
    int (*unregister_probes)(struct tapline_probe *const *probes);
    void (*read_lock)(void);
    void (*read_unlock)(void);
};

struct tl_lttng_library {
    const struct tapline_lttng_tracepoint *tracepoints;
    struct tl_lttng_functions functions;
};

/* Looks for the file beside the program, then beside the module that holds `address` and on its
 * run path, then wherever the dynamic linker looks. */
int tl_lttng_library_load(const char *file, const void *address, struct tl_lttng_library *out,
                          struct tapline_error *error);

#endif

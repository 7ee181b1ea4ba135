/* From a manifest to C files: read, plan, emit into memory, and only then write. */
#ifndef TL_GEN_GENERATE_H
#define TL_GEN_GENERATE_H

#include "gen/event_list.h"

struct tl_generation {
    const char *manifest;
    const char *prefix;
    const char *folder; /* made if it is missing */
    bool coreclr;
    bool lttng;
    bool tables;
    struct tl_event_list include; /* empty: every event */
    struct tl_event_list exclude;
};

bool tl_prefix_is_valid(const char *prefix);

/* A failure leaves no file half written. */
int tl_generate(const struct tl_generation *generation, struct tapline_error *error);

#endif

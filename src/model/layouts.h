/* Layouts for events whose trace does not describe their payload, as .NET's own do not. */
#ifndef TL_MODEL_LAYOUTS_H
#define TL_MODEL_LAYOUTS_H

#include <tapline/schema.h>

/* Zeroed, it knows none. */
struct tl_layouts {
    /* `bare` has a provider, an id and a version. Returns the event's schema, in the raw layout if
     * it has FIXED or COUNTED arrays, or NULL. It is copied at once, and the caller adds the flags
     * for text encoding and pointer size. */
    const struct tapline_schema *(*find)(void *context, const struct tapline_schema *bare);
    void *context;
};

#endif

/* Public option structs, which start with their size and grow from one version to the next. */
#ifndef TL_TRACER_OPTIONS_H
#define TL_TRACER_OPTIONS_H

#include <tapline/api.h>

/* Members that the caller's version lacks count as zero; those that ours lacks must be zero.
 * Fails with -EINVAL below `least_size`, or with -E2BIG, and then leaves `options` zeroed. */
int tl_options_copy(const void *given, size_t least_size, void *options, size_t size,
                    struct tapline_error *error);

#endif

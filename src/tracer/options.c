#include "tracer/options.h"

#include "base/error.h"
#include "base/scan.h"

#include <errno.h>

int tl_options_copy(const void *given, size_t least_size, void *options, size_t size,
                    struct tapline_error *error)
{
    memset(options, 0, size);
    size_t given_size = given ? tl_load_u64(given) : 0;
    if (!given || given_size < least_size)
        return tl_fail(error, -EINVAL, "set the options' `size` to their sizeof");
    for (size_t i = size; i < given_size; i++)
        if (((const uint8_t *)given)[i])
            return tl_fail(error, -E2BIG,
                           "an option is set that this version of the library lacks");
    memcpy(options, given, TL_MIN(given_size, size));
    return 0;
}

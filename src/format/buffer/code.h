/* The catalog's entries about code. Like the rest of the buffer's layout, they are stored on users'
 * disks. Each is followed by text that ends in a NUL. */
#ifndef TL_FORMAT_BUFFER_CODE_H
#define TL_FORMAT_BUFFER_CODE_H

#include <stdint.h>

/* TL_CATALOG_COMMAND_LINE has nothing but its text. */

/* TL_CATALOG_JIT_CODE, with the code's name; and TL_CATALOG_JIT_RETIRED. */
struct tl_stored_range {
    uint64_t time_ns; /* when it was registered or retired */
    uint64_t start;
    uint64_t size;
};

/* TL_CATALOG_MODULE, with the module's path. One may be listed twice, under the same id. */
struct tl_stored_module {
    struct tl_stored_range range; /* as of when a stack first touched it */
    uint64_t bias;
    uint8_t build_id[32];
    uint64_t build_id_size;
};

#endif

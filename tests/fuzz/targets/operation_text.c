/* A statement of SQL, or a request's path and then, after a NUL, its route values. */
#include "fuzz.h"

#include "facts/route.h"
#include "model/sql.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct tl_bytes input = {0};
    struct tl_bytes out = {0};
    tl_bytes_append(&input, data, size);
    const char *first = tl_bytes_string(&input);
    size_t length = strlen(first);
    tl_sql_strip_values(&out, first);
    REQUIRE(out.size <= length + sizeof "? ...");
    tl_route_put(&out, first, first + length + (length < size), &(struct tl_intern){0});
    tl_bytes_free(&out);
    tl_bytes_free(&input);
    return 0;
}

/* How a schema and its payloads look in a trace: the metadata, and text turned into UTF-16. */
#ifndef TL_FORMAT_NETTRACE_WRITE_SCHEMA_H
#define TL_FORMAT_NETTRACE_WRITE_SCHEMA_H

#include "base/arena.h"
#include "base/bytes.h"

#include <tapline/event.h>

/* Appends the payload of the schema's metadata event. */
void tl_nettrace_write_metadata(const struct tapline_schema *schema, uint32_t metadata_id,
                                struct tl_arena *scratch, struct tl_bytes *out);

struct tl_widening_step {
    uint32_t gap; /* the bytes before it, which stay as they are */
    enum {
        TL_WIDEN_STRING,
        TL_WIDEN_TEXT, /* a list of CHAR */
        TL_KEEP_LIST
    } action;
    uint32_t element_size;
};

/* How to convert the strings in one schema's payloads to UTF-16. */
struct tl_widening {
    const struct tapline_schema *schema;
    bool is_needed;

    /* Most payloads are text and lists between parts of fixed size, and then need no walk. For
     * others this is NULL. */
    const struct tl_widening_step *steps;
    uint32_t step_count;
};

struct tl_widening tl_nettrace_plan_widening(const struct tapline_schema *schema,
                                             struct tl_arena *arena);

static inline size_t tl_nettrace_widened_most(size_t payload_size)
{
    return 4 * payload_size; /* one CHAR becomes a unit and a NUL */
}

/* Stores the payload as the metadata describes it, and returns the byte after it. */
uint8_t *tl_nettrace_widen_payload(uint8_t *at, const struct tl_widening *widening,
                                   const uint8_t *payload, uint32_t size);

#endif

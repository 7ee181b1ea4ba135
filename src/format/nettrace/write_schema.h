/* How a schema and its payloads look in a trace: the metadata, and text turned into UTF-16. */
#ifndef TL_FORMAT_NETTRACE_WRITE_SCHEMA_H
#define TL_FORMAT_NETTRACE_WRITE_SCHEMA_H

#include "base/arena.h"
#include "base/bytes.h"

#include <tapline/event.h>

/* Appends the payload of the schema's metadata event. */
void tl_nettrace_write_metadata(const struct tapline_schema *schema, uint32_t metadata_id,
                                struct tl_arena *scratch, struct tl_bytes *out);

/* Do this schema's payloads need tl_nettrace_widen_payload()? */
bool tl_nettrace_schema_widens(const struct tapline_schema *schema);

static inline size_t tl_nettrace_widened_most(size_t payload_size)
{
    return 4 * payload_size; /* one CHAR becomes a unit and a NUL */
}

/* Stores the payload as the metadata describes it, and returns the byte after it. */
uint8_t *tl_nettrace_widen_payload(uint8_t *at, const struct tapline_event *event);

#endif

/* A schema as bytes without pointers: how one is copied, compared, kept in a buffer and carried in
 * a trace. Numbers are varints and strings end in NUL. The layout is stored, so it may only grow
 * at its end.
 *
 *   schema = provider name task message id version level opcode keywords flags fields
 *   fields = count { name type shape display count map fields }
 *   map    = (2 * entry count + is_bits) { name value }
 */
#ifndef TL_MODEL_SCHEMA_CODEC_H
#define TL_MODEL_SCHEMA_CODEC_H

#include "base/arena.h"
#include "base/bytes.h"

#include <tapline/schema.h>

void tl_schema_encode(const struct tapline_schema *schema, struct tl_bytes *out);

/* Decodes and checks a schema. All that *out points to is in the arena. Fails with -EBADMSG or
 * -ENOMEM. */
int tl_schema_decode(const void *data, size_t size, struct tl_arena *arena,
                     struct tapline_schema *out);

#endif

/* The outer framing of a trace that is being written: its opening, its blocks and its end. */
#ifndef TL_FORMAT_NETTRACE_WRITE_BLOCKS_H
#define TL_FORMAT_NETTRACE_WRITE_BLOCKS_H

#include "base/bytes.h"
#include "model/source.h"

struct tl_block_writer {
    struct tl_bytes *out;
    uint64_t offset; /* in the trace of the end of `out` */
};

void tl_block_writer_begin(struct tl_block_writer *writer, const struct tl_trace_info *info,
                           size_t pointer_size);

/* Writes a block of `head` and then `body`, which it empties. */
void tl_block_writer_put(struct tl_block_writer *writer, const char *type, const uint8_t *head,
                         const uint8_t *head_end, struct tl_bytes *body);

void tl_block_writer_end(struct tl_block_writer *writer);

#endif

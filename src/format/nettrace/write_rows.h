/* Encodes events as the rows of an event block. A row's header gives only what differs from the row
 * before. */
#ifndef TL_FORMAT_NETTRACE_WRITE_ROWS_H
#define TL_FORMAT_NETTRACE_WRITE_ROWS_H

#include "format/nettrace/write_schema.h"
#include "model/output.h"

enum {
    TL_ROW_BLOCK_BYTES = 100 * 1024, /* a block is ended once it has this many */
    TL_ROW_HEADER_MOST_BYTES = 96,
    TL_ROW_RECENT_TYPES = 64
};

/* A schema that the trace has metadata for. */
struct tl_row_type {
    const struct tapline_schema *schema;
    uint32_t metadata_id;
    struct tl_widening widening;
};

/* The parts of a header that the trace's writer numbers. */
struct tl_row_numbers {
    uint64_t tid;
    uint64_t capture_id;
    uint32_t sequence;
    uint32_t stack_id;
};

typedef uint64_t tl_row_id __attribute__((vector_size(16)));

/* The parts that come from the event. */
struct tl_row_content {
    uint64_t time_ns;
    uint32_t metadata_id;
    uint32_t payload_size;
    tl_row_id activity;
    tl_row_id related_activity;
};

struct tl_row_writer {
    struct tl_bytes block; /* the rows of the open block */
    uint64_t first_ns;     /* the earliest time in it */
    uint64_t last_ns;      /* and the latest */

    /* Of the last row. */
    struct tl_row_numbers numbers;
    struct tl_row_content content;

    struct tl_row_type recent_types[TL_ROW_RECENT_TYPES]; /* by the low bits of schema_index */
};

/* The writer is zeroed. Returns false if memory ran out. */
bool tl_row_writer_open(struct tl_row_writer *rows);

/* Call once the block has been emptied. Its first row is then relative to zeros. */
void tl_row_writer_restart(struct tl_row_writer *rows);

/* Where the type of such an event is kept. It is there if the schemas are the same. */
static inline struct tl_row_type *tl_row_writer_recent_type(struct tl_row_writer *rows,
                                                            uint32_t schema_index)
{
    return &rows->recent_types[schema_index % TL_ROW_RECENT_TYPES];
}

/* Adds any event. Returns false if memory ran out. */
bool tl_row_writer_add(struct tl_row_writer *rows, const struct tl_row_numbers *numbers,
                       const struct tl_row_type *type, const struct tapline_event *event,
                       bool is_sorted);

/* These are faster. They go on from the last row with its thread's next events, and return how
 * many they added. They stop at one that needs tl_row_writer_add(), or when the block is full;
 * repeats are added all or not at all. That row has no stack or, for repeats, has theirs. */
size_t tl_row_writer_follow(struct tl_row_writer *rows, const struct tapline_event *events,
                            size_t count);
size_t tl_row_writer_follow_run(struct tl_row_writer *rows, struct tl_record_run *run);
size_t tl_row_writer_follow_repeats(struct tl_row_writer *rows, const struct tl_repeats *repeats);

#endif

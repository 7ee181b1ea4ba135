/* The output that spreads a recording over files, each a whole trace.
 *
 * The file being written always has the recording's own name, so a crash buffer pairs with that.
 * Finished ones are NAME.000001.nettrace and so on. No file that this recording did not write is
 * ever replaced or removed. After opening, this keeps off malloc's heap if `open_trace` does. */
#ifndef TL_STREAM_ROTATION_H
#define TL_STREAM_ROTATION_H

#include "model/output.h"
#include "model/retention.h"
#include "stream/sink.h"

/* Returns the stages that write one file to the rotation's sink, or NULL if memory ran out. */
typedef struct tl_output *tl_open_trace(void *context, const struct tl_trace_info *info);

struct tl_rotation;

/* The sink is borrowed, and must be a regular file with its path; each turn gives it another
 * descriptor. The caller closes the rotation's output. */
int tl_rotation_open(const struct tl_retention *retention, struct tl_sink *sink,
                     const struct tl_trace_info *info, tl_open_trace *open_trace, void *context,
                     struct tl_rotation **out, struct tapline_error *error);

struct tl_output *tl_rotation_output(struct tl_rotation *rotation);

/* To keep files near their size, flush at least once in this many bytes of events. */
size_t tl_rotation_window_bytes(const struct tl_rotation *rotation);

/* Has the file reached its size or its age? One without events never has, so that a quiet time
 * does not push older files out. */
bool tl_rotation_is_due(const struct tl_rotation *rotation);

/* Makes the file due, and exempts it and the one before from removal. Returns its future number. */
uint32_t tl_rotation_spare(struct tl_rotation *rotation);

enum tl_turn {
    TL_TURNED,
    TL_TURN_REFUSED,      /* `error` says why; the file goes on, and is due again in a second */
    TL_TURN_REFUSED_AGAIN /* the same, and no news */
};

/* Call straight after a flush, and after any checkpoint of it. Finishes the file, starts the next,
 * and removes the oldest. Returns enum tl_turn, or the output's failure.
 *
 * Once the turn is certain, `on_turn` (or NULL) is called: the old file has its number then, and
 * the output still leads to it. A kill at any moment leaves each event in exactly one file. */
int tl_rotation_turn(struct tl_rotation *rotation, int (*on_turn)(void *context), void *context,
                     struct tapline_error *error);

/* How many files have been finished, and how many of those removed. */
uint32_t tl_rotation_finished(const struct tl_rotation *rotation);
uint32_t tl_rotation_removed(const struct tl_rotation *rotation);

#endif

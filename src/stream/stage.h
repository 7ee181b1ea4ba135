/* A stage is an output that stands in front of another, which it owns. */
#ifndef TL_STREAM_STAGE_H
#define TL_STREAM_STAGE_H

#include "model/output.h"

/* Each kind of stage starts with this. */
struct tl_stage {
    struct tl_output output;
    struct tl_output *next; /* or NULL, and then nothing is passed on */
    size_t size;            /* of the memory that tl_stage_new() took, or 0 */
};

/* Returns a zeroed struct of `size` bytes, off malloc's heap, that starts with the stage. Takes
 * over `next` even if it returns NULL. */
void *tl_stage_new(size_t size, struct tl_output functions, struct tl_output *next);

/* Each passes the call on, and suits the member of struct tl_output that has its name. */
int tl_stage_events(struct tl_output *output, const struct tapline_event *events, size_t count,
                    bool is_sorted);
int tl_stage_repeats(struct tl_output *output, const struct tl_repeats *repeats);
int tl_stage_run(struct tl_output *output, struct tl_record_run *run);
int tl_stage_loss(struct tl_output *output, const struct tapline_event *loss);
int tl_stage_flush(struct tl_output *output, uint64_t time_ns, const struct tl_trace_info *info);
void tl_stage_close(struct tl_output *output); /* also frees what tl_stage_new() returned */

#endif

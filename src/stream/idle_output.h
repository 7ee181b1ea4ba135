/* The stage that keeps sleep from being charged to the last busy function.
 *
 * The .NET tools weigh a sample by the time until its thread's next one, but our sampler leaves a
 * sleeping thread alone. So where the CPU time that a sample stands for runs out before the next
 * one comes, this adds an idle sample, whose stack is TL_IDLE_FRAME. */
#ifndef TL_STREAM_IDLE_OUTPUT_H
#define TL_STREAM_IDLE_OUTPUT_H

#include "model/output.h"

/* Takes over `next`, and returns NULL if that is NULL or memory ran out. */
struct tl_output *tl_idle_output_open(struct tl_output *next);

#endif

/* The loops that each subject defines, by including loops.h, and that measure.c times. */
#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

#include <stdint.h>

void loop_integers(uint32_t count);
void loop_text(uint32_t count, const char *text);

/* Unrolled, so that the loop's own cost does not hide the call's. `count` is a multiple of 16. */
void loop_disabled(uint32_t count);

/* Stores how many cycles each call took. */
void loop_timed(uint32_t count, uint32_t *cycles);

#endif

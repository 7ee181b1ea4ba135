/* A subject includes this after defining fire_integers() and fire_text(), so that every tracer's
 * call is inlined into the same loops. */
#include "base/clock.h"
#include "measure.h"

void loop_integers(uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        fire_integers((int32_t)i, (int32_t)(count - i));
}

void loop_text(uint32_t count, const char *text)
{
    for (uint32_t i = 0; i < count; i++)
        fire_text(text);
}

void loop_disabled(uint32_t count)
{
    for (uint32_t i = 0; i < count; i += 16) {
#pragma GCC unroll 16
        for (int32_t j = 0; j < 16; j++)
            fire_integers((int32_t)i, j);
    }
}

void loop_timed(uint32_t count, uint32_t *cycles)
{
    uint64_t before = tl_clock_cycles();
    for (uint32_t i = 0; i < count; i++) {
        fire_integers((int32_t)i, (int32_t)(count - i));
        uint64_t after = tl_clock_cycles();
        cycles[i] = (uint32_t)TL_MIN(after - before, UINT32_MAX);
        before = after;
    }
}

/* usage: stacks_fire COUNT
 *
 * Fires COUNT events from 16 frames deep, libc's three included, and prints what a call cost. */
#include "base/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <tapline/tapline.h>

static TL_NOINLINE void level_12(int32_t count)
{
    for (int32_t i = 0; i < count; i++)
        TAPLINE_FIRE_STACK("Bench", "Integers", TAPLINE_LEVEL_INFO, 0, TAPLINE_INT32("first", i),
                           TAPLINE_INT32("second", count - i));
}

/* Separate functions, because a recursion would need just one cached rule. */
#define LEVEL(number, next)                               \
    static TL_NOINLINE void level_##number(int32_t count) \
    {                                                     \
        level_##next(count);                              \
    }

LEVEL(11, 12)
LEVEL(10, 11)
LEVEL(9, 10)
LEVEL(8, 9)
LEVEL(7, 8)
LEVEL(6, 7)
LEVEL(5, 6)
LEVEL(4, 5)
LEVEL(3, 4)
LEVEL(2, 3)
LEVEL(1, 2)

int main(int argc, char **argv)
{
    int32_t count = argc == 2 ? (int32_t)strtol(argv[1], NULL, 10) : 0;
    if (count <= 0) {
        fprintf(stderr, "usage: %s COUNT\n", argv[0]);
        return 2;
    }
    uint64_t start = tl_clock_now();
    level_1(count);
    printf("{\"fired\": %d, \"ns\": %f}\n", count, (double)(tl_clock_now() - start) / count);
    return 0;
}

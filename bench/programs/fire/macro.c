/* Tapline, through its macro. */
#include "base/compiler.h"

#include <tapline/tapline.h>

static TL_ALWAYS_INLINE void fire_integers(int32_t first, int32_t second)
{
    TAPLINE_FIRE("Bench", "Integers", TAPLINE_LEVEL_INFO, 0, TAPLINE_INT32("first", first),
                 TAPLINE_INT32("second", second));
}

static TL_ALWAYS_INLINE void fire_text(const char *text)
{
    TAPLINE_FIRE("Bench", "Text", TAPLINE_LEVEL_INFO, 0, TAPLINE_STRING("text", text));
}

#include "loops.h"

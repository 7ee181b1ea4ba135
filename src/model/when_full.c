#include "model/when_full.h"

#include "base/compiler.h"
#include "base/text.h"

static const char *const names[] = {
    [TAPLINE_WHEN_FULL_DEFAULT] = "wait",        [TAPLINE_WHEN_FULL_WAIT] = "wait",
    [TAPLINE_WHEN_FULL_DROP] = "drop",           [TAPLINE_WHEN_FULL_BLOCK] = "block",
    [TAPLINE_WHEN_FULL_OVERWRITE] = "overwrite",
};

bool tl_when_full_parse(const char *text, enum tapline_when_full *mode)
{
    for (unsigned i = TAPLINE_WHEN_FULL_WAIT; i < TL_COUNT_OF(names); i++) {
        if (tl_text_same(text, names[i])) {
            *mode = (enum tapline_when_full)i;
            return true;
        }
    }
    return false;
}

const char *tl_when_full_name(uint32_t mode)
{
    return mode < TL_COUNT_OF(names) ? names[mode] : "?";
}

#include "model/output.h"

#include "base/compiler.h"

int tl_output_spell_out(struct tl_output *output, const struct tl_repeats *repeats)
{
    struct tapline_event events[64];
    int result = 0;
    for (size_t done = 0, count; result == 0 && done < repeats->count; done += count) {
        count = TL_MIN(repeats->count - done, TL_COUNT_OF(events));
        for (size_t i = 0; i < count; i++)
            events[i] = tl_repeats_event(repeats, done + i);
        result = output->events(output, events, count, false);
    }
    return result;
}

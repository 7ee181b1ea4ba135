/* For each count on its input, fires that many events at ten million a second, and then prints how
 * many nanoseconds that took. */
#include "base/clock.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <tapline/tapline.h>

enum {
    NS_PER_EVENT = 100,
    EVENTS_PER_STEP = 100
};

int main(void)
{
    setlinebuf(stdout);
    if (tapline_server_start(NULL) < 0)
        return 1;
    puts("ready");
    for (char line[32]; fgets(line, sizeof line, stdin);) {
        uint32_t count = (uint32_t)strtoul(line, NULL, 10);
        uint64_t start_ns = tl_clock_now();
        for (uint32_t i = 0; i < count; i++) {
            while (i % EVENTS_PER_STEP == 0 &&
                   tl_clock_now() < start_ns + (uint64_t)i * NS_PER_EVENT)
                continue;
            TAPLINE_FIRE("Bench", "Integers", TAPLINE_LEVEL_INFO, 0, TAPLINE_UINT32("first", i),
                         TAPLINE_UINT32("second", count));
        }
        printf("%" PRIu64 "\n", tl_clock_now() - start_ns);
    }
    return 0;
}

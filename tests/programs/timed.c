/* Fires 1,000 events, each with the time that the system gave just before. */
#include <tapline/tapline.h>
#include <time.h>

int main(void)
{
    for (int i = 0; i < 1000; i++) {
        struct timespec now;
        clock_gettime(CLOCK_MONOTONIC, &now);
        TAPLINE_FIRE("Timed", "Read", TAPLINE_LEVEL_INFO, 0,
                     TAPLINE_INT64("ns", now.tv_sec * 1000000000 + now.tv_nsec));
    }
    return 0;
}

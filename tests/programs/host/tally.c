/* Reads a trace of the host's, faster than a script could, and checks that no writer repeats a
 * number or steps back. Prints the losses, and then each writer's count and last number. */
#include "../common.h"

#include <tapline/reader.h>

int main(int argc, char **argv)
{
    struct tapline_reader *reader;
    struct tapline_error error;
    if (tapline_reader_open((const char *const *)argv + 1, (size_t)argc - 1, 0, &reader, &error) <
        0)
        fail(__FILE__, __LINE__, error.message);
    uint32_t counts[4] = {0};
    uint32_t last[4] = {0};
    const struct tapline_event *event;
    int kind;
    while ((kind = tapline_reader_next(reader, &event, &error)) > 0) {
        uint32_t pair[2];
        if (kind == TAPLINE_READ_LOSS)
            continue;
        memcpy(pair, event->payload, sizeof pair);
        CHECK(pair[0] < 4 && pair[1] > last[pair[0]]);
        last[pair[0]] = pair[1];
        counts[pair[0]]++;
    }
    if (kind < 0)
        fail(__FILE__, __LINE__, error.message);
    printf("%llu\n", (unsigned long long)tapline_reader_info(reader)->lost);
    for (size_t i = 0; i < 4; i++)
        printf("%u %u\n", counts[i], last[i]);
    tapline_reader_close(reader);
    return 0;
}

/* Reads each file with the public reader, in both orders, walking every payload. Prints one line
 * for each: its count, or why it failed. */
#include <stdio.h>
#include <tapline/reader.h>

struct outcome {
    int result;
    unsigned long events;
    uint64_t lost;
    bool complete;
    struct tapline_error error;
};

static struct outcome read_file(const char *path, uint32_t flags)
{
    struct outcome outcome = {0};
    struct tapline_reader *reader;
    outcome.result = tapline_reader_open(&path, 1, flags, &reader, &outcome.error);
    if (outcome.result < 0)
        return outcome;
    const struct tapline_event *event;
    while ((outcome.result = tapline_reader_next(reader, &event, &outcome.error)) > 0) {
        if (outcome.result != TAPLINE_READ_EVENT)
            continue;
        struct tapline_walk walk;
        struct tapline_item item;
        for (tapline_walk_start(&walk, event); tapline_walk_next(&walk, &item) > 0;)
            ;
        outcome.events++;
    }
    outcome.lost = tapline_reader_info(reader)->lost;
    outcome.complete = tapline_reader_info(reader)->complete;
    tapline_reader_close(reader);
    return outcome;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        struct outcome by_time = read_file(argv[i], 0);
        struct outcome stored = read_file(argv[i], TAPLINE_READER_ANY_ORDER);
        if (by_time.result < 0 || stored.result < 0) {
            puts(by_time.result < 0 ? by_time.error.message : stored.error.message);
        } else if (by_time.events == stored.events && by_time.lost == stored.lost) {
            printf("%lu events, %s\n", by_time.events, by_time.complete ? "complete" : "cut");
        } else {
            fprintf(stderr, "%s: the two orders disagree\n", argv[i]);
            return 1;
        }
    }
    return 0;
}

/* Prints the names of the Shop events in a trace. */
#include <tapline/reader.h>

#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    const char *path = argv[argc - 1];
    struct tapline_reader *reader;
    if (tapline_reader_open(&path, 1, 0, &reader, NULL) < 0)
        return 1;
    const struct tapline_event *event;
    int result;
    while ((result = tapline_reader_next(reader, &event, NULL)) == TAPLINE_READ_EVENT)
        if (strcmp(event->schema->provider, "Shop") == 0)
            puts(event->schema->name);
    tapline_reader_close(reader);
    return result != TAPLINE_READ_END;
}

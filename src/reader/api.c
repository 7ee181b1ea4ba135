/* The public face of a source. */
#include "base/error.h"
#include "reader/open.h"

#include <errno.h>
#include <stdlib.h>
#include <tapline/reader.h>

struct tapline_reader {
    struct tl_source *source;
    struct tapline_trace_info info;
};

int tapline_reader_open(const char *const *paths, size_t count, uint32_t flags,
                        struct tapline_reader **out, struct tapline_error *error)
{
    if (flags & ~(uint32_t)TAPLINE_READER_ANY_ORDER)
        return tl_fail(error, -EINVAL, "this version of the reader lacks the flags %#x", flags);
    struct tapline_reader *reader = calloc(1, sizeof *reader);
    if (!reader)
        return tl_fail_memory(error);
    struct tl_read_options options = {.any_order = flags & TAPLINE_READER_ANY_ORDER};
    int result = tl_trace_open(paths, count, &options, &reader->source, error);
    if (result < 0)
        free(reader);
    else
        *out = reader;
    return result;
}

int tapline_reader_next(struct tapline_reader *reader, const struct tapline_event **event,
                        struct tapline_error *error)
{
    int result = reader->source->next(reader->source, event, error);
    if (result == TAPLINE_READ_LOSS)
        reader->info.lost += (*event)->lost;
    return result;
}

const struct tapline_trace_info *tapline_reader_info(struct tapline_reader *reader)
{
    const struct tl_trace_info *info = &reader->source->info;
    reader->info.start_ns = info->start_ns;
    reader->info.start_utc_ns = info->start_utc_ns;
    reader->info.shortened = info->shortened;
    reader->info.waited_ns = info->waited_ns;
    reader->info.complete = info->complete;
    reader->info.ran_out_of_space = info->ran_out_of_space;
    reader->info.complete_from_ns = info->complete_from_ns;
    return &reader->info;
}

void tapline_reader_close(struct tapline_reader *reader)
{
    if (reader)
        reader->source->close(reader->source);
    free(reader);
}

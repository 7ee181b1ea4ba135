/* A source that passes on only some of another's events, and all of its losses. */
#ifndef TL_READER_FILTER_H
#define TL_READER_FILTER_H

#include "base/bytes.h"
#include "model/source.h"

/* An event must match one entry of each list that is not empty. Names are patterns for
 * tl_text_matches(). */
struct tl_filter {
    struct tl_bytes providers; /* const char * */
    struct tl_bytes events;    /* const char *: a name, Provider/Name or an id */
    struct tl_bytes threads;   /* uint64_t */
    uint64_t from_ns;          /* since the trace's start; 0 has no limit */
    uint64_t to_ns;            /* the same, and inclusive; UINT64_MAX has none */
};

/* Puts the filter, which is borrowed until the source is closed, in front of *source. */
int tl_filter_apply(const struct tl_filter *filter, struct tl_source **source,
                    struct tapline_error *error);

#endif

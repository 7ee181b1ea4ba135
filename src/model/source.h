/* A source yields events and losses: from a file, a socket, a session's buffer or other sources. */
#ifndef TL_MODEL_SOURCE_H
#define TL_MODEL_SOURCE_H

#include "model/process.h"

#include <tapline/event.h>

/* Ways in which a trace that has its end can lack events that nobody could count. */
enum tl_missing {
    TL_MISSING_END = 1,           /* its process ended before it had sent its last events */
    TL_MISSING_AFTER_FAILURE = 2, /* recording stopped at an error while the program went on */
    TL_MISSING_CHILD = 4,         /* a child process could not record */
    TL_MISSING_START = 8,         /* a crash left the buffer, but its trace is gone or cut */
    TL_MISSING_UNREGISTERED = 16, /* there was no memory to register a provider or an event */
    TL_MISSING_UNATTACHED = 32    /* a followed process ran before a session could start in it */
};

/* Says, as a clause, why events are missing. Of several bits it takes the lowest. */
const char *tl_missing_cause(uint32_t missing);

/* What a trace says about itself. In a live stream, what Tapline adds to nettrace's header is known
 * only after the first read. */
struct tl_trace_info {
    uint64_t start_ns;     /* when it began, on the events' clock */
    uint64_t start_utc_ns; /* the same moment since 1970, or 0 if unknown */
    uint32_t pid;
    uint32_t processors;
    uint32_t pointer_size;
    bool is_joined;                   /* it was made from several traces */
    bool is_by_tapline;               /* set by a reader */
    struct tapline_guid recording_id; /* shared by all traces of one recording, or zero */
    struct tl_clock_identity clock;   /* the one that the events' times are on */
    struct tl_processes *processes;   /* never NULL in a source, which owns it */

    /* The start of the first file of a rotated recording, in all later ones; otherwise 0. */
    uint64_t first_file_start_ns;

    uint64_t settled_ns; /* a decoder has yielded every event up to this time */

    /* A flight recorder has overwritten no event after this; or 0. Known after the first read. */
    uint64_t complete_from_ns;

    /* Final once the source has ended. */
    uint64_t shortened;    /* events whose strings or arrays were cut to fit */
    uint64_t waited_ns;    /* by the program's threads, for room in a full buffer */
    bool ran_out_of_space; /* events were lost because its disk was nearly full */
    uint32_t missing;      /* bits of enum tl_missing */

    /* To a writer: the trace ends here. From a reader: it has its end, and nothing is `missing`. */
    bool complete;

    /* From a reader: it would be complete, but that a running agent has yet to end its last file.
     */
    bool is_growing;

    uint64_t earlier_events; /* were written to this file before someone emptied or removed it */
    char reason[256];        /* why a snapshot was taken or the recording stopped; or "" */
    uint64_t reason_ns;      /* when that reason arose */
};

static inline bool tl_trace_is_whole_so_far(const struct tl_trace_info *info)
{
    return info->complete || info->is_growing;
}

/* An event that differs from the one before it in no more than this, and has the next number. */
struct tl_follower {
    const struct tapline_schema *schema;
    uint32_t schema_index;
    uint32_t payload_size;
    const uint8_t *payload;
    uint64_t time_ns;
};

static inline struct tl_follower tl_follower_of(const struct tapline_event *event)
{
    return (struct tl_follower){event->schema, event->schema_index, event->payload_size,
                                event->payload, event->time_ns};
}

/* Each is zero if the event has none. */
struct tl_follower_ids {
    struct tapline_guid activity;
    struct tapline_guid related;
};

/* Where followers are to go, and which may. */
struct tl_followers {
    struct tl_follower *items;
    size_t most;

    /* They may also differ in their activity ids. Taking them then overwrites the ids of the event
     * that they follow. */
    bool any_activity;
    struct tl_follower_ids *ids; /* or NULL; gets those of each item */
    uint64_t before_ns; /* unless it is 0, a source in time order gives only earlier ones */
};

/* Each kind of source embeds this. */
struct tl_source {
    /* Returns enum tapline_read, with *event valid until the next call, or a negative errno value.
     * Events come in time order unless the source was opened with leave to do otherwise. */
    int (*next)(struct tl_source *source, const struct tapline_event **event,
                struct tapline_error *error);
    void (*close)(struct tl_source *source);
    struct tl_trace_info info;

    /* Optional: a faster way to read on, right after next() has yielded an event. Takes events that
     * last as long as that one, and returns how many. It never waits. */
    size_t (*take_followers)(struct tl_source *source, const struct tl_followers *followers);
};

static inline size_t tl_source_take_followers(struct tl_source *source,
                                              const struct tl_followers *followers)
{
    return source->take_followers ? source->take_followers(source, followers) : 0;
}

#endif

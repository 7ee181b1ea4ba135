/* A feed is one of the streams that a recording joins: the outside view, a session in another
 * process, or a file that a launched process is writing. No feed ever blocks. */
#ifndef TL_RECORD_FEED_H
#define TL_RECORD_FEED_H

#include "record/join.h"

/* Each kind of feed embeds this. Times are on our clock. */
struct tl_feed {
    /* Returns what a source's next() does, or -EAGAIN if nothing more has arrived. Sets
     * input.source before it yields anything. */
    int (*next)(struct tl_feed *feed, const struct tapline_event **event,
                struct tapline_error *error);

    /* Has it end soon. With `gives_up`, it waits for nobody. May be called more than once. */
    void (*stop)(struct tl_feed *feed, bool gives_up);

    /* `is_recorded` says that all that it yielded is in the trace. */
    void (*close)(struct tl_feed *feed, bool is_recorded);

    /* Optional. Called in place of next() while the feed is ahead of the others. */
    void (*idle)(struct tl_feed *feed);

    /* Only for a .NET process. Finds the runtime's socket, and returns whether there is one. */
    bool (*find_runtime)(struct tl_feed *feed, struct tl_target *target);

    /* The process that sends it, as /proc describes that; borrowed, or NULL. */
    const struct tl_process_identity *identity;

    /* The feed keeps these up to date. */
    struct tl_join_input input;
    bool is_outside;
    int descriptor;            /* readable when it has work, or -1 */
    uint64_t deadline_ns;      /* when it has work at the latest, or TL_NEVER */
    uint64_t settled_ns;       /* no event that it has yet to yield is earlier */
    bool is_cut;               /* it has ended, but its process's last events are missing */
    struct tl_feed *successor; /* once it has ended: the feed that has the rest, or NULL */

    /* The engine's, and its owner's. */
    bool has_ended;
    bool has_failed;
    bool has_more; /* it was not read to its present end */
    bool has_names_session;
    bool has_library_session;
    struct tl_code_names names;
    struct tl_names_fetch *fetch; /* of fresh names, or NULL */
};

#endif

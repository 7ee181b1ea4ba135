/* A session in another process as a feed. */
#ifndef TL_RECORD_SESSION_FEED_H
#define TL_RECORD_SESSION_FEED_H

#include "format/ipc/collect.h"
#include "record/feed.h"

enum tl_session_ending {
    TL_SESSION_FINISHED,
    TL_SESSION_CUT,       /* its process has died, or has executed another program */
    TL_SESSION_RECOVERED, /* the same, but its buffer had the last events */
    TL_SESSION_ABANDONED  /* its process did not finish it in time */
};

typedef void tl_session_end_handler(void *context, const struct tl_target *target,
                                    enum tl_session_ending ending);

enum tl_session_purpose {
    TL_SESSION_MAIN,

    /* The others have no rundown, and their process's main session tells how it ended. */
    TL_SESSION_FOR_NAMES,    /* yields only the events that name code, and records no selection */
    TL_SESSION_FOR_LIBRARIES /* see library_events.h */
};

struct tl_session_feed_options {
    const struct tl_target *target;
    const struct tl_ipc_collect *collect;
    const struct tl_selection *selection;
    tl_session_end_handler *on_end; /* or NULL; called once all its events have been taken */
    void *context;
    enum tl_session_purpose purpose;
    bool is_launched; /* as struct tl_library_events has it */
};

/* Starts the session, and fails as tl_remote_start() does. Only the context must last. */
int tl_session_feed_open(const struct tl_session_feed_options *options, struct tl_feed **out,
                         struct tapline_error *error);

#endif

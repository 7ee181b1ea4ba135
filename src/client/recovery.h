/* Makes one complete trace of an unfinished one and the buffer that its process left. */
#ifndef TL_CLIENT_RECOVERY_H
#define TL_CLIENT_RECOVERY_H

#include "stream/sink.h"

struct tl_recovery {
    uint64_t events;
    uint64_t lost;
    bool had_buffer;
    bool was_cut;                /* and no buffer made up for it */
    struct tapline_error damage; /* what ended the reading early, or "" */
};

/* Changes neither the trace nor its buffer. Fails with -EBUSY while the process lives. */
int tl_recover(const char *path, struct tl_sink *sink, struct tl_recovery *recovery,
               struct tapline_error *error);

/* If a dead process has left a buffer beside the trace, replaces the two by the complete trace.
 * Returns 1 if so, and 0 if there was nothing to do. */
int tl_recover_in_place(const char *path, struct tapline_error *error);

#endif

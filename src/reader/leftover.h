/* The buffer that a process left beside its trace when it ended without finishing it. */
#ifndef TL_READER_LEFTOVER_H
#define TL_READER_LEFTOVER_H

#include "format/buffer/buffer.h"

#include <limits.h>

struct tl_leftover {
    struct tl_buffer buffer; /* mapped read-only */
    uint64_t trace_bytes;    /* how much of the trace is whole, and is not in the buffer */
    bool lacks_start;        /* the trace is shorter than that */
    char path[PATH_MAX];
};

/* If `path` is a buffer's name, stores that of its trace and returns true. */
bool tl_leftover_trace_of(const char *path, char trace[PATH_MAX]);

/* If the trace has a buffer, stores its name and returns true. */
bool tl_leftover_find(const char *trace_path, char path[PATH_MAX]);

/* Stores how much of the trace is whole and would not be repeated after a crash. Its process may be
 * alive. Fails with -ENOENT if the trace has no buffer, and with -EBUSY if that is not known yet.
 */
int tl_leftover_peek(int trace_descriptor, const char *trace_path, uint64_t *trace_bytes);

/* Opens the buffer of the trace at `trace_path`, and never changes it. Fails with -ENOENT if there
 * is none, -EBUSY if its process is alive, or because it is damaged or too new. */
int tl_leftover_open(const char *trace_path, struct tl_leftover *leftover,
                     struct tapline_error *error);

/* The same for the buffer that a process sent along with its stream, of which `received` bytes have
 * arrived. Fails unless the process has let go of the buffer, and the stream ends exactly where the
 * buffer goes on. */
int tl_leftover_open_shared(int descriptor, uint64_t received, struct tl_leftover *leftover);

/* Returns a descriptor from which the rest of the events can be read, as a trace of their own. */
int tl_leftover_replay(struct tl_leftover *leftover, struct tapline_error *error);

void tl_leftover_close(struct tl_leftover *leftover);

/* Takes the trace's buffer, if it has one, along to another name of that trace. */
void tl_leftover_rename(const char *trace_path, const char *new_trace_path);

/* Removes the trace's buffer, and the file that it is a link to. */
void tl_leftover_remove(const char *trace_path);

#endif

/* The file behind a session's buffer, which holds the events that a crash kept from the trace.
 *
 * It is TRACE.buffer or, if it lives in another directory, that name is a symbolic link to it. Its
 * process holds an exclusive flock() on it for as long as it can write to it. */
#ifndef TL_STREAM_BUFFER_FILE_H
#define TL_STREAM_BUFFER_FILE_H

#include "format/buffer/buffer.h"

#include <limits.h>

#define TL_BUFFER_FILE_SUFFIX ".buffer"

struct tl_buffer_file {
    int descriptor;      /* -1 if the buffer is anonymous memory */
    char path[PATH_MAX]; /* absolute */
    char link[PATH_MAX]; /* or empty */
};

/* Creates the buffer for the trace file at the absolute `trace_path`, in `directory` or, for NULL,
 * beside the trace. It is anonymous memory if `trace_path` is NULL, or where beside the trace a
 * mapped file is impossible or unsafe. */
int tl_buffer_file_create(struct tl_buffer_file *file, struct tl_buffer *buffer, uint64_t bytes,
                          const char *trace_path, const char *directory,
                          struct tapline_error *error);

/* Closes the file and, if the trace has all that it held, removes it. The mapping stays. */
void tl_buffer_file_close(struct tl_buffer_file *file, bool remove);

#endif

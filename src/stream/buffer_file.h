/* The file behind a session's buffer, which holds the events that a crash kept from the trace.
 *
 * It is in a folder that is known as .TRACE.buffer (buffer_folder.h). Its process holds an
 * exclusive flock() on it for as long as it can write to it, and a lease (buffer_lease.h) where a
 * cleaner may come. A plain file of that name is read as well, and so is TRACE.buffer, as which
 * version 1 of the layout was stored. */
#ifndef TL_STREAM_BUFFER_FILE_H
#define TL_STREAM_BUFFER_FILE_H

#include "format/buffer/buffer.h"
#include "stream/buffer_folder.h"
#include "stream/buffer_lease.h"

struct tl_buffer_file {
    int descriptor; /* -1 if the buffer is anonymous memory */
    bool may_lease; /* set by the owner, if no host can close the descriptor */
    struct tl_lease lease;
    char name[PATH_MAX];   /* beside the trace, and absolute */
    char folder[PATH_MAX]; /* what that is a link to, or the same */
};

/* Creates the buffer for the trace file at the absolute `trace_path`, in `directory` or, for NULL,
 * on the trace's file system, after tl_buffer_file_make_way(). It is anonymous memory if
 * `trace_path` is NULL, or if a mapped file is impossible or unsafe there. */
int tl_buffer_file_create(struct tl_buffer_file *file, struct tl_buffer *buffer, uint64_t bytes,
                          const char *trace_path, const char *directory,
                          struct tapline_error *error);

/* Creates the buffer in a file that is only in memory, and returns its descriptor. A client that is
 * given that can read what is left after a crash, and cannot change the file's size. */
int tl_buffer_file_create_shared(struct tl_buffer *buffer, uint64_t bytes);

/* Who has asked for the file, if it is leased. */
enum tl_lease_claim tl_buffer_file_claim(struct tl_buffer_file *file);

/* A second, leased file in the folder, for the buffer to move into. */
struct tl_next_buffer_file {
    int descriptor;
    struct tl_lease lease;
};

/* Creates that file and a buffer in it. One of the next two takes it over. Fails with -EAGAIN if
 * someone else has opened it already. */
int tl_buffer_file_create_next(struct tl_buffer_file *file, struct tl_next_buffer_file *next,
                               struct tl_buffer *buffer, uint64_t bytes);
void tl_buffer_file_adopt_next(struct tl_buffer_file *file, const struct tl_next_buffer_file *next);
void tl_buffer_file_discard_next(struct tl_buffer_file *file,
                                 const struct tl_next_buffer_file *next);

/* Renames the file to go with a trace that has continued under another name. */
void tl_buffer_file_follow(struct tl_buffer_file *file, const char *trace_path);

/* Closes the file and, if the trace has all that it held, removes it. The mapping stays. A process
 * that has dropped its rights or changed its root can only empty it; then this returns false. */
bool tl_buffer_file_close(struct tl_buffer_file *file, bool remove);

/* Removes the buffers beside a trace that their processes could only empty. */
void tl_buffer_files_remove_emptied(const char *trace_path);

/* Stores the name for a trace's buffer. False if that is too long. */
bool tl_buffer_file_path(const char *trace_path, char path[PATH_MAX]);

/* Opens a trace's buffer for reading, under either name, which it stores. Returns the descriptor,
 * -ENOENT if there is no such buffer, -EBUSY if its process's lease refuses readers, or -EACCES. */
int tl_buffer_file_find(const char *trace_path, char path[PATH_MAX]);

/* Is the name of a trace's buffer a link that leads nowhere? If so, this stores where it points. */
bool tl_buffer_file_is_missing(const char *trace_path, char target[PATH_MAX]);

/* Is a process still recording into the buffer of a trace with that name? */
bool tl_buffer_file_is_in_use(const char *trace_path);

/* Removes a trace's buffer, with its folder. */
void tl_buffer_file_remove(const char *trace_path);

/* For a new trace, since any buffer that has its name belongs to one that is gone. Removes that,
 * and returns false if it stays, as another user's does in a folder like /tmp, unless no other name
 * could be made there either. */
bool tl_buffer_file_make_way(const char *trace_path);

#endif

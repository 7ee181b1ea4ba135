/* Where a trace's bytes go: a file, a pipe, a device or a socket. Writing never raises SIGPIPE on a
 * socket, and never blocks in a way that the owner cannot end, a hung disk aside. */
#ifndef TL_STREAM_SINK_H
#define TL_STREAM_SINK_H

#include "base/bytes.h"

#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <tapline/api.h>

/* What a write does when a disk is full or failing, which may pass. */
enum tl_when_refused {
    TL_REFUSED_FAIL,
    TL_REFUSED_WAIT, /* it tries again until on_progress gives up */
    TL_REFUSED_HOLD  /* it keeps the bytes in memory, ahead of the next write's */
};

/* What a recording leaves free. */
struct tl_reserve {
    dev_t disk;
    uint64_t bytes;
};

struct tl_sink {
    int descriptor; /* -1 while a named pipe has no reader */
    bool is_file;   /* a regular one */
    bool is_new;    /* and this sink made it */
    bool is_socket;
    enum tl_when_refused when_refused; /* the owner may change it from TL_REFUSED_FAIL */
    int refusal;                       /* the failure that is being waited out, or 0 */
    struct tl_bytes held;
    uint64_t written;
    struct tl_reserve reserve; /* of a file */
    bool keeps_reserve;        /* see tl_sink_keep_reserve() */
    char path[PATH_MAX];       /* absolute for a file; empty for an adopted descriptor */

    /* The owner may give a socket a descriptor to send with its first bytes, and then to close. */
    bool has_attachment;
    int attachment;

    /* Optional. Says that a name is taken, though no file or an empty one has it. */
    bool (*is_reserved)(const char *path);

    /* Optional. Called once the sink holds a file's name. It removes what would be in the way, and
     * returns false if it cannot. The name then counts as taken. */
    bool (*make_way)(const char *path);

    /* Optional. Appends to `out` what is to be written for the next bytes of a trace. */
    void (*compress)(struct tl_bytes *out, const uint8_t *data, size_t size, bool is_first);

    /* Optional. Called with 0 after each write that moved and, while none does, every 50 ms with
     * how long that has been so. A negative result fails the write. */
    int (*on_progress)(void *context, uint64_t still_ns);
    void *context;
};

/* Replaces each {pid}. False if the result is too long. */
bool tl_path_expand_pid(const char *pattern, uint32_t pid, char path[PATH_MAX]);

/* Stores NAME.PID.nettrace for a process's first turn, then NAME.PID.2.nettrace and so on. False
 * if that is too long. */
bool tl_path_for_process(const char *path, uint32_t pid, unsigned turn, char out[PATH_MAX]);

/* Opens `path`, after expanding each {pid}. No recording replaces another: where a file that is not
 * empty has the name, the sink takes the first free one of those above. New files
 * have mode 0600. Sets all members but the optional ones. */
int tl_sink_open(struct tl_sink *sink, const char *path, struct tapline_error *error);

/* Opens the sink's path again, for a new trace. With `may_rename`, it takes another name if that
 * one is taken, and updates the path. Returns the descriptor, which the caller puts in the sink. */
int tl_sink_open_again(struct tl_sink *sink, bool may_rename);

/* As tl_sink_open(), for a descriptor, which the sink then owns. */
void tl_sink_adopt(struct tl_sink *sink, int descriptor);

/* Returns the descriptor to use for a system call, or -1. It is guarded (base/descriptor.h): if the
 * host has closed that of a file, this opens the file again. */
int tl_sink_descriptor(struct tl_sink *sink);

/* Writes or holds everything, or fails. With a size of 0 it only retries what is held. */
int tl_sink_write(struct tl_sink *sink, const void *data, size_t size);

/* Is a file's disk so full that a recording should pause? That is when less is free than a quarter
 * of what was at first, or than 256 MB if that is less; or when bytes are held. */
bool tl_sink_is_short_of_space(struct tl_sink *sink);

/* Makes a write to a file fail with -ENOSPC rather than cut into its reserve. That is the one in
 * `earlier`, which may be NULL, if it is for the same disk and larger. */
void tl_sink_keep_reserve(struct tl_sink *sink, const struct tl_reserve *earlier);

static inline bool tl_is_lack_of_space(int result)
{
    return result == -ENOSPC || result == -EDQUOT;
}

/* What may still be written to the file's disk, or UINT64_MAX if it does not say. */
uint64_t tl_free_space(int descriptor);

/* Returns what close() reports, which may be an earlier write's failure; or the refusal of bytes
 * that are still held. */
int tl_sink_close(struct tl_sink *sink);

#endif

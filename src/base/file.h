/* Small questions about files. Async-signal-safe. */
#ifndef TL_BASE_FILE_H
#define TL_BASE_FILE_H

#include <stdbool.h>
#include <sys/stat.h>
#include <sys/types.h>

/* Reads a file of /proc or /sys as a C string, cut to fit, and returns its length. After a failure
 * the string is empty. Unlike stdio, this waits for no lock of the host's, and leaves exit() no
 * stream by which to seek on one of the host's descriptors. */
ssize_t tl_file_read_text(const char *path, char *text, size_t capacity);

static inline bool tl_file_is_same(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

#endif

/* Small jobs with files. Async-signal-safe. */
#ifndef TL_BASE_FILE_H
#define TL_BASE_FILE_H

#include <stdbool.h>
#include <sys/stat.h>
#include <sys/types.h>

/* Reads a file of /proc or /sys as a C string, cut to fit, and returns its length. A failure
 * returns a negative errno value and leaves the string empty.
 *
 * It avoids stdio for two reasons: the host may hold stdio's lock, and exit() seeks on the
 * descriptor of every open stream, a number that may by then be one of the host's own. */
ssize_t tl_file_read_text(const char *path, char *text, size_t capacity);

/* Makes the missing folders that lead to the last name in `path`. Returns 0 or a negative errno
 * value. */
int tl_file_make_parents(const char *path, mode_t mode);

static inline bool tl_file_is_same(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

#endif

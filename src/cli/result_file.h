/* The file that a command writes its result to. It is opened first, so that a bad name costs no
 * wait, but what it held goes only with the first write. */
#ifndef TL_CLI_RESULT_FILE_H
#define TL_CLI_RESULT_FILE_H

#include "cli/command.h"

/* Zeroed, it is closed. */
struct tl_result_file {
    const char *path;
    FILE *stream;
    bool is_regular;
    bool is_new; /* and so removed if the command fails */
    bool is_started;
    int status;
};

/* "-" is standard output. A file that holds something needs --force, and must not be one of the
 * operands. Each function returns an exit status, having explained any failure. */
int tl_result_file_open(struct tl_result_file *file, const struct tl_arguments *arguments,
                        const char *path);

/* Empties the bytes. After a failure, theirs included, it only does that. */
int tl_result_file_write(struct tl_result_file *file, struct tl_bytes *bytes);

/* At any stage. Returns the caller's status, or else the file's own. */
int tl_result_file_close(struct tl_result_file *file, int status);

#endif

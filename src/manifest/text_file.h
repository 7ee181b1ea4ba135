/* Text files as editors save them. */
#ifndef TL_MANIFEST_TEXT_FILE_H
#define TL_MANIFEST_TEXT_FILE_H

#include "base/arena.h"

#include <tapline/api.h>

/* Reads a file of at most 32 MB into the arena as a C string. A byte order mark is dropped, and
 * UTF-16 of either byte order becomes UTF-8. Other bytes stay as they are. */
int tl_text_file_read(const char *path, struct tl_arena *arena, char **text,
                      struct tapline_error *error);

#endif

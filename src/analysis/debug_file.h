/* Symbols that a module was stripped of, from a file on this machine with the same build id. */
#ifndef TL_ANALYSIS_DEBUG_FILE_H
#define TL_ANALYSIS_DEBUG_FILE_H

#include <stdint.h>

struct tl_debug_file;

/* Looks in .build-id under each folder of TAPLINE_DEBUG_PATH and under /usr/lib/debug, then beside
 * the module. Never asks a server. Returns NULL if there is no such file. */
struct tl_debug_file *tl_debug_file_open(const char *build_id, const char *module_path);

/* Accepts NULL. */
void tl_debug_file_close(struct tl_debug_file *file);

/* The function at one of the file's own addresses, valid until the file closes, or NULL. */
const char *tl_debug_file_function(struct tl_debug_file *file, uint64_t address);

#endif

/* The script that an interpreter runs. It says more than the program's name, which all of a
 * machine's Python services or cron jobs share. */
#ifndef TL_AGENT_SCRIPT_H
#define TL_AGENT_SCRIPT_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Gives the name of its file, without the folder, or of its Python module. False if the process is
 * no known interpreter, or if its first operand does not look like such a name. */
bool tl_script_read(uint32_t pid, char name[NAME_MAX + 1]);

/* The same for the contents of /proc/PID/cmdline, which may be cut. A NUL must follow them. */
bool tl_script_parse(const char *text, size_t size, char name[NAME_MAX + 1]);

#endif

/* The folder that holds a buffer's file. It is known as .TRACE.buffer, beside the trace.
 *
 * Truncating that file would kill its process with SIGBUS. So the folder is kept away from the
 * trace's, which log cleaners walk, and its name there is a symbolic link. Nothing can truncate a
 * link to a folder, and a walk does not enter one. Where no place is out of their reach, a lease
 * guards the file (buffer_lease.h).
 *
 *   logs/.TRACE.buffer  ------------------->  /var/tmp/.tapline-buffer-XXXXXX/events
 *   /var/tmp/.tapline-buffer-XXXXXX.link      a second name of that same link
 *
 * The link's count of names shows when the user has removed the first, wherever it had been moved
 * to, and a later session then removes the folder. A second name is possible only within one mount.
 * That is wanted too: another mount, such as a container's own or a service's private /var/tmp, may
 * be gone after a crash. Where there is no such place, .TRACE.buffer is the folder itself.
 *
 * Nothing here uses malloc. */
#ifndef TL_STREAM_BUFFER_FOLDER_H
#define TL_STREAM_BUFFER_FOLDER_H

#include <limits.h>
#include <stdbool.h>

#define TL_BUFFER_SUFFIX ".buffer"

/* Stores the path of the buffer's file in a folder. False if that is too long. */
bool tl_buffer_folder_file(const char *folder, char file[PATH_MAX]);

/* The same for the file that the buffer is moving into. */
bool tl_buffer_folder_next_file(const char *folder, char file[PATH_MAX]);

/* Is it directly in /var/tmp, whose cleaners remove files rather than truncate them? */
bool tl_buffer_folder_is_in_usual_place(const char *folder);

/* Makes an empty folder that the absolute and free `name` leads to, and stores its own path. It is
 * made within `directory` or, for NULL, in the safest place that there is. */
int tl_buffer_folder_make(const char *name, const char *directory, char folder[PATH_MAX]);

/* Removes a folder, given by its own path, with its file. Leaves alone one that has neither of the
 * names above, since anyone may have made the link that led to it. */
void tl_buffer_folder_remove(const char *folder);

/* Stores the path of what `name` is or leads to, in order to remove that. False for a link that
 * belongs neither to this user nor to the owner of its target. */
bool tl_buffer_name_resolve(const char *name, char target[PATH_MAX]);

/* Removes the folder that `name` is or leads to, and the name. */
void tl_buffer_folder_remove_by_name(const char *name);

/* Opens for reading the file of the folder that `name` is or leads to. Returns -1 with errno set if
 * it cannot. */
int tl_buffer_folder_open_file(const char *name);

#endif

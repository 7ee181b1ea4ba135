#include "stream/numbered_files.h"

#include "base/compiler.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

/* Keeps a zero in front of every number, which tells it from the process id in NAME.PID.nettrace.
 */
#define NUMBER_FORMAT "0%05" PRIu32

const char *tl_numbered_files_path(struct tl_numbered_files *files, uint32_t number)
{
    int stem = (int)tl_path_stem_length(files->trace);
    if (snprintf(files->path, PATH_MAX, "%.*s.%s" NUMBER_FORMAT "%s", stem, files->trace,
                 files->label, number, files->trace + stem) >= PATH_MAX)
        files->path[0] = '\0';
    return files->path;
}

bool tl_numbered_files_include(const char *path)
{
    for (const char *at = basename(path); (at = strstr(at, ".0")); at++)
        if (strspn(at + 1, "0123456789") >= strlen("000001"))
            return true;
    return false;
}

/* Returns 0 for a name that is not one of the series. */
static uint32_t number_in(struct tl_numbered_files *files, const char *name)
{
    size_t offset = tl_path_stem_length(basename(files->trace)) + 1 + strlen(files->label);
    unsigned long number = strlen(name) > offset ? strtoul(name + offset, NULL, 10) : 0;
    if (number > INT32_MAX ||
        strcmp(name, basename(tl_numbered_files_path(files, (uint32_t)number))) != 0)
        return 0;
    return (uint32_t)number;
}

void tl_numbered_files_start(struct tl_numbered_files *files, const char *trace, const char *label)
{
    *files = (struct tl_numbered_files){.trace = trace, .label = label};
    snprintf(files->path, PATH_MAX, "%.*s.", (int)(basename(trace) - trace), trace);
    DIR *directory = opendir(files->path);
    if (!directory)
        return;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        uint32_t number = number_in(files, entry->d_name);
        files->last = TL_MAX(files->last, number);
    }
    closedir(directory);
}

int tl_numbered_files_create(struct tl_numbered_files *files)
{
    for (uint32_t number = files->last + 1;; number++) {
        int descriptor = open(tl_numbered_files_path(files, number),
                              O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (descriptor >= 0) {
            flock(descriptor, LOCK_EX | LOCK_NB);
            files->last = number;
            return descriptor;
        }
        if (errno != EEXIST)
            return -errno;
    }
}

void tl_numbered_files_undo(struct tl_numbered_files *files)
{
    unlink(tl_numbered_files_path(files, files->last--));
}

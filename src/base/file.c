#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

ssize_t tl_file_read_text(const char *path, char *text, size_t capacity)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = file < 0 ? -1 : read(file, text, capacity - 1);
    text[length < 0 ? 0 : length] = '\0';
    length = length < 0 ? -errno : length;
    if (file >= 0)
        close(file);
    return length;
}

static int make_folder(const char *path, mode_t mode)
{
    return mkdir(path, mode) < 0 && errno != EEXIST ? -errno : 0;
}

/* The file's own folder is tried first, since usually at most that is missing. */
int tl_file_make_parents(const char *path, mode_t mode)
{
    char part[PATH_MAX];
    size_t length = strlen(path);
    if (length >= sizeof part)
        return -ENAMETOOLONG;
    memcpy(part, path, length + 1);
    char *last = strrchr(part, '/');
    if (!last || last == part)
        return 0;
    *last = '\0';
    int result = make_folder(part, mode);
    if (result != -ENOENT)
        return result;
    for (char *slash = part; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if ((result = make_folder(part, mode)) < 0)
            return result;
        *slash = '/';
    }
    return make_folder(part, mode);
}

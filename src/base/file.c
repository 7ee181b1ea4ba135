#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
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

#include "base/process_usage.h"

#include "base/compiler.h"
#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The file counts pages: all that are mapped, those that are resident, and those of them that files
 * back. The calling thread's own file still does so after the first thread has ended. */
struct tl_process_memory tl_process_memory_read(uint32_t pid)
{
    char path[32] = "/proc/thread-self/statm";
    if (pid)
        snprintf(path, sizeof path, "/proc/%" PRIu32 "/statm", pid);
    char text[128];
    tl_file_read_text(path, text, sizeof text);
    char *rest = text + strcspn(text, " ");
    uint64_t resident = strtoull(rest, &rest, 10);
    uint64_t shared = strtoull(rest, NULL, 10);
    uint64_t page_bytes = (uint64_t)getpagesize();
    return (struct tl_process_memory){resident * page_bytes,
                                      (resident - TL_MIN(resident, shared)) * page_bytes};
}

int tl_process_count_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return -errno;
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

#include "observe/io_uring.h"

#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Old kernels print no counts, and any kernel omits the list of polls while the ring is locked. */
enum part {
    HAS_SUBMITTED = 1,
    HAS_COMPLETED = 2,
    HAS_POLLS = 4,
    HAS_ALL = 7
};

static uint32_t value_of(const char *line)
{
    return (uint32_t)strtoul(strchr(line, ':') + 1, NULL, 10);
}

bool tl_ring_load_read(uint32_t tid, int fd, struct tl_ring_load *out)
{
    char line[256];
    snprintf(line, sizeof line, "/proc/%u/fdinfo/%d", tid, fd);
    FILE *file = fopen(line, "re");
    if (!file)
        return false;
    uint32_t submitted = 0, completed = 0, polling = 0;
    unsigned parts = 0;
    while (fgets(line, sizeof line, file)) {
        if (tl_text_has_prefix(line, "SqHead:")) {
            submitted = value_of(line);
            parts |= HAS_SUBMITTED;
        } else if (tl_text_has_prefix(line, "CqTail:")) {
            completed = value_of(line);
            parts |= HAS_COMPLETED;
        } else if (tl_text_has_prefix(line, "PollList:")) {
            parts |= HAS_POLLS;
        } else if (parts & HAS_POLLS) {
            polling += tl_text_has_prefix(line, "  op=");
        }
    }
    fclose(file);
    *out = (struct tl_ring_load){(int32_t)(submitted - completed), polling};
    return parts == HAS_ALL;
}

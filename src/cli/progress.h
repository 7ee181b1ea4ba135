/* A progress bar on stderr. It appears only on a terminal, and only once the work has taken long.
 */
#ifndef TL_CLI_PROGRESS_H
#define TL_CLI_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

#define TL_ERASE_LINE "\r\033[K"

/* Zeroed, it never appears. */
struct tl_progress {
    uint64_t total_bytes;
    uint64_t done_bytes;
    bool is_unbounded; /* the total is unknown */
    bool is_drawn;
    uint64_t next_draw_ns; /* or 0 */
};

void tl_progress_start(struct tl_progress *progress);
void tl_progress_add(struct tl_progress *progress, uint64_t bytes);

/* Erases the bar, to make way for other text. It comes back if the work goes on. */
void tl_progress_clear(struct tl_progress *progress);

#endif

#include "cli/progress.h"

#include "base/clock.h"
#include "export/units.h"

#include <stdio.h>
#include <unistd.h>

#define FIRST_DRAW_NS (500 * TL_MILLISECOND)
#define REDRAW_NS (100 * TL_MILLISECOND)

void tl_progress_start(struct tl_progress *progress)
{
    if (isatty(STDERR_FILENO))
        progress->next_draw_ns = tl_clock_now() + FIRST_DRAW_NS;
}

static void draw(const struct tl_progress *progress)
{
    static const char bar[] = "##############################";
    uint64_t done = progress->done_bytes;
    uint64_t total = TL_MAX(progress->total_bytes, done); /* a file can grow */
    int width = (int)sizeof bar - 1;
    if (progress->is_unbounded || total == 0)
        fprintf(stderr, TL_ERASE_LINE "%s read", tl_format_size(done).text);
    else
        fprintf(stderr, TL_ERASE_LINE "[%-*.*s] %s of %s", width,
                (int)((uint64_t)width * done / total), bar, tl_format_share(done, total).text,
                tl_format_size(total).text);
}

void tl_progress_add(struct tl_progress *progress, uint64_t bytes)
{
    progress->done_bytes += bytes;
    if (progress->next_draw_ns == 0 || tl_clock_now() < progress->next_draw_ns)
        return;
    draw(progress);
    progress->is_drawn = true;
    progress->next_draw_ns = tl_clock_now() + REDRAW_NS;
}

void tl_progress_clear(struct tl_progress *progress)
{
    if (progress->is_drawn)
        fputs(TL_ERASE_LINE, stderr);
    progress->is_drawn = false;
}

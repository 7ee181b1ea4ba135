#include "analysis/topics/open_spans.h"

#include "base/compiler.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_BYTES = 64 << 20,
    LONGEST_SEARCH = 256 /* for a Start on the Stop's own thread */
};

struct key {
    struct tapline_guid activity;
    uint64_t tid;
    uint32_t pid;
    uint32_t type;
};

static struct key key_of(const struct tapline_event *event, uint32_t type)
{
    if (event->activity)
        return (struct key){.activity = *event->activity, .pid = event->pid, .type = type};
    return (struct key){.tid = event->tid, .pid = event->pid, .type = type};
}

struct tl_kept_event *tl_event_keep(const struct tapline_event *event, uint32_t type)
{
    struct tl_kept_event *kept = malloc(sizeof *kept + event->payload_size);
    if (!kept)
        return NULL;
    kept->type = type;
    kept->event = *event;
    kept->event.stack = NULL;
    kept->event.stack_depth = 0;
    kept->event.related_activity = NULL;
    kept->event.payload = kept->payload;
    if (event->payload_size)
        memcpy(kept->payload, event->payload, event->payload_size);
    if (event->activity) {
        kept->activity = *event->activity;
        kept->event.activity = &kept->activity;
    }
    return kept;
}

static struct tl_kept_event *from_value(const uint64_t *value)
{
    struct tl_kept_event *kept = NULL;
    if (value)
        memcpy(&kept, value, sizeof *value);
    return kept;
}

static void remove_start(struct tl_open_spans *open, struct tl_kept_event *start)
{
    if (start->older)
        start->older->newer = start->newer;
    if (start->newer)
        start->newer->older = start->older;
    else if (start->older)
        *tl_table_get(&open->newest, start->hash) = (uintptr_t)start->older;
    else
        tl_table_remove(&open->newest, start->hash);
    TAILQ_REMOVE(&open->by_age, start, by_age);
    open->bytes -= sizeof *start + start->event.payload_size;
}

static void forget_down_to(struct tl_open_spans *open, size_t bytes)
{
    for (struct tl_kept_event *oldest = TAILQ_FIRST(&open->by_age); open->bytes > bytes;) {
        struct tl_kept_event *next = TAILQ_NEXT(oldest, by_age);
        remove_start(open, oldest);
        free(oldest);
        oldest = next;
    }
}

void tl_open_spans_free(struct tl_open_spans *open)
{
    forget_down_to(open, 0);
    tl_table_free(&open->newest);
}

bool tl_open_spans_add(struct tl_open_spans *open, const struct tapline_event *start, uint32_t type)
{
    forget_down_to(open, MOST_BYTES);
    struct key key = key_of(start, type);
    uint64_t hash = tl_hash(&key, sizeof key);
    struct tl_kept_event *kept = tl_event_keep(start, type);
    uint64_t *newest = kept ? tl_table_put(&open->newest, hash) : NULL;
    if (!newest) {
        free(kept);
        return false;
    }
    kept->hash = hash;
    kept->newer = NULL;
    kept->older = from_value(newest);
    if (kept->older)
        kept->older->newer = kept;
    *newest = (uintptr_t)kept;
    if (TAILQ_EMPTY(&open->by_age))
        TAILQ_INIT(&open->by_age);
    TAILQ_INSERT_TAIL(&open->by_age, kept, by_age);
    open->bytes += sizeof *kept + start->payload_size;
    return true;
}

struct tl_kept_event *tl_open_spans_take(struct tl_open_spans *open,
                                         const struct tapline_event *stop, uint32_t type)
{
    struct key key = key_of(stop, type);
    struct tl_kept_event *start =
        from_value(tl_table_get(&open->newest, tl_hash(&key, sizeof key)));
    struct tl_kept_event *best = NULL;
    for (size_t i = 0; start && i < LONGEST_SEARCH; i++, start = start->older) {
        struct key other = key_of(&start->event, start->type);
        if (memcmp(&key, &other, sizeof key) != 0)
            continue;
        best = !best || start->event.tid == stop->tid ? start : best;
        if (best->event.tid == stop->tid)
            break;
    }
    if (best)
        remove_start(open, best);
    return best;
}

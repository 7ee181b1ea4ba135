#include "reader/perf/rounds.h"

void tl_rounds_free(struct tl_rounds *rounds)
{
    tl_bytes_free(&rounds->records);
    tl_heap_free(&rounds->by_time);
}

static bool append(struct tl_rounds *rounds, uint64_t time, struct tl_scan record)
{
    size_t offset = rounds->records.size;
    tl_bytes_u32(&rounds->records, (uint32_t)tl_scan_left(&record));
    tl_bytes_append(&rounds->records, record.at, tl_scan_left(&record));
    return !rounds->records.failed && tl_heap_push(&rounds->by_time, time, offset);
}

/* Moves the records that still wait into new storage. */
static bool compact(struct tl_rounds *rounds)
{
    struct tl_rounds old = *rounds;
    rounds->records = (struct tl_bytes){0};
    rounds->by_time = (struct tl_heap){0};
    rounds->bytes_taken = 0;
    bool has_memory = true;
    for (const struct tl_heap_entry *top; has_memory && (top = tl_heap_top(&old.by_time));) {
        uint64_t time = top->key;
        struct tl_scan record;
        has_memory = tl_rounds_take(&old, true, &record) && append(rounds, time, record);
    }
    tl_rounds_free(&old);
    return has_memory;
}

bool tl_rounds_add(struct tl_rounds *rounds, uint64_t time, struct tl_scan record)
{
    if (rounds->bytes_taken > rounds->records.size / 2 && !compact(rounds))
        return false;
    rounds->newest = TL_MAX(rounds->newest, time);
    return append(rounds, time, record);
}

void tl_rounds_end_round(struct tl_rounds *rounds)
{
    rounds->ready_before = rounds->newest_of_last_round + 1;
    rounds->newest_of_last_round = rounds->newest;
}

bool tl_rounds_take(struct tl_rounds *rounds, bool has_input_ended, struct tl_scan *record)
{
    const struct tl_heap_entry *top = tl_heap_top(&rounds->by_time);
    if (!top || (!has_input_ended && top->key >= rounds->ready_before))
        return false;
    const uint8_t *at = rounds->records.data + top->value;
    *record = tl_scan_of(at + 4, tl_load_u32(at));
    rounds->bytes_taken += 4 + tl_scan_left(record);
    tl_heap_pop(&rounds->by_time);
    return true;
}

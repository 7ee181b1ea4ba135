#include "analysis/result.h"

#include <string.h>

void tl_result_say(struct tl_result *result, const char *wording, const struct tl_value *values,
                   size_t count)
{
    struct tl_finding *finding =
        tl_arena_alloc(result->arena, 1, sizeof *finding + count * sizeof *values);
    if (!finding)
        return;
    finding->wording = wording;
    memcpy(finding->values, values, count * sizeof *values);
    struct tl_finding **end = &result->findings;
    while (*end)
        end = &(*end)->next;
    *end = finding;
}

static struct tl_row *new_row(struct tl_arena *arena, const struct tl_cell *cells, size_t count)
{
    struct tl_row *row = tl_arena_alloc(arena, 1, sizeof *row + count * sizeof *cells);
    if (row) {
        row->cell_count = count;
        memcpy(row->cells, cells, count * sizeof *cells);
    }
    return row;
}

void tl_result_set_facts(struct tl_result *result, const struct tl_cell *cells, size_t count)
{
    result->facts = new_row(result->arena, cells, count);
}

struct tl_listing *tl_listing_new(struct tl_arena *arena, size_t limit)
{
    struct tl_listing *listing = TL_ARENA_NEW(arena, struct tl_listing, 1);
    if (listing)
        *listing = (struct tl_listing){.limit = limit, .end = &listing->rows, .arena = arena};
    return listing;
}

struct tl_listing *tl_result_list(struct tl_result *result, const char *key, const char *title)
{
    struct tl_listing **end = &result->listings;
    while (*end)
        end = &(*end)->next;
    *end = tl_listing_new(result->arena, result->row_limit);
    if (*end) {
        (*end)->key = key;
        (*end)->title = title;
    }
    return *end;
}

void tl_listing_add(struct tl_listing *listing, const struct tl_cell *cells, size_t count)
{
    if (!listing || listing->total++ >= listing->limit)
        return;
    *listing->end = new_row(listing->arena, cells, count);
    if (*listing->end) {
        listing->end = &(*listing->end)->next;
        listing->row_count++;
    }
}

#include "analysis/stats.h"

#include "analysis/tally.h"
#include "reader/merge.h"

#include <stdlib.h>
#include <string.h>

static int by_identity(const void *left, const void *right)
{
    const struct tapline_schema *a = ((const struct tl_schema_count *)left)->schema;
    const struct tapline_schema *b = ((const struct tl_schema_count *)right)->schema;
    int order = strcmp(a->provider, b->provider);
    order = order ? order : tl_order(a->id, b->id);
    order = order ? order : tl_order(a->version, b->version);
    return order ? order : strcmp(a->name, b->name);
}

static int by_count(const void *left, const void *right)
{
    int order = tl_order(((const struct tl_schema_count *)right)->count,
                         ((const struct tl_schema_count *)left)->count);
    return order ? order : by_identity(left, right);
}

/* Turns counts by schema index into the list of types. Several schemas can be of one type. */
static void list_types(struct tl_stats *stats)
{
    struct tl_schema_count *types = stats->types.items;
    size_t seen = 0;
    for (size_t i = 0; i < stats->types.count; i++) {
        stats->events += types[i].count;
        if (types[i].count)
            types[seen++] = types[i];
    }
    stats->types.count = seen;
    if (seen == 0)
        return;
    qsort(types, seen, sizeof *types, by_identity);
    size_t last = 0;
    for (size_t i = 1; i < seen; i++) {
        if (by_identity(&types[last], &types[i]) != 0) {
            types[++last] = types[i];
        } else {
            types[last].count += types[i].count;
            types[last].payload_bytes += types[i].payload_bytes;
        }
    }
    qsort(types, last + 1, sizeof *types, by_count);
    stats->types.count = last + 1;
}

void tl_stats_finish(struct tl_stats *stats, const struct tl_trace_info *info, int last_result)
{
    stats->info = *info;
    stats->info.complete &= last_result == TAPLINE_READ_END;
    stats->info.is_growing &= last_result == TAPLINE_READ_END;
    list_types(stats);
}

bool tl_stats_count(struct tl_stats *stats, const struct tapline_event *event)
{
    return tl_schema_counts_add(&stats->types, event->schema_index,
                                (struct tl_schema_count){event->schema, 1, event->payload_size});
}

bool tl_stats_add(struct tl_stats *stats, const tl_schema_counts *more)
{
    for (size_t i = 0; i < more->count; i++)
        if (!TL_VECTOR_PUSH(&stats->types, more->items[i]))
            return false;
    return true;
}

int tl_stats_gather(struct tl_source *source, struct tl_stats *stats, struct tapline_error *error)
{
    struct tl_event_totals totals = TL_NO_TOTALS;
    int result = tl_merge_count(source, &totals, error);
    struct tl_period seen = totals.seen;
    *stats = (struct tl_stats){.lost = totals.lost,
                               .duration_ns = seen.to_ns - TL_MIN(seen.from_ns, seen.to_ns),
                               .types = totals.by_schema};
    tl_stats_finish(stats, &source->info, result);
    return result;
}

void tl_stats_free(struct tl_stats *stats)
{
    TL_VECTOR_FREE(&stats->types);
}

#include "reader/filter.h"

#include "base/error.h"
#include "base/text.h"

#include <stdlib.h>

enum verdict {
    UNDECIDED,
    WANTED,
    UNWANTED
};

struct filtered {
    struct tl_source source;
    struct tl_source *inner;
    const struct tl_filter *filter;
    struct tl_bytes verdicts; /* uint8_t, by schema index */
};

static bool names_provider(const char *pattern, const struct tapline_schema *schema)
{
    return tl_text_matches(pattern, schema->provider);
}

static bool names_event(const char *pattern, const struct tapline_schema *schema)
{
    uint64_t id;
    struct tl_bytes full = {0};
    tl_bytes_printf(&full, "%s/%s", schema->provider, schema->name);
    bool is_named = tl_text_matches(pattern, schema->name) ||
                    (strchr(pattern, '/') && tl_text_matches(pattern, tl_bytes_string(&full))) ||
                    (tl_text_to_unsigned(pattern, 10, &id) && id == schema->id);
    tl_bytes_free(&full);
    return is_named;
}

static bool is_listed(const struct tl_bytes *patterns, const struct tapline_schema *schema,
                      bool (*names)(const char *pattern, const struct tapline_schema *schema))
{
    for (size_t i = 0; i < TL_BYTES_COUNT(patterns, const char *); i++)
        if (names(TL_BYTES_ITEMS(patterns, const char *)[i], schema))
            return true;
    return patterns->size == 0;
}

static bool has_thread(const struct tl_bytes *threads, uint64_t tid)
{
    for (size_t i = 0; i < TL_BYTES_COUNT(threads, uint64_t); i++)
        if (TL_BYTES_ITEMS(threads, uint64_t)[i] == tid)
            return true;
    return threads->size == 0;
}

static bool is_wanted(const struct filtered *filtered, const struct tapline_event *event,
                      uint8_t *verdict)
{
    const struct tl_filter *filter = filtered->filter;
    if (*verdict == UNDECIDED)
        *verdict = is_listed(&filter->providers, event->schema, names_provider) &&
                           is_listed(&filter->events, event->schema, names_event)
                       ? WANTED
                       : UNWANTED;
    uint64_t offset = event->time_ns - TL_MIN(event->time_ns, filtered->source.info.start_ns);
    return *verdict == WANTED && offset >= filter->from_ns && offset <= filter->to_ns &&
           has_thread(&filter->threads, event->tid);
}

static int next(struct tl_source *source, const struct tapline_event **event,
                struct tapline_error *error)
{
    struct filtered *filtered = TL_CONTAINER_OF(source, struct filtered, source);
    int result;
    while ((result = filtered->inner->next(filtered->inner, event, error)) == TAPLINE_READ_EVENT) {
        uint8_t *verdict = tl_bytes_element(&filtered->verdicts, (*event)->schema_index, 1);
        if (!verdict)
            return tl_fail_memory(error);
        if (is_wanted(filtered, *event, verdict))
            return result;
    }
    source->info = filtered->inner->info;
    return result;
}

static void close_filtered(struct tl_source *source)
{
    struct filtered *filtered = TL_CONTAINER_OF(source, struct filtered, source);
    filtered->inner->close(filtered->inner);
    tl_bytes_free(&filtered->verdicts);
    free(filtered);
}

int tl_filter_apply(const struct tl_filter *filter, struct tl_source **source,
                    struct tapline_error *error)
{
    if (!filter->providers.size && !filter->events.size && !filter->threads.size &&
        filter->from_ns == 0 && filter->to_ns == UINT64_MAX)
        return 0;
    struct filtered *filtered = malloc(sizeof *filtered);
    if (!filtered)
        return tl_fail_memory(error);
    *filtered = (struct filtered){
        {.next = next, .close = close_filtered, .info = (*source)->info}, *source, filter, {0}};
    *source = &filtered->source;
    return 0;
}

#include "reader/perf/events.h"

#include "base/compiler.h"
#include "base/text.h"

#include <string.h>

static const struct tapline_field sample_fields[] = {
    {.name = "type", .type = TAPLINE_TYPE_UINT64},
    {.name = "config", .type = TAPLINE_TYPE_UINT64},
    {.name = "address", .type = TAPLINE_TYPE_POINTER},
    {.name = "period", .type = TAPLINE_TYPE_UINT64},
    {.name = "cpu_ns", .type = TAPLINE_TYPE_UINT64},
    {.name = "cycles", .type = TAPLINE_TYPE_UINT64},
};

const struct tapline_schema tl_perf_sample_schema = {.provider = TL_PERF_PROVIDER,
                                                     .name = TL_PERF_SAMPLE_NAME,
                                                     .level = TAPLINE_LEVEL_INFO,
                                                     .field_count = TL_COUNT_OF(sample_fields),
                                                     .fields = sample_fields};

static const struct tapline_field mapping_fields[] = {
    {.name = "start", .type = TAPLINE_TYPE_UINT64, .display = TAPLINE_DISPLAY_HEX},
    {.name = "size", .type = TAPLINE_TYPE_UINT64, .display = TAPLINE_DISPLAY_HEX},
    {.name = "offset", .type = TAPLINE_TYPE_UINT64, .display = TAPLINE_DISPLAY_HEX},
    {.name = "build_id", .type = TAPLINE_TYPE_STRING},
    {.name = "path", .type = TAPLINE_TYPE_STRING},
};

const struct tapline_schema tl_perf_mapping_schema = {.provider = TL_PERF_PROVIDER,
                                                      .name = "mapping",
                                                      .id = TL_PERF_MAPPING_ID,
                                                      .level = TAPLINE_LEVEL_INFO,
                                                      .field_count = TL_COUNT_OF(mapping_fields),
                                                      .fields = mapping_fields};

bool tl_perf_map_path_is_valid(const char *path)
{
    if (!tl_text_has_prefix(path, TL_PERF_MAP_PREFIX))
        return false;
    const char *pid = path + strlen(TL_PERF_MAP_PREFIX);
    return strcmp(pid + strspn(pid, "0123456789"), TL_PERF_MAP_SUFFIX) == 0;
}

bool tl_mapping_path_is_anonymous(const char *path)
{
    static const char *const patterns[] = {"",           "//anon",   "/anon_hugepage*",
                                           "/dev/zero*", "/memfd:*", "/SYSV*",
                                           "[anon*",     "[heap]",   "[stack*"};
    for (size_t i = 0; i < TL_COUNT_OF(patterns); i++)
        if (tl_text_matches(patterns[i], path))
            return true;
    return false;
}

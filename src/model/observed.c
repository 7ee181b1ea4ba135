#include "model/observed.h"

#include "model/runtime.h"

static const struct tapline_named_value sample_types[] = {{"External", TL_SAMPLE_IDLE},
                                                          {"Managed", TL_SAMPLE_RUNNING}};
static const struct tapline_map sample_type_map = {sample_types, TL_COUNT_OF(sample_types), false};

static const struct tapline_field sample_fields[] = {
    {.name = "Type", .type = TAPLINE_TYPE_INT32, .map = &sample_type_map},
    {.name = "CpuNs", .type = TAPLINE_TYPE_UINT64},
    {.name = "FromUsBefore", .type = TAPLINE_TYPE_UINT32},
    {.name = "ToUsBefore", .type = TAPLINE_TYPE_UINT32},
};

const struct tapline_schema tl_sample_schema = {
    .provider = TL_DOTNET_SAMPLER,
    .name = "ThreadSample",
    .level = TAPLINE_LEVEL_INFO,
    .flags = TAPLINE_SCHEMA_STACK | TAPLINE_SCHEMA_RAW_LAYOUT,
    .field_count = 2,
    .fields = sample_fields,
};

const struct tapline_schema tl_observed_sample_schema = {
    .provider = TL_DOTNET_SAMPLER,
    .name = "ThreadSample",
    .level = TAPLINE_LEVEL_INFO,
    .flags = TAPLINE_SCHEMA_STACK | TAPLINE_SCHEMA_RAW_LAYOUT,
    .field_count = TL_COUNT_OF(sample_fields),
    .fields = sample_fields,
};

/* In the order of their values. */
static const struct tapline_named_value kinds[TL_WAIT_KIND_COUNT] = {
    {"unknown", TL_WAIT_UNKNOWN},     {"lock", TL_WAIT_LOCK},
    {"condition", TL_WAIT_CONDITION}, {"socket", TL_WAIT_SOCKET},
    {"pipe", TL_WAIT_PIPE},           {"disk", TL_WAIT_DISK},
    {"sleep", TL_WAIT_SLEEP},         {"child", TL_WAIT_CHILD},
    {"poll", TL_WAIT_POLL},           {"queued", TL_WAIT_QUEUED},
    {"throttled", TL_WAIT_THROTTLED}, {"stopped", TL_WAIT_STOPPED},
    {"other", TL_WAIT_OTHER},
};
static const struct tapline_map kind_map = {kinds, TL_COUNT_OF(kinds), false};

static const struct tapline_named_value flags[] = {
    {"continued", TL_WAIT_CONTINUED},
    {"unfinished", TL_WAIT_UNFINISHED},
    {"began earlier", TL_WAIT_BEGAN_EARLIER},
    {"summed", TL_WAIT_SUMMED},
};
static const struct tapline_map flag_map = {flags, TL_COUNT_OF(flags), true};

static const struct tapline_field wait_fields[] = {
    {.name = "DurationNs", .type = TAPLINE_TYPE_UINT64},
    {.name = "WaitedNs", .type = TAPLINE_TYPE_UINT64},
    {.name = "Count", .type = TAPLINE_TYPE_UINT32},
    {.name = "Kind", .type = TAPLINE_TYPE_UINT8, .map = &kind_map},
    {.name = "Flags", .type = TAPLINE_TYPE_UINT8, .map = &flag_map},
    {.name = "Address", .type = TAPLINE_TYPE_UINT64, .display = TAPLINE_DISPLAY_HEX},
    {.name = "Holder", .type = TAPLINE_TYPE_UINT64},
    {.name = "Object", .type = TAPLINE_TYPE_STRING},
    {.name = "Call", .type = TAPLINE_TYPE_STRING},
};

const struct tapline_schema tl_wait_schema = {
    .provider = TL_OBSERVER_PROVIDER,
    .name = "Wait",
    .id = TL_WAIT_EVENT_ID,
    .level = TAPLINE_LEVEL_INFO,
    .flags = TAPLINE_SCHEMA_STACK,
    .field_count = TL_COUNT_OF(wait_fields),
    .fields = wait_fields,
};

static const struct tapline_field resident_fields[] = {
    {.name = "AnonymousBytes", .type = TAPLINE_TYPE_UINT64},
};

const struct tapline_schema tl_resident_schema = {
    .provider = TL_OBSERVER_PROVIDER,
    .name = "Resident",
    .id = TL_RESIDENT_EVENT_ID,
    .level = TAPLINE_LEVEL_INFO,
    .field_count = TL_COUNT_OF(resident_fields),
    .fields = resident_fields,
};

const char *tl_wait_kind_name(unsigned kind)
{
    return kinds[kind < TL_WAIT_KIND_COUNT ? kind : TL_WAIT_UNKNOWN].name;
}

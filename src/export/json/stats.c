#include "export/json/stats.h"

#include "export/json/value.h"

static void put_type(struct tl_json *json, const struct tl_schema_count *type)
{
    tl_json_begin_object(json, NULL);
    tl_json_string(json, "provider", type->schema->provider);
    tl_json_string(json, "event", type->schema->name);
    tl_json_unsigned(json, "id", type->schema->id);
    tl_json_unsigned(json, "version", type->schema->version);
    tl_json_unsigned(json, "count", type->count);
    tl_json_unsigned(json, "payload_bytes", type->payload_bytes);
    tl_json_end_object(json);
}

static void put_gaps(struct tl_json *json, const struct tl_processes *processes)
{
    if (processes->gaps.count == 0)
        return;
    tl_json_begin_array(json, "gaps");
    for (size_t i = 0; i < processes->gaps.count; i++) {
        const struct tl_gap *gap = &processes->gaps.items[i];
        tl_json_begin_object(json, NULL);
        tl_json_value(json, "start_utc",
                      &(struct tl_value){.kind = TL_VALUE_UTC, .number = gap->utc.from_ns});
        tl_json_unsigned(json, "duration_ns", gap->utc.to_ns - gap->utc.from_ns);
        tl_json_string(json, "reason", gap->reason);
        tl_json_end_object(json);
    }
    tl_json_end_array(json);
}

void tl_put_stats_json(struct tl_bytes *out, const struct tl_stats *stats)
{
    const struct tl_trace_info *info = &stats->info;
    struct tl_json json = {.out = out};
    tl_json_begin_object(&json, NULL);
    tl_json_unsigned(&json, "events", stats->events);
    tl_json_unsigned(&json, "lost", stats->lost);
    tl_json_unsigned(&json, "shortened", info->shortened);
    tl_json_bool(&json, "complete", info->complete);
    if (info->is_growing)
        tl_json_bool(&json, "growing", true);
    tl_json_unsigned(&json, "waited_ns", info->waited_ns);
    tl_json_unsigned(&json, "duration_ns", stats->duration_ns);
    tl_json_unsigned(&json, "start_ns", info->start_ns);
    if (info->complete_from_ns)
        tl_json_unsigned(&json, "complete_from_ns", info->complete_from_ns);
    if (info->ran_out_of_space)
        tl_json_bool(&json, "ran_out_of_space", true);
    if (info->missing)
        tl_json_string(&json, "missing", tl_missing_cause(info->missing));
    if (info->earlier_events)
        tl_json_unsigned(&json, "earlier_events", info->earlier_events);
    put_gaps(&json, info->processes);
    if (info->reason[0]) {
        tl_json_string(&json, "reason", info->reason);
        tl_json_unsigned(&json, "reason_ns", info->reason_ns);
    }
    if (tl_processes_count(info->processes) > 1)
        tl_json_unsigned(&json, "process_count", tl_processes_count(info->processes));
    if (info->start_utc_ns)
        tl_json_value(&json, "start_utc",
                      &(struct tl_value){.kind = TL_VALUE_UTC, .number = info->start_utc_ns});
    tl_json_begin_array(&json, "types");
    for (size_t i = 0; i < stats->types.count; i++)
        put_type(&json, &stats->types.items[i]);
    tl_json_end_array(&json);
    tl_json_end_object(&json);
    tl_json_end_line(&json);
}

#include "export/text/stats.h"

#include "base/text.h"
#include "export/text/columns.h"
#include "export/text/gaps.h"
#include "export/text/sentences.h"
#include "export/units.h"

static void put_start(struct tl_bytes *out, const struct tl_trace_info *info)
{
    tl_put_value(out, &(struct tl_value){.kind = TL_VALUE_UTC, .number = info->start_utc_ns});
}

static void put_reason(struct tl_bytes *out, const struct tl_trace_info *info)
{
    char reason[sizeof info->reason];
    memcpy(reason, info->reason, sizeof reason);
    tl_text_defuse(reason);
    uint64_t since_start_ns = info->reason_ns - TL_MIN(info->reason_ns, info->start_ns);
    tl_bytes_printf(out, "\nReason     %s (at %s)", reason,
                    tl_format_duration(since_start_ns).text);
}

static void put_summary(struct tl_bytes *out, const struct tl_stats *stats)
{
    tl_bytes_printf(out, "Events     %s in %s\n", tl_format_count(stats->events).text,
                    tl_format_duration(stats->duration_ns).text);
    tl_bytes_printf(out, "Lost       %s", tl_format_count(stats->lost).text);
    if (stats->lost)
        tl_bytes_printf(out, " (%s)",
                        tl_format_share(stats->lost, stats->lost + stats->events).text);
    if (stats->info.shortened)
        tl_bytes_printf(out, "\nShortened  %s", tl_format_count(stats->info.shortened).text);
    if (stats->info.waited_ns)
        tl_bytes_printf(out, "\nWaited     %s, for room in a full buffer",
                        tl_format_duration(stats->info.waited_ns).text);
    if (stats->info.complete_from_ns > stats->info.start_ns)
        tl_bytes_printf(
            out, "\nWhole      from %s on; earlier events were overwritten, and count as lost",
            tl_format_duration(stats->info.complete_from_ns - stats->info.start_ns).text);
    if (stats->info.ran_out_of_space)
        tl_bytes_text(out, "\nDisk       was nearly full; what did not fit counts as lost");
    if (stats->info.missing)
        tl_bytes_printf(out, "\nMissing    uncounted events: %s",
                        tl_missing_cause(stats->info.missing));
    if (stats->info.earlier_events)
        tl_bytes_printf(out,
                        "\nEarlier    %s more were in the file when it was truncated or removed",
                        tl_format_count(stats->info.earlier_events).text);
    for (size_t i = 0; i < stats->info.processes->gaps.count; i++) {
        tl_bytes_text(out, "\nGap        ");
        tl_put_gap(out, &stats->info.processes->gaps.items[i]);
    }
    if (stats->info.reason[0])
        put_reason(out, &stats->info);
    if (tl_processes_count(stats->info.processes) > 1)
        tl_bytes_printf(out, "\nProcesses  %s; --processes lists them",
                        tl_format_count(tl_processes_count(stats->info.processes)).text);
    if (stats->info.start_utc_ns) {
        tl_bytes_text(out, "\nStarted    ");
        put_start(out, &stats->info);
    }
    tl_bytes_printf(out, "\nComplete   %s\n",
                    stats->info.is_growing ? "so far; the agent is still recording"
                    : stats->info.complete ? "yes"
                                           : "no");
}

void tl_put_stats_text(struct tl_bytes *out, const struct tl_stats *stats)
{
    put_summary(out, stats);
    if (stats->events == 0)
        return;
    struct tl_columns columns = {.alignments = "rrrrrll"};
    tl_columns_add_row(&columns, (const char *[]){"Count", "Share", "Payload", "Id", "Version",
                                                  "Provider", "Event"});
    for (size_t i = 0; i < stats->types.count; i++) {
        const struct tl_schema_count *type = &stats->types.items[i];
        tl_columns_add(&columns, tl_format_count(type->count).text);
        tl_columns_add(&columns, tl_format_share(type->count, stats->events).text);
        tl_columns_add(&columns, tl_format_size(type->payload_bytes).text);
        tl_columns_addf(&columns, "%u", type->schema->id);
        tl_columns_addf(&columns, "%u", type->schema->version);
        tl_columns_add(&columns, type->schema->provider);
        tl_columns_add(&columns, type->schema->name);
    }
    tl_bytes_u8(out, '\n');
    tl_columns_finish(&columns, out);
}

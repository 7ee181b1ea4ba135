#include "export/text/sentences.h"

#include "analysis/run.h"
#include "base/clock.h"
#include "export/escape.h"
#include "export/events/fields.h"
#include "export/numbers.h"
#include "export/text/gaps.h"
#include "export/units.h"
#include "record/profiles.h"
#include "symbols/short_name.h"

#include <inttypes.h>

enum {
    LONGEST_FIELDS = 300 /* bytes of text */
};

void tl_put_function(struct tl_bytes *out, const char *name)
{
    struct tl_bytes shortened = {0};
    tl_put_short_name(&shortened, name);
    tl_put_printable(out, tl_bytes_string(&shortened));
    out->failed |= shortened.failed;
    tl_bytes_free(&shortened);
}

void tl_put_value(struct tl_bytes *out, const struct tl_value *value)
{
    switch (value->kind) {
    case TL_VALUE_UNKNOWN:
        tl_bytes_u8(out, '-');
        break;
    case TL_VALUE_COUNT:
        tl_bytes_text(out, tl_format_count(value->number).text);
        break;
    case TL_VALUE_ID:
        tl_put_unsigned(out, value->number);
        break;
    case TL_VALUE_ADDRESS:
        tl_bytes_printf(out, "%#" PRIx64, value->number);
        break;
    case TL_VALUE_DURATION:
        tl_bytes_text(out, value->number ? tl_format_duration(value->number).text : "0");
        break;
    case TL_VALUE_MOMENT:
        tl_put_fixed(out, value->number / TL_MILLISECOND, 3);
        tl_bytes_text(out, " s");
        break;
    case TL_VALUE_UTC:
        tl_put_utc(out, (int64_t)(value->number / TL_SECOND),
                   (uint32_t)(value->number % TL_SECOND / TL_MILLISECOND), 3);
        break;
    case TL_VALUE_SIZE:
        tl_bytes_text(out, tl_format_size(value->number).text);
        break;
    case TL_VALUE_SHARE:
        tl_bytes_text(out, tl_format_share(value->share.part, value->share.whole).text);
        break;
    case TL_VALUE_TEXT:
        for (uint32_t level = 0; level < value->indent; level++)
            tl_bytes_text(out, ". ");
        tl_put_printable(out, value->text);
        break;
    case TL_VALUE_FUNCTION:
        tl_put_function(out, value->text);
        break;
    case TL_VALUE_FIELDS:
        tl_put_short_fields(out, value->event, LONGEST_FIELDS);
        break;
    case TL_VALUE_STACK:
    case TL_VALUE_LISTING:
        break;
    }
}

/* Appends the template, with the next value in place of each "{}". */
static void put_sentence(struct tl_bytes *out, const char *template, const struct tl_value *values)
{
    for (const char *gap; (gap = strstr(template, "{}")); template = gap + 2) {
        tl_bytes_append(out, template, (size_t)(gap - template));
        tl_put_value(out, values++);
    }
    tl_bytes_text(out, template);
}

void tl_put_finding(struct tl_bytes *out, const struct tl_finding *finding)
{
    put_sentence(out, finding->template, finding->values);
}

#define PUT_SENTENCE(out, template, ...) \
    put_sentence(out, template, (struct tl_value[]){__VA_ARGS__})

static void put_processes(struct tl_bytes *out, const struct tl_analysis *analysis)
{
    if (analysis->process_count > 1)
        PUT_SENTENCE(out, " of {} processes", tl_count(analysis->process_count));
    if (analysis->host_count > 1)
        PUT_SENTENCE(out, " on {} hosts", tl_count(analysis->host_count));
}

void tl_put_scope(struct tl_bytes *out, const struct tl_analysis *analysis)
{
    enum {
        LEAST_GAP_DIVISOR = 100 /* gaps of less than 1% are not worth a word */
    };
    const struct tl_stats *stats = &analysis->stats;
    uint64_t extent_ns = analysis->to_ns - analysis->from_ns;
    PUT_SENTENCE(out, "{} event{}", tl_count(stats->events), tl_plural(stats->events));
    put_processes(out, analysis);
    PUT_SENTENCE(out, " in {}", tl_duration(analysis->covered_ns));
    if (extent_ns - analysis->covered_ns > extent_ns / LEAST_GAP_DIVISOR)
        PUT_SENTENCE(out, " recorded out of {}", tl_duration(extent_ns));
    struct tl_value utc = tl_analysis_utc(analysis, analysis->from_ns);
    if (utc.kind != TL_VALUE_UNKNOWN)
        PUT_SENTENCE(out, " from {}", utc);
    if (analysis->options.from_ns || analysis->options.to_ns != UINT64_MAX)
        PUT_SENTENCE(out, " ({} to {} of the trace)",
                     tl_analysis_moment(analysis, analysis->from_ns),
                     tl_analysis_moment(analysis, analysis->to_ns));
    if (analysis->span_focus)
        PUT_SENTENCE(out, ", limited to {} span{}", tl_count(analysis->focused.spans),
                     tl_plural(analysis->focused.spans));
    if (!stats->lost && tl_trace_is_whole_so_far(&stats->info) && !stats->info.earlier_events)
        tl_bytes_text(out, ", none lost");
}

void tl_put_reason(struct tl_bytes *out, const struct tl_analysis *analysis)
{
    const struct tl_trace_info *info = &analysis->stats.info;
    if (info->reason[0])
        PUT_SENTENCE(out, "At {}: {}.", tl_analysis_moment(analysis, info->reason_ns),
                     tl_words(info->reason));
}

static void put_losses(struct tl_bytes *out, const struct tl_analysis *analysis)
{
    uint64_t lost = analysis->stats.lost;
    uint64_t whole_ns = analysis->stats.info.complete_from_ns;
    bool has_overwritten_time =
        whole_ns > analysis->from_ns && !tl_analysis_skips_overwritten(analysis);
    if (whole_ns && !has_overwritten_time)
        PUT_SENTENCE(out,
                     "Its flight recorder overwrote or lost {} event{}; this report leaves out the "
                     "time that was overwritten, and --from 0 adds what is left of it. ",
                     tl_count(lost), tl_plural(lost));
    else if (lost)
        PUT_SENTENCE(out, "The trace LOST {} event{}, so counts and totals may be too low. ",
                     tl_count(lost), tl_plural(lost));
    if (has_overwritten_time)
        PUT_SENTENCE(out,
                     "Its flight recorder overwrote the oldest; for true rates and shares, "
                     "use --from '{}'. ",
                     tl_analysis_moment(analysis, whole_ns + TL_MILLISECOND - 1));
    else if (lost && !whole_ns && !analysis->stats.info.ran_out_of_space)
        tl_bytes_text(out, "Record fewer events, or with a larger buffer. ");
}

static void put_focus_warnings(struct tl_bytes *out, const struct tl_analysis *analysis)
{
    const struct tl_focus_choice *focus = &analysis->options.focus;
    uint64_t on_waits = TL_BIT(TL_TOPIC_WAITS) | TL_BIT(TL_TOPIC_LOCKS);
    if (tl_focus_is_on_threads(focus) && !analysis->stats.events)
        tl_bytes_text(out,
                      "No process or thread matches; 'tapline stats --processes' lists them. ");
    else if (analysis->span_focus && !analysis->focused.spans)
        tl_bytes_text(out,
                      "No span matches; 'tapline report spans' shows their names and fields. ");
    if (analysis->focused.has_dropped)
        tl_bytes_text(out, "A chosen span lasted too long to keep all that happened before it was "
                           "chosen; test a field of its Start. ");
    if (analysis->focused.has_lead_in &&
        analysis->options.topics & (on_waits | TL_BIT(TL_TOPIC_CPU)))
        tl_bytes_text(out, "What threads did after an await is left out until their next event; "
                           "'tapline report spans' has it. ");
    if (analysis->focused.unplaced_ns &&
        (analysis->options.topics & on_waits || analysis->options.wall))
        PUT_SENTENCE(out, "Short waits of {} in all cannot be placed in spans, and are left out. ",
                     tl_duration(analysis->focused.unplaced_ns));
}

void tl_put_warnings(struct tl_bytes *out, const struct tl_analysis *analysis)
{
    const struct tl_trace_info *info = &analysis->stats.info;
    const struct tl_stacks *stacks = &analysis->facts.stacks;
    size_t start = out->size;
    put_losses(out, analysis);
    put_focus_warnings(out, analysis);
    tl_put_gap_warnings(out, info->processes, analysis->options.utc);
    if (info->ran_out_of_space)
        tl_bytes_text(out, "Events were lost because its disk was nearly full. ");
    if (info->earlier_events)
        PUT_SENTENCE(out,
                     "It lacks {} earlier event{}, because someone emptied or removed its file. ",
                     tl_count(info->earlier_events), tl_plural(info->earlier_events));
    if (info->missing)
        tl_bytes_printf(out, "The trace is incomplete: %s. ", tl_missing_cause(info->missing));
    else if (!tl_trace_is_whole_so_far(info))
        tl_bytes_text(out, "The trace has no end, so its last events and names may be missing. ");
    if (stacks->frames_unknown > stacks->frames_named / 2)
        tl_bytes_text(out, "Most frames have no name. .NET gives the names in the rundown, when a "
                           "session is stopped. ");
    out->size -= out->size > start; /* drops the space after the last sentence */
}

bool tl_topic_was_recorded(const struct tl_analysis *analysis, enum tl_topic_id topic)
{
    const struct tl_profile *profile = tl_profile_find(tl_topics[topic]->name);
    for (uint32_t i = 0; i < tl_processes_count(analysis->facts.info->processes); i++)
        if (tl_profile_was_on(profile, tl_facts_process(&analysis->facts, i)))
            return true;
    return false;
}

void tl_put_missing_topic(struct tl_bytes *out, const struct tl_analysis *analysis,
                          enum tl_topic_id topic)
{
    const struct tl_focus_choice *focus = &analysis->options.focus;
    bool is_part = analysis->options.from_ns || analysis->options.to_ns != UINT64_MAX ||
                   tl_focus_is_on_threads(focus) || tl_focus_is_on_spans(focus);
    if (tl_topic_was_recorded(analysis, topic)) {
        tl_bytes_printf(out, "No %s in this %s, though the recording asked for them.",
                        tl_topics[topic]->subject, is_part ? "part of the trace" : "trace");
        return;
    }
    const struct tl_profile *profile = tl_profile_find(tl_topics[topic]->name);
    const char *providers = profile->in_tapline ? profile->in_tapline : profile->providers;
    tl_bytes_printf(out,
                    "No %s in this %s: there were none, or they were not recorded. "
                    "'--profile %s' records them, with 'tapline collect' or 'tapline run'",
                    tl_topics[topic]->subject, is_part ? "part of the trace" : "trace",
                    profile->name);
    if (providers[0])
        tl_bytes_printf(out, "; so does TAPLINE_PROVIDERS='%s'", providers);
    tl_bytes_u8(out, '.');
}

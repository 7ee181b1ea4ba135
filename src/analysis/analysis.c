#include "analysis/analysis.h"

static struct tl_period within_chosen(const struct tl_analysis *analysis, struct tl_period period)
{
    uint64_t to_ns = TL_MIN(period.to_ns, analysis->to_ns);
    uint64_t from_ns = TL_MAX(period.from_ns, analysis->from_ns);
    return (struct tl_period){TL_MIN(from_ns, to_ns), to_ns};
}

uint64_t tl_analysis_clip(const struct tl_analysis *analysis, uint32_t process,
                          struct tl_period period)
{
    if (!tl_focus_has_process(&analysis->options.focus, &analysis->facts, process))
        return 0;
    period = within_chosen(analysis, period);
    if (tl_analysis_skips_overwritten(analysis))
        return tl_coverage_ns(&tl_facts_process(&analysis->facts, process)->covered, period);
    return period.to_ns - period.from_ns;
}

bool tl_analysis_is_covered(const struct tl_analysis *analysis, uint32_t process,
                            struct tl_period period)
{
    const struct tl_coverage *covered = &tl_facts_process(&analysis->facts, process)->covered;
    return (tl_coverage_contains(covered, period.to_ns) || tl_coverage_ns(covered, period)) &&
           tl_focus_has_process(&analysis->options.focus, &analysis->facts, process);
}

bool tl_analysis_is_in_focus(const struct tl_analysis *analysis, const struct tl_fact *fact)
{
    const struct tl_focus_choice *focus = &analysis->options.focus;
    return tl_focus_has_process(focus, &analysis->facts, fact->process) &&
           tl_focus_has_thread(focus, &analysis->facts, fact);
}

/* The short waits of a sum are taken to be spread evenly over its interval. */
struct tl_amount tl_analysis_waited(const struct tl_analysis *analysis, const struct tl_fact *wait)
{
    uint64_t part_ns = tl_analysis_clip(analysis, wait->process, tl_fact_period(wait));
    uint64_t whole_ns = wait->end_ns - wait->start_ns;
    if (!wait->wait.is_summed)
        return (struct tl_amount){wait->wait.count, part_ns, part_ns};
    if (part_ns == whole_ns)
        return (struct tl_amount){wait->wait.count, wait->wait.waited_ns, 0};
    return (struct tl_amount){tl_pro_rata(wait->wait.count, part_ns, whole_ns),
                              tl_pro_rata(wait->wait.waited_ns, part_ns, whole_ns), 0};
}

/* A sample's CPU time may reach back before its process was covered, by rounding or because the
 * recorder came late. It was used all the same, so only the chosen time cuts it. */
uint64_t tl_analysis_sampled(const struct tl_analysis *analysis, const struct tl_fact *sample)
{
    struct tl_period period = tl_fact_period(sample);
    uint64_t part_ns = tl_analysis_clip(analysis, sample->process, period);
    if (tl_fact_has_stretch(sample))
        return tl_pro_rata(sample->end_ns - sample->start_ns + sample->sample.surplus_ns, part_ns,
                           period.to_ns - period.from_ns);
    bool has_end = tl_analysis_touches(analysis, sample->process,
                                       (struct tl_period){sample->end_ns, sample->end_ns});
    return part_ns + (has_end ? sample->sample.surplus_ns : 0);
}

uint64_t tl_analysis_origin(const struct tl_analysis *analysis)
{
    const struct tl_trace_info *info = analysis->facts.info;
    uint64_t origin_ns = TL_MAX(analysis->from_ns, info->start_ns);
    if (!tl_analysis_skips_overwritten(analysis))
        return origin_ns;
    uint64_t covered_ns = info->complete_from_ns;
    for (uint32_t i = 0; i < tl_processes_count(info->processes); i++) {
        struct tl_period extent = tl_coverage_extent(&tl_processes_at(info->processes, i)->covered);
        covered_ns = extent.to_ns ? TL_MIN(covered_ns, extent.from_ns) : covered_ns;
    }
    return TL_MAX(origin_ns, covered_ns);
}

uint64_t tl_analysis_process_ns(const struct tl_analysis *analysis, uint32_t process)
{
    if (!tl_focus_has_process(&analysis->options.focus, &analysis->facts, process))
        return 0;
    if (analysis->facts.info->complete_from_ns && analysis->options.keeps_overwritten)
        return analysis->covered_ns;
    return tl_coverage_ns(&tl_facts_process(&analysis->facts, process)->covered,
                          (struct tl_period){analysis->from_ns, analysis->to_ns});
}

struct tl_value tl_analysis_moment(const struct tl_analysis *analysis, uint64_t time_ns)
{
    return tl_number(TL_VALUE_MOMENT, time_ns - TL_MIN(time_ns, analysis->stats.info.start_ns));
}

struct tl_value tl_analysis_utc(const struct tl_analysis *analysis, uint64_t time_ns)
{
    const struct tl_trace_info *info = &analysis->stats.info;
    return tl_known_if(info->start_utc_ns,
                       tl_number(TL_VALUE_UTC, info->start_utc_ns + time_ns - info->start_ns));
}

struct tl_value tl_analysis_rate(const struct tl_analysis *analysis, enum tl_value_kind kind,
                                 uint64_t amount)
{
    if (analysis->covered_ns == 0)
        return TL_UNKNOWN;
    return tl_number(kind, (tl_pro_rata(amount, 2 * TL_SECOND, analysis->covered_ns) + 1) / 2);
}

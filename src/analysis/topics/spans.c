/* The latency of spans, and the slowest of them with where their time went.
 *
 * The slowest are ranked by how far they exceed the median of their name. By duration alone,
 * whatever always lasts long, such as a connection, would hide the request that was slow for once.
 * A span that is known to be a request counts in full, since somebody waited for all of it.
 */
#include "analysis/breakdown.h"
#include "analysis/spans/alarms.h"
#include "analysis/spans/groups.h"
#include "analysis/spans/ledger.h"
#include "analysis/spans/startup.h"
#include "analysis/spans/statuses.h"
#include "analysis/spans/unseen.h"
#include "facts/activity_path.h"
#include "facts/route.h"

#include <inttypes.h>

struct ranked {
    struct tl_kept_span *span;
    struct tl_norm usual;
    struct tl_value median;
    uint64_t rank;
};

typedef TL_VECTOR(struct ranked) ranking;

struct spans {
    struct tl_analysis *analysis;
    struct tl_span_groups groups;
    TL_VECTOR(struct tl_histogram) by_kind; /* if the groups are by fields too */
    struct tl_span_ledger ledger;
    struct tl_breakdown breakdown;
    struct tl_statuses statuses;
    struct tl_startup startup;
    struct tl_unseen unseen;
    bool has_flowing_ids; /* .NET's activity ids, which follow work between threads, are on */
    uint64_t unfinished_count;
    uint64_t unfinished_work; /* those of them that are not idle */
    ranking slowest;
    ranking unfinished;
};

static bool has_fields(const struct spans *spans)
{
    return spans->analysis->options.span_fields.count;
}

static bool has_activity_path(const struct tapline_event *event)
{
    return event->activity && tl_activity_is_path(event->activity, event->pid);
}

static TL_NOINLINE void count_unstopped(struct spans *spans, const struct tl_fact *fact)
{
    const struct tl_span *span = fact->span;
    struct tl_period start = {fact->start_ns, fact->start_ns};
    spans->unfinished_count += fact->ending.outcome == TL_SPAN_UNFINISHED;
    spans->unfinished_work += fact->ending.outcome == TL_SPAN_UNFINISHED && !span->meaning.is_idle;
    struct tl_span_group *group =
        tl_analysis_touches(spans->analysis, fact->process, start)
            ? tl_span_group_of(&spans->groups, span->kind, fact->name, &span->start, NULL)
            : NULL;
    if (group) {
        group->is_idle |= span->meaning.is_idle;
        group->starts++;
        group->unfinished += fact->ending.outcome == TL_SPAN_UNFINISHED;
    }
}

static TL_NOINLINE bool count_by_kind(struct spans *spans, uint32_t kind, uint64_t duration_ns)
{
    return TL_VECTOR_EXTEND_TO(&spans->by_kind, kind) &&
           tl_histogram_add(&spans->by_kind.items[kind], duration_ns);
}

/* False if memory ran out. */
static bool count_stopped(struct spans *spans, const struct tl_fact *fact)
{
    const struct tl_span *span = fact->span;
    uint64_t duration_ns = fact->end_ns - fact->start_ns;
    if (span->meaning.status)
        tl_statuses_add(&spans->statuses, spans->analysis, span);
    struct tl_span_group *group =
        tl_span_group_of(&spans->groups, span->kind, fact->name, &span->start, fact->ending.stop);
    if (group && span->meaning.is_idle)
        group->is_idle = true;
    return group && tl_histogram_add(&group->durations, duration_ns) &&
           (!has_fields(spans) || count_by_kind(spans, span->kind, duration_ns)) &&
           tl_tally_add(&spans->breakdown.threads, (struct tl_key){.thread = fact->thread},
                        tl_amount_of(duration_ns));
}

static TL_NOINLINE void take_end(struct spans *spans, const struct tl_fact *fact)
{
    if (fact->span->is_async && has_activity_path(&fact->span->start))
        spans->has_flowing_ids = true;
    bool is_included = tl_analysis_includes_span(spans->analysis, fact);
    if (is_included) {
        if (!fact->ending.stop)
            count_unstopped(spans, fact);
        else if (!count_stopped(spans, fact))
            spans->analysis->facts.failed = true;
    }
    tl_span_ledger_end(&spans->ledger, fact, is_included);
}

/* Nothing says whether a Stop without its Start was that of a chosen span. */
static void count_stray(struct spans *spans, const struct tl_fact *fact)
{
    if (!tl_analysis_includes(spans->analysis, fact) || spans->analysis->span_focus)
        return;
    struct tl_span_group *group =
        tl_span_group_of(&spans->groups, fact->stray.kind, fact->name, NULL, NULL);
    if (group) {
        group->stops++;
        group->has_stray_by_thread |= fact->stray.lacks_activity;
    }
}

static TL_NOINLINE void take_other(struct spans *spans, const struct tl_fact *fact)
{
    if (fact->kind == TL_FACT_BEGINNING)
        spans->ledger.settler.analysis = spans->groups.analysis = spans->analysis;
    if (fact->kind == TL_FACT_STRAY_STOP)
        count_stray(spans, fact);
    if (TL_BIT(fact->kind) & TL_UNSEEN_FACTS)
        tl_unseen_take(&spans->unseen, spans->analysis, fact);
    if (TL_BIT(fact->kind) & TL_STARTUP_FACTS)
        tl_startup_take(&spans->startup, spans->analysis, fact);
    if (TL_BIT(fact->kind) & TL_LEDGER_FACTS)
        tl_span_ledger_take(&spans->ledger, fact);
}

/* Spans come by the million, so this only jumps to a function that has no more to do than they
 * need.
 */
static void take(void *state, const struct tl_fact *fact)
{
    struct spans *spans = state;
    if (fact->kind == TL_FACT_SPAN_START)
        tl_span_ledger_start(&spans->ledger, fact);
    else if (fact->kind == TL_FACT_SPAN)
        take_end(spans, fact);
    else
        take_other(spans, fact);
}

static uint64_t duration_of(const struct tl_kept_span *span)
{
    return span->period.to_ns - span->period.from_ns;
}

static bool is_open_stream(const struct tl_kept_span *span)
{
    return span->meaning.is_stream && !span->stop;
}

static int compare_ranks(const void *left, const void *right)
{
    const struct ranked *a = left;
    const struct ranked *b = right;
    int order = tl_order(a->span->meaning.is_idle, b->span->meaning.is_idle);
    order = order ? order : tl_order(is_open_stream(a->span), is_open_stream(b->span));
    order = order ? order : tl_order(b->rank, a->rank);
    order = order ? order : tl_order(duration_of(b->span), duration_of(a->span));
    return order ? order : tl_order(a->span->id, b->span->id);
}

static const struct tl_histogram *durations_of_kind(const struct spans *spans, size_t kind)
{
    static const struct tl_histogram none;
    const struct tl_span_groups *groups = &spans->groups;
    if (has_fields(spans))
        return kind < spans->by_kind.count ? &spans->by_kind.items[kind] : &none;
    uint32_t number = kind < groups->by_kind.count ? groups->by_kind.items[kind] : 0;
    return number ? &groups->all.items[number - 1].durations : &none;
}

static void rank_kind(struct spans *spans, const struct tl_histogram *durations,
                      const struct tl_longest_spans *longest, ranking *all)
{
    struct tl_value median = tl_percentile(durations, 50);
    uint64_t median_ns = tl_histogram_percentile(durations, 50);
    struct tl_norm usual = {durations->total.count, median_ns};
    for (size_t i = 0; i < longest->spans.count; i++) {
        struct tl_kept_span *span = &longest->spans.items[i];
        uint64_t excess_ns =
            duration_of(span) - (tl_is_request(span) ? 0 : TL_MIN(median_ns, duration_of(span)));
        tl_analysis_check(spans->analysis,
                          TL_VECTOR_PUSH(all, (struct ranked){span, usual, median, excess_ns}));
    }
}

static void rank(struct spans *spans)
{
    for (size_t i = 0; i < spans->ledger.kinds.count; i++) {
        const struct tl_kept_kind *kept = &spans->ledger.kinds.items[i];
        rank_kind(spans, durations_of_kind(spans, i), &kept->stopped, &spans->slowest);
        rank_kind(spans, durations_of_kind(spans, i), &kept->unfinished, &spans->unfinished);
    }
    TL_VECTOR_SORT(&spans->slowest, compare_ranks);
    TL_VECTOR_SORT(&spans->unfinished, compare_ranks);
}

static const char *note_on(const struct tl_account *account)
{
    return account->is_partial        ? "too much overlapped it to explain it all"
           : account->lacks_meanwhile ? "some waits of other threads are missing"
           : account->is_estimated    ? "its short waits are estimated"
                                      : NULL;
}

static struct tl_value trace_id_of(struct spans *spans, const struct tl_kept_span *span)
{
    const struct tl_trace_ids *ids = &span->meaning.ids;
    return tl_words(tl_has_trace_id(ids)
                        ? tl_facts_printf(&spans->analysis->facts, "%016" PRIx64 "%016" PRIx64,
                                          ids->trace_high, ids->trace_low)
                        : NULL);
}

static struct tl_value span_id(struct spans *spans, uint64_t id)
{
    return tl_words(id ? tl_facts_printf(&spans->analysis->facts, "%016" PRIx64, id) : NULL);
}

static void add_meaning(struct tl_row *row, struct spans *spans, const struct tl_kept_span *span)
{
    const struct tl_span_meaning *meaning = &span->meaning;
    tl_row_add(row, TL_CELLS({"status", "Status", tl_nonzero(TL_VALUE_ID, meaning->status)},
                             {"kind", NULL, tl_words(tl_span_role_name(meaning->role))},
                             {"trace_id", "Trace", trace_id_of(spans, span)},
                             {"span_id", NULL, span_id(spans, meaning->ids.span)},
                             {"parent_span_id", NULL, span_id(spans, meaning->ids.parent_span)}));
}

static void make_span_row(const struct tl_listing *listing, size_t index, struct tl_row *row)
{
    struct spans *spans = listing->state;
    const struct ranked *ranked = (const struct ranked *)listing->items + index;
    struct tl_kept_span *span = ranked->span;
    const struct tl_explanation *explanation = tl_span_ledger_explain(&spans->ledger, span);
    tl_row_add(
        row,
        TL_CELLS({span->stop ? "duration_ms" : "age_ms", span->stop ? "Took" : "Age",
                  tl_duration(duration_of(span))},
                 {"p50_ms", "Median", ranked->median},
                 {"start_ms", "At", tl_analysis_moment(spans->analysis, span->period.from_ns)},
                 {"start_utc", "UTC", tl_analysis_utc(spans->analysis, span->period.from_ns)}));
    tl_row_add_thread(row, spans->analysis, span->thread);
    add_meaning(row, spans, span);
    tl_row_add(row, TL_CELLS({"span", "Span", tl_words(span->name)},
                             {"id", NULL, tl_number(TL_VALUE_ID, span->id)},
                             {"parent_id", NULL, tl_nonzero(TL_VALUE_ID, span->parent_id)},
                             {"parent", "Within", tl_words(span->parent_name)},
                             {"note", "Note", tl_words(note_on(&span->account))},
                             {"start_fields", "Start", tl_fields(span->start)},
                             {"stop_fields", "Stop", tl_fields(span->stop)}));
    tl_row_add_explanation(row, explanation);
    const struct tl_logbook *logbook = &span->account.logbook;
    tl_row_add(row,
               TL_CELLS({"logged", NULL, tl_count(logbook->count)},
                        {"logs", "Logged", tl_nested(tl_logbook_list(logbook, spans->analysis))}));
}

static void explain(struct spans *spans, struct tl_kept_span *span, struct tl_result *result)
{
    tl_explanation_say(tl_span_ledger_explain(&spans->ledger, span), result);
    tl_logbook_say(&span->account.logbook, result);
    if (tl_has_trace_id(&span->meaning.ids))
        tl_result_say(result, "Its trace id is {}.", TL_VALUES(trace_id_of(spans, span)));
}

static void say_slow(struct spans *spans, const struct ranked *slow, struct tl_result *result)
{
    struct tl_kept_span *span = slow->span;
    tl_result_say(
        result, "{} at {} took {}, against a median of {}{}{}",
        TL_VALUES(tl_words(span->name), tl_analysis_moment(spans->analysis, span->period.from_ns),
                  tl_duration(duration_of(span)), slow->median,
                  tl_words(span->start->payload_size ? ": " : "."), tl_fields(span->start)));
    explain(spans, span, result);
}

static void say_open_request(struct spans *spans, struct tl_kept_span *span, bool hangs,
                             struct tl_result *result)
{
    tl_result_say(result, "{} came at {}, and was still open after {}, when the trace ended.",
                  TL_VALUES(tl_words(span->meaning.path ? span->meaning.path : span->name),
                            tl_analysis_moment(spans->analysis, span->period.from_ns),
                            tl_duration(duration_of(span))));
    if (!hangs)
        tl_result_say(result,
                      "It either hangs or streams its response; the trace cannot tell which.", NULL,
                      0);
    explain(spans, span, result);
}

/* The request may be NULL. One that is known to hang comes before those that the trace lacks. */
static void say_open(struct spans *spans, struct tl_kept_span *request, bool hangs,
                     struct tl_result *result)
{
    if (hangs)
        say_open_request(spans, request, true, result);
    tl_unseen_say_earlier(&spans->unseen, result);
    if (request && !hangs)
        say_open_request(spans, request, false, result);
}

/* Whatever is under way when a recording stops is unfinished, so one is explained only if it had
 * already lasted longer than the slowest that ended. */
static void say_unfinished(struct spans *spans, struct tl_result *result)
{
    const struct ranked *first = spans->unfinished.items;
    struct tl_kept_span *span = first->span;
    if (is_open_stream(span)) {
        tl_result_say(
            result,
            "{} span{} never ended. {} had been streaming for {}, unless its client had left.",
            TL_VALUES(tl_count(spans->unfinished_work), tl_plural(spans->unfinished_work),
                      tl_words(span->meaning.path), tl_duration(duration_of(span))));
        return;
    }
    tl_result_say(
        result, "{} span{} never ended. {} at {} had lasted {}{}{}",
        TL_VALUES(tl_count(spans->unfinished_work), tl_plural(spans->unfinished_work),
                  tl_words(span->name), tl_analysis_moment(spans->analysis, span->period.from_ns),
                  tl_duration(duration_of(span)), tl_words(span->start->payload_size ? ": " : "."),
                  tl_fields(span->start)));
    if (!spans->slowest.count || first->rank > spans->slowest.items[0].rank)
        explain(spans, span, result);
}

/* A listener has an accept under way at both ends of any recording, which is no news. Spans that
 * never ended have a finding of their own. */
static void say_counts(struct spans *spans, struct tl_result *result, uint64_t paired)
{
    uint64_t unpaired = 0;
    for (size_t i = 0; i < spans->groups.all.count; i++) {
        const struct tl_span_group *group = &spans->groups.all.items[i];
        unpaired += group->is_idle ? 0 : group->starts - group->unfinished + group->stops;
    }
    tl_result_say(
        result, unpaired ? "{} span{}, and {} event{} without a partner." : "{} span{}.",
        TL_VALUES(tl_count(paired), tl_plural(paired), tl_count(unpaired), tl_plural(unpaired)));
    for (size_t i = 0; i < spans->groups.all.count && !spans->has_flowing_ids; i++) {
        const struct tl_span_group *kind = &spans->groups.all.items[i];
        if (kind->has_stray_by_thread && kind->starts &&
            kind->stops * 10 > kind->durations.total.count) {
            tl_result_say(result,
                          "{} seems to move between threads without activity ids, so its times are "
                          "doubtful; in .NET, '--profile spans' turns those on.",
                          TL_VALUES(tl_words(kind->name)));
            break;
        }
    }
}

/* A request has no route until it ends. Of those that fit its path, the slowest is taken. */
static struct tl_norm norm_of_path(const struct spans *spans, const char *path)
{
    struct tl_norm slowest = {0};
    for (size_t i = 0; path && i < spans->slowest.count; i++) {
        const struct ranked *ended = &spans->slowest.items[i];
        if (ended->usual.median_ns > slowest.median_ns && tl_route_fits(ended->span->name, path))
            slowest = ended->usual;
    }
    return slowest;
}

/* Whatever it has sent so far, a request hangs if a query or a call of its own does. */
static bool awaits_overdue_call(const struct spans *spans, const struct tl_kept_span *request)
{
    for (size_t i = 0; i < spans->unfinished.count; i++) {
        const struct tl_kept_span *span = spans->unfinished.items[i].span;
        if (span->parent_id == request->id && span->meaning.role == TL_SPAN_CLIENT &&
            tl_span_is_overdue(span))
            return true;
    }
    return false;
}

/* Among many connections, a stream can be missed. Another of the same path then shows what it is.
 */
static bool has_streaming_path(const struct spans *spans, const struct tl_kept_span *request)
{
    for (size_t i = 0; request->meaning.path && i < spans->unfinished.count; i++) {
        const struct tl_span_meaning *other = &spans->unfinished.items[i].span->meaning;
        if (other->is_stream && other->path && strcmp(other->path, request->meaning.path) == 0)
            return true;
    }
    return false;
}

/* Returns the first request that hangs, or else the first that would if it were known to be no
 * stream, or NULL. Only a request of ASP.NET Core, which has a path, can be a stream. */
static struct tl_kept_span *find_open_too_long(const struct spans *spans, bool *hangs)
{
    struct tl_kept_span *doubtful = NULL;
    for (size_t i = 0; i < spans->unfinished.count; i++) {
        struct tl_kept_span *span = spans->unfinished.items[i].span;
        if (!tl_is_request(span) || !tl_span_is_overdue(span))
            continue;
        bool streams = has_streaming_path(spans, span);
        bool may_stream = (streams || (span->meaning.path && !span->meaning.is_unanswered)) &&
                          !awaits_overdue_call(spans, span);
        struct tl_norm usual = norm_of_path(spans, span->meaning.path);
        if ((*hangs = tl_request_is_slow(duration_of(span), may_stream, usual)))
            return span;
        if (!doubtful && !streams && tl_request_is_slow(duration_of(span), false, usual))
            doubtful = span;
    }
    return doubtful;
}

static bool is_slow(const struct ranked *ranked)
{
    const struct tl_kept_span *span = ranked->span;
    return tl_is_request(span)
               ? tl_request_is_slow(duration_of(span), span->meaning.is_stream, ranked->usual)
               : tl_span_is_outlier(duration_of(span), ranked->usual);
}

/* Returns the span that the findings explain, or NULL, and sets its incident if it has one. A span
 * that is no request counts only if it ranks first, since a request is the measure of its parts. */
static const struct ranked *find_slow(const struct spans *spans, enum tl_incident *incident)
{
    const struct ranked *first = spans->slowest.items;
    if (!spans->slowest.count || first->span->meaning.is_idle)
        return NULL;
    for (const struct ranked *each = first; each < first + spans->slowest.count; each++) {
        const struct tl_kept_span *span = each->span;
        if (tl_request_has_repeats(span))
            *incident = TL_INCIDENT_REPEATED_CALLS;
        else if ((tl_is_request(span) || each == first) && is_slow(each))
            *incident = TL_INCIDENT_SLOW_SPAN;
        if (*incident)
            return each;
    }
    return first;
}

/* The gravest incident comes first. Without one, whatever may be hanging does, and then the counts.
 * The slowest span is left out beside an incident that it has no part in. */
static void say(struct spans *spans, struct tl_result *result, uint64_t paired)
{
    const struct ranked *slow = find_slow(spans, &result->incident);
    bool is_slow_incident = result->incident;
    bool hangs = false;
    struct tl_kept_span *open = find_open_too_long(spans, &hangs);
    bool is_failing = tl_statuses_are_incident(&spans->statuses);
    if (hangs || tl_unseen_hangs(&spans->unseen))
        result->incident = TL_INCIDENT_HANGING_REQUEST;
    else if (is_failing)
        result->incident = TL_INCIDENT_FAILING_REQUESTS;
    bool open_leads = !result->incident || result->incident == TL_INCIDENT_HANGING_REQUEST;
    if (open_leads)
        say_open(spans, open, hangs, result);
    if (!result->incident)
        say_counts(spans, result, paired);
    if (is_failing)
        tl_statuses_say(&spans->statuses, result);
    if (slow && (is_slow_incident || !result->incident))
        say_slow(spans, slow, result);
    if (!is_failing)
        tl_statuses_say(&spans->statuses, result);
    if (!open_leads)
        say_open(spans, open, hangs, result);
    if (result->incident)
        say_counts(spans, result, paired);
    if (open && spans->unfinished_work > 1)
        tl_result_say(result, "In all, {} spans never ended.",
                      TL_VALUES(tl_count(spans->unfinished_work)));
    if (!open && spans->unfinished.count && !spans->unfinished.items[0].span->meaning.is_idle)
        say_unfinished(spans, result);
    tl_unseen_say_displaced(&spans->unseen, spans->analysis, result);
}

static void list(struct spans *spans, struct tl_result *result)
{
    static const struct tl_breakdown_form form = {TL_VALUE_DURATION, "total_ms", "Total", "count",
                                                  .count_heading = "Spans"};
    tl_span_groups_list(&spans->groups, result);
    tl_statuses_finish(&spans->statuses, spans->analysis, result);
    tl_result_list(result, (struct tl_listing){"slowest", "The slowest for their kind", "id",
                                               spans->slowest.count, make_span_row, spans,
                                               .items = spans->slowest.items});
    tl_result_list(result, (struct tl_listing){"unfinished", "Spans that never ended", "id",
                                               spans->unfinished.count, make_span_row, spans,
                                               .items = spans->unfinished.items});
    tl_breakdown_list(&spans->breakdown, &form, spans->analysis, result);
}

static void finish(void *state, struct tl_result *result)
{
    struct spans *spans = state;
    rank(spans);
    uint64_t paired = 0;
    uint64_t unpaired = 0;
    for (size_t i = 0; i < spans->groups.all.count; i++) {
        paired += spans->groups.all.items[i].durations.total.count;
        unpaired += spans->groups.all.items[i].starts + spans->groups.all.items[i].stops;
    }
    tl_row_add(&result->figures,
               TL_CELLS({"spans", NULL, tl_count(paired)}, {"unpaired", NULL, tl_count(unpaired)},
                        {"unfinished_spans", NULL, tl_count(spans->unfinished_count)}));
    bool has_unseen = tl_unseen_finish(&spans->unseen, result);
    list(spans, result);
    result->is_present = paired || unpaired || spans->unfinished_count || has_unseen;
    if (result->is_present)
        say(spans, result, paired);
    tl_startup_finish(&spans->startup, spans->analysis, result);
    result->is_present |= spans->startup.ready_ns != 0;
}

static void free_state(void *state)
{
    struct spans *spans = state;
    for (size_t i = 0; i < spans->by_kind.count; i++)
        tl_histogram_free(&spans->by_kind.items[i]);
    TL_VECTOR_FREE(&spans->by_kind);
    tl_span_groups_free(&spans->groups);
    TL_VECTOR_FREE(&spans->slowest);
    TL_VECTOR_FREE(&spans->unfinished);
    tl_span_ledger_free(&spans->ledger);
    tl_breakdown_free(&spans->breakdown);
    tl_statuses_free(&spans->statuses);
    tl_unseen_free(&spans->unseen);
    tl_startup_free(&spans->startup);
}

const struct tl_topic tl_topic_spans = {
    .name = "spans",
    .subject = "Start and Stop events",
    .listens_to = TL_LEDGER_FACTS | TL_UNSEEN_FACTS | TL_BIT(TL_FACT_BEGINNING) |
                  TL_BIT(TL_FACT_READY) | TL_BIT(TL_FACT_STRAY_STOP),
    .timeline = TL_BIT(TL_FACT_SPAN),
    .state_size = sizeof(struct spans),
    .take = take,
    .finish = finish,
    .free = free_state,
};

#include "export/text/report.h"

#include "export/escape.h"
#include "export/text/columns.h"
#include "export/text/listing.h"
#include "export/text/paragraph.h"
#include "export/text/sentences.h"
#include "export/units.h"

enum {
    TOPIC_WIDTH = 12, /* of the margin in which the overview names each topic */
    INDENT = 2,
    MOST_EVENT_TYPES = 5
};

static bool is_asked_for(const struct tl_listing *listing, const struct tl_view *view)
{
    return view->by ? listing->by && strcmp(listing->by, view->by) == 0 : !listing->is_on_request;
}

static void put_topic(struct tl_bytes *out, const struct tl_analysis *analysis,
                      const struct tl_view *view)
{
    const struct tl_result *result = &analysis->results[view->topic];
    tl_bytes_u8(out, '\n');
    if (!result->is_present) {
        struct tl_bytes text = {0};
        tl_put_missing_topic(&text, analysis, (enum tl_topic_id)view->topic);
        tl_move_paragraph(out, "", 0, &text);
        return;
    }
    tl_put_sentences(out, result->findings, "", 0);
    tl_put_sentences(out, result->notes, "", 0);
    tl_put_figures(out, &result->figures);
    for (const struct tl_listing *listing = result->listings; listing; listing = listing->next)
        if (listing->count && is_asked_for(listing, view)) {
            tl_bytes_printf(out, "\n%s\n", listing->title);
            tl_put_listing(out, listing, view->row_limit);
        }
}

/* Lists the commonest event types, for a trace in which no topic found anything. */
static void put_commonest(struct tl_bytes *out, const struct tl_stats *stats)
{
    struct tl_columns columns = {.alignments = "lrl"};
    size_t count = TL_MIN(stats->types.count, MOST_EVENT_TYPES);
    for (size_t i = 0; i < count; i++) {
        const struct tl_schema_count *type = &stats->types.items[i];
        tl_columns_addf(&columns, "%-*s", TOPIC_WIDTH - INDENT, i ? "" : "commonest");
        tl_columns_add(&columns, tl_format_count(type->count).text);
        tl_columns_addf(&columns, "%s/%s", type->schema->provider, type->schema->name);
    }
    if (count)
        tl_bytes_u8(out, '\n');
    tl_columns_finish(&columns, out);
}

/* Then no process gave events of its own, and asking an attached one for more would add nothing. */
static bool is_only_from_outside(const struct tl_analysis *analysis)
{
    uint32_t count = tl_processes_count(analysis->facts.info->processes);
    bool is_any_observed = false;
    for (uint32_t i = 0; i < count; i++) {
        const struct tl_process *process = tl_facts_process(&analysis->facts, i);
        if (process->selection)
            return false;
        is_any_observed |= process->observes_cpu && process->observes_waits;
    }
    return is_any_observed;
}

/* Lists the topics that the trace has nothing on, of those that were recorded or of the rest. */
static void put_absent(struct tl_bytes *out, const struct tl_analysis *analysis, bool was_recorded)
{
    struct tl_bytes names = {0};
    for (enum tl_topic_id id = 0; id < TL_TOPIC_COUNT; id++)
        if (!analysis->results[id].is_present &&
            tl_topic_was_recorded(analysis, id) == was_recorded)
            tl_bytes_printf(&names, "%s%s",
                            !names.size    ? ""
                            : was_recorded ? ", "
                                           : ",",
                            tl_topics[id]->name);
    if (names.size && was_recorded)
        tl_bytes_printf(out, "Asked for, but without events: %s.\n", tl_bytes_string(&names));
    else if (names.size && is_only_from_outside(analysis))
        tl_bytes_printf(out, "Other topics need a program's own events, or the hooks of "
                             "'tapline run --profile NAME'.\n");
    else if (names.size)
        tl_bytes_printf(out, "For the other topics, record with '--profile %s'.\n",
                        tl_bytes_string(&names));
    out->failed |= names.failed;
    tl_bytes_free(&names);
}

static void put_overview(struct tl_bytes *out, const struct tl_analysis *analysis)
{
    const char *first = NULL;
    for (size_t i = 0; i < TL_TOPIC_COUNT; i++) {
        const char *name = tl_topics[analysis->order[i]]->name;
        const struct tl_result *result = &analysis->results[analysis->order[i]];
        if (result->is_present && result->findings) {
            first = first ? first : name;
            tl_bytes_u8(out, '\n');
            if (result->incident)
                tl_bytes_printf(out, "%-*sIncident: %s.\n", TOPIC_WIDTH, name,
                                tl_incident_name(result->incident));
            tl_put_sentences(out, result->findings, result->incident ? "" : name, TOPIC_WIDTH);
        }
    }
    if (!first)
        put_commonest(out, &analysis->stats);
    tl_bytes_u8(out, '\n');
    put_absent(out, analysis, true);
    put_absent(out, analysis, false);
    if (first)
        tl_bytes_printf(out, "Name a topic for its details, as in 'tapline report %s'.\n", first);
}

void tl_put_report_text(struct tl_bytes *out, const struct tl_analysis *analysis,
                        const struct tl_view *view)
{
    struct tl_bytes text = {0};
    tl_put_warnings(&text, analysis);
    tl_move_paragraph(out, "", 0, &text);
    tl_put_reason(&text, analysis);
    tl_move_paragraph(out, "", 0, &text);
    if (view->topic == TL_OVERVIEW && analysis->facts.command_line) {
        tl_put_printable(out, analysis->facts.command_line);
        tl_bytes_u8(out, '\n');
    }
    tl_put_scope(out, analysis);
    tl_bytes_u8(out, '\n');
    if (view->topic == TL_OVERVIEW)
        put_overview(out, analysis);
    else
        put_topic(out, analysis, view);
}

#include "export/otlp/export.h"

#include "analysis/spans/ledger.h"
#include "base/error.h"
#include "export/otlp/lineage.h"
#include "export/otlp/logs.h"
#include "export/otlp/metrics.h"
#include "export/otlp/spans.h"
#include "facts/counter_events.h"

#include <errno.h>
#include <stdlib.h>

/* Samples and sums of short waits are stated up to about a second after the time that they cover.
 */
#define EXPLAINING_DELAY_NS (2 * TL_SECOND)

/* For how long a slow span waits for a list of .NET's methods that is on its way. */
#define NAMES_PATIENCE_NS (15 * TL_SECOND)

/* For how long live records wait for their request to state its ids. */
#define REQUEST_PATIENCE_NS (30 * TL_SECOND)

enum {
    MOST_HELD = 16384, /* slow spans; beyond either limit, the oldest are explained early */
    MOST_HELD_BYTES = 16 << 20
};

struct slow_span {
    struct tl_held_span held;
    struct tl_otlp_place place;
    struct tl_otlp_record record;
    uint8_t body[];
};

struct tl_otlp_export {
    struct tl_analysis *analysis;
    struct tl_otlp_client *client;
    struct tl_span_ledger ledger;
    struct tl_otlp_lineage lineage;
    struct tl_otlp_metrics metrics;
    struct tl_otlp_batch batches[TL_OTLP_SIGNALS];
    size_t held_count;
    size_t held_bytes;
    uint64_t ceded_after_ns;
    bool lacks_utc;

    /* For the message that is being made. */
    struct tl_bytes body;
    struct tl_arena scratch;
};

static bool is_sent(const struct tl_otlp_export *export, enum tl_otlp_signal signal)
{
    return export->client->channels[signal] && !export->lacks_utc;
}

/* Returns the message that has been made, which lasts until the next is begun. */
static struct tl_otlp_record take_message(struct tl_otlp_export *export,
                                          struct tl_otlp_record record)
{
    tl_analysis_check(export->analysis, !export->body.failed && !export->scratch.failed);
    record.body = export->body.data;
    record.size = export->body.size;
    export->body.size = 0;
    tl_arena_clear(&export->scratch);
    return record;
}

static void deliver(struct tl_otlp_export *export, struct tl_otlp_place place,
                    struct tl_otlp_record record)
{
    if (export->analysis->facts.failed)
        tl_otlp_place_release(place);
    else
        tl_otlp_lineage_deliver(&export->lineage, place, record);
}

static struct slow_span *oldest_slow(const struct tl_otlp_export *export)
{
    return TL_CONTAINER_OF(export->ledger.oldest_held, struct slow_span, held);
}

/* The caller has dealt with its place. */
static void forget_oldest(struct tl_otlp_export *export)
{
    struct slow_span *slow = oldest_slow(export);
    tl_span_ledger_release(&export->ledger);
    export->held_count--;
    export->held_bytes -= slow->record.size;
    free(slow);
}

static void explain_oldest(struct tl_otlp_export *export)
{
    struct slow_span *slow = oldest_slow(export);
    const struct tl_explanation *explanation = tl_span_ledger_explain_held(&export->ledger);
    tl_bytes_append(&export->body, slow->body, slow->record.size);
    if (tl_analysis_check(export->analysis, explanation))
        tl_otlp_put_explanation(&export->body, &export->scratch, explanation, &slow->held.account);
    deliver(export, slow->place, take_message(export, slow->record));
    tl_arena_clear(&export->analysis->arena);
    forget_oldest(export);
}

/* Code may have got its name since the last time. */
static void prepare_to_explain(struct tl_otlp_export *export)
{
    tl_span_ledger_catch_up(&export->ledger);
    tl_stacks_rename_unknown(&export->analysis->facts.stacks);
}

static void keep_within_bounds(struct tl_otlp_export *export)
{
    if (export->held_count < MOST_HELD && export->held_bytes < MOST_HELD_BYTES)
        return;
    prepare_to_explain(export);
    while (export->held_count > MOST_HELD / 2 || export->held_bytes > MOST_HELD_BYTES / 2)
        explain_oldest(export);
}

static bool is_slow(const struct tl_otlp_export *export, const struct tl_fact *fact)
{
    return fact->end_ns - fact->start_ns >= export->client->settings.slow_ns &&
           !fact->span->meaning.is_idle;
}

static void send_span(struct tl_otlp_export *export, const struct tl_fact *fact,
                      struct tl_otlp_place place)
{
    tl_otlp_put_span(&export->body, &export->scratch, export->analysis, fact);
    struct tl_otlp_record record =
        take_message(export, (struct tl_otlp_record){TL_OTLP_TRACES, fact->process,
                                                     .scope = fact->span->start.schema->provider});
    struct slow_span *slow = is_slow(export, fact) && !export->analysis->facts.failed
                                 ? malloc(sizeof *slow + record.size)
                                 : NULL;
    if (slow)
        tl_span_ledger_hold(&export->ledger, fact, &slow->held);
    else
        tl_span_ledger_end(&export->ledger, fact, false);
    if (!slow) {
        deliver(export, place, record);
        return;
    }
    slow->place = place;
    slow->record = record;
    memcpy(slow->body, record.body, record.size);
    export->held_count++;
    export->held_bytes += record.size;
    keep_within_bounds(export);
}

static struct tl_otlp_place end_in_lineage(struct tl_otlp_export *export,
                                           const struct tl_fact *fact)
{
    struct tl_otlp_lineage *lineage = &export->lineage;
    bool was_silent = lineage->is_silent;
    bool is_ceded = !fact->ending.stop && fact->start_ns > export->ceded_after_ns;
    lineage->is_silent |= is_ceded;
    struct tl_otlp_place place = tl_otlp_lineage_end(lineage, fact->span);
    lineage->is_silent = was_silent;
    if (!is_ceded)
        return place;
    tl_otlp_place_release(place);
    return (struct tl_otlp_place){.is_ours = false};
}

static void take_span(void *context, const struct tl_fact *fact)
{
    struct tl_otlp_export *export = context;
    struct tl_otlp_place place = end_in_lineage(export, fact);
    bool is_wanted =
        is_sent(export, TL_OTLP_TRACES) && tl_analysis_includes_span(export->analysis, fact);
    bool is_unpaired = fact->ending.outcome == TL_SPAN_UNPAIRED;
    if (is_wanted && is_unpaired && place.is_ours)
        export->client->unpaired_spans++;
    if (is_wanted && !is_unpaired && (place.is_ours || place.request)) {
        send_span(export, fact, place);
        return;
    }
    tl_span_ledger_end(&export->ledger, fact, false);
    tl_otlp_place_release(place);
}

static void take_for_ledger(void *context, const struct tl_fact *fact)
{
    struct tl_otlp_export *export = context;
    if (fact->kind == TL_FACT_SPAN_START) {
        tl_otlp_lineage_start(&export->lineage, fact->span);
        tl_span_ledger_start(&export->ledger, fact);
    } else {
        tl_span_ledger_take(&export->ledger, fact);
    }
}

static void take_log(void *context, const struct tl_fact *fact)
{
    struct tl_otlp_export *export = context;
    if (!is_sent(export, TL_OTLP_LOGS) || !tl_analysis_includes(export->analysis, fact))
        return;
    tl_otlp_put_log(&export->body, &export->scratch, export->analysis, fact);
    deliver(export, tl_otlp_lineage_place(&export->lineage, fact->span),
            take_message(
                export, (struct tl_otlp_record){TL_OTLP_LOGS, fact->process, .scope = fact->name}));
}

static void take_counter(void *context, const struct tl_fact *fact)
{
    struct tl_otlp_export *export = context;
    if (!is_sent(export, TL_OTLP_METRICS) || export->lineage.is_silent ||
        !tl_analysis_includes(export->analysis, fact))
        return;
    tl_otlp_put_metric(&export->body, &export->scratch, &export->metrics, export->analysis, fact);
    deliver(export, tl_otlp_lineage_place(&export->lineage, NULL),
            take_message(export, (struct tl_otlp_record){TL_OTLP_METRICS, fact->process,
                                                         .scope = fact->counter->provider}));
}

static void take_beginning(void *context, const struct tl_fact *fact)
{
    (void)fact;
    struct tl_otlp_export *export = context;
    export->lacks_utc = !export->analysis->facts.info->start_utc_ns;
}

struct tl_otlp_export *tl_otlp_export_open(struct tl_analysis *analysis,
                                           struct tl_otlp_client *client)
{
    struct tl_otlp_export *export = malloc(sizeof *export);
    if (!export)
        return NULL;
    struct tl_facts *facts = &analysis->facts;
    client->has_exported = true;
    *export = (struct tl_otlp_export){.analysis = analysis,
                                      .client = client,
                                      .ledger.settler.analysis = analysis,
                                      .lineage = {.facts = facts, .batches = export->batches},
                                      .metrics.wants_deltas = client->settings.wants_deltas,
                                      .ceded_after_ns = TL_NEVER};
    for (enum tl_otlp_signal signal = 0; signal < TL_OTLP_SIGNALS; signal++)
        export->batches[signal] = (struct tl_otlp_batch){client, facts, .signal = signal};
    tl_facts_listen(facts, TL_BIT(TL_FACT_BEGINNING), take_beginning, export);
    tl_facts_listen(facts, TL_LEDGER_FACTS & ~(TL_BIT(TL_FACT_SPAN) | TL_BIT(TL_FACT_LOG)),
                    take_for_ledger, export);
    tl_facts_listen(facts, TL_BIT(TL_FACT_SPAN), take_span, export);
    tl_facts_listen(facts, TL_BIT(TL_FACT_LOG), take_log, export);
    tl_facts_listen(facts, TL_BIT(TL_FACT_COUNTER), take_counter, export);
    return export;
}

static void flush_batches(struct tl_otlp_export *export)
{
    for (enum tl_otlp_signal signal = 0; signal < TL_OTLP_SIGNALS; signal++)
        tl_otlp_batch_flush(&export->batches[signal]);
}

int tl_otlp_export_finish(struct tl_otlp_export *export, struct tapline_error *error)
{
    tl_stacks_rename_unknown(&export->analysis->facts.stacks);
    while (export->held_count)
        explain_oldest(export);
    flush_batches(export);
    if (export->analysis->facts.failed)
        return tl_fail_memory(error);
    return export->lacks_utc ? tl_fail(error, -ENODATA,
                                       "the trace does not tell the time of day, which OTLP needs")
                             : 0;
}

void tl_otlp_export_close(struct tl_otlp_export *export)
{
    if (!export)
        return;
    while (export->held_count) {
        tl_otlp_place_release(oldest_slow(export)->place);
        forget_oldest(export);
    }
    tl_span_ledger_free(&export->ledger);
    tl_otlp_lineage_free(&export->lineage);
    tl_otlp_metrics_free(&export->metrics);
    for (enum tl_otlp_signal signal = 0; signal < TL_OTLP_SIGNALS; signal++)
        tl_otlp_batch_free(&export->batches[signal]);
    tl_bytes_free(&export->body);
    tl_arena_free(&export->scratch);
    free(export);
}

static bool is_oldest_due(const struct tl_otlp_export *export, uint64_t delay_ns,
                          uint64_t settled_ns)
{
    return export->held_count && export->ledger.oldest_held->period.to_ns + delay_ns <= settled_ns;
}

void tl_otlp_export_advance(struct tl_otlp_export *export, uint64_t settled_ns, bool awaits_names)
{
    uint64_t delay_ns = awaits_names ? NAMES_PATIENCE_NS : EXPLAINING_DELAY_NS;
    if (is_oldest_due(export, delay_ns, settled_ns))
        prepare_to_explain(export);
    while (is_oldest_due(export, delay_ns, settled_ns))
        explain_oldest(export);
    tl_otlp_lineage_give_up(&export->lineage, settled_ns - TL_MIN(settled_ns, REQUEST_PATIENCE_NS));
    flush_batches(export);
}

void tl_otlp_export_set_silent(struct tl_otlp_export *export, bool is_silent)
{
    export->lineage.is_silent = is_silent;
}

void tl_otlp_export_cede(struct tl_otlp_export *export, uint64_t after_ns)
{
    export->ceded_after_ns = after_ns;
}

struct tl_otlp_open_spans tl_otlp_export_open_spans(const struct tl_otlp_export *export)
{
    struct tl_otlp_open_spans all = {.oldest_start_ns = TL_NEVER};
    for (size_t i = 0; i < export->lineage.open.count; i++) {
        const struct tl_span *span = export->lineage.open.items[i].span;
        if (!span || span->meaning.is_idle)
            continue;
        if (tl_facts_process(&export->analysis->facts, span->start.process_index)->ended_ns)
            all.has_orphans = true;
        else
            all.oldest_start_ns = TL_MIN(all.oldest_start_ns, span->start.time_ns);
    }
    return all;
}

size_t tl_otlp_export_weight(const struct tl_otlp_export *export)
{
    const struct tl_facts *facts = &export->analysis->facts;
    return facts->stacks.numbered.count + facts->threads.count + tl_intern_count(&facts->names) +
           export->metrics.sums.count;
}

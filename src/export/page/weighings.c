#include "export/page/weighings.h"

#include "reader/temporary.h"

#include <errno.h>

#define HEAD_BYTES offsetof(struct tl_stored_weighing, span_ids)

static const struct tl_span_lineage *find_open(const struct tl_weighings *weighings,
                                               struct tl_span_link link)
{
    return link.id && link.slot < weighings->by_slot.count &&
                   weighings->by_slot.items[link.slot].id == link.id
               ? &weighings->by_slot.items[link.slot]
               : NULL;
}

/* A span has a copy of its whole lineage, because its parent may end before it does. */
static bool open_span(struct tl_weighings *weighings, const struct tl_span *span)
{
    if (!TL_VECTOR_EXTEND_TO(&weighings->by_slot, span->slot))
        return false;
    struct tl_span_lineage *open = &weighings->by_slot.items[span->slot];
    struct tl_span_link link = {span->parent_id, span->parent_slot};
    const struct tl_span_lineage *parent = find_open(weighings, link);
    open->id = span->id;
    open->outer.count = 0;
    for (size_t i = 0; parent && i < parent->outer.count; i++)
        if (find_open(weighings, parent->outer.items[i]))
            TL_VECTOR_PUSH(&open->outer, parent->outer.items[i]);
    if (parent && open->outer.count + 1 < TL_MOST_NESTED_SPANS)
        TL_VECTOR_PUSH(&open->outer, link);
    return !open->outer.failed;
}

static void take_span(void *context, const struct tl_fact *fact)
{
    struct tl_weighings *weighings = context;
    if (fact->kind == TL_FACT_SPAN_START)
        weighings->analysis->facts.failed |= !open_span(weighings, fact->span);
    else if (fact->span->slot < weighings->by_slot.count)
        weighings->by_slot.items[fact->span->slot].id = 0;
}

/* As with --span, a fact counts for each span of the lineage that is still open. */
static void list_spans(const struct tl_weighings *weighings, const struct tl_span *span,
                       struct tl_stored_weighing *stored)
{
    stored->span_count = 0;
    if (!span || span->slot >= weighings->by_slot.count)
        return;
    stored->span_ids[stored->span_count++] = span->id;
    const struct tl_span_lineage *open = &weighings->by_slot.items[span->slot];
    for (size_t i = 0; i < open->outer.count; i++)
        if (find_open(weighings, open->outer.items[i]))
            stored->span_ids[stored->span_count++] = open->outer.items[i].id;
}

static void store(struct tl_weighings *weighings, struct tl_stored_weighing *stored,
                  struct tl_period period, uint64_t weight)
{
    if (!weight || weighings->result)
        return;
    stored->period = period;
    stored->weight = weight;
    size_t size = HEAD_BYTES + stored->span_count * sizeof *stored->span_ids;
    if ((!weighings->file && !(weighings->file = tl_temporary_open())) ||
        fwrite(stored, size, 1, weighings->file) != 1)
        weighings->result = -errno;
}

/* The page must cut a weight as --from and --to do. They count the surplus of a sample without a
 * stretch where the sample was taken, so that is stored as an instant of its own. */
static void take_weighing(void *context, const struct tl_weighing *weighing)
{
    struct tl_weighings *weighings = context;
    const struct tl_analysis *analysis = weighings->analysis;
    const struct tl_fact *fact = weighing->fact;
    struct tl_stored_weighing stored; /* not zeroed, since most of it is unused */
    stored.profile = weighing->profile;
    stored.source = weighing->source;
    stored.thread = fact->thread;
    list_spans(weighings, fact->span, &stored);

    uint64_t to_ns = TL_MIN(tl_fact_period(fact).to_ns, analysis->to_ns);
    uint64_t from_ns = TL_MIN(TL_MAX(tl_fact_period(fact).from_ns, analysis->from_ns), to_ns);
    uint64_t spread = weighing->weight;
    if (fact->kind == TL_FACT_SAMPLE && !tl_fact_has_stretch(fact))
        spread = fact->sample.basis == TL_SAMPLE_CYCLES ? 0 : TL_MIN(spread, to_ns - from_ns);
    store(weighings, &stored, (struct tl_period){from_ns, to_ns}, spread);
    store(weighings, &stored, (struct tl_period){to_ns, to_ns}, weighing->weight - spread);
}

void tl_weighings_start(struct tl_weighings *weighings, struct tl_analysis *analysis)
{
    weighings->analysis = analysis;
    analysis->take_weighing = take_weighing;
    analysis->weighing_context = weighings;
    if (analysis->options.topics & TL_BIT(TL_TOPIC_SPANS))
        tl_facts_listen(&analysis->facts, TL_BIT(TL_FACT_SPAN_START) | TL_BIT(TL_FACT_SPAN),
                        take_span, weighings);
}

static bool read_next(FILE *file, struct tl_stored_weighing *stored)
{
    return fread(stored, HEAD_BYTES, 1, file) == 1 && stored->span_count <= TL_MOST_NESTED_SPANS &&
           fread(stored->span_ids, sizeof *stored->span_ids, stored->span_count, file) ==
               stored->span_count;
}

void tl_weighings_replay(struct tl_weighings *weighings, const struct tl_stack_profile *profile,
                         tl_weighing_handler *handle, void *context)
{
    FILE *file = weighings->file;
    if (!file || weighings->result)
        return;
    if (fseek(file, 0, SEEK_SET) != 0) {
        weighings->result = -errno;
        return;
    }
    for (struct tl_stored_weighing stored; read_next(file, &stored);)
        if (stored.profile == profile)
            handle(context, &stored);
    weighings->result = ferror(file) ? -EIO : 0;
}

void tl_weighings_free(struct tl_weighings *weighings)
{
    if (weighings->file)
        fclose(weighings->file);
    for (size_t i = 0; i < weighings->by_slot.count; i++)
        TL_VECTOR_FREE(&weighings->by_slot.items[i].outer);
    TL_VECTOR_FREE(&weighings->by_slot);
}

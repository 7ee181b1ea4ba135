/* Time spent compiling, by method and by tier. A compilation lasts from MethodJittingStarted to the
 * method's load on the same thread. It may run code that starts another, whose time is then not
 * counted twice. */
#include "analysis/tally.h"
#include "analysis/topic.h"

enum {
    JITTING_STARTED = 145,

    TIER_SHIFT = 7, /* within a method's flags */
    TIERS = 8,
    DEEPEST = 8 /* compilations within one another; past that, the outermost is forgotten */
};

static const char *const tier_names[TIERS] = {
    "unknown", "minimal", "optimized",           "tier 0",
    "tier 1",  "OSR",     "tier 0 instrumented", "tier 1 instrumented"};

struct compilation {
    uint64_t method;
    uint64_t start_ns;
    uint64_t nested_ns;
};

struct thread {
    struct compilation open[DEEPEST];
    size_t depth;
};

struct method {
    const char *name;
    const char *tier;
};

struct jit {
    struct tl_analysis *analysis;
    struct tl_records threads;
    struct tl_tally methods;
    struct tl_tally tiers;
    uint64_t code_bytes;
};

static struct thread *thread_of(struct jit *jit, const struct tapline_event *event)
{
    return tl_analysis_record(jit->analysis, &jit->threads, tl_thread_key(event->pid, event->tid),
                              sizeof(struct thread));
}

static void take_start(void *state, const struct tl_picked *picked)
{
    struct thread *thread = thread_of(state, picked->event);
    if (!thread)
        return;
    if (thread->depth == DEEPEST)
        memmove(thread->open, thread->open + 1, --thread->depth * sizeof *thread->open);
    thread->open[thread->depth++] =
        (struct compilation){tl_picked_number(picked, 0), picked->event->time_ns, 0};
}

static void count(struct jit *jit, const struct tl_picked *load, const struct compilation *done)
{
    struct tl_analysis *analysis = jit->analysis;
    struct tl_interval interval = tl_interval_at(TL_INTERVAL_JIT, load->event);
    interval.start_ns = TL_MIN(done->start_ns, interval.end_ns);
    if (!tl_analysis_overlaps(analysis, interval.start_ns, interval.end_ns))
        return;
    const char *scope = tl_analysis_text(analysis, &load->items[3]);
    interval.name = tl_analysis_printf(analysis, "%s%s%s", scope, scope[0] ? "." : "",
                                       tl_analysis_text(analysis, &load->items[4]));
    tl_analysis_tell(analysis, TL_TOPIC_JIT, &interval);

    uint64_t whole_ns = interval.end_ns - interval.start_ns;
    struct tl_amount amount = tl_amount_of(whole_ns - TL_MIN(done->nested_ns, whole_ns));
    struct method method = {interval.name,
                            tier_names[tl_picked_number(load, 2) >> TIER_SHIFT & (TIERS - 1)]};
    jit->code_bytes += tl_picked_number(load, 1);
    analysis->failed |= !tl_tally_add(&jit->methods, &method, sizeof method, amount) ||
                        !tl_tally_add(&jit->tiers, method.tier, strlen(method.tier), amount);
}

/* A compilation that failed, or lost a race with another thread, has no load. */
static void take_load(void *state, const struct tl_picked *picked)
{
    struct thread *thread = thread_of(state, picked->event);
    size_t depth = thread ? thread->depth : 0;
    while (depth && thread->open[depth - 1].method != tl_picked_number(picked, 0))
        depth--;
    if (depth == 0)
        return;
    const struct compilation *done = &thread->open[depth - 1];
    thread->depth = depth - 1;
    if (thread->depth)
        thread->open[thread->depth - 1].nested_ns += picked->event->time_ns - done->start_ns;
    count(state, picked, done);
}

static void on_loss(void *state, const struct tapline_event *loss)
{
    struct thread *thread = thread_of(state, loss);
    if (thread)
        thread->depth = 0;
}

static void list(const struct jit *jit, struct tl_result *result)
{
    uint64_t total = jit->tiers.total.weight;
    struct tl_listing *listing = tl_result_list(result, "by_tier", "By tier");
    TL_EACH_SUM (sum, &jit->tiers)
        tl_listing_add(listing, TL_CELLS({"total_ms", "Time", tl_duration(sum->amount.weight)},
                                         {"percent", "Share", tl_share(sum->amount.weight, total)},
                                         {"compilations", "Count", tl_count(sum->amount.count)},
                                         {"max_ms", "Longest", tl_duration(sum->amount.most)},
                                         {"tier", "Tier", tl_words(sum->key)}));
    listing = tl_result_list(result, "by_method", "By method");
    TL_EACH_SUM (sum, &jit->methods) {
        const struct method *method = sum->key;
        tl_listing_add(listing, TL_CELLS({"total_ms", "Time", tl_duration(sum->amount.weight)},
                                         {"percent", "Share", tl_share(sum->amount.weight, total)},
                                         {"compilations", "Count", tl_count(sum->amount.count)},
                                         {"tier", "Tier", tl_words(method->tier)},
                                         {"method", "Method", tl_words(method->name)}));
    }
}

static void finish(void *state, struct tl_result *result)
{
    struct jit *jit = state;
    tl_tally_sort(&jit->tiers);
    tl_tally_sort(&jit->methods);
    const struct tl_amount *total = &jit->tiers.total;
    tl_result_set_facts(result, TL_CELLS({"compilations", NULL, tl_count(total->count)},
                                         {"total_ms", NULL, tl_duration(total->weight)},
                                         {"code_bytes", NULL, tl_size(jit->code_bytes)}));
    list(jit, result);
    const struct tl_sum *costliest = tl_tally_first(&jit->methods);
    result->is_present = costliest;
    if (!costliest)
        return;
    const struct method *method = costliest->key;
    tl_result_say(result, "{} compilation{} took {} and made {} of code.",
                  TL_VALUES(tl_count(total->count), tl_plural(total->count),
                            tl_duration(total->weight), tl_size(jit->code_bytes)));
    tl_result_say(result, "{} ({}) went to {} ({}).",
                  TL_VALUES(tl_duration(costliest->amount.weight),
                            tl_share(costliest->amount.weight, total->weight),
                            tl_words(method->name), tl_words(method->tier)));
}

static void free_state(void *state)
{
    struct jit *jit = state;
    tl_records_free(&jit->threads);
    tl_tally_free(&jit->methods);
    tl_tally_free(&jit->tiers);
}

static const struct tl_handler handlers[] = {
    {TL_DOTNET_RUNTIME, JITTING_STARTED, take_start, {"MethodID"}},
    {TL_DOTNET_RUNTIME,
     TL_RUNTIME_METHOD_LOAD,
     take_load,
     {"MethodID", "MethodSize", "MethodFlags", "MethodNamespace", "MethodName"}},
    {0}};

const struct tl_topic tl_topic_jit = {
    .state_size = sizeof(struct jit),
    .handlers = handlers,
    .finish = finish,
    .free = free_state,
    .on_loss = on_loss,
};

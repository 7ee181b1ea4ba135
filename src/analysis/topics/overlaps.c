#include "analysis/topics/overlaps.h"

#include "analysis/frames.h"
#include "analysis/tally.h"
#include "analysis/topic.h"
#include "base/scan.h"

#include <stdlib.h>

#define PATH_CHECKSUM_SEED 0x599d99adU

enum {
    RING_SIZE = 1 << 16,
    MOST_STACKS = 256, /* in one span's overlaps; twice as many for its own. Others lose theirs */
    MOST_ROWS = 6,
    MOST_CAUSES = 3,
    LEAST_CAUSE_DIVISOR = 20, /* a cause accounts for at least 5% of its span */

    /* A path is up to 24 digits of four bits, and then a checksum. The digit 0 ends it, and those
     * above PATH_LAST_SHORT say how many bytes of a number follow the current byte. */
    PATH_DIGITS = 24,
    PATH_LAST_SHORT = 0xb
};

/* In the order of how directly each holds up the span. */
enum bearing {
    OWN,      /* it took the span's own time */
    POOL,     /* it may have kept the span's work queued */
    ELSEWHERE /* it concerned other threads */
};

struct entry {
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t horizon_ns; /* the latest end of this one and all before it */
    uint64_t tid;
    const char *name;
    struct tapline_guid activity; /* or zeros */
    uint32_t pid;
    uint32_t stack;
    enum tl_interval_kind kind;
};

struct overlap {
    enum tl_interval_kind kind;
    enum bearing bearing;
    const char *name;
    uint32_t stack;
    const char *site; /* in place of the stack, once there are names */
    struct tl_amount amount;
};

bool tl_activity_is_path(const struct tapline_guid *activity, uint32_t pid)
{
    uint32_t words[4];
    memcpy(words, activity, sizeof words);
    uint32_t checksum = words[0] + words[1] + words[2] + PATH_CHECKSUM_SEED;
    return words[3] == checksum || words[3] == (checksum ^ pid);
}

static unsigned digit_at(const struct tapline_guid *path, size_t index)
{
    return (unsigned)((const uint8_t *)path)[index / 2] >> (index % 2 ? 0 : 4) & 0xfU;
}

static bool is_within_path(const struct tapline_guid *inner, const struct tapline_guid *outer)
{
    size_t length = 0;
    for (unsigned digit; length < PATH_DIGITS && (digit = digit_at(outer, length));)
        length =
            digit <= PATH_LAST_SHORT ? length + 1 : (length / 2 + 1 + digit - PATH_LAST_SHORT) * 2;
    for (size_t i = 0; i < length && i < PATH_DIGITS; i++)
        if (digit_at(inner, i) != digit_at(outer, i))
            return false;
    return true;
}

static enum bearing bearing_of(const struct entry *entry, const struct tl_slow_span *span)
{
    if (entry->kind == TL_INTERVAL_GC_PAUSE || entry->kind == TL_INTERVAL_STARVATION)
        return entry->kind == TL_INTERVAL_GC_PAUSE ? OWN : POOL;
    const struct tapline_event *start = &span->start->event;
    if (start->activity && tl_activity_is_path(start->activity, start->pid))
        return is_within_path(&entry->activity, start->activity) ? OWN : ELSEWHERE;
    if (start->activity && memcmp(start->activity, &entry->activity, sizeof entry->activity) == 0)
        return OWN;
    return entry->tid == start->tid && entry->tid == span->stop->event.tid ? OWN : ELSEWHERE;
}

static bool add_overlap(struct tl_bytes *overlaps, struct overlap more)
{
    TL_EACH_ITEM (struct overlap, each, overlaps)
        if (each->name == more.name && each->stack == more.stack && each->site == more.site &&
            each->bearing == more.bearing) {
            tl_amount_add(&each->amount, more.amount);
            return true;
        }
    size_t room = more.bearing == OWN ? 2 * MOST_STACKS : MOST_STACKS;
    if (more.stack && TL_BYTES_COUNT(overlaps, struct overlap) >= room) {
        more.stack = TL_NO_STACK;
        return add_overlap(overlaps, more);
    }
    tl_bytes_append(overlaps, &more, sizeof more);
    return !overlaps->failed;
}

static bool note_entry(struct tl_slow_span *span, const struct entry *entry)
{
    uint64_t start_ns = TL_MAX(entry->start_ns, span->start->event.time_ns);
    uint64_t end_ns = TL_MIN(entry->end_ns, span->stop->event.time_ns);
    if (entry->pid != span->start->event.pid || start_ns > end_ns)
        return true;
    enum bearing bearing = bearing_of(entry, span);
    if (entry->kind == TL_INTERVAL_SAMPLE && bearing != OWN)
        return true;
    return add_overlap(&span->overlaps,
                       (struct overlap){entry->kind, bearing, entry->name, entry->stack, NULL,
                                        tl_amount_of(end_ns - start_ns)});
}

static struct entry entry_of(const struct tl_interval *interval)
{
    return (struct entry){
        interval->start_ns, interval->end_ns,
        interval->end_ns,   interval->tid,
        interval->name,     interval->activity ? *interval->activity : (struct tapline_guid){0},
        interval->pid,      interval->stack,
        interval->kind};
}

void tl_slow_span_free(struct tl_slow_span *span)
{
    free(span->start);
    free(span->stop);
    tl_bytes_free(&span->overlaps);
    *span = (struct tl_slow_span){0};
}

void tl_history_free(struct tl_history *history)
{
    tl_bytes_free(&history->waits.entries);
    tl_bytes_free(&history->samples.entries);
    tl_bytes_free(&history->others.entries);
}

bool tl_history_add(struct tl_history *history, const struct tl_interval *interval)
{
    struct tl_ring *ring = interval->kind == TL_INTERVAL_WAIT     ? &history->waits
                           : interval->kind == TL_INTERVAL_SAMPLE ? &history->samples
                                                                  : &history->others;
    struct entry *entry = tl_bytes_element(&ring->entries, ring->added % RING_SIZE, sizeof *entry);
    if (entry) {
        *entry = entry_of(interval);
        entry->horizon_ns = ring->horizon_ns = TL_MAX(ring->horizon_ns, entry->end_ns);
        ring->added++;
    }
    return entry;
}

static bool recall_ring(struct tl_slow_span *span, const struct tl_ring *ring)
{
    const struct entry *entries = TL_BYTES_ITEMS(&ring->entries, struct entry);
    for (uint64_t age = 1; age <= ring->added && age <= RING_SIZE; age++) {
        const struct entry *entry = &entries[(ring->added - age) % RING_SIZE];
        if (entry->horizon_ns < span->start->event.time_ns)
            return true;
        if (!note_entry(span, entry))
            return false;
    }
    span->is_partial |= ring->added > RING_SIZE;
    return true;
}

bool tl_slow_span_recall(struct tl_slow_span *span, const struct tl_history *history)
{
    return recall_ring(span, &history->waits) && recall_ring(span, &history->samples) &&
           recall_ring(span, &history->others);
}

bool tl_slow_span_note(struct tl_slow_span *span, const struct tl_interval *interval)
{
    struct entry entry = entry_of(interval);
    return note_entry(span, &entry);
}

static int by_bearing(const void *left, const void *right)
{
    const struct overlap *a = left;
    const struct overlap *b = right;
    int order = tl_order(a->bearing, b->bearing);
    order = order ? order : tl_order(b->amount.weight, a->amount.weight);
    return order ? order : strcmp(a->name, b->name);
}

/* Swaps the stack for its site. Returns false for what explains nothing: another thread's idleness,
 * or a sample of a wait that has an event of its own. */
static bool name_overlap(struct tl_analysis *analysis, struct overlap *overlap)
{
    const struct tl_stack *stack = tl_stacks_name(&analysis->stacks, overlap->stack);
    overlap->site = tl_stack_site(stack);
    overlap->stack = TL_NO_STACK;
    if (overlap->kind == TL_INTERVAL_SAMPLE) {
        bool is_waiting = tl_sample_state(overlap->name, stack) == tl_state_waiting;
        overlap->name = tl_state_running;
        return !is_waiting;
    }
    if (overlap->kind != TL_INTERVAL_WAIT)
        return true;
    const char *kind = tl_wait_kind(overlap->name, stack);
    overlap->name =
        tl_analysis_printf(analysis, "%s wait", kind == tl_wait_idle ? overlap->name : kind);
    return kind != tl_wait_idle || overlap->bearing == OWN;
}

static void say_cause(const struct overlap *cause, uint64_t span_ns, struct tl_result *result)
{
    struct tl_value time = tl_duration(cause->amount.weight);
    struct tl_value share = tl_share(cause->amount.weight, span_ns);
    struct tl_value count = tl_count(cause->amount.count);
    struct tl_value plural = tl_plural(cause->amount.count);
    struct tl_value in = tl_words(cause->site ? " in " : "");
    struct tl_value site = tl_words(cause->site ? cause->site : "");
    if (cause->kind == TL_INTERVAL_SAMPLE)
        tl_result_say(result, "{} ({}) of it went to running{}{}.",
                      TL_VALUES(time, share, in, site));
    else
        tl_result_say(result,
                      cause->kind == TL_INTERVAL_WAIT ? "{} ({}) of it went to {} {}{}{}{}."
                                                      : "{} ({}) of it went to {} {} pause{}.",
                      TL_VALUES(time, share, count, tl_words(cause->name), plural, in, site));
}

static void say_causes(const struct tl_bytes *named, uint64_t span_ns, struct tl_result *result)
{
    size_t said = 0;
    uint64_t distress = 0;
    TL_EACH_ITEM (const struct overlap, each, named) {
        distress += each->bearing == POOL ? each->amount.count : 0;
        if (each->bearing == OWN && each->amount.weight >= span_ns / LEAST_CAUSE_DIVISOR &&
            said++ < MOST_CAUSES)
            say_cause(each, span_ns, result);
    }
    if (distress)
        tl_result_say(result, "Meanwhile the thread pool ran short of workers {} time{}.",
                      TL_VALUES(tl_count(distress), tl_plural(distress)));
}

const struct tl_listing *tl_slow_span_explain(const struct tl_slow_span *span,
                                              struct tl_analysis *analysis,
                                              struct tl_result *result)
{
    static const char *const bearings[] = {
        [OWN] = "this span", [POOL] = "queued work", [ELSEWHERE] = "other threads"};
    uint64_t span_ns = tl_slow_span_duration(span);
    struct tl_bytes named = {0};
    TL_EACH_ITEM (const struct overlap, each, &span->overlaps) {
        struct overlap overlap = *each;
        analysis->failed |= name_overlap(analysis, &overlap) && !add_overlap(&named, overlap);
    }
    tl_items_sort(&named, sizeof(struct overlap), by_bearing);
    struct tl_listing *listing =
        tl_listing_new(&analysis->arena, TL_MAX(MOST_ROWS, analysis->options.row_limit / 2));
    TL_EACH_ITEM (const struct overlap, each, &named)
        tl_listing_add(
            listing,
            TL_CELLS({"overlap_ms", "Overlap",
                      tl_known_if(each->bearing != POOL, tl_duration(each->amount.weight))},
                     {"percent", "Share",
                      tl_known_if(each->bearing == OWN, tl_share(each->amount.weight, span_ns))},
                     {"count", "Count", tl_count(each->amount.count)},
                     {"what", "What", tl_words(each->name)},
                     {"held_up", "Held up", tl_words(bearings[each->bearing])},
                     {"site", "In", tl_words(each->site)}));
    if (result)
        say_causes(&named, span_ns, result);
    tl_bytes_free(&named);
    return listing;
}

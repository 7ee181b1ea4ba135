#include "observe/waits.h"

#define PIECE_NS (TL_OBSERVED_LAG_NS * 3 / 4) /* leaves room for a late flush */
#define LEAST_SINGLE_NS TL_MILLISECOND        /* shorter waits go into sums */
#define LONG_NS (30 * TL_MILLISECOND)         /* longer ones are hardly ever missed */
#define EXAMPLE_LIFE_NS (3 * TL_SECOND)

enum {
    MOST_EXAMPLES = 32,
    MOST_SUMS = MOST_EXAMPLES + 16,
    ESTIMATE_BITS = 12
};

/* How many times longer or shorter a wait may be than the one whose place it borrows. */
#define SHORT_LIKENESS 4.0
#define LONG_LIKENESS 1.5

struct sums {
    size_t count;
    struct tl_stretch items[MOST_SUMS];
};

void tl_waits_free(struct tl_waits *waits)
{
    tl_place_drop(waits->open.place);
    for (size_t i = 0; i < waits->ended.count; i++)
        tl_place_drop(waits->ended.items[i].place);
    for (size_t i = 0; i < waits->examples.count; i++)
        tl_place_drop(waits->examples.items[i].place);
    TL_VECTOR_FREE(&waits->ended);
    TL_VECTOR_FREE(&waits->examples);
}

void tl_waits_begin(struct tl_waits *waits, struct tl_stretch start)
{
    waits->is_open = true;
    waits->opened_ns = start.from_ns;
    waits->open = start;
    tl_place_keep(start.place);
}

void tl_waits_add(struct tl_waits *waits, struct tl_stretch stretch)
{
    if (TL_VECTOR_PUSH(&waits->ended, stretch))
        tl_place_keep(stretch.place);
}

static struct tl_stretch open_until(const struct tl_waits *waits, uint64_t to_ns)
{
    struct tl_stretch stretch = waits->open;
    stretch.to_ns = TL_MAX(to_ns, stretch.from_ns);
    stretch.waited_ns = stretch.to_ns - stretch.from_ns;
    return stretch;
}

struct tl_stretch *tl_waits_end(struct tl_waits *waits, uint64_t to_ns)
{
    if (!waits->is_open)
        return NULL;
    struct tl_stretch stretch = open_until(waits, to_ns);
    stretch.count = 1;
    tl_waits_add(waits, stretch);
    waits->is_open = false;
    tl_place_assign(&waits->open.place, NULL);
    return waits->ended.failed ? NULL : &TL_VECTOR_LAST(&waits->ended);
}

void tl_waits_place(struct tl_waits *waits, struct tl_place *place)
{
    if (waits->is_open && place->since_ns && place != waits->open.place) {
        uint64_t since_ns = TL_MAX(place->since_ns, waits->open.from_ns);
        tl_waits_end(waits, since_ns);
        tl_waits_begin(waits, (struct tl_stretch){.from_ns = since_ns});
    }
    tl_place_assign(&waits->open.place, place);
}

static bool is_sleep_since(const struct tl_stretch *stretch, uint64_t since_ns)
{
    return !stretch->is_queued && stretch->to_ns > since_ns && !(stretch->flags & TL_WAIT_SUMMED);
}

void tl_waits_deduct_queueing(struct tl_waits *waits, uint64_t since_ns, uint64_t queued_ns)
{
    size_t count = waits->ended.count;
    uint64_t slept_ns = 0;
    for (size_t i = 0; i < count; i++)
        if (is_sleep_since(&waits->ended.items[i], since_ns))
            slept_ns += waits->ended.items[i].waited_ns;
    if (!slept_ns || !queued_ns)
        return;

    double share = (double)TL_MIN(queued_ns, slept_ns) / (double)slept_ns;
    for (size_t i = 0; i < count; i++) {
        struct tl_stretch *sleep = &waits->ended.items[i];
        if (!is_sleep_since(sleep, since_ns))
            continue;
        uint64_t part_ns = (uint64_t)((double)sleep->waited_ns * share);
        sleep->waited_ns -= part_ns;
        sleep->to_ns -= part_ns;
        tl_waits_add(waits, (struct tl_stretch){.from_ns = sleep->to_ns,
                                                .to_ns = sleep->to_ns + part_ns,
                                                .waited_ns = part_ns,
                                                .count = 1,
                                                .is_queued = true,
                                                .place = sleep->place});
    }
}

/* A waiter for a Java monitor sleeps for 1, 8, 64 and 512 ms, and then a second at a time. So a
 * sleep's timeout tells what came before it: with 64 ms, two sleeps that were too short to be
 * caught, and with more, one that was. These bounds allow for errors of measurement. */
#define FIRST_SLEEPS_NS (12 * TL_MILLISECOND)
#define THREE_SLEEPS_NS (73 * TL_MILLISECOND)
#define LEAST_FOURTH_TIMEOUT_NS (300 * TL_MILLISECOND)
#define MOST_TIMEOUT_NS (1200 * TL_MILLISECOND)

/* Returns the first of the sleeps among `count` stretches that are of one wait with `last`, which
 * follows them; or NULL. Polling can be far off about a short sleep's length, so there the deadline
 * has to tell when the wait began. */
static const struct tl_stretch *find_first_sleep(const struct tl_stretch *ended, size_t count,
                                                 const struct tl_stretch *last)
{
    uint64_t deadline_ns = last->place->recheck_ns, slept_ns = 0;
    uint64_t timeout_ns = deadline_ns - last->from_ns;
    const struct tl_stretch *first = NULL;
    while (count-- && timeout_ns <= MOST_TIMEOUT_NS) {
        const struct tl_stretch *sleep = &ended[count];
        if (sleep->is_queued)
            continue;
        if (sleep->place && !tl_place_is_same(sleep->place, last->place))
            break;
        bool is_third_or_later = sleep->place && sleep->place->recheck_ns;
        bool is_estimate = sleep->flags & TL_WAIT_SUMMED && !is_third_or_later;
        if (timeout_ns >= LEAST_FOURTH_TIMEOUT_NS) {
            if (!is_estimate && sleep->waited_ns > FIRST_SLEEPS_NS)
                return sleep;
        } else if (is_estimate
                       ? sleep->to_ns + THREE_SLEEPS_NS < deadline_ns
                       : is_third_or_later || (slept_ns += sleep->waited_ns) > FIRST_SLEEPS_NS) {
            break;
        }
        first = sleep;
    }
    return timeout_ns < LEAST_FOURTH_TIMEOUT_NS ? first : NULL;
}

/* Makes one wait of `last` and the earlier sleeps of its wait, with the queueing between them. What
 * it takes in is left without times. `count` stretches had ended before it. */
static void join_rechecks(struct tl_stretch *ended, size_t count, size_t all,
                          struct tl_stretch *last)
{
    if (!last->place || !last->place->recheck_ns || last->is_queued)
        return;
    last->count = TL_MIN(last->count, 1);
    if (last->is_joined || last->flags & (TL_WAIT_CONTINUED | TL_WAIT_BEGAN_EARLIER))
        return;
    const struct tl_stretch *first = find_first_sleep(ended, count, last);
    if (!first || first->from_ns > last->from_ns)
        return;
    uint64_t from_ns = first->from_ns, taken_ns = 0;
    bool was_estimate = last->flags & TL_WAIT_SUMMED;
    last->is_joined = true;
    last->flags = first->flags & (TL_WAIT_CONTINUED | TL_WAIT_BEGAN_EARLIER);
    for (size_t i = 0; i < all; i++) {
        if (&ended[i] == last || ended[i].from_ns < from_ns || ended[i].from_ns >= last->from_ns)
            continue;
        taken_ns += ended[i].waited_ns;
        tl_place_drop(ended[i].place);
        ended[i] = (struct tl_stretch){.is_queued = true};
    }
    last->waited_ns += taken_ns;
    last->from_ns -= TL_MIN(taken_ns, last->from_ns - from_ns);
    if (was_estimate) /* its stretch may be longer than it waited */
        last->from_ns = TL_MAX(last->from_ns, last->to_ns - last->waited_ns);
}

static void join_all_rechecks(struct tl_waits *waits)
{
    struct tl_stretch *ended = waits->ended.items;
    size_t count = waits->ended.count, kept = 0;
    for (size_t i = 0; i < count; i++)
        join_rechecks(ended, i, count, &ended[i]);
    if (waits->is_open)
        join_rechecks(ended, count, count, &waits->open);
    for (size_t i = 0; i < count; i++)
        if (ended[i].to_ns)
            ended[kept++] = ended[i];
    waits->ended.count = kept;
}

static void note_example(struct tl_waits *waits, const struct tl_stretch *stretch)
{
    if (!stretch->place || stretch->is_queued ||
        stretch->flags & (TL_WAIT_CONTINUED | TL_WAIT_BEGAN_EARLIER))
        return;
    size_t slot = waits->example_count % MOST_EXAMPLES;
    if (!TL_VECTOR_EXTEND_TO(&waits->examples, slot))
        return;
    waits->example_count++;
    struct tl_example *example = &waits->examples.items[slot];
    tl_place_assign(&example->place, stretch->place);
    example->to_ns = stretch->to_ns;
    example->length_ns = stretch->flags & TL_WAIT_SUMMED ? 0 : TL_MAX(stretch->waited_ns, 1);
}

/* Returns a number below 1 if the example can stand for the stretch, and the less the better. Waits
 * of equal length have equal chances of being caught, so matching by length adds no bias. Where a
 * length is unknown, the short wait that is nearest in time serves. */
static double unlikeness(const struct tl_example *example, const struct tl_stretch *stretch,
                         unsigned slowdown)
{
    uint64_t life_ns = EXAMPLE_LIFE_NS * slowdown, long_ns = LONG_NS * slowdown;
    uint64_t apart_ns =
        TL_MAX(example->to_ns, stretch->to_ns) - TL_MIN(example->to_ns, stretch->to_ns);
    uint64_t length_ns = TL_MAX(stretch->waited_ns / TL_MAX(stretch->count, 1), 1);
    uint64_t longer_ns = TL_MAX(example->length_ns, length_ns);
    if (apart_ns >= life_ns)
        return 1;
    if (!example->length_ns || stretch->flags & TL_WAIT_SUMMED)
        return longer_ns < long_ns ? (1 + (double)apart_ns / (double)life_ns) / 2 : 1;
    double ratio = (double)longer_ns / (double)TL_MIN(example->length_ns, length_ns);
    bool is_alike = longer_ns < LEAST_SINGLE_NS ||
                    ratio <= (longer_ns < long_ns ? SHORT_LIKENESS : LONG_LIKENESS);
    return is_alike ? (1 - 1 / ratio) / 2 : 1;
}

static void borrow_place(const struct tl_waits *waits, struct tl_stretch *stretch)
{
    struct tl_place *best = NULL;
    double least = 1;
    for (size_t i = 0; i < waits->examples.count; i++) {
        double next = unlikeness(&waits->examples.items[i], stretch, waits->slowdown);
        if (next < least) {
            least = next;
            best = waits->examples.items[i].place;
        }
    }
    if (best) {
        stretch->place = best;
        stretch->flags |= TL_WAIT_SUMMED;
    }
}

static void send_as(const struct tl_wait_destination *destination, const struct tl_stretch *stretch,
                    enum tl_wait_kind kind)
{
    const struct tl_place *cause = stretch->is_queued ? NULL : stretch->place;
    uint64_t least_ns = stretch->flags & TL_WAIT_SUMMED ? stretch->waited_ns : 0;
    struct tl_wait_head head = {.duration_ns = TL_MAX(stretch->to_ns - stretch->from_ns, least_ns),
                                .waited_ns = stretch->waited_ns,
                                .count = stretch->count,
                                .kind = (uint8_t)kind,
                                .flags = stretch->flags,
                                .address = cause ? cause->address : 0,
                                .holder = cause ? cause->holder : 0};
    if (destination->outbox && (stretch->waited_ns || stretch->flags & TL_WAIT_CONTINUED))
        tl_outbox_add_wait(destination->outbox, destination->thread_id, stretch->to_ns, &head,
                           stretch->place);
}

/* A thread that is let go may still have to queue, so the throttled part comes first. The pieces of
 * one long wait are not divided. */
static void send_queued(const struct tl_wait_destination *destination, struct tl_stretch stretch)
{
    stretch.place = stretch.place ? stretch.place : destination->running_place;
    struct tl_period period = {stretch.from_ns,
                               TL_MAX(stretch.to_ns, stretch.from_ns + stretch.waited_ns)};
    uint64_t throttled_ns =
        tl_throttling_claim(destination->throttling, destination->claim, period, stretch.waited_ns);
    if (stretch.flags & TL_WAIT_UNFINISHED &&
        tl_throttling_is_recent(destination->throttling, stretch.from_ns))
        throttled_ns = stretch.waited_ns;
    bool is_piece = stretch.flags & (TL_WAIT_CONTINUED | TL_WAIT_UNFINISHED);
    if (!throttled_ns || throttled_ns >= stretch.waited_ns || is_piece) {
        bool is_throttled = throttled_ns > stretch.waited_ns / 2;
        send_as(destination, &stretch, is_throttled ? TL_WAIT_THROTTLED : TL_WAIT_QUEUED);
        return;
    }
    struct tl_stretch throttled = stretch;
    throttled.waited_ns = throttled_ns;
    throttled.count = 1;
    stretch.waited_ns -= throttled_ns;
    if (!(stretch.flags & TL_WAIT_SUMMED))
        throttled.to_ns = stretch.from_ns = TL_MIN(stretch.from_ns + throttled_ns, stretch.to_ns);
    send_as(destination, &throttled, TL_WAIT_THROTTLED);
    send_as(destination, &stretch, TL_WAIT_QUEUED);
}

static void send(const struct tl_wait_destination *destination, const struct tl_stretch *stretch)
{
    if (stretch->is_queued)
        send_queued(destination, *stretch);
    else
        send_as(destination, stretch, stretch->place ? stretch->place->kind : TL_WAIT_UNKNOWN);
}

/* The value of the last bit that an estimate of that size keeps. */
static uint64_t grain_of(uint64_t value)
{
    uint64_t grain = 1;
    while (value / grain >> ESTIMATE_BITS)
        grain *= 2;
    return grain;
}

/* The last digits of an estimate are noise, and noise does not compress. A slowed observer is one
 * that stays on, so it rounds them away. */
static void send_rounded(const struct tl_waits *waits,
                         const struct tl_wait_destination *destination, struct tl_stretch stretch)
{
    if (waits->slowdown > 1 && stretch.flags == TL_WAIT_SUMMED) {
        uint64_t length_ns = stretch.to_ns - stretch.from_ns, grain = grain_of(stretch.waited_ns);
        stretch.from_ns += length_ns % grain_of(length_ns);
        stretch.waited_ns = (stretch.waited_ns + grain / 2) / grain * grain;
    }
    send(destination, &stretch);
}

/* Returns false if there is no room for another sum. */
static bool add_to_sum(struct sums *sums, const struct tl_stretch *stretch)
{
    for (size_t i = 0; i < sums->count; i++) {
        struct tl_stretch *sum = &sums->items[i];
        if (sum->is_queued == stretch->is_queued && tl_place_is_same(sum->place, stretch->place)) {
            sum->from_ns = TL_MIN(sum->from_ns, stretch->from_ns);
            sum->to_ns = TL_MAX(sum->to_ns, stretch->to_ns);
            sum->waited_ns += stretch->waited_ns;
            sum->count += stretch->count;
            sum->flags = TL_WAIT_SUMMED;
            return true;
        }
    }
    if (sums->count == MOST_SUMS)
        return false;
    sums->items[sums->count++] = *stretch;
    return true;
}

/* A stretch that tells when the thread waited, and for how long, keeps an event of its own. */
static bool belongs_in_sum(const struct tl_stretch *stretch, unsigned slowdown)
{
    if (stretch->flags & ~TL_WAIT_SUMMED)
        return false;
    return stretch->waited_ns < LEAST_SINGLE_NS * slowdown ||
           (stretch->waited_ns < stretch->to_ns - stretch->from_ns && stretch->count > 2);
}

static void send_ended(struct tl_waits *waits, const struct tl_wait_destination *destination,
                       uint64_t cut_ns)
{
    join_all_rechecks(waits);
    struct tl_stretch *ended = waits->ended.items;
    for (size_t i = 0; i < waits->ended.count; i++)
        if (ended[i].to_ns <= cut_ns)
            note_example(waits, &ended[i]);

    struct sums sums;
    sums.count = 0;
    for (size_t i = 0; i < waits->ended.count; i++) {
        struct tl_stretch stretch = ended[i];
        if (stretch.to_ns > cut_ns)
            continue;
        if (!stretch.place && !stretch.is_queued && !(stretch.flags & ~TL_WAIT_SUMMED))
            borrow_place(waits, &stretch);
        if (!belongs_in_sum(&stretch, waits->slowdown) || !add_to_sum(&sums, &stretch))
            send_rounded(waits, destination, stretch);
    }
    for (size_t i = 0; i < sums.count; i++)
        send_rounded(waits, destination, sums.items[i]);

    size_t kept = 0;
    for (size_t i = 0; i < waits->ended.count; i++) {
        if (ended[i].to_ns > cut_ns)
            ended[kept++] = ended[i];
        else
            tl_place_drop(ended[i].place);
    }
    waits->ended.count = kept;
}

static void send_piece(struct tl_waits *waits, const struct tl_wait_destination *destination,
                       uint64_t to_ns)
{
    struct tl_stretch piece = open_until(waits, to_ns);
    piece.count = 0;
    piece.flags |= TL_WAIT_UNFINISHED;
    send(destination, &piece);
    waits->open.from_ns = piece.to_ns;
    waits->open.flags |= TL_WAIT_CONTINUED;
}

/* The pieces of a slowed observer grow with the wait, so that idle threads take little room. */
static uint64_t piece_ns(const struct tl_waits *waits)
{
    uint64_t age_ns = waits->open.from_ns - waits->opened_ns;
    return TL_MAX(TL_MIN(age_ns, PIECE_NS * waits->slowdown), PIECE_NS);
}

void tl_waits_flush(struct tl_waits *waits, const struct tl_wait_destination *destination,
                    uint64_t cut_ns)
{
    if (waits->ended.count)
        send_ended(waits, destination, cut_ns);
    while (waits->is_open && waits->open.from_ns + piece_ns(waits) <= cut_ns)
        send_piece(waits, destination,
                   TL_MIN(cut_ns, waits->open.from_ns + TL_OBSERVED_LAG_NS * waits->slowdown));
}

void tl_waits_finish(struct tl_waits *waits, const struct tl_wait_destination *destination,
                     uint64_t time_ns)
{
    send_ended(waits, destination, TL_NEVER);
    if (waits->is_open)
        send_piece(waits, destination, time_ns);
}

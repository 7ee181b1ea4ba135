/* Where one span's time went.
 *
 * An account gathers the stints in which threads worked for its span. Settling it looks those up in
 * the history, and gives each instant of the span to exactly one cause, the first of these:
 *
 *   1. a GC pause
 *   2. running, if any thread that works for the span is
 *   3. a wait for a lock; or else that of the thread that took up the work last, since the others
 *      are likely to be waiting for that one
 *   4. what a thread did just before it was seen to work for the span, which is only likely to have
 *      been for that
 *   5. awaiting, if no thread is known to work for it; or unseen, if its threads were not watched
 *
 * So the causes add up to the duration, however many threads worked at once. Settling is put off
 * until the span is to be shown or the history is to be cut, so most spans never pay for it. */
#ifndef TL_ANALYSIS_SPANS_ACCOUNT_H
#define TL_ANALYSIS_SPANS_ACCOUNT_H

#include "analysis/spans/descendants.h"
#include "analysis/spans/history.h"
#include "analysis/spans/logbook.h"
#include "analysis/topic.h"

enum tl_cause_kind {
    /* These make up the span's own time. */
    TL_CAUSE_PAUSE,
    TL_CAUSE_RUNNING,
    TL_CAUSE_MANAGED, /* .NET's sampler found the thread in managed code, running or not */
    TL_CAUSE_WAIT,
    TL_CAUSE_LEAD_IN_RUNNING,
    TL_CAUSE_LEAD_IN_WAIT,
    TL_CAUSE_AWAITING,
    TL_CAUSE_UNSEEN,

    /* These only happened meanwhile. */
    TL_CAUSE_DISTRESS,
    TL_CAUSE_OTHER_WAIT
};

static inline bool tl_cause_is_wait(enum tl_cause_kind kind)
{
    return kind == TL_CAUSE_WAIT || kind == TL_CAUSE_LEAD_IN_WAIT || kind == TL_CAUSE_OTHER_WAIT;
}

/* It takes the place of the thread in a tally's key. */
union tl_cause {
    struct {
        uint8_t kind; /* enum tl_cause_kind */
        struct tl_wait_evidence evidence;
    };
    uint32_t word;
};

struct tl_stint {
    uint32_t thread;
    bool is_lead_in; /* see TL_FACT_LEAD_IN */
    struct tl_period period;
};

/* Zeroed and opened, it is empty. */
struct tl_account {
    uint32_t process;
    uint64_t settled_to_ns;
    TL_VECTOR(struct tl_stint) stints; /* that reach beyond that */
    struct tl_tally causes;            /* by name, the stack's number and union tl_cause */
    bool was_suspended;                /* as struct tl_span has it */
    bool is_partial;                   /* some of it was given up for lack of time */
    bool lacks_meanwhile;              /* the same, of what went on beside it */
    bool is_estimated;                 /* some of it comes from sums of short waits */

    struct tl_descendants descendants;
    struct tl_logbook logbook;
};

/* Makes an account, which may have been used before, that of a span that has just started. */
static inline void tl_account_open(struct tl_account *account, const struct tl_fact *start)
{
    if (account->causes.sums.count)
        tl_tally_free(&account->causes);
    account->process = start->process;
    account->settled_to_ns = start->start_ns;
    account->stints.count = 0;
    account->was_suspended = false;
    account->is_partial = account->lacks_meanwhile = account->is_estimated = false;
    tl_descendants_clear(&account->descendants);
    if (account->logbook.count)
        tl_logbook_free(&account->logbook);
}

void tl_account_free(struct tl_account *account);

#endif

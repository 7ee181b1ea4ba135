/* Settles accounts against the history, by the rule in analysis/spans/account.h. */
#ifndef TL_ANALYSIS_SPANS_SETTLE_H
#define TL_ANALYSIS_SPANS_SETTLE_H

#include "analysis/spans/account.h"
#include "base/heap.h"

/* A claim on some of a span's time. Where claims overlap, that of the least rank wins. */
struct tl_claim {
    struct tl_period period;
    uint64_t rank;
    const struct tl_episode *episode; /* NULL for a watched thread that was in no long wait */
    uint32_t thread;
    uint8_t kind; /* enum tl_cause_kind */
    bool has_won; /* at all, so that it counts once however it is split */
    bool is_lead_in;
};

struct tl_portion {
    const struct tl_episode *episode;
    uint64_t weight;
};

typedef TL_VECTOR(struct tl_portion) tl_portions;

/* The time that watched threads won while they were in no long wait, and what it is divided by. */
struct tl_active_time {
    uint64_t won_ns;
    uint64_t summed_ns; /* how much of that the sums of short waits would take, if evenly spread */
    uint64_t sampled_ns;
    tl_portions samples;
    tl_portions sums;
};

/* Zero it and set the first four. */
struct tl_settler {
    struct tl_analysis *analysis;
    const struct tl_history *history;

    /* How many more episodes may be looked at. Spans can nest and overlap without limit, and each
     * must look at all that happened within it. Past the first budget, a span's time counts as
     * unseen; past the second, it lacks some of what other threads waited for. */
    uint64_t budget;
    uint64_t meanwhile_budget;

    TL_VECTOR(struct tl_claim) claims;
    struct tl_heap contenders;
    struct tl_active_time active[2]; /* by `is_lead_in` */
};

void tl_settler_free(struct tl_settler *settler);

/* Settles the account up to that time, and drops the stints that end by then. */
void tl_settle(struct tl_settler *settler, struct tl_account *account, uint64_t to_ns);

#endif

/* Keeps an account for every open span, and the longest spans of each name with theirs.
 *
 * The history that they are settled against is bounded. When it is full, every account is settled
 * as far as the older half reaches, and that half is dropped. So a span of any length is explained
 * in full, and the work grows only in step with the trace. */
#ifndef TL_ANALYSIS_SPANS_LEDGER_H
#define TL_ANALYSIS_SPANS_LEDGER_H

#include "analysis/spans/explanation.h"
#include "analysis/spans/settle.h"
#include "model/open_spans.h"

/* It owns its events and its account. */
struct tl_kept_span {
    const char *name;
    const char *parent_name; /* or NULL */
    uint64_t id;
    uint64_t parent_id;
    uint32_t thread;
    bool is_async;
    struct tl_span_meaning meaning;
    struct tl_period period;
    struct tapline_event *start;
    struct tapline_event *stop; /* NULL if it never ended */
    struct tl_account account;
    const struct tl_explanation *explanation; /* once it has been asked for */
};

/* A span that the ledger's user has chosen to have explained. It lives in that user's memory. */
struct tl_held_span {
    struct tl_held_span *newer;
    bool is_async;
    struct tl_period period;
    struct tl_account account;
};

/* Zeroed, it is empty. */
struct tl_longest_spans {
    TL_VECTOR(struct tl_kept_span) spans; /* in no order */
    struct tl_heap ranks;
};

/* Where a span that stopped was kept. It may since have been displaced. */
struct tl_kept_place {
    uint32_t kind;
    uint32_t index;
};

struct tl_open_account {
    const struct tl_span *span; /* NULL while the slot is free */
    const char *parent_name;
    TL_VECTOR(struct tl_kept_place)
    kept_children;         /* of a request, which is named only at its end */
    uint32_t parent;       /* the slot of its parent while that is open, or 0 */
    uint32_t newest_child; /* the slot of one that is open, or 0 */
    struct tl_slot_links siblings;
    struct tl_account account;
};

struct tl_kept_kind {
    struct tl_longest_spans stopped;
    struct tl_longest_spans unfinished;
};

/* Zeroed and given `settler.analysis`, it is empty. It must not move. */
struct tl_span_ledger {
    struct tl_settler settler;
    struct tl_history history;
    TL_VECTOR(struct tl_open_account) open; /* by the span's slot */
    TL_VECTOR(struct tl_kept_kind) kinds;   /* by the span's kind */
    struct tl_held_span *oldest_held;       /* in order of their ends */
    struct tl_held_span *newest_held;
    size_t open_count;
    uint64_t last_end_ns; /* of any span */
    size_t stint_count;   /* in the open accounts */
    size_t settled_size;  /* of the history and those stints, after they were last settled */
    uint64_t half_ns;     /* when they had grown by half of what they may; or 0 */
};

#define TL_LEDGER_FACTS                                                     \
    (TL_HISTORY_FACTS | TL_BIT(TL_FACT_SPAN_START) | TL_BIT(TL_FACT_WORK) | \
     TL_BIT(TL_FACT_LEAD_IN) | TL_BIT(TL_FACT_SPAN) | TL_BIT(TL_FACT_LOG))

void tl_span_ledger_free(struct tl_span_ledger *ledger);

/* Takes a TL_FACT_SPAN_START. */
void tl_span_ledger_start(struct tl_span_ledger *ledger, const struct tl_fact *fact);

/* Takes a TL_FACT_SPAN. Only with `may_keep` can the span become one of the longest. */
void tl_span_ledger_end(struct tl_span_ledger *ledger, const struct tl_fact *fact, bool may_keep);

/* Takes any other of TL_LEDGER_FACTS. */
void tl_span_ledger_take(struct tl_span_ledger *ledger, const struct tl_fact *fact);

/* Once the trace has been read. Never NULL: if memory runs out, the explanation is an empty one. */
const struct tl_explanation *tl_span_ledger_explain(struct tl_span_ledger *ledger,
                                                    struct tl_kept_span *span);

/* The rest is for a user that chooses spans as they end, and wants none of the longest kept. */

/* Takes a TL_FACT_SPAN in place of tl_span_ledger_end(). `held` gets the span's account, and must
 * stay in place until it has been released. */
void tl_span_ledger_hold(struct tl_span_ledger *ledger, const struct tl_fact *fact,
                         struct tl_held_span *held);

/* Call this before explaining a span while the trace is still being read. */
void tl_span_ledger_catch_up(struct tl_span_ledger *ledger);

/* Explains the oldest held span, without what other threads waited for. NULL if memory ran out. */
const struct tl_explanation *tl_span_ledger_explain_held(struct tl_span_ledger *ledger);

/* Frees the account of the oldest held span, and forgets that span. */
void tl_span_ledger_release(struct tl_span_ledger *ledger);

#endif

/* Limits an analysis to what happened within some spans.
 *
 * Whether a span is chosen may depend on its duration or its Stop's fields. Until that is known,
 * the samples, waits and other facts within it are held back; they are then passed on or dropped.
 */
#ifndef TL_ANALYSIS_SPAN_FOCUS_H
#define TL_ANALYSIS_SPAN_FOCUS_H

#include "analysis/focus.h"

/* The facts of one thread's work, which a choice of spans applies to. */
#define TL_THREAD_WORK_FACTS                                                      \
    (TL_BIT(TL_FACT_SAMPLE) | TL_BIT(TL_FACT_WAIT) | TL_BIT(TL_FACT_CONTENTION) | \
     TL_BIT(TL_FACT_ALLOCATION) | TL_BIT(TL_FACT_EXCEPTION) | TL_BIT(TL_FACT_COMPILATION))

/* What a choice of spans came to. */
struct tl_focus_outcome {
    uint64_t spans;       /* that were chosen */
    uint64_t unplaced_ns; /* of short waits, which cannot be told to lie in one span or another */
    bool has_dropped; /* too much had to be held back, so a chosen span lacks some of its facts */
    bool has_lead_in; /* a chosen span has a TL_FACT_LEAD_IN, whose samples and waits are not passed
                         on */
};

struct tl_span_focus;

/* Starts listening. Whoever asks tl_span_focus_has_ending() must start later. NULL if memory ran
 * out. */
struct tl_span_focus *tl_span_focus_open(const struct tl_focus_choice *choice,
                                         struct tl_facts *facts, struct tl_focus_outcome *outcome);

/* Accepts NULL. */
void tl_span_focus_close(struct tl_span_focus *focus);

/* Like tl_facts_listen(), for any of TL_THREAD_WORK_FACTS that lie within the chosen spans. */
void tl_span_focus_listen(struct tl_span_focus *focus, uint64_t kinds, tl_fact_handler *handler,
                          void *context);

/* While a TL_FACT_SPAN is being emitted: was that span chosen? */
bool tl_span_focus_has_ending(const struct tl_span_focus *focus);

#endif

/* What the trace lacks of a server's requests, as far as its recorder could tell. */
#ifndef TL_ANALYSIS_SPANS_UNSEEN_H
#define TL_ANALYSIS_SPANS_UNSEEN_H

#include "analysis/topic.h"

#define TL_UNSEEN_FACTS (TL_BIT(TL_FACT_EARLIER_CLIENTS) | TL_BIT(TL_FACT_DISPLACEMENT))

/* Zeroed, it is empty. */
struct tl_unseen {
    TL_VECTOR(struct tl_earlier_clients) by_process; /* the latest of each */
    struct tl_earlier_clients earlier;               /* of them all, once finished */
    uint64_t displaced_ns;                           /* the first time, or 0 */
};

void tl_unseen_free(struct tl_unseen *unseen);

/* Takes any of TL_UNSEEN_FACTS. */
void tl_unseen_take(struct tl_unseen *unseen, struct tl_analysis *analysis,
                    const struct tl_fact *fact);

/* Adds the figures, and returns whether there is anything to say. */
bool tl_unseen_finish(struct tl_unseen *unseen, struct tl_result *result);

/* Has a request from before the recording waited for longer than a long poll would? Nothing else
 * tells the two apart, since its route is not known. SignalR's polls end after 90 s. */
static inline bool tl_unseen_hangs(const struct tl_unseen *unseen)
{
    return unseen->earlier.longest_first_ns > 100 * TL_SECOND;
}

/* Each adds a finding, if there is one. */
void tl_unseen_say_earlier(const struct tl_unseen *unseen, struct tl_result *result);
void tl_unseen_say_displaced(const struct tl_unseen *unseen, struct tl_analysis *analysis,
                             struct tl_result *result);

#endif

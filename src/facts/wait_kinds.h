/* The final word on what kind a wait was, which needs the names in its stack. */
#ifndef TL_FACTS_WAIT_KINDS_H
#define TL_FACTS_WAIT_KINDS_H

#include "facts/fact.h"
#include "facts/stacks.h"

/* A wait has none of these if nothing is known, and several if it may be for any one of them. */
enum tl_wait_purpose {
    TL_PURPOSE_WORK = 1,   /* its call waits for work to arrive, or for a thread to end */
    TL_PURPOSE_ANSWER = 2, /* it waits for a peer that it connected to */
    TL_PURPOSE_CLIENT = 4  /* it waits for something else, while a client waits for it */
};

/* What a wait's event says about its kind, in few enough bytes to keep until stacks have names. */
struct tl_wait_evidence {
    uint8_t kind;
    uint8_t purposes; /* enum tl_wait_purpose */
    bool is_in_span;  /* the thread was surely working for a span, so it was not idle */
};

struct tl_wait_evidence tl_wait_evidence_of(const struct tl_fact *wait);

/* Returns one of TL_WAIT_ALL_KINDS. */
uint8_t tl_wait_classify(struct tl_wait_evidence evidence, const struct tl_stack *stack);

/* The same for a wait that is taken not to be idle. */
uint8_t tl_wait_kind_if_held_up(struct tl_wait_evidence evidence, const struct tl_stack *stack);

/* Is a contention of this kind a wait for another thread? Seen from outside, one on a condition
 * variable is so only if its stack shows that it is a runtime's way to wait for a lock or a task.
 */
static inline bool tl_wait_is_blocking(bool is_stated, uint8_t kind)
{
    return is_stated || kind == TL_WAIT_LOCK || kind == TL_WAIT_TASK;
}

/* A word in lower case for any of TL_WAIT_ALL_KINDS. Equal kinds give one pointer. */
const char *tl_wait_label(uint8_t kind);

#endif

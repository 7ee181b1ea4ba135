/* Judges from a TCP connection's counters whether an answer is due on it.
 *
 * The end that connected is taken to ask, and the end that accepted to answer. The kernel tells
 * when data last went each way, but only in ticks of a few milliseconds, and it cannot tell a
 * request from a protocol's own acknowledgement. So there are degrees of certainty. */
#ifndef TL_OBSERVE_EXCHANGE_H
#define TL_OBSERVE_EXCHANGE_H

#include "base/clock.h"
#include "observe/socket_diag.h"

/* In rising order of certainty. */
enum tl_answer_due {
    TL_DUE_NOT,

    /* Both ends spoke within one tick, after an answer had been due. Or the asking end is known
     * to speak again without an answer, as it does in a pipeline, but also for a heartbeat. */
    TL_DUE_PERHAPS,

    /* The asking end spoke last, but right after the other. That is the next of several requests,
     * or an acknowledgement such as HTTP/2 and WebSocket send. */
    TL_DUE_LIKELY,

    /* It spoke last and of its own accord, or it waits to connect or to send. */
    TL_DUE_SURELY
};

/* Zeroed, it is a connection that has not been seen before. */
struct tl_exchange {
    uint8_t due;       /* enum tl_answer_due */
    bool is_held_up;   /* we wait to connect or to send */
    bool is_one_way;   /* the asking end has at some time spoken twice without an answer */
    uint32_t requests; /* counted in segments of data, as is the next */
    uint32_t answers;
    uint32_t bare_acks; /* the segments that came in without data */
    uint64_t asked_ns;  /* when the asking end last spoke */
};

/* Returns what `before` has become, given the counters that the kernel had at `now_ns`. */
struct tl_exchange tl_exchange_update(struct tl_exchange before, bool is_accepted,
                                      const struct tcp_info *info, uint64_t now_ns);

#endif

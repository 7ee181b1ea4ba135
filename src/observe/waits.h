/* Turns the stretches of time that one thread spent off the processor into wait events.
 *
 * Their lengths are measured, by observe/switches.h or observe/ledger.h. Their places are only
 * sampled: a long wait is always caught, and a short one with a chance that grows with its length.
 * One that was not caught borrows the place of a recent one like it, and is flagged as SUMMED. */
#ifndef TL_OBSERVE_WAITS_H
#define TL_OBSERVE_WAITS_H

#include "observe/outbox.h"
#include "observe/throttling.h"

struct tl_stretch {
    uint64_t from_ns;
    uint64_t to_ns;
    uint64_t waited_ns;     /* as in struct tl_wait_head */
    uint32_t count;         /* of the waits that ended in it */
    uint8_t flags;          /* enum tl_wait_flags */
    bool is_queued;         /* for a processor; otherwise the thread slept */
    bool is_joined;         /* it has taken in the earlier sleeps of its wait, if it had any */
    struct tl_place *place; /* or NULL */
};

/* A sleep that was caught. */
struct tl_example {
    struct tl_place *place;
    uint64_t to_ns;
    uint64_t length_ns; /* 0 if it was short, but not measured by itself */
};

/* Zeroed, apart from the first member, it is empty. Running out of memory sets `ended.failed`.
 * Places given to it are borrowed. */
struct tl_waits {
    unsigned slowdown; /* of the observer's looks; at least 1 */
    bool is_open;
    uint64_t opened_ns;
    struct tl_stretch open; /* the part of the present wait that has no event yet */
    TL_VECTOR(struct tl_stretch) ended;
    TL_VECTOR(struct tl_example) examples;
    size_t example_count; /* of all, including those overwritten */
};

/* Where a thread's events go, and what else they need. */
struct tl_wait_destination {
    struct tl_outbox *outbox; /* NULL discards them */
    struct tl_thread_id thread_id;
    const struct tl_throttling *throttling;
    struct tl_throttling_claim *claim;
    struct tl_place *running_place; /* stands in for a queued stretch that has none */
};

void tl_waits_free(struct tl_waits *waits);

/* Opens a wait, of which `from_ns`, `flags`, `is_queued` and `place` count. None may be open. */
void tl_waits_begin(struct tl_waits *waits, struct tl_stretch start);

/* Ends the open wait, if there is one. Returns its stretch, which the caller may adjust at once, or
 * NULL. */
struct tl_stretch *tl_waits_end(struct tl_waits *waits, uint64_t to_ns);

/* Gives the open wait a place. If that took over only at its `since_ns`, a new wait begins then. */
void tl_waits_place(struct tl_waits *waits, struct tl_place *place);

void tl_waits_add(struct tl_waits *waits, struct tl_stretch stretch);

/* The sleeps that ended after `since_ns` were measured until the thread ran again. Makes the last
 * `queued_ns` of them, in all, waits for a processor. */
void tl_waits_deduct_queueing(struct tl_waits *waits, uint64_t since_ns, uint64_t queued_ns);

/* Sends out what ended by `cut_ns`, and a piece of the open wait up to then if one is due. */
void tl_waits_flush(struct tl_waits *waits, const struct tl_wait_destination *destination,
                    uint64_t cut_ns);

/* Sends out everything. A wait that is still open is UNFINISHED. */
void tl_waits_finish(struct tl_waits *waits, const struct tl_wait_destination *destination,
                     uint64_t time_ns);

#endif

/* A place is where a thread was seen: its stack and, if it slept, what it waited for. Events that
 * have yet to be yielded share it, so it counts its references. */
#ifndef TL_OBSERVE_PLACE_H
#define TL_OBSERVE_PLACE_H

#include "observe/cause.h"

struct tl_place {
    uint32_t references;
    enum tl_wait_kind kind;
    uint64_t address;
    uint32_t holder;
    uint32_t depth;
    bool is_of_loop; /* this and the next three are as in struct tl_wait_cause */
    bool is_fleeting;
    uint64_t retry_ns;
    uint64_t recheck_ns;
    uint64_t since_ns; /* when it took over from another in the middle of a sleep, or 0 */
    const char *call;
    const char *object;
    uint64_t frames[];
};

/* Returns the first reference, or NULL if memory ran out. `cause` is NULL for a running thread. */
struct tl_place *tl_place_new(const uint64_t *frames, size_t depth,
                              const struct tl_wait_cause *cause);

/* These all accept NULL, which stands for an unknown place. */
struct tl_place *tl_place_keep(struct tl_place *place);
void tl_place_drop(struct tl_place *place);
void tl_place_assign(struct tl_place **variable, struct tl_place *place);
bool tl_place_is_same(const struct tl_place *a, const struct tl_place *b);

/* Is the cause only a stand-in? The second says whether it can be looked up by now. */
static inline bool tl_place_is_provisional(const struct tl_place *place)
{
    return place && place->retry_ns;
}

static inline bool tl_place_needs_retry(const struct tl_place *place, uint64_t now_ns)
{
    return tl_place_is_provisional(place) && place->retry_ns <= now_ns;
}

#endif

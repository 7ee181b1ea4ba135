/* The ids that a thread's events carry. */
#ifndef TL_TRACER_ACTIVITY_H
#define TL_TRACER_ACTIVITY_H

#include "base/guid.h"
#include "base/short_text.h"
#include "tracer/local.h"

#include <tapline/site.h>

/* The thread's state is odd while it has ids, and never has the same odd value for different ones.
 * So whoever has noted it can tell by one comparison that the ids are the same. */
static inline uint64_t tl_activity_state(void)
{
    return atomic_load_explicit(&tl_local.activity_state, memory_order_relaxed);
}

/* This thread's ids, or NULL. */
static inline const struct tapline_activity *tl_activity_current(void)
{
    return tl_activity_state() & 1 ? &tl_local.activity : NULL;
}

static inline bool tl_activity_is_set(const struct tapline_activity *activity)
{
    return activity && !(tl_guid_is_zero(&activity->id) && tl_guid_is_zero(&activity->related));
}

/* Ids are only ever moved as whole vectors, since a wide load stalls behind two narrow stores. */
typedef uint64_t tl_id_vector __attribute__((vector_size(16)));

/* A struct tapline_activity that can stay in registers. */
struct tl_ids {
    tl_id_vector id;
    tl_id_vector related;
};

static TL_ALWAYS_INLINE struct tl_ids tl_ids_load(const void *activity)
{
    struct tl_ids ids;
    memcpy(&ids.id, activity, sizeof ids.id);
    memcpy(&ids.related, (const uint8_t *)activity + sizeof ids.id, sizeof ids.related);
    return ids;
}

static TL_ALWAYS_INLINE void tl_ids_store(void *activity, struct tl_ids ids)
{
    memcpy(activity, &ids.id, sizeof ids.id);
    memcpy((uint8_t *)activity + sizeof ids.id, &ids.related, sizeof ids.related);
}

static TL_ALWAYS_INLINE bool tl_id_vector_is_zero(tl_id_vector vector)
{
    return tl_all_match((tl_sixteen_bytes)vector == 0);
}

static TL_ALWAYS_INLINE bool tl_ids_equal(struct tl_ids a, struct tl_ids b)
{
    return tl_id_vector_is_zero((a.id ^ b.id) | (a.related ^ b.related));
}

/* Each of these two changes a word of the thread's own in one instruction, which a signal handler
 * cannot split. No other thread looks, so x86 needs no lock prefix, which would cost as much as the
 * rest of a scope. The first returns the old value. */
static TL_ALWAYS_INLINE uint64_t tl_own_word_add(_Atomic uint64_t *word, uint64_t step)
{
#ifdef __x86_64__
    __asm__ volatile("xaddq %0, %1" : "+r"(step), "+m"(*word));
    return step;
#else
    return atomic_fetch_add_explicit(word, step, memory_order_relaxed);
#endif
}

static TL_ALWAYS_INLINE void tl_own_word_make_even(_Atomic uint64_t *word)
{
#ifdef __x86_64__
    __asm__ volatile("andq $-2, %0" : "+m"(*word));
#else
    atomic_fetch_and_explicit(word, ~UINT64_C(1), memory_order_relaxed);
#endif
}

/* Returns the new state. A signal handler that interrupts the copy sees no activity. If it sets one
 * of its own, the state shows that, and the copy starts over. */
static TL_ALWAYS_INLINE uint64_t tl_activity_set_ids(struct tl_ids ids)
{
    const uint64_t step = 3; /* past the odd value that has just been made even */
    uint64_t state;
    do {
        state = tl_activity_state() & ~UINT64_C(1);
        tl_own_word_make_even(&tl_local.activity_state);
        atomic_signal_fence(memory_order_seq_cst);
        tl_ids_store(&tl_local.activity, ids);
        atomic_signal_fence(memory_order_seq_cst);
    } while (TL_UNLIKELY(tl_own_word_add(&tl_local.activity_state, step) != state));
    return state + step;
}

/* NULL and zeros stand for none. A copy that this interrupts still ends with its own ids. */
static TL_ALWAYS_INLINE void tl_activity_set(const struct tapline_activity *activity)
{
    struct tl_ids ids = activity ? tl_ids_load(activity) : (struct tl_ids){{0}, {0}};
    if (tl_id_vector_is_zero(ids.id | ids.related))
        tl_own_word_make_even(&tl_local.activity_state);
    else
        tl_activity_set_ids(ids);
}

/* For a thread that has its `id_suffix`. The first half of an id is a count that only rises. Its
 * lowest three bytes each carry at 16, which leaves it 52 bits. Ids then differ by few distinct
 * bytes, and compress much better. */
static TL_ALWAYS_INLINE tl_id_vector tl_activity_next_id(void)
{
    uint64_t count = tl_own_word_add(&tl_local.id_count, 1);
    if (TL_UNLIKELY(!(~count & 0xf)))
        tl_own_word_add(&tl_local.id_count, ~count & 0xf00     ? 0xf0
                                            : ~count & 0xf0000 ? 0xf0f0
                                                               : 0xf0f0f0);
    return (tl_id_vector){count, tl_local.id_suffix};
}

/* Fills in a new scope of such a thread. Returns the scope's ids, which the caller is to
 * give the thread. */
static TL_ALWAYS_INLINE struct tl_ids tl_scope_begin(struct tapline_scope *scope,
                                                     const struct tapline_probe *stop)
{
    struct tl_ids enclosing = {{0}, {0}};
    if (tl_activity_current())
        enclosing = tl_ids_load(&tl_local.activity);
    struct tl_ids own = {tl_activity_next_id(), enclosing.id};
    scope->stop = stop;
    tl_ids_store(&scope->enclosing, enclosing);
    tl_ids_store(&scope->own, own);
    return own;
}

/* A child must not repeat its parent's ids. */
void tl_activity_after_fork(void);

#endif

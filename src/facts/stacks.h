/* The distinct stacks of a trace. While it is read they are only numbered, since .NET names its
 * code last. Afterwards they can be named.
 *
 * A stack is stored as four bytes for each frame: the number of a place, which is one address in
 * one process while the code there stays the same. */
#ifndef TL_FACTS_STACKS_H
#define TL_FACTS_STACKS_H

#include "base/arena.h"
#include "base/hash_index.h"
#include "base/vector.h"
#include "facts/frame_roles.h"
#include "symbols/symbols.h"

#include <tapline/event.h>

#define TL_NO_STACK 0 /* as a number */

struct tl_code_place {
    uint64_t address;
    uint64_t time_ns; /* of any one event that was there */
    uint32_t process;
    uint32_t era;
    const struct tl_frame *function; /* once it has been named */
    uint32_t roles;                  /* the same: enum tl_frame_role */
};

/* A named stack. Those of the same functions are one object, unless `keeps_places` is set. */
struct tl_stack {
    const struct tl_stacks *table;
    const uint32_t *places; /* leaf first */
    uint32_t depth;         /* 0 for an event without a stack */
    uint32_t index;         /* numbers named stacks from 0 */
    uint32_t own_level;     /* of the innermost frame of the program's own, or else the depth */
    uint32_t inner_roles;   /* those of the frames up to and including that one */
    uint32_t all_roles;
};

struct tl_numbered_stack {
    const uint32_t *places;
    uint32_t depth;
    uint32_t named; /* its named stack's index plus one, once that has been asked for */
};

/* Zeroed and opened, it is empty. It must not move. */
struct tl_stacks {
    bool keeps_places;       /* stacks that differ in any address stay apart, for tl_stack_line() */
    bool failed;             /* memory ran out, and some stack was given as none */
    uint64_t frames_named;   /* so far */
    uint64_t frames_unknown; /* those of them that are only an address */

    struct tl_symbols *symbols;
    TL_VECTOR(struct tl_code_place) places;
    struct tl_hash_index place_index;
    TL_VECTOR(struct tl_numbered_stack) numbered;
    struct tl_hash_index numbered_index;
    TL_VECTOR(const struct tl_stack *) named;
    struct tl_hash_index named_index;
    TL_VECTOR(uint32_t) function_roles; /* by the frame's index; 0 until they are known */
    struct tl_arena arena;
};

/* False if memory ran out. Free it either way. */
bool tl_stacks_open(struct tl_stacks *stacks);
void tl_stacks_free(struct tl_stacks *stacks);

/* Equal stacks of one process get one number. */
uint32_t tl_stacks_number(struct tl_stacks *stacks, const struct tapline_event *event);

/* The rest are for when the whole trace has been read. Stacks last until the table is freed. */
const struct tl_stack *tl_stacks_name(struct tl_stacks *stacks, uint32_t number);

/* For one who names stacks while the trace is still being read: looks again at the frames that had
 * no name. Stacks that were named before must not be used afterwards. */
void tl_stacks_rename_unknown(struct tl_stacks *stacks);

/* The same stack without its `count` innermost frames. */
const struct tl_stack *tl_stacks_trim(struct tl_stacks *stacks, const struct tl_stack *stack,
                                      uint32_t count);

static inline const struct tl_stack *tl_stacks_at(const struct tl_stacks *stacks, uint32_t index)
{
    return stacks->named.items[index];
}

/* Levels count from 0 at the leaf. */
static inline const struct tl_frame *tl_stack_function(const struct tl_stack *stack, uint32_t level)
{
    return stack->table->places.items[stack->places[level]].function;
}

static inline uint32_t tl_stack_roles(const struct tl_stack *stack, uint32_t level)
{
    return stack->table->places.items[stack->places[level]].roles;
}

/* The frame with its source line and inlined calls, as tl_symbols_locate() gives it. This needs
 * `keeps_places`. NULL if memory ran out. */
const struct tl_frame *tl_stack_line(const struct tl_stack *stack, uint32_t level);

/* The same for the innermost frame of a numbered stack that is not empty. It needs no setting. */
const struct tl_frame *tl_stacks_leaf_line(const struct tl_stacks *stacks, uint32_t number);

/* Returns the level of the program's next own frame from `level` outward, or else the depth. */
uint32_t tl_stack_next_own(const struct tl_stack *stack, uint32_t level);

/* A stack's site is the program's innermost function or, failing that, the innermost that does
 * more than wait. NULL for an empty stack. */
const struct tl_frame *tl_stack_site(const struct tl_stack *stack);

#endif

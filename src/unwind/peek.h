/* Reading memory that may not be there. Async-signal-safe; leaves errno alone. */
#ifndef TL_UNWIND_PEEK_H
#define TL_UNWIND_PEEK_H

#include "base/compiler.h"

#include <stdbool.h>

/* Copies through the kernel, up to the first unreadable page, and returns how much that was. */
size_t tl_peek(void *to, uint64_t address, size_t size);

static inline bool tl_peek_all(void *to, uint64_t address, size_t size)
{
    return tl_peek(to, address, size) == size;
}

/* Loads a word that is known to be mapped, but that belongs to someone else: sanitizers must not
 * judge it. */
__attribute__((no_sanitize("address", "thread", "undefined"))) static inline uint64_t
tl_peek_mapped(uint64_t address)
{
    typedef uint64_t __attribute__((may_alias, aligned(1))) any_word;
    return *(const any_word *)address; /* NOLINT(performance-no-int-to-ptr) */
}

/* Makes a run of small reads cost one system call. To start, set `size` to 0. */
struct tl_window {
    uint64_t address;
    size_t size;
    uint8_t bytes[512];
};

/* Returns `size` bytes, at most a window's worth and valid until the next call, or NULL. */
const uint8_t *tl_window_at(struct tl_window *window, uint64_t address, size_t size);

/* The same, copied. */
bool tl_window_read(struct tl_window *window, void *to, uint64_t address, size_t size);

/* The part of a thread's own stack that has been seen. It stays mapped while the thread lives, so
 * it is read directly. Only that thread and its signal handlers use it. Starts zeroed. */
struct tl_own_stack {
    volatile uint64_t low;
    volatile uint64_t high;
    volatile uint64_t hole; /* an unreadable address below the stack */
};

/* Extends the known part down to `sp`, if that is on the calling thread's own stack rather than on
 * a coroutine's or a signal handler's. */
void tl_own_stack_extend(struct tl_own_stack *stack, uint64_t sp);

#endif

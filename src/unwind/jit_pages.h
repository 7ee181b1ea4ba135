/* Which pages hold code that a JIT has registered, and so keeps frame pointers. */
#ifndef TL_UNWIND_JIT_PAGES_H
#define TL_UNWIND_JIT_PAGES_H

#include <stdbool.h>
#include <stdint.h>

/* Calls to these two must not overlap. Adding fails with -EINVAL or -ENOMEM, and then changes
 * nothing. Only a range that was added may be removed. */
int tl_jit_pages_add(uint64_t start, uint64_t size);
void tl_jit_pages_remove(uint64_t start, uint64_t size);

/* Async-signal-safe and lock-free. */
bool tl_jit_pages_hold(uint64_t address);

#endif

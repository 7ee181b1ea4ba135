/* Sampled allocations, from malloc and its kin and from C++'s operator new.
 *
 * As in .NET, each byte has the same small chance to be picked, so a block of S bytes is sampled
 * with probability 1 - exp(-S / MEAN_GAP_BYTES). Each thread counts down to its next picked byte,
 * and all other calls are a comparison and a jump. */
#include "hook.h"

#include <malloc.h>
#include <stdlib.h>

#define NO_PICK SIZE_MAX
#define MEAN_GAP_BYTES 102400.0 /* what readers of AllocationSampled assume */

static TL_THREAD_LOCAL size_t bytes_before_pick; /* 0 until the thread's first call draws it */
static TL_THREAD_LOCAL uint64_t random_state;

/* The C++ library's operator new calls malloc, and an allocator's own does not. A pick within one
 * is passed over and the count then put back, so that neither counts twice. An exception leaves
 * this set, which costs at most the one pick that clears it. */
static TL_THREAD_LOCAL bool is_within_new;

/* SplitMix64. */
static uint64_t draw_bits(void)
{
    uint64_t bits = random_state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

/* An exponential variate by von Neumann's method, which needs no logarithm and so no libm: a first
 * draw is accepted as the fraction if the falling run that it starts has an odd length. */
static size_t draw_gap(void)
{
    for (unsigned whole = 0;; whole++) {
        uint64_t first = draw_bits();
        bool is_odd = true;
        for (uint64_t last = first, next; (next = draw_bits()) < last; last = next)
            is_odd = !is_odd;
        if (is_odd)
            return (size_t)((whole + (double)first * 0x1p-64) * MEAN_GAP_BYTES);
    }
}

/* This can run before libc is ready, so the seed is an address. */
static TL_COLD bool holds_first_pick(size_t size)
{
    static _Atomic uint64_t threads; /* a new thread may have an old one's address */
    random_state = ++threads << 48 ^ (uintptr_t)&random_state;
    bytes_before_pick = draw_gap();
    if (size > bytes_before_pick)
        return true;
    bytes_before_pick -= size;
    return false;
}

static inline bool is_picked(size_t size)
{
    if (__builtin_expect(size > bytes_before_pick, false))
        return random_state || holds_first_pick(size);
    bytes_before_pick -= size;
    return false;
}

/* Returns where in the block the picked byte is, or NO_PICK, and starts the count to the next. */
static size_t take_pick(void)
{
    size_t offset = is_within_new ? NO_PICK : bytes_before_pick;
    is_within_new = false;
    bytes_before_pick = draw_gap();
    return offset;
}

static TL_COLD void *record(void *block, size_t size, size_t offset, const char *function,
                            const void *caller)
{
    if (block && offset != NO_PICK && EventEnabledAllocationSampled() &&
        tapline_hook_enter(caller)) {
        FireEtwAllocationSampled(dotnet_GCAllocationKind_Small, 0, NULL, function, block, size,
                                 offset);
        tapline_hook_leave();
    }
    return block;
}

/* The body of a hook, where `call` allocates. */
#define ALLOCATE(size, label, call) \
    if (!is_picked(size))           \
        return call;                \
    size_t offset = take_pick();    \
    return record(call, size, offset, label, TL_CALLER)

TL_HOOK void *malloc(size_t size)
{
    ALLOCATE(size, "malloc", TL_NEXT(malloc)(size));
}

/* An overflowing product fails the call, and so is not recorded. */
TL_HOOK void *calloc(size_t nmemb, size_t size)
{
    __typeof__(calloc) *next = TL_NEXT(calloc);
    if (!next)
        return NULL;
    ALLOCATE(nmemb * size, "calloc", next(nmemb, size));
}

TL_HOOK void *realloc(void *ptr, size_t size)
{
    ALLOCATE(size, "realloc", TL_NEXT(realloc)(ptr, size));
}

TL_HOOK void *aligned_alloc(size_t alignment, size_t size)
{
    ALLOCATE(size, "aligned_alloc", TL_NEXT(aligned_alloc)(alignment, size));
}

TL_HOOK void *memalign(size_t alignment, size_t size)
{
    ALLOCATE(size, "memalign", TL_NEXT(memalign)(alignment, size));
}

TL_HOOK int posix_memalign(void **memptr, size_t alignment, size_t size)
{
    if (!is_picked(size))
        return TL_NEXT(posix_memalign)(memptr, alignment, size);
    size_t offset = take_pick();
    int result = TL_NEXT(posix_memalign)(memptr, alignment, size);
    record(result == 0 ? *memptr : NULL, size, offset, "posix_memalign", TL_CALLER);
    return result;
}

/* The other arguments are an alignment, a tag or nothing; all travel in registers. */
typedef void *operator_new(size_t size, uintptr_t second, uintptr_t third);

static inline void *allocate_new(operator_new *next, size_t size, uintptr_t second, uintptr_t third,
                                 const void *caller)
{
    size_t offset = is_picked(size) ? take_pick() : NO_PICK;
    size_t bytes_left = bytes_before_pick;
    is_within_new = true;
    void *block = next(size, second, third);
    is_within_new = false;
    bytes_before_pick = bytes_left;
    return offset == NO_PICK ? block : record(block, size, offset, "new", caller);
}

#define HOOK_NEW(symbol)                                                                     \
    operator_new symbol;                                                                     \
    TL_HOOK void *symbol(size_t size, uintptr_t second, uintptr_t third)                     \
    {                                                                                        \
        return allocate_new(TL_NEXT_FOR(TL_CALLER, symbol), size, second, third, TL_CALLER); \
    }

/* NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming) */
HOOK_NEW(_Znwm)
HOOK_NEW(_Znam)
HOOK_NEW(_ZnwmRKSt9nothrow_t)
HOOK_NEW(_ZnamRKSt9nothrow_t)
HOOK_NEW(_ZnwmSt11align_val_t)
HOOK_NEW(_ZnamSt11align_val_t)
HOOK_NEW(_ZnwmSt11align_val_tRKSt9nothrow_t)
HOOK_NEW(_ZnamSt11align_val_tRKSt9nothrow_t)
/* NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming) */

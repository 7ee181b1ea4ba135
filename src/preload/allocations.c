/* Sampled allocations, from malloc and its kin and from C++'s operator new.
 *
 * As in .NET, each byte has the same small chance to be picked, so a block of S bytes is sampled
 * with probability 1 - exp(-S / MEAN_GAP_BYTES). Each thread counts down to its next picked byte,
 * and all other calls are a comparison and a jump.
 *
 * A sampled block is followed to its release by free(), realloc(), operator delete or sdallocx().
 */
#include "exports.h"
#include "followed.h"
#include "hook.h"
#include "model/heap_blocks.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <tapline/macros.h>
#include <time.h>

#define FIRE_FOR_BLOCK(event, ...) \
    TAPLINE_FIRE(TL_BLOCKS_PROVIDER, event, TAPLINE_LEVEL_INFO, 0, __VA_ARGS__)

#define NO_PICK SIZE_MAX
#define MEAN_GAP_BYTES 102400.0 /* what readers of AllocationSampled assume */

static TL_THREAD_LOCAL size_t bytes_before_pick; /* 0 until the thread's first call draws it */
static TL_THREAD_LOCAL uint64_t random_state;

/* The C++ library's operator new calls malloc, and an allocator's own does not. A pick within one
 * is passed over and the count then put back, so that neither counts twice. An exception leaves
 * this set, which costs at most the one pick that clears it. */
static TL_THREAD_LOCAL bool is_within_new;
static TL_THREAD_LOCAL void *passed_over; /* the block of the last such pick */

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

typedef void free_function(void *block);

static inline free_function *next_free(void)
{
    return TL_NEXT(free);
}

static inline __typeof__(realloc) *next_realloc(void)
{
    return TL_NEXT(realloc);
}

/* This can run before libc is ready, so the seed is an address. It also looks free() and realloc()
 * up before there is any block. Later that could happen within dlerror(), whose state dlsym() would
 * free while it is in use. */
static TL_COLD bool holds_first_pick(size_t size)
{
    static _Atomic uint64_t threads; /* a new thread may have an old one's address */
    random_state = ++threads << 48 ^ (uintptr_t)&random_state;
    next_free();
    next_realloc();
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

/* The time of the program's first sample, which differs after an exec(). Relaxed: it stands alone.
 */
static uint64_t this_run(void)
{
    static _Atomic uint64_t run;
    uint64_t known = atomic_load_explicit(&run, memory_order_relaxed);
    struct timespec now = {0};
    if (known)
        return known;
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint64_t now_ns = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
    return atomic_compare_exchange_strong_explicit(&run, &known, now_ns, memory_order_relaxed,
                                                   memory_order_relaxed)
               ? now_ns
               : known;
}

struct sample {
    const char *function;
    size_t size;
    size_t offset;
    bool bypasses_free;
};

static TL_COLD void *record(void *block, struct sample sample, const void *caller)
{
    if (sample.offset == NO_PICK)
        return passed_over = block;
    if (!block || !EventEnabledAllocationSampled() || !tapline_hook_enter(caller))
        return block;
    int saved_errno = errno;
    FireEtwAllocationSampled(dotnet_GCAllocationKind_Small, 0, NULL, sample.function, block,
                             sample.size, sample.offset);
    if (!sample.bypasses_free && tl_followed_add(block))
        FIRE_FOR_BLOCK(TL_BLOCK_FOLLOWED, TAPLINE_POINTER("Address", block),
                       TAPLINE_UINT64("Run", this_run()));
    else
        FIRE_FOR_BLOCK(TL_BLOCK_UNFOLLOWED, TAPLINE_POINTER("Address", block));
    errno = saved_errno;
    tapline_hook_leave();
    return block;
}

/* Returns whether the block was being followed. */
static __attribute__((noinline)) bool release(const void *block)
{
    if (!tl_followed_remove(block))
        return false;
    if (tapline_hook_enter(NULL)) {
        FIRE_FOR_BLOCK(TL_BLOCK_FREED, TAPLINE_POINTER("Address", block));
        tapline_hook_leave();
    }
    return true;
}

/* There is room for it, unless another thread has just taken that. */
static TL_COLD void take_back_release(const void *block)
{
    int saved_errno = errno;
    if (tl_followed_add(block) && tapline_hook_enter(NULL)) {
        FIRE_FOR_BLOCK(TL_BLOCK_KEPT, TAPLINE_POINTER("Address", block));
        tapline_hook_leave();
    }
    errno = saved_errno;
}

/* The body of a hook, where `call` allocates. */
#define ALLOCATE(size, label, call) \
    if (!is_picked(size))           \
        return call;                \
    size_t offset = take_pick();    \
    return record(call, (struct sample){label, size, offset, false}, TL_CALLER)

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

/* A size of 0 frees the block, and any other failure leaves it as it was. */
static __attribute__((noinline)) void *resize_followed(void *block, size_t size)
{
    bool was_followed = release(block);
    void *resized = next_realloc()(block, size);
    if (was_followed && !resized && size)
        take_back_release(block);
    return resized;
}

/* A resized block counts as a new one, and has a new chance to be sampled. */
TL_HOOK void *realloc(void *ptr, size_t size)
{
    ALLOCATE(size, "realloc",
             tl_may_be_followed(ptr) ? resize_followed(ptr, size) : next_realloc()(ptr, size));
}

TL_HOOK void free(void *ptr)
{
    if (!ptr)
        return;
    if (tl_may_be_followed(ptr))
        release(ptr);
    free_function *next = next_free();
    if (next)
        next(ptr);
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
    record(result == 0 ? *memptr : NULL, (struct sample){"posix_memalign", size, offset, false},
           TL_CALLER);
    return result;
}

/* The other arguments are an alignment, a tag or nothing; all travel in registers. */
typedef void *operator_new(size_t size, uintptr_t second, uintptr_t third);

/* Only an operator new that the program started with has hooks on its operator delete. A block from
 * a plugin's is followed if that took it from malloc, as C++ libraries do. */
static inline void *allocate_new(operator_new *next, bool is_plugins, size_t size, uintptr_t second,
                                 uintptr_t third, const void *caller)
{
    bool has_pick = is_picked(size);
    size_t offset = has_pick ? take_pick() : NO_PICK;
    size_t bytes_left = bytes_before_pick;
    if (has_pick) { /* a call of malloc within it then has a pick too, and so leaves its block */
        bytes_before_pick = 0;
        passed_over = NULL;
    }
    is_within_new = true;
    void *block = next(size, second, third);
    is_within_new = false;
    bytes_before_pick = bytes_left;
    if (!has_pick)
        return block;
    bool bypasses_free = is_plugins && passed_over != block;
    if (offset == NO_PICK) /* another operator new called this one, and has the sample */
        passed_over = bypasses_free ? NULL : block;
    else
        record(block, (struct sample){"new", size, offset, bypasses_free}, caller);
    return block;
}

static inline tl_function find_new(const void *caller, struct tl_next *next, bool *is_plugins)
{
    tl_function function = tl_next_for(caller, next);
    *is_plugins = !next->function;
    return function;
}

#define HOOK_NEW(symbol)                                                                   \
    operator_new symbol;                                                                   \
    TL_HOOK void *symbol(size_t size, uintptr_t second, uintptr_t third)                   \
    {                                                                                      \
        bool is_plugins = false;                                                           \
        operator_new *next = TL_NEXT_OR(symbol, find_new(TL_CALLER, &entry, &is_plugins)); \
        return allocate_new(next, is_plugins, size, second, third, TL_CALLER);             \
    }

/* The other arguments are a size, an alignment, a tag or nothing. */
typedef void operator_delete(void *block, uintptr_t second, uintptr_t third);

/* An allocator's own operator delete does not call free(). */
#define HOOK_DELETE(symbol)                                             \
    operator_delete symbol;                                             \
    TL_HOOK void symbol(void *block, uintptr_t second, uintptr_t third) \
    {                                                                   \
        if (block && tl_may_be_followed(block))                         \
            release(block);                                             \
        TL_NEXT_FOR(TL_CALLER, symbol)(block, second, third);           \
    }

/* jemalloc's sized free also takes what malloc() returned, and BoringSSL and folly use it so. The
 * loader binds a weak reference before any hook can be withdrawn, so without jemalloc this does
 * what the caller would have done. The rest of that interface stays unhooked for the same reason: a
 * program would take it as a sign that jemalloc is there. */
void sdallocx(void *block, size_t size, int flags);

TL_HOOK void sdallocx(void *block, size_t size, int flags)
{
    __typeof__(sdallocx) *next = TL_NEXT_OR(sdallocx, tl_next_find_early(&entry));
    if (!next) {
        free(block);
        return;
    }
    if (tl_may_be_followed(block))
        release(block);
    next(block, size, flags);
}

/* Operator delete is often called by a jump, which leaves no sign of which plugin's definition the
 * caller would have got. So where the program starts without one, plugins must not find ours.
 * Neither must a plugin that brings its own jemalloc find the hook on that. */
__attribute__((constructor(102))) static void withdraw_needless_deletes(void)
{
    for (const struct tl_next *next = tl_next_first(); next != tl_next_end(); next++)
        if (!next->function && (strncmp(next->symbol, "_Zd", strlen("_Zd")) == 0 ||
                                strcmp(next->symbol, "sdallocx") == 0))
            tl_export_withdraw(next->symbol);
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
HOOK_DELETE(_ZdlPv)
HOOK_DELETE(_ZdaPv)
HOOK_DELETE(_ZdlPvm)
HOOK_DELETE(_ZdaPvm)
HOOK_DELETE(_ZdlPvRKSt9nothrow_t)
HOOK_DELETE(_ZdaPvRKSt9nothrow_t)
HOOK_DELETE(_ZdlPvSt11align_val_t)
HOOK_DELETE(_ZdaPvSt11align_val_t)
HOOK_DELETE(_ZdlPvmSt11align_val_t)
HOOK_DELETE(_ZdaPvmSt11align_val_t)
HOOK_DELETE(_ZdlPvSt11align_val_tRKSt9nothrow_t)
HOOK_DELETE(_ZdaPvSt11align_val_tRKSt9nothrow_t)
/* NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming) */

#include "lock.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <tapline/dotnet_runtime.h>
#include <time.h>
#include <unistd.h>

#define HAS_SLEEPERS UINT32_C(0x80000000)

static uint32_t own_id(void)
{
    static _Thread_local uint32_t id;
    return id ? id : (id = (uint32_t)gettid());
}

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

/* Whoever has slept cannot know that it was the last, so it takes the lock with the bit set. */
static void sleep_until_acquired(struct lock *lock)
{
    for (uint32_t seen = 0;
         !atomic_compare_exchange_strong(&lock->word, &seen, own_id() | HAS_SLEEPERS); seen = 0)
        if (atomic_compare_exchange_strong(&lock->word, &seen, seen | HAS_SLEEPERS))
            syscall(SYS_futex, &lock->word, FUTEX_WAIT_PRIVATE, seen | HAS_SLEEPERS, NULL);
}

void lock_acquire(struct lock *lock)
{
    uint32_t seen = 0;
    if (atomic_compare_exchange_strong(&lock->word, &seen, own_id()))
        return;

    /* The clock is read only while someone listens. */
    double start_ns = EventEnabledContentionStop_V1() ? now_ns() : 0;
    FireEtwContentionStart_V2(dotnet_ContentionFlags_Managed, 0, lock, NULL, seen & ~HAS_SLEEPERS);
    sleep_until_acquired(lock);
    if (start_ns > 0)
        FireEtwContentionStop_V1(dotnet_ContentionFlags_Managed, 0, now_ns() - start_ns);
}

void lock_release(struct lock *lock)
{
    if (atomic_exchange(&lock->word, 0) & HAS_SLEEPERS)
        syscall(SYS_futex, &lock->word, FUTEX_WAKE_PRIVATE, 1);
}

/* Contention for mutexes and rwlocks. Each hook tries the lock first, which costs what taking it
 * does; only a thread that has to wait goes on to fire anything. */
#include "hook.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <time.h>
#include <unistd.h>

enum {
    GLIBC_MUTEX_TYPE_MASK = 3,
    GLIBC_MUTEX_IS_ROBUST = 16
};

#define NOT_RECORDED 0.0

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

/* The lock's holder writes these without telling us, so what we read is a hint. */
static int peek(const int *member)
{
    return __atomic_load_n(member, __ATOMIC_RELAXED);
}

/* Returns when the wait began. `owner` is a thread id, or 0 if unknown. A lock that `knows_owner`
 * answers that thread at once. */
static double begin_wait(const void *lock, int owner, bool knows_owner, const void *caller)
{
    if (!EventEnabledContentionStart_V2() || (knows_owner && owner && owner == gettid()) ||
        !tapline_hook_enter(caller))
        return NOT_RECORDED;
    double start_ns = now_ns();
    FireEtwContentionStart_V2(dotnet_ContentionFlags_Native, 0, lock, NULL, (uint32_t)owner);
    tapline_hook_leave();
    return start_ns;
}

static int end_wait(double start_ns, int result)
{
    if (start_ns != NOT_RECORDED && tapline_hook_enter(NULL)) {
        FireEtwContentionStop_V1(dotnet_ContentionFlags_Native, 0, now_ns() - start_ns);
        tapline_hook_leave();
    }
    return result;
}

/* Trying a robust mutex that cannot be recovered leaves it locked, in glibc. So a robust one is
 * only looked at. */
static bool is_robust(const pthread_mutex_t *mutex)
{
    return peek(&mutex->__data.__kind) & GLIBC_MUTEX_IS_ROBUST;
}

static double begin_mutex_wait(const pthread_mutex_t *mutex, const void *caller)
{
    if (is_robust(mutex) && !(peek(&mutex->__data.__lock) & FUTEX_TID_MASK))
        return NOT_RECORDED;
    int type = peek(&mutex->__data.__kind) & GLIBC_MUTEX_TYPE_MASK;
    return begin_wait(mutex, peek(&mutex->__data.__owner),
                      type == PTHREAD_MUTEX_RECURSIVE || type == PTHREAD_MUTEX_ERRORCHECK, caller);
}

/* The bodies of the hooks, where `call` is the one that may wait. */
#define LOCK_MUTEX(lock, try, call)                            \
    int result = is_robust(lock) ? EBUSY : TL_NEXT(try)(lock); \
    if (__builtin_expect(result != EBUSY, true))               \
        return result;                                         \
    double start_ns = begin_mutex_wait(lock, TL_CALLER);       \
    return end_wait(start_ns, call)

#define LOCK_RWLOCK(lock, try, call)                                                         \
    if (__builtin_expect(TL_NEXT(try)(lock) == 0, true))                                     \
        return 0;                                                                            \
    double start_ns = begin_wait(lock, peek(&(lock)->__data.__cur_writer), true, TL_CALLER); \
    return end_wait(start_ns, call)

/* NOLINTBEGIN(bugprone-macro-parentheses): `type` is one */
#define HOOK_LOCK(type, lock, body, try, plain, timed, clocked)                        \
    TL_HOOK int plain(type *lock)                                                      \
    {                                                                                  \
        body(lock, try, TL_NEXT(plain)(lock));                                         \
    }                                                                                  \
    TL_HOOK int timed(type *lock, const struct timespec *abstime)                      \
    {                                                                                  \
        body(lock, try, TL_NEXT(timed)(lock, abstime));                                \
    }                                                                                  \
    TL_HOOK int clocked(type *lock, clockid_t clockid, const struct timespec *abstime) \
    {                                                                                  \
        body(lock, try, TL_NEXT(clocked)(lock, clockid, abstime));                     \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

HOOK_LOCK(pthread_mutex_t, mutex, LOCK_MUTEX, pthread_mutex_trylock, pthread_mutex_lock,
          pthread_mutex_timedlock, pthread_mutex_clocklock)
HOOK_LOCK(pthread_rwlock_t, rwlock, LOCK_RWLOCK, pthread_rwlock_tryrdlock, pthread_rwlock_rdlock,
          pthread_rwlock_timedrdlock, pthread_rwlock_clockrdlock)
HOOK_LOCK(pthread_rwlock_t, rwlock, LOCK_RWLOCK, pthread_rwlock_trywrlock, pthread_rwlock_wrlock,
          pthread_rwlock_timedwrlock, pthread_rwlock_clockwrlock)

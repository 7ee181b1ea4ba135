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
 * only looked at, and `*result` is EBUSY either way. Returns whether the caller may have to wait.
 */
static inline bool is_mutex_busy(pthread_mutex_t *mutex, int *result)
{
    *result = EBUSY;
    if (peek(&mutex->__data.__kind) & GLIBC_MUTEX_IS_ROBUST)
        return peek(&mutex->__data.__lock) & FUTEX_TID_MASK;
    return (*result = TL_NEXT(pthread_mutex_trylock)(mutex)) == EBUSY;
}

static double begin_mutex_wait(const pthread_mutex_t *mutex, const void *caller)
{
    int type = peek(&mutex->__data.__kind) & GLIBC_MUTEX_TYPE_MASK;
    return begin_wait(mutex, peek(&mutex->__data.__owner),
                      type == PTHREAD_MUTEX_RECURSIVE || type == PTHREAD_MUTEX_ERRORCHECK, caller);
}

/* The bodies of the hooks, where `call` is the one that may wait. */
#define LOCK_MUTEX(mutex, call)                                 \
    int result;                                                 \
    if (__builtin_expect(!is_mutex_busy(mutex, &result), true)) \
        return result == EBUSY ? (call) : result;               \
    double start_ns = begin_mutex_wait(mutex, TL_CALLER);       \
    return end_wait(start_ns, call)

#define LOCK_RWLOCK(rwlock, try, call)                                                           \
    if (__builtin_expect(TL_NEXT(try)(rwlock) == 0, true))                                       \
        return 0;                                                                                \
    double start_ns = begin_wait(rwlock, peek(&(rwlock)->__data.__cur_writer), true, TL_CALLER); \
    return end_wait(start_ns, call)

TL_HOOK int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    LOCK_MUTEX(mutex, TL_NEXT(pthread_mutex_lock)(mutex));
}

TL_HOOK int pthread_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *abstime)
{
    LOCK_MUTEX(mutex, TL_NEXT(pthread_mutex_timedlock)(mutex, abstime));
}

TL_HOOK int pthread_mutex_clocklock(pthread_mutex_t *mutex, clockid_t clockid,
                                    const struct timespec *abstime)
{
    LOCK_MUTEX(mutex, TL_NEXT(pthread_mutex_clocklock)(mutex, clockid, abstime));
}

TL_HOOK int pthread_rwlock_rdlock(pthread_rwlock_t *rwlock)
{
    LOCK_RWLOCK(rwlock, pthread_rwlock_tryrdlock, TL_NEXT(pthread_rwlock_rdlock)(rwlock));
}

TL_HOOK int pthread_rwlock_timedrdlock(pthread_rwlock_t *rwlock, const struct timespec *abstime)
{
    LOCK_RWLOCK(rwlock, pthread_rwlock_tryrdlock,
                TL_NEXT(pthread_rwlock_timedrdlock)(rwlock, abstime));
}

TL_HOOK int pthread_rwlock_clockrdlock(pthread_rwlock_t *rwlock, clockid_t clockid,
                                       const struct timespec *abstime)
{
    LOCK_RWLOCK(rwlock, pthread_rwlock_tryrdlock,
                TL_NEXT(pthread_rwlock_clockrdlock)(rwlock, clockid, abstime));
}

TL_HOOK int pthread_rwlock_wrlock(pthread_rwlock_t *rwlock)
{
    LOCK_RWLOCK(rwlock, pthread_rwlock_trywrlock, TL_NEXT(pthread_rwlock_wrlock)(rwlock));
}

TL_HOOK int pthread_rwlock_timedwrlock(pthread_rwlock_t *rwlock, const struct timespec *abstime)
{
    LOCK_RWLOCK(rwlock, pthread_rwlock_trywrlock,
                TL_NEXT(pthread_rwlock_timedwrlock)(rwlock, abstime));
}

TL_HOOK int pthread_rwlock_clockwrlock(pthread_rwlock_t *rwlock, clockid_t clockid,
                                       const struct timespec *abstime)
{
    LOCK_RWLOCK(rwlock, pthread_rwlock_trywrlock,
                TL_NEXT(pthread_rwlock_clockwrlock)(rwlock, clockid, abstime));
}

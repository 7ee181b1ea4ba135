#include "pool.h"

#include <tapline/dotnet_runtime.h>
#include <time.h>

enum {
    STARVATION_MS = 5
};

/* NULL means that the pool is finishing. */
static struct work *take(struct pool *pool)
{
    if (sem_trywait(&pool->wakeups) != 0) {
        FireEtwThreadPoolWorkerThreadWait(pool->alive, 0, 0);
        while (sem_wait(&pool->wakeups) != 0)
            continue;
    }
    lock_acquire(&pool->lock);
    struct work *work = pool->first;
    if (work) {
        pool->first = work->next;
        pool->taken++;
    }
    lock_release(&pool->lock);
    return work;
}

static void *run_worker(void *context)
{
    struct pool *pool = context;
    /* Counted on a line of its own: an event's arguments are evaluated only if it is enabled. */
    uint32_t alive = ++pool->alive;
    FireEtwThreadPoolWorkerThreadStart(alive, 0, 0);
    for (struct work *work; (work = take(pool));) {
        FireEtwThreadPoolDequeue(work, 0);
        work->run(work);
    }
    alive = --pool->alive;
    FireEtwThreadPoolWorkerThreadStop(alive, 0, 0);
    return NULL;
}

static bool add_worker(struct pool *pool, uint32_t reason)
{
    if (pool->started == POOL_MOST_WORKERS ||
        pthread_create(&pool->workers[pool->started], NULL, run_worker, pool) != 0)
        return false;
    pool->started++;
    FireEtwThreadPoolWorkerThreadAdjustmentAdjustment(0, pool->started, reason, 0);
    return true;
}

bool pool_start(struct pool *pool)
{
    sem_init(&pool->wakeups, 0, 0);
    FireEtwThreadPoolMinMaxThreads(1, POOL_MOST_WORKERS, 0, 0, 0);
    return add_worker(pool, dotnet_ThreadAdjustmentReason_Initializing);
}

void pool_submit(struct pool *pool, struct work *work)
{
    FireEtwThreadPoolEnqueue(work, 0);
    work->next = NULL;
    lock_acquire(&pool->lock);
    *(pool->first ? &pool->last->next : &pool->first) = work;
    pool->last = work;
    lock_release(&pool->lock);
    sem_post(&pool->wakeups);
}

static void watch_until_empty(struct pool *pool)
{
    for (uint64_t taken_before = UINT64_MAX;;) {
        lock_acquire(&pool->lock);
        bool is_empty = !pool->first;
        uint64_t taken = pool->taken;
        lock_release(&pool->lock);
        if (is_empty)
            return;
        if (taken == taken_before)
            add_worker(pool, dotnet_ThreadAdjustmentReason_Starvation);
        taken_before = taken;
        nanosleep(&(struct timespec){.tv_nsec = STARVATION_MS * 1000000L}, NULL);
    }
}

void pool_finish(struct pool *pool)
{
    watch_until_empty(pool);
    for (uint32_t i = 0; i < pool->started; i++)
        sem_post(&pool->wakeups);
    for (uint32_t i = 0; i < pool->started; i++)
        pthread_join(pool->workers[i], NULL);
    sem_destroy(&pool->wakeups);
}

/* A thread pool that starts with one worker, and adds another whenever waiting work has made no
 * progress for a while. It tells of all that with the .NET runtime's thread pool events. */
#ifndef POOL_H
#define POOL_H

#include "lock.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>

enum {
    POOL_MOST_WORKERS = 8
};

/* The caller's, and in place until the pool has finished. */
struct work {
    void (*run)(struct work *work);
    struct work *next;
};

/* Zero it. Only the thread that submits may call the functions below. */
struct pool {
    sem_t wakeups; /* one for each piece of work, and at the end one for each worker */
    pthread_t workers[POOL_MOST_WORKERS];
    uint32_t started;
    _Atomic uint32_t alive;

    struct lock lock; /* guards the rest */
    struct work *first;
    struct work *last;
    uint64_t taken;
};

/* Returns false if no thread can be started. */
bool pool_start(struct pool *pool);

void pool_submit(struct pool *pool, struct work *work);

/* Watches for starvation until all work is done, and ends the workers. */
void pool_finish(struct pool *pool);

#endif

/* A background thread that does one piece of work, for an owner that never waits for it. The owner
 * either takes the result once it is there, or abandons the work. */
#ifndef TL_BASE_FUTURE_H
#define TL_BASE_FUTURE_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

/* May be a member of its context. */
struct tl_future {
    void (*run)(void *context);
    void (*discard)(void *context); /* frees abandoned work, on either thread */
    void *context;

    pthread_t thread;

    /* Set by the thread as it ends, and by an owner that abandons it. The second to do so discards
     * the work. Sequentially consistent, so that it sees all that the first has written. */
    _Atomic bool is_released;
};

/* `name` has at most 15 bytes. After a failure the context is still the caller's. */
int tl_future_start(struct tl_future *future, const char *name);

/* Returns whether the work is done. If so the thread is gone, and the context is the caller's. */
bool tl_future_try_join(struct tl_future *future);

void tl_future_abandon(struct tl_future *future);

#endif

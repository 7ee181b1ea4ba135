#include "base/future.h"

#include "base/background.h"

static void release(struct tl_future *future)
{
    if (atomic_exchange(&future->is_released, true))
        future->discard(future->context);
}

static void *run(void *context)
{
    struct tl_future *future = context;
    future->run(future->context);
    release(future);
    return NULL;
}

int tl_future_start(struct tl_future *future, const char *name)
{
    return tl_background_start(&future->thread, name, run, future, NULL);
}

bool tl_future_try_join(struct tl_future *future)
{
    if (!atomic_load(&future->is_released))
        return false;
    pthread_join(future->thread, NULL);
    return true;
}

void tl_future_abandon(struct tl_future *future)
{
    pthread_detach(future->thread);
    release(future);
}

/* Starts a thread that leaves all signals to the command's main thread. The library has threads of
 * another kind, in tracer/host. */
#ifndef TL_BASE_BACKGROUND_H
#define TL_BASE_BACKGROUND_H

#include "base/clock.h"
#include "base/error.h"

#include <pthread.h>
#include <signal.h>

/* A thread's whole stack counts against a limit on data, so it gets less than the usual 8 MB. */
#define TL_BACKGROUND_STACK_BYTES (2 << 20)

/* `name` has at most 15 bytes. The caller joins the thread. */
static inline int tl_background_start(pthread_t *thread, const char *name,
                                      void *(*run)(void *context), void *context,
                                      struct tapline_error *error)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, TL_BACKGROUND_STACK_BYTES);
    sigset_t all, former;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &former);
    int result = -pthread_create(thread, &attributes, run, context);
    pthread_sigmask(SIG_SETMASK, &former, NULL);
    pthread_attr_destroy(&attributes);
    if (result < 0)
        return tl_fail_system(error, result, "cannot start the thread %s", name);
    pthread_setname_np(*thread, name);
    return 0;
}

#endif

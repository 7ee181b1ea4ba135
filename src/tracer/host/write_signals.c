#include "tracer/host/write_signals.h"

#include <errno.h>
#include <pthread.h>

sigset_t tl_write_signals_block(void)
{
    sigset_t both;
    sigset_t before;
    sigemptyset(&both);
    sigaddset(&both, SIGPIPE);
    sigaddset(&both, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &both, &before);
    return before;
}

/* Where the host has blocked the signal itself, a pending one may be its own. */
void tl_write_signals_restore(const sigset_t *before, int result)
{
    int number = result == -EPIPE ? SIGPIPE : SIGXFSZ;
    if ((result == -EPIPE || result == -EFBIG) && !sigismember(before, number)) {
        sigset_t raised;
        sigemptyset(&raised);
        sigaddset(&raised, number);
        sigtimedwait(&raised, NULL, &(struct timespec){0});
    }
    pthread_sigmask(SIG_SETMASK, before, NULL);
}

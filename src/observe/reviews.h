/* Looks again at event loops that sleep on while other threads of their process run.
 *
 * Such a thread may send a request or an answer on one of the loop's sockets, as in Go and .NET.
 * That wakes nobody, yet from then on the loop waits for something else. */
#ifndef TL_OBSERVE_REVIEWS_H
#define TL_OBSERVE_REVIEWS_H

#include "observe/watched.h"

/* Call it in each round, once the process's threads have been read. */
void tl_reviews_make(struct tl_observer_state *watch, struct tl_watched_process *process);

#endif

/* Tells what a PostgreSQL process wants when it sleeps on its latch. */
#ifndef TL_OBSERVE_LATCHES_H
#define TL_OBSERVE_LATCHES_H

#include "observe/cause.h"

/* `cause` is that of a wait in epoll. It is changed only if the stack shows that the
 * thread sleeps on a latch, and is held up. */
void tl_latch_describe(const struct tl_inspected *thread, struct tl_wait_cause *cause);

#endif

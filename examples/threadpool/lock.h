/* The runtime's own lock. A thread that has to sleep for it says so with the contention events. */
#ifndef LOCK_H
#define LOCK_H

#include <stdatomic.h>
#include <stdint.h>

/* Zeroed, it is free. */
struct lock {
    _Atomic uint32_t word; /* the owner's thread id, and a bit that says that others may sleep */
};

void lock_acquire(struct lock *lock);
void lock_release(struct lock *lock);

#endif

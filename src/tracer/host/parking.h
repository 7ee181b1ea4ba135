/* How a library thread leaves the process for tapline_call_alone(), and carries on in a new thread.
 *
 * A thread that can be long-lived looks at the stage whenever it wakes, and EINTR must wake it. */
#ifndef TL_TRACER_HOST_PARKING_H
#define TL_TRACER_HOST_PARKING_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

enum {
    TL_PARKING_MOST_DESCRIPTORS = 16
};

enum tl_parking_stage {
    TL_PARKING_NONE,
    TL_PARKING_SERVER, /* the server parks and clients' sessions end, which takes the others' help
                        */
    TL_PARKING_ALL
};

enum tl_parking_stage tl_parking_stage(void);

struct tl_parking {
    void *(*resume)(void *context); /* runs on a thread that has begun as the old one did */
    void (*abandon)(void *context); /* optional: called instead, if there can be no new thread */
    void *context;
    pthread_t *thread; /* where its owner keeps the id to join, or NULL if it is detached */

    /* Those to take along, none of them -1. Afterwards they have other numbers or, if lost, -1. */
    int *descriptors[TL_PARKING_MOST_DESCRIPTORS];
    size_t descriptor_count;
};

/* If this returns true, the calling thread must return without touching its state again. */
bool tl_park(const struct tl_parking *parking);

/* The other side, for one thread at a time. Beginning fails if no socket can be had. */
bool tl_parking_begin(void);
void tl_parking_widen(void);
void tl_parking_close(void);  /* no thread parks from now on */
void tl_parking_resume(void); /* after closing; returns once the host's descriptors are as before */

#endif

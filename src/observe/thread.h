/* Reads one watched thread, and keeps its accounts of CPU time and of waits.
 *
 * A thread that may be doing something is *hot*, and is read in each round. One that has slept for
 * a while costs nothing until a record, or its process's CPU clock, shows that it has run. */
#ifndef TL_OBSERVE_THREAD_H
#define TL_OBSERVE_THREAD_H

#include "observe/watched.h"

enum tl_origin {
    TL_ORIGIN_EARLIER,  /* it was there when the observation began */
    TL_ORIGIN_HELD,     /* the same, but it is our child and waits for our word to exec */
    TL_ORIGIN_POLLED,   /* it has turned up since a given time */
    TL_ORIGIN_INHERITED /* it was created at a given time, and has inherited a probe */
};

/* Returns NULL if the thread is ending, or memory ran out. */
struct tl_watched_thread *tl_thread_add(struct tl_observer_state *watch,
                                        struct tl_watched_process *process, uint32_t tid,
                                        enum tl_origin origin, uint64_t time_ns);

/* Sends out its last events, and frees it. */
void tl_thread_end(struct tl_observer_state *watch, struct tl_watched_thread *thread,
                   uint64_t time_ns);

void tl_thread_heat(struct tl_observer_state *watch, struct tl_watched_thread *thread);
void tl_thread_rename(struct tl_observer_state *watch, struct tl_watched_thread *thread,
                      const char *name);

/* Returns 1 if the thread has run or been woken since it was last read, and 0 if not. Returns
 * -ESRCH if it has ended, and then sets its `last.time_ns` to about when. */
int tl_thread_read(struct tl_observer_state *watch, struct tl_watched_thread *thread);

/* A quicker look at a thread that has been asleep. False if it has run or ended. */
bool tl_thread_is_unchanged(struct tl_watched_thread *thread);

/* A thread that execs takes over the id of its process's leader, which has ended. */
void tl_thread_become_leader(struct tl_observer_state *watch, struct tl_watched_thread *thread);

/* Where the thread sleeps, as far as is known; or NULL. */
const struct tl_place *tl_thread_sleep_place(const struct tl_watched_thread *thread);

/* From the place's `since_ns`, the present sleep goes on there. */
void tl_thread_move_sleep(struct tl_watched_thread *thread, struct tl_place *place);

/* Is there nothing to learn from reading it again? */
bool tl_thread_may_cool(const struct tl_watched_thread *thread);

/* Changes what measures its waits. Open a probe before this, or close it and drain the rings. */
void tl_thread_track(struct tl_observer_state *watch, struct tl_watched_thread *thread,
                     enum tl_tracking tracking);

/* Sends out its events up to `cut_ns`. */
void tl_thread_flush(struct tl_observer_state *watch, struct tl_watched_thread *thread,
                     uint64_t cut_ns, uint64_t now_ns);

#endif

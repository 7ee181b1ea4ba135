/* Makes the CPU time of a tree of processes add up to the kernel's count.
 *
 * What a process's clock shows beyond its threads' time was used by threads that we never saw, or
 * after their last reading. It goes to the thread with id 0. What a parent has inherited from
 * reaped children, beyond their time, goes to a process of its own. */
#ifndef TL_OBSERVE_BALANCE_H
#define TL_OBSERVE_BALANCE_H

#include "observe/watched.h"

#define TL_UNSEEN_CHILDREN_NAME "[ended children]"

/* Adds a process to the table, as observed from `from_ns`. Returns NULL if memory ran out. */
struct tl_process *tl_balance_add_entry(struct tl_observer_state *watch,
                                        const struct tl_process_identity *identity,
                                        const struct tl_watched_process *parent, uint64_t from_ns);

void tl_balance_start(struct tl_observer_state *watch, struct tl_watched_process *process);

/* Leaves out what the process and its children have used so far. */
void tl_balance_skip_earlier(struct tl_watched_process *process, const struct tl_task_stat *stat);

/* Takes that back, and reports it as time without a stack. */
void tl_balance_count_earlier(struct tl_observer_state *watch, struct tl_watched_process *process,
                              const struct tl_task_stat *stat);

/* Reads the CPU time that the process has used during the observation. False once it is reaped. */
bool tl_balance_read_clock(const struct tl_watched_process *process, uint64_t *out_ns);

/* Every thread must have been read after the clock was. */
void tl_balance_threads(struct tl_observer_state *watch, struct tl_watched_process *process,
                        uint64_t clock_ns, uint64_t time_ns);

void tl_balance_children(struct tl_observer_state *watch, struct tl_watched_process *process,
                         const struct tl_task_stat *stat, uint64_t time_ns);

/* Sets the process's `parent` to the one that it has now. Leaves it if the process is gone. */
void tl_balance_find_reaper(const struct tl_observer_state *watch,
                            struct tl_watched_process *process);

void tl_balance_flush(struct tl_watched_process *process, uint64_t cut_ns, uint64_t now_ns);

/* Sends out the last of its events, because the observation ends or because the process has. */
void tl_balance_finish(struct tl_watched_process *process, uint64_t time_ns);
void tl_balance_end(struct tl_observer_state *watch, struct tl_watched_process *process,
                    uint64_t time_ns);

#endif

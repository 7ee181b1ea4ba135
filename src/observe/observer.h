/* Watches a tree of processes through the kernel, and yields what it sees as events.
 *
 * The events are those of model/observed.h, idle samples (model/runtime.h) and losses. They come in
 * time order, on this process's CLOCK_MONOTONIC, and the source's process table describes whom they
 * are about. An observer is used by one thread, in a loop such as this:
 *
 *     poll(tl_observer_descriptor(), until tl_observer_deadline());
 *     while ((result = source->next(source, &event, error)) > 0)
 *         use(event);
 *     // -EAGAIN: nothing more for now, and nothing earlier than tl_observer_watermark() to come.
 *
 * next() never blocks. It does the observer's work, so a late call makes the result coarser, but
 * never holds up a watched process. It ends once all watched processes have, or after a stop.
 *
 * Reap a watched child only after the source has ended or tl_observer_stop() has returned, so that
 * its final CPU time can be read. An observer may have a child of its own (observe/keeper.h). */
#ifndef TL_OBSERVE_OBSERVER_H
#define TL_OBSERVE_OBSERVER_H

#include "model/source.h"
#include "remote/images.h"

#define TL_MOST_SLOWDOWN 20

struct tl_keeper;
struct tl_observer;

struct tl_observer_options {
    const uint32_t *pids; /* as this process sees them */
    size_t pid_count;

    /* The one process has been forked and waits for the caller's word to exec. */
    bool is_before_exec;
    struct tl_keeper
        *keeper; /* borrowed: what launched that process, and adopts its orphans; or NULL */

    bool begins_later; /* at tl_observer_begin(), for a caller that cannot read the source yet */
    bool stays_open;   /* until tl_observer_stop(), even with no process to watch */

    bool with_children; /* those that exist, and those to come */
    bool wants_cpu;
    bool wants_waits;

    /* How many times less often than usual to sample and to look, up to TL_MOST_SLOWDOWN; 0 counts
     * as 1. Totals stay exact. The pieces of a long wait grow up to as many times longer, and are
     * that much later than TL_OBSERVED_LAG_NS. */
    unsigned slowdown;

    /* Or NULL. Lets the caller add to a process's entry, when it is new and after each exec. The
     * process may have ended. `parent` is NULL unless that is watched. */
    void (*describe)(void *context, uint32_t pid, struct tl_process *entry,
                     const struct tl_process *parent);

    /* Or NULL. Gets all the CPU time that an ended process and its children are known to have used.
     */
    void (*on_end)(void *context, uint32_t pid, uint64_t cpu_ns);
    void *context;
};

/* Starts watching, by the best method that is allowed. Raises this process's soft limit on
 * descriptors and shortens the calling thread's time slice, so fork first. Fails with -ESRCH if a
 * process does not exist, and with -EPERM if no method is allowed; the message then says what would
 * allow one. */
int tl_observer_open(const struct tl_observer_options *options, struct tl_observer **out,
                     struct tapline_error *error);

/* Watches a process from now on, unless it does already. That is the options' one process, for
 * `begins_later`, or any process of an observer that `stays_open`. Fails as tl_observer_open()
 * does, and then goes on as before. The second kind also counts the CPU time that a process has
 * used already, if it was born a few seconds ago at most, and after the observer was opened. */
int tl_observer_begin(struct tl_observer *observer, uint32_t pid, struct tapline_error *error);

bool tl_observer_watches(const struct tl_observer *observer, uint32_t pid);

/* Closing the source closes the observer. */
struct tl_source *tl_observer_source(struct tl_observer *observer);

/* What the stacks' frames refer to, for tl_naming_output_open(). It lasts as long as the observer.
 */
struct tl_images *tl_observer_images(struct tl_observer *observer);

/* next() has work once this is readable, or once the deadline has come. The descriptor stays the
 * same, but the deadline changes with each call of next(). */
int tl_observer_descriptor(const struct tl_observer *observer);
uint64_t tl_observer_deadline(const struct tl_observer *observer);

/* No event that next() has yet to yield is earlier than this. It is at most about
 * TL_OBSERVED_LAG_NS old, and TL_NEVER once the source has ended. */
uint64_t tl_observer_watermark(const struct tl_observer *observer);

/* Accounts for every thread up to now, and lets go of all processes. next() then yields what is
 * left, and ends. A second call does nothing. */
void tl_observer_stop(struct tl_observer *observer);

#endif

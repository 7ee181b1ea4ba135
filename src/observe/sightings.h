/* Finds the place at which a watched thread sleeps.
 *
 * That takes a walk of its stack, so each round has only a few looks for sleeps that may be short.
 * A sleep that has lasted always gets one. */
#ifndef TL_OBSERVE_SIGHTINGS_H
#define TL_OBSERVE_SIGHTINGS_H

#include "observe/watched.h"

/* Returns a new reference, or NULL if no look was due or the thread has woken. */
struct tl_place *tl_sighting_take(struct tl_observer_state *watch, struct tl_watched_thread *thread,
                                  const struct tl_blocked_call *call, bool has_lasted);

/* The same for the sleep of the thread's last reading, which has lasted. */
struct tl_place *tl_sighting_retake(struct tl_observer_state *watch,
                                    struct tl_watched_thread *thread,
                                    const struct tl_blocked_call *call);

/* The same for a sleep that only goes into a sum, for which a recent look at the same call does. */
struct tl_place *tl_sighting_guess(struct tl_observer_state *watch,
                                   struct tl_watched_thread *thread,
                                   const struct tl_blocked_call *call);

/* Finds anew the cause of a sleep that was seen at `place`. Returns false if the thread has woken.
 */
bool tl_sighting_review(struct tl_observer_state *watch, struct tl_watched_thread *thread,
                        const struct tl_place *place, struct tl_wait_cause *out);

/* Is there no use in another look at the sleep of the thread's last reading? */
bool tl_sighting_is_final(const struct tl_observer_state *watch,
                          const struct tl_watched_thread *thread);

/* Checks once whether a sleep that has lasted is really a stop, and changes its place if so. */
void tl_sighting_confirm(struct tl_watched_thread *thread, struct tl_place *place);

void tl_sightings_free(struct tl_watched_thread *thread);

#endif

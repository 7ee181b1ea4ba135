/* The kernel's user_events as a destination. The kernel sets TL_LISTENER_KERNEL in a probe while
 * its tracepoint is being recorded, and each event is one writev() in the EventHeader format. */
#ifndef TL_TRACER_DESTINATIONS_USER_EVENTS_H
#define TL_TRACER_DESTINATIONS_USER_EVENTS_H

#include "model/pack.h"

/* All that sends one schema's events. It is never freed, as a thread may always still be in it. */
struct tl_kernel_route;

/* Returns whether the kernel offers it to this process. Call it once, before the rest. */
bool tl_user_events_start(void);

/* The schema and plan outlive the route. Returns NULL if memory ran out. */
struct tl_kernel_route *tl_user_events_route(const struct tapline_schema *schema,
                                             const struct tl_pack_plan *plan,
                                             struct tl_arena *arena);

/* Gives the probe's bit to the kernel, until tl_user_events_detach(). */
void tl_user_events_attach(struct tl_kernel_route *route, struct tapline_probe *probe);

/* False if the kernel can no longer be reached, and so keeps the bit. A module that holds the
 * probe then stays mapped; any other memory must not be freed. */
bool tl_user_events_detach(struct tapline_probe *probe);

/* Async-signal-safe, but may change errno. `activity` may be NULL. */
void tl_user_events_fire(struct tl_kernel_route *route, const struct tapline_value *values,
                         const struct tapline_activity *activity);

#endif

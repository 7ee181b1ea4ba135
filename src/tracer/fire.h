/* Firing for the library's own use, where the stack must not start at the immediate caller. */
#ifndef TL_TRACER_FIRE_H
#define TL_TRACER_FIRE_H

#include <tapline/fire.h>
#include <ucontext.h>

/* As tapline_fire(), for the caller that `return_address` leads back to. */
void tl_fire_for_caller(const struct tapline_probe *probe, const struct tapline_value *values,
                        const struct tapline_activity *activity, const void *return_address);

/* As tapline_fire_packed(), for the code that a signal has interrupted. For sessions only:
 * LTTng locks and allocates at a thread's first event, and relies on blocking signals meanwhile. */
void tl_fire_interrupted(const struct tapline_probe *probe, const void *payload,
                         const ucontext_t *context);

#endif

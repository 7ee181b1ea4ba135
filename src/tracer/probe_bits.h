/* The parts of a probe's `listeners`. Each has one writer, which leaves the others alone. */
#ifndef TL_TRACER_PROBE_BITS_H
#define TL_TRACER_PROBE_BITS_H

#include "base/compiler.h"

#define TL_KERNEL_LISTENER_BIT 33

#define TL_LISTENER_LTTNG (TL_BIT(32) - 1) /* it stores this half whole */
#define TL_LISTENER_SESSIONS TL_BIT(32)
#define TL_LISTENER_KERNEL TL_BIT(TL_KERNEL_LISTENER_BIT)

#endif

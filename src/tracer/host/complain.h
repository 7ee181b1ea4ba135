/* The library prints only when tracing that was asked for cannot work. */
#ifndef TL_TRACER_HOST_COMPLAIN_H
#define TL_TRACER_HOST_COMPLAIN_H

#include "base/compiler.h"

/* Writes one line to the host's stderr, from any thread. */
TL_PRINTF(1, 2) void tl_complain(const char *format, ...);

#endif

/* The server's thread: it takes connections and carries requests and replies, waiting on none.
 * It wakes only for a client, or to try again to reach a tool's port. */
#ifndef TL_TRACER_SERVER_LOOP_H
#define TL_TRACER_SERVER_LOOP_H

#include "tracer/server/ports.h"

/* Serves the ports until threads are asked to park. `resumes` is raised, and woken, when one no
 * longer suspends. */
void tl_server_loop(struct tl_ports *ports, _Atomic uint32_t *resumes);

#endif

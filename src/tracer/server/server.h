/* Starting the diagnostics server, and its end at exit. */
#ifndef TL_TRACER_SERVER_SERVER_H
#define TL_TRACER_SERVER_SERVER_H

#include <stdbool.h>

/* Starts it if the settings ask for that, and then waits while any port suspends the program. */
void tl_server_apply_settings(void);

bool tl_server_is_running(void);

/* In a forked child whose parent had one: opens the child's own default port. */
void tl_server_restart(void);

/* It is parked or was never started, and no client has a session. */
bool tl_server_is_idle(void);

#endif

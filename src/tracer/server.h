/* Starting the diagnostics server, and its end at exit. */
#ifndef TL_TRACER_SERVER_H
#define TL_TRACER_SERVER_H

/* Starts it if the settings ask for that, and then waits while any port suspends the program. */
void tl_server_apply_settings(void);

#endif

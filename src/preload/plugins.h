/* Finds the definition that a plugin's call would have reached, had there been no hook. */
#ifndef TL_PRELOAD_PLUGINS_H
#define TL_PRELOAD_PLUGINS_H

#include "next.h"

/* For a name that was not in the global scope at the start. A plugin's libraries are often outside
 * that scope, and this finds what the code at `caller` would have got. NULL if no module defines
 * the name. It never waits for a plugin's constructor. */
tl_function tl_next_for(const void *caller, struct tl_next *next);

/* Makes every thread forget its earlier answers. */
void tl_plugins_note_unload(void);

#endif

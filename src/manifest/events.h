/* Turns <event> elements into schemas. */
#ifndef TL_MANIFEST_EVENTS_H
#define TL_MANIFEST_EVENTS_H

#include "manifest/scope.h"

/* Reads the events of the current provider, whose other declarations are in the scope, into
 * provider->events, which has room for them. */
void tl_events_read(struct tl_scope *scope, struct tl_manifest_provider *provider);

#endif

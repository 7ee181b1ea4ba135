/* Several sources as one. */
#ifndef TL_STREAM_MERGE_H
#define TL_STREAM_MERGE_H

#include "model/source.h"

/* Yields the sources' events by time or, with `any_order`, one source after another. Equal schemas
 * share an index. If a source fails, the rest are read to their ends before its error is returned.
 * Takes over the sources, of which there is at least one, even if it fails. */
int tl_merge_open(struct tl_source *const *sources, size_t count, bool any_order,
                  struct tl_source **out, struct tapline_error *error);

#endif

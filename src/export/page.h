/* An analysis as one HTML page that needs nothing else. */
#ifndef TL_EXPORT_PAGE_H
#define TL_EXPORT_PAGE_H

#include "export/sketch.h"

/* Appends it to `out`, once the sketch is finished. `name` stands for a program that the
 * trace does not name. */
void tl_put_page(struct tl_bytes *out, const struct tl_sketch *sketch, const char *name);

#endif

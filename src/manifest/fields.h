/* Turns <data> and <struct> elements into fields. */
#ifndef TL_MANIFEST_FIELDS_H
#define TL_MANIFEST_FIELDS_H

#include "manifest/scope.h"

/* Returns the *count inherited fields followed by those of the template, event or struct, and
 * updates *count. Returns NULL if there are none. */
const struct tapline_field *tl_fields_read(struct tl_scope *scope, const struct tl_element *holder,
                                           const struct tapline_field *inherited, uint32_t *count);

#endif

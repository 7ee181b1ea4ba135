/* Turns <data> and <struct> elements into fields. */
#ifndef TL_MANIFEST_FIELDS_H
#define TL_MANIFEST_FIELDS_H

#include "manifest/scope.h"

/* Returns the fields of a template, event or struct, or NULL if it has none. */
const struct tapline_field *tl_fields_read(struct tl_scope *scope, const struct tl_element *holder,
                                           uint32_t *count);

#endif

/* An event's payload as text. */
#ifndef TL_EXPORT_FIELDS_H
#define TL_EXPORT_FIELDS_H

#include "base/arena.h"
#include "base/bytes.h"

#include <tapline/event.h>

enum tl_fields_style {
    TL_FIELDS_TEXT,  /* size=3 kind=Large flags=0x10 */
    TL_FIELDS_JSON,  /* "size":3,"kind":2,"flags":16 */
    TL_FIELDS_LABELS /* "kind":"Large": JSON of only the fields that have maps */
};

/* What can be worked out once for all events of a schema. */
struct tl_fields_form {
    enum tl_fields_style style;
    bool is_empty;               /* no field would be shown */
    struct tapline_schema keyed; /* each name is the text before the value, or "" to skip it */
};

/* The form lives in the arena, and borrows from the schema. Names that are empty or repeated get
 * "_" and their position, so that no two are the same. False if memory ran out. */
bool tl_fields_prepare(struct tl_fields_form *form, const struct tapline_schema *schema,
                       enum tl_fields_style style, struct tl_arena *arena);

/* Appends those fields that can be decoded whole. Returns NULL if that was all of the payload, or
 * else a few words on why it was not. */
const char *tl_put_fields(struct tl_bytes *out, const struct tl_fields_form *form,
                          const struct tapline_event *event);

/* For the odd event, where keeping a form for its schema is not worth it. */
void tl_put_event_fields(struct tl_bytes *out, const struct tapline_event *event,
                         enum tl_fields_style style);

/* The same as text, with "..." in place of what follows the first `most_bytes`. */
void tl_put_short_fields(struct tl_bytes *out, const struct tapline_event *event,
                         size_t most_bytes);

#endif

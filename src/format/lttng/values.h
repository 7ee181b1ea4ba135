/* A packed payload as the values of an LTTng tracepoint. All of it is async-signal-safe. */
#ifndef TL_FORMAT_LTTNG_VALUES_H
#define TL_FORMAT_LTTNG_VALUES_H

#include "format/lttng/layout.h"

#include <tapline/event.h>
#include <tapline/fire.h>

#define TL_LTTNG_GENERIC_VALUES 5

/* Room for what the payload does not hold as LTTng needs it. `size` counts on past `capacity`, and
 * the caller then tries again with that much. */
struct tl_lttng_text {
    uint8_t *data;
    size_t capacity;
    size_t size;
};

/* For any argument but a payload. There is room for TL_LTTNG_GENERIC_VALUES more values than
 * tl_lttng_value_count() says; they point into the payload and the text. */
void tl_lttng_values(const struct tapline_event *event, enum tl_lttng_argument argument,
                     struct tapline_value *values, struct tl_lttng_text *text);

#endif

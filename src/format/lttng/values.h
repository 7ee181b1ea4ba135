/* A packed payload as the values of an LTTng tracepoint. All of it is async-signal-safe. */
#ifndef TL_FORMAT_LTTNG_VALUES_H
#define TL_FORMAT_LTTNG_VALUES_H

#include <tapline/event.h>
#include <tapline/fire.h>

/* Room for what the payload does not hold as LTTng needs it. `size` counts on past `capacity`, and
 * the caller then tries again with that much. */
struct tl_lttng_text {
    uint8_t *data;
    size_t capacity;
    size_t size;
};

/* Fills in tl_lttng_value_count() values, which point into the payload and the text. */
void tl_lttng_values(const struct tapline_event *event, struct tapline_value *values,
                     struct tl_lttng_text *text);

/* Writes the payload as a JSON object, with a NUL. */
void tl_lttng_json(const struct tapline_event *event, struct tl_lttng_text *text);

#endif

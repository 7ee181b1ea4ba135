/* The events with which a trace names code: the .NET runtime's own, so that its tools read them. */
#ifndef TL_STREAM_CODE_EVENTS_H
#define TL_STREAM_CODE_EVENTS_H

#include "stream/code_map.h"

#include <tapline/schema.h>

enum tl_code_news {
    TL_CODE_LOADED,
    TL_CODE_UNLOADED, /* for functions only */
    TL_CODE_RUNDOWN
};

/* Each appends the payload and returns its schema. */
const struct tapline_schema *tl_code_event_process(const char *command_line, struct tl_bytes *out);
const struct tapline_schema *tl_code_event_module(const struct tl_code_module *module,
                                                  enum tl_code_news news, struct tl_bytes *out);
const struct tapline_schema *tl_code_event_image(const struct tl_code_module *module,
                                                 struct tl_bytes *out);
const struct tapline_schema *tl_code_event_function(const struct tl_code_function *function,
                                                    enum tl_code_news news, struct tl_bytes *out);

#endif

/* Events as lines of text, JSON or CSV. Nothing is allocated for an event of a known schema. */
#ifndef TL_EXPORT_EVENTS_H
#define TL_EXPORT_EVENTS_H

#include "analysis/symbols.h"
#include "base/arena.h"
#include "base/bytes.h"

#include <tapline/event.h>

enum tl_event_format {
    TL_EVENTS_TEXT,
    TL_EVENTS_JSONL,
    TL_EVENTS_CSV
};

/* Zeroed and given the first four, it is ready for the events of one source. */
struct tl_event_printer {
    enum tl_event_format format;
    uint64_t start_ns;          /* text shows times since this */
    struct tl_symbols *symbols; /* borrowed; NULL leaves out stacks */
    bool shows_addresses;       /* in stacks, instead of names */

    struct tl_bytes out; /* the lines so far, for the caller to take */
    struct tl_bytes forms;
    struct tl_bytes frames; /* const char *: each symbol's name as it is printed */
    struct tl_bytes cell;
    struct tl_arena arena;
};

void tl_event_printer_free(struct tl_event_printer *printer);

/* Each appends to `out`, and sets out.failed if memory runs out. Only CSV has a heading, and only
 * text has a line for a loss. */
void tl_print_heading(struct tl_event_printer *printer);
void tl_print_event(struct tl_event_printer *printer, const struct tapline_event *event);
void tl_print_loss(struct tl_event_printer *printer, const struct tapline_event *loss);

#endif

/* The events that the recorder itself adds to those of a library session. model/diagnostic_source.h
 * says what each means. They are given to the process's first thread, which serves no requests. */
#ifndef TL_RECORD_REQUEST_NOTES_H
#define TL_RECORD_REQUEST_NOTES_H

#include "base/vector.h"
#include "model/diagnostic_source.h"

#include <tapline/event.h>

struct tl_request_note {
    enum tl_request_note_kind kind;
    struct tapline_guid activity;      /* of the request that it is about, if any */
    struct tl_earlier_clients earlier; /* for TL_NOTE_EARLIER */
};

/* Zeroed, it is empty. Notes are added to `waiting`. */
struct tl_request_notes {
    TL_VECTOR(struct tl_request_note) waiting;
    size_t taken;
    struct tl_request_note note; /* the event's */
    struct tapline_event event;
};

/* Returns the oldest note as an event, or NULL. Its process and its time are left to the caller. It
 * lasts until the next call. */
struct tapline_event *tl_request_notes_next(struct tl_request_notes *notes);

#endif

#include "record/request_notes.h"

static const struct tapline_field earlier_fields[] = {
    {.name = "Clients", .type = TAPLINE_TYPE_UINT64},
    {.name = "LongestNs", .type = TAPLINE_TYPE_UINT64},
    {.name = "LongestFirstNs", .type = TAPLINE_TYPE_UINT64},
};

#define SCHEMA(kind, ...) \
    [kind] = {            \
        .provider = TL_REQUESTS_PROVIDER, .id = kind, .level = TAPLINE_LEVEL_INFO, __VA_ARGS__}

static const struct tapline_schema schemas[] = {SCHEMA(TL_NOTE_ANSWERING, .name = "Answering"),
                                                SCHEMA(TL_NOTE_UNANSWERED, .name = "Unanswered"),
                                                SCHEMA(TL_NOTE_EARLIER, .name = "Earlier",
                                                       .field_count = TL_COUNT_OF(earlier_fields),
                                                       .fields = earlier_fields),
                                                SCHEMA(TL_NOTE_DISPLACED, .name = "Displaced")};

struct tapline_event *tl_request_notes_next(struct tl_request_notes *notes)
{
    if (notes->taken == notes->waiting.count) {
        notes->taken = notes->waiting.count = 0;
        return NULL;
    }
    struct tl_request_note *note = &notes->note;
    *note = notes->waiting.items[notes->taken++];
    notes->event = (struct tapline_event){.schema = &schemas[note->kind]};
    if (note->kind == TL_NOTE_EARLIER) {
        notes->event.payload = (const uint8_t *)&note->earlier;
        notes->event.payload_size = sizeof note->earlier;
    } else if (note->kind != TL_NOTE_DISPLACED) {
        notes->event.activity = &note->activity;
    }
    return &notes->event;
}

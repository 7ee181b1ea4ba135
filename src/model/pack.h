/* The one encoder of payloads: from a caller's values, as <tapline/fire.h> describes them, to bytes
 * that the payload walk reads. Text stays UTF-8. Packing is async-signal-safe. */
#ifndef TL_MODEL_PACK_H
#define TL_MODEL_PACK_H

#include "base/arena.h"

#include <tapline/fire.h>

#define TL_NOT_PACKED UINT32_MAX
#define TL_WORDS_BYTES 16 /* the most that tapline_fire_words() takes */

/* Where a schema's values lie in the caller's memory. */
struct tl_pack_plan {
    const struct tl_pack_field *fields;
    uint32_t field_count;
    uint32_t packed_size;             /* of what tapline_fire_packed() takes, or TL_NOT_PACKED */
    const struct tl_flat_field *flat; /* for pack_flat.h, if every field has such a kind; or NULL */
    size_t flat_room;                 /* enough for all but long strings and the lists' elements */

    /* For tapline_try_fire_text(): the bytes of the numbers on either side of the one string. */
    bool is_text_among_words;
    uint8_t before_text;
    uint8_t after_text;
};

/* The schema has passed tl_schema_check_for_firing() and outlives the plan. Fails with -ENOMEM. */
int tl_pack_plan_make(const struct tapline_schema *schema, struct tl_arena *arena,
                      struct tl_pack_plan *out);

/* One event on its way into a payload. The caller sets the members from `plan` to `as_utf16`, and
 * zeroes the rest. */
struct tl_packing {
    const struct tl_pack_plan *plan;
    const struct tapline_value *values;
    uint32_t limit;  /* the most bytes at the destination; up to TAPLINE_MAX_PAYLOAD */
    bool raw_layout; /* as TAPLINE_SCHEMA_RAW_LAYOUT */
    bool as_utf16;   /* the destination widens text, so it counts as UTF-16 against the limit */

    bool shortened; /* result: some string or array was cut */
    bool is_capped; /* the event was over the limit, so `cap` applies */
    uint32_t cap;   /* the most bytes, at the destination, of each string and array */
};

/* Returns the payload's size, and has written it if that is at most `room`; otherwise call again
 * with more room. Over the limit, the longest strings and arrays are cut to one length, at a
 * character or element boundary, and a count field is lowered with its array. Returns SIZE_MAX if
 * nothing makes it fit. With `as_utf16` the size can reach one and a half times the limit. */
size_t tl_pack(struct tl_packing *packing, uint8_t *out, size_t room);

#endif

/* Another thread may change the caller's strings at any time, so no length is measured in one step
 * and trusted in the next: every store is checked against the room. */
#include "model/pack.h"

#include "base/unicode.h"
#include "model/pack_flat.h"
#include "model/schema.h"

#include <errno.h>

struct tl_pack_field {
    const struct tapline_field *field;
    const struct tl_pack_field *members;
    size_t offset;       /* in the array of values, or in the enclosing struct */
    size_t stride;       /* of one element in the caller's memory */
    size_t least_size;   /* of one element in a payload */
    size_t counted_size; /* the largest least_size of the arrays that this field counts, or 0 */
    bool is_top_level;
    bool is_indirect; /* a pointer to the value is at `offset` */
    bool is_plain;    /* the caller's bytes are the payload's bytes */
};

struct extent {
    size_t size;
    size_t alignment;
};

static bool is_string(const struct tapline_field *field)
{
    return field->type == TAPLINE_TYPE_STRING || field->type == TAPLINE_TYPE_NARROW_STRING;
}

static struct extent plan_fields(const struct tapline_field *fields, uint32_t count,
                                 bool is_top_level, struct tl_arena *arena,
                                 const struct tl_pack_field **out);

static struct extent plan_element(struct tl_pack_field *plan, struct tl_arena *arena)
{
    const struct tapline_field *field = plan->field;
    if (field->type == TAPLINE_TYPE_STRUCT)
        return plan_fields(field->members, field->member_count, false, arena, &plan->members);
    if (is_string(field))
        return (struct extent){sizeof(char *), _Alignof(char *)};
    if (field->type == TAPLINE_TYPE_BOOL)
        return (struct extent){sizeof(bool), _Alignof(bool)};
    plan->is_plain = true;
    size_t size = tl_type_size(field->type, 0);
    return (struct extent){size,
                           field->type == TAPLINE_TYPE_GUID ? _Alignof(struct tapline_guid) : size};
}

/* Returns the room that the field takes among its siblings. */
static struct extent plan_field(struct tl_pack_field *plan, struct tl_arena *arena)
{
    const struct tapline_field *field = plan->field;
    struct extent element = plan_element(plan, arena);
    plan->stride = element.size;
    plan->least_size = TL_MAX(tl_element_least_size(field, TAPLINE_SCHEMA_UTF16), 1);
    if (plan->is_top_level) {
        plan->is_indirect = field->shape != TAPLINE_SHAPE_SINGLE ||
                            field->type == TAPLINE_TYPE_GUID || field->type == TAPLINE_TYPE_STRUCT;
        return (struct extent){sizeof(struct tapline_value), _Alignof(struct tapline_value)};
    }
    if (field->shape == TAPLINE_SHAPE_SINGLE)
        return element;
    if (field->shape == TAPLINE_SHAPE_FIXED)
        return (struct extent){element.size * field->count, element.alignment};
    plan->is_indirect = true;
    return (struct extent){sizeof(void *) +
                               (field->shape == TAPLINE_SHAPE_LIST ? sizeof(size_t) : 0),
                           _Alignof(void *)};
}

static struct extent plan_fields(const struct tapline_field *fields, uint32_t count,
                                 bool is_top_level, struct tl_arena *arena,
                                 const struct tl_pack_field **out)
{
    struct tl_pack_field *plans = TL_ARENA_NEW(arena, struct tl_pack_field, count);
    struct extent whole = {0, 1};
    for (uint32_t i = 0; plans && i < count; i++) {
        plans[i] = (struct tl_pack_field){.field = &fields[i], .is_top_level = is_top_level};
        struct extent part = plan_field(&plans[i], arena);
        plans[i].offset = tl_round_up(whole.size, part.alignment);
        whole =
            (struct extent){plans[i].offset + part.size, TL_MAX(whole.alignment, part.alignment)};
        if (fields[i].shape == TAPLINE_SHAPE_COUNTED) {
            struct tl_pack_field *source = &plans[fields[i].count];
            source->counted_size = TL_MAX(source->counted_size, plans[i].least_size);
        }
    }
    *out = plans;
    return (struct extent){tl_round_up(whole.size, whole.alignment), whole.alignment};
}

static uint32_t packed_size(const struct tapline_schema *schema)
{
    size_t size = 0;
    for (uint32_t i = 0; i < schema->field_count; i++) {
        size_t field_size = tl_type_size(schema->fields[i].type, 0);
        if (field_size == 0 || schema->fields[i].shape != TAPLINE_SHAPE_SINGLE)
            return TL_NOT_PACKED;
        size += field_size;
    }
    return (uint32_t)size;
}

/* TL_FLAT_END if it has none. A single CHAR grows too much as UTF-16. */
static enum tl_flat_kind flat_kind_of(const struct tl_pack_field *plan)
{
    const struct tapline_field *field = plan->field;
    if (field->shape == TAPLINE_SHAPE_LIST && plan->is_plain)
        return field->type == TAPLINE_TYPE_CHAR ? TL_FLAT_TEXT : TL_FLAT_LIST;
    if (field->shape != TAPLINE_SHAPE_SINGLE || field->type == TAPLINE_TYPE_CHAR)
        return TL_FLAT_END;
    switch (field->type) {
    case TAPLINE_TYPE_BOOL:
        return TL_FLAT_BOOL;
    case TAPLINE_TYPE_FLOAT:
        return TL_FLAT_FLOAT;
    case TAPLINE_TYPE_GUID:
        return TL_FLAT_GUID;
    default:
        return is_string(field) ? TL_FLAT_STRING : plan->is_plain ? TL_FLAT_NUMBER : TL_FLAT_END;
    }
}

static const struct tl_flat_field *plan_flat(struct tl_pack_plan *plan, struct tl_arena *arena)
{
    struct tl_flat_field *flat = TL_ARENA_NEW(arena, struct tl_flat_field, plan->field_count + 1);
    for (uint32_t i = 0; flat && i < plan->field_count; i++) {
        flat[i] = (struct tl_flat_field){(uint8_t)flat_kind_of(&plan->fields[i]),
                                         (uint8_t)plan->fields[i].stride};
        if (flat[i].kind == TL_FLAT_END)
            return NULL;
        plan->flat_room += tl_flat_room_of(flat[i]);
    }
    return flat;
}

/* For a flat plan. */
static void plan_text(struct tl_pack_plan *plan)
{
    size_t sizes[2] = {0};
    size_t strings = 0;
    for (uint32_t i = 0; i < plan->field_count; i++) {
        enum tl_flat_kind kind = plan->flat[i].kind;
        strings += kind == TL_FLAT_STRING;
        if (kind >= TL_FLAT_GUID || strings > 1)
            return;
        sizes[strings] += tl_type_size(plan->fields[i].field->type, 0);
    }
    plan->is_text_among_words = strings && TL_MAX(sizes[0], sizes[1]) <= TL_WORDS_BYTES;
    plan->before_text = (uint8_t)sizes[0];
    plan->after_text = (uint8_t)sizes[1];
}

int tl_pack_plan_make(const struct tapline_schema *schema, struct tl_arena *arena,
                      struct tl_pack_plan *out)
{
    *out = (struct tl_pack_plan){.field_count = schema->field_count,
                                 .packed_size = packed_size(schema)};
    plan_fields(schema->fields, schema->field_count, true, arena, &out->fields);
    out->flat = arena->failed ? NULL : plan_flat(out, arena);
    if (out->flat)
        plan_text(out);
    return arena->failed ? -ENOMEM : 0;
}

/* The state of one attempt to pack a payload. When the room is used up it stops storing but goes on
 * counting, so that the caller learns the size. It gives up only once `cost` is over the limit. */
struct packer {
    struct tl_packing *packing;
    uint8_t *out;
    size_t room;
    size_t size;
    size_t cost; /* the size at the destination */
};

/* NULL `data` stands for zeros. */
static inline void put(struct packer *packer, const void *data, size_t size)
{
    if (size && packer->size + size <= packer->room) {
        if (data)
            memcpy(packer->out + packer->size, data, size);
        else
            memset(packer->out + packer->size, 0, size);
    }
    packer->size += size;
    packer->cost += size;
}

static const uint8_t *offset_from(const uint8_t *base, size_t offset)
{
    return base ? base + offset : NULL;
}

static const uint8_t *load_pointer(const uint8_t *at)
{
    const uint8_t *pointer = NULL;
    if (at)
        memcpy(&pointer, at, sizeof pointer);
    return pointer;
}

/* Returns how many of the text's bytes fit under the cap. With `widens`, it adds to packer->cost
 * the extra bytes that they take as UTF-16. */
static size_t fit_text(struct packer *packer, const uint8_t *text, size_t most, bool widens)
{
    struct tl_packing *packing = packer->packing;
    /* UTF-16 takes at least half the bytes of UTF-8, so text beyond twice the limit can never fit
     * and need not be measured. */
    size_t length =
        text ? strnlen((const char *)text, TL_MIN(most, 2 * (size_t)packing->limit + 4)) : 0;
    if (!packing->is_capped) {
        packer->cost += widens ? length : 0; /* an upper bound, exact for ASCII */
        return length;
    }
    size_t kept = 0;
    size_t cost = 0;
    for (struct tl_scan scan = tl_scan_of(text, length); kept < length;
         kept = length - tl_scan_left(&scan)) {
        size_t wide_size = tl_utf8_next(&scan) < 0x10000 ? 2 : 4;
        size_t next_cost = widens ? cost + wide_size : length - tl_scan_left(&scan);
        if (next_cost > packing->cap)
            break;
        cost = next_cost;
    }
    packing->shortened |= kept < length;
    packer->cost += cost - kept; /* may wrap; put() adds `kept` back */
    return kept;
}

static void put_string(struct packer *packer, const struct tapline_field *field,
                       const uint8_t *text)
{
    bool widens = packer->packing->as_utf16 &&
                  (field->type == TAPLINE_TYPE_STRING || !packer->packing->raw_layout);
    put(packer, text, fit_text(packer, text, SIZE_MAX, widens));
    put(packer, NULL, 1);
    packer->cost += widens;
}

/* An array of CHAR, which ends at its first NUL. */
static void put_characters(struct packer *packer, const struct tapline_field *field,
                           const uint8_t *text, size_t count)
{
    if (tl_field_has_count(field, packer->packing->raw_layout ? TAPLINE_SCHEMA_RAW_LAYOUT : 0)) {
        size_t length = fit_text(packer, text, count,
                                 packer->packing->as_utf16 && !packer->packing->raw_layout);
        put(packer, &(uint16_t){(uint16_t)length}, 2);
        put(packer, text, length);
    } else {
        size_t length = text ? strnlen((const char *)text, count) : 0;
        put(packer, text, length);
        put(packer, NULL, count - length);
    }
}

static size_t fit_count(struct packer *packer, uint64_t count, size_t element_size)
{
    struct tl_packing *packing = packer->packing;
    /* Without a cap, one element more than the limit is enough to make this attempt fail. */
    size_t most =
        packing->is_capped ? (packing->cap + element_size - 1) / element_size : packing->limit + 1;
    packing->shortened |= count > most;
    return TL_MIN(count, most);
}

static uint64_t load_count(const struct tl_pack_field *source, const uint8_t *base)
{
    if (!base || (tl_type_is_signed(source->field->type) &&
                  tl_load_signed(base + source->offset, source->stride) < 0))
        return 0;
    return tl_load_unsigned(base + source->offset, source->stride);
}

static void put_fields(struct packer *packer, const struct tl_pack_field *plans, uint32_t count,
                       const uint8_t *base);

static void put_element(struct packer *packer, const struct tl_pack_field *plan, const uint8_t *at)
{
    if (plan->is_plain)
        put(packer, at, plan->stride);
    else if (plan->field->type == TAPLINE_TYPE_STRUCT)
        put_fields(packer, plan->members, plan->field->member_count, at);
    else if (plan->field->type == TAPLINE_TYPE_BOOL)
        put(packer, &(uint32_t){at && *at}, 4);
    else
        put_string(packer, plan->field, load_pointer(at));
}

static void put_single(struct packer *packer, const struct tl_pack_field *plan, const uint8_t *base,
                       const uint8_t *at)
{
    enum tapline_type type = plan->field->type;
    const struct tapline_value *value =
        plan->is_top_level && !plan->is_indirect ? (const void *)at : NULL;
    if (plan->counted_size && packer->packing->is_capped && load_count(plan, base) > 0)
        put(packer, &(uint64_t){fit_count(packer, load_count(plan, base), plan->counted_size)},
            plan->stride);
    else if (value && type == TAPLINE_TYPE_FLOAT)
        put(packer, &(float){(float)value->as.f64}, sizeof(float));
    else if (value && type == TAPLINE_TYPE_BOOL)
        put(packer, &(uint32_t){value->as.u64 != 0}, 4);
    else
        put_element(packer, plan, at);
    if (type == TAPLINE_TYPE_CHAR && packer->packing->as_utf16)
        packer->cost += 3; /* at the destination it is a UTF-16 string of one character and a NUL */
}

static uint64_t requested_count(const struct tl_pack_field *plans, const struct tl_pack_field *plan,
                                const uint8_t *base, const uint8_t *elements)
{
    if (plan->field->shape == TAPLINE_SHAPE_FIXED)
        return plan->field->count;
    if (plan->field->shape == TAPLINE_SHAPE_COUNTED)
        return load_count(&plans[plan->field->count], base);
    return elements ? tl_load_u64(base + plan->offset + sizeof(void *)) : 0;
}

static void put_array(struct packer *packer, const struct tl_pack_field *plans,
                      const struct tl_pack_field *plan, const uint8_t *base,
                      const uint8_t *elements)
{
    const struct tapline_field *field = plan->field;
    bool has_count =
        tl_field_has_count(field, packer->packing->raw_layout ? TAPLINE_SCHEMA_RAW_LAYOUT : 0);
    bool is_text = field->type == TAPLINE_TYPE_CHAR;
    uint64_t count = requested_count(plans, plan, base, elements);
    if (field->shape == TAPLINE_SHAPE_COUNTED && !(is_text && has_count))
        count = fit_count(packer, count, plans[field->count].counted_size);
    else if (has_count && !is_text)
        count = fit_count(packer, count, plan->least_size);

    if (is_text) {
        put_characters(packer, field, elements, count);
        return;
    }
    if (has_count)
        put(packer, &(uint16_t){(uint16_t)count}, 2);
    if (plan->is_plain)
        put(packer, elements, count * plan->stride);
    for (size_t i = 0; !plan->is_plain && i < count && packer->cost <= packer->packing->limit; i++)
        put_element(packer, plan, offset_from(elements, i * plan->stride));
}

static void put_fields(struct packer *packer, const struct tl_pack_field *plans, uint32_t count,
                       const uint8_t *base)
{
    for (const struct tl_pack_field *plan = plans; plan < plans + count; plan++) {
        const uint8_t *at = offset_from(base, plan->offset);
        if (plan->is_indirect)
            at = load_pointer(at);
        if (plan->field->shape == TAPLINE_SHAPE_SINGLE)
            put_single(packer, plan, base, at);
        else
            put_array(packer, plans, plan, base, at);
    }
}

static size_t attempt(struct tl_packing *packing, uint8_t *out, size_t room)
{
    struct packer packer = {.packing = packing, .out = out, .room = room};
    packing->shortened = false;
    put_fields(&packer, packing->plan->fields, packing->plan->field_count,
               (const uint8_t *)packing->values);
    return packer.cost <= packing->limit ? packer.size : SIZE_MAX;
}

/* Finds the largest cap under which the payload fits. */
static void choose_cap(struct tl_packing *packing)
{
    uint32_t fits = 0;
    uint32_t too_large = packing->limit + 1;
    packing->is_capped = true;
    while (too_large - fits > 1) {
        packing->cap = fits + (too_large - fits) / 2;
        *(attempt(packing, NULL, 0) == SIZE_MAX ? &too_large : &fits) = packing->cap;
    }
    packing->cap = fits;
}

size_t tl_pack(struct tl_packing *packing, uint8_t *out, size_t room)
{
    size_t size = packing->plan->flat ? tl_pack_flat(packing->plan->flat, packing->plan->flat_room,
                                                     packing->values, packing->limit, out, room)
                                      : SIZE_MAX;
    if (size != SIZE_MAX || (size = attempt(packing, out, room)) != SIZE_MAX)
        return size;
    choose_cap(packing);
    return attempt(packing, out, room);
}

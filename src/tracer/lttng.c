#include "tracer/lttng.h"

#include "base/bytes.h"
#include "base/memory.h"
#include "format/lttng/layout.h"
#include "format/lttng/values.h"
#include "model/schema.h"
#include "tracer/listeners.h"

#include <alloca.h>

#define QUOTED(...) QUOTED_NOW(__VA_ARGS__)
#define QUOTED_NOW(...) #__VA_ARGS__

/* struct lttng_ust_tracepoint_probe. A list of them ends with a NULL function. */
struct callback {
    void (*function)(void *data, const struct tapline_value *values);
    void *data;
};

/* Written with the registry locked. What firing reads is set before the probe is attached. */
static struct {
    struct tl_lttng_functions functions;
    struct tl_bytes tracepoints; /* struct tapline_lttng_tracepoint */
} lttng;

struct tl_lttng_route tl_lttng_route(const struct tapline_schema *schema,
                                     const struct tl_pack_plan *plan)
{
    struct tl_lttng_route route = {schema, plan, !tl_lttng_is_packed(schema), false};
    for (uint32_t i = 0; i < schema->field_count; i++) {
        const struct tapline_field *field = &schema->fields[i];
        enum tl_lttng_form form = tl_lttng_form_of(field);
        bool is_string = form == TL_LTTNG_TEXT && tl_type_size(field->type, 0) == 0;
        bool is_list = form == TL_LTTNG_NUMBERS && field->shape == TAPLINE_SHAPE_LIST;
        route.has_pointers |= is_string || is_list;
        route.takes_callers_values &= form == TL_LTTNG_NUMBER || is_string || is_list;
    }
    return route;
}

void tl_lttng_add_library(const struct tl_lttng_library *library)
{
    if (!lttng.functions.read_lock)
        lttng.functions = library->functions;
    for (const struct tapline_lttng_tracepoint *at = library->tracepoints; at->event; at++)
        tl_bytes_append(&lttng.tracepoints, at, sizeof *at);
}

static const struct tapline_lttng_tracepoint *find_tracepoint(uint64_t fingerprint)
{
    const struct tapline_lttng_tracepoint *all =
        TL_BYTES_ITEMS(&lttng.tracepoints, struct tapline_lttng_tracepoint);
    for (size_t i = 0; i < TL_BYTES_COUNT(&lttng.tracepoints, struct tapline_lttng_tracepoint); i++)
        if (all[i].fingerprint == fingerprint)
            return &all[i];
    return NULL;
}

void tl_lttng_attach(const struct tl_lttng_route *route, struct tapline_probe *probe)
{
    if (probe->lttng_size || lttng.tracepoints.size == 0)
        return;
    const struct tapline_lttng_tracepoint *own =
        find_tracepoint(tl_lttng_fingerprint(route->schema));
    const struct tapline_lttng_tracepoint *chosen =
        own ? own : find_tracepoint(TAPLINE_LTTNG_ANY_SCHEMA);
    if (!chosen)
        return;
    probe->lttng_provider = chosen->provider;
    probe->lttng_event = chosen->event;
    probe->lttng_signature = QUOTED(TAPLINE_LTTNG_ARGUMENTS);
    probe->lttng_self = probe;
    __atomic_store_n(&probe->is_lttng_generic, !own, __ATOMIC_RELAXED);
    __atomic_store_n(&probe->lttng_size, (uint32_t)offsetof(struct tapline_probe, schema),
                     __ATOMIC_RELAXED);
    /* Its mutex orders all of this before the probe is enabled. */
    lttng.functions.register_probes(&probe->lttng_self, 1);
}

/* LTTng leaves a former call site as it was, with callbacks that it may free at any time. */
void tl_lttng_detach(struct tapline_probe *probe)
{
    if (!probe->lttng_size)
        return;
    __atomic_store_n(&probe->lttng_size, 0, __ATOMIC_RELAXED);
    lttng.functions.unregister_probes(&probe->lttng_self);
    __atomic_store_n(&probe->lttng_callbacks, NULL, __ATOMIC_RELAXED);
    __atomic_fetch_and(&probe->listeners, ~TL_LISTENER_LTTNG, __ATOMIC_RELAXED);
}

static inline void call_tracepoint(const struct tapline_probe *probe,
                                   const struct tapline_value *values)
{
    lttng.functions.read_lock();
    /* Pairs with LTTng's release of a new list. A list that is loaded under the read lock while the
     * probe is still attached is not freed before the unlock. */
    const struct callback *callback = __atomic_load_n(&probe->lttng_callbacks, __ATOMIC_ACQUIRE);
    if (callback && __atomic_load_n(&probe->lttng_size, __ATOMIC_RELAXED))
        for (; callback->function; callback++)
            callback->function(callback->data, values);
    lttng.functions.read_unlock();
}

/* Buffers start on the stack. One that proves too small moves to pages of its own, not the heap. */
static bool enlarge(struct tl_lttng_text *buffer, size_t size)
{
    buffer->capacity = TL_MAX(size, TL_MEMORY_PAGED_BYTES);
    buffer->data = tl_memory_grow(NULL, 0, buffer->capacity);
    buffer->size = 0;
    return buffer->data;
}

static void release(const struct tl_lttng_text *buffer)
{
    if (buffer->data && buffer->capacity >= TL_MEMORY_PAGED_BYTES)
        tl_memory_free(buffer->data, buffer->capacity);
}

/* Returns whether the text had room. */
static bool convert(const struct tapline_event *event, bool is_generic,
                    struct tapline_value *values, struct tl_lttng_text *text)
{
    if (is_generic) {
        tl_lttng_json(event, text);
        values[0] = tapline_value_unsigned(event->schema->id);
        values[1] = tapline_value_pointer(event->schema->name);
        values[2] = tapline_value_pointer(event->schema->provider);
        values[3] = tapline_value_pointer(text->data);
        values[4] = tapline_value_unsigned(event->schema->level);
    } else {
        tl_lttng_values(event, values, text);
    }
    return text->size <= text->capacity;
}

static bool uses_generic(const struct tapline_probe *probe)
{
    return __atomic_load_n(&probe->is_lttng_generic, __ATOMIC_RELAXED);
}

static void fire_payload(const struct tapline_probe *probe, const struct tapline_event *event)
{
    bool is_generic = uses_generic(probe);
    struct tapline_value *values =
        alloca((is_generic ? 5 : tl_lttng_value_count(event->schema) + 1) * sizeof *values);
    uint8_t usual[1024];
    struct tl_lttng_text text = {usual, sizeof usual, 0};
    if (convert(event, is_generic, values, &text) ||
        (enlarge(&text, text.size) && convert(event, is_generic, values, &text)))
        call_tracepoint(probe, values);
    release(&text);
}

static TL_NOINLINE void fire_converted(const struct tl_lttng_route *route,
                                       const struct tapline_probe *probe,
                                       const struct tapline_value *values)
{
    struct tl_packing packing = {.plan = route->plan,
                                 .values = values,
                                 .limit = TAPLINE_MAX_PAYLOAD,
                                 .raw_layout = route->schema->flags & TAPLINE_SCHEMA_RAW_LAYOUT};
    uint8_t usual[512];
    struct tl_lttng_text payload = {usual, sizeof usual, 0};
    size_t size = tl_pack(&packing, payload.data, payload.capacity);
    if (size > payload.capacity && enlarge(&payload, TAPLINE_MAX_PAYLOAD))
        size = tl_pack(&packing, payload.data, payload.capacity);
    if (payload.data && size <= payload.capacity)
        fire_payload(probe, &(struct tapline_event){.schema = route->schema,
                                                    .payload = payload.data,
                                                    .payload_size = (uint32_t)size});
    release(&payload);
}

/* LTTng would print a NULL string as "(null)", and follow a NULL list. */
static bool are_pointers_plain(const struct tapline_schema *schema,
                               const struct tapline_value *values)
{
    for (uint32_t i = 0; i < schema->field_count; i++) {
        const struct tapline_field *field = &schema->fields[i];
        bool is_list = field->shape == TAPLINE_SHAPE_LIST;
        if ((is_list || field->type >= TAPLINE_TYPE_STRING) &&
            (!values[i].as.pointer || (is_list && values[i].count > TL_MAX_ELEMENTS)))
            return false;
    }
    return true;
}

void tl_lttng_fire(const struct tl_lttng_route *route, const struct tapline_probe *probe,
                   const struct tapline_value *values)
{
    if (route->takes_callers_values && !uses_generic(probe) &&
        (!route->has_pointers || are_pointers_plain(route->schema, values)))
        call_tracepoint(probe, values);
    else
        fire_converted(route, probe, values);
}

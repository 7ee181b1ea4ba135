#include "observe/place.h"

#include <stdlib.h>

struct tl_place *tl_place_new(const uint64_t *frames, size_t depth,
                              const struct tl_wait_cause *cause)
{
    static const struct tl_wait_cause none = {.call = ""};
    cause = cause ? cause : &none;
    size_t object_size = strlen(cause->object) + 1;
    struct tl_place *place = malloc(sizeof *place + depth * sizeof *frames + object_size);
    if (!place)
        return NULL;
    *place = (struct tl_place){.references = 1,
                               .kind = cause->kind,
                               .address = cause->address,
                               .holder = cause->holder,
                               .depth = (uint32_t)depth,
                               .is_of_loop = cause->is_of_loop,
                               .is_fleeting = cause->is_fleeting,
                               .retry_ns = cause->retry_ns,
                               .recheck_ns = cause->recheck_ns,
                               .call = cause->call};
    if (depth)
        memcpy(place->frames, frames, depth * sizeof *frames);
    place->object = memcpy(place->frames + depth, cause->object, object_size);
    return place;
}

struct tl_place *tl_place_keep(struct tl_place *place)
{
    if (place)
        place->references++;
    return place;
}

void tl_place_drop(struct tl_place *place)
{
    if (place && --place->references == 0)
        free(place);
}

void tl_place_assign(struct tl_place **variable, struct tl_place *place)
{
    tl_place_keep(place);
    tl_place_drop(*variable);
    *variable = place;
}

bool tl_place_is_same(const struct tl_place *a, const struct tl_place *b)
{
    if (a == b || !a || !b)
        return a == b;
    return a->kind == b->kind && a->address == b->address && a->holder == b->holder &&
           a->depth == b->depth && a->call == b->call &&
           memcmp(a->frames, b->frames, a->depth * sizeof *a->frames) == 0 &&
           strcmp(a->object, b->object) == 0;
}

#include "facts/stacks.h"

#include "base/table.h"

#include <string.h>

/* Marks roles that have been worked out, since a function may have none. */
#define ROLES_KNOWN (UINT32_C(1) << 31)

static const struct tl_stack *intern_named(struct tl_stacks *stacks, const uint32_t *places,
                                           uint32_t depth);

/* The empty stack is named first, so that it can stand in for any that memory does not allow. */
bool tl_stacks_open(struct tl_stacks *stacks)
{
    stacks->symbols = tl_symbols_open();
    return stacks->symbols && intern_named(stacks, NULL, 0);
}

void tl_stacks_free(struct tl_stacks *stacks)
{
    tl_symbols_close(stacks->symbols);
    TL_VECTOR_FREE(&stacks->places);
    TL_VECTOR_FREE(&stacks->numbered);
    TL_VECTOR_FREE(&stacks->named);
    TL_VECTOR_FREE(&stacks->function_roles);
    tl_hash_index_free(&stacks->place_index);
    tl_hash_index_free(&stacks->numbered_index);
    tl_hash_index_free(&stacks->named_index);
    tl_arena_free(&stacks->arena);
}

static uint64_t scope_of(const struct tl_code_place *place)
{
    return (uint64_t)place->process << 32 | place->era;
}

static bool number_place(struct tl_stacks *stacks, const struct tl_code_place *place,
                         uint32_t *number)
{
    struct tl_hash_search search;
    uint64_t hash = tl_hash_word(tl_hash_word(0, place->address), scope_of(place));
    if (!tl_hash_search_start(&stacks->place_index, hash, &search))
        return false;
    while (tl_hash_search_next(&stacks->place_index, &search, number)) {
        const struct tl_code_place *known = &stacks->places.items[*number];
        if (known->address == place->address && scope_of(known) == scope_of(place))
            return true;
    }
    *number = (uint32_t)stacks->places.count;
    if (!TL_VECTOR_PUSH(&stacks->places, *place))
        return false;
    tl_hash_search_add(&stacks->place_index, &search, *number);
    return true;
}

static bool is_stack_of(const struct tl_stacks *stacks, const struct tl_numbered_stack *known,
                        const struct tapline_event *event, uint64_t scope)
{
    const struct tl_code_place *places = stacks->places.items;
    if (known->depth != event->stack_depth || scope_of(&places[known->places[0]]) != scope)
        return false;
    for (uint32_t i = 0; i < known->depth; i++)
        if (places[known->places[i]].address != event->stack[i])
            return false;
    return true;
}

static bool add_numbered(struct tl_stacks *stacks, const struct tapline_event *event,
                         struct tl_code_place place)
{
    uint32_t *places = TL_ARENA_NEW(&stacks->arena, uint32_t, event->stack_depth);
    for (uint32_t i = 0; places && i < event->stack_depth; i++) {
        place.address = event->stack[i];
        if (!number_place(stacks, &place, &places[i]))
            return false;
    }
    return places && TL_VECTOR_PUSH(&stacks->numbered,
                                    (struct tl_numbered_stack){places, event->stack_depth, 0});
}

uint32_t tl_stacks_number(struct tl_stacks *stacks, const struct tapline_event *event)
{
    if (event->stack_depth == 0)
        return TL_NO_STACK;
    struct tl_code_place place = {.time_ns = event->time_ns,
                                  .process = event->process_index,
                                  .era = tl_symbols_era(stacks->symbols, event->process_index)};
    uint64_t hash = tl_hash(event->stack, event->stack_depth * sizeof *event->stack);
    struct tl_hash_search search;
    if (tl_hash_search_start(&stacks->numbered_index, tl_hash_word(hash, scope_of(&place)),
                             &search)) {
        for (uint32_t at; tl_hash_search_next(&stacks->numbered_index, &search, &at);)
            if (is_stack_of(stacks, &stacks->numbered.items[at], event, scope_of(&place)))
                return at + 1;
        if (add_numbered(stacks, event, place)) {
            tl_hash_search_add(&stacks->numbered_index, &search, stacks->numbered.count - 1);
            return (uint32_t)stacks->numbered.count;
        }
    }
    stacks->failed = true;
    return TL_NO_STACK;
}

static bool name_place(struct tl_stacks *stacks, struct tl_code_place *place)
{
    const struct tl_frame *function =
        tl_symbols_find(stacks->symbols, place->process, place->time_ns, place->address);
    if (!function || !TL_VECTOR_EXTEND_TO(&stacks->function_roles, function->index))
        return false;
    uint32_t *roles = &stacks->function_roles.items[function->index];
    if (!*roles)
        *roles = tl_frame_roles(function) | ROLES_KNOWN;
    place->function = function;
    place->roles = *roles & ~ROLES_KNOWN;
    return true;
}

/* What makes two frames the same, for named stacks. */
static uint32_t identity_of(const struct tl_stacks *stacks, uint32_t place)
{
    return stacks->keeps_places ? place : stacks->places.items[place].function->index;
}

static bool is_named_alike(const struct tl_stack *known, const uint32_t *places, uint32_t depth)
{
    if (known->depth != depth)
        return false;
    for (uint32_t i = 0; i < depth; i++)
        if (identity_of(known->table, known->places[i]) != identity_of(known->table, places[i]))
            return false;
    return true;
}

static void sum_roles(struct tl_stack *stack)
{
    stack->own_level = tl_stack_next_own(stack, 0);
    for (uint32_t level = 0; level < stack->depth; level++) {
        stack->all_roles |= tl_stack_roles(stack, level);
        if (level <= stack->own_level)
            stack->inner_roles = stack->all_roles;
    }
}

/* The places must have been named. Returns NULL if memory ran out. */
static const struct tl_stack *intern_named(struct tl_stacks *stacks, const uint32_t *places,
                                           uint32_t depth)
{
    uint64_t hash = 0;
    for (uint32_t i = 0; i < depth; i++)
        hash = tl_hash_word(hash, identity_of(stacks, places[i]) + UINT64_C(1));
    struct tl_hash_search search;
    if (!tl_hash_search_start(&stacks->named_index, hash, &search))
        return NULL;
    for (uint32_t at; tl_hash_search_next(&stacks->named_index, &search, &at);)
        if (is_named_alike(stacks->named.items[at], places, depth))
            return stacks->named.items[at];
    struct tl_stack *stack = TL_ARENA_NEW(&stacks->arena, struct tl_stack, 1);
    if (!stack || !TL_VECTOR_PUSH(&stacks->named, stack))
        return NULL;
    *stack = (struct tl_stack){stacks, places, depth, .index = (uint32_t)stacks->named.count - 1};
    sum_roles(stack);
    tl_hash_search_add(&stacks->named_index, &search, stack->index);
    return stack;
}

static const struct tl_stack *or_empty(struct tl_stacks *stacks, const struct tl_stack *stack)
{
    stacks->failed |= !stack;
    return stack ? stack : stacks->named.items[0];
}

const struct tl_stack *tl_stacks_name(struct tl_stacks *stacks, uint32_t number)
{
    if (number == TL_NO_STACK)
        return stacks->named.items[0];
    struct tl_numbered_stack *numbered = &stacks->numbered.items[number - 1];
    if (numbered->named)
        return stacks->named.items[numbered->named - 1];
    for (uint32_t i = 0; i < numbered->depth; i++) {
        struct tl_code_place *place = &stacks->places.items[numbered->places[i]];
        if (!place->function && !name_place(stacks, place))
            return or_empty(stacks, NULL);
        stacks->frames_named++;
        stacks->frames_unknown += place->function->kind == TL_FRAME_UNKNOWN;
    }
    const struct tl_stack *stack =
        or_empty(stacks, intern_named(stacks, numbered->places, numbered->depth));
    numbered->named = stack->index + 1;
    return stack;
}

void tl_stacks_rename_unknown(struct tl_stacks *stacks)
{
    bool has_changed = false;
    for (size_t i = 0; i < stacks->places.count; i++) {
        struct tl_code_place *place = &stacks->places.items[i];
        const struct tl_frame *before = place->function;
        if (before && before->kind == TL_FRAME_UNKNOWN)
            stacks->failed |= !name_place(stacks, place);
        has_changed |= place->function != before;
    }
    for (size_t i = 0; has_changed && i < stacks->numbered.count; i++)
        stacks->numbered.items[i].named = 0;
}

const struct tl_stack *tl_stacks_trim(struct tl_stacks *stacks, const struct tl_stack *stack,
                                      uint32_t count)
{
    if (count == 0)
        return stack;
    return or_empty(stacks, intern_named(stacks, stack->places + count, stack->depth - count));
}

const struct tl_frame *tl_stack_line(const struct tl_stack *stack, uint32_t level)
{
    const struct tl_code_place *place = &stack->table->places.items[stack->places[level]];
    return tl_symbols_locate(stack->table->symbols, place->process, place->time_ns, place->address);
}

const struct tl_frame *tl_stacks_leaf_line(const struct tl_stacks *stacks, uint32_t number)
{
    struct tl_stack stack = {.table = stacks, .places = stacks->numbered.items[number - 1].places};
    return tl_stack_line(&stack, 0);
}

uint32_t tl_stack_next_own(const struct tl_stack *stack, uint32_t level)
{
    while (level < stack->depth && !(tl_stack_roles(stack, level) & TL_ROLE_OWN))
        level++;
    return level;
}

const struct tl_frame *tl_stack_site(const struct tl_stack *stack)
{
    if (stack->own_level < stack->depth)
        return tl_stack_function(stack, stack->own_level);
    for (uint32_t level = 0; level < stack->depth; level++)
        if (!(tl_stack_roles(stack, level) & TL_ROLE_PLUMBING))
            return tl_stack_function(stack, level);
    return stack->depth ? tl_stack_function(stack, 0) : NULL;
}

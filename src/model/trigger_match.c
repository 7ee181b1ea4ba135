/* Applying a trigger's clauses to schemas and events. */
#include "base/text.h"
#include "model/trigger.h"

#include <stdio.h>
#include <string.h>

enum {
    LONGEST_NAME = 512
};

/* The name need not have the suffix, such as _V2, by which a manifest tells versions apart. With
 * `ending`, it must have that, and the pattern is for what comes before. */
static bool is_named(const char *pattern, const struct tapline_schema *schema, const char *ending)
{
    char name[LONGEST_NAME];
    snprintf(name, sizeof name, "%s", schema->name);
    if (!ending[0] && tl_text_matches(pattern, name))
        return true;
    char *suffix = strrchr(name, '_');
    if (suffix && suffix[1] == 'V' && suffix[2] && !suffix[2 + strspn(suffix + 2, "0123456789")])
        *suffix = '\0';
    if (!tl_text_ends_with(name, ending))
        return false;
    name[strlen(name) - strlen(ending)] = '\0';
    return tl_text_matches(pattern, name);
}

static bool is_edge_of(const char *task, const struct tapline_schema *schema,
                       enum tapline_opcode opcode)
{
    if (schema->opcode == opcode && schema->task && tl_text_matches(task, schema->task))
        return true;
    return is_named(task, schema, opcode == TAPLINE_OPCODE_START ? "Start" : "Stop");
}

bool tl_clause_begins_with(const struct tl_clause *clause, const struct tapline_schema *schema)
{
    if (!tl_text_matches(clause->provider, schema->provider))
        return false;
    return clause->is_pair && !clause->end_name
               ? is_edge_of(clause->name, schema, TAPLINE_OPCODE_START)
               : is_named(clause->name, schema, "");
}

bool tl_clause_ends_with(const struct tl_clause *clause, const struct tapline_schema *schema)
{
    if (!clause->is_pair || !tl_text_matches(clause->provider, schema->provider))
        return false;
    return clause->end_name ? is_named(clause->end_name, schema, "")
                            : is_edge_of(clause->name, schema, TAPLINE_OPCODE_STOP);
}

static bool has_field(const struct tapline_field *fields, uint32_t count, const char *name)
{
    for (uint32_t i = 0; i < count; i++)
        if (fields[i].member_count ? has_field(fields[i].members, fields[i].member_count, name)
                                   : tl_text_same(fields[i].name, name))
            return true;
    return false;
}

const char *tl_clause_missing_field(const struct tl_clause *clause,
                                    const struct tapline_schema *schema)
{
    for (const struct tl_trigger_test *test = clause->tests; test; test = test->next)
        if (!has_field(schema->fields, schema->field_count, test->field))
            return test->field;
    return NULL;
}

/* Returns 0 if either is not a number. */
static unsigned order_of(long double actual, long double wanted)
{
    return (actual < wanted) * TL_LESS | (actual == wanted) * TL_EQUAL |
           (actual > wanted) * TL_GREATER;
}

static bool has_value_named(const struct tapline_item *item, const char *pattern)
{
    if (item->kind == TAPLINE_ITEM_BOOL)
        return tl_text_same(pattern, item->value.u64 ? "true" : "false");
    const struct tapline_map *map = item->field->map;
    for (uint32_t i = 0; map && i < map->entry_count; i++) {
        uint64_t value = map->entries[i].value;
        uint64_t mask = map->is_bits && value ? value : UINT64_MAX;
        if ((item->value.u64 & mask) == value && tl_text_matches(pattern, map->entries[i].name))
            return true;
    }
    return false;
}

static unsigned compare(const struct tapline_item *item, const struct tl_trigger_value *value,
                        char *scratch)
{
    switch (item->kind) {
    case TAPLINE_ITEM_TEXT:
    case TAPLINE_ITEM_TEXT16:
        tapline_item_text(item, scratch, TL_CLAUSE_SCRATCH_BYTES);
        return tl_text_matches(value->text, scratch) ? TL_EQUAL : 0;
    case TAPLINE_ITEM_REAL: /* at the field's precision, or nothing would equal 0.1 */
        if (!value->is_number)
            return 0;
        return item->field->type == TAPLINE_TYPE_FLOAT
                   ? order_of(item->value.f64, (float)value->number)
                   : order_of(item->value.f64, (double)value->number);
    case TAPLINE_ITEM_SIGNED:
    case TAPLINE_ITEM_UNSIGNED:
    case TAPLINE_ITEM_BOOL:
        if (!value->is_number)
            return has_value_named(item, value->text) ? TL_EQUAL : 0;
        return item->kind == TAPLINE_ITEM_SIGNED ? order_of(item->value.i64, value->number)
                                                 : order_of(item->value.u64, value->number);
    default:
        return 0;
    }
}

static bool passes(const struct tl_trigger_test *test, const struct tapline_event *event,
                   char *scratch)
{
    struct tapline_walk walk;
    struct tapline_item item;
    for (tapline_walk_start(&walk, event); tapline_walk_next(&walk, &item) > 0;) {
        if (item.kind >= TAPLINE_ITEM_GUID || !tl_text_same(item.field->name, test->field))
            continue;
        const struct tl_trigger_value *value = test->values;
        while (value && !(compare(&item, value, scratch) & test->orders))
            value = value->next;
        if ((value != NULL) != test->is_negated)
            return true;
    }
    return false;
}

bool tl_clause_holds(const struct tl_clause *clause, const struct tapline_event *event,
                     char *scratch)
{
    for (const struct tl_trigger_test *test = clause->tests; test; test = test->next)
        if (!passes(test, event, scratch))
            return false;
    return true;
}

/* Parsing a trigger. trigger_match.c applies one. */
#include "model/trigger.h"

#include "base/error.h"
#include "base/quantity.h"
#include "base/text.h"
#include "model/runtime.h"

#include <errno.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The runtime also suspends threads for its sampler and for debuggers. */
#define GC_PAUSE TL_DOTNET_RUNTIME ":GCSuspendEEBegin(Reason=1|6)..GCRestartEEEnd"

void tl_trigger_free(struct tl_trigger *trigger)
{
    tl_arena_free(&trigger->arena);
    trigger->count = 0;
}

/* Returns the first `mark` outside quotes and parentheses, or NULL. */
static char *find_outside(char *text, const char *mark)
{
    bool is_quoted = false;
    int depth = 0;
    for (char *at = text; *at; at++) {
        if (!is_quoted && depth == 0 && tl_text_has_prefix(at, mark))
            return at;
        is_quoted ^= *at == '"';
        depth += is_quoted ? 0 : (*at == '(') - (*at == ')');
    }
    return NULL;
}

/* Ends the text at that mark, and returns what follows it, or NULL. */
static char *cut_at(char *text, const char *mark)
{
    char *at = find_outside(text, mark);
    if (!at)
        return NULL;
    *at = '\0';
    return at + strlen(mark);
}

static bool is_name(const char *text)
{
    return text[0] && !strpbrk(text, "()<>=!|\":");
}

/* The host's locale may have another decimal point. */
static void parse_number(struct tl_trigger_value *value)
{
    char *end;
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    value->number = strtold_l(value->text, &end, plain);
    value->is_number = end != value->text && !*end && !isnan(value->number);
    freelocale(plain);
}

static int parse_values(struct tl_trigger_test *test, char *rest, struct tl_arena *arena,
                        struct tapline_error *error)
{
    for (char *text; (text = tl_text_split(&rest, "|"));) {
        struct tl_trigger_value *value = TL_ARENA_NEW(arena, struct tl_trigger_value, 1);
        if (!value)
            return tl_fail_memory(error);
        bool is_quoted = strchr(text, '"');
        *value = (struct tl_trigger_value){.next = test->values, .text = tl_text_trim(text)};
        parse_number(value);
        if (!is_quoted && (!value->text[0] || strpbrk(value->text, "<>=")))
            return tl_fail(error, -EINVAL,
                           "give %s one value; put commas between tests, and odd text in quotes",
                           test->field);
        if (test->orders != TL_EQUAL && (!value->is_number || test->values))
            return tl_fail(error, -EINVAL, "< and > take one number, not '%s'", value->text);
        test->values = value;
    }
    return 0;
}

static int parse_test(const struct tl_trigger_test **tests, char *text, struct tl_arena *arena,
                      struct tapline_error *error)
{
    static const struct {
        const char *sign;
        unsigned orders;
    } signs[] = {{"!=", TL_EQUAL},
                 {"==", TL_EQUAL},
                 {"<=", TL_LESS | TL_EQUAL},
                 {">=", TL_GREATER | TL_EQUAL},
                 {"=", TL_EQUAL},
                 {"<", TL_LESS},
                 {">", TL_GREATER}};
    struct tl_trigger_test *test = TL_ARENA_NEW(arena, struct tl_trigger_test, 1);
    if (!test)
        return tl_fail_memory(error);
    char *sign = text + strcspn(text, "!=<>");
    for (size_t i = 0; i < TL_COUNT_OF(signs); i++) {
        if (!tl_text_has_prefix(sign, signs[i].sign))
            continue;
        *test = (struct tl_trigger_test){*tests, .orders = signs[i].orders, *sign == '!'};
        *sign = '\0';
        test->field = tl_text_trim(text);
        *tests = test;
        if (is_name(test->field))
            return parse_values(test, sign + strlen(signs[i].sign), arena, error);
    }
    return tl_fail(error, -EINVAL, "a test is a field, one of = != < <= > >=, and a value");
}

int tl_tests_parse(const struct tl_trigger_test **tests, const char *text, struct tl_arena *arena,
                   struct tapline_error *error)
{
    char *rest = tl_arena_string(arena, text);
    int result = rest ? 0 : tl_fail_memory(error);
    for (char *test; result == 0 && (test = tl_text_split(&rest, ","));)
        result = parse_test(tests, test, arena, error);
    return result;
}

static int parse_event(struct tl_clause *clause, char *text, struct tl_arena *arena,
                       struct tapline_error *error)
{
    char *tests = cut_at(text, "(");
    char *name = cut_at(text, ":");
    clause->provider = name ? tl_text_trim(text) : "*";
    clause->name = tl_text_trim(name ? name : text);
    if (!is_name(clause->provider) || !is_name(clause->name))
        return tl_fail(error, -EINVAL, "write an event as Provider:Event or Event(field>10)");
    if (!tests)
        return 0;
    tests = tl_text_trim(tests);
    if (!tl_text_ends_with(tests, ")"))
        return tl_fail(error, -EINVAL, "the tests must end with ')'");
    tests[strlen(tests) - 1] = '\0';
    return tl_tests_parse(&clause->tests, tests, arena, error);
}

static int parse_clause(struct tl_clause *clause, char *text, struct tl_arena *arena,
                        struct tapline_error *error)
{
    char *limit = cut_at(text, ">");
    clause->is_pair = limit;
    /* A bare number is more likely a field's value that has lost its parentheses. */
    if (limit && (!strpbrk(limit, "smhdSMHD:") || !tl_duration_parse(limit, &clause->limit_ns)))
        return tl_fail(error, -EINVAL,
                       "give a time such as 50ms after '>', or test a field as in Event(field>10)");
    text = tl_text_trim(text);
    if (tl_text_same(text, "gc-pause") && !(text = tl_arena_string(arena, GC_PAUSE)))
        return tl_fail_memory(error);
    char *end_name = cut_at(text, "..");
    clause->end_name = end_name ? tl_text_trim(end_name) : NULL;
    if (end_name && !limit)
        return tl_fail(error, -EINVAL, "a pair needs a limit, such as >50ms");
    if (end_name && !is_name(clause->end_name))
        return tl_fail(error, -EINVAL, "give only an event's name after '..'");
    return parse_event(clause, text, arena, error);
}

int tl_trigger_parse(struct tl_trigger *trigger, const char *text, struct tapline_error *error)
{
    if (strlen(text) > TL_TRIGGER_MOST_BYTES)
        return tl_fail(error, -EINVAL, "a trigger has at most %d bytes", TL_TRIGGER_MOST_BYTES);
    char *rest = tl_arena_string(&trigger->arena, text);
    for (rest = rest ? tl_text_trim(rest) : NULL; rest;) {
        char *one = rest;
        rest = cut_at(one, ",");
        if (trigger->count == TL_TRIGGER_MOST_CLAUSES)
            return tl_fail(error, -EINVAL, "a trigger has at most %d clauses",
                           TL_TRIGGER_MOST_CLAUSES);
        struct tl_clause *clause = &trigger->clauses[trigger->count++];
        one = tl_text_trim(one);
        *clause = (struct tl_clause){.text = tl_arena_string(&trigger->arena, one)};
        int result = parse_clause(clause, one, &trigger->arena, error);
        if (result < 0 && clause->text)
            return tl_fail_within(error, result, "'%.100s'", clause->text);
    }
    return trigger->arena.failed ? tl_fail_memory(error) : 0;
}

int tl_trigger_parse_spans(struct tl_trigger *trigger, const char *text,
                           struct tapline_error *error)
{
    int result = tl_trigger_parse(trigger, text, error);
    for (size_t i = 0; result == 0 && i < trigger->count; i++) {
        trigger->clauses[i].is_pair = true;
        if (trigger->clauses[i].end_name)
            result = tl_fail(error, -EINVAL, "'%.100s' is not a span", trigger->clauses[i].text);
    }
    return result;
}

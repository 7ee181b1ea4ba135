#include "model/sql.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

#define CUT "? ..."

static bool is_in_word(char c)
{
    return isalnum((uint8_t)c) || c == '_' || c == '$' || c == '@' || (uint8_t)c >= 0x80;
}

/* Each skip_ function returns the end of the token at `at`, `at` itself if that is no such token,
 * or NULL if its end is missing or in doubt. */

/* "#" begins a comment in MySQL, a temporary table's name in SQL Server, and an operator on JSON in
 * PostgreSQL. It is taken for one of the latter only where it looks just like that. `before` is the
 * end of the statement so far. */
static bool is_hash_comment(const char *at, const char *before)
{
    static const char *const before_table[] = {"*from",   "*join",   "*into",   "*table",
                                               "*update", "*exists", "*insert", "*["};
    size_t length = at[1] == '-' ? 2 : at[1] == '>' ? 2 + (at[2] == '>') : 0;
    if (length && strchr("'@$?", at[length + (at[length] == ' ')]))
        return false;
    const char *name = at + 1 + (at[1] == '#');
    for (size_t i = 0; is_in_word(*name) && i < TL_COUNT_OF(before_table); i++)
        if (tl_text_matches(before_table[i], before))
            return false;
    return true;
}

/* Should it be no comment after all, a string that begins on its line may go on past that. */
static const char *skip_hash_comment(const char *at)
{
    const char *end = strchrnul(at, '\n');
    return *end && at + strcspn(at, "'$*") < end ? NULL : end;
}

static const char *skip_comment(const char *at, const char *before)
{
    if (at[0] == '#')
        return is_hash_comment(at, before) ? skip_hash_comment(at) : at;
    if (at[0] == '-' && at[1] == '-')
        return strchrnul(at, '\n');
    if (at[0] != '/' || at[1] != '*')
        return at;
    for (size_t depth = 0; *at;) {
        int step = tl_text_has_prefix(at, "/*") ? 1 : tl_text_has_prefix(at, "*/") ? -1 : 0;
        at += step ? 2 : 1;
        if ((depth += (size_t)step) == 0)
            return at;
    }
    return NULL;
}

/* A letter may come first, as in N'text'. A backslash escapes a quote in MySQL, and in PostgreSQL's
 * E'text', but nowhere else. */
static const char *skip_string(const char *at)
{
    bool has_prefix = strchr("NnEeXxBb", at[0]) && at[1] == '\'';
    if (!has_prefix && at[0] != '\'')
        return at;
    bool has_escapes = tolower((uint8_t)at[0]) == 'e';
    for (at += has_prefix + 1; *at; at++) {
        if (at[0] == '\\' && at[1] == '\'' && !has_escapes)
            return NULL;
        if ((at[0] == '\\' && at[1]) || (at[0] == '\'' && at[1] == '\''))
            at++;
        else if (at[0] == '\'')
            return at + 1;
    }
    return NULL;
}

/* PostgreSQL's $tag$text$tag$. */
static const char *skip_dollar_string(const char *at)
{
    if (at[0] != '$' || isdigit((uint8_t)at[1]))
        return at;
    size_t length = 1;
    while (at[length] != '$' && is_in_word(at[length]))
        length++;
    if (at[length++] != '$')
        return at;
    for (const char *end = at + length; (end = strchr(end, '$')); end++)
        if (strncmp(end, at, length) == 0)
            return end + length;
    return NULL;
}

static const char *skip_number(const char *at)
{
    if (!isdigit((uint8_t)at[at[0] == '.']))
        return at;
    for (at++; is_in_word(*at) || *at == '.' ||
               ((*at == '+' || *at == '-') && tolower((uint8_t)at[-1]) == 'e');)
        at++;
    return at;
}

static const char *skip_value(const char *at)
{
    const char *end = skip_string(at);
    end = end == at ? skip_dollar_string(at) : end;
    return end == at ? skip_number(at) : end;
}

/* A word, a quoted name or a single sign. A quote straight after a word may be part of a name, as
 * in [it's], or begin a string with rules of its own, as in Oracle's q'[it's]'. */
static const char *skip_other(const char *at)
{
    if (*at == '"' || *at == '`') {
        const char *end = strchr(at + 1, *at);
        return end ? end + 1 : NULL;
    }
    if (!is_in_word(*at))
        return at + 1 + (at[0] == '#' && at[1] == '#');
    while (is_in_word(*at))
        at++;
    return *at == '\'' ? NULL : at;
}

/* `value_end` is the size of `out` after the previous value, or 0. */
static void put_value(struct tl_bytes *out, size_t value_end)
{
    size_t gap = out->size - value_end;
    if (value_end && gap && gap <= 2 && memcmp(out->data + value_end, ", ", gap) == 0)
        out->size = value_end;
    else
        tl_bytes_u8(out, '?');
}

/* As much of the statement's end as holds any keyword that a table's name follows. */
static const char *last_word(struct tl_bytes *out, size_t start)
{
    const char *text = tl_bytes_string(out);
    return out->failed ? "" : text + out->size - TL_MIN(out->size - start, strlen("exists"));
}

/* A stray quote, as in the name [the '90s], turns every later string inside out. That shows only at
 * the end, so whatever followed the first value is then taken back. */
void tl_sql_strip_values(struct tl_bytes *out, const char *sql)
{
    size_t start = out->size;
    size_t first_value = SIZE_MAX;
    size_t value_end = 0;
    bool owes_space = false;
    const char *at = sql;
    while (at && *at && !out->failed) {
        const char *before = *at == '#' ? last_word(out, start) : "";
        const char *end = isspace((uint8_t)*at) ? at + 1 : skip_comment(at, before);
        if (end != at) {
            owes_space = out->size > start;
            at = end;
            continue;
        }
        if (owes_space)
            tl_bytes_u8(out, ' ');
        owes_space = false;
        if ((end = skip_value(at)) != at) {
            first_value = TL_MIN(first_value, out->size);
            put_value(out, value_end);
            value_end = out->size;
        } else if ((end = skip_other(at))) {
            tl_bytes_append(out, at, (size_t)(end - at));
        }
        at = end;
    }
    if (!at) {
        if (owes_space)
            tl_bytes_u8(out, ' ');
        out->size = TL_MIN(out->size, first_value);
        tl_bytes_text(out, CUT);
    }
}

#include "export/sql/rewrite.h"

#include "export/sql/unsigned.h"

/* These are never names, and begin no operand. Other keywords are names wherever one may stand. */
#define RESERVED_WORDS                                                                          \
    "ALL AND AS BETWEEN COLLATE DISTINCT ELSE ESCAPE EXCEPT FROM GROUP HAVING IN INTERSECT IS " \
    "ISNULL JOIN LIMIT NOT NOTNULL ON OR ORDER SELECT THEN UNION USING VALUES WHEN WHERE"

/* The binary operators, from the loosest to the tightest. */
static const char *const levels[] = {"& | << >>", "+ -", "* / %", "|| -> ->>"};

struct rewriter {
    struct tl_bytes *out;
    struct tl_sql_token token; /* the next, which has not been copied */
    struct tl_sql_token last;
    bool with_arithmetic;
    bool has_collation;  /* of the user's, which one of ours could overrule */
    size_t term_count;   /* of the names and texts copied so far; plain numbers are never huge */
    bool is_lost;        /* it no longer knows where operands begin */
    const char *unclear; /* the first operator that it could not rewrite */
};

/* Operands nest, so these functions call each other. */
static void copy_sequence(struct rewriter *rewriter, const char *closing);

static bool is_at(const struct rewriter *rewriter, const char *choices)
{
    return tl_sql_token_is(rewriter->token, choices);
}

/* The blanks before a token go with it. */
static void copy(struct rewriter *rewriter)
{
    tl_bytes_append(rewriter->out, rewriter->last.end,
                    (size_t)(rewriter->token.end - rewriter->last.end));
    rewriter->last = rewriter->token;
    rewriter->token = tl_sql_next_token(rewriter->token.end);
}

static bool copy_if(struct rewriter *rewriter, const char *choices)
{
    bool is_there = is_at(rewriter, choices);
    if (is_there)
        copy(rewriter);
    return is_there;
}

static void insert(struct tl_bytes *out, size_t offset, const char *text)
{
    size_t length = strlen(text);
    if (!tl_bytes_extend(out, length))
        return;
    memmove(out->data + offset + length, out->data + offset, out->size - length - offset);
    memcpy(out->data + offset, text, length);
}

/* Returns NULL for an operator that stays as it is. */
static const char *function_for(const struct rewriter *rewriter, struct tl_sql_token sign)
{
    return rewriter->with_arithmetic || !tl_sql_token_is(sign, "+ - * /")
               ? tl_sql_unsigned_function(sign)
               : NULL;
}

/* An operation that is being copied. */
struct operation {
    size_t start;      /* in the output */
    size_t term_count; /* before it */
    struct tl_sql_token sign;
    size_t sign_end; /* in the output */
};

static struct operation begin_operation(const struct rewriter *rewriter)
{
    return (struct operation){.start = rewriter->out->size, .term_count = rewriter->term_count};
}

static void copy_sign(struct rewriter *rewriter, struct operation *operation)
{
    operation->sign = rewriter->token;
    copy(rewriter);
    operation->sign_end = rewriter->out->size;
}

/* Turns the copied operation into a call, with `separator` in place of its sign. One on plain
 * numbers stays, since SQLite takes no call where it needs a constant, as in a window's frame. */
static void make_call(struct rewriter *rewriter, const struct operation *operation, char separator)
{
    struct tl_bytes *out = rewriter->out;
    const char *function = function_for(rewriter, operation->sign);
    if (!function || rewriter->term_count == operation->term_count || out->failed)
        return;
    size_t length = (size_t)(operation->sign.end - operation->sign.start);
    memset(out->data + operation->sign_end - length, ' ', length);
    out->data[operation->sign_end - 1] = (uint8_t)separator;
    insert(out, operation->start, "(");
    insert(out, operation->start, function);
    insert(out, operation->start, " (");
    tl_bytes_text(out, rewriter->has_collation ? "))" : ") COLLATE " TL_UNSIGNED_COLLATION ")");
}

static bool copy_parentheses(struct rewriter *rewriter)
{
    if (!copy_if(rewriter, "("))
        return false;
    copy_sequence(rewriter, ")");
    copy_if(rewriter, ")");
    return true;
}

/* SQLite goes by these parts of a type's name. NUMERIC and unknown types round a huge value. */
static bool keeps_huge_value(const char *type, size_t length)
{
    static const char *const patterns[] = {"%CHAR%", "%CLOB%", "%TEXT%", "%BLOB%",
                                           "%REAL%", "%FLOA%", "%DOUB%"};
    char name[128];
    sqlite3_snprintf(sizeof name, name, "%.*s", (int)length, type);
    for (size_t i = 0; i < TL_COUNT_OF(patterns); i++)
        if (sqlite3_strlike(patterns[i], name, 0) == 0)
            return sqlite3_strlike("%INT%", name, 0) != 0;
    return false;
}

static void copy_cast(struct rewriter *rewriter)
{
    if (!copy_if(rewriter, "("))
        return;
    size_t start = rewriter->out->size;
    copy_sequence(rewriter, "AS )");
    size_t end = rewriter->out->size;
    const char *type = rewriter->token.end;
    copy_sequence(rewriter, ")");
    if (!keeps_huge_value(type, (size_t)(rewriter->token.end - type))) {
        insert(rewriter->out, end, ")");
        insert(rewriter->out, start, TL_CASTABLE_FUNCTION "(");
    }
    copy_if(rewriter, ")");
}

/* A name, perhaps with its table; or a call, perhaps with a filter and a window. */
static void copy_name(struct rewriter *rewriter)
{
    rewriter->term_count += rewriter->token.kind != TL_SQL_NUMBER;
    copy(rewriter);
    while (copy_if(rewriter, "."))
        copy(rewriter);
    if (!copy_parentheses(rewriter))
        return;
    if (copy_if(rewriter, "FILTER"))
        copy_parentheses(rewriter);
    if (copy_if(rewriter, "OVER") && !copy_parentheses(rewriter) &&
        rewriter->token.kind != TL_SQL_SIGN && !is_at(rewriter, RESERVED_WORDS))
        copy(rewriter);
}

static bool is_at_operand(const struct rewriter *rewriter)
{
    if (rewriter->token.kind == TL_SQL_SIGN)
        return is_at(rewriter, "( - + ~");
    return rewriter->token.kind != TL_SQL_END && !is_at(rewriter, RESERVED_WORDS) &&
           !(is_at(rewriter, "BY") && tl_sql_token_is(rewriter->last, "GROUP ORDER PARTITION"));
}

static void copy_primary(struct rewriter *rewriter)
{
    if (copy_if(rewriter, "CAST")) {
        copy_cast(rewriter);
    } else if (copy_if(rewriter, "CASE")) {
        copy_sequence(rewriter, "END )");
        copy_if(rewriter, "END");
    } else if (!copy_parentheses(rewriter)) {
        copy_name(rewriter);
    }
}

static void note_unclear(struct rewriter *rewriter, struct tl_sql_token sign)
{
    if (!rewriter->unclear && function_for(rewriter, sign))
        rewriter->unclear = sign.start;
}

/* This and the next return false if no operand stands where they need one. */
static bool copy_unary(struct rewriter *rewriter)
{
    if (!is_at_operand(rewriter))
        return false;
    if (copy_if(rewriter, "- +"))
        return copy_unary(rewriter);
    if (!is_at(rewriter, "~")) {
        copy_primary(rewriter);
        return true;
    }
    struct operation operation = begin_operation(rewriter);
    copy_sign(rewriter, &operation);
    bool is_whole = copy_unary(rewriter);
    if (!is_whole)
        note_unclear(rewriter, operation.sign);
    make_call(rewriter, &operation, ' ');
    return is_whole;
}

static bool copy_operations(struct rewriter *rewriter, size_t level)
{
    if (level == TL_COUNT_OF(levels)) {
        bool is_whole = copy_unary(rewriter);
        while (is_whole && copy_if(rewriter, "COLLATE"))
            copy(rewriter);
        return is_whole;
    }
    struct operation operation = begin_operation(rewriter);
    bool is_whole = copy_operations(rewriter, level + 1);
    while (is_whole && is_at(rewriter, levels[level])) {
        copy_sign(rewriter, &operation);
        is_whole = copy_operations(rewriter, level + 1);
        if (!is_whole || rewriter->is_lost)
            note_unclear(rewriter, operation.sign);
        make_call(rewriter, &operation, ',');
    }
    return is_whole;
}

/* An operator that follows one of these has the whole test as its left operand, which may reach
 * back over looser operators. So none from there on is taken for understood. */
static void copy_postfix_test(struct rewriter *rewriter)
{
    if (!copy_if(rewriter, "ISNULL NOTNULL NULL") && copy_if(rewriter, "IN"))
        copy_primary(rewriter);
    for (size_t level = 0; level < TL_COUNT_OF(levels); level++)
        rewriter->is_lost |= is_at(rewriter, levels[level]);
}

/* Copies clauses and the looser operators up to a closing token. A word right after an operand is
 * a keyword or an alias, and so never the start of another. */
static void copy_sequence(struct rewriter *rewriter, const char *closing)
{
    bool follows_operand = false;
    while (rewriter->token.kind != TL_SQL_END &&
           !(is_at(rewriter, closing) && (follows_operand || !is_at(rewriter, "END")))) {
        if (is_at_operand(rewriter) && !(follows_operand && rewriter->token.kind == TL_SQL_WORD)) {
            follows_operand = copy_operations(rewriter, 0);
        } else if (follows_operand && is_at(rewriter, "IN ISNULL NOTNULL NULL")) {
            copy_postfix_test(rewriter);
        } else {
            if (follows_operand || !is_at(rewriter, "*")) /* as in SELECT * or count(*) */
                note_unclear(rewriter, rewriter->token);
            follows_operand &= is_at(rewriter, "NOT");
            copy(rewriter);
        }
    }
}

static bool names_collation(const char *sql)
{
    struct tl_sql_token token = tl_sql_next_token(sql);
    while (token.kind != TL_SQL_END && !tl_sql_token_is(token, "COLLATE"))
        token = tl_sql_next_token(token.end);
    return token.kind != TL_SQL_END;
}

const char *tl_sql_rewrite(const char *sql, bool with_arithmetic, struct tl_bytes *out)
{
    struct rewriter rewriter = {.out = out,
                                .token = tl_sql_next_token(sql),
                                .last = {.start = sql, .end = sql},
                                .with_arithmetic = with_arithmetic,
                                .has_collation = names_collation(sql)};
    copy_sequence(&rewriter, "");
    tl_bytes_text(out, rewriter.last.end);
    return rewriter.unclear;
}

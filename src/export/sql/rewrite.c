#include "export/sql/rewrite.h"

#include "export/sql/unsigned.h"

#define CALL_END ") COLLATE " TL_UNSIGNED_COLLATION ")"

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
    bool is_lost;        /* it no longer knows where operands begin */
    const char *unclear; /* the first operator that it could not rewrite */
};

/* Operands nest, so these functions call each other. */
static void copy_sequence(struct rewriter *rewriter, const char *closing);

static bool is_at(const struct rewriter *rewriter, const char *choices)
{
    return tl_sql_token_is(rewriter->token, choices);
}

static void skip(struct rewriter *rewriter)
{
    rewriter->last = rewriter->token;
    rewriter->token = tl_sql_next_token(rewriter->token.end);
}

/* The blanks before a token go with it. */
static void copy(struct rewriter *rewriter)
{
    tl_bytes_append(rewriter->out, rewriter->last.end,
                    (size_t)(rewriter->token.end - rewriter->last.end));
    skip(rewriter);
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

/* What was written from `start` on becomes the first argument. */
static void open_call(struct tl_bytes *out, size_t start, const char *function)
{
    insert(out, start, "(");
    insert(out, start, function);
    insert(out, start, " (");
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
    if (!rewriter->unclear && tl_sql_unsigned_function(sign))
        rewriter->unclear = sign.start;
}

/* This and the next return false if no operand stands where they need one. */
static bool copy_unary(struct rewriter *rewriter)
{
    if (!is_at_operand(rewriter))
        return false;
    struct tl_sql_token sign = rewriter->token;
    if (copy_if(rewriter, "- +"))
        return copy_unary(rewriter);
    if (!is_at(rewriter, "~")) {
        copy_primary(rewriter);
        return true;
    }
    skip(rewriter);
    open_call(rewriter->out, rewriter->out->size, tl_sql_unsigned_function(sign));
    bool is_whole = copy_unary(rewriter);
    if (!is_whole)
        note_unclear(rewriter, sign);
    tl_bytes_text(rewriter->out, CALL_END);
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
    size_t start = rewriter->out->size;
    bool is_whole = copy_operations(rewriter, level + 1);
    while (is_whole && is_at(rewriter, levels[level])) {
        struct tl_sql_token sign = rewriter->token;
        const char *function = tl_sql_unsigned_function(sign);
        if (function) {
            skip(rewriter);
            open_call(rewriter->out, start, function);
            tl_bytes_u8(rewriter->out, ',');
        } else {
            copy(rewriter);
        }
        is_whole = copy_operations(rewriter, level + 1);
        if (!is_whole || rewriter->is_lost)
            note_unclear(rewriter, sign);
        tl_bytes_text(rewriter->out, function ? CALL_END : "");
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

const char *tl_sql_rewrite(const char *sql, struct tl_bytes *out)
{
    struct rewriter rewriter = {out, tl_sql_next_token(sql), .last = {.start = sql, .end = sql}};
    copy_sequence(&rewriter, "");
    tl_bytes_text(out, rewriter.last.end);
    return rewriter.unclear;
}

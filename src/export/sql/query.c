#include "export/sql/query.h"

#include "base/error.h"
#include "base/text.h"
#include "export/sql/percentiles.h"
#include "export/sql/rewrite.h"
#include "export/sql/unsigned.h"
#include "export/text/typos.h"

#include <errno.h>

#define NO_TABLE "no such table: "
#define NO_COLUMN "no such column: "
#define NO_JOIN_COLUMN "cannot join using column "
#define NO_FUNCTION "no such function: "

enum {
    MOST_TYPOS = 4
};

void tl_query_close(struct tl_query *query)
{
    sqlite3_finalize(query->statement);
    sqlite3_finalize(query->as_typed);
    sqlite3_close(query->db);
    TL_VECTOR_FREE(&query->tables);
    tl_arena_free(&query->arena);
}

static bool is_unsigned(const struct tl_query *query, const char *table, const char *column)
{
    for (size_t i = 0; i < query->tables.count; i++) {
        const struct tl_data_table *each = query->tables.items[i]->table;
        for (size_t k = 0; sqlite3_stricmp(each->name, table) == 0 && k < each->column_count; k++)
            if (sqlite3_stricmp(each->columns[k].name, column) == 0)
                return each->columns[k].type == TL_DATA_UNSIGNED;
    }
    return false;
}

/* Some pragmas act while they are being prepared, and ATTACH counts as reading. The rest are left
 * to sqlite3_stmt_readonly(), because SQLite asks leave to write for its own bookkeeping too. */
static int authorize(void *context, int action, const char *first, const char *second,
                     const char *database, const char *view)
{
    (void)database, (void)view;
    struct tl_query *query = context;
    query->reads_unsigned |= action == SQLITE_READ && is_unsigned(query, first, second);
    bool is_denied = action == SQLITE_PRAGMA || action == SQLITE_ATTACH ||
                     action == SQLITE_DETACH || action == SQLITE_TRANSACTION ||
                     action == SQLITE_SAVEPOINT;
    return is_denied ? SQLITE_DENY : SQLITE_OK;
}

static int add_table(struct tl_query *query, const struct tl_data_table *table)
{
    struct tl_sql_table *added = TL_ARENA_NEW(&query->arena, struct tl_sql_table, 1);
    if (!added || !TL_VECTOR_PUSH(&query->tables, added))
        return SQLITE_NOMEM;
    *added = (struct tl_sql_table){.dataset = query->dataset, .table = table};
    return tl_sql_add_table(query->db, added);
}

static int open_database(struct tl_query *query)
{
    /* By default, SQLite takes a misspelt name in double quotes for a text. */
    static const int turned_off[] = {SQLITE_DBCONFIG_DQS_DML, SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION,
                                     SQLITE_DBCONFIG_ENABLE_FTS3_TOKENIZER};
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX;
    int code = sqlite3_open_v2(":memory:", &query->db, flags, NULL);
    for (size_t i = 0; !code && i < TL_COUNT_OF(turned_off); i++)
        code = sqlite3_db_config(query->db, turned_off[i], 0, NULL);
    code = code ? code : sqlite3_set_authorizer(query->db, authorize, query);
    code = code ? code : tl_sql_add_percentiles(query->db);
    code = code ? code : tl_sql_add_unsigned(query->db);
    for (const struct tl_data_table *table = tl_data_tables; !code && table->name; table++)
        code = add_table(query, table);
    return code;
}

static int add_event_tables(struct tl_query *query, struct tapline_error *error)
{
    int result = tl_dataset_find_types(query->dataset, error);
    const struct tl_event_types *types = &query->dataset->types;
    for (size_t i = 0; result == 0 && i < types->all.count; i++)
        if (add_table(query, &types->all.items[i]->table))
            result = tl_fail_memory(error);
    return result;
}

struct guess {
    const char *typed;
    size_t distance;
    char name[128];
};

/* One typo is nearer than a name of which only a part was typed, and that is nearer than two. */
static size_t distance_to(const char *typed, const char *name)
{
    if (tl_is_within_typos(typed, name, 1))
        return 0;
    if (strcasestr(name, typed))
        return strlen(name);
    for (size_t typos = 2; typos <= MOST_TYPOS && 2 * typos <= strlen(typed); typos++)
        if (tl_is_within_typos(typed, name, typos))
            return typos << 16;
    return SIZE_MAX;
}

static void consider(struct guess *guess, const char *name)
{
    size_t distance = name ? distance_to(guess->typed, name) : SIZE_MAX;
    if (distance < guess->distance) {
        guess->distance = distance;
        sqlite3_snprintf(sizeof guess->name, guess->name, "%w", name);
    }
}

static void consider_functions(struct guess *guess, sqlite3 *db)
{
    sqlite3_stmt *list;
    sqlite3_set_authorizer(db, NULL, NULL);
    sqlite3_prepare_v2(db, "PRAGMA function_list", -1, &list, NULL);
    while (sqlite3_step(list) == SQLITE_ROW)
        consider(guess, (const char *)sqlite3_column_text(list, 0));
    sqlite3_finalize(list);
}

static void consider_tables(struct guess *guess, const struct tl_query *query)
{
    for (size_t i = 0; i < query->tables.count; i++)
        consider(guess, query->tables.items[i]->table->name);
}

static void consider_columns(struct guess *guess, const struct tl_query *query)
{
    for (size_t i = 0; i < query->tables.count; i++) {
        const struct tl_sql_table *each = query->tables.items[i];
        for (size_t column = 0; each->is_mentioned && column < each->table->column_count; column++)
            consider(guess, each->table->columns[column].name);
    }
}

/* What follows the prefix, or NULL. */
static const char *after_prefix(const char *text, const char *prefix)
{
    return tl_text_has_prefix(text, prefix) ? text + strlen(prefix) : NULL;
}

static struct guess guess_name(struct tl_query *query, const char *message)
{
    struct guess guess = {.distance = SIZE_MAX};
    if ((guess.typed = after_prefix(message, NO_TABLE))) {
        consider_tables(&guess, query);
    } else if ((guess.typed = after_prefix(message, NO_FUNCTION))) {
        consider_functions(&guess, query->db);
    } else if ((guess.typed = after_prefix(message, NO_COLUMN))) {
        const char *dot = strrchr(guess.typed, '.');
        guess.typed = dot ? dot + 1 : guess.typed;
        consider_columns(&guess, query);
    } else if ((guess.typed = after_prefix(message, NO_JOIN_COLUMN))) {
        guess.typed =
            tl_arena_printf(&query->arena, "%.*s", (int)strcspn(guess.typed, " "), guess.typed);
        consider_columns(&guess, query);
    }
    return guess;
}

static int refuse(struct tl_query *query, const char *where, const char *message,
                  struct tapline_error *error)
{
    query->is_mistaken = true;
    query->mistake = where;
    return tl_fail(error, -EINVAL, "%s", message);
}

static int refuse_writing(struct tl_query *query, const char *sql, struct tapline_error *error)
{
    return refuse(query, sql, "a query can only read: write one SELECT", error);
}

static int explain(struct tl_query *query, const char *sql, struct tapline_error *error)
{
    if (sqlite3_errcode(query->db) == SQLITE_AUTH)
        return refuse_writing(query, sql, error);
    int offset = sqlite3_error_offset(query->db);
    const char *message = tl_arena_printf(&query->arena, "%s", sqlite3_errmsg(query->db));
    struct guess guess = guess_name(query, message);
    const char *where = offset >= 0                                 ? sql + offset
                        : guess.typed                               ? strcasestr(sql, guess.typed)
                        : after_prefix(message, "incomplete input") ? sql + strlen(sql)
                                                                    : NULL;
    if (guess.name[0] && sqlite3_stricmp(guess.name, guess.typed) != 0)
        message = tl_arena_printf(&query->arena, "%s; did you mean \"%s\"?", message, guess.name);
    else if (after_prefix(message, NO_COLUMN) && where && *where == '"')
        message = tl_arena_printf(&query->arena, "%s; a text goes in single quotes", message);
    else if (guess.typed && !after_prefix(message, NO_FUNCTION))
        message = tl_arena_printf(&query->arena, "%s; 'tapline query FILE' lists them", message);
    return refuse(query, where, message, error);
}

static int check(struct tl_query *query, const char *sql, const char *rest,
                 struct tapline_error *error)
{
    if (!query->as_typed || !sqlite3_stmt_readonly(query->as_typed) ||
        sqlite3_column_count(query->as_typed) == 0)
        return refuse_writing(query, sql, error);
    sqlite3_stmt *second;
    bool has_more = sqlite3_prepare_v2(query->db, rest, -1, &second, NULL) || second;
    sqlite3_finalize(second);
    if (has_more)
        return refuse(query, rest + strspn(rest, " \t\r\n"), "a query is one statement", error);
    const char *huge = tl_sql_find_huge_number(sql);
    if (huge)
        return refuse(query, huge,
                      "SQLite would misread this number; from 2^63 up, write its decimal digits "
                      "in single quotes",
                      error);
    return 0;
}

static int prepare_rewritten(struct tl_query *query, const char *sql, bool with_arithmetic,
                             struct tapline_error *error)
{
    struct tl_bytes text = {0};
    const char *unclear = tl_sql_rewrite(sql, with_arithmetic, &text);
    const char *rewritten = tl_bytes_string(&text);
    int result = 0;
    if (text.failed)
        result = tl_fail_memory(error);
    else if (unclear)
        result = refuse(query, unclear, "put this operator's operands in parentheses", error);
    else if (sqlite3_prepare_v2(query->db, rewritten, -1, &query->statement, NULL))
        result = refuse(query, NULL, sqlite3_errmsg(query->db), error);
    tl_bytes_free(&text);
    return result;
}

int tl_query_prepare(struct tl_query *query, const char *sql, struct tapline_error *error)
{
    int code = open_database(query);
    if (code)
        return tl_fail(error, -EIO, "cannot start SQLite: %s", sqlite3_errstr(code));
    const char *rest;
    code = sqlite3_prepare_v2(query->db, sql, -1, &query->as_typed, &rest);
    if (code && after_prefix(sqlite3_errmsg(query->db), NO_TABLE)) {
        int result = add_event_tables(query, error);
        if (result < 0)
            return result;
        code = sqlite3_prepare_v2(query->db, sql, -1, &query->as_typed, &rest);
    }
    int result = code ? explain(query, sql, error) : check(query, sql, rest, error);
    if (result < 0)
        return result;

    /* SQLite's own arithmetic is faster, and at worst rounds a huge value. So it serves wherever
     * none can occur, and where the statement cannot be rewritten. */
    if (query->reads_unsigned && prepare_rewritten(query, sql, true, error) == 0)
        return 0;
    query->is_mistaken = false;
    query->mistake = NULL;
    return prepare_rewritten(query, sql, false, error);
}

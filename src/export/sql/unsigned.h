/* SQLite's integers are signed. An unsigned value that does not fit one is "huge", and becomes the
 * text of its digits, which is exact and ranks above every number.
 *
 * A collation orders such texts by value. Functions stand in for the operators that would round
 * them or take them all for 2^63 - 1, and sql/rewrite.h puts them in the operators' place. */
#ifndef TL_EXPORT_SQL_UNSIGNED_H
#define TL_EXPORT_SQL_UNSIGNED_H

#include "export/sql/tokens.h"

#include <sqlite3.h>
#include <stdint.h>

#define TL_UNSIGNED_COLLATION "unsigned"

/* The function that gives back its argument, unless a cast to an integer would change it to fit. */
#define TL_CASTABLE_FUNCTION "tapline_castable"

/* Adds the collation and the functions. Returns SQLite's code. */
int tl_sql_add_unsigned(sqlite3 *db);

/* The name of the function that stands in for an operator, or NULL if it needs none. */
const char *tl_sql_unsigned_function(struct tl_sql_token sign);

void tl_sql_return_unsigned(sqlite3_context *context, uint64_t value);
int tl_sql_bind_unsigned(sqlite3_stmt *statement, int place, uint64_t value);

/* Finds a whole number of 2^63 or more outside quotes, which SQLite would round or make negative,
 * and so never match with such a text. Returns where it starts, or NULL. */
const char *tl_sql_find_huge_number(const char *sql);

#endif

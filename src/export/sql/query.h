/* One SELECT over the tables of a dataset. */
#ifndef TL_EXPORT_SQL_QUERY_H
#define TL_EXPORT_SQL_QUERY_H

#include "export/sql/virtual_table.h"

/* Zero it and set `dataset`. */
struct tl_query {
    struct tl_dataset *dataset;
    sqlite3 *db;
    sqlite3_stmt *statement;
    sqlite3_stmt *as_typed; /* before sql/rewrite.h; it is never run, but names the columns */
    TL_VECTOR(struct tl_sql_table *) tables;
    struct tl_arena arena;
    bool reads_unsigned; /* a column that may hold huge values */

    bool is_mistaken;    /* the failure lies in the SQL */
    const char *mistake; /* where in it, or NULL */
};

/* After this, step through `statement`. Close the query either way. */
int tl_query_prepare(struct tl_query *query, const char *sql, struct tapline_error *error);
void tl_query_close(struct tl_query *query);

#endif

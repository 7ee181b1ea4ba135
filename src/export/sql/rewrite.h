/* Makes arithmetic, bit operations and casts safe for huge unsigned values (sql/unsigned.h). SQLite
 * lets nobody replace an operator, so this rewrites the SQL:
 *
 *   -a % b                (tapline_remainder(-a, b) COLLATE unsigned)
 *   CAST(a AS INTEGER)    CAST(tapline_castable(a) AS INTEGER)
 *
 * It parses only the operators that bind at least as tightly as those, and copies all else. */
#ifndef TL_EXPORT_SQL_REWRITE_H
#define TL_EXPORT_SQL_REWRITE_H

#include "base/bytes.h"

/* Takes a statement that SQLite has accepted, which bounds its depth. Returns NULL, or else the
 * place of an operator whose operands it cannot tell, as in "1 & NOT 0". Without
 * `with_arithmetic`, it leaves + - * and / as they are. */
const char *tl_sql_rewrite(const char *sql, bool with_arithmetic, struct tl_bytes *out);

#endif

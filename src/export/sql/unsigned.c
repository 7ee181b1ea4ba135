#include "export/sql/unsigned.h"

#include "base/compiler.h"
#include "base/text.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_DIGITS = 20,
    DIGITS_BYTES = MOST_DIGITS + 1
};

/* A real beyond the first is no exact integer, and one from the second up is no integer at all. */
#define MOST_EXACT_REAL 0x1p53
#define LEAST_HUGE_REAL 0x1p63

struct operand {
    uint64_t bits;
    bool is_huge;
    bool is_real;
};

struct stand_in {
    const char *sign;
    const char *function;
    void (*call)(sqlite3_context *context, int count, sqlite3_value **arguments);
};

/* Holds the sum, difference and quotient of any two integers, huge or not. */
__extension__ typedef __int128 wide_integer;

/* An operand of + - * or /. */
struct number {
    bool is_integer;
    wide_integer integer;
    double real; /* also of an integer */
};

static const char *digits_of(uint64_t value, char digits[DIGITS_BYTES])
{
    return sqlite3_snprintf(DIGITS_BYTES, digits, "%llu", (unsigned long long)value);
}

void tl_sql_return_unsigned(sqlite3_context *context, uint64_t value)
{
    char digits[DIGITS_BYTES];
    if (value > INT64_MAX)
        sqlite3_result_text(context, digits_of(value, digits), -1, SQLITE_TRANSIENT);
    else
        sqlite3_result_int64(context, (int64_t)value);
}

int tl_sql_bind_unsigned(sqlite3_stmt *statement, int place, uint64_t value)
{
    char digits[DIGITS_BYTES];
    return value > INT64_MAX
               ? sqlite3_bind_text(statement, place, digits_of(value, digits), -1, SQLITE_TRANSIENT)
               : sqlite3_bind_int64(statement, place, (int64_t)value);
}

static int compare_bytes(int a_size, const void *a, int b_size, const void *b)
{
    int order = memcmp(a, b, (size_t)TL_MIN(a_size, b_size));
    return order ? order : a_size - b_size;
}

static bool has_most_digits(int size, const char *text)
{
    bool is_so = size == MOST_DIGITS;
    for (int i = 0; is_so && i < size; i++)
        is_so = isdigit((unsigned char)text[i]);
    return is_so;
}

/* A huge value has 20 digits, or 19 of which the first is a 9. The former go right after all
 * digits. Other texts keep their order, since a collation spreads to the expression around its own.
 */
static int compare_digits(void *context, int a_size, const void *a, int b_size, const void *b)
{
    (void)context;
    bool is_a_long = has_most_digits(a_size, a);
    if (is_a_long == has_most_digits(b_size, b))
        return compare_bytes(a_size, a, b_size, b);
    bool is_other_before =
        compare_bytes(is_a_long ? b_size : a_size, is_a_long ? b : a, 1, ":") < 0;
    return is_other_before == is_a_long ? 1 : -1;
}

static bool read_huge(sqlite3_value *value, uint64_t *out)
{
    const char *text =
        sqlite3_value_type(value) == SQLITE_TEXT ? (const char *)sqlite3_value_text(value) : NULL;
    return text && !text[strspn(text, "0123456789")] && tl_text_to_unsigned(text, 10, out) &&
           *out > INT64_MAX;
}

/* SQLite takes the longest start of a text that is a number. That is a real if it has a point or an
 * exponent. */
static bool counts_as_real(sqlite3_value *value)
{
    int type = sqlite3_value_type(value);
    if (type != SQLITE_TEXT && type != SQLITE_BLOB)
        return type == SQLITE_FLOAT;
    if (fabs(sqlite3_value_double(value)) > LEAST_HUGE_REAL)
        return true;
    const char *text = (const char *)sqlite3_value_text(value);
    if (!text)
        return false;
    text += strspn(text, " \t\n\v\f\r");
    text += *text == '-' || *text == '+';
    const char *rest = text + strspn(text, "0123456789");
    if (rest == text)
        return rest[0] == '.' && isdigit((unsigned char)rest[1]);
    return rest[0] == '.' || (tolower((unsigned char)rest[0]) == 'e' &&
                              isdigit((unsigned char)rest[1 + (rest[1] == '-' || rest[1] == '+')]));
}

/* False if the result has been decided: as NULL, or as an error. */
static bool read_operand(sqlite3_context *context, sqlite3_value *value, struct operand *out)
{
    int type = sqlite3_value_type(value);
    *out = (struct operand){0};
    if (type != SQLITE_INTEGER && (out->is_huge = read_huge(value, &out->bits)))
        return true;
    out->bits = (uint64_t)sqlite3_value_int64(value);
    out->is_real = type != SQLITE_INTEGER && counts_as_real(value);
    if (!out->is_real || fabs(sqlite3_value_double(value)) < MOST_EXACT_REAL)
        return type != SQLITE_NULL;
    sqlite3_result_error(context,
                         "% and bit operations need exact values, and one has been rounded: from "
                         "2^63 up, sums and JSON give reals. Use the field's own column",
                         -1);
    return false;
}

static bool is_negative(struct operand operand)
{
    return !operand.is_huge && operand.bits > INT64_MAX;
}

static uint64_t magnitude_of(struct operand operand)
{
    return is_negative(operand) ? -operand.bits : operand.bits;
}

/* The remainder has the sign of the dividend. */
static uint64_t remainder_of(struct operand a, struct operand b)
{
    uint64_t remainder = magnitude_of(a) % magnitude_of(b);
    return is_negative(a) ? -remainder : remainder;
}

/* A negative count shifts the other way, and a negative value keeps its sign on the way right. */
static uint64_t shifted(struct operand a, struct operand count, bool is_left)
{
    uint64_t places = magnitude_of(count);
    uint64_t fill = is_negative(a) ? UINT64_MAX : 0;
    if (is_left != is_negative(count))
        return places < 64 ? a.bits << places : 0;
    return places < 64 ? ((a.bits ^ fill) >> places) ^ fill : fill;
}

/* Without a huge operand, each gives what SQLite's operator does. With one, it works as on C's
 * uint64_t. */
static void operate(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    char sign = ((const struct stand_in *)sqlite3_user_data(context))->sign[0];
    struct operand a, b;
    if (!read_operand(context, arguments[0], &a) ||
        !read_operand(context, arguments[count - 1], &b) || (sign == '%' && b.bits == 0))
        return;
    uint64_t result = sign == '%'   ? remainder_of(a, b)
                      : sign == '&' ? a.bits & b.bits
                      : sign == '|' ? a.bits | b.bits
                      : sign == '~' ? ~a.bits
                                    : shifted(a, b, sign == '<');
    if (a.is_huge || (b.is_huge && (sign == '&' || sign == '|')))
        tl_sql_return_unsigned(context, result);
    else if (sign == '%' && (a.is_real || b.is_real))
        sqlite3_result_double(context, (double)(int64_t)result);
    else
        sqlite3_result_int64(context, (int64_t)result);
}

static struct number read_number(sqlite3_value *value)
{
    if (sqlite3_value_type(value) == SQLITE_INTEGER) {
        int64_t integer = sqlite3_value_int64(value);
        return (struct number){true, integer, (double)integer};
    }
    uint64_t huge;
    if (read_huge(value, &huge))
        return (struct number){true, huge, (double)huge};
    bool is_integer = !counts_as_real(value);
    return (struct number){is_integer, sqlite3_value_int64(value), sqlite3_value_double(value)};
}

/* False if the result is out of range. Only a huge operand gives a huge result, since that would
 * rank above the reals which SQLite makes of other integers that overflow. */
static bool calculate_exactly(char sign, wide_integer a, wide_integer b, wide_integer *out)
{
    if (sign == '*' && __builtin_mul_overflow(a, b, out))
        return false;
    if (sign != '*')
        *out = sign == '+' ? a + b : sign == '-' ? a - b : a / b;
    return *out >= INT64_MIN && *out <= (TL_MAX(a, b) > INT64_MAX ? UINT64_MAX : INT64_MAX);
}

/* Gives what SQLite's operator does, except that it is exact on huge operands. */
static void calculate(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    (void)count;
    char sign = ((const struct stand_in *)sqlite3_user_data(context))->sign[0];
    if (sqlite3_value_type(arguments[0]) == SQLITE_NULL ||
        sqlite3_value_type(arguments[1]) == SQLITE_NULL)
        return;
    struct number a = read_number(arguments[0]);
    struct number b = read_number(arguments[1]);
    wide_integer exact;
    if (sign == '/' && b.real == 0)
        return;
    if (!a.is_integer || !b.is_integer || !calculate_exactly(sign, a.integer, b.integer, &exact))
        sqlite3_result_double(context, sign == '+'   ? a.real + b.real
                                       : sign == '-' ? a.real - b.real
                                       : sign == '*' ? a.real * b.real
                                                     : a.real / b.real);
    else if (exact < 0)
        sqlite3_result_int64(context, (int64_t)exact);
    else
        tl_sql_return_unsigned(context, (uint64_t)exact);
}

static const struct stand_in stand_ins[] = {
    {"%", "tapline_remainder", operate},    {"&", "tapline_and", operate},
    {"|", "tapline_or", operate},           {"<<", "tapline_shift_left", operate},
    {">>", "tapline_shift_right", operate}, {"~", "tapline_not", operate},
    {"+", "tapline_add", calculate},        {"-", "tapline_subtract", calculate},
    {"*", "tapline_multiply", calculate},   {"/", "tapline_divide", calculate}};

static void check_castable(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    (void)count;
    sqlite3_value *value = arguments[0];
    uint64_t huge;
    if (read_huge(value, &huge) || (sqlite3_value_type(value) == SQLITE_FLOAT &&
                                    sqlite3_value_double(value) >= LEAST_HUGE_REAL))
        sqlite3_result_error(context,
                             "a value of 2^63 or more does not fit an integer; leave out the cast, "
                             "or cast it to REAL or TEXT",
                             -1);
    else
        sqlite3_result_value(context, value);
}

int tl_sql_add_unsigned(sqlite3 *db)
{
    int flags = SQLITE_UTF8 | SQLITE_DETERMINISTIC;
    int code = sqlite3_create_function(db, TL_CASTABLE_FUNCTION, 1, flags, NULL, check_castable,
                                       NULL, NULL);
    for (size_t i = 0; !code && i < TL_COUNT_OF(stand_ins); i++)
        code =
            sqlite3_create_function(db, stand_ins[i].function, stand_ins[i].sign[0] == '~' ? 1 : 2,
                                    flags, (void *)&stand_ins[i], stand_ins[i].call, NULL, NULL);
    return code ? code
                : sqlite3_create_collation(db, TL_UNSIGNED_COLLATION, SQLITE_UTF8, NULL,
                                           compare_digits);
}

const char *tl_sql_unsigned_function(struct tl_sql_token sign)
{
    for (size_t i = 0; i < TL_COUNT_OF(stand_ins); i++)
        if (tl_sql_token_is(sign, stand_ins[i].sign))
            return stand_ins[i].function;
    return NULL;
}

const char *tl_sql_find_huge_number(const char *sql)
{
    for (struct tl_sql_token token = tl_sql_next_token(sql); token.kind != TL_SQL_END;
         token = tl_sql_next_token(token.end)) {
        const char *at = token.start;
        if (token.kind != TL_SQL_NUMBER)
            continue;
        char *end;
        uint64_t value = strtoull(at, &end, tolower((unsigned char)at[1]) == 'x' ? 16 : 10);
        bool is_least_integer = at > sql && at[-1] == '-' && value == (uint64_t)INT64_MIN;
        if (end == token.end && value > INT64_MAX && !is_least_integer)
            return at;
    }
    return NULL;
}

#include "base/decimal.h"

#include "unit.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char *real(double value, bool is_float)
{
    static char text[TL_DECIMAL_CAPACITY];
    *tl_decimal_real(text, value, is_float) = '\0';
    return text;
}

TEST(integers_are_right_at_their_limits)
{
    char text[TL_DECIMAL_CAPACITY];
    *tl_decimal_signed(text, INT64_MIN) = '\0';
    assert_string_equal(text, "-9223372036854775808");
    *tl_decimal_unsigned(text, UINT64_MAX) = '\0';
    assert_string_equal(text, "18446744073709551615");
}

TEST(reals_look_as_people_write_them)
{
    assert_string_equal(real(-0.0, false), "-0");
    assert_string_equal(real(0.1, false), "0.1");
    assert_string_equal(real(0.1F, true), "0.1");
    assert_string_equal(real(1200, false), "1200");
    assert_string_equal(real(-12.25, false), "-12.25");
    assert_string_equal(real(0.00015, false), "0.00015");
    assert_string_equal(real(1e-7, false), "1e-7");
    assert_string_equal(real(1e100, false), "1e100");
    assert_string_equal(real(DBL_MAX, false), "1.7976931348623157e308");
    assert_string_equal(real(DBL_TRUE_MIN, false), "5e-324");
}

TEST(every_real_reads_back_as_itself)
{
    uint64_t seed = 1;
    for (int i = 0; i < 50000; i++) {
        uint64_t bits = random_next(&seed);
        double wide;
        float narrow;
        memcpy(&wide, &bits, sizeof wide);
        memcpy(&narrow, &bits, sizeof narrow);
        assert_true(!isfinite(wide) || strtod(real(wide, false), NULL) == wide);
        assert_true(!isfinite(narrow) || strtof(real(narrow, true), NULL) == narrow);
    }
}

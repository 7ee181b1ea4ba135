/* Quantities as people type them and as they are shown. */
#include "base/clock.h"
#include "base/quantity.h"
#include "export/numbers.h"
#include "export/units.h"
#include "unit.h"

#include <stdio.h>

TEST(durations_are_read_in_every_usual_form)
{
    static const struct {
        const char *text;
        uint64_t ns;
    } cases[] = {
        {"10s", 10 * TL_SECOND},
        {"10", 10 * TL_SECOND},
        {" 250 MS\r\n", 250 * TL_MILLISECOND},
        {".5s", 500 * TL_MILLISECOND},
        {"1.000000001", TL_SECOND + 1},
        {"7\u00b5s", 7000},
        {"1.5h", 5400 * TL_SECOND},
        {"1m30s", 90 * TL_SECOND},
        {"2 minutes", 120 * TL_SECOND},
        {"00:00:30", 30 * TL_SECOND},
        {"1:30.25", 90250 * TL_MILLISECOND},
        {"01:00:00:05", 86405 * TL_SECOND},
        {"18446744073709551615ns", UINT64_MAX},
    };
    for (size_t i = 0; i < TL_COUNT_OF(cases); i++) {
        uint64_t ns;
        assert_true(tl_duration_parse(cases[i].text, &ns));
        assert_int_equal(ns, cases[i].ns);
    }
}

TEST(doubtful_durations_are_refused)
{
    static const char *const texts[] = {
        "",   "s",  ".",   "-1s",  "1,5s",      "1.2.3s", "1m30", "10 10",        "1e3",
        ":5", "5:", "1:s", "5 MB", "1:2:3:4:5", "1.5:00", "0x10", "99999999999s",
    };
    for (size_t i = 0; i < TL_COUNT_OF(texts); i++)
        if (tl_duration_parse(texts[i], &(uint64_t){0}))
            fail_msg("accepted '%s'", texts[i]);
}

TEST(sizes_count_in_powers_of_1024)
{
    uint64_t bytes;
    assert_true(tl_size_parse("1.5 GiB", 1, &bytes) && bytes == 3 * TL_BIT(29));
    assert_true(tl_size_parse("64k", TL_BIT(20), &bytes) && bytes == TL_BIT(16));
    assert_true(tl_size_parse("64", TL_BIT(20), &bytes) && bytes == TL_BIT(26));
    assert_false(tl_size_parse("10s", 1, &bytes));
    assert_false(tl_size_parse("20000000TB", 1, &bytes));
}

TEST(quantities_are_shown_with_three_digits)
{
    assert_string_equal(tl_format_duration(999).text, "999 ns");
    assert_string_equal(tl_format_duration(9996).text, "10.0 us");
    assert_string_equal(tl_format_duration(999600).text, "1.00 ms");
    assert_string_equal(tl_format_duration(125 * TL_SECOND).text, "2 min 05 s");
    assert_string_equal(tl_format_duration(7500 * TL_SECOND).text, "2 h 05 min");
    assert_string_equal(tl_format_size(1536).text, "1.50 KB");
    assert_string_equal(tl_format_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
    assert_string_equal(tl_format_share(0, 0).text, "0.0%");
}

TEST(integers_are_written_as_printf_writes_them)
{
    uint64_t seed = 1;
    struct tl_bytes out = {0};
    for (uint64_t i = 0; i < 50000; i++) {
        uint64_t value = i < 10000 ? i * 10001 : random_next(&seed) >> i % 64;
        char expected[64];
        snprintf(expected, sizeof expected, "%lu%lu.%09lu", value, value / TL_SECOND,
                 value % TL_SECOND);
        out.size = 0;
        tl_put_unsigned(&out, value);
        tl_put_fixed(&out, value, 9);
        assert_string_equal(tl_bytes_string(&out), expected);
    }
    tl_bytes_free(&out);
}

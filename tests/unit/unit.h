/* What makes one file a cmocka program: its main(), which runs each TEST in the order of the file,
 * and seeded random numbers for property tests. */
#ifndef TESTS_UNIT_H
#define TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

static struct CMUnitTest tests[64];
static size_t test_count;

#define TEST_WITH(name, setup, teardown)                                                           \
    static void name(void **state);                                                                \
    __attribute__((constructor)) static void add_##name(void)                                      \
    {                                                                                              \
        _Static_assert(__COUNTER__ < sizeof tests / sizeof *tests, "too many tests for one file"); \
        tests[test_count++] =                                                                      \
            (struct CMUnitTest)cmocka_unit_test_setup_teardown(name, setup, teardown);             \
    }                                                                                              \
    static void name(void **state __attribute__((unused)))

#define TEST(name) TEST_WITH(name, NULL, NULL)

int main(void)
{
    return _cmocka_run_group_tests("tests", tests, test_count, NULL, NULL);
}

static inline uint64_t random_next(uint64_t *seed)
{
    uint64_t value = *seed += UINT64_C(0x9e3779b97f4a7c15);
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    return value ^ value >> 31;
}

static inline uint32_t random_below(uint64_t *seed, uint32_t limit)
{
    return (uint32_t)(random_next(seed) % limit);
}

#endif

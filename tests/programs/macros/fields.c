/* Fires every form of the macros. Compiles as C and as C++. */
#include <tapline/tapline.h>

#include <stdio.h>

enum {
    INFO = TAPLINE_LEVEL_INFO,
    KEYWORD_SCOPES = 2
};

static int evaluations;

static int next_number(void)
{
    return ++evaluations;
}

__attribute__((constructor)) static void before_main(void)
{
    TAPLINE_FIRE("Macros", "First", INFO, 0);
}

__attribute__((destructor)) static void after_main(void)
{
    TAPLINE_FIRE("Macros", "Last", INFO, 0);
}

/* Once packed, and once with a string, which takes the general path. */
#define NUMBERS                                                                                    \
    TAPLINE_BOOL("yes", 256), TAPLINE_INT8("i8", INT8_MIN), TAPLINE_INT64("i64", INT64_MIN),       \
        TAPLINE_UINT8("u8", UINT8_MAX), TAPLINE_INT16("i16", -2), TAPLINE_FLOAT("f32", 1.5F),      \
        TAPLINE_UINT16("u16", UINT16_MAX), TAPLINE_INT32("i32", -3), TAPLINE_DOUBLE("f64", -0.25), \
        TAPLINE_UINT32("u32", UINT32_MAX), TAPLINE_UINT64("u64", UINT64_MAX),                      \
        TAPLINE_CHAR("c8", 'x'), TAPLINE_CHAR16("c16", 0xe9), TAPLINE_POINTER("pointer", NULL),    \
        TAPLINE_FILETIME("time", 116444736000000000), TAPLINE_HEX32("h32", 0xabc),                 \
        TAPLINE_HEX64("h64", 0xdef)

static void fire_numbers(void)
{
    TAPLINE_FIRE("Macros", "Words", INFO, 0, TAPLINE_INT8("a", -1), TAPLINE_INT64("b", -2),
                 TAPLINE_FLOAT("c", 0.5F), TAPLINE_INT16("d", -3));
    TAPLINE_FIRE("Macros", "Packed", INFO, 0, NUMBERS);
    TAPLINE_FIRE("Macros", "Listed", INFO, 0, NUMBERS, TAPLINE_STRING("text", "h\xc3\xa9"));
    TAPLINE_FIRE("Other", "Order", TAPLINE_LEVEL_VERBOSE, 0, TAPLINE_INT32("a", next_number()),
                 TAPLINE_INT32("b", next_number()));
}

static void fire_lists(void)
{
    const struct tapline_guid guid = {1, 2, 3, {4, 5, 6, 7, 8, 9, 10, 11}};
    const int16_t shorts[] = {-1, 2};
    const char *words[] = {"one", "two"};
    const bool flags[] = {true, false};
    TAPLINE_FIRE("Macros", "Lists", INFO, 0, TAPLINE_GUID("guid", &guid),
                 TAPLINE_TEXT("text", "abcdef", 3), TAPLINE_BLOB("blob", "\1\2", 2),
                 TAPLINE_ARRAY("shorts", INT16, shorts, 2), TAPLINE_ARRAY("none", INT16, shorts, 0),
                 TAPLINE_ARRAY("words", STRING, words, 2), TAPLINE_ARRAY("flags", BOOL, flags, 2),
                 TAPLINE_STRING("null", NULL));
}

static int inner_scope(int depth)
{
    TAPLINE_SCOPE("Macros", "Inner", INFO, KEYWORD_SCOPES, TAPLINE_INT32("depth", depth));
    TAPLINE_FIRE_STACK("Macros", "Inside", INFO, 0);
    return depth;
}

static void fire_in_activities(void)
{
    {
        TAPLINE_SCOPE("Macros", "Outer", INFO, KEYWORD_SCOPES);
        inner_scope(2);
        TAPLINE_FIRE("Macros", "Between", INFO, 0);
    }
    const struct tapline_activity given = {{7, 0, 0, {0}}, {8, 0, 0, {0}}};
    TAPLINE_FIRE_ACTIVITY(&given, "Macros", "Given", INFO, 0, TAPLINE_INT32("number", 9));
    TAPLINE_FIRE("Macros", "Outside", INFO, 0);
}

int main(void)
{
    fire_numbers();
    fire_lists();
    fire_in_activities();
    printf("%d\n", evaluations);
    return 0;
}

/* Sites in the places where C++ merges copies from several files. */
#include <tapline/tapline.h>

#include <string>

inline void fire_inline(int file)
{
    TAPLINE_FIRE("Macros", "Inline", TAPLINE_LEVEL_INFO, 0, TAPLINE_INT32("file", file));
}

template <class Number, int scale> Number scaled(Number number)
{
    return number * scale;
}

template <class Number> void fire_template(Number number)
{
    TAPLINE_FIRE("Macros", "Template", TAPLINE_LEVEL_INFO, 0,
                 TAPLINE_INT64("number", scaled<Number, 10>(number)));
}

void fire_from_other_file();

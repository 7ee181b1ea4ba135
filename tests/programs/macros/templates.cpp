#include "templates.h"

static struct Global {
    Global()
    {
        TAPLINE_FIRE("Macros", "Constructed", TAPLINE_LEVEL_INFO, 0);
    }
} global;

int main()
{
    fire_inline(1);
    fire_template(1);
    fire_template(2L);
    fire_from_other_file();
    try {
        [] {
            TAPLINE_SCOPE("Macros", "Throwing", TAPLINE_LEVEL_INFO, 0,
                          TAPLINE_STRING("temporary", std::string(40, 'x').c_str()));
            throw 1;
        }();
    } catch (int) {
        return 0;
    }
}

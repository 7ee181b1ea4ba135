/* A shared library with sites of its own. Compiles as C and as C++. */
#include <tapline/tapline.h>

TAPLINE_API void plugin_fire(int round);

void plugin_fire(int round)
{
    TAPLINE_FIRE("Macros", "Plugin", TAPLINE_LEVEL_INFO, 0, TAPLINE_INT32("round", round));
}

__attribute__((destructor)) static void unload(void)
{
    TAPLINE_FIRE("Macros", "Unloading", TAPLINE_LEVEL_INFO, 0);
}

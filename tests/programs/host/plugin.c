#include <tapline/tapline.h>

__attribute__((visibility("default"))) void plugin_fire(unsigned number);

void plugin_fire(unsigned number)
{
    TAPLINE_FIRE("Plugin", "Step", TAPLINE_LEVEL_INFO, 0, TAPLINE_UINT32("number", number));
}

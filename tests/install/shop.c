#include "shop.h"

#include <tapline/tapline.h>

int main(void)
{
    shop_fire_OrderPlaced(7);
    TAPLINE_FIRE("Shop", "Closed", TAPLINE_LEVEL_INFO, 0);
    return 0;
}

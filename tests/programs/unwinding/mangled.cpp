/* Fires an event from a function with a C++ name. */
#include <tapline/tapline.h>

namespace shop
{
struct cart {
    template <class Item> static void add(Item item)
    {
        TAPLINE_FIRE_STACK("Stacks", "Added", TAPLINE_LEVEL_INFO, 0, TAPLINE_INT32("item", item));
    }
};
} // namespace shop

int main()
{
    shop::cart::add(1);
}

/* A program that runs until it is interrupted, for tools to attach to:
 *
 *     ./shop &
 *     tapline counters -p shop
 *     tapline collect -p shop --print
 *     dotnet-trace collect -p $! --providers Shop */
#include <tapline/tapline.h>

#include <stdio.h>
#include <unistd.h>

int main(void)
{
    struct tapline_error error;
    if (tapline_server_start(&error) < 0)
        fprintf(stderr, "shop: tools cannot attach: %s\n", error.message);

    struct tapline_counter *takings;
    struct tapline_counter_options options = {.size = sizeof options,
                                              .provider = "Shop",
                                              .name = "takings",
                                              .unit = "EUR",
                                              .kind = TAPLINE_COUNTER_SUM};
    if (tapline_counter_open(&options, &takings, &error) < 0) {
        fprintf(stderr, "shop: %s\n", error.message);
        return 1;
    }

    for (uint32_t order = 1;; order++) {
        double price = 2.5 * (order % 4 + 1);
        TAPLINE_FIRE("Shop", "OrderPlaced", TAPLINE_LEVEL_INFO, 0, TAPLINE_UINT32("order", order),
                     TAPLINE_DOUBLE("price", price));
        tapline_counter_add(takings, price);
        usleep(100000);
    }
}

/* usage: destinations_paired integers|text COUNT
 *
 * Sends COUNT events to LTTng through a hand-written tracepoint, in its fastest form, and as many
 * through Tapline. They take turns in short bursts, so that both meet the same noise. Prints what a
 * call cost in each one's median burst, as JSON. */
#define _LGPL_SOURCE
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "tracepoints.h"

#include "base/clock.h"
#include "bench.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    BURST = 2000,
    MOST_BURSTS = 10000
};

static const char *volatile text = "GET /api/v2/customers/1234567/orders?p=1";

static void burst_by_hand(bool is_text)
{
    for (int32_t i = 0; i < BURST; i++) {
        if (is_text)
            lttng_ust_tracepoint(bench, text, text);
        else
            lttng_ust_tracepoint(bench, integers, i, BURST - i);
    }
}

static void burst_through_tapline(bool is_text)
{
    for (int32_t i = 0; i < BURST; i++) {
        if (is_text)
            bench_fire_Text(text);
        else
            bench_fire_Integers(i, BURST - i);
    }
}

static double time_call(void (*burst)(bool), bool is_text)
{
    uint64_t start = tl_clock_now();
    burst(is_text);
    return (double)(tl_clock_now() - start) / BURST;
}

static int compare(const void *a, const void *b)
{
    double difference = *(const double *)a - *(const double *)b;
    return (difference > 0) - (difference < 0);
}

static double median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare);
    return values[count / 2];
}

int main(int argc, char **argv)
{
    static double by_hand[MOST_BURSTS];
    static double through_tapline[MOST_BURSTS];
    size_t bursts = argc == 3 ? strtoul(argv[2], NULL, 10) / BURST : 0;
    if (bursts == 0 || bursts > MOST_BURSTS || !bench_enabled_Integers() ||
        !lttng_ust_tracepoint_enabled(bench, integers)) {
        fprintf(stderr, "usage: %s integers|text COUNT, with LTTng recording both\n", argv[0]);
        return 2;
    }
    bool is_text = strcmp(argv[1], "text") == 0;
    for (size_t i = 0; i < bursts; i++) {
        by_hand[i] = time_call(burst_by_hand, is_text);
        through_tapline[i] = time_call(burst_through_tapline, is_text);
    }
    printf("{\"by_hand\": %f, \"tapline\": %f}\n", median(by_hand, bursts),
           median(through_tapline, bursts));
    return 0;
}

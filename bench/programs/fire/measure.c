/* usage: fire_SUBJECT integers|text|disabled|latency COUNT THREADS
 *
 * Has each thread fire COUNT events, and prints what a call cost as JSON. */
#include "measure.h"

#include "base/clock.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_THREADS = 64
};

struct worker {
    pthread_t thread;
    const char *kind;
    uint32_t count;
    uint64_t elapsed_ns;
};

static void *work(void *argument)
{
    struct worker *worker = argument;
    uint64_t start = tl_clock_now();
    if (strcmp(worker->kind, "integers") == 0)
        loop_integers(worker->count);
    else if (strcmp(worker->kind, "text") == 0)
        loop_text(worker->count, "GET /api/v2/customers/1234567/orders?p=1");
    else
        loop_disabled(worker->count);
    worker->elapsed_ns = tl_clock_now() - start;
    return NULL;
}

static int print_mean(const char *kind, uint32_t count, size_t thread_count)
{
    struct worker workers[MOST_THREADS];
    for (size_t i = 0; i < thread_count; i++) {
        workers[i] = (struct worker){.kind = kind, .count = count};
        if (pthread_create(&workers[i].thread, NULL, work, &workers[i]) != 0)
            abort();
    }
    uint64_t elapsed_ns = 0;
    for (size_t i = 0; i < thread_count; i++) {
        pthread_join(workers[i].thread, NULL);
        elapsed_ns += workers[i].elapsed_ns;
    }
    uint64_t fired = count * thread_count;
    printf("{\"fired\": %" PRIu64 ", \"ns\": %f}\n", fired, (double)elapsed_ns / (double)fired);
    return 0;
}

static int compare_cycles(const void *a, const void *b)
{
    uint32_t left = *(const uint32_t *)a;
    uint32_t right = *(const uint32_t *)b;
    return (left > right) - (left < right);
}

static int print_percentiles(uint32_t count)
{
    uint32_t *cycles = malloc(count * sizeof *cycles);
    if (!cycles)
        return 1;
    memset(cycles, 0xff, count * sizeof *cycles); /* page faults here must not count as a call's */

    struct tl_anchor start = tl_clock_anchor(true);
    loop_timed(count, cycles);
    struct tl_anchor end = tl_clock_anchor(true);
    double ns = (double)(end.ns - start.ns) / (double)(end.ticks - start.ticks);

    qsort(cycles, count, sizeof *cycles, compare_cycles);
    printf("{\"fired\": %" PRIu32 ", \"p50\": %f, \"p99\": %f, \"p99.99\": %f}\n", count,
           ns * cycles[(size_t)(count * 0.5)], ns * cycles[(size_t)(count * 0.99)],
           ns * cycles[(size_t)(count * 0.9999)]);
    free(cycles);
    return 0;
}

int main(int argc, char **argv)
{
    uint32_t count = argc == 4 ? (uint32_t)strtoul(argv[2], NULL, 10) : 0;
    size_t thread_count = argc == 4 ? strtoul(argv[3], NULL, 10) : 0;
    if (count == 0 || thread_count == 0 || thread_count > MOST_THREADS) {
        fprintf(stderr, "usage: %s integers|text|disabled|latency COUNT THREADS\n", argv[0]);
        return 2;
    }
    return strcmp(argv[1], "latency") == 0 ? print_percentiles(count)
                                           : print_mean(argv[1], count, thread_count);
}

/* A small runtime, a thread pool and a lock, that the tools for .NET can analyse:
 *
 *   tapline run -o pool.nettrace -- threadpool
 *   tapline report threadpool pool.nettrace
 *   tapline report locks pool.nettrace
 *
 * The same calls feed LTTng (DotNETRuntime:*) and perf (user_events:Microsoft_Windows_*).
 *
 * Its program makes a common mistake. It holds a lock over a slow call, so the pool starves and
 * adds workers, which only queue up for the lock. */
#include "pool.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    DEFAULT_DEPOSITS = 20,
    MOST_DEPOSITS = 100000,
    COMMIT_MS = 15
};

struct deposit {
    struct work work; /* first, so that it has the deposit's address */
    long amount;
};

static struct lock ledger_lock;
static long balance;

static void commit_to_ledger(struct work *work)
{
    lock_acquire(&ledger_lock);
    balance += ((struct deposit *)work)->amount;
    nanosleep(&(struct timespec){.tv_nsec = COMMIT_MS * 1000000L}, NULL);
    lock_release(&ledger_lock);
}

int main(int argc, char **argv)
{
    long count = argc > 1 ? strtol(argv[1], NULL, 10) : DEFAULT_DEPOSITS;
    if (argc > 2 || count < 1 || count > MOST_DEPOSITS) {
        fprintf(stderr, "usage: threadpool [DEPOSITS], from 1 to %d\n", MOST_DEPOSITS);
        return 2;
    }
    static struct deposit deposits[MOST_DEPOSITS];
    static struct pool pool;
    if (!pool_start(&pool)) {
        fputs("threadpool: cannot start a thread\n", stderr);
        return 1;
    }
    for (long i = 0; i < count; i++) {
        deposits[i] = (struct deposit){{commit_to_ledger, NULL}, i + 1};
        pool_submit(&pool, &deposits[i].work);
    }
    pool_finish(&pool);
    printf("balance %ld, workers %u\n", balance, pool.started);
    return 0;
}

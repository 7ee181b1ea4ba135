/* A native program with problems of known size, for reports to find. It handles 20 jobs: the 7th
 * meets a held lock, the 11th spins and the 13th allocates. It prints what it measured itself. */
#include "planted.h"
#include "common.h"

#include <semaphore.h>
#include <tapline/tapline.h>

enum {
    JOBS = 20,
    PROBLEM_MS = 200,
    BLOCKS = 100000,
    BLOCK_BYTES = 4000
};

static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static sem_t is_held;

static void *hold(void *unused)
{
    pthread_mutex_lock(&gate);
    sem_post(&is_held);
    while (__atomic_load_n(&gate.__data.__lock, __ATOMIC_RELAXED) < 2) /* until it has a waiter */
        usleep(1000);
    usleep(PROBLEM_MS * 1000);
    pthread_mutex_unlock(&gate);
    return unused;
}

FRAME void contend(void)
{
    sem_init(&is_held, 0, 0);
    pthread_t holder = start_thread(hold, 0);
    sem_wait(&is_held);
    double start_ms = now_ms(CLOCK_MONOTONIC);
    pthread_mutex_lock(&gate);
    printf("lock %f\n", now_ms(CLOCK_MONOTONIC) - start_ms);
    pthread_mutex_unlock(&gate);
    pthread_join(holder, NULL);
}

FRAME void spin(void)
{
    double start_ms = now_ms(CLOCK_THREAD_CPUTIME_ID);
    burn(PROBLEM_MS);
    printf("cpu %f\n", now_ms(CLOCK_THREAD_CPUTIME_ID) - start_ms);
}

FRAME void hoard(void)
{
    for (int i = 0; i < BLOCKS; i++) {
        void *volatile block = malloc(BLOCK_BYTES);
        free(block);
    }
    printf("alloc %d\n", BLOCKS * BLOCK_BYTES);
}

FRAME void handle(int job)
{
    TAPLINE_SCOPE("Depot", "Job", TAPLINE_LEVEL_INFO, 0, TAPLINE_INT32("number", job));
    TAPLINE_SCOPE("Depot", "Step", TAPLINE_LEVEL_INFO, 0);
    if (job == 7)
        contend();
    if (job == 11)
        spin();
    if (job == 13)
        hoard();
}

int main(void)
{
    planted_fire_DoorsOpened();
    for (int job = 1; job <= JOBS; job++)
        handle(job);
    planted_fire_AllWentHome();
    return 0;
}

/* The watching thread shares the host's descriptors, so they outlive the host's threads and exit()
 * can still flush its streams. */
#include "tracer/host/last_thread.h"

#include "base/clock.h"
#include "tracer/host/library_thread.h"
#include "tracer/host/parking.h"
#include "tracer/local.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

#define WATCH_INTERVAL_NS (250 * TL_MILLISECOND)

static pthread_key_t starter_key;
static bool has_key;
static _Atomic uint32_t ended_starters; /* since the watch began; 0 while there is none */

uint64_t tl_thread_count(void)
{
    struct stat status; /* a folder has two links, and one for each folder in it */
    return stat("/proc/self/task", &status) == 0 ? status.st_nlink - 2 : 0;
}

/* A main thread that has left is still counted, but has no root any more. */
static bool only_library_threads_remain(void)
{
    struct stat status;
    if (stat("/proc/self/root", &status) == 0 || errno != ENOENT)
        return false;
    struct tl_library_census before = tl_library_thread_census();
    uint64_t threads = tl_thread_count();
    return tl_library_thread_census().changes == before.changes && threads == before.running + 1U;
}

static void *watch(void *unused)
{
    tl_library_thread_begin("tapline-watch");
    for (;;) {
        uint32_t seen = atomic_load(&ended_starters);
        if (only_library_threads_remain()) {
            tl_local.never_waits = false;
            exit(EXIT_SUCCESS);
        }
        if (tl_library_thread_census().running == 1 &&
            atomic_compare_exchange_strong(&ended_starters, &seen, 0))
            return unused;
        if (tl_parking_stage() == TL_PARKING_ALL && tl_park(&(struct tl_parking){.resume = watch}))
            return unused;
        nanosleep(&(struct timespec){0, WATCH_INTERVAL_NS}, NULL);
    }
}

static void on_starter_end(void *value)
{
    (void)value;
    if (tl_library_thread_census().running == 0 || atomic_fetch_add(&ended_starters, 1) > 0)
        return;
    if (tl_library_thread_start_detached(watch, NULL) < 0)
        atomic_store(&ended_starters, 0);
    pthread_setspecific(starter_key, NULL); /* starting a thread has set it again */
}

static void create_key(void)
{
    has_key = pthread_key_create(&starter_key, on_starter_end) == 0;
}

void tl_last_thread_watch(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_key);
    if (has_key)
        pthread_setspecific(starter_key, &starter_key);
}

void tl_last_thread_after_fork(void)
{
    atomic_store(&ended_starters, 0);
}

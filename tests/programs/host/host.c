#include "host.h"

#include <tapline/tapline.h>

#ifdef IGNORES_DOTNET
TAPLINE_IGNORE_DOTNET_SETTINGS;
#endif

void fire_pair(unsigned writer, unsigned number)
{
    TAPLINE_FIRE("Host", "Pair", TAPLINE_LEVEL_INFO, 0, TAPLINE_UINT32("writer", writer),
                 TAPLINE_UINT32("number", number));
}

void fire_range(unsigned first, unsigned last)
{
    for (unsigned number = first; number <= last; number++)
        fire_pair(0, number);
}

static int fire(char **arguments)
{
    fire_range(1, number_of(arguments[0]));
    puts("done");
    return 0;
}

static void fire_state(void *probe, const struct tapline_notice *notice)
{
    if (notice->kind == TAPLINE_NOTICE_RUNDOWN)
        tapline_fire(probe, NULL, NULL);
}

/* Shop has an event for each of two keywords and two levels, and one for rundown. */
static int fire_shop(char **arguments)
{
    static const struct tapline_named_value keywords[] = {{"Orders", 1}, {"Stock", 0x10}};
    static const struct tapline_schema schemas[] = {
        {.name = "State", .id = 1},
        {.name = "Order", .id = 2, .level = TAPLINE_LEVEL_INFO, .keywords = 1},
        {.name = "Stock", .id = 3, .level = TAPLINE_LEVEL_VERBOSE, .keywords = 0x10},
    };
    static struct tapline_probe probes[3];
    static struct tapline_provider *shop;
    CHECK(!arguments[0] && tapline_provider_open("Shop", keywords, 2, &shop) == 0);
    CHECK(tapline_probes_bind(shop, schemas, probes, 3, NULL) == 0);
    tapline_provider_set_callback(shop, fire_state, &probes[0]);
    tapline_fire(&probes[1], NULL, NULL);
    tapline_fire(&probes[2], NULL, NULL);
    puts("done");
    return 0;
}

static _Atomic unsigned threads_fired;

static void *fire_and_idle(void *index)
{
    fire_pair((unsigned)(size_t)index, 1);
    threads_fired++;
    while (index == (void *)1)
        pause();
    return NULL;
}

static bool fires_in_destructor;

__attribute__((destructor)) static void fire_in_destructor(void)
{
    if (fires_in_destructor)
        fire_pair(4, 1);
}

static void fire_in_exit_handler(void)
{
    fire_pair(3, 1);
}

/* Writer 1 is idle at exit, 2 has ended, 3 is an exit handler and 4 a destructor. */
static int exit_with_threads(char **arguments)
{
    CHECK(!arguments[0] && atexit(fire_in_exit_handler) == 0);
    fires_in_destructor = true;
    start_thread(fire_and_idle, 1);
    pthread_join(start_thread(fire_and_idle, 2), NULL);
    while (threads_fired < 2)
        usleep(1000);
    return 0;
}

static struct tapline_session *listener;
static const struct tapline_event *fetched;

static void fetch_the_rest(void)
{
    do
        puts(fetched->schema->name);
    while (tapline_listener_fetch(listener, -1, &fetched) == TAPLINE_READ_EVENT);
}

/* The library's exit handler, which a callback brings, runs while an event is borrowed. */
static int exit_while_fetching(char **arguments)
{
    CHECK(atexit(fetch_the_rest) == 0 && fire_shop(arguments) == 0);
    struct tapline_session_options options = {.size = sizeof options};
    CHECK(tapline_listener_open(&options, NULL, NULL, &listener, NULL) == 0);
    fire_range(1, 2);
    CHECK(tapline_listener_fetch(listener, -1, &fetched) == TAPLINE_READ_EVENT);
    return 0;
}

int main(int argc, char **argv)
{
#define NAMED(name) \
    {               \
#name, name \
    }
    static const struct {
        const char *name;
        behaviour *run;
    } behaviours[] = {
        NAMED(fire),
        NAMED(fire_shop),
        NAMED(exit_with_threads),
        NAMED(exit_while_fetching),
        NAMED(end_abruptly),
        NAMED(acknowledge),
        NAMED(fork_workers),
        NAMED(fork_under_load),
        NAMED(fork_and_exec),
        NAMED(daemonize),
        NAMED(fork_raw),
        NAMED(fork_in_handler),
        NAMED(fork_and_wait),
        NAMED(fire_in_fork_handler),
        NAMED(listen_in_child),
        NAMED(close_everything),
        NAMED(leave_main),
        NAMED(churn_threads),
        NAMED(fire_in_malloc),
        NAMED(drop_rights),
        NAMED(cycle_plugin),
    };
    for (size_t i = 0; argc > 1 && i < sizeof behaviours / sizeof *behaviours; i++)
        if (strcmp(argv[1], behaviours[i].name) == 0)
            return behaviours[i].run(argv + 2);
    return 2;
}

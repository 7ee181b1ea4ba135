/* A program to attach to. It says "ready", and then answers each command of its input with "done".
 * Its provider's callback logs each notice to the file "notices", through a descriptor that main
 * opened. */
#include "common.h"

#include <tapline/tapline.h>

#include <fcntl.h>
#include <stdatomic.h>

enum {
    OPENED,
    ORDER,
    STOCK,
    ALARM,
    EVENT_COUNT
};

static const struct tapline_named_value keywords[] = {{"Orders", 1}, {"Stock", 2}};
static const struct tapline_field number = {.name = "number", .type = TAPLINE_TYPE_UINT32};
static const struct tapline_schema schemas[EVENT_COUNT] = {
    {.name = "Opened", .id = 1, .level = TAPLINE_LEVEL_INFO, .keywords = 4},
    {.name = "Order",
     .id = 2,
     .level = TAPLINE_LEVEL_INFO,
     .keywords = 1,
     .field_count = 1,
     .fields = &number},
    {.name = "Stock",
     .id = 3,
     .level = TAPLINE_LEVEL_VERBOSE,
     .keywords = 2,
     .field_count = 1,
     .fields = &number},
    {.name = "Alarm",
     .id = 4,
     .level = TAPLINE_LEVEL_ERROR,
     .keywords = 4,
     .field_count = 1,
     .fields = &number}};

static struct tapline_probe probes[EVENT_COUNT];
static struct tapline_counter *sold;
static struct tapline_counter *once;
static atomic_uint sold_by_poll;
static int notices;

static void on_notice(void *context, const struct tapline_notice *notice)
{
    static const char *const names[] = {"enable", "rundown", "disable"};
    dprintf(*(int *)context, "%s\n", names[notice->kind]);
    while (notice->kind == TAPLINE_NOTICE_RUNDOWN && access("hang", F_OK) == 0)
        usleep(10000);
}

static double poll_sold(void *context)
{
    return 1000.0 + atomic_load((atomic_uint *)context);
}

static double poll_once(void *context)
{
    tapline_counter_close(*(struct tapline_counter **)context);
    return 1;
}

static void open_counter(struct tapline_counter_options options, struct tapline_counter **out)
{
    options.size = sizeof options;
    options.provider = "Shop";
    CHECK(tapline_counter_open(&options, out, NULL) == 0);
}

static void open_counters(void)
{
    static struct tapline_counter *queue;
    static struct tapline_counter *polled;
    open_counter(
        (struct tapline_counter_options){.name = "queue", .display_name = "Queue", .unit = "carts"},
        &queue);
    open_counter(
        (struct tapline_counter_options){.name = "once", .poll = poll_once, .context = &once},
        &once);
    open_counter((struct tapline_counter_options){.name = "sold", .kind = TAPLINE_COUNTER_SUM},
                 &sold);
    open_counter((struct tapline_counter_options){.name = "polled",
                                                  .kind = TAPLINE_COUNTER_SUM,
                                                  .poll = poll_sold,
                                                  .context = &sold_by_poll},
                 &polled);
    tapline_counter_set(queue, 40);
    tapline_counter_add(queue, 2.5);
    tapline_counter_add(sold, 1000);
}

static void *sell(void *count)
{
    for (unsigned i = 0; i < *(unsigned *)count; i++)
        tapline_counter_add(sold, 1);
    atomic_fetch_add(&sold_by_poll, *(unsigned *)count);
    return NULL;
}

static void sell_on_two_threads(void)
{
    unsigned count = next_number();
    pthread_t other = start_thread(sell, (size_t)&count);
    sell(&count);
    pthread_join(other, NULL);
}

static void fire(void)
{
    for (unsigned i = 0, count = next_number(); i < count; i++)
        for (int event = ORDER; event < EVENT_COUNT; event++)
            tapline_fire_words(&probes[event], i, 0);
}

static void listen_and_say_how(void)
{
    struct tapline_error error = {"listening"};
    printf("%d %s ", tapline_server_start(&error), error.message);
}

static void fork_and_exit(void)
{
    if (fork() == 0)
        exit(0);
    expect_success(-1);
}

static void fork_and_listen(void)
{
    if (fork() == 0) {
        listen_and_say_how();
        exit(0);
    }
    expect_success(-1);
}

static void close_descriptors(void)
{
    closefrom(notices + 1);
}

static void execute_itself(void)
{
    CHECK(execl("/proc/self/exe", "attachable", NULL) == 0);
}

static void *obey_commands(void *unused);

static void leave_main(void)
{
    puts("done");
    start_thread(obey_commands, 0);
    pthread_exit(NULL);
}

static void *obey_commands(void *unused)
{
    static const struct scenario commands[] = {
        {"fire", fire},
        {"sell", sell_on_two_threads},
        {"listen", listen_and_say_how},
        {"fork", fork_and_exit},
        {"fork-and-listen", fork_and_listen},
        {"close", close_descriptors},
        {"exec", execute_itself},
        {"leave", leave_main},
        {0},
    };
    obey(commands);
    return unused;
}

int main(void)
{
    setlinebuf(stdout);
    notices = open("notices", O_WRONLY | O_CREAT | O_APPEND, 0600);
    struct tapline_provider *provider;
    CHECK(tapline_provider_open("Shop", keywords, 2, &provider) == 0);
    CHECK(tapline_probes_bind(provider, schemas, probes, EVENT_COUNT, NULL) == 0);
    CHECK(tapline_provider_set_callback(provider, on_notice, &notices) == 0);
    tapline_fire(&probes[OPENED], NULL, NULL);
    open_counters();
    puts("ready");
    obey_commands(NULL);
    return 0;
}

/* A program to attach to. It says "ready", and then answers each line of its input with "done".
 * Its provider's callback logs each notice to the file "notices", through a descriptor that main
 * opened. */
#include <tapline/tapline.h>

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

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
    if (tapline_counter_open(&options, out, NULL) < 0)
        abort();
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

static void sell_on_two_threads(unsigned count)
{
    pthread_t other;
    pthread_create(&other, NULL, sell, &count);
    sell(&count);
    pthread_join(other, NULL);
}

static void fire(unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        for (int event = ORDER; event < EVENT_COUNT; event++)
            tapline_fire_words(&probes[event], i, 0);
}

static void listen_and_say_how(void)
{
    struct tapline_error error = {"listening"};
    printf("%d %s ", tapline_server_start(&error), error.message);
}

static void fork_and_exit(bool listens)
{
    if (fork() == 0) {
        if (listens)
            listen_and_say_how();
        exit(0);
    }
    wait(NULL);
}

static void *obey(void *context)
{
    char word[32];
    for (char line[64]; fgets(line, sizeof line, stdin) && sscanf(line, "%31s", word) == 1;) {
        unsigned count = (unsigned)strtoul(line + strlen(word), NULL, 10);
        if (strcmp(word, "fire") == 0) {
            fire(count);
        } else if (strcmp(word, "sell") == 0) {
            sell_on_two_threads(count);
        } else if (strcmp(word, "listen") == 0) {
            listen_and_say_how();
        } else if (strcmp(word, "fork") == 0) {
            fork_and_exit(count);
        } else if (strcmp(word, "close") == 0) {
            for (int fd = notices + 1; fd < 1024; fd++)
                close(fd);
        } else if (strcmp(word, "exec") == 0) {
            execl("/proc/self/exe", "attachable", NULL);
        } else if (strcmp(word, "leave") == 0) {
            pthread_t heir;
            puts("done");
            pthread_create(&heir, NULL, obey, NULL);
            pthread_exit(NULL);
        }
        puts("done");
    }
    return context;
}

int main(void)
{
    setlinebuf(stdout);
    notices = open("notices", O_WRONLY | O_CREAT | O_APPEND, 0600);
    struct tapline_provider *provider;
    if (tapline_provider_open("Shop", keywords, 2, &provider) < 0 ||
        tapline_probes_bind(provider, schemas, probes, EVENT_COUNT, NULL) < 0 ||
        tapline_provider_set_callback(provider, on_notice, &notices) < 0)
        return 1;
    tapline_fire(&probes[OPENED], NULL, NULL);
    open_counters();
    puts("ready");
    obey(NULL);
    return 0;
}

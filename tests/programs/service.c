/* A program for long recordings. It says "ready", and then answers each line of its input with
 * "done". Its orders are numbered from 0 without a gap, whichever command fires them. */
#include <tapline/tapline.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static uint64_t orders;
static struct tapline_session *session;

static __attribute__((noinline)) void place_orders(unsigned count)
{
    while (count--) {
        TAPLINE_FIRE("Service", "Order", TAPLINE_LEVEL_INFO, 0, TAPLINE_UINT64("number", orders));
        orders++;
    }
}

static void *answer(void *activity)
{
    TAPLINE_FIRE_ACTIVITY(activity, "Service", "RequestStop", TAPLINE_LEVEL_INFO, 0);
    return NULL;
}

/* It ends on another thread than it began on. */
static void serve_request(unsigned milliseconds)
{
    struct tapline_activity activity = {.id = tapline_activity_new_id()};
    TAPLINE_FIRE_ACTIVITY(&activity, "Service", "RequestStart", TAPLINE_LEVEL_INFO, 0);
    usleep(milliseconds * 1000);
    pthread_t thread;
    pthread_create(&thread, NULL, answer, &activity);
    pthread_join(thread, NULL);
}

static void raise_alarm(unsigned level)
{
    TAPLINE_FIRE("Service", "Alarm", TAPLINE_LEVEL_ERROR, 0, TAPLINE_UINT32("level", level));
}

/* An alarm in the midst of orders at full speed. */
static void flood(unsigned count)
{
    place_orders(count);
    raise_alarm(9);
    place_orders(count);
}

/* It works until the file "rest" exists, or its parent has gone. */
static void start_worker(unsigned count)
{
    pid_t parent = getpid();
    pid_t worker = fork();
    if (worker) {
        printf("%d ", worker);
        return;
    }
    for (orders = 0; access("rest", F_OK) != 0 && getppid() == parent; usleep(5000))
        place_orders(count);
    exit(0);
}

static void reap_worker(unsigned pid)
{
    waitpid((pid_t)pid, NULL, 0);
}

static void open_session(unsigned rotate_bytes)
{
    char trigger[] = "Alarm(level>5)";
    struct tapline_error error = {"opened"};
    struct tapline_session_options options = {.size = sizeof options,
                                              .path = "t.nettrace",
                                              .rotate_bytes = rotate_bytes,
                                              .keep_files = 3,
                                              .stop_on = trigger};
    tapline_session_open(&options, &session, &error);
    memset(trigger, 0, sizeof trigger);
    printf("%s ", error.message);
}

static void close_session(unsigned unused __attribute__((unused)))
{
    struct tapline_session_totals totals;
    int result = tapline_session_close(session, &totals);
    printf("%d %llu ", result, (unsigned long long)totals.recorded);
}

static void wander(unsigned unused __attribute__((unused)))
{
    if (chdir("/") != 0)
        abort();
}

static void become(unsigned uid)
{
    if (setuid(uid) != 0)
        abort();
}

int main(void)
{
    static const struct {
        const char *word;
        void (*obey)(unsigned number);
    } commands[] = {{"orders", place_orders}, {"request", serve_request}, {"alarm", raise_alarm},
                    {"flood", flood},         {"worker", start_worker},   {"reap", reap_worker},
                    {"open", open_session},   {"close", close_session},   {"chdir", wander},
                    {"setuid", become}};
    setvbuf(stdin, NULL, _IONBF, 0);
    setlinebuf(stdout);
    puts("ready");
    for (char line[64]; fgets(line, sizeof line, stdin); puts("done"))
        for (size_t i = 0; i < sizeof commands / sizeof *commands; i++)
            if (strncmp(line, commands[i].word, strlen(commands[i].word)) == 0)
                commands[i].obey((unsigned)strtoul(line + strlen(commands[i].word), NULL, 10));
    return 0;
}

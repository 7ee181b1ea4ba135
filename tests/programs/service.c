/* A program for long recordings. It says "ready", and then answers each command of its input
 * with "done". Its orders are numbered from 0 without a gap, whichever command fires them. */
#include "common.h"

#include <signal.h>
#include <sys/mman.h>
#include <tapline/tapline.h>

static uint64_t orders;
static struct tapline_session *session;

FRAME void place_orders(unsigned count)
{
    while (count--) {
        TAPLINE_FIRE("Service", "Order", TAPLINE_LEVEL_INFO, 0, TAPLINE_UINT64("number", orders));
        orders++;
    }
}

static void take_orders(void)
{
    place_orders(next_number());
}

static void *answer(void *activity)
{
    TAPLINE_FIRE_ACTIVITY(activity, "Service", "RequestStop", TAPLINE_LEVEL_INFO, 0);
    return NULL;
}

/* It ends on another thread than it began on. */
static void serve_request(void)
{
    struct tapline_activity activity = {.id = tapline_activity_new_id()};
    TAPLINE_FIRE_ACTIVITY(&activity, "Service", "RequestStart", TAPLINE_LEVEL_INFO, 0);
    usleep(next_number() * 1000);
    pthread_join(start_thread(answer, (size_t)&activity), NULL);
}

static void *place_many_orders(void *count)
{
    place_orders((unsigned)(size_t)count);
    return NULL;
}

static void *ring_bell(void *count)
{
    for (size_t i = 0; i < (size_t)count; i++)
        TAPLINE_FIRE("Service", "Bell", TAPLINE_LEVEL_INFO, 0);
    return NULL;
}

/* That many threads at once, each of which fires that many events. */
static void let_crowd_in(void)
{
    pthread_t threads[8];
    unsigned count = next_number();
    unsigned each = next_number();
    CHECK(count <= sizeof threads / sizeof *threads);
    for (unsigned i = 0; i < count; i++)
        threads[i] = start_thread(ring_bell, each);
    while (count--)
        pthread_join(threads[count], NULL);
}

/* A span of at least that many milliseconds, during which this thread and then another place that
 * many orders each. */
static void check_out(void)
{
    unsigned milliseconds = next_number();
    unsigned own = next_number();
    TAPLINE_SCOPE("Service", "Checkout", TAPLINE_LEVEL_INFO, 0,
                  TAPLINE_STRING("cart", "the slow one"));
    place_orders(own);
    pthread_join(start_thread(place_many_orders, next_number()), NULL);
    usleep(milliseconds * 1000);
}

static void raise_alarm(unsigned level)
{
    TAPLINE_FIRE("Service", "Alarm", TAPLINE_LEVEL_ERROR, 0, TAPLINE_UINT32("level", level));
}

static void take_alarm(void)
{
    raise_alarm(next_number());
}

/* An alarm in the midst of orders at full speed. */
static void flood(void)
{
    unsigned count = next_number();
    place_orders(count);
    raise_alarm(9);
    place_orders(count);
}

/* It works until the file "rest" exists, or its parent has gone. */
static void start_worker(void)
{
    unsigned count = next_number();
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

static void reap_worker(void)
{
    expect_success((pid_t)next_number());
}

static void open_session(void)
{
    char trigger[] = "Alarm(level>5)";
    struct tapline_error error = {"opened"};
    struct tapline_session_options options = {.size = sizeof options,
                                              .path = "t.nettrace",
                                              .rotate_bytes = next_number(),
                                              .keep_files = 3,
                                              .stop_on = trigger};
    tapline_session_open(&options, &session, &error);
    memset(trigger, 0, sizeof trigger);
    printf("%s ", error.message);
}

static void close_session(void)
{
    struct tapline_session_totals totals;
    int result = tapline_session_close(session, &totals);
    printf("%d %llu ", result, (unsigned long long)totals.recorded);
}

/* Its last orders have had no time to leave the buffer. */
static void crash(void)
{
    take_orders();
    raise(SIGKILL);
}

static void wander(void)
{
    CHECK(chdir("/") == 0);
}

static void become(void)
{
    CHECK(setuid(next_number()) == 0);
}

/* Prints what mlockall() returns. */
static void lock_memory(void)
{
    printf("%d ", mlockall(MCL_CURRENT | MCL_FUTURE));
}

/* Each child places one order and exits. It first becomes that user, unless the id is 0. */
static void run_children(bool executes)
{
    unsigned count = next_number();
    unsigned user = next_number();
    while (count--) {
        pid_t child = fork();
        if (child) {
            expect_success(child);
            continue;
        }
        CHECK(!user || setuid(user) == 0);
        if (executes)
            CHECK(execl("/proc/self/exe", "service", "child", NULL) == 0);
        place_orders(1);
        exit(0);
    }
}

static void fork_children(void)
{
    run_children(false);
}

static void execute_children(void)
{
    run_children(true);
}

static void daemonize(void)
{
    CHECK(daemon(1, 1) == 0);
}

/* Once its parent has finished its trace and gone, the child gives up all that it has. */
static void become_confined_daemon(void)
{
    unsigned user = next_number();
    int parent_lives[2];
    CHECK(pipe(parent_lives) == 0);
    if (fork())
        exit(0);
    close(parent_lives[1]);
    CHECK(read(parent_lives[0], &(char){0}, 1) == 0);
    for (int descriptor = STDERR_FILENO; descriptor < 1024; descriptor++)
        close(descriptor);
    CHECK(chroot(".") == 0 && setuid(user) == 0);
}

/* The child records before it changes its root. */
static void fork_confined_child(void)
{
    pid_t child = fork();
    if (child) {
        expect_success(child);
        return;
    }
    place_orders(1);
    CHECK(chroot("jail") == 0 && setuid(65534) == 0);
    place_orders(1);
    exit(0);
}

/* As servers do, to make room for the title that ps shows. */
static void overwrite_environment(void)
{
    for (char **setting = environ; *setting; setting++)
        memset(*setting, 0, strlen(*setting));
}

int main(int argc, char **argv)
{
    static const struct scenario commands[] = {{"orders", take_orders},
                                               {"request", serve_request},
                                               {"checkout", check_out},
                                               {"alarm", take_alarm},
                                               {"flood", flood},
                                               {"crowd", let_crowd_in},
                                               {"worker", start_worker},
                                               {"reap", reap_worker},
                                               {"open", open_session},
                                               {"close", close_session},
                                               {"crash", crash},
                                               {"chdir", wander},
                                               {"setuid", become},
                                               {"lock", lock_memory},
                                               {"fork", fork_children},
                                               {"execute", execute_children},
                                               {"daemonize", daemonize},
                                               {"confine", become_confined_daemon},
                                               {"jail", fork_confined_child},
                                               {"retitle", overwrite_environment},
                                               {0}};
    if (argc > 1 && strcmp(argv[1], "child") == 0) {
        place_orders(1);
        return 0;
    }
    setvbuf(stdin, NULL, _IONBF, 0);
    setlinebuf(stdout);
    puts("ready");
    obey(commands);
    return 0;
}

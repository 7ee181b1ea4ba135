/* usage: run_subject EVENTS [wait]
 *
 * Fires that many events at level 4 and one at level 5. With `wait`, it then says so and ends with
 * status 7 on SIGTERM. */
#include <tapline/tapline.h>

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    long count = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    for (long i = 0; i < count; i++)
        TAPLINE_FIRE("Subject", "Step", TAPLINE_LEVEL_INFO, 0, TAPLINE_INT64("number", i));
    TAPLINE_FIRE("Subject", "Detail", TAPLINE_LEVEL_VERBOSE, 0);
    if (argc < 3)
        return 0;

    sigset_t set;
    int number;
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    sigprocmask(SIG_BLOCK, &set, NULL);
    puts("waiting");
    fflush(stdout);
    sigwait(&set, &number);
    return 7;
}

/* Usage: interrupt_often TID CASE COUNT
 *
 * Takes snapshots of a thread as fast as it can, until COUNT of them have found it in_call,
 * waiting, in_transfer or, if it never sleeps, in_exec. Prints a line after the first of those.
 * Fails if the thread ends. */
#include "../common.h"
#include "base/clock.h"
#include "observe/interrupt.h"

static bool is_case(const struct tl_thread_snapshot *snapshot, const char *name)
{
    return strcmp(name, "in_call") == 0   ? snapshot->was_in_call
           : strcmp(name, "in_exec") == 0 ? snapshot->result == -EAGAIN
           : strcmp(name, "waiting") == 0 ? snapshot->was_waiting
                                          : snapshot->was_in_transfer;
}

int main(int argc, char **argv)
{
    CHECK(argc == 4);
    uint32_t tid = number_of(argv[1]);
    struct tl_interrupter *interrupter;
    CHECK(tl_interrupter_open(NULL, &interrupter, NULL) == 0);
    for (unsigned count = 0; count < number_of(argv[3]); usleep(100)) {
        CHECK(tl_interrupter_ask(interrupter, &tid, 1, 4096) == 0);
        struct tl_thread_snapshot *snapshot = tl_interrupter_take(interrupter, TL_NEVER);
        CHECK(snapshot->result != -ESRCH && snapshot->result != -ECHILD);
        if (is_case(snapshot, argv[2]) && count++ == 0) {
            puts("ready");
            fflush(stdout);
        }
        free(snapshot);
    }
    tl_interrupter_close(interrupter);
}

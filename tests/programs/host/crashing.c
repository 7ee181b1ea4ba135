#include "host.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>

void end_abruptly(void)
{
    const char *how = operands[0];
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    signal(SIGSEGV, SIG_DFL); /* not a sanitizer's handler */
    fire_range(1, number_of(operands[1]));
    if (strcmp(how, "exec") == 0)
        execl("/bin/true", "true", (char *)NULL);
    if (strcmp(how, "abort") == 0)
        abort();
    if (strcmp(how, "_exit") != 0)
        raise(strcmp(how, "segfault") == 0 ? SIGSEGV : SIGKILL);
    _exit(0);
}

enum {
    WRITERS = 4,
    COUNTS_APART = 16
};

static _Atomic unsigned *acknowledged;

static void *fire_and_acknowledge(void *index)
{
    for (unsigned number = 1;; number++) {
        fire_pair((unsigned)(size_t)index, number);
        atomic_store_explicit(&acknowledged[(size_t)index * COUNTS_APART], number,
                              memory_order_release);
        if (number % 4096 == 0)
            sched_yield();
    }
    return NULL;
}

/* Until it is killed, four threads count their returned fire calls in a file. */
void acknowledge(void)
{
    int file = open(operands[0], O_RDWR | O_CREAT | O_TRUNC, 0600);
    CHECK(ftruncate(file, 4096) == 0);
    acknowledged = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6);
    for (size_t i = 1; i < WRITERS; i++)
        start_thread(fire_and_acknowledge, i);
    fire_and_acknowledge(0);
}

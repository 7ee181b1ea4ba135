/* A test program whose first argument chooses what it does. */
#ifndef TESTS_SCENARIO_H
#define TESTS_SCENARIO_H

#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), _exit(1)))

/* A function that stacks show under this very name: never inlined, cloned or merged. */
#ifdef __clang__
#define FRAME __attribute__((noinline)) static
#else
#define FRAME __attribute__((noipa)) static
#endif

/* Follows a call that would otherwise become a jump. */
#define KEEP_FRAME() __asm__ volatile("")

static inline void expect_success(pid_t child)
{
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

struct scenario {
    const char *name; /* NULL ends a list */
    void (*run)(void);
};

#define SCENARIO(function)  \
    {                       \
#function, function \
    }

static char **operands; /* after the scenario's name */

static inline int run_scenario(const struct scenario *scenario, int argc, char **argv)
{
    while (scenario->name && (argc < 2 || strcmp(argv[1], scenario->name) != 0))
        scenario++;
    if (!scenario->name)
        return 2;
    operands = argv + 2;
    scenario->run();
    return 0;
}

#endif

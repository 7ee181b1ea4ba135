/* A program that behaves in one of the ways that hosts do, chosen by its first argument. */
#ifndef TESTS_HOST_H
#define TESTS_HOST_H

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(condition)        \
    do {                        \
        if (!(condition)) {     \
            perror(#condition); \
            abort();            \
        }                       \
    } while (0)

/* Each takes the arguments after its name. */
typedef int behaviour(char **arguments);

behaviour end_abruptly, acknowledge;
behaviour fork_workers, fork_under_load, fork_and_exec, daemonize, fork_raw, fork_in_handler,
    fork_and_wait, fire_in_fork_handler, listen_in_child;
behaviour close_everything, leave_main, churn_threads, fire_in_malloc, drop_rights, cycle_plugin;

/* Fires Host/Pair, and Host/Pair for writer 0 with each number from `first` to `last`. */
void fire_pair(unsigned writer, unsigned number);
void fire_range(unsigned first, unsigned last);

static inline unsigned number_of(const char *argument)
{
    return (unsigned)strtoul(argument, NULL, 10);
}

static inline pthread_t start_thread(void *(*run)(void *), size_t index)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, run, (void *)index) == 0);
    return thread;
}

/* Loads the plugin, fires its event and unloads it, that many times. */
static inline void use_plugin(const char *path, unsigned times)
{
    for (unsigned i = 0; i < times; i++) {
        void *plugin = dlopen(path, RTLD_NOW);
        CHECK(plugin);
        void (*fire)(unsigned);
        *(void **)&fire = dlsym(plugin, "plugin_fire");
        fire(i);
        dlclose(plugin);
    }
}

#endif

#ifndef TESTS_PLUGIN_H
#define TESTS_PLUGIN_H

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

/* Loads a build of plugin.c, has it call back, and unloads it. */
static inline void call_through_plugin(const char *path, void (*callback)(void))
{
    void *plugin = dlopen(path, RTLD_NOW);
    if (!plugin) {
        fprintf(stderr, "%s\n", dlerror());
        exit(1);
    }
    union {
        void *symbol;
        int (*call)(void (*)(void));
    } function = {dlsym(plugin, "plugin_call")};
    function.call(callback);
    dlclose(plugin);
}

#endif

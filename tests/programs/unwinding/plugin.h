#ifndef TESTS_PLUGIN_H
#define TESTS_PLUGIN_H

#include "../common.h"

/* Loads a build of plugin.c, has it call back, and unloads it. */
static inline void call_through_plugin(const char *path, void (*callback)(void))
{
    int (*call)(void (*)(void));
    void *plugin = load_plugin(path, "plugin_call", &call);
    call(callback);
    dlclose(plugin);
}

#endif

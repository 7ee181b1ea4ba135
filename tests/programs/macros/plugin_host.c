/* Loads and unloads the plugin, and starts sessions where a forgotten probe would be written to. */
#include <tapline/tapline.h>

#include <dlfcn.h>
#include <string.h>

static bool use_plugin(const char *path, int round)
{
    void *plugin = dlopen(path, RTLD_NOW);
    void *symbol = plugin ? dlsym(plugin, "plugin_fire") : NULL;
    if (!symbol)
        return false;
    void (*fire)(int);
    memcpy(&fire, &symbol, sizeof fire);
    fire(round);
    return dlclose(plugin) == 0 && !dlopen(path, RTLD_NOW | RTLD_NOLOAD);
}

/* The scope's Start has no listener, so its Stop must not reach this session. */
static struct tapline_session *open_session_within_scope(void)
{
    TAPLINE_SCOPE("Macros", "Unheard", TAPLINE_LEVEL_INFO, 0);
    struct tapline_session_options options = {.size = sizeof options, .path = "plugin.nettrace"};
    struct tapline_session *session = NULL;
    tapline_session_open(&options, &session, NULL);
    return session;
}

int main(int argc, char **argv)
{
    if (argc != 2 || !use_plugin(argv[1], 0))
        return 1;
    struct tapline_session *session = open_session_within_scope();
    if (!session || !use_plugin(argv[1], 1) || !use_plugin(argv[1], 2))
        return 1;
    TAPLINE_FIRE("Macros", "Host", TAPLINE_LEVEL_INFO, 0);
    return tapline_session_close(session, NULL) != 0;
}

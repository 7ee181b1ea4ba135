/* Loads and unloads the plugin, and starts sessions where a forgotten probe would be written to. */
#include "../common.h"

#include <tapline/tapline.h>

static void use_plugin(const char *path, int round)
{
    void (*fire)(int);
    void *plugin = load_plugin(path, "plugin_fire", &fire);
    fire(round);
    CHECK(dlclose(plugin) == 0 && !dlopen(path, RTLD_NOW | RTLD_NOLOAD));
}

/* The scope's Start has no listener, so its Stop must not reach this session. */
static struct tapline_session *open_session_within_scope(void)
{
    TAPLINE_SCOPE("Macros", "Unheard", TAPLINE_LEVEL_INFO, 0);
    struct tapline_session_options options = {.size = sizeof options, .path = "plugin.nettrace"};
    struct tapline_session *session;
    CHECK(tapline_session_open(&options, &session, NULL) == 0);
    return session;
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    use_plugin(argv[1], 0);
    struct tapline_session *session = open_session_within_scope();
    use_plugin(argv[1], 1);
    use_plugin(argv[1], 2);
    TAPLINE_FIRE("Macros", "Host", TAPLINE_LEVEL_INFO, 0);
    return tapline_session_close(session, NULL) != 0;
}

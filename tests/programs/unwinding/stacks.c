/* stacks SCENARIO [PLUGIN PLUGIN]: fires events whose stacks the tests know. */
#include "../common.h"
#include "jit.h"
#include "plugin.h"

#include <tapline/tapline.h>

FRAME void fire_words(void)
{
    TAPLINE_FIRE_STACK("Stacks", "Words", TAPLINE_LEVEL_INFO, 0, TAPLINE_INT32("n", 1));
}

FRAME void fire_packed(void)
{
    TAPLINE_FIRE_STACK("Stacks", "Packed", TAPLINE_LEVEL_INFO, 0, TAPLINE_INT64("a", 1),
                       TAPLINE_INT64("b", 2), TAPLINE_INT64("c", 3));
}

FRAME void fire_text(void)
{
    TAPLINE_FIRE_STACK("Stacks", "Text", TAPLINE_LEVEL_INFO, 0, TAPLINE_STRING("text", "t"));
}

FRAME void fire_plain(void)
{
    for (int i = 0; i < 2; i++) /* the second could take the fast path */
        TAPLINE_FIRE("Stacks", "Plain", TAPLINE_LEVEL_INFO, 0, TAPLINE_INT32("n", i));
}

FRAME void fire_scope(void)
{
    TAPLINE_SCOPE("Stacks", "Scope", TAPLINE_LEVEL_INFO, 0);
}

FRAME void every_kind(void)
{
    fire_plain();
    fire_words();
    fire_packed();
    fire_text();
    fire_scope();
    KEEP_FRAME();
}

static struct tapline_session *open_session(const char *path, enum tapline_switch stacks)
{
    struct tapline_session_options options = {sizeof options, path, .stacks = stacks};
    struct tapline_session *session;
    CHECK(tapline_session_open(&options, &session, NULL) == 0);
    return session;
}

static void three_sessions(void)
{
    struct tapline_session *sessions[] = {open_session("default.nettrace", TAPLINE_SWITCH_DEFAULT),
                                          open_session("on.nettrace", TAPLINE_SWITCH_ON),
                                          open_session("off.nettrace", TAPLINE_SWITCH_OFF)};
    every_kind();
    for (size_t i = 0; i < 3; i++)
        CHECK(tapline_session_close(sessions[i], NULL) == 0);
    struct tapline_session_options wrong = {sizeof wrong, "wrong.nettrace", .stacks = 3};
    CHECK(tapline_session_open(&wrong, sessions, NULL) == -EINVAL);
}

static void reloading(void)
{
    for (int i = 0; i < 6; i++)
        call_through_plugin(operands[i % 2], fire_words);
}

static void jit(void)
{
    union jit_function function = jit_compile();
    CHECK(tapline_code_register(function.code, 0, "empty") == -EINVAL);
    CHECK(tapline_code_register(function.code, sizeof JIT_CODE, "before the session") == 0);
    struct tapline_session *session = open_session("jit.nettrace", TAPLINE_SWITCH_DEFAULT);
    function.call(fire_words);
    CHECK(tapline_code_register(function.code, sizeof JIT_CODE, "in its place") == 0);
    function.call(fire_words);
    CHECK(tapline_code_retire(function.code) == 0);
    CHECK(tapline_code_retire(function.code) == -ENOENT);
    function.call(fire_words);
    CHECK(tapline_session_close(session, NULL) == 0);
}

/* More names than a session keeps. */
static void much_code(void)
{
    union jit_function function = jit_compile();
    char name[4000] = "";
    memset(name, 'x', sizeof name - 1);
    for (int i = 0; i < 5000; i++)
        CHECK(tapline_code_register(function.code, sizeof JIT_CODE, name) == 0);
    function.call(fire_words);
}

FRAME void descend(int depth)
{
    if (depth)
        descend(depth - 1);
    else
        fire_words();
    KEEP_FRAME();
}

/* ThreadSanitizer cannot see the loader's own lock. */
static void call_plugin_alone(const char *path)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    call_through_plugin(path, fire_text);
    pthread_mutex_unlock(&lock);
}

static void *keep_firing(void *unused)
{
    for (int i = 0; i < 1000; i++) {
        if (i % 10)
            descend(i % 150);
        else
            call_plugin_alone(operands[i / 10 % 2]);
    }
    return unused;
}

static void threads(void)
{
    pthread_t others[3];
    for (size_t i = 0; i < 3; i++)
        others[i] = start_thread(keep_firing, 0);
    for (size_t i = 0; i < 3; i++)
        pthread_join(others[i], NULL);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {SCENARIO(every_kind),
                                                SCENARIO(three_sessions),
                                                SCENARIO(reloading),
                                                SCENARIO(much_code),
                                                SCENARIO(jit),
                                                SCENARIO(threads),
                                                {0}};
    return run_scenario(scenarios, argc, argv);
}

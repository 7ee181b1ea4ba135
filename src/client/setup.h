/* The environment in which a command records what was asked for: Tapline's settings and the
 * preloaded libraries or, for a .NET program, the runtime's own settings. */
#ifndef TL_CLIENT_SETUP_H
#define TL_CLIENT_SETUP_H

#include "base/arena.h"
#include "client/launch.h"
#include "client/program.h"
#include "client/recording.h"
#include "model/retention.h"

/* NULL and 0 leave the choice to the defaults. */
struct tl_setup_wish {
    const char *program;
    const struct tl_recording *recording;
    const char *providers;
    const char *profiles;
    uint64_t buffer_mb;
    const char *when_full;
    const char *retention[TL_RETENTION_PARTS];
};

struct tl_setup {
    struct tl_launch_setting settings[8 + TL_RETENTION_PARTS];
    size_t setting_count;
    const char *obstacle; /* why the program cannot be given the hooks that were wanted, or NULL */
    struct tl_arena arena;
};

/* Fails with -EINVAL if the wish cannot be met, or another error if a library is missing. Free the
 * setup either way. */
int tl_setup_make(struct tl_setup *setup, const struct tl_setup_wish *wish,
                  struct tapline_error *error);

void tl_setup_free(struct tl_setup *setup);

#endif

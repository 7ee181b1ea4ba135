#include "reader/temporary.h"

#include "base/error.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

static const char *folder(void)
{
    const char *chosen = secure_getenv("TMPDIR");
    return chosen && chosen[0] ? chosen : P_tmpdir;
}

FILE *tl_temporary_open(void)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/tapline-XXXXXX", folder());
    int descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor < 0)
        return NULL;
    unlink(path);
    FILE *file = fdopen(descriptor, "w+");
    if (!file)
        close(descriptor);
    return file;
}

int tl_temporary_fail(struct tapline_error *error, int code)
{
    return tl_fail_system(error, code,
                          "cannot keep a temporary file in %s, which TMPDIR can change", folder());
}

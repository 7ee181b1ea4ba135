/* The text of TAPLINE_STOP_ON or TAPLINE_SNAPSHOT_ON. */
#include "fuzz.h"

#include "model/trigger.h"

#include <errno.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    struct tl_trigger trigger = {0};
    struct tapline_error error = {""};
    int result = tl_trigger_parse(&trigger, text, &error);
    REQUIRE(result == 0 || (result == -EINVAL && error.message[0]));
    tl_trigger_free(&trigger);
    free(text);
    return 0;
}
